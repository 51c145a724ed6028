"""What a `Dynamic` may ask of the engine, and change in it."""

from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision, find_decision
from ...runtime.errors import InputError, check_known, unknown
from ..design.design import Design, by_decision
from ..games import Game
from .roster import Roster
from .wiring import Wiring


class Controls:
    """Players are numbered from 0 through all replicates, `size` in each.

    Where players are asked for, give their numbers, or a truth value for every player.
    """

    design: Design
    game: Game
    roster: Roster
    wiring: Wiring
    size: int

    @property
    def links(self) -> Indices:
        """Each link once, as a row of two players."""
        return self.wiring.edges[self.roster.present[self.wiring.edges].all(axis=1)]

    def members(self, group: str) -> Indices:
        """The players who are in this group now."""
        names = self.roster.group_names
        check_known("group of players", [group], names)
        return np.flatnonzero((self.roster.group == names.index(group)) & self.roster.present)

    def link(self, players: Any, others: Any) -> None:
        self._require("rewires", "changes links")
        self.wiring.change(add=np.column_stack(self._paired(players, others)))

    def unlink(self, players: Any, others: Any) -> None:
        self._require("rewires", "changes links")
        self.wiring.change(remove=np.column_stack(self._paired(players, others)))

    def imitate(self, players: Any, models: Any) -> None:
        """Each player takes their model's rules, parameters and group, and starts afresh."""
        self._require("regroups", "moves players between groups")
        players, models = self._paired(players, models)
        moved = (players != models) & self.roster.present[models]
        self.roster.copy(models[moved], players[moved])

    def set_rules(self, players: Any, rules: Any) -> None:
        """The players start afresh with these rules, and stay in their groups."""
        players = self._numbers(players)
        self.roster.replace(players[self.roster.present[players]], by_decision(rules, self.game))

    def parameter(self, name: str) -> Floats:
        """Every player's value, or NaN. Of two rules that have it, name one: `decision.name`."""
        return self.roster.values(*self._parameter(name))

    def set_parameter(self, name: str, players: Any, values: Any) -> None:
        self.roster.set_values(*self._parameter(name), self._numbers(players), values)

    def change_game(self, **values: float) -> None:
        """Change the noise or the payoffs, in all replicates."""
        self.game = self.changed_game(values)

    def changed_game(self, values: Any) -> Game:
        """The game with other numbers, ready to be put in `game`."""
        fixed = {*self.game.option_names(), "continuation"}
        if key := min(values.keys() & fixed, default=None):
            others = ", ".join(name for name in self.game.parameters() if name not in fixed)
            raise InputError(f"{key} cannot change during a run. These can: {others}.")
        game = self.game.changed(**values)
        if game.decisions != self.game.decisions:
            raise InputError(
                f"{game.label} has other stages or amounts than {self.game.label}, and those "
                "cannot change during a run. Run each as a condition of its own."
            )
        return game

    def decisions_with(self, key: str, where: str = "") -> list[Decision]:
        """The decisions for which some rule has the parameter `name` or `decision.name`."""
        role, _, name = key.rpartition(".")
        decisions = [find_decision(role, self.game.decisions)] if role else self.game.decisions
        held = {
            decision: {name for cohort in self.roster.cohorts[decision] for name in cohort.values}
            for decision in decisions
        }
        if not (found := [decision for decision, names in held.items() if name in names]):
            raise unknown("parameter", name, set().union(*held.values()), where)
        return found

    def _parameter(self, key: str) -> tuple[Decision, str]:
        decision, *more = self.decisions_with(key)
        if more:
            raise InputError(f"Two rules have {key}. Write {decision}.{key} or {more[0]}.{key}.")
        return decision, key.rpartition(".")[2]

    def _numbers(self, players: Any) -> Indices:
        players, count = np.ravel(players), len(self.roster.group)
        if players.dtype == bool and len(players) == count:
            return np.flatnonzero(players)
        whole = players.dtype.kind in "iu"
        if len(players) and not (whole and players.min() >= 0 and players.max() < count):
            raise InputError(f"Give players as numbers from 0 to {count - 1}, or as {count} flags.")
        return players.astype(np.intp)

    def _paired(self, players: Any, others: Any) -> tuple[Indices, Indices]:
        players, others = self._numbers(players), self._numbers(others)
        if len(players) != len(others) or (players // self.size != others // self.size).any():
            raise InputError(
                "Give each player one other from the same replicate. A player's replicate is their "
                "number // engine.size."
            )
        return players, others

    def _require(self, flag: str, doing: str) -> None:
        if not getattr(self.design, flag):
            raise InputError(f"A dynamic that {doing} must say so. Set {flag} = True in its class.")
