"""Which rows of a log a likelihood's loop can leave out, since another row stands in for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...agents.assignment import Indices
from ...agents.compile.tracer import Term
from .arrays import distinct


def merge_rows(
    likely: Term, updates: Sequence[tuple[Term, Term]], cell: Sequence[Indices], scored: Any
) -> tuple[Indices, Indices]:
    """The rows to keep, and for each scored row the place among them of one with its chance.

    Rows that agree on `cell` have the same chance if they read the same data, and no state. A row
    stays if it is the first such, or if it changes the state.
    """
    size, states = len(scored), {id(before) for before, _ in updates}
    keys = [*cell, scored]
    for leaf, read in _leaves(likely, {}).values():
        if id(leaf) in states:
            keys.append(np.where(read, np.arange(size), -1))
        elif leaf.operation == "column":
            keys += list(np.where(read, leaf.content, 0.0))
    first, kind = distinct(*keys)
    kept = np.isin(np.arange(size), first) & scored
    for before, after in updates:
        kept |= ~_equal(before, after)
    return np.flatnonzero(kept), (np.cumsum(kept) - 1)[first][kind]


def _branch(term: Term) -> Any:
    """For a `where` whose condition comes from the log alone, the rows on which that holds."""
    if term.operation == "where" and (test := term.parts[0]).operation == "column":
        return None if test.length else test.content[0] != 0
    return None


def _leaves(term: Term, done: dict[int, Any]) -> dict[int, tuple[Term, Any]]:
    """By its id, each leaf that the term reads, and the rows on which it does."""
    if id(term) not in done:
        found: dict[int, tuple[Term, Any]] = {} if term.parts else {id(term): (term, np.True_)}
        yes = _branch(term)
        masks = [np.True_] * len(term.parts) if yes is None else [np.True_, yes, ~yes]
        for part, mask in zip(term.parts, masks, strict=True):
            for key, (leaf, read) in _leaves(part, done).items():
                found[key] = leaf, found.get(key, (leaf, np.False_))[1] | (read & mask)
        done[id(term)] = found
    return done[id(term)]


def _equal(before: Term, after: Term) -> Any:
    """The rows on which a variable is sure to keep its value."""
    if (yes := _branch(after)) is None:
        return np.bool_(after is before)
    return np.where(yes, _equal(before, after.parts[1]), _equal(before, after.parts[2]))
