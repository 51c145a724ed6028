"""A player's seats by partner, which keep no agent alive."""

import weakref
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any


@dataclass(slots=True)
class Seat:
    """What a player holds about one partner."""

    # By context: the state, and the one with which an earlier match ended.
    states: dict[tuple[float, ...], list[Any]] = field(default_factory=dict)
    earlier: dict[tuple[float, ...], list[Any]] = field(default_factory=dict)
    round: int = 1
    # The last choice and its situation, until their outcome is learnt.
    chosen: dict[str, Any] = field(default_factory=dict)
    partner: Any = None


class Partners:
    """An object that equals only itself is held weakly, by its id. Any other key is a value."""

    def __init__(self) -> None:
        self.by_id: dict[int, Seat] = {}
        self.by_value: dict[Hashable, Seat] = {}

    def seat(self, partner: Hashable) -> Seat:
        seat = self.by_id.get(id(partner)) or self.by_value.get(partner)
        return seat or self._keep(partner, Seat())

    def forget(self, partner: Hashable) -> None:
        if seat := self.by_id.pop(id(partner), None):
            seat.partner = None
        self.by_value.pop(partner, None)

    def __iter__(self) -> Iterator[Seat]:
        return iter([*self.by_id.values(), *self.by_value.values()])

    def __getstate__(self) -> Any:
        weak = [(seat.partner(), replace(seat, partner=None)) for seat in list(self.by_id.values())]
        return self.by_value, weak

    def __setstate__(self, state: Any) -> None:
        self.by_id, self.by_value = {}, state[0]
        for partner, seat in state[1]:
            self._keep(partner, seat)

    def _keep(self, partner: Hashable, seat: Seat) -> Seat:
        kind = type(partner)
        if kind.__hash__ is object.__hash__ and kind.__weakrefoffset__:
            seat.partner = weakref.ref(partner, partial(self.by_id.pop, id(partner)))
            self.by_id[id(partner)] = seat
        else:
            self.by_value[partner] = seat
        return seat
