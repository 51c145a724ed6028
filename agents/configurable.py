"""What rules and games share: a name, declared settings, and the `name:key=value` form."""

import copy
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

from ..runtime.errors import InputError, check_known
from .parameters import Column, Distribution, Option, Parameter, Setting

# For a copy that shows a running player's rule or game: what passes on or refuses an assignment.
_ASSIGNERS: WeakKeyDictionary[Any, Callable[[str, Any], None]] = WeakKeyDictionary()


class Configurable:
    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(
                r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__
            ).lower()

    def __init__(self, **values: Any) -> None:
        settings = self.settings()
        check_known("parameter", values, settings, f"of {self.name}")
        self.given = {key: settings[key].parse(value, self.name) for key, value in values.items()}
        # Where `make_rule` or `make_game` found the class, if not among the built-in ones.
        self.origin: str | None = None
        vars(self).update(self.given)
        self.prepare()

    def prepare(self) -> None:
        """Check the options together, and derive constants from them."""

    @classmethod
    @cache
    def settings(cls) -> dict[str, Setting]:
        """All declared settings. A subclass fixes one by replacing it with a plain value."""
        names = dict.fromkeys(name for base in cls.__mro__ for name in vars(base))
        return {name: found for name in names if isinstance(found := getattr(cls, name), Setting)}

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        return {
            name: setting
            for name, setting in cls.settings().items()
            if isinstance(setting, Parameter)
        }

    @classmethod
    def option_names(cls) -> list[str]:
        return [name for name, setting in cls.settings().items() if isinstance(setting, Option)]

    def with_values(self, **values: Any) -> Self:
        """A copy whose parameters read as these numbers, arrays or variables. Not checked."""
        bound = copy.copy(self)
        vars(bound).update(values)
        return bound

    def _assigning(self, assign: Callable[[str, Any], None]) -> Self:
        shown = copy.copy(self)
        _ASSIGNERS[shown] = assign
        return shown

    def __setattr__(self, name: str, value: Any) -> None:
        if _ASSIGNERS and name in self.settings() and self in _ASSIGNERS:
            _ASSIGNERS[self](name, value)
            vars(self)["given"] = self.given | {name: value}
        super().__setattr__(name, value)

    def _written(self) -> dict[str, Any]:
        return self.given

    @property
    def label(self) -> str:
        """`name:key=value`, for tables and messages."""
        return write_spec(self.name, self._written())

    def to_table(self) -> dict[str, Any]:
        """Plain data, from which `make_rule` or `make_game` builds the same again."""
        return {"name": str(self.origin or self.name)} | {
            key: _plain(value) for key, value in self._written().items() if value is not None
        }

    def __repr__(self) -> str:
        return f"<{self.label}>"


def write_spec(name: str, values: Mapping[str, Any]) -> str:
    written = ",".join(f"{key}={_text(value)}" for key, value in values.items())
    return f"{name}:{written}" if written else name


def _text(value: Any, separator: str = "|") -> str:
    if isinstance(value, tuple | list):
        return separator.join(_text(item, "/") for item in value)
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Distribution):
        return {"distribution": value.name, **value.arguments}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Column) else value


def spelt_value(value: Any) -> Any:
    """Text as the number or flag that it spells."""
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        with suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def parse_spec(spec: str | Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Split `name:key=value,key=value`, or a table with a `name`, into the name and the rest."""
    if isinstance(spec, Mapping):
        if "name" not in spec:
            raise InputError(f'The table {dict(spec)} needs a name, such as name = "cure".')
        name, values = parse_spec(str(spec["name"]))
        if key := min(values.keys() & spec.keys(), default=None):
            raise InputError(f"'{spec['name']}' and its table both give {key}. Give it once.")
        return name, values | {key: value for key, value in spec.items() if key != "name"}
    if not isinstance(spec, str):
        raise InputError(f"{spec!r} names no rule or game. Write name or name:key=value.")
    parts = re.fullmatch(r"(.*\.py:\w+|[^:]*)(?::(.*))?", spec.strip(), flags=re.DOTALL)
    assert parts is not None
    values = {}
    for item in filter(str.strip, (parts[2] or "").split(",")):
        key, equals, value = map(str.strip, item.partition("="))
        if not equals or key in values:
            raise InputError(
                f"Cannot read '{item}' in '{spec}'. Write name:key=value,key=value, with each "
                "key once, a decimal point in numbers, and | between the items of a list."
            )
        values[key] = value
    return parts[1].strip(), values
