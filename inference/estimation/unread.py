"""Keys of a prior that can have no effect on a model."""

from collections.abc import Mapping

from ...agents.parameters import Prior
from ...runtime.errors import InputError
from ..model.hierarchy import Hierarchy
from ..model.priors import PriorSpecs, read_priors

_SPREADS = "a standard deviation between people or groups, and this model fits none for it"
# What each key sets.
NEEDS = {
    "spread": _SPREADS,
    "spread_width": _SPREADS,
    "effect": "the effects of covariates, and its formula has none",
    "centred": "how --sampler nuts moves people's own values",
}
# Maximum likelihood reads a range, and where to start.
READ_BY_ML = {"low", "high", "typical", "width"}


def check_priors(model: Hierarchy, priors: PriorSpecs, way: str) -> None:
    """A key must matter to one of the parameters that its prior names."""
    for target, table in read_priors(priors).items():
        whole = isinstance(priors, Mapping) and isinstance(priors[target], Prior)
        # A fit's own tables, and `Prior`, have every key whether or not it is read.
        if whole or {"low", "high", "typical", "width", "spread"} <= table.keys():
            continue
        if way == "ml" and table.keys() - READ_BY_ML:
            raise InputError(
                f"Maximum likelihood has no priors, only ranges and starting values. Drop "
                f"`{min(table.keys() - READ_BY_ML)}` for {target}, or use --method bayes."
            )
        read = {name for key in model.find(target) for name in _read(model, key, way)}
        if name := min({*table, *table.get("distributions", ())} & NEEDS.keys() - read, default=""):
            raise InputError(f"`{name}` in the prior of {target} sets {NEEDS[name]}. Drop it.")


def _read(model: Hierarchy, key: str, way: str) -> set[str]:
    lines = model.shares[key].shifts if key in model.shares else [model.predictors[key]]
    read = set()
    for line in lines:
        if any(line.pooled or not group.term.is_own_level for group in line.groups):
            read |= {"spread", "spread_width"}
        read |= {"effect"} if line.slopes else set()
        read |= {"centred"} if line.own_level and way == "nuts" else set()
    return read
