"""Giving players a rule and parameter values: as written, drawn, or taken from a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..runtime.errors import InputError
from .decisions import Decision, Fields
from .parameters import Column, Distribution
from .rule import Chooser

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Seats:
    """The players who need a rule, in one or more replicates."""

    # Each seat's replicate, from 0, in ascending order.
    replicate: Indices
    # For each replicate, a number in [0, 1) that selects its posterior draw. Whatever else is
    # drawn once per replicate must be seeded from it, so that conditions stay paired.
    draw_keys: Floats
    rng: np.random.Generator
    # Each seat's value of a node attribute.
    attribute: Callable[[str], Any]
    # The game's settings as rules read them, where they are the same for all.
    game: Fields = field(default_factory=lambda: Fields({}))
    # For each replicate, a number in [0, 1) that seeds what a session has to itself, where several
    # replicates share a posterior draw. Without it, `draw_keys` serves.
    sessions: Floats | None = None
    # Shared by the sources that fill these seats, one decision each. A fit notes here whom it has
    # seated, so that a fit of the same people's other decision can seat them too.
    people: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.replicate)


@dataclass(frozen=True)
class Varying:
    """A parameter that changes from row to row, such as a reference point by choice set.

    `value(members, situation)` gets each row's position among its assignment's seats, and the rows'
    situation: the round's terms, `match` and `round` included.
    """

    value: Callable[[Indices, Fields], Floats]


@dataclass(frozen=True)
class Assignment:
    """One rule for some of the seats. Each value is a number, one per seat, or `Varying`."""

    rule: Chooser
    seats: Indices
    values: Mapping[str, Any] = field(default_factory=dict)
    # Further columns for the table of players, one value per seat: who they were in a fit, say.
    notes: Mapping[str, Any] = field(default_factory=dict)


@runtime_checkable
class RuleSource(Protocol):
    """Something other than a rule that supplies players for a decision, such as a fit."""

    def serves(self, decision: Decision) -> bool: ...

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]: ...


def assign(source: Chooser | RuleSource, decision: Decision, seats: Seats) -> list[Assignment]:
    if not isinstance(source, Chooser):
        return source.assign(decision, seats)
    if name := min(getattr(source, "freed", ()), default=None):
        raise InputError(f"{source.label} cannot be simulated: give {name} a value.")
    values = {
        name: _per_seat(source, name, value, seats)
        for name, value in source.given.items()
        if name in source.parameters() and not isinstance(value, float)
    }
    return [Assignment(source.serving(decision), np.arange(len(seats)), values)]


def _per_seat(rule: Chooser, name: str, value: Any, seats: Seats) -> Floats:
    parameter = rule.parameters()[name]
    if isinstance(value, Column):
        try:
            numbers = np.asarray(seats.attribute(value.name), dtype=float)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                f"{name} of {rule.name} is read from the node attribute '{value.name}', "
                "which must be a number on every node that holds the rule."
            ) from None
    else:
        distribution = value.frozen() if isinstance(value, Distribution) else value
        # Truncated to the parameter's range, so that a normal does not fail now and then.
        low = distribution.cdf(np.nextafter(parameter.low, -np.inf))
        high = distribution.cdf(parameter.high)
        if not high - low > 0.5:
            raise InputError(
                f"Most of {value} lies outside the range of {name} of {rule.name}, "
                f"{parameter.low:g} to {parameter.high:g}. Choose a distribution inside it."
            )
        numbers = np.asarray(distribution.ppf(seats.rng.uniform(low, high, len(seats))), float)
    if len(numbers):
        parameter.check(numbers.min(), numbers.max(), f"{rule.name}, from {value},")
    return numbers
