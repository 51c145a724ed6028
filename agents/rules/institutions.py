"""The default rules of the public goods game, which respond to its design.

All amounts enter as shares of the endowment, so the same values serve any endowment. No parameter
reaches a state, which keeps fits quick.
"""

from dataclasses import replace
from typing import NamedTuple

from ..decisions import CONTRIBUTE, PUNISH, REWARD, Fields
from ..ops import (
    Value,
    at_most,
    entries,
    equal,
    exp,
    log,
    logistic,
    maximum,
    one_hot,
    tanh,
    total,
    where,
)
from ..parameters import Prior, Real
from ..rule import NoState, Rule

RECONSTRUCTION = (
    "The form is ours, and was chosen by forecasting left-out studies. The defaults are round "
    "numbers near the estimates, which `lab-people` holds."
)
# The design's terms are measured from the usual laboratory game: groups of 4 with 20 tokens and
# r = 1.6, in which a point costs 1 and takes 3.
COPLAYERS, TOKENS, MULTIPLIER, LEVERAGE = 3, 20, 1.6, 0.75


def _term(default: float, doc: str, *, shared: bool = True, reach: float = 24.0) -> Real:
    # Before any data: 0 give or take 3, and differences of about 1 between people or studies.
    prior = Prior(0.0, width=6 / reach, spread=2 / reach)
    return Real(default, fit_over=(-reach, reach), prior=prior, shared=shared, doc=doc)


def _weight(default: float, doc: str) -> Real:
    prior = Prior(3.0, spread=0.5)
    return Real(default, low=0, fit_over=(0, 3000), prior=prior, shared=True, doc=doc)


def _ending(situation: Fields) -> Value:
    """1 in a known last round and among strangers, and near 0 while more rounds are likely."""
    return (
        where(situation.end_known, 1 / (situation.meetings_left + 1), 1 - situation.meet_again) ** 2
    )


def _leverage(effect: Value, cost: Value) -> Value:
    """0 without a sanction, 1/2 where a point costs what it does, and 1 where it is free."""
    return effect / maximum(effect + cost, 1e-9)


class Record(NamedTuple):
    played: Value
    # Last round's, as shares of my endowment.
    mine: Value
    others: Value
    lost: Value
    gained: Value
    # My mean lead over the others, in all rounds so far.
    lead: Value


class ResponsiveContributor(Rule):
    """Weigh each amount: a pull toward giving, less its distance from my last and the others'.

    An amount `a` has the weight exp(pull × a − habit × |a − mine| − conformity × |a − others|).
    The other parameters add to the pull, but for `extremes` and `repeat`.
    """

    source = "ours, after Fischbacher and Gächter 2010"
    reconstruction = RECONSTRUCTION
    decision = CONTRIBUTE
    generosity = _term(-0.4, "a person's own pull toward giving", shared=False)
    opening = _term(0.6, "in the first round")
    returns = _term(1.0, "per token that a token given returns to me, from 0.4")
    crowd = _term(0.3, "per log of the number of co-players, from 3")
    opt_out = _term(0.15, "where tokens start in the pot")
    promise = _term(-0.15, "where a reward gives what it costs")
    threat = _term(1.25, "after the first round, where a point costs 1 and takes 3")
    chat = _term(1.0, "after the first round, where players can chat")
    ending = _term(-1.0, "in a known last round, and among strangers")
    independence = _term(2.25, "weight of my usual lead over the others")
    amends = _term(0.15, "weight of tokens lost, after giving less than the others")
    defiance = _term(1.0, "taken off by tokens lost, after giving no less")
    gratitude = _term(0.8, "weight of tokens gained by rewards")
    habit = _term(1.6, "aversion to moving from my last contribution")
    conformity = _term(4.0, "aversion to differing from the others' last mean")
    extremes = _weight(6.0, "how many times as likely nothing and everything are")
    repeat = _weight(3.0, "extra weight of giving just the same again")
    lapse = replace(Rule.lapse, fitted=False)

    def start(self, game: Fields) -> Record:
        return Record(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

    def choose(self, state: Record, situation: Fields) -> Value:
        later, tokens = at_most(1.0, state.played), situation.endowment
        shares = entries(self.options) / tokens
        allowed, inner = (
            at_most(shares, 1.0),
            at_most(1 / tokens, shares) * (1 - at_most(1.0, shares)),
        )
        graded = (1 - situation.all_or_nothing) * at_most(2.0, tokens)
        again = later * graded * equal(shares, state.mine)
        # However finely an endowment divides, the amounts between its ends weigh the same in all.
        between = graded * (TOKENS - 1) / maximum(tokens - 1, 1.0)
        ends = allowed - inner
        salience = self.extremes * ends * (1 + self.repeat * again) + inner * (
            between + self.repeat * again
        )
        liking = (
            self._pull(state, situation, later) * (allowed * shares)
            - self.habit * (later * allowed * abs(shares - state.mine))
            - self.conformity * (later * allowed * abs(shares - state.others))
        )
        weights = salience * exp(liking)
        return weights / total(weights)

    def limited(self, chances: Value, situation: Fields) -> Value:
        """`choose` gives no weight to what is not allowed."""
        return chances

    def _pull(self, state: Record, situation: Fields, later: Value) -> Value:
        promised = _leverage(situation.reward, situation.reward_cost) * 2
        threatened = (_leverage(situation.punishment, situation.punishment_cost) / LEVERAGE) ** 2
        own_return = situation.r / (situation.coplayers + 1)
        # A first loss says more than a further one.
        hurt, level = tanh(2 * state.lost), at_most(state.others, state.mine)
        return (
            self.generosity
            + self.opening * (1 - later)
            + self.returns * (own_return - MULTIPLIER / (COPLAYERS + 1))
            + self.crowd * log(situation.coplayers / COPLAYERS)
            + self.opt_out * situation.opt_out
            + self.promise * promised
            + self.threat * (later * threatened)
            + self.chat * (later * situation.chat)
            + self.ending * (later * _ending(situation))
            + self.independence * state.lead
            + self.amends * (hurt * (1 - level))
            - self.defiance * (hurt * level)
            + self.gratitude * tanh(2 * state.gained)
        )

    def learn(self, state: Record, situation: Fields, outcome: Fields) -> Record:
        mine, others, lost, gained = (
            outcome[name] / situation.endowment for name in ("own", "others", "lost", "gained")
        )
        played = state.played + 1
        lead = state.lead + (mine - others - state.lead) / played
        return Record(played, mine, others, lost, gained, lead)


class PeerPunisher(Rule):
    """Punish a co-player by how their contribution compares with mine and with the group's.

    The parameters up to `chat` add to the log odds of a first point. The rest add to the log of
    the mean number of further points, which is also in inverse proportion to their price.
    """

    source = "ours, after Herrmann, Thöni and Gächter 2008"
    reconstruction = RECONSTRUCTION
    decision = PUNISH
    # The game's settings for what a point does, and for what it costs.
    _settings = ("punishment", "punishment_cost")
    readiness = _term(-1.9, "a person's own readiness to give a point", shared=False)
    below = _term(2.0, "weight of how much less they gave than I")
    above = _term(0.3, "weight of how much more they gave than I")
    shortfall = _term(2.4, "weight of how much less they gave than the rest of the group")
    standing = _term(-1.0, "weight of my own contribution")
    crowd = _term(-0.8, "per log of the number of co-players, from 3")
    price = _term(-0.3, "per log of a point's cost, from a twentieth of the endowment")
    leverage = _term(3.0, "weight of a point's effect over its effect plus its cost, from 3/4")
    wealth = _term(0.15, "per log of r, from 1.6")
    chat = _term(-0.3, "where players can chat")
    size = _term(0.0, "further points")
    size_below = _term(0.8, "weight of how much less they gave than I")
    size_wealth = _term(0.4, "per log of r, from 1.6")
    size_ending = _term(0.5, "in a known last round, and among strangers")
    lapse = replace(Rule.lapse, fitted=False)

    def choose(self, state: NoState, situation: Fields) -> Value:
        tokens, (effect, cost) = situation.endowment, (situation[name] for name in self._settings)
        below = maximum(-situation.deviation, 0.0) / tokens
        wealth = log(maximum(situation.r, 1.0) / MULTIPLIER)
        # Free points count as costing a hundredth of the endowment.
        price = log(maximum(cost / tokens, 0.01) * TOKENS)
        first = logistic(
            self.readiness
            + self.below * below
            + self.above * (maximum(situation.deviation, 0.0) / tokens)
            + self.shortfall * (maximum(situation.norm - situation.their_contribute, 0.0) / tokens)
            + self.standing * (situation.my_contribute / tokens)
            + self.crowd * log((situation.group_size - 1) / COPLAYERS)
            + self.price * price
            + self.leverage * (_leverage(effect, cost) - LEVERAGE)
            + self.wealth * wealth
            + self.chat * situation.chat
        )
        further = logistic(
            self.size
            + self.size_below * below
            + self.size_wealth * wealth
            + self.size_ending * _ending(situation)
            - price
        )
        points = entries(self.options)
        stops = 1 - further * (1 - at_most(self.options - 1, points))
        return where(
            points, first * exp(maximum(points - 1, 0.0) * log(further)) * stops, 1 - first
        )

    def limited(self, chances: Value, situation: Fields) -> Value:
        """The only limit is that of conditions without this sanction, which saves a sum."""
        return where(situation.most_points, chances, one_hot(0.0, self.options))


class PeerRewarder(PeerPunisher):
    """Reward a co-player by how their contribution compares with mine and with the group's.

    It has the form of `peer-punisher`.
    """

    source = "ours"
    decision = REWARD
    _settings = ("reward", "reward_cost")
    readiness = replace(PeerPunisher.readiness, default=-0.5)
    below = replace(PeerPunisher.below, default=-2.0)
    above = replace(PeerPunisher.above, default=1.0)
    shortfall = replace(PeerPunisher.shortfall, default=1.0)
    standing = replace(PeerPunisher.standing, default=1.5)
    size = replace(PeerPunisher.size, default=-0.5)
    size_below = replace(PeerPunisher.size_below, default=0.0)
