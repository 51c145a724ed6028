"""The code of a user's own rules and game, which a saved fit keeps as it was fitted."""

import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.plugins import Origin, installed
from ...runtime.errors import InputError
from ..model.marginal import Likelihood, some_draws
from .record import Record, pooled

PACKAGE = __name__.partition(".")[0]


def keep_code(record: Record, folder: Path) -> dict[str, Any]:
    """Copy the code to `code/`. Returns the entries of `fit.json` that name it there."""
    sources: dict[str, bytes] = {}
    lacking = []

    def renamed(table: Mapping[str, Any], thing: Any, kind: str) -> Mapping[str, Any]:
        if not _is_own(thing) or (thing.origin or thing.name) in installed(kind):
            return table
        if (origin := _origin(thing)) is None:
            lacking.append(type(thing).__name__)
            return table
        name = f"code/{origin.file.name}"
        if sources.get(name, origin.source) != origin.source:
            name = f"code/{len(sources)}-{origin.file.name}"
        sources[name] = origin.source
        return {**table, "name": f"{name}:{origin.attribute}"}

    rules, game, settings = record.model.rules, record.game, dict(record.settings)
    if not any(map(_is_own, filter(None, [*rules, game]))):
        return {}
    pairs = zip(settings["rules"], rules, strict=True)
    settings["rules"] = [renamed(table, rule, "rule") for table, rule in pairs]
    settings["game"] = game and renamed(settings["game"], game, "game")
    for name, source in sources.items():
        (folder / "code").mkdir(exist_ok=True)
        (folder / name).write_bytes(source)
    digests = {name: _digest(source) for name, source in sources.items()}
    code = {"files": digests, "lacking": lacking, "log_likelihood": _probe(record)}
    return {"settings": settings, "code": code}


def check_files(code: Mapping[str, Any], folder: Path) -> None:
    """Before any of it runs."""
    if code["lacking"]:
        raise InputError(
            f"{code['lacking'][0]} was defined in a notebook, script or package, so {folder} could "
            "not keep its code. Put the class in a file of its own, and fit it again as "
            f"FILE.py:{code['lacking'][0]}."
        )
    for name, digest in code["files"].items():
        if not (file := folder / name).is_file() or _digest(file.read_bytes()) != digest:
            raise InputError(
                f"{file} is no longer the code that was fitted. Restore it, or fit again."
            )


def check_behaviour(code: Mapping[str, Any], record: Record, folder: Path) -> None:
    """A plugin, or a module that the kept code imports, may have changed."""
    if not np.isclose(_probe(record), code["log_likelihood"], rtol=1e-7):
        raise InputError(
            f"The rules of {folder} no longer give the probabilities that were fitted: code that "
            "they import has changed. Restore it, or fit again."
        )


def _is_own(thing: Any) -> bool:
    return type(thing).__module__.partition(".")[0] != PACKAGE or isinstance(thing.origin, Origin)


def _origin(thing: Any) -> Origin | None:
    """None unless the class is in a file that can run by itself, and that did not run the fit."""
    if isinstance(thing.origin, Origin):
        return thing.origin
    kind = type(thing)
    module = sys.modules.get(kind.__module__)
    file = Path(getattr(module, "__file__", None) or "")
    alone = kind.__module__ != "__main__" and not getattr(module, "__package__", None)
    found = file.suffix == ".py" and file.is_file() and getattr(module, kind.__name__, None) is kind
    return Origin(file, kind.__name__, file.read_bytes()) if alone and found else None


def _probe(record: Record) -> float:
    """The log-likelihood of the first draw."""
    model, first = record.model, some_draws(pooled(record.groups["posterior"]), [0])
    return float(Likelihood(model, model.scored).by_person(first).sum())


def _digest(source: bytes) -> str:
    # Version control may change the ends of lines.
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
