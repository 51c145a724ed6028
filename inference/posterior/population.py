"""What a fit says about populations, draw by draw and on each parameter's own scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import softmax

from ...agents.assignment import Floats
from ..model.hierarchy import Hierarchy
from ..model.predictors import Predictor, Shares, Variables
from .factors import families

# With more levels than this, each is set against the first alone.
ALL_PAIRS = 6
# The `parameter` of the rows that say how two personal effects covary, on the logit scale.
CORRELATION = "effects.correlation"
_NODES, _WEIGHTS = hermegauss(81)


@dataclass(frozen=True)
class Quantity:
    """`values` is draws × populations. Quantities of one `family` of factors are contrasted."""

    rule: str
    parameter: str
    level: str
    values: Floats
    family: Any = None
    # For a quantity that only one population has.
    population: int | None = None
    baseline: str = ""
    # The level of each factor of the family, and for a share, the discrete value that it is of.
    cell: tuple[str, ...] = ()
    option: str = ""
    # Of a contrast that answers what the user asked: `effect`, `interaction` or `populations`.
    kind: str = ""


def quantities(model: Hierarchy, variables: Variables) -> list[Quantity]:
    found: list[Quantity] = []
    for key in model.estimated:
        if key in model.shares:
            found += _of_shares(model, model.shares[key], variables)
        else:
            found += _of_real(model, key, variables)
    for block in model.blocks:
        root, rule = variables[block.cholesky], model.owner(block.groups[0].key)
        for (one, first), (other, second) in combinations(enumerate(block.labels), 2):
            pair = sorted([first, second], key=lambda label: "'s slope" in label)
            level = " with ".join(pair).replace(f"{rule}.", "")
            values = (root[..., one, :] * root[..., other, :]).sum(axis=-1)
            found.append(Quantity(rule, CORRELATION, level, values))
    return found


def contrasts(model: Hierarchy, variables: Variables) -> list[Quantity]:
    """Differences between a factor's levels and between populations, and how those differ."""
    every = quantities(model, variables)
    related: dict[Any, list[Quantity]] = {}
    for each in every:
        if each.family:
            key = each.rule, each.parameter, each.family, each.option
            related.setdefault(key, []).append(each)
    effects, cells = [], []
    for family in related.values():
        differences = [_minus(later, first) for first, later in _pairs(family)]
        if len(family[0].family) == 1:
            effects += [replace(difference, kind="effect") for difference in differences]
        else:
            effects += _interactions(family)
            cells += differences
    between = [_between(model, each, "" if each.family else "populations") for each in every]
    moderated = [
        _between(model, replace(effect, level=_difference_of(effect)), "interaction")
        for effect in effects
        if effect.kind == "effect"
    ]
    return [*effects, *cells, *chain(*between, *moderated)]


def tails(interval: float) -> tuple[float, float]:
    """The two quantiles that hold this share between them."""
    return round((1 - interval) / 2, 12), round((1 + interval) / 2, 12)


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
                found.append(Quantity(rule, name, _joined(option, term), slopes))
    return found


def tabulate(model: Hierarchy, found: Sequence[Quantity]) -> tuple[pd.DataFrame, Floats]:
    """A row per quantity and population, and the rows' draws as draws × rows."""
    rows, columns = [], []
    for number, population in enumerate(model.populations):
        for each in found:
            if each.population in (None, number):
                rows.append((population, each.rule, each.parameter, each.level, each.baseline))
                columns.append(each.values[:, number if each.population is None else 0])
    table = pd.DataFrame(rows, columns=[0, "rule", "parameter", "level", "baseline"], dtype="str")
    table = table.rename(columns={0: model.by}) if model.by else table.drop(columns=0)
    return table, np.column_stack(columns) if columns else np.empty((1, 0))


def prefix_of(model: Hierarchy, column: str) -> str:
    """What stands before a column's value in a level. The game's own categories need nothing."""
    stimuli = model.replay.decision.stimuli
    own = any(stimulus.name == column and stimulus.is_category for stimulus in stimuli)
    return "" if own else f"{column}="


def _pairs(items: Any) -> list[tuple[Any, Any]]:
    pairs = list(combinations(items, 2))
    return pairs if len(items) <= ALL_PAIRS else pairs[: len(items) - 1]


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _minus(later: Quantity, first: Quantity) -> Quantity:
    return replace(later, values=later.values - first.values, baseline=first.level)


def _difference_of(effect: Quantity) -> str:
    baseline = effect.baseline.removeprefix(f"{effect.option}, ")
    return f"{effect.level} minus {baseline}"


def _interactions(family: list[Quantity]) -> Iterator[Quantity]:
    """The effect of all factors but the last, at one level of the last minus at another."""
    values = {quantity.cell: quantity.values for quantity in family}
    levels = [list(dict.fromkeys(labels)) for labels in zip(*values, strict=True)]
    for pairs in product(*map(_pairs, levels)):
        corners = np.array([values[cell] for cell in product(*pairs)])
        signs = np.prod([*product((-1, 1), repeat=len(pairs))], axis=1)
        inner = [f"{later} minus {first}" for first, later in pairs[:-1]]
        baseline, level = (_joined(family[0].option, *inner, label) for label in pairs[-1])
        difference = np.tensordot(signs, corners, 1)
        yield replace(
            family[0], level=level, baseline=baseline, values=difference, kind="interaction"
        )


def _between(model: Hierarchy, quantity: Quantity, kind: str) -> Iterator[Quantity]:
    if quantity.population is not None:
        return
    for first, later in _pairs(range(len(model.populations))):
        level, baseline = (
            _joined(quantity.level, f"{model.by}={model.populations[n]}") for n in (later, first)
        )
        difference = quantity.values[:, [later]] - quantity.values[:, [first]]
        family = (*(quantity.family or ()), model.by)
        yield Quantity(
            quantity.rule, quantity.parameter, level, difference, family, later, baseline, kind=kind
        )


def _of_real(model: Hierarchy, key: str, variables: Variables) -> Iterator[Quantity]:
    rule, name, predictor = model.owner(key), model.estimated[key].name, model.predictors[key]
    value, sample = predictor.prior.value, predictor.sample
    centre = variables[str(predictor.intercept)]
    members = [sample.population == number for number in range(centre.shape[1])]
    own = predictor.own_level
    if own and not predictor.pooled:
        effects = variables[own.effect]
        centre = centre + np.stack([effects[:, member].mean(1) for member in members], 1)
    typical = centre + _shift(predictor, variables, {})
    middle = value(typical)
    if own and not predictor.pooled and len(centre) == 1:
        # Point estimates for single people often lie at an end, where the logit has no mean.
        people = value(predictor.by_person(variables))
        middle = np.stack([np.median(people[:, member], axis=1) for member in members], axis=1)
    yield Quantity(rule, name, "", middle)
    for group in reversed(predictor.groups):
        if group is own and not predictor.pooled:
            people = value(predictor.by_person(variables))
            sd = np.stack([people[:, member].std(axis=1) for member in members], axis=1)
        else:
            values = value(typical[..., None] + variables[group.sd][..., None] * _NODES)
            mean = np.average(values, axis=-1, weights=_WEIGHTS, keepdims=True)
            sd = np.sqrt(np.average((values - mean) ** 2, axis=-1, weights=_WEIGHTS))
        yield Quantity(rule, f"{name}.sd", "" if group is own else group.term.name, sd)
    for family, cell, setting in _settings(predictor):
        there = value(centre + _shift(predictor, variables, setting))
        yield Quantity(rule, name, _joined(*cell), there, family, cell=cell)
    for group in predictor.groups:
        if not group.term.personal and not group.term.terms:
            prefix = prefix_of(model, group.term.name.removeprefix("1|"))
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
    for family, cell, setting in _settings(shares.shifts[0]) if shares.shifts else ():
        shifts = [_shift(shift, variables, setting) for shift in shares.shifts]
        there = softmax(np.log(base) + np.stack([0 * shifts[0], *shifts], axis=-1), axis=-1)
        for number, (rule, name, option) in enumerate(rows):
            label = _joined(option, *cell)
            yield Quantity(rule, name, label, there[..., number], family, cell=cell, option=option)
    for shift, (rule, name, option) in zip(shares.shifts, rows[1:], strict=False):
        for group in shift.groups:
            label = _joined(option, group.term.name)
            yield Quantity(rule, f"{name}.log_odds_sd", label, variables[group.sd])


def _shift(predictor: Predictor, variables: Variables, setting: dict[str, Any]) -> Any:
    """The covariates' effect in each population, with some set and the rest at their average."""
    if not predictor.slopes:
        return 0.0
    design = predictor.formula.common.matrix(predictor.cells.assign(**setting))
    sample = predictor.sample
    average = predictor.averaging(sample.population[sample.person]).T @ design
    return (variables[predictor.slopes] * average).sum(axis=-1)


def _settings(predictor: Predictor) -> Iterator[tuple[Any, tuple[str, ...], dict[str, Any]]]:
    """The levels of each factor, and their combinations where factors interact."""
    for family in families(predictor):
        for levels in product(*(factor.levels for factor in family)):
            setting = {name: value for level in levels for name, value in level.setting.items()}
            cell = tuple(level.label for level in levels)
            yield tuple(factor.term for factor in family), cell, setting
