"""From a log, a specification and a method to the record of a fit."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ...agents.assignment import Indices
from ...runtime.errors import InputError, ResultWarning
from ...runtime.storage import versions
from ..clusters import find_clusters
from ..likelihood.preparing import Log
from ..model.compiled import compiled_likelihood
from ..model.hierarchy import Hierarchy
from ..model.specification import Specification
from ..posterior.factors import slope_warnings
from ..posterior.record import Findings, Groups, Record
from . import diagnostics
from .convergence import Convergence
from .gibbs.sampler import Drawn, sample
from .maximum import maximise
from .method import Method

# The most numbers that a posterior may hold: 4 GB.
MAX_NUMBERS = 5e8
LIBRARIES = ("pandas", "scipy", "numba", "pymc", "pytensor", "nutpie", "formulae")

type Estimates = tuple[Groups, dict[str, Any], list[str]]


def estimate(log: Log, specification: Specification, method: Method) -> Record:
    if method.way == "ml":
        specification, method = _for_ml(specification, method)
    keep = [] if method.cluster in (None, "auto") else [str(method.cluster)]
    # Doubts about the log belong in the report too.
    with warnings.catch_warnings(record=True, action="always", category=ResultWarning) as raised:
        prepared = specification.prepare(log, method.method, keep)
    model, settings = prepared.model, prepared.settings | method.settings()
    _check_model(model, settings)
    doubts = list(
        dict.fromkeys(
            str(warning.message) for warning in raised if warning.category is ResultWarning
        )
    )
    doubts += [] if method.prior_only else diagnostics.data_warnings(model)
    doubts += slope_warnings(model) if settings["sampler"] else []
    clusters = np.arange(len(model.people))
    if method.way == "ml" and settings["bootstrap"]:
        clusters, settings["resampled"], warned, _ = find_clusters(
            [model], method.cluster, prepared.log
        )
        doubts += warned
    # Now, while stopping still saves the wait.
    _warn([*method.unread(), *doubts])
    ways: dict[str, Any] = {
        "ml": partial(_maximum, clusters),
        "prior": _prior,
        "gibbs": _gibbs,
        "nuts": _nuts,
    }
    groups, found, problems = ways[method.way](model, settings, method)
    _warn(problems)
    if settings["until_converged"]:
        settings["draws"] = next(iter(groups["posterior"].values())).shape[1]
    findings = Findings(found, problems + doubts, versions(*LIBRARIES))
    return Record(model, prepared.log, prepared.game, settings, groups, findings, prepared.labels)


def _maximum(
    clusters: Indices, model: Hierarchy, settings: Mapping[str, Any], method: Method
) -> Estimates:
    with _progress(method, " searches") as bar, compiled_likelihood(model, method.cores) as loops:
        found = maximise(loops, settings, clusters, bar)
    estimate = {name: value[None] for name, value in found.estimate.items()}
    groups = {"posterior": found.resampled, "estimate": estimate}
    return groups, *diagnostics.maximum_diagnostics(model, found)


def _gibbs(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    def measured(drawn: Drawn) -> Convergence:
        return Convergence(model, drawn.variables, drawn.membership)

    with _progress(method, " sweeps") as bar, compiled_likelihood(model, method.cores) as loops:
        drawn = sample(loops, settings, lambda posterior: measured(posterior).shortfall, bar)
    found, problems = measured(drawn).verdict(settings, drawn.sweeps)
    return {"posterior": drawn.variables}, found | {"sweeps": drawn.sweeps}, problems


def _prior(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    from .bayes import sample_prior

    drawn = sample_prior(model, settings["draws"], settings["seed"])
    return {"posterior": drawn}, {"converged": True}, []


def _nuts(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    from .bayes import sample_posterior

    drawn, statistics = sample_posterior(model, settings, method.cores, method.progress)
    diverging = int(statistics["diverging"].sum())
    found, problems = Convergence(model, drawn).verdict(settings, diverging=diverging)
    found["at_max_depth"] = float(statistics["maxdepth_reached"].mean())
    return {"posterior": drawn, "sample_stats": statistics}, found, problems


def _progress(method: Method, unit: str) -> tqdm:
    return tqdm(desc="Compiling", unit=unit, mininterval=0.5, disable=not method.progress)


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(text, ResultWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def _for_ml(specification: Specification, method: Method) -> tuple[Specification, Method]:
    if specification.pooling in ("partial", "complete"):
        return replace(specification, pooling="complete"), method
    if specification.pooling != "none":
        raise InputError(
            "--method ml pools completely, or with --pooling none fits each person alone. For "
            "anything between, use --method bayes."
        )
    if method.bootstrap or method.cluster or specification.formulas:
        raise InputError(
            "--method ml --pooling none fits each person alone, so there is nobody to resample and "
            "no formula to share. Drop --bootstrap, --cluster and --formula, or use --method bayes."
        )
    return specification, replace(method, bootstrap=0)


def _check_model(model: Hierarchy, settings: Mapping[str, Any]) -> None:
    if not model.axes:
        raise InputError(
            f"{model.labels[0]} has nothing left to fit. Free a parameter with key=fit, or use "
            "`reciprocity score`."
        )
    groups = [group.term.name for line in model.linear for group in line.groups]
    if settings["method"] == "ml" and settings["pooling"] == "none":
        if model.shares:
            raise InputError(
                "One fit for each person cannot estimate shares of rules, or of a discrete "
                "parameter's values. Fit one rule with those held, or count them with `score`."
            )
        if not (scored := np.bincount(model.sample.person, model.scored)).all():
            raise InputError(
                f"Participant {model.people.participant[scored.argmin()]} has no scored row, and "
                "so no estimate of their own. Leave them out with --where."
            )
    elif groups and settings["method"] == "ml":
        raise InputError(
            f"--method ml pools completely, so it cannot fit ({groups[0]}). Write the factor as a "
            "plain term, or use --method bayes."
        )
    counts = np.bincount(model.sample.population[model.sample.person], model.scored)
    if not counts.all() and settings["method"] == "ml":
        raise InputError(
            f"No row with {model.by} {model.populations[counts.argmin()]} is scored, so it has no "
            "estimate. Leave it out with --where."
        )
    if people := diagnostics.impossible_participants(model):
        raise InputError(
            f"With lapse=0, no rule allows all the moves of {len(people)} participants, such as "
            f"{people[0]}. Leave the lapse free."
        )
    numbers = sum(np.prod([*map(len, axes.values())], dtype=float) for axes in model.axes.values())
    numbers += len(model.components) * len(model.people) * bool(model.shares)
    count = (
        settings["bootstrap"]
        if settings["method"] == "ml"
        else settings["chains"] * settings["draws"]
    )
    if numbers * count > MAX_NUMBERS:
        raise InputError(
            f"{count:,} draws of this model would take over {MAX_NUMBERS * 8e-9:.0f} GB. Ask for "
            "fewer, or fit fewer participants at a time with --where."
        )
