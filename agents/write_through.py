"""Values that are handed out as a dict, and whose changes reach whatever they describe."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Self

from ..runtime.errors import InputError


class WriteThrough(dict[Any, Any]):
    """The values as they were when read. `assign(key, value)` passes a change on, or refuses it.

    No key can be deleted. A copy is a plain dict.
    """

    __slots__ = ("_assign",)

    def __init__(self, values: Mapping[Any, Any], assign: Callable[[Any, Any], None]) -> None:
        super().__init__(values)
        self._assign = assign

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(key, value)
        super().__setitem__(key, value)

    def update(self, *others: Any, **named: Any) -> None:
        for key, value in dict(*others, **named).items():
            self[key] = value

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def _refuse_removal(self, *key: Any) -> NoReturn:
        raise InputError("These values can be changed, but not removed. Assign to them instead.")

    __delitem__ = pop = popitem = clear = _refuse_removal

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def readable(values: Any) -> Any:
    """An array's one number, or a copy that refuses changes, since they would reach nothing."""
    if not values.ndim:
        return values.item()
    values = values.copy()
    values.flags.writeable = False
    return values
