"""Which conditions each refit leaves out, and which it then forecasts."""

from dataclasses import dataclass

import pandas as pd

# With fewer conditions than this, their errors say too little to widen an interval.
FEWEST_CONDITIONS = 5
# The inner leave-out has at most so many folds, however many the outer one has.
MOST_BLOCKS = 5

type Conditions = frozenset[int]


@dataclass(frozen=True)
class InnerFold:
    """A fit without the conditions `unseen`, which forecasts those `tested`."""

    unseen: Conditions
    tested: Conditions


@dataclass(frozen=True)
class Fold:
    """Conditions that are forecast, and the inner trials whose errors widen their intervals."""

    left_out: Conditions
    inner: tuple[InnerFold, ...]


def in_order(settings: pd.DataFrame) -> list[int]:
    """Conditions sorted by their settings, so that folds which are dealt in turn span them all."""
    # A game lists its derived settings, such as Δ, after those that they sum up.
    first = [name for name in ("delta",) if name in settings]
    rest = [setting for setting in settings if setting not in first]
    return settings.round(6).sort_values([*first, *rest], kind="stable").index.tolist()


def dealt(conditions: list[int], count: int) -> list[Conditions]:
    return [frozenset(conditions[fold::count]) for fold in range(min(count, len(conditions)))]


def inner_trials(conditions: list[int]) -> tuple[InnerFold, ...]:
    """A leave-out among all of these conditions."""
    blocks = dealt(conditions, MOST_BLOCKS) if len(conditions) >= FEWEST_CONDITIONS else []
    return tuple(InnerFold(block, block) for block in blocks)


def nested_folds(conditions: list[int], count: int) -> list[Fold]:
    """Folds, each with an inner leave-out that never sees it.

    The folds are joined into blocks. A refit without two blocks serves the folds of both, each by
    its errors in the other, which halves the number of refits.
    """
    outer = dealt(conditions, count)
    if len(conditions) < FEWEST_CONDITIONS:
        return [Fold(fold, ()) for fold in outer]
    blocks = [frozenset().union(*outer[block::MOST_BLOCKS]) for block in range(MOST_BLOCKS)]
    folds = []
    for number, left_out in enumerate(outer):
        own = blocks[number % MOST_BLOCKS]
        others = [block for block in blocks if block and block != own]
        if len(outer) < MOST_BLOCKS - 1:
            others = dealt([each for each in conditions if each not in own], MOST_BLOCKS - 1)
        folds.append(Fold(left_out, tuple(InnerFold(own | other, other) for other in others)))
    return folds
