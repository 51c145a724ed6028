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
    minimum,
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


def _term(default: float, doc: str, *, shared: bool = True, width: float = 3.0) -> Real:
    """Before any data: 0 give or take `width`, and about 2 between people or 1 between studies."""
    # Near 0, a unit of this range's logit is 12 of the parameter's own.
    prior = Prior(0.0, width=width / 12, spread=(1 if shared else 3) / 12)
    return Real(default, fit_over=(-24, 24), prior=prior, shared=shared, doc=doc)


def _setting(default: float, doc: str) -> Real:
    """Only whole groups differ in a setting, so the evidence is thin and the prior is narrower."""
    return _term(default, doc, width=1.0)


def _weight(default: float, doc: str) -> Real:
    prior = Prior(3.0, spread=0.5)
    return Real(default, low=0, fit_over=(0, 3000), prior=prior, shared=True, doc=doc)


def _ending(situation: Fields) -> Value:
    """One over the rounds that I expect with these co-players, counting this one."""
    return where(situation.end_known, 1 / (situation.meetings_left + 1), 1 - situation.meet_again)


def _leverage(effect: Value, cost: Value) -> Value:
    """0 without a sanction, 1/2 where a point costs what it does, and 1 where it is free."""
    return effect / maximum(effect + cost, 1e-9)


def _returns(situation: Fields) -> Value:
    return log(maximum(situation.r, 0.1) / MULTIPLIER)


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
    generosity = _term(-0.15, "a person's own pull toward giving", shared=False)
    opening = _term(0.7, "in the first round")
    ending = _term(-1.4, "over the number of rounds that I expect with these co-players")
    threat = _term(1.2, "after the first round, where a point costs 1 and takes 3")
    independence = _term(2.0, "weight of my usual lead over the others")
    amends = _term(0.1, "weight of tokens lost, after giving less than the others")
    defiance = _term(0.8, "taken off by tokens lost, after giving no less")
    gratitude = _term(0.8, "weight of tokens gained by rewards")
    returns = _setting(0.45, "per log of r, from 1.6")
    crowd = _setting(-0.1, "per log of the number of co-players, from 3")
    chat = _setting(0.9, "after the first round, where players can chat")
    envy = _setting(0.2, "taken off after the first round, where earnings are shown")
    all_or_nothing = _setting(0.3, "where players give all or nothing")
    opt_out = _setting(0.55, "where tokens start in the pot")
    opt_out_of_all = _setting(-0.8, "added to those two, where both hold")
    habit = _term(0.6, "aversion to moving from my last contribution")
    conformity = _term(3.7, "aversion to differing from the others' last mean")
    extremes = _weight(6.0, "how many times as likely nothing and everything are")
    repeat = _weight(5.5, "extra weight of giving just the same again")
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
        leverage = _leverage(situation.punishment, situation.punishment_cost) / LEVERAGE
        # A threat counts in full if all the points that I could get would take my endowment.
        reach = minimum(-situation.lowest_payoff / situation.endowment, 1.0)
        # A first loss says more than a further one.
        hurt, level = tanh(2 * state.lost), at_most(state.others, state.mine)
        return (
            self.generosity
            + self.opening * (1 - later)
            + self.ending * _ending(situation)
            + self.threat * (later * leverage * reach)
            + self.independence * state.lead
            + self.amends * (hurt * (1 - level))
            - self.defiance * (hurt * level)
            + self.gratitude * tanh(2 * state.gained)
            + self.returns * _returns(situation)
            + self.crowd * log(situation.coplayers / COPLAYERS)
            + self.chat * (later * situation.chat)
            - self.envy * (later * situation.earnings_shown)
            + self.all_or_nothing * situation.all_or_nothing
            + self.opt_out * situation.opt_out
            + self.opt_out_of_all * (situation.all_or_nothing * situation.opt_out)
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

    The parameters up to `shown` add to the log odds of a first point. The rest add to the log of
    the mean number of further points.
    """

    source = "ours, after Herrmann, Thöni and Gächter 2008"
    reconstruction = RECONSTRUCTION
    decision = PUNISH
    # The game's settings for what a point does, what it costs, and whether its giver is seen.
    _settings = ("punishment", "punishment_cost", "punisher_shown")
    readiness = _term(-3.5, "a person's own readiness to give a point", shared=False)
    below = _term(1.25, "where they gave less than I")
    above = _term(1.25, "weight of how much more they gave than I")
    shortfall = _term(4.0, "weight of how much less they gave than the rest of the group")
    leverage = _setting(2.0, "weight of a point's effect over its effect plus its cost, from 3/4")
    price = _setting(-0.75, "per log of a point's cost, from a twentieth of the endowment")
    returns = _setting(0.15, "per log of r, from 1.6")
    crowd = _setting(-1.0, "per log of the number of co-players, from 3")
    chat = _setting(-0.6, "where players can chat")
    shown = _setting(-0.2, "where they will see who gave it")
    size = _term(0.0, "further points")
    size_below = _term(0.7, "weight of how much less they gave than I")
    size_price = _setting(-1.3, "per log of a point's cost")
    size_returns = _setting(0.4, "per log of r")
    lapse = replace(Rule.lapse, fitted=False)

    def choose(self, state: NoState, situation: Fields) -> Value:
        effect, cost, shown = (situation[name] for name in self._settings)
        tokens, returns = situation.endowment, _returns(situation)
        # Free points count as costing a hundredth of the endowment.
        price = log(maximum(cost / tokens, 0.01) * TOKENS)
        first = logistic(
            self.readiness
            + self.below * (1 - at_most(0.0, situation.deviation))
            + self.above * (maximum(situation.deviation, 0.0) / tokens)
            + self.shortfall * (maximum(situation.norm - situation.their_contribute, 0.0) / tokens)
            + self.leverage * (_leverage(effect, cost) - LEVERAGE)
            + self.price * price
            + self.returns * returns
            + self.crowd * log((situation.group_size - 1) / COPLAYERS)
            + self.chat * situation.chat
            + self.shown * shown
        )
        further = logistic(
            self.size
            + self.size_below * (maximum(-situation.deviation, 0.0) / tokens)
            + self.size_price * price
            + self.size_returns * returns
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
    _settings = ("reward", "reward_cost", "rewarder_shown")
    readiness = replace(PeerPunisher.readiness, default=-3.0)
    below = replace(PeerPunisher.below, default=-1.0)
    above = replace(PeerPunisher.above, default=0.0)
    shortfall = replace(PeerPunisher.shortfall, default=0.0)
    leverage = replace(PeerPunisher.leverage, default=3.0)
    returns = replace(PeerPunisher.returns, default=1.0)
    crowd = replace(PeerPunisher.crowd, default=-1.5)
    chat = replace(PeerPunisher.chat, default=0.0)
    size = replace(PeerPunisher.size, default=-1.5)
    size_below = replace(PeerPunisher.size_below, default=0.0)
    size_price = replace(PeerPunisher.size_price, default=0.25)
