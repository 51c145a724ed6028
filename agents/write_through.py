"""Values that are handed out as a dict, and whose changes reach whatever they describe."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from ..runtime.errors import InputError


class WriteThrough(dict[Any, Any]):
    """The values as they were when read. `assign(key, value)` passes a change on, or refuses it.

    Without `remove`, no key can be deleted. A copy is a plain dict.
    """

    __slots__ = ("_assign", "_remove")

    def __init__(
        self,
        values: Mapping[Any, Any],
        assign: Callable[[Any, Any], None],
        remove: Callable[[Any], None] | None = None,
    ) -> None:
        super().__init__(values)
        self._assign, self._remove = assign, remove

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(key, value)
        super().__setitem__(key, value)

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        if self._remove is None:
            raise InputError(f"{key} can be changed, but not removed. Assign to it instead.")
        self._remove(key)
        super().__delitem__(key)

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

    def pop(self, key: Any, *default: Any) -> Any:
        if key not in self:
            return super().pop(key, *default)
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[Any, Any]:
        key = next(reversed(self), None)
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def readable(values: Any) -> Any:
    """An array's one number, or a copy that refuses changes, since they would reach nothing."""
    if not values.ndim:
        return values.item()
    values = values.copy()
    values.flags.writeable = False
    return values
