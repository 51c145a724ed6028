"""The operations that rules are written in. They accept floats and arrays, and can be compiled.

A scalar field is a float, or one value per player. A vector field has its entries on the first
axis and the players on the second, so the two broadcast against each other whatever their sizes.
Rules rely on this module for that, and never name an axis. Truth values are 0.0 and 1.0.

To score many posterior draws at once, a fit passes arrays of draws × entries × players, in which a
scalar has one entry. Whatever depends on no parameter keeps its shape, and is computed once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .compile.operations import SLACK
from .compile.tracer import Term, as_term

__all__ = [
    "at_most",
    "clip",
    "entries",
    "equal",
    "exp",
    "largest",
    "log",
    "logistic",
    "lookup",
    "maximum",
    "minimum",
    "modulo",
    "normal_below",
    "one_hot",
    "pick",
    "push",
    "softmax",
    "tanh",
    "total",
    "vector",
    "where",
]

type Value = Any

exp, log, tanh, logistic = np.exp, np.log, np.tanh, special.expit
maximum, minimum, modulo = np.maximum, np.minimum, np.remainder


def _as_float(value: Value) -> Value:
    return value if isinstance(value, Term) else np.asarray(value, dtype=float)


def where(condition: Value, yes: Value, no: Value) -> Value:
    """`yes` where the condition is 1, `no` where it is 0. Keep both finite: both are computed."""
    return np.where(condition > 0.5, _as_float(yes), _as_float(no))


def at_most(value: Value, limit: Value) -> Value:
    """1 where value ≤ limit, give or take rounding."""
    return _as_float(value - limit <= SLACK)


def equal(first: Value, second: Value) -> Value:
    """1 where the two are equal, give or take rounding. Use it in place of `==`."""
    return at_most(abs(first - second), 0.0)


def clip(value: Value, low: Value, high: Value) -> Value:
    return minimum(maximum(value, low), high)


def normal_below(value: Value) -> Value:
    """The chance that a standard normal variable is below the value."""
    return 0.5 * special.erfc(value * -(0.5**0.5))


def lookup(table: Sequence[float], index: Value) -> Value:
    """The entry of a constant table (a tuple of floats) at each player's index."""
    if isinstance(index, Term):
        return Term("lookup", [index], index.length, np.array(table, dtype=float))
    return np.array(table, dtype=float)[np.asarray(index).astype(np.intp)]


def entries(length: int) -> Value:
    """The vector 0, 1, …, length − 1."""
    return np.arange(length, dtype=float)[:, None]


def vector(value: Value, length: int | None = None) -> Value:
    """A vector of `length` copies of a scalar, or, without a length, of the given constants."""
    if length is None:
        return np.array(value, dtype=float)[:, None]
    return np.ones((length, 1)) * value


def total(values: Value) -> Value:
    return values.sum(axis=1, keepdims=True) if values.ndim == 3 else values.sum(axis=0)


def largest(values: Value) -> Value:
    return values.max(axis=1, keepdims=True) if values.ndim == 3 else values.max(axis=0)


def softmax(values: Value) -> Value:
    weights = np.exp(values - largest(values))
    return weights / total(weights)


def one_hot(index: Value, length: int) -> Value:
    """A vector that is 1 at the index and 0 elsewhere."""
    return equal(entries(length), index)


def pick(values: Value, index: Value) -> Value:
    """Each player's entry of a vector."""
    if isinstance(values, Term) or isinstance(index, Term):
        return Term("pick", [values, index])
    return total(values * one_hot(index, values.shape[-2]))


def push(window: Value, newest: Value) -> Value:
    """The window with `newest` at entry 0, the rest moved on by one, and the oldest dropped."""
    if isinstance(window, Term) or isinstance(newest, Term):
        return Term("push", [window, newest], as_term(window).length)
    parts = [0.0 * window[..., :1, :] + newest, window[..., :-1, :] + 0.0 * newest]
    return np.concatenate(parts, axis=-2)
