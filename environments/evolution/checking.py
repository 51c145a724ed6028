"""Checking the settings of evolution against their annotations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, validate_call

from ...runtime.errors import InputError


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Give a number")
    return value


Whole = Annotated[int, BeforeValidator(_no_flag)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_flag)]
Chance = Annotated[Number, Field(ge=0, le=1)]
Strength = Annotated[Number, Field(ge=0)]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0]
        if problem["type"].startswith("missing"):
            raise InputError(f"{key} is missing. Give it.") from None
        cure = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{key} cannot be {problem['input']!r}. {cure}.") from None


def checked[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    validated = validate_call(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with explained():
            return validated(*args, **kwargs)

    return call
