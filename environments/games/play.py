"""What the makers of one decision saw and got. The engine and the log replay share it."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision, Fields
from ...agents.ops import SLACK, Value, entries
from ...runtime.errors import InputError
from .stages import Sight

if TYPE_CHECKING:
    from .base import Game


@dataclass(eq=False)
class Ties:
    """A decision's rows (one per move) and their links. Links are in the order of their rows.

    An index of −1 means that there is no such row or player.
    """

    # Per row: who moves. In a replayed log, each participant's round counts as a player.
    player: Indices
    players: int
    # Per link: its row, or None when each row has one link.
    row: Indices | None
    # Per link: who is at the other end, their row for their decision, and their row for this one.
    partner: Indices
    other_row: Indices
    peer_row: Indices
    # Per link: the row of each of the other stages' moves.
    sights: Mapping[Sight, Indices] = field(default_factory=dict)
    # A player's payoffs from these links add up, where otherwise they are averaged.
    summed: bool = False
    # Per link, if links have weights.
    weight: Floats | None = None

    @cached_property
    def links_per_row(self) -> Indices:
        if self.row is None:
            return np.ones(len(self.player), dtype=np.intp)
        return np.bincount(self.row, minlength=len(self.player))

    @cached_property
    def coplayers(self) -> Floats:
        return self.links_per_row.astype(float)

    @cached_property
    def first_link(self) -> Indices:
        return np.cumsum(self.links_per_row) - self.links_per_row

    @cached_property
    def rows_per_player(self) -> Indices:
        return np.bincount(self.player, minlength=self.players)

    @cached_property
    def has_rows(self) -> Any:
        return self.rows_per_player > 0

    @cached_property
    def strength(self) -> Floats:
        """Each row's links, each counted by its weight."""
        if self.weight is None:
            return self.coplayers
        return self.weight if self.row is None else np.bincount(self.row, self.weight) * 1.0

    @cached_property
    def row_weight(self) -> Floats:
        """Each row's weight in its player's mean payoff."""
        if self.weight is not None:
            return self.strength / np.bincount(self.player, self.strength)[self.player]
        return np.ones(len(self.player)) if self.summed else 1 / self.rows_per_player[self.player]

    @cached_property
    def link_player(self) -> Indices:
        return self.player if self.row is None else self.player[self.row]


class Play:
    """One decision over many rows: a round of the engine, or a whole log. NaN is unknown."""

    own: Floats
    other: Floats
    round_payoffs: Callable[[], Floats]
    # Given the links' partners, their reputations.
    reputations: Callable[[Indices], Floats]
    # Set by a log alone: per row, its columns that are named after the decision's outcome fields.
    recorded: Mapping[str, Floats] = {}
    # Set by the engine alone.
    intended: Floats
    chances: list[tuple[slice, Value]]

    def __init__(
        self,
        game: "Game",
        decision: Decision,
        ties: Ties,
        terms: Mapping[str, Any],
        design: Mapping[str, Any] | None = None,
    ) -> None:
        """`design` holds the `DESIGN_FIELDS` and `rounds_left`, which terms may replace."""
        self._design = design or {}
        self._terms = dict(terms)
        self.terms = Fields(self._terms, "term")
        self.game = game.under(self.terms)
        self.decision, self._game_fields = decision, self.game.fields(decision)
        self.stage = game.stage(decision)
        self.ties = ties
        if game.weighted and ties.weight is None and not self.stage.rewires:
            raise InputError("Only a simulation on a network has links' weights. Drop weighted.")
        # The fields refer to this play, so it keeps only their values: in a reference cycle, each
        # round's arrays would wait for the garbage collector.
        self._situation: dict[str, Value] = {}
        self._outcome: dict[str, Value] = {}
        self._moves: dict[str, Callable[[], Floats]] = {}

    def witness(self, plays: Mapping[Decision, "Play"]) -> None:
        """Take in the moves that these other stages made on this one's links."""
        for sight, rows in self.ties.sights.items():
            if sight.decision in plays:
                self._moves[sight.name] = partial(gather, plays[sight.decision].own, rows)

    def know(self, name: str, moves: Floats) -> None:
        self._moves[name] = lambda: moves

    def derived_terms(self) -> dict[str, Value]:
        """The terms that follow from the moves that this stage sees."""
        if not self.stage.sees:
            return {}
        seen = {name: self._moves[name] for name in self.game.seen(self.decision)}
        return self.game.derive(self.decision, Fields(self._terms | seen, "term"))

    def add_terms(self, terms: Mapping[str, Value]) -> None:
        self._terms |= terms
        self.terms = Fields(self._terms, "term")

    @property
    def terms_and_moves(self) -> Fields:
        """What a payoff may read."""
        return Fields(self._terms | self._moves, "term")

    @cached_property
    def moves(self) -> Fields:
        """Per link, the other stages' moves, as `my_X` and `their_X`."""
        return Fields(self._moves, "move")

    @property
    def noise(self) -> Value:
        """Each row's chance that the intended move is flipped. A link is never cut by accident."""
        return 0.0 if self.stage.rewires else self.per_row(self.game.noise)

    @property
    def largest(self) -> Value:
        """The largest option that each row allows."""
        limit = self.decision.limit
        return self.situation[limit] if limit else self.decision.options - 1

    @property
    def coplayers(self) -> Floats:
        return self.ties.coplayers

    @property
    def games(self) -> Floats:
        """How many games each row's payoff is the mean of."""
        links = self.coplayers if self.ties.weight is None else self.ties.strength
        return links + self.game.own_games

    @property
    def row_weight(self) -> Floats:
        """Each row's weight in its player's payoff."""
        return self.games if self.game.summed else self.ties.row_weight

    @property
    def situation(self) -> Fields:
        return Fields(self.situation_fields(), "situation field", self._situation)

    @property
    def outcome(self) -> Fields:
        return Fields(self.outcome_fields(), "outcome field", self._outcome)

    def situation_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {name: partial(self._setting, name) for name in self._game_fields}
        if self.game.has_partners:
            fields.setdefault("reputation", self._reputation)
        fields |= self._design
        fields |= {name: partial(self._term, name) for name in self.terms}
        if self.stage.sees:
            fields |= {name: partial(self._seen, name) for name in self.game.seen(self.decision)}
        fields |= self.game.situation_fields(self)
        return fields | {"coplayers": lambda: self.coplayers}

    def outcome_fields(self) -> dict[str, Callable[[], Value]]:
        return self.game.outcome_fields(self)

    def standard_outcomes(self) -> dict[str, Callable[[], Value]]:
        game, decision = self.game, self.decision

        def paid(own: Value) -> Value:
            terms = self.terms_and_moves
            payoffs = game.payoff(decision, own, self.other, terms)
            if np.ndim(payoffs) == 0:
                payoffs = np.full(len(self.other), float(payoffs))
            if game.self_play:
                alone = self.per_row(game.payoff(decision, own, own, terms) + 0 * payoffs)
                return (self.per_row(payoffs) * self.ties.strength + alone) / self.games
            return self.reduce(np.add, payoffs) if self.ties.summed else self.per_row(payoffs)

        return {
            "own": lambda: self.own,
            "others": lambda: self.per_row(game.agreement(decision, self.link_own, self.other)),
            "payoff": lambda: paid(self.link_own),
            "foregone": lambda: paid(entries(decision.options)) + np.zeros_like(self.own),
            "round_payoff": lambda: self.round_payoffs()[self.ties.player],
            "best_payoff": lambda: self.reduce(np.maximum, self._partner_payoffs),
            "best_action": self._best_action,
        }

    def reduce(self, operation: np.ufunc, values: Value) -> Value:
        """Combine each row's links."""
        if self.ties.row is None or not len(self.ties.row):
            return values
        return operation.reduceat(values, self.ties.first_link, axis=-1)

    def per_row(self, values: Value) -> Value:
        """The mean over each row's links."""
        if self.ties.row is None or np.ndim(values) == 0:
            return values
        weighted = values if self.ties.weight is None else values * self.ties.weight
        return self.reduce(np.add, weighted) / self.ties.strength

    def of_peers(self, values: Floats) -> Floats:
        """Per link, the partner's value. Co-players whom a log does not name share my own."""
        own = values if self.ties.row is None else values[self.ties.row]
        return np.where(self.ties.partner < 0, own, gather(values, self.ties.peer_row))

    def player_means(self, values: Floats) -> Floats:
        """The mean over each player's rows, and 0 for those who have none."""
        sums = np.bincount(self.ties.player, values, self.ties.players)
        return sums / np.maximum(self.ties.rows_per_player, 1)

    def player_payoffs(self, over: str | None = None) -> Floats:
        """The `mean` or the `total` over each player's games; by default, as the game has it."""
        ties, total = self.ties, over == "total" if over else self.game.summed
        if not (total or ties.summed or ties.weight is not None):
            return self.player_means(self.outcome.payoff)
        weight = self.games if total else ties.row_weight
        return np.bincount(ties.player, self.outcome.payoff * weight, ties.players) * 1.0

    def _seen(self, name: str) -> Floats:
        return self.per_row(self.moves[name])

    def _reputation(self) -> Floats:
        return self.per_row(self.reputations(self.ties.partner))

    def _term(self, name: str) -> Value:
        values = self.terms[name]
        if np.ndim(values) and values.dtype.kind != "f":
            return values if self.ties.row is None else values[self.ties.first_link]
        return self.per_row(values)

    def _setting(self, name: str) -> Value:
        return self.per_row(self._game_fields[name])

    @cached_property
    def link_own(self) -> Floats:
        return self.own if self.ties.row is None else self.own[self.ties.row]

    @cached_property
    def _partner_payoffs(self) -> Floats:
        payoffs = gather(self.round_payoffs(), self.ties.partner)
        return np.where(self.ties.peer_row < 0, np.nan, payoffs)

    def _best_action(self) -> Floats:
        best = self.outcome.best_payoff
        best = best if self.ties.row is None else best[self.ties.row]
        # The mean over ties, so that nothing hangs on the order of the players.
        tied = (self._partner_payoffs >= best - SLACK).astype(float)
        with np.errstate(invalid="ignore"):
            actions = tied * gather(self.own, self.ties.peer_row)
            return self.reduce(np.add, actions) / self.reduce(np.add, tied)


class Round:
    """The plays of one round, by decision."""

    # Each player's group number, and the links on which they played. Set by the engine alone.
    group: Indices
    edges: Indices

    def __init__(self, plays: Mapping[Decision, Play], match: int = 0, round: int = 0) -> None:
        self.plays = plays
        self.match = match
        self.round = round
        this = weakref.proxy(self)
        for play in plays.values():
            play.round_payoffs = lambda: this.payoffs

    @cached_property
    def payoffs(self) -> Floats:
        """Each player's payoff: the mean or sum over links, summed over decisions. 0 if absent."""
        return self.summed_payoffs()

    def summed_payoffs(self, over: str | None = None) -> Floats:
        return np.sum([play.player_payoffs(over) for play in self.plays.values()], axis=0)

    @cached_property
    def actions(self) -> Floats:
        """Each player's mean move in the first decision, or NaN."""
        play = next(iter(self.plays.values()))
        return np.where(play.ties.has_rows, play.player_means(play.own), np.nan)

    def means(self) -> dict[str, float]:
        """The game's statistics and the mean payoff, over all replicates."""
        means, earned = {}, 0.0
        for play in self.plays.values():
            for name, values in play.game.statistics(play).items():
                known = np.count_nonzero(~np.isnan(found := values()))
                means[name] = float(np.nansum(found) / known) if known else np.nan
            # Not `@`, which may wake a pool of threads for a few microseconds of work.
            earned += float(np.einsum("i,i", play.outcome.payoff, play.row_weight))
        players = int(np.count_nonzero(self.active))
        return means | {"payoff": earned / players if players else np.nan}

    @cached_property
    def active(self) -> Any:
        """Whether each player played. Being asked about a link is not playing."""
        played = (play.ties.has_rows for play in self.plays.values() if not play.stage.rewires)
        return reduce(np.logical_or, played)


def gather(values: Floats, index: Indices) -> Floats:
    """`values[index]`, with NaN at −1."""
    return np.append(values, np.nan)[index]
