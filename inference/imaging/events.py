"""A fit's trial-by-trial values as BIDS events, to modulate regressors in an fMRI model."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.errors import InputError, ResultWarning, unknown
from ...environments.jobs.result import Result
from ...environments.jobs.storage import versions, write_table
from ..likelihood.preparing import PERSON, Log, open_log
from ..posterior.results import Fit

MEANINGS = {
    "utility": "The expected utility of yes (accept, cooperate, be generous) over no",
    "p": "The probability of yes (accept, cooperate, be generous)",
    "p_observed": "The probability of the move that was made",
    "expected": "The expected amount, in per cent of the pie",
}
# Trials that have no modulators, as their own trial types.
MISSED, UNFITTED = "missed", "unfitted"
TIMING = ["onset", "duration", "trial_type"]


@dataclass(repr=False)
class Events(Result):
    """`trials` has a row per trial, with its `file`, its timing and its modulators' values."""

    kind = "events"
    trials: pd.DataFrame
    settings: dict[str, Any]
    warnings: Sequence[str] = ()

    @property
    def files(self) -> dict[str, pd.DataFrame]:
        """Each `events.tsv` by its path, as nilearn's first-level model takes it."""
        layout = self._wide if self.settings["wide"] else self._long
        return {str(file): layout(rows) for file, rows in self.trials.groupby("file", sort=False)}

    def _wide(self, trials: pd.DataFrame) -> pd.DataFrame:
        return trials[[*TIMING, *self.settings["modulators"]]].reset_index(drop=True)

    def _long(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials, and again for each modulator, centred within the trial type."""
        parts = [trials[TIMING].assign(modulation=1.0)]
        for name in self.settings["modulators"]:
            for kind, rows in trials.dropna(subset=name).groupby("trial_type", sort=False):
                # A flat modulator would make the design singular.
                if np.ptp(rows[name]) > 1e-9:
                    label = f"{kind}_{name}" if self.settings["condition"] else name
                    centred = rows[name] - rows[name].mean()
                    parts.append(rows[TIMING].assign(trial_type=label, modulation=centred))
        return pd.concat(parts).sort_values("onset", kind="stable", ignore_index=True)

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"trials": self.trials}

    def write(self, folder: Path) -> None:
        write_table(self.trials, folder / "trials.csv")
        for name, table in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(folder / name, sep="\t", index=False, na_rep="n/a", lineterminator="\n")
        sidecar = folder / f"task-{self.settings['task']}_events.json"
        sidecar.write_text(json.dumps(self._sidecar(), indent=2), encoding="utf-8")

    def _sidecar(self) -> dict[str, Any]:
        fitted = f", under {' + '.join(self.settings['rules'])} as fitted."
        meanings = {
            name: MEANINGS.get(name, f"The rule's `{name}` before the choice") + fitted
            for name in self.settings["modulators"]
        }
        if self.settings["wide"]:
            return {name: {"Description": text} for name, text in meanings.items()}
        listed = " ".join(f"{name}: {text}" for name, text in meanings.items())
        description = (
            "1 for a trial. Where trial_type ends in a modulator's name, its value minus its mean "
            f"over such trials in the run. {listed}"
        )
        return {"modulation": {"Description": description}}


def bids_events(
    fit: Fit,
    log: Log,
    *,
    task: str,
    onset: str = "onset",
    duration: str | float = "duration",
    run: str | None = None,
    condition: str | None = None,
    modulators: Sequence[str] = (),
    wide: bool = False,
) -> Events:
    """Give each trial of `log` the fit's expected utility and state, in one file per run.

    `log` is the fitted log with its timing in seconds, which a fit does not keep. `duration` is a
    column or a number, `run` defaults to a column `run`, and `condition` names the trial types.
    `modulators` are columns of `fit.trials`. `wide` writes them as columns, not centred.
    """
    if not re.fullmatch(r"[A-Za-z0-9]+", task):
        raise InputError(f"BIDS allows only letters and digits in a task's name, not '{task}'.")
    names = _modulators(fit, modulators)
    rows, values = _matched(fit, open_log(log), names)
    run = run or ("run" if "run" in rows else None)
    for name in (onset, duration, run, condition):
        if isinstance(name, str) and name not in rows:
            raise unknown("column", name, rows.columns, "for the events' timing")
    missed = rows.action.isna() & (rows.intended.isna() if "intended" in rows else True)
    kind = pd.Series(fit.decision.name, rows.index)
    if condition:
        kind = _labels(rows[condition].convert_dtypes().astype(str).fillna("none"), r"\W", "_")
    trials = rows[[*PERSON, "match", "round"]].assign(
        file=_files(rows, task, run),
        onset=_seconds(rows, onset),
        # A missed trial has no response time.
        duration=_seconds(rows, duration).mask(missed & _seconds(rows, duration).isna(), 0.0),
        trial_type=kind.mask(~values.fitted, UNFITTED).mask(missed, MISSED),
    )
    trials = trials.join(values[names].mask(missed))
    _check_timing(trials)
    doubts = _doubts(trials, names)
    if not fit.settings["prior_only"] and not fit.diagnostics["converged"]:
        doubts.append("The fit did not converge, so these values may be wrong. See its report.")
    settings = {
        "rules": [rule.label for rule in fit.rules],
        "data": fit.data_digest,
        "task": task,
        "onset": onset,
        "duration": duration,
        "run": run,
        "condition": condition,
        "modulators": names,
        "wide": wide,
        "versions": versions("pandas"),
    }
    for text in doubts:
        warnings.warn(text, ResultWarning, stacklevel=2)
    return Events(trials.reset_index(drop=True), settings, doubts)


def _modulators(fit: Fit, wanted: Sequence[str]) -> list[str]:
    trials = fit.trials
    numeric = [it for it in trials.select_dtypes("number") if trials[it].notna().any()]
    wanted = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    for name in wanted:
        if name not in numeric or name in (*TIMING, "file", "match", "round", "fitted"):
            raise unknown("modulator", name, set(numeric) - {*TIMING, "match", "round"})
    states = [name for name in fit.state_columns if name in numeric]
    if not any(name.endswith("utility") for name in states):
        states.insert(0, "p" if fit.decision.yes_or_no else "expected")
    return wanted or states


def _matched(fit: Fit, log: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fitted people's rows of the log, in time order, and the fit's values in each."""
    if "decision" in log:
        log = log[log["decision"] == fit.decision.name]
    keys = [
        *PERSON,
        "match",
        "round",
        *(["partner"] if "partner" in log and "partner" in fit.log else []),
    ]
    rows = log.merge(fit.people[PERSON], on=PERSON).sort_values(keys, ignore_index=True)
    fitted = fit.trials[list(dict.fromkeys([*keys, "action", *names]))].assign(fitted=True)
    values = rows[keys].merge(fitted, "left", on=keys)
    values["fitted"] = values.fitted.notna()
    same = len(values) == len(rows) and values.fitted.sum() == len(fitted)
    if not same or not np.array_equal(
        values.action[values.fitted], rows.action[values.fitted], equal_nan=True
    ):
        raise InputError(
            "This log lacks some of the fitted moves, or has others in their place. Give the log "
            "that was fitted, read with the same options."
        )
    return rows, values


def _seconds(rows: pd.DataFrame, source: str | float) -> pd.Series:
    values = rows[source] if isinstance(source, str) else pd.Series(source, rows.index)
    return pd.to_numeric(values, errors="coerce").astype(float)


def _labels(values: pd.Series, unwanted: str = "[^A-Za-z0-9]", instead: str = "") -> pd.Series:
    """Text that BIDS allows. Values that differ must still differ."""
    labels = values.convert_dtypes().astype(str).str.replace(unwanted, instead, regex=True)
    if labels.nunique() < values.nunique() or (labels == "").any() or values.isna().any():
        raise InputError(
            f"BIDS keeps only the letters and digits of `{values.name}`, and some values would "
            "then be empty or alike. Rename them in the log."
        )
    return labels


def _files(rows: pd.DataFrame, task: str, run: str | None) -> pd.Series:
    ids = rows.participant.str.removeprefix("sub-")
    if rows.groupby(ids).session.nunique().max() > 1:
        ids = (rows.session + "x" + ids).rename("participant")
    subject = folder = "sub-" + _labels(ids)
    if rows.groupby(PERSON).ngroups > subject.nunique():
        raise InputError("Two participants would get one BIDS name. Give them ids that differ.")
    if "ses" in rows:
        visit = "ses-" + _labels(rows["ses"])
        subject, folder = subject + "_" + visit, folder + "/" + visit
    name = folder + "/func/" + subject + f"_task-{task}"
    if run:
        index = _labels(rows[run])
        if not index.str.isdecimal().all():
            raise InputError(f"BIDS numbers its runs, and `{run}` holds text. Name another --run.")
        name += "_run-" + index.str.zfill(2)
    return name + "_events.tsv"


def _check_timing(trials: pd.DataFrame) -> None:
    rounds = trials.groupby(["file", "match", "round"]).onset.transform("min")
    problems = {
        "has no onset in seconds. Fill it in, or name another column with --onset": ~np.isfinite(
            trials.onset
        ),
        "has no duration of 0 seconds or more. Give --duration a number or another column": ~(
            np.isfinite(trials.duration) & (trials.duration >= 0)
        ),
        "starts before the round before it. Name the column of scanner runs with --run": (
            rounds.groupby(trials.file).diff() < 0
        ),
    }
    for problem, wrong in problems.items():
        if wrong.any():
            row = trials[wrong].iloc[0]
            raise InputError(f"Round {row['round']} of participant {row.participant} {problem}.")


def modulator_correlations(trials: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Each pair of modulators, with the median and the largest |r| within a file."""
    each = trials.groupby("file")[list(names)].corr().abs()
    rows = [
        (one, other, (r := each[other].xs(one, level=1).dropna()).median(), r.max())
        for number, one in enumerate(names)
        for other in names[number + 1 :]
    ]
    return pd.DataFrame(rows, columns=["modulator", "other", "median", "largest"]).dropna()


def _doubts(trials: pd.DataFrame, names: list[str]) -> list[str]:
    doubts = [
        f"{row.modulator} and {row.other} correlate at {row.median:.2f} in a typical run, so a "
        "model cannot tell them apart. Choose one with --modulator."
        for row in modulator_correlations(trials, names).query("median > 0.9").itertuples()
    ]
    files = trials.groupby("file")[names]
    for name, flat in (~(files.max() - files.min() > 1e-9)).sum().items():
        if flat:
            doubts.append(f"{name} never varies in {flat} runs, where it cannot be a regressor.")
    return doubts
