"""From a log, a specification and a method to the record of a fit."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.errors import InputError, ResultWarning
from ...environments.jobs.storage import versions
from ..likelihood.preparing import Log
from ..model.hierarchy import Hierarchy
from ..model.specification import Specification
from ..posterior.record import Findings, Groups, Record
from . import diagnostics
from .method import Method

# The most numbers that a posterior may hold: 4 GB.
MAX_NUMBERS = 5e8
LIBRARIES = ("pandas", "scipy", "numba", "pymc", "pytensor", "nutpie", "formulae")

type Estimates = tuple[Groups, dict[str, Any], list[str]]


def estimate(log: Log, specification: Specification, method: Method) -> Record:
    if method.way == "ml":
        specification = replace(specification, pooling=_pooling_of_ml(specification.pooling))
    # Doubts about the log belong in the report too.
    with warnings.catch_warnings(record=True, action="always", category=ResultWarning) as raised:
        prepared = specification.prepare(log)
    model, settings = prepared.model, prepared.settings | method.settings()
    _check_model(model, settings)
    doubts = list(dict.fromkeys(str(it.message) for it in raised if it.category is ResultWarning))
    doubts += [] if method.prior_only else diagnostics.data_warnings(model)
    # Now, while stopping still saves the wait.
    _warn([*method.unread(), *doubts])
    groups, found, problems = _WAYS[method.way](model, settings, method)
    _warn(problems)
    findings = Findings(found, problems + doubts, versions(*LIBRARIES))
    return Record(model, prepared.log, prepared.game, settings, groups, findings, prepared.labels)


def _maximum(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    from .maximum import maximise

    best, resampled, search = maximise(model, settings, method.progress)
    groups = {"posterior": resampled, "estimate": {name: it[None] for name, it in best.items()}}
    return groups, *diagnostics.maximum_diagnostics(model, best, search, settings["starts"])


def _prior(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    from .bayes import sample_prior

    drawn = sample_prior(model, settings["draws"], settings["seed"])
    return {"posterior": drawn}, {"converged": True}, []


def _nuts(model: Hierarchy, settings: Mapping[str, Any], method: Method) -> Estimates:
    from .bayes import sample_posterior

    drawn, statistics = sample_posterior(model, settings, method.cores, method.progress)
    groups = {"posterior": drawn, "sample_stats": statistics}
    return groups, *diagnostics.sampler_diagnostics(model, drawn, statistics)


_WAYS = {"ml": _maximum, "prior": _prior, "nuts": _nuts}


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(text, ResultWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def _pooling_of_ml(pooling: str | Mapping[str, str]) -> str:
    if pooling not in ("partial", "complete"):
        raise InputError("--method ml pools completely and has no priors. Use --method bayes.")
    return "complete"


def _check_model(model: Hierarchy, settings: Mapping[str, Any]) -> None:
    if not model.axes:
        raise InputError(
            f"{model.labels[0]} has nothing left to fit. Free a parameter with key=fit, or use "
            "`reciprocity score`."
        )
    groups = [group.term.name for it in model.linear for group in it.groups]
    if groups and settings["method"] == "ml":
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
