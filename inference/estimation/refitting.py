"""Fitting again, with some arguments changed."""

from dataclasses import fields
from typing import Any

from ...runtime.errors import InputError, check_known
from ..model.specification import Specification
from ..posterior.record import Record
from .estimating import estimate, prepare
from .method import Method

WHAT, HOW = ({field.name for field in fields(kind)} for kind in (Specification, Method))


def refitted(record: Record, changed: dict[str, Any]) -> Record:
    check_known("argument", changed, ["log", *WHAT, *HOW], "of refit")
    model = record.model
    what: dict[str, Any] = {name: record.settings[name] for name in WHAT} | {
        "where": None,
        "score_where": None,
    }
    what |= {"rules": model.rules, "game": record.game}
    if changed.keys().isdisjoint({"log", "decision"}):
        what["game"] = model.replay.experiment
    if changed.keys().isdisjoint({"log", "rules", "game", "decision", "formulas", "pooling"}):
        # The same model, whatever its rules declare today.
        what["priors"] = model.priors()
    what |= {name: value for name, value in changed.items() if name in WHAT}
    if changed.keys() & {"rules", "decision"}:
        what["borrowed"] = None
    if "formulas" in changed:
        del what["formula_version"]
    log = changed.get("log")
    if log is None:
        log = record.log if record.labels is None else record.log.set_axis(record.labels)
        if "score_where" not in changed and (model.scored != model.answered).any():
            what["score_where"] = model.scored
        for name in ("where", "score_where"):
            what[name] = None if what[name] is None else record.rows(what[name], name)
    how = Method.arguments(record.settings, {k: value for k, value in changed.items() if k in HOW})
    edits = record.settings["edits"] or None
    if edits and (refusal := _cannot_keep(edits, changed)):
        raise InputError(f"This fit is of a model that was edited ({', '.join(edits)}). {refusal}")
    again = estimate(*prepare(log, Specification(**what), Method(**how)), edits)
    if again.findings.diagnostics.get("interrupted"):
        raise KeyboardInterrupt
    return again


def _cannot_keep(edits: Any, changed: dict[str, Any]) -> str:
    """Why a refit could not keep these edits, if so."""
    if not hasattr(edits, "model"):
        return (
            "A saved fit holds no Python code, so it cannot be fitted again. Use the fit that "
            "`fit(model)` returns, or in a comparison, leave out trials."
        )
    if others := sorted(changed.keys() - {"score_where", *HOW - {"method"}}):
        return (
            f"Its edits cannot be carried over to another `{others[0]}`. Call `pymc_model` with "
            "that, and edit it again."
        )
    return ""
