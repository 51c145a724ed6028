"""From a log, a specification and a method to the record of a fit."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runtime.errors import InputError, ResultWarning
from ...runtime.storage import versions
from ..clusters import find_clusters, too_few_to_resample
from ..likelihood.preparing import Log
from ..model.compiled import compiled_likelihood
from ..model.hierarchy import Hierarchy
from ..model.specification import Prepared, Specification
from ..posterior.factors import slope_warnings
from ..posterior.record import Findings, Record
from . import diagnostics
from .maximum import maximise
from .method import Estimates, Method

if TYPE_CHECKING:
    from ..model.edits import Edits

# The most numbers that a posterior may hold: 4 GB.
MAX_NUMBERS = 5e8
LIBRARIES = ("pandas", "scipy", "numba", "pymc", "pytensor", "formulae")


def prepare(log: Log, specification: Specification, method: Method) -> tuple[Prepared, Method]:
    """The model of this log, and the method as it applies to it."""
    if method.way == "ml":
        specification, method = _for_ml(specification, method)
    keep = [] if method.cluster in (None, "auto") else [str(method.cluster)]
    # Doubts about the log belong in the report too.
    with warnings.catch_warnings(record=True, action="always", category=ResultWarning) as raised:
        prepared = specification.prepare(log, method.method, keep)
    doubts = (str(warning.message) for warning in raised if warning.category is ResultWarning)
    return prepared._replace(doubts=list(dict.fromkeys(doubts))), method


def estimate(prepared: Prepared, method: Method, edits: "Edits | None" = None) -> Record:
    model, notes = prepared.model, []
    if edits is not None and edits.obstacle and method.way == "gibbs":
        reason = f"the default sampler cannot sample this model: {edits.obstacle}"
        if method.sampler:
            raise InputError(f"Leave `sampler` out, since {reason}.")
        method = replace(method, sampler="nuts")
        notes.append(f"The draws come from PyMC's NUTS, since {reason}.")
    method.check_unread()
    settings: dict[str, Any] = prepared.settings | method.settings() | {"edits": edits or []}
    _check_model(model, settings)
    doubts = list(prepared.doubts)
    if not method.prior_only:
        doubts += diagnostics.data_warnings(model)
        notes += diagnostics.data_notes(model)
    doubts += slope_warnings(model) if settings["sampler"] else []
    clusters = np.arange(len(model.people))
    if method.way == "ml" and settings["bootstrap"] and len(model.people) == 1:
        if method.bootstrap:
            raise InputError("One participant cannot be resampled. Leave --bootstrap out.")
        settings["bootstrap"] = 0
        notes.append("One participant cannot be resampled. For intervals, use --method bayes.")
    if method.way == "ml" and settings["bootstrap"]:
        clusters, settings["resampled"], warned, noted = find_clusters(
            [model], method.cluster, prepared.log
        )
        doubts += warned + too_few_to_resample(model, clusters, settings["interval"])
        notes += noted
    # Now, while stopping still saves the wait.
    _warn(doubts)
    if method.way == "ml":
        found = _maximum(model, clusters, settings, method)
    else:
        # Maximum likelihood needs no PyMC.
        from .sampling import sample

        found = sample(prepared, edits, settings, method)
        settings["chains"], settings["draws"] = _sizes(found, settings)
    _warn(found.warnings)
    findings = Findings(
        found.diagnostics, found.warnings + doubts, versions(*LIBRARIES), [*notes, *found.notes]
    )
    return Record(
        model, prepared.log, prepared.game, settings, found.groups, findings, prepared.labels
    )


def _sizes(found: Estimates, settings: Mapping[str, Any]) -> tuple[int, int]:
    chains, draws = next(iter(found.groups["posterior"].values())).shape[:2]
    return settings["chains"] if settings["prior_only"] else chains, draws


def _maximum(
    model: Hierarchy, clusters: Any, settings: Mapping[str, Any], method: Method
) -> Estimates:
    with method.bar(" searches") as bar, compiled_likelihood(model, method.cores) as loops:
        found = maximise(loops, settings, clusters, bar)
    estimate = {name: value[None] for name, value in found.estimate.items()}
    groups = {"posterior": found.resampled, "estimate": estimate}
    return Estimates(groups, *diagnostics.maximum_diagnostics(model, found))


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
    if model.shares and any(
        each.name == "share" for each in model.estimated.values() if each.rules
    ):
        raise InputError(
            "This fit's tables use `share` for the share of people who follow each rule or value. "
            "Give your rule's parameter another name."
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
