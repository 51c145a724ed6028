"""Rules that answer the last round, or the last few."""

from typing import NamedTuple

from ...runtime.errors import InputError
from ..decisions import COOPERATE, Fields
from ..ops import Value, at_most, equal, logistic, lookup, minimum, modulo, where
from ..parameters import Option, Prior, Real
from ..rule import Rule

GROUPS_BY_MAJORITY = "Several co-players count as cooperating when at least half of them do."


def mostly_cooperated(others: Value) -> Value:
    return at_most(0.5, others)


class LastRound(NamedTuple):
    played: Value
    own: Value
    others: Value


class AnswersLastRound(Rule):
    decision = COOPERATE

    def start(self, game: Fields) -> LastRound:
        return LastRound(0.0, 1.0, 1.0)

    def learn(self, state: LastRound, situation: Fields, outcome: Fields) -> LastRound:
        return LastRound(1.0, outcome.own, outcome.others)


class MemoryOne(AnswersLastRound):
    """Cooperate with a probability that depends on my last move and the other's."""

    source = "Nowak and Sigmund 1993"
    reconstruction = "With several co-players, it answers one of them at random."
    cc = Real(1.0, low=0, high=1, doc="after both cooperated")
    cd = Real(0.0, low=0, high=1, doc="after only I cooperated")
    dc = Real(1.0, low=0, high=1, doc="after only the other cooperated")
    dd = Real(0.0, low=0, high=1, doc="after both defected")
    first = Real(1.0, low=0, high=1, doc="in the first round")

    def choose(self, state: LastRound, situation: Fields) -> Value:
        after_c = self.cd + (self.cc - self.cd) * state.others
        after_d = self.dd + (self.dc - self.dd) * state.others
        return where(state.played, where(state.own, after_c, after_d), self.first)


class Moody(AnswersLastRound):
    """Cooperate more when more neighbours did: one curve after my C, and another after my D."""

    source = "Grujić et al. 2012"
    reconstruction = "The two lines are on the logit scale."
    intercept_c = Real(0.0, fit_over=(-8, 8), prior=Prior(width=0.5, spread=0.5), doc="after my C")
    slope_c = Real(2.0, fit_over=(-8, 8), prior=Prior(width=0.5, spread=0.5), doc="after my C")
    intercept_d = Real(-1.5, fit_over=(-8, 8), prior=Prior(width=0.5, spread=0.5), doc="after my D")
    slope_d = Real(0.0, fit_over=(-8, 8), prior=Prior(width=0.5, spread=0.5), doc="after my D")
    first = Real(0.5, low=0, high=1, doc="chance of cooperating in the first round")

    def choose(self, state: LastRound, situation: Fields) -> Value:
        after_c = self.intercept_c + self.slope_c * state.others
        after_d = self.intercept_d + self.slope_d * state.others
        return where(state.played, logistic(where(state.own, after_c, after_d)), self.first)


class AllOrNone(AnswersLastRound):
    """Cooperate if the whole group moved alike: win-stay, lose-shift for any number of players."""

    source = "Pinheiro et al. 2014"

    def choose(self, state: LastRound, situation: Fields) -> Value:
        return equal(state.own, state.others)


class GroupMemoryOne(AnswersLastRound):
    """Cooperate with a probability that depends on my last move and how many others cooperated."""

    source = "Li et al. 2022"
    reconstruction = "At another group size, the share who cooperated picks the nearest entry."
    after_c = Option((0.0, 0.0, 0.0, 1.0), tuple[float, ...], doc="by 0, 1, … cooperators")
    after_d = Option((1.0, 0.0, 0.0, 0.0), tuple[float, ...], doc="by 0, 1, … cooperators")
    first = Real(1.0, low=0, high=1, fitted=False, doc="in the first round")

    def prepare(self) -> None:
        _check_probabilities(self.name, (*self.after_c, *self.after_d))
        if not 2 <= len(self.after_c) == len(self.after_d):
            raise InputError(
                f"after_c and after_d of {self.name} must have the same length: one "
                "probability for each number of cooperating co-players, from 0."
            )

    def choose(self, state: LastRound, situation: Fields) -> Value:
        count = state.others * (len(self.after_c) - 1) + 0.5 + 1e-9
        answer = where(state.own, lookup(self.after_c, count), lookup(self.after_d, count))
        return where(state.played, answer, self.first)


class RecentMoves(NamedTuple):
    own: Value
    other: Value


class MemoryN(Rule):
    """Cooperate by a table over both players' last `length` moves.

    Each player's moves, oldest first, are a binary number with C = 0, and the table's index is
    own × 2^length + other. The history starts as all C.
    """

    source = "Hilbe et al. 2017"
    reconstruction = GROUPS_BY_MAJORITY
    decision = COOPERATE
    length = Option(1, int, doc="rounds remembered, 1 to 4")
    cooperates_at = Option(None, tuple[int, ...] | None, doc="the indices at which it cooperates")
    table = Option(None, tuple[float, ...] | None, doc="or one probability per index")

    def prepare(self) -> None:
        if not 1 <= self.length <= 4:
            raise InputError(f"length of {self.name} is {self.length}. Give 1 to 4.")
        indices = range(4**self.length)
        if (self.table is None) == (self.cooperates_at is None):
            raise InputError(f"{self.name} needs either cooperates_at=0|5|… or table=1|0|….")
        self.histories = float(2**self.length)
        self.chances = self.table or tuple(float(i in self.cooperates_at) for i in indices)
        if len(self.chances) != len(indices) or not set(self.cooperates_at or ()) <= set(indices):
            raise InputError(
                f"With length={self.length}, {self.name} has the indices 0 to {indices[-1]}. "
                "Give a table of that size, or change the length."
            )
        _check_probabilities(self.name, self.chances)

    def start(self, game: Fields) -> RecentMoves:
        return RecentMoves(0.0, 0.0)

    def choose(self, state: RecentMoves, situation: Fields) -> Value:
        return lookup(self.chances, state.own * self.histories + state.other)

    def learn(self, state: RecentMoves, situation: Fields, outcome: Fields) -> RecentMoves:
        return RecentMoves(
            modulo(2 * state.own + 1 - outcome.own, self.histories),
            modulo(2 * state.other + 1 - mostly_cooperated(outcome.others), self.histories),
        )


class Standing(NamedTuple):
    own: Value
    other: Value


class ContriteTft(Rule):
    """Defect only when I am in good standing and the other is not."""

    source = "Boyd 1989"
    reconstruction = (
        "Both start good. One is good after playing C, or after playing D while good against a "
        f"bad opponent. {GROUPS_BY_MAJORITY}"
    )
    decision = COOPERATE

    def start(self, game: Fields) -> Standing:
        return Standing(1.0, 1.0)

    def choose(self, state: Standing, situation: Fields) -> Value:
        return 1 - state.own * (1 - state.other)

    def learn(self, state: Standing, situation: Fields, outcome: Fields) -> Standing:
        return Standing(
            minimum(outcome.own + state.own * (1 - state.other), 1.0),
            minimum(mostly_cooperated(outcome.others) + state.other * (1 - state.own), 1.0),
        )


def _check_probabilities(name: str, chances: tuple[float, ...]) -> None:
    if not all(0 <= chance <= 1 for chance in chances):
        raise InputError(f"The table of {name} holds probabilities. Give numbers from 0 to 1.")
