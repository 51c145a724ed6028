"""A fit's files, and its pickled form."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rule import Rule
from ...agents.rules.registry import make_rule
from ...environments.games import Game, make_game, usual_game
from ...environments.logs.experiment import Experiment
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import scored_moves
from ..model.hierarchy import Hierarchy
from ..model.specification import SCORED
from .coverage import coverage_of
from .own_code import check_behaviour, check_files, keep_code
from .posterior_tree import read_groups, write_groups
from .record import Findings, Record

FORMAT = 3
# The column of log.parquet that holds `Record.labels`.
ROW_LABEL = "_label"


def moves_digest(model: Hierarchy) -> str:
    replay = model.replay
    rows = replay.log[[*PERSON, "match", "round"]].assign(move=scored_moves(replay))[model.scored]
    return hashlib.sha256(f"{replay.decision}\n{rows.to_csv(index=False)}".encode()).hexdigest()


def write_record(record: Record, folder: Path) -> None:
    model, found = record.model, record.findings.diagnostics
    write_groups(model, record.groups, folder / "posterior.nc")
    log = record.log.reset_index(drop=True).assign(**{SCORED: record.rows(model.scored, SCORED)})
    # Labels of mixed kinds would not come back from the file as they are.
    if record.labels is not None and record.labels.dtype != object:
        log[ROW_LABEL] = record.labels
    log.to_parquet(folder / "log.parquet", index=False)
    written = {"format": FORMAT, "settings": record.settings, "priors": model.priors()}
    written |= asdict(record.findings) | {"n_parameters": model.n_parameters}
    written |= {"coverage": coverage_of(model.replay, model.scored)}
    written |= {"data_digest": moves_digest(model), "log_digest": _log_digest(folder)}
    written |= {name: found[name] for name in ("log_likelihood", "aic", "bic") if name in found}
    written |= keep_code(record, folder)
    text = json.dumps(written, indent=2, ensure_ascii=False, default=str)
    (folder / "fit.json").write_text(text + "\n", encoding="utf-8")


def read_record(folder: Path, allow_code: bool) -> Record:
    for name in ("fit.json", "posterior.nc", "log.parquet"):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder} is not a saved fit: it has no {name}. Name a folder that `fit` wrote."
            )
    try:
        return _read(folder, allow_code)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The fit in {folder} is damaged ({error!r}). Fit it again.") from None


def _read(folder: Path, allow_code: bool) -> Record:
    written = json.loads((folder / "fit.json").read_text(encoding="utf-8"))
    if written["format"] not in (1, 2, FORMAT):
        raise InputError(
            f"{folder} has format {written['format']}, and this version reads up to {FORMAT}. "
            "Upgrade mesa-reciprocity."
        )
    changed = InputError(
        f"The rules' parameters, or the log, have changed since {folder} was fitted, so its draws "
        "no longer mean the same. Fit it again."
    )
    if written["format"] > 1 and written["log_digest"] != _log_digest(folder):
        raise changed
    settings = _complete(written)
    log = pd.read_parquet(folder / "log.parquet")
    labels = pd.Index(log.pop(ROW_LABEL)).rename(None) if ROW_LABEL in log else None
    if "code" in written:
        check_files(written["code"], folder)
    code: dict[str, Any] = {"allow_code": allow_code, "folder": folder}
    game = make_game(settings["game"], **code) if settings["game"] else None
    rules = [make_rule(rule, **code) for rule in settings["rules"]]
    model = model_of(log, log.pop(SCORED).to_numpy(), game, rules, settings, written["priors"])
    if model.priors() != written["priors"] or moves_digest(model) != written["data_digest"]:
        raise changed
    findings = Findings(*(written[name] for name in ("diagnostics", "warnings", "versions")))
    findings = replace(findings, notes=written.get("notes", ()))
    groups = read_groups(model, folder / "posterior.nc")
    record = Record(model, log, game, settings, groups, findings, labels)
    if "code" in written:
        check_behaviour(written["code"], record, folder)
    return record


def _complete(written: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with those that older formats lack. Raises KeyError if any key is missing."""
    settings = written["settings"]
    if written["format"] < 3:
        settings |= {"formula_version": 1, "experiment": None}
        settings |= {"correlated": False, "edits": [], "borrowed": None}
    sampled = settings["method"] == "bayes" and not settings["prior_only"]
    if written["format"] == 1:
        settings |= {"sampler": "nuts" if sampled else None, "until_converged": False}
        settings |= {"cluster": None, "interval": 0.9}
    found = ["max_r_hat", "min_ess", "divergences", "weakly_identified"] if sampled else []
    found += ["log_likelihood", "aic", "bic", "starts_at_best"] * (settings["method"] == "ml")
    needed = {
        "settings": [*_SETTINGS],
        "diagnostics": ["converged", *found],
        "versions": ["mesa-reciprocity"],
    }
    for part, names in needed.items():
        if name := min(set(names) - written[part].keys(), default=None):
            raise KeyError(f"{part}.{name}")
    return settings


_SETTINGS = (
    *("rules", "game", "decision", "where", "score_where", "formulas", "priors", "by", "pooling"),
    *("sampler", "until_converged", "draws", "tune", "chains", "target_accept", "starts"),
    *("bootstrap", "cluster", "interval", "seed"),
)


def model_of(
    log: pd.DataFrame,
    scored: np.ndarray,
    game: Game | None,
    rules: Sequence[Rule],
    settings: Mapping[str, Any],
    priors: Mapping[str, Any],
) -> Hierarchy:
    """With the priors and ranges that it was fitted under, whatever the rules now declare."""
    if settings["experiment"]:
        experiment = Experiment.from_table(settings["experiment"], game)
    else:
        experiment = _assumed_experiment(log, settings["decision"], game)
    replay = Replay(log, settings["decision"], experiment)
    serving = [rule.serving(replay.decision) for rule in rules]
    return Hierarchy(replay, serving, scored[: len(replay.log)], {**settings, "priors": priors})


def _assumed_experiment(log: pd.DataFrame, decision: str, stated: Game | None) -> Experiment:
    """What a fit of format 1 or 2 took its experiment to be: a named game had its defaults."""
    game = stated.for_log(log) if stated else usual_game(decision, log)
    placeholders = {*game.stakes, *game.given.keys() & {"punishment", "review"}}
    assumed = Experiment(stated, game, (), end_known=False, anonymous=False, flips=0.0)
    if stated is None:
        return replace(assumed, unknown=tuple(sorted(placeholders)))
    only_memory = "memory" in stated.given and stated.given.keys().isdisjoint(stated.stakes)
    if only_memory and len(Replay(log, decision, assumed).contradictions):
        return replace(assumed, unknown=stated.stakes)
    return assumed


def packed(record: Record) -> tuple[Any, ...]:
    """For pickling. A replay holds closures, so `unpacked` builds the model again."""
    model = record.model
    return model.scored, model.rules, model.priors(), *record[1:]


def unpacked(scored: np.ndarray, rules: Sequence[Rule], priors: Any, *rest: Any) -> Record:
    log, game, settings = rest[:3]
    return Record(model_of(log, scored, game, rules, settings, priors), *rest)


def _log_digest(folder: Path) -> str:
    return hashlib.sha256((folder / "log.parquet").read_bytes()).hexdigest()
