"""The links of all replicates as they stand, and their layout as rows for each decision."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...agents.casting import Indices
from ...agents.decisions import Decision
from ...agents.errors import InputError, ResultWarning
from ..design.design import Design
from ..design.structures import Timetable
from ..games import Game
from .cohorts import Cohort, Rows
from .play import Ties
from .roster import Roster


class Wiring:
    """`edges` holds each link once, as two player numbers. It is replaced, never written to."""

    def __init__(self, design: Design, replicates: int, rng: np.random.Generator) -> None:
        self.structure, self.game, self.rng = design.structure, design.game, rng
        self.size, self.replicates = design.structure.size, replicates
        # Terms that a timetable sets: from either end, by edge.
        self.terms: Mapping[str, Any] = {}
        self._fixed = design.fixed_links
        self._sides: Indices | None = None
        if not self.game.has_partners:
            self.edges = self._tiled(np.repeat(np.arange(self.size), 2).reshape(-1, 2))
        elif self.structure.random:
            drawn = [
                self.structure.edges(self.game, rng) + it * self.size for it in range(replicates)
            ]
            self.edges = np.concatenate(drawn)
        else:
            self.edges = self._tiled(self.structure.edges(self.game, rng))
        if not len(self.edges) and not design.dynamics:
            raise InputError("The structure has no links, so nobody would play. Add some.")
        self.game.check_degrees(self.degrees())
        self._seats = self.edges

    def degrees(self) -> Indices:
        return np.bincount(self.edges.ravel(), minlength=self.size * self.replicates)

    def respect_roles(self, roster: Roster) -> None:
        """With fixed roles, link proposers to responders where the structure leaves that open."""
        if len(self.game.decisions) == 1 or isinstance(self.structure, Timetable):
            return
        first, second = (roster.cohort[decision] >= 0 for decision in self.game.decisions)
        sides = second.reshape(self.replicates, self.size).astype(np.intp)
        if (first != second).all():
            self._sides = sides
            across = self.structure.edges_across(self.size - int(sides[0].sum()))
            if across is not None:
                self._seats = self.edges = self._seated(self._tiled(across), _sorted_by(sides))
                if not self.structure.mixed and (alone := (self.degrees() == 0).mean()):
                    _warn(f"The two roles differ in number, so {alone:.0%} of players sit out.")
        one, other = self.edges.T
        idle = ~(first[one] & second[other] | second[one] & first[other])
        if idle.any():
            _warn(
                f"{idle.mean():.0%} of the links join players of the same role, and nothing is "
                "played on them. Use pairs, bipartite or well-mixed, or give all both roles."
            )

    def shuffle(self) -> None:
        """Seat the players anew. Fixed roles swap only among themselves."""
        seating = np.tile(np.arange(self.size), (self.replicates, 1))
        seating = self.rng.permuted(seating, axis=1)
        if self._sides is not None:
            by_side = _sorted_by(np.take_along_axis(self._sides, seating, 1))
            shuffled = np.take_along_axis(seating, by_side, 1)
            np.put_along_axis(seating, _sorted_by(self._sides), shuffled, 1)
        self.edges = self._seated(self._seats, seating)

    def follow(self, timetable: Timetable, match: int, round: int) -> None:
        edges, terms = timetable.meetings.get((match, round), (np.empty((0, 2), np.intp), {}))
        tiled = self._tiled(np.asarray(edges, dtype=np.intp))
        self.edges = self.edges if np.array_equal(tiled, self.edges) else tiled
        self.terms = {
            name: np.tile(np.broadcast_to(np.transpose(values), (2, len(edges))), self.replicates)
            for name, values in terms.items()
        }

    def change(self, *, add: Any = (), remove: Any = ()) -> None:
        """Remove and then add links. One that is there already, or is not, is left so."""
        if not self._fixed or isinstance(self.structure, Timetable):
            raise InputError("Links can change only on a fixed network. Choose such a structure.")
        add, remove = (np.array(it, dtype=np.intp).reshape(-1, 2) for it in (add, remove))
        if (add[:, 0] == add[:, 1]).any():
            raise InputError("A player cannot be linked to themselves. Name two players.")
        kept = self.edges[~np.isin(self.keys(self.edges), self.keys(remove))]
        keys, first = np.unique(self.keys(add), return_index=True)
        added = add[first[~np.isin(keys, self.keys(kept))]]
        self._seats = self.edges = np.concatenate([kept, added])

    def keys(self, edges: Indices) -> Indices:
        """One number per link, the same in both directions."""
        return edges.min(axis=1) * self.size + edges.max(axis=1) % self.size

    def _tiled(self, edges: Indices) -> Indices:
        return (edges + self.size * np.arange(self.replicates)[:, None, None]).reshape(-1, 2)

    def _seated(self, edges: Indices, seating: Indices) -> Indices:
        return (seating + self.size * np.arange(self.replicates)[:, None]).ravel()[edges]


def _warn(message: str) -> None:
    warnings.warn(message, ResultWarning, stacklevel=3)


def _sorted_by(sides: Indices) -> Indices:
    return np.argsort(sides, axis=1, kind="stable")


@dataclass(eq=False)
class Layout:
    """A decision's rows, sorted by cohort so that each cohort has a slice."""

    ties: Ties
    cohorts: list[tuple[Cohort, Rows]]
    # Per link: its number among all links, and its reverse's among the other decision's.
    link: Indices
    other_link: Indices


def lay_out(game: Game, roster: Roster, edges: Indices) -> dict[Decision, Layout]:
    """Each edge is two links, one from either end; link k + len(edges) is link k reversed."""
    source = np.concatenate([edges[:, 0], edges[:, 1]]) if game.has_partners else edges[:, 0]
    target = np.concatenate([edges[:, 1], edges[:, 0]]) if game.has_partners else edges[:, 1]
    one_move = game.moves == "one"
    links, position, row_of = {}, {}, {}
    for decision in game.decisions:
        cohort = roster.cohort[decision][source]
        chosen = np.flatnonzero(
            (cohort >= 0) & (roster.cohort[game.counterpart(decision)][target] >= 0)
        )
        if one_move:
            order = cohort[chosen].astype(np.intp) * len(roster.group) + source[chosen]
            chosen = chosen[np.argsort(order, kind="stable")]
        elif len(roster.cohorts[decision]) > 1:
            chosen = chosen[np.argsort(cohort[chosen], kind="stable")]
        links[decision] = chosen
        position[decision] = np.full(len(source), -1)
        position[decision][chosen] = np.arange(len(chosen))
        if one_move:
            row_of[decision] = np.cumsum(np.diff(source[chosen], prepend=-1) != 0) - 1

    def rows_at(decision: Decision, at: Indices) -> Indices:
        return np.append(row_of[decision], -1)[at] if one_move else at

    layouts = {}
    for decision, chosen in links.items():
        counterpart = game.counterpart(decision)
        back = (chosen + len(edges)) % max(len(source), 1) if game.has_partners else chosen
        other_link = position[counterpart][back]
        other_row = rows_at(counterpart, other_link)
        peer_row = (
            other_row if counterpart == decision else rows_at(decision, position[decision][back])
        )
        row = row_of.get(decision)
        player = source[chosen] if row is None else source[chosen][np.diff(row, prepend=-1) != 0]
        ties = Ties(player, len(roster.group), row, target[chosen], other_row, peer_row)
        cohorts = _cohort_rows(game, roster, decision, ties)
        layouts[decision] = Layout(ties, cohorts, chosen, other_link)
    return layouts


def _cohort_rows(
    game: Game, roster: Roster, decision: Decision, ties: Ties
) -> list[tuple[Cohort, Rows]]:
    keys = ties.player * roster.size
    if game.memory == "per-partner":
        keys += ties.partner % roster.size
    elif ties.row is None and ties.rows_per_player.max() > 1:
        raise InputError(
            "memory=shared with a move per link needs one partner a round, and some players have "
            f"{ties.rows_per_player.max()}. Set moves=one or memory=per-partner."
        )
    cohorts = roster.cohorts[decision]
    bounds = np.searchsorted(roster.cohort[decision][ties.player], np.arange(len(cohorts) + 1))
    spans = [slice(low, high) for low, high in zip(bounds, bounds[1:], strict=False)]
    return [
        (cohort, Rows(span, ties.player[span], keys[span]))
        for cohort, span in zip(cohorts, spans, strict=True)
        if span.stop > span.start
    ]
