"""A fit's variables as PyMC and ArviZ show them. Without `by`, they have no axis of populations."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...agents.assignment import Floats
from .hierarchy import Hierarchy
from .predictors import Variables

# The variable of the intercepts that have one joint prior.
INTERCEPTS = "intercepts"


def dimensions(model: Hierarchy) -> dict[str, dict[str, list[str]]]:
    """Of the variables, and of those that follow from them, each with its labels."""
    population, axes = {"population": model.populations}, dict(model.axes)
    axes |= {line.typical: population for line in model.predictors.values() if line.pooled}
    axes |= {block.name: axes[block.cholesky] for block in model.blocks}
    if model.joined:
        axes[INTERCEPTS] = population | {f"{INTERCEPTS}_of": model.joined}
    return {
        name: {dim: labels for dim, labels in own.items() if model.by or dim != "population"}
        for name, own in axes.items()
    }


def named_values(model: Hierarchy, variables: Variables) -> dict[str, Floats]:
    """From variables with any axes of draws first. Personal effects may be left out."""
    values = {
        name: value.squeeze(-len(model.axes[name])) if _has_one_population(model, name) else value
        for name, value in variables.items()
    }
    for line in model.predictors.values():
        if line.pooled:
            values[line.typical] = line.prior.value(values[str(line.intercept)])
    for block in model.blocks:
        values[block.name] = values[block.cholesky] @ values[block.cholesky].mT
    if model.joined:
        joined = [values[str(model.predictors[key].intercept)] for key in model.joined]
        values[INTERCEPTS] = np.stack(joined, axis=-1)
    return values


def from_named(model: Hierarchy, values: Mapping[str, Any]) -> dict[str, Floats]:
    """The inverse. A typical value counts for more than its intercept, since the rules read it."""
    values = dict(values)
    for line in model.predictors.values():
        if line.typical in values:
            values[str(line.intercept)] = line.prior.linear(values[line.typical])
    return {
        name: np.expand_dims(values[name], -len(axes))
        if _has_one_population(model, name)
        else np.asarray(values[name])
        for name, axes in model.axes.items()
        if name in values
    }


def _has_one_population(model: Hierarchy, name: str) -> bool:
    return not model.by and "population" in model.axes[name]
