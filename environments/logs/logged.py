"""A log's rows as plays of a game, with what the log recorded in place of what the game assumes."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...agents.ops import Value
from ..games import Game
from ..games.play import Play, Round, Ties


class Recorded(NamedTuple):
    """Per row, but for `other`, which is per link. NaN is unknown."""

    own: Floats
    other: Floats
    coplayers: Floats
    payoff: Floats
    design: Mapping[str, Any]
    # The fields that would rest on settings which the experiment leaves unknown.
    unknown: Collection[str]


def same_payoffs(recorded: Floats, computed: Floats) -> Any:
    """Files often round payoffs to cents."""
    return np.isclose(recorded, computed, 1e-3, 5.1e-3)


class LoggedPlay(Play):
    def __init__(
        self, game: Game, decision: Decision, ties: Ties, terms: Mapping[str, Any], log: Recorded
    ) -> None:
        super().__init__(game, decision, ties, terms, log.design)
        self.own, self.other, self._log = log.own, log.other, log
        self._blank = np.full(len(log.own), np.nan)

    @property
    def coplayers(self) -> Floats:
        return self._log.coplayers

    @property
    def contradictions(self) -> Indices:
        """The rows whose recorded payoff is neither the game's mean over links nor its sum."""
        return self._settled[1]

    def situation_fields(self) -> dict[str, Any]:
        fields = super().situation_fields()
        blank = fields.keys() & {*self._log.unknown} - {*self.terms}
        return fields | dict.fromkeys(blank, self._blank)

    def computed_payoffs(self) -> Floats:
        """By the game, whatever the log records."""
        return super().outcome_fields()["payoff"]()

    def outcome_fields(self) -> dict[str, Callable[[], Value]]:
        fields = super().outcome_fields() | {"payoff": lambda: self._settled[0]}
        if self._log.unknown:
            fields["foregone"] = lambda: np.array([self._blank] * self.decision.options)
        return fields

    @cached_property
    def _settled(self) -> tuple[Floats, Indices]:
        """The payoffs, with recorded ones as means over links, and the contradictions."""
        recorded = self._log.payoff
        computed = self._blank if self._log.unknown else self.computed_payoffs()
        both = ~np.isnan(recorded) & ~np.isnan(computed)
        links = np.where(np.isnan(self.coplayers), 1, self.coplayers)
        misses = [both & ~same_payoffs(recorded / size, computed) for size in (1, links)]
        summed = bool(misses[1].sum() < misses[0].sum())
        if summed:
            recorded = recorded / links
        elif not both.any():
            # Nothing shows whether a payoff from several links is their sum or their mean.
            recorded = np.where(self.coplayers == 1, recorded, np.nan)
        agreed = both & ~misses[summed]
        payoffs = np.where(agreed | np.isnan(recorded), computed, recorded)
        return payoffs, np.flatnonzero(misses[summed])


class LoggedRound(Round):
    """All rounds of a log at once. Those whose rows are `lacking` have no known payoff."""

    def __init__(self, plays: Mapping[Decision, Play], lacking: Indices) -> None:
        super().__init__(plays)
        self._lacking = lacking

    @cached_property
    def payoffs(self) -> Floats:
        payoffs = self.summed_payoffs()
        payoffs[self._lacking] = np.nan
        return payoffs
