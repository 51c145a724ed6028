"""PyMC's own samplers: forward draws from the priors, and NUTS (Hoffman and Gelman 2014).

The paper is cited from memory: we have not opened it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pymc as pm
from pymc.exceptions import SamplingError

from ...agents.assignment import Floats
from ...runtime.errors import InputError
from ..model.evaluation import interpreted

STATISTICS = ("diverging", "tree_depth", "reached_max_treedepth", "energy", "lp", "step_size")


@interpreted()
def sample_prior(model: pm.Model, names: Sequence[str], draws: int, seed: int) -> dict[str, Floats]:
    """Each variable's draws, as one chain."""
    if model.potentials or len(model.observed_RVs) > 1:
        raise InputError(
            "Draws from the priors would leave out this model's potentials and further data. "
            "Drop those, or `prior_only`."
        )
    drawn = pm.draw([model[name] for name in names], draws, random_seed=seed)
    return {name: values[None] for name, values in zip(names, drawn, strict=True)}


def sample_posterior(
    model: pm.Model,
    names: Sequence[str],
    settings: Mapping[str, Any],
    cores: int | None,
    progress: bool,
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Each variable's draws and the sampler's statistics, as chains × draws × ….

    After Ctrl-C they hold what was finished. PyMC chooses other steps for discrete unknowns.
    """
    model = model.copy()
    # What pm.do has set is data, of which PyMC would keep no draws.
    kept = {name: pm.Deterministic(f"{name}.kept", model[name], model=model).name for name in names}
    try:
        tree = pm.sample(
            **{name: settings[name] for name in ("draws", "tune", "chains", "target_accept")},
            model=model,
            var_names=list(kept.values()),
            nuts_sampler="pymc",
            cores=cores,
            random_seed=settings["seed"],
            progressbar=progress,
            quiet=not progress,
            compute_convergence_checks=False,
        )
    except SamplingError as error:
        raise InputError(f"PyMC cannot start on this model. Check its edits. {error}") from None
    except ValueError as error:
        if "Not enough samples" in str(error):
            raise KeyboardInterrupt from None
        raise
    statistics = tree["sample_stats"].data_vars
    return (
        {name: tree["posterior"][copy].values for name, copy in kept.items()},
        {name: statistics[name].values for name in STATISTICS if name in statistics},
    )
