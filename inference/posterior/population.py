"""What a fit says about populations, draw by draw and on each parameter's own scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import softmax

from ...agents.casting import Floats
from ..model.formulas import is_numeric, text_of
from ..model.hierarchy import Hierarchy
from ..model.predictors import Predictor, Shares, Variables

INTERVAL = (0.05, 0.95)
# With more levels than this, each is set against the first alone.
ALL_PAIRS = 6
_NODES, _WEIGHTS = hermegauss(81)


@dataclass(frozen=True)
class Quantity:
    """`values` is draws × populations. Quantities of one `family` are contrasted."""

    rule: str
    parameter: str
    level: str
    values: Floats
    family: Any = None
    # For a quantity that only one population has.
    population: int | None = None
    baseline: str = ""


def quantities(model: Hierarchy, variables: Variables) -> list[Quantity]:
    found: list[Quantity] = []
    for key, estimated in model.estimated.items():
        if key in model.shares:
            found += _of_shares(model, model.shares[key], variables)
        else:
            found += _of_real(model.owner(key), estimated.name, model.predictors[key], variables)
    return found


def contrasts(model: Hierarchy, variables: Variables) -> list[Quantity]:
    """Differences between a covariate's levels, and between populations."""
    every = quantities(model, variables)
    families: dict[Any, list[Quantity]] = {}
    for it in every:
        if it.family:
            families.setdefault((it.rule, it.parameter, it.family), []).append(it)
    found = [
        replace(later, values=later.values - first.values, baseline=first.level)
        for family in families.values()
        for first, later in _pairs(family)
    ]
    for it in every:
        if it.population is None:
            for first, later in _pairs(range(len(model.populations))):
                names = (f"{model.by}={model.populations[n]}" for n in (later, first))
                level, baseline = (", ".join(filter(None, [it.level, name])) for name in names)
                difference = it.values[:, [later]] - it.values[:, [first]]
                found.append(
                    Quantity(it.rule, it.parameter, level, difference, None, later, baseline)
                )
    return found


def coefficients(model: Hierarchy, variables: Variables) -> list[Quantity]:
    """Each formula term's effect on the logit scale, per unit of the term."""
    found = []
    for key, estimated in model.estimated.items():
        shares = model.shares.get(key)
        owners = [(model.owner(key), estimated.name, "")]
        if shares:
            owners = [_share_row(model, shares, option) for option in shares.options[1:]]
        predictors = shares.shifts if shares else [model.predictors[key]]
        for predictor, (rule, name, option) in zip(predictors, owners, strict=False):
            terms = predictor.formula.common
            for column, term in enumerate(terms.names):
                slopes = variables[str(predictor.slopes)][..., column] / terms.unit[column]
                found.append(Quantity(rule, name, ", ".join(filter(None, [option, term])), slopes))
    return found


def tabulate(model: Hierarchy, found: Sequence[Quantity]) -> tuple[pd.DataFrame, Floats]:
    """A row per quantity and population, and the rows' draws as draws × rows."""
    rows, columns = [], []
    for number, population in enumerate(model.populations):
        for it in found:
            if it.population in (None, number):
                rows.append((population, it.rule, it.parameter, it.level, it.baseline))
                columns.append(it.values[:, number if it.population is None else 0])
    table = pd.DataFrame(rows, columns=[0, "rule", "parameter", "level", "baseline"], dtype="str")
    table = table.rename(columns={0: model.by}) if model.by else table.drop(columns=0)
    return table, np.column_stack(columns) if columns else np.empty((1, 0))


def _pairs(items: Any) -> list[tuple[Any, Any]]:
    pairs = list(combinations(items, 2))
    return pairs if len(items) <= ALL_PAIRS else pairs[: len(items) - 1]


def _of_real(
    rule: str, name: str, predictor: Predictor, variables: Variables
) -> Iterator[Quantity]:
    value, sample = predictor.prior.value, predictor.sample
    centre = variables[str(predictor.intercept)]
    members = [sample.population == number for number in range(centre.shape[1])]
    own = predictor.own_level
    if own and not predictor.pooled:
        centre = centre + np.stack([variables[own.effect][:, it].mean(1) for it in members], 1)
    typical = centre + _shift(predictor, variables, {})
    yield Quantity(rule, name, "", value(typical))
    for group in reversed(predictor.groups):
        if group is own and not predictor.pooled:
            people = value(predictor.by_person(variables))
            sd = np.stack([people[:, it].std(axis=1) for it in members], axis=1)
        else:
            values = value(typical[..., None] + variables[group.sd][..., None] * _NODES)
            mean = np.average(values, axis=-1, weights=_WEIGHTS, keepdims=True)
            sd = np.sqrt(np.average((values - mean) ** 2, axis=-1, weights=_WEIGHTS))
        yield Quantity(rule, f"{name}.sd", "" if group is own else group.term.name, sd)
    for family, level, setting in _settings(predictor):
        yield Quantity(
            rule, name, level, value(centre + _shift(predictor, variables, setting)), family
        )
    for group in predictor.groups:
        if not group.term.personal and not group.term.terms:
            factor = group.term.name.removeprefix("1|")
            prefix = "" if factor == "choice_set" else f"{factor}="
            for column in sorted(range(len(group.keys)), key=group.keys.__getitem__):
                population = int(group.population[column])
                linear = typical[:, [population]] + variables[group.effect][:, [column]]
                label = prefix + ":".join(group.keys[column])
                yield Quantity(rule, name, label, value(linear), population=population)


def _share_row(model: Hierarchy, shares: Shares, option: str) -> tuple[str, str, str]:
    if shares.key == "share":
        return option, "share", ""
    return model.owner(shares.key), model.estimated[shares.key].name, option


def _of_shares(model: Hierarchy, shares: Shares, variables: Variables) -> Iterator[Quantity]:
    base = average = variables[shares.name]
    rows = [_share_row(model, shares, option) for option in shares.options]
    if shares.shifts:
        weights, population = np.exp(shares.log_weights(variables)), shares.sample.population
        average = np.stack(
            [weights[..., population == n].mean(-1) for n in range(base.shape[1])], 1
        )
    for number, row in enumerate(rows):
        yield Quantity(*row, average[..., number])
    for family, level, setting in _settings(shares.shifts[0]) if shares.shifts else ():
        shifts = [_shift(it, variables, setting) for it in shares.shifts]
        there = softmax(np.log(base) + np.stack([0 * shifts[0], *shifts], axis=-1), axis=-1)
        for number, (rule, name, option) in enumerate(rows):
            label = ", ".join(filter(None, [option, level]))
            yield Quantity(rule, name, label, there[..., number], (family, option))
    for shift, (rule, name, option) in zip(shares.shifts, rows[1:], strict=False):
        for group in shift.groups:
            label = ", ".join(filter(None, [option, group.term.name]))
            yield Quantity(rule, f"{name}.log_odds_sd", label, variables[group.sd])


def _shift(predictor: Predictor, variables: Variables, setting: dict[str, Any]) -> Any:
    """The covariates' effect in each population, with some set and the rest at their average."""
    if not predictor.slopes:
        return 0.0
    design = predictor.formula.common.matrix(predictor.cells.assign(**setting))
    sample = predictor.sample
    average = predictor.averaging(sample.population[sample.person]).T @ design
    return (variables[predictor.slopes] * average).sum(axis=-1)


def _settings(predictor: Predictor) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """The levels of each covariate, and their combinations where covariates interact."""
    terms = predictor.formula.common
    families = dict.fromkeys([*((it,) for it in terms.variables), *map(tuple, terms.crossed)])
    for family in families:
        for values in product(*(_levels(predictor, name) for name in family)):
            setting = dict(zip(family, values, strict=True))
            yield family, ", ".join(f"{k}={text_of(v)}" for k, v in setting.items()), setting


def _levels(predictor: Predictor, name: str) -> list[Any]:
    """A category's levels; for a number, its mean and one standard deviation more."""
    column, terms = predictor.sample.frame[name], predictor.formula.common
    levels = column.drop_duplicates().sort_values().tolist()
    if not is_numeric(column) or len(levels) <= 2 or name in terms.coded:
        return levels
    weights = predictor.sample.weights
    mean = np.average(column, weights=weights)
    sd = np.sqrt(np.average((column - mean) ** 2, weights=weights))
    return [float(f"{it:.4g}") if abs(mean) < 100 * sd else float(it) for it in (mean, mean + sd)]
