"""The things that a formula's effects compare, and the levels at which they are reported."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Indices
from ..likelihood.arrays import distinct
from ..model.formulas import Terms, columns_of, is_numeric, text_of
from ..model.hierarchy import Hierarchy
from ..model.predictors import Predictor, Sample

_OPPOSITE = {"<=": ">", ">=": "<", "==": "!=", "!=": "==", "<": ">=", ">": "<="}


class Level(NamedTuple):
    label: str
    # The columns' values that stand for it.
    setting: dict[str, Any]


class Factor(NamedTuple):
    """A covariate, or the groups into which conditions such as `I(age > 50)` cut some."""

    # As a formula would write it.
    term: str
    columns: tuple[str, ...]
    levels: list[Level]
    # Each row's level. None for a number, whose levels are two points along it.
    rows: Indices | None


def factors(predictor: Predictor) -> list[Factor]:
    terms, sample = predictor.formula.common, predictor.sample
    parts = list(terms.parts.values())
    cut = [columns_of(part) for part in parts if _condition(part)]
    found, left = [], list(terms.variables)
    while left:
        columns = {left[0]}
        for _ in cut:
            columns = columns.union(*(used for used in cut if used & columns))
        if any(used & columns for used in cut):
            found.append(_cut(sample, sorted(columns), parts))
        else:
            found.append(_plain(terms, sample, left[0]))
        left = [column for column in left if column not in columns]
    return found


def families(predictor: Predictor) -> list[tuple[Factor, ...]]:
    """Each factor alone, and then those that interact."""
    every = factors(predictor)
    numbers: list[tuple[int, ...]] = [(number,) for number in range(len(every))]
    for names in predictor.formula.common.crossed:
        numbers.append(
            tuple(n for n, factor in enumerate(every) if set(factor.columns) & set(names))
        )
    return [tuple(every[factor] for factor in family) for family in dict.fromkeys(numbers)]


def slope_warnings(model: Hierarchy) -> list[str]:
    """Of effects that vary within people, but that the model takes to be the same in all."""
    found = []
    for key, predictor in model.predictors.items():
        personal = [set(group.term.variables) for group in predictor.personal]
        missing = []
        for family in families(predictor):
            within = [factor for factor in family if _varies_within(factor, model.sample)]
            needed = {name for factor in within for name in factor.columns}
            if within and not any(needed <= term for term in personal):
                missing.append(":".join(factor.term for factor in within))
        if missing and len(model.people) > 1:
            terms = " + ".join(dict.fromkeys(missing))
            found.append(
                f"`{terms}` varies within participants, and the formula of {key} gives it the same "
                "effect in everyone. If people differ in it, its interval is too narrow. Give each "
                f"a slope of their own: add `+ ({terms} | participant)` to the formula."
            )
    return found


def _varies_within(factor: Factor, sample: Sample) -> bool:
    if factor.rows is None:
        return sample.varies_within(factor.columns[0])
    return len(distinct(sample.person, factor.rows)[0]) > len(sample.population)


def _plain(terms: Terms, sample: Sample, name: str) -> Factor:
    """A category's levels; for a number, its mean and one standard deviation more."""
    column, rows = sample.frame[name], None
    if not is_numeric(column) or column.nunique() <= 2 or name in terms.coded:
        rows, unique = pd.factorize(column, sort=True)
        values = unique.tolist()
    else:
        mean = np.average(column, weights=sample.weights)
        sd = np.sqrt(np.average((column - mean) ** 2, weights=sample.weights))
        values = [
            float(f"{point:.4g}" if abs(mean) < 100 * sd else point) for point in (mean, mean + sd)
        ]
    term = name if name.isidentifier() else f"`{name}`"
    levels = [Level(f"{name}={text_of(value)}", {name: value}) for value in values]
    return Factor(f"C({term})" if name in terms.coded else term, (name,), levels, rows)


def _condition(part: Any) -> Any:
    """The comparison in a component such as `I(age > 50)`, or None."""
    inner = next(iter(getattr(getattr(part, "call", None), "args", ())), None)
    return inner if getattr(inner, "symbol", "") in _OPPOSITE else None


def _cut(sample: Sample, columns: list[str], parts: list[Any]) -> Factor:
    frame = sample.frame[columns]
    cuts = [part for part in parts if _condition(part) and columns_of(part) & set(columns)]
    true = np.column_stack([_condition(cut).eval(frame, cut.env) for cut in cuts])
    truths, rows = np.unique(true, axis=0, return_inverse=True)
    # Beside a term such as `age`, it matters which of a group's ages stands for it.
    uncut = {name for part in parts if not _condition(part) for name in columns_of(part)}
    shown = sorted(uncut & set(columns))
    levels = []
    for number, truth in enumerate(truths):
        own = frame[rows == number].sort_values(columns)
        middle: Any = own.iloc[[len(own) // 2]].to_dict("records")[0]
        label = " & ".join(map(_stated, map(_condition, cuts), truth))
        label += "".join(f" at {name}={text_of(middle[name])}" for name in shown)
        levels.append(Level(label, middle))
    return Factor(" + ".join(cut.name for cut in cuts), tuple(columns), levels, rows)


def _stated(condition: Any, true: bool) -> str:
    left, right = condition.args
    return f"{left}{condition.symbol if true else _OPPOSITE[condition.symbol]}{right}"
