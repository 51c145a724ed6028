"""The links of all replicates as they stand."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...runtime.errors import InputError, ResultWarning
from ..design.base import Structure, Timetable
from ..design.design import Design
from ..limits import MAX_LINKS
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
            drawn = [self.structure.edges(self.game, rng)]
            _check_links(len(drawn[0]) * replicates)
            drawn += [
                self.structure.edges(self.game, rng) + replicate * self.size
                for replicate in range(1, replicates)
            ]
            self.edges = np.concatenate(drawn)
        else:
            self.edges = self._tiled(self.structure.edges(self.game, rng))
        _check_links(len(self.edges))
        # One for each edge, if the game asks for them.
        self.weights: Floats | None = None
        if self.game.weighted:
            self.weights = np.tile(self.structure.weights(), replicates)
        if rewires := self.game.stages[-1].rewires:
            self.change()
        if not len(self.edges) and not design.dynamics and not rewires:
            raise InputError("The structure has no links, so nobody would play. Add some.")
        self.game.check_degrees(self.degrees())
        self._seats = self.edges
        # For each replicate, who now sits where each player sat at first.
        self.seating = np.broadcast_to(np.arange(self.size), (replicates, self.size))

    def degrees(self) -> Indices:
        return np.bincount(self.edges.ravel(), minlength=self.size * self.replicates)

    def respect_roles(self, roster: Roster) -> None:
        """With fixed roles, link proposers to responders where the structure leaves that open."""
        opening = self.game.decisions[0]
        answer = self.game.counterpart(opening)
        if answer == opening or isinstance(self.structure, Timetable):
            return
        first, second = (roster.cohort[decision] >= 0 for decision in (opening, answer))
        sides = second.reshape(self.replicates, self.size).astype(np.intp)
        if (first != second).all():
            self._sides = sides
            across = self.structure.edges_across(self.size - int(sides[0].sum()))
            if across is not None:
                self._seats = self.edges = self._seated(self._tiled(across), _sorted_by(sides))
                if not self.structure.mixed and (alone := (self.degrees() == 0).mean()):
                    _warn(f"The two roles differ in number, so {alone:.0%} of players sit out.")
        one, other = self.edges.T
        played = first[one] & second[other]
        if not self.structure.directed:
            played |= second[one] & first[other]
        if len(played) and not played.any():
            raise InputError(
                f"No link runs from a player who decides '{opening}' to one who decides "
                f"'{answer}', so nobody would play. Place the roles on the nodes that they need."
            )
        if not played.all():
            _warn(
                f"{1 - played.mean():.0%} of the links join players of the same role, or run from "
                "the second role to the first, and nothing is played on them. Use pairs, "
                "bipartite or well-mixed, or give all both roles."
            )

    def shuffle(self) -> None:
        """Seat the players anew. Fixed roles swap only among themselves."""
        seating = np.tile(np.arange(self.size), (self.replicates, 1))
        seating = self.rng.permuted(seating, axis=1)
        if self._sides is not None:
            by_side = _sorted_by(np.take_along_axis(self._sides, seating, 1))
            shuffled = np.take_along_axis(seating, by_side, 1)
            np.put_along_axis(seating, _sorted_by(self._sides), shuffled, 1)
        self.seating, self.edges = seating, self._seated(self._seats, seating)

    def follow(self, timetable: Timetable, match: int, round: int) -> None:
        edges, terms = timetable.meetings.get((match, round), (np.empty((0, 2), np.intp), {}))
        tiled = self._tiled(np.asarray(edges, dtype=np.intp))
        self.edges = self.edges if np.array_equal(tiled, self.edges) else tiled
        self.terms = {
            name: np.tile(np.broadcast_to(np.transpose(values), (2, len(edges))), self.replicates)
            for name, values in terms.items()
        }

    def check_changeable(self) -> None:
        if not self._fixed or isinstance(self.structure, Timetable):
            raise InputError("Links can change only on a fixed network. Choose such a structure.")
        if self.structure.directed:
            raise InputError("The arrows of a directed graph cannot change. Use an undirected one.")

    def change(self, *, add: Any = (), remove: Any = (), in_order: bool = False) -> None:
        """Remove and then add links. One that is there already, or is not, is left so."""
        self.check_changeable()
        add, remove = (np.array(links, dtype=np.intp).reshape(-1, 2) for links in (add, remove))
        if (add[:, 0] == add[:, 1]).any():
            raise InputError("A player cannot be linked to themselves. Name two players.")
        stays = ~np.isin(self.keys(self.edges), self.keys(remove))
        kept = self.edges[stays]
        keys, first = np.unique(self.keys(add), return_index=True)
        first = first[~np.isin(keys, self.keys(kept))]
        added = add[np.sort(first) if in_order else first]
        _check_links(len(kept) + len(added))
        self._seats = self.edges = np.concatenate([kept, added])
        if self.weights is not None:
            self.weights = np.append(self.weights[stays], np.ones(len(added)))

    def grow(self, structure: Structure, decisions: Collection[Decision]) -> None:
        """Make room in a lone replicate for one more player, who makes these decisions."""
        opening, sides = self.game.decisions[0], self._sides
        if sides is not None:
            answers = self.game.counterpart(opening) in decisions
            if answers and opening in decisions:
                raise InputError("Each player here has one role. Give the newcomer one too.")
            sides = self._sides = np.append(sides, [[int(answers)]], axis=1)
        self.structure, self.size = structure, structure.size
        if not self.game.has_partners:
            self.edges = np.append(self.edges, [[self.size - 1] * 2], axis=0)
        elif structure.mixed and sides is None:
            self._seats = structure.edges(self.game, self.rng)
        elif structure.mixed and sides is not None:
            across = structure.edges_across(self.size - int(sides.sum()))
            assert across is not None
            self._seats = self._seated(across, _sorted_by(sides))

    def keys(self, edges: Indices) -> Indices:
        """One number per link, the same in both directions."""
        return edges.min(axis=1) * self.size + edges.max(axis=1) % self.size

    def _tiled(self, edges: Indices) -> Indices:
        _check_links(len(edges) * self.replicates)
        return (edges + self.size * np.arange(self.replicates)[:, None, None]).reshape(-1, 2)

    def _seated(self, edges: Indices, seating: Indices) -> Indices:
        return (seating + self.size * np.arange(self.replicates)[:, None]).ravel()[edges]


def _check_links(count: int) -> None:
    if count > MAX_LINKS:
        raise InputError(f"These replicates have over {MAX_LINKS:,} links. Run fewer at a time.")


def _warn(message: str) -> None:
    warnings.warn(message, ResultWarning, stacklevel=3)


def _sorted_by(sides: Indices) -> Indices:
    return np.argsort(sides, axis=1, kind="stable")
