"""Rules that learn from payoffs. All but Bush-Mosteller serve any decision."""

from typing import Literal, NamedTuple

from ..decisions import Decision, Fields
from ..ops import (
    Value,
    at_most,
    entries,
    equal,
    largest,
    logistic,
    maximum,
    one_hot,
    pick,
    softmax,
    tanh,
    total,
    vector,
    where,
)
from ..parameters import UNCAPPED, Option, Prior, Real
from ..rule import Rule


def _sensitivity(default: float = 1.0, doc: str = "inverse temperature") -> Real:
    return Real(default, low=0, fit_over=UNCAPPED, prior=Prior(4.0), unit="1/payoff", doc=doc)


def yes_over_no(values: Value) -> Value:
    return pick(values, 1.0) - pick(values, 0.0)


class Propensities(NamedTuple):
    shares: Value
    mass: Value


class RothErev(Rule):
    """Choose in proportion to propensities, which payoffs reinforce.

    The propensities are kept as shares and their sum, so that a run of zero payoffs, which
    shrinks them all, leaves their ratio intact.
    """

    source = "Erev and Roth 1998"
    weighs_options = True
    reconstruction = (
        "In ultimatum games the mean payoff is taken as 25. At either end of a range of amounts, "
        "all experimentation goes to the one adjacent amount."
    )
    retention = Real(0.9, low=0, high=1, doc="share of a propensity kept each round, φ")
    experimentation = Real(
        0.2, low=0, high=1, prior=Prior(0.2), doc="share of a reward that goes to other options, ε"
    )
    strength = Real(
        3.2,
        low=1e-6,
        fit_over=(1e-6, UNCAPPED[1]),
        prior=Prior(3.0),
        doc="of the first propensities, s",
    )
    per = Option(
        "none",
        Literal["none", "offer", "choice_set"],
        doc="keep propensities for each offer or choice set",
    )

    def prepare(self) -> None:
        fields = {"none": (), "offer": ("offer",), "choice_set": ("generous", "selfish")}
        self.contexts = fields[self.per]

    @property
    def redundant(self) -> tuple[str, ...]:
        # With two options, choices depend only on (1 − lapse)(1 − 2 experimentation).
        return ("lapse",) if self.decision and self.decision.yes_or_no else ()

    def start(self, game: Fields) -> Propensities:
        shares = vector(1 / self.options, self.options)
        return Propensities(shares, self.strength * game.mean_payoff)

    def choose(self, state: Propensities, situation: Fields) -> Value:
        return state.shares

    def learn(self, state: Propensities, situation: Fields, outcome: Fields) -> Propensities:
        played = one_hot(outcome.own, self.options)
        adjacent = equal(abs(entries(self.options) - outcome.own), 1.0)
        spread = played + self.experimentation * (adjacent / total(adjacent) - played)
        reward = outcome.payoff - situation.lowest_payoff
        mass = maximum(self.retention * state.mass, 1e-30) + reward
        return Propensities(state.shares + reward / mass * (spread - state.shares), mass)


class Values(NamedTuple):
    values: Value


class ConditionalValues(NamedTuple):
    no: Value
    yes: Value
    last: Value


class QLearning(Rule):
    """Move the played option's value toward its payoff, and choose by softmax."""

    source = "Watkins and Dayan 1992"
    weighs_options = True
    reconstruction = (
        "Values start at 0. Conditioned on the last outcome, the first round is a fifth state, "
        "and several co-players count as saying yes when at least half of them do."
    )
    rate = Real(0.2, low=0, high=1, prior=Prior(0.2), doc="learning rate")
    sensitivity = _sensitivity()
    discount = Real(0.0, low=0, high=1, fitted=False, doc="weight of the next round's best value")
    conditioned = Option(False, bool, doc="keep values for each last outcome (yes or no only)")

    def serves(self, decision: Decision) -> bool:
        return super().serves(decision) and (decision.yes_or_no or not self.conditioned)

    def start(self, game: Fields) -> Values | ConditionalValues:
        if self.conditioned:
            return ConditionalValues(vector(0.0, 5), vector(0.0, 5), 4.0)
        return Values(vector(0.0, self.options))

    def choose(self, state: Value, situation: Fields) -> Value:
        if self.conditioned:
            return logistic(self.sensitivity * self.utility(state, situation))
        return softmax(self.sensitivity * state.values)

    def utility(self, state: Value, situation: Fields) -> Value:
        if self.conditioned:
            return pick(state.yes - state.no, state.last)
        return yes_over_no(state.values)

    def prediction_error(self, state: Value, situation: Fields, outcome: Fields) -> Value:
        if not self.conditioned:
            target = outcome.payoff + self.discount * largest(state.values)
            return target - pick(state.values, outcome.own)
        best = pick(maximum(state.no, state.yes), 2 * outcome.own + at_most(0.5, outcome.others))
        played = where(outcome.own, pick(state.yes, state.last), pick(state.no, state.last))
        return outcome.payoff + self.discount * best - played

    def learn(self, state: Value, situation: Fields, outcome: Fields) -> Value:
        if not self.conditioned:
            target = outcome.payoff + self.discount * largest(state.values)
            step = self.rate * one_hot(outcome.own, self.options)
            return Values(state.values + step * (target - state.values))
        now = 2 * outcome.own + at_most(0.5, outcome.others)
        target = outcome.payoff + self.discount * pick(maximum(state.no, state.yes), now)
        step = self.rate * one_hot(state.last, 5)
        return ConditionalValues(
            state.no + step * (1 - outcome.own) * (target - state.no),
            state.yes + step * outcome.own * (target - state.yes),
            now,
        )


class Attractions(NamedTuple):
    attractions: Value
    experience: Value


class Ewa(Rule):
    """Experience-weighted attraction: learn from payoffs received and from those foregone."""

    source = "Camerer and Ho 1999"
    weighs_options = True
    reconstruction = "Attractions start at 0, and experience at 1."
    retention = Real(0.9, low=0, high=1, doc="share of an attraction kept each round, φ")
    imagination = Real(0.5, low=0, high=1, doc="weight of foregone payoffs, δ")
    cumulation = Real(0.0, low=0, high=1, doc="0 averages payoffs and 1 adds them up, κ")
    sensitivity = _sensitivity()

    def start(self, game: Fields) -> Attractions:
        return Attractions(vector(0.0, self.options), 1.0)

    def choose(self, state: Attractions, situation: Fields) -> Value:
        return softmax(self.sensitivity * state.attractions)

    def utility(self, state: Attractions, situation: Fields) -> Value:
        return yes_over_no(state.attractions)

    def prediction_error(self, state: Attractions, situation: Fields, outcome: Fields) -> Value:
        # The played option's attraction moves by this, over the new experience.
        fading = 1 - self.retention * self.cumulation * state.experience
        return pick(outcome.foregone - fading * state.attractions, outcome.own)

    def learn(self, state: Attractions, situation: Fields, outcome: Fields) -> Attractions:
        experience = self.retention * (1 - self.cumulation) * state.experience + 1
        weight = self.imagination + (1 - self.imagination) * one_hot(outcome.own, self.options)
        kept = self.retention * state.experience * state.attractions
        return Attractions((kept + weight * outcome.foregone) / experience, experience)


class Averages(NamedTuple):
    payoffs: Value
    weight: Value


class BestResponse(Rule):
    """Play the option that would have paid most so far; of several, the highest."""

    source = "Han et al. 2018"
    reconstruction = "It opens with yes, or with the middle amount."
    decay = Real(
        0.0, low=0, high=1, fitted=False, doc="weight of older rounds: 0 is the last round alone"
    )

    def start(self, game: Fields) -> Averages:
        return Averages(vector(0.0, self.options), 0.0)

    def choose(self, state: Averages, situation: Fields) -> Value:
        best = largest(entries(self.options) * at_most(largest(state.payoffs), state.payoffs))
        return one_hot(where(state.weight, best, self.options // 2), self.options)

    def utility(self, state: Averages, situation: Fields) -> Value:
        return yes_over_no(state.payoffs)

    def prediction_error(self, state: Averages, situation: Fields, outcome: Fields) -> Value:
        return pick(outcome.foregone - state.payoffs, outcome.own)

    def learn(self, state: Averages, situation: Fields, outcome: Fields) -> Averages:
        weight = self.decay * state.weight + 1
        return Averages(state.payoffs + (outcome.foregone - state.payoffs) / weight, weight)


class LogitResponse(BestResponse):
    """Best response by softmax: the form to fit."""

    reconstruction = "It opens at random."
    weighs_options = True
    decay = Real(0.0, low=0, high=1, doc="weight of older rounds: 0 is the last round alone")
    sensitivity = _sensitivity()

    def choose(self, state: Averages, situation: Fields) -> Value:
        return softmax(self.sensitivity * state.payoffs)


class Chance(NamedTuple):
    chance: Value


class BushMosteller(Rule):
    """Repeat a yes or no that paid more than I aspire to, and avoid one that paid less."""

    source = "Ezaki et al. 2016"
    aspiration = Real(2.0, fit_over="payoffs", doc="the payoff that satisfies, A")
    sensitivity = _sensitivity(0.4, "to a surprise, β")
    first = Real(0.5, low=0, high=1, doc="chance of yes in the first round")

    def serves(self, decision: Decision) -> bool:
        return decision.yes_or_no and super().serves(decision)

    def start(self, game: Fields) -> Chance:
        return Chance(self.first)

    def choose(self, state: Chance, situation: Fields) -> Value:
        return state.chance

    def prediction_error(self, state: Chance, situation: Fields, outcome: Fields) -> Value:
        return outcome.payoff - self.aspiration

    def learn(self, state: Chance, situation: Fields, outcome: Fields) -> Chance:
        stimulus = tanh(self.sensitivity * (outcome.payoff - self.aspiration))
        toward_yes = stimulus * (2 * outcome.own - 1)
        room = where(at_most(0.0, toward_yes), 1 - state.chance, state.chance)
        return Chance(state.chance + toward_yes * room)
