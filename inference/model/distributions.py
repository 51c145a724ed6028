"""PyMC distributions as priors. PyMC is imported only where one is used."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...agents.assignment import Floats
from ...runtime.errors import InputError
from .evaluation import constant_parameters, interpreted

DRAWS = 20_000


class Distribution(dict[str, Any]):
    """What a saved fit keeps of a distribution, with the distribution itself as `variable`.

    The parameters are those of its PyTensor operation. One that is built of others has none.
    """

    def __init__(self, variable: Any) -> None:
        import pymc as pm
        from pytensor.tensor.random.op import RandomVariable

        operation = variable.owner.op
        families = {
            name: family
            for name, family in vars(pm).items()
            if isinstance(family, type) and type(operation) is vars(family).get("rv_type")
        }
        name = next(iter(families), type(operation).__name__.removesuffix("RV"))
        plain = families and isinstance(operation, RandomVariable)
        [parameters] = constant_parameters([variable]) if plain else [None]
        numbers = None if parameters is None else [value.tolist() for value in parameters]
        super().__init__(name=name, parameters=numbers)
        self.variable = variable


@interpreted()
def within(table: Mapping[str, Any], low: float, high: float, what: str) -> tuple[Any, Floats]:
    """The distribution, cut to this range, and draws from it."""
    import pymc as pm
    from pymc.distributions.shape_utils import change_dist_size
    from pymc.pytensorf import rvs_in_graph

    variable = _variable(table, what)
    try:
        usable = variable.ndim == 0 and not rvs_in_graph(pm.logp(variable, 0.5))
    except (NotImplementedError, RuntimeError):
        usable = False
    if not usable or not variable.dtype.startswith("float"):
        raise InputError(
            f"The prior of {what} must be a continuous distribution of one number, with fixed "
            "parameters, such as pm.Gamma.dist(2, 1)."
        )
    draws = pm.draw(change_dist_size(variable, DRAWS), random_seed=1)
    inside = (low <= draws) & (draws <= high)
    if inside.mean() < 0.45:
        raise InputError(
            f"{1 - inside.mean():.0%} of the prior of {what} lies outside its range, from {low:g} "
            f"to {high:g}. Change the prior, or the range with the keys `low` and `high`."
        )
    if inside.all():
        return variable, draws
    try:
        ends = (end if np.isfinite(end) else None for end in (low, high))
        variable = pm.Truncated.dist(variable, *ends)
        pm.logp(variable, 0.5)
    except NotImplementedError:
        raise InputError(
            f"PyMC cannot cut the prior of {what} to its range, from {low:g} to {high:g}. Give a "
            "distribution that lies within it."
        ) from None
    return variable, draws[inside]


def _variable(table: Mapping[str, Any], what: str) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    if isinstance(table, Distribution):
        return table.variable
    operation = getattr(getattr(pm, table["name"], None), "rv_op", None)
    if table["parameters"] is None or operation is None:
        raise InputError(
            f"A saved fit cannot hold the {table['name']} prior of {what}, and so cannot be "
            "fitted again. Give `priors` anew, or use the fit before it is saved."
        )
    rng = pt.random.shared_rng(seed=0)
    return operation(*table["parameters"], rng=rng, return_next_rng=True)[1]
