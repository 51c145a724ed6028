"""Draws from a fit's PyMC model, by whichever sampler the method names."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import xarray as xr

from ...agents.assignment import Floats
from ..model.building import build
from ..model.compiled import compiled_likelihood
from ..model.edits import Edits
from ..model.evaluation import interpreted
from ..model.hierarchy import Hierarchy
from ..model.named import dimensions, from_named
from ..model.specification import Prepared
from ..posterior.posterior_tree import to_tree
from . import nuts
from .convergence import Convergence
from .gibbs import sampler
from .method import Estimates, Method


def sample(
    prepared: Prepared, edits: Edits | None, settings: Mapping[str, Any], method: Method
) -> Estimates:
    hierarchy, added = prepared.model, edits.added if edits else []
    if method.way == "gibbs":
        model = edits.model if edits else build(prepared)
        found = _gibbs(hierarchy, model, settings, method)
        values = _computed(model, added, to_tree(hierarchy, found.groups)) if added else {}
    else:
        model = edits.model_of(prepared) if edits else build(prepared)
        found, values = _by_pymc(hierarchy, model, added, settings, method)
    if edits:
        edits.check_ranges(values)
    if not added:
        return found
    return found._replace(groups={**found.groups, "added": _dataset(model, added, values)})


@interpreted()
def _gibbs(
    hierarchy: Hierarchy, model: pm.Model, settings: Mapping[str, Any], method: Method
) -> Estimates:
    latest: list[Convergence] = []

    def shortfall(drawn: sampler.Drawn) -> float:
        latest[:] = [Convergence(hierarchy, drawn.variables, drawn.membership)]
        bar.set_postfix_str(latest[0].progress)
        return latest[0].shortfall

    with method.bar(" sweeps") as bar, compiled_likelihood(hierarchy, method.cores) as loops:
        drawn = sampler.sample(loops, model, settings, shortfall, bar)
        if drawn.interrupted or not latest:
            shortfall(drawn)
    found, problems = latest[0].verdict(settings, drawn.sweeps, 0, drawn.interrupted)
    return Estimates({"posterior": drawn.variables}, found | {"sweeps": drawn.sweeps}, problems)


def _by_pymc(
    hierarchy: Hierarchy,
    model: pm.Model,
    added: list[str],
    settings: Mapping[str, Any],
    method: Method,
) -> tuple[Estimates, dict[str, Floats]]:
    """Also gives the draws by the model's own names."""
    names = [*dimensions(hierarchy), *added]
    if method.prior_only:
        values = nuts.sample_prior(model, names, settings["draws"], settings["seed"])
        groups = {"posterior": from_named(hierarchy, values)}
        return Estimates(groups, {"converged": True}, []), values
    values, statistics = nuts.sample_posterior(
        model, names, settings, method.cores, method.progress
    )
    drawn = from_named(hierarchy, values)
    unknowns = {name: values[name] for name in added if model[name] in model.free_RVs}
    diverging = statistics["diverging"]
    found, problems = Convergence(hierarchy, drawn, added=unknowns).verdict(
        settings,
        diverging=int(diverging.sum()),
        interrupted=diverging.shape != (settings["chains"], settings["draws"]),
    )
    found["at_max_depth"] = float(statistics["reached_max_treedepth"].mean())
    return Estimates({"posterior": drawn, "sample_stats": statistics}, found, problems), values


@interpreted()
def _computed(model: pm.Model, names: list[str], tree: xr.DataTree) -> dict[str, Floats]:
    computed = pm.compute_deterministics(
        tree["posterior"].to_dataset(),
        var_names=names,
        model=model,
        progressbar=False,
    )
    return {name: computed[name].to_numpy() for name in names}


def _dataset(model: pm.Model, names: list[str], values: Mapping[str, Floats]) -> xr.Dataset:
    dataset = xr.Dataset()
    for name in names:
        given = model.named_vars_to_dims.get(name) or [None] * (values[name].ndim - 2)
        dims = [dim or f"{name}_dim_{number}" for number, dim in enumerate(given)]
        dataset[name] = ("chain", "draw", *dims), values[name]
    labels = {dim: model.coords.get(dim) or range(size) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords({dim: list(own) for dim, own in labels.items()})
