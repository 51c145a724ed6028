"""States by key. A state exists once its key has come up, and waits while its link is away."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...agents.assignment import Indices
from ...agents.rule import State


class Memory:
    """`state` is laid out like the keys last pointed to, so a fixed network never looks one up."""

    def __init__(self) -> None:
        self.state: State = None
        self.keys: Indices | None = None
        self._players = np.empty(0, dtype=np.intp)
        self._slots: Indices | None = None
        self._index = np.empty(0, dtype=np.intp)
        self._index_slots = np.empty(0, dtype=np.intp)
        # One array per field, with the slots on the first axis so that a slot is contiguous.
        self._store: list[Any] = []
        self._used = 0

    def point(self, keys: Indices, players: Indices, start: Callable[[Any], State]) -> None:
        """Lay `state` out for these players' keys. `start(rows)` gives the states of new ones."""
        if keys is self.keys or (self.keys is not None and np.array_equal(keys, self.keys)):
            self.keys = keys
            return
        if (rows := self._former_rows(keys, players)) is not None:
            self.state = type(self.state)(*(field.take(rows, axis=-1) for field in self.state))
            self._slots = None if self._slots is None else self._slots.take(rows)
        else:
            self.put_away()
            self._fetch(keys, start)
        self.keys, self._players = keys, players

    def _former_rows(self, keys: Indices, players: Indices) -> Indices | None:
        """Where these keys were, if they have only changed places, as those of strangers do."""
        if self.keys is None or len(keys) != len(self.keys):
            return None
        row_of = np.zeros(max(players.max(), self._players.max()) + 1, dtype=np.intp)
        row_of[self._players] = np.arange(len(keys))
        rows = row_of.take(players)
        return rows if np.array_equal(self.keys.take(rows), keys) else None

    def _fetch(self, keys: Indices, start: Callable[[Any], State]) -> None:
        if not len(self._index):
            self.state, self._slots = start(slice(None)), None
            return
        order = np.argsort(keys)
        places = np.minimum(np.searchsorted(self._index, keys[order]), len(self._index) - 1)
        slots = np.empty_like(keys)
        slots[order] = np.where(self._index[places] == keys[order], self._index_slots[places], -1)
        new = np.flatnonzero(slots < 0)
        if len(new):
            slots[new] = self._append(keys[new], start(new))
        self.state = type(self.state)(*(field.take(slots, axis=0).T for field in self._store))
        self._slots = slots

    def put_away(self) -> None:
        if self.keys is None:
            return
        if self._slots is None:
            self._append(self.keys, self.state)
        else:
            for field, values in zip(self._store, self.state, strict=True):
                field[self._slots] = values.T
        self.keys = None

    def known(self) -> Indices:
        self.put_away()
        return self._index

    def views(self, low: int, high: int) -> dict[int, dict[str, Any]]:
        """Writable views of the fields of each key from `low` up to `high`."""
        first, last = np.searchsorted(self.known(), [low, high])
        return {
            int(key): {
                name: field[slot, ...]
                for name, field in zip(self.state._fields, self._store, strict=True)
            }
            for key, slot in zip(
                self._index[first:last], self._index_slots[first:last], strict=True
            )
        }

    def forget(self, dropped: Callable[[Indices], Any]) -> None:
        kept = ~dropped(self.known())
        self._store = [field[self._index_slots[kept]] for field in self._store]
        self._index = self._index[kept]
        self._used = len(self._index)
        self._index_slots = np.arange(self._used)

    def rekey(self, changed: Callable[[Indices], Indices]) -> None:
        """Give the states other keys, in the same order."""
        self._index = changed(self.known())

    def _append(self, keys: Indices, state: State) -> Indices:
        slots = np.arange(self._used, self._used + len(keys))
        if not self._used:
            self._store = [np.array(values.T, order="C") for values in state]
        else:
            for number, values in enumerate(state):
                field = self._store[number]
                if self._used + len(keys) > len(field):
                    room = np.empty((self._used // 2 + len(keys), *field.shape[1:]))
                    field = self._store[number] = np.concatenate([field, room])
                field[slots] = values.T
        self._used += len(keys)
        order = np.argsort(keys)
        places = np.searchsorted(self._index, keys[order])
        self._index = np.insert(self._index, places, keys[order])
        self._index_slots = np.insert(self._index_slots, places, slots[order])
        return slots
