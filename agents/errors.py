"""The one error that bad input raises, and the one warning that qualifies a result."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class ResultWarning(UserWarning):
    """The work went on, but the result needs a second look."""


def unknown(kind: str, name: object, valid: Iterable[object], where: str = "") -> InputError:
    """The error for a name that does not exist, pointing to the nearest one that does."""
    names = sorted(map(str, valid))
    message = f"Unknown {kind} '{name}'{' ' + where if where else ''}."
    if not names:
        return InputError(f"{message} There are none; leave it out.")
    by_lower_case = {valid_name.lower(): valid_name for valid_name in names}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0)[0]
    message += f" Did you mean '{by_lower_case[nearest]}'?"
    if 1 < len(names) <= 16:
        message += f" Valid: {', '.join(names)}."
    return InputError(message)


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least}.")
