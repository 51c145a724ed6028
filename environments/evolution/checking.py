"""Checking the settings of evolution against their annotations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated

from pydantic import Field, ValidationError, validate_call

from ...agents.errors import InputError

Chance = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key = problem["loc"][0]
        if problem["type"].startswith("missing"):
            raise InputError(f"{key} is missing. Give it.") from None
        raise InputError(f"{key} cannot be {problem['input']!r}. {problem['msg']}.") from None


def checked[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    validated = validate_call(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with explained():
            return validated(*args, **kwargs)

    return call
