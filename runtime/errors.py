"""The errors of bad input and of a failing computer, and the warning that qualifies a result."""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

_LISTED = 40


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class MachineError(RuntimeError):
    """The computer could not do the work: its disk is full, say. The message names the cure."""


class ResultWarning(UserWarning):
    """The work went on, but the result needs a second look."""


def warn_of(doubts: Iterable[str]) -> None:
    """Issue each as a `ResultWarning`, from the line that asked for the result."""
    for text in doubts:
        warnings.warn(text, ResultWarning, stacklevel=3)


@contextmanager
def writing(what: str, cure: str) -> Iterator[None]:
    """Turn a failure to write into one message."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise MachineError(f"Cannot write {what} ({cause}). {cure}") from None


def unknown(kind: str, name: object, valid: Iterable[object], where: str = "") -> InputError:
    """The error for a name that does not exist, pointing to a near one if there is one."""
    names = sorted(map(str, valid))
    message = f"Unknown {kind} '{name}'{' ' + where if where else ''}."
    if not names:
        return InputError(f"{message} There are none; leave it out.")
    by_lower_case = {valid_name.lower(): valid_name for valid_name in names}
    near = _near(str(name).lower(), list(by_lower_case))
    if near:
        message += f" Did you mean '{by_lower_case[near]}'?"
    if not near or 1 < len(names) <= 16:
        more = f", and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
        message += f" Valid: {', '.join(names[:_LISTED])}{more}."
    return InputError(message)


def check_known(
    kind: str, names: Iterable[object], valid: Collection[Any], where: str = ""
) -> None:
    """Refuse the first of these names that is not valid."""
    if strange := sorted(str(name) for name in names if name not in valid):
        raise unknown(kind, strange[0], valid, where)


def _near(name: str, names: list[str]) -> str | None:
    """A name that this one could be a slip for, or a part of."""
    # The table of a dotted key would make all its keys look alike.
    table = name[: name.rfind(".") + 1]
    if siblings := [
        choice.removeprefix(table) for choice in names if table and choice.startswith(table)
    ]:
        near = _near(name.removeprefix(table), siblings)
        return near and table + near
    whole = [
        choice
        for choice in names
        if min(len(choice), len(name)) > 2 and (name in choice or choice in name)
    ]
    whole += [choice for choice in names if len(name) > 1 and choice.startswith(name)]
    found = get_close_matches(name, names, 1, 0.65) or get_close_matches(name, whole, 1, 0)
    return found[0] if found else None


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least}.")


def check_interval(interval: object) -> None:
    if not (isinstance(interval, Real) and 0 < float(interval) < 1):
        raise InputError(f"interval is {interval!r}. Give a share, such as 0.95.")
