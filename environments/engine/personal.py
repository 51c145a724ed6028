"""The fields of a state that a person has once, however many partners they remember."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.rule import Rule, State


class PersonalFields:
    def __init__(self, rule: Rule, players: int) -> None:
        self._rule, self._players = rule, players
        # By field, with the players on the last axis. NaN until it has been started.
        self._values: dict[str, Floats] = {}

    def handed_out(self, state: State, players: Indices, start: Callable[[Any], State]) -> State:
        """The state with each player's values in their rows. `start(rows)` gives the new ones'."""
        fields = {}
        for name in self._rule.personal:
            if name not in self._values:
                shape = *getattr(state, name).shape[:-1], self._players
                self._values[name] = np.full(shape, np.nan)
            values = self._values[name]
            fields[name] = values.take(players, axis=-1)
            if (new := np.isnan(np.atleast_2d(fields[name])[0])).any():
                values[..., players[new]] = getattr(start(np.flatnonzero(new)), name)
                fields[name] = values.take(players, axis=-1)
        return state._replace(**fields)

    def collect(self, state: State, players: Indices) -> None:
        """Each player's values become the mean over their rows."""
        rows = np.bincount(players, minlength=self._players).astype(float)
        present = bool(rows.all()) or rows > 0
        for name, values in self._values.items():
            for mean, entry in zip(*np.atleast_2d(values, getattr(state, name)), strict=True):
                np.divide(np.bincount(players, entry, self._players), rows, mean, where=present)

    def new_match(self) -> None:
        self._values = {k: value for k, value in self._values.items() if self._rule.keeps(k)}

    def grow(self) -> None:
        self._players += 1
        for name, values in self._values.items():
            self._values[name] = np.insert(values, values.shape[-1], np.nan, axis=-1)

    def forget(self, dropped: Any) -> None:
        for values in self._values.values():
            values[..., dropped] = np.nan

    def views(self, player: int) -> dict[str, Floats]:
        found = {name: values.T[player, ...] for name, values in self._values.items()}
        return {name: value for name, value in found.items() if not np.isnan(value).any()}
