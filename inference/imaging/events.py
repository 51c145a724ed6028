"""A fit's trial-by-trial values as BIDS events, to modulate regressors in an fMRI model."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...environments.design.words import describe_log
from ...runtime.errors import InputError, check_known, warn_of
from ...runtime.result import Result
from ...runtime.storage import versions, write_table
from ..estimation.results import Fit, load_fit
from ..likelihood.preparing import PERSON, Log, open_log
from ..readers.bids import LABEL, OWN_NAME
from .naming import identifier, made_files, own_files, trial_types

MEANINGS = {
    "utility": "The expected utility of yes (accept, cooperate, be generous) over no",
    "p": "The probability of yes (accept, cooperate, be generous)",
    "p_observed": "The probability of the move that was made",
    "expected": "The expected amount, in per cent of the pie",
    "prediction_error": "What happened in the trial minus what was expected",
}
# Trials that have no modulators, as their own trial types.
MISSED, UNFITTED = "missed", "unfitted"
# nilearn adds the last to every design.
OWN_TYPES = [MISSED, UNFITTED, "constant"]
TIMING = ["onset", "duration", "trial_type"]
# A modulator with one of these names is called NAME_value, since the events have such a column.
TAKEN = [*TIMING, *PERSON, "match", "round", "file", "modulation", *OWN_TYPES]
# Two regressors that correlate above this cannot be told apart.
ALIKE = 0.9


@dataclass(repr=False)
class Events(Result):
    """`trials` has a row per trial, with its `file`, its timing and its modulators' values."""

    kind = "events"
    trials: pd.DataFrame
    settings: dict[str, Any]
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    # What the players knew and did, in words.
    experiment: str = ""

    @property
    def files(self) -> dict[str, pd.DataFrame]:
        """Each `events.tsv` by its path, as nilearn's first-level model takes it."""
        layout = self._wide if self.settings["wide"] else self._long
        return {str(file): layout(rows) for file, rows in self.trials.groupby("file", sort=False)}

    @property
    def fsl_files(self) -> dict[str, pd.DataFrame]:
        """Each run's regressors by their paths, as FSL's onset, duration and height.

        Every run has them all. One that a run lacks is a row of zeros, which is an empty EV.
        """
        runs = {
            Path(str(file)).name.removesuffix("_events.tsv"): self._long(rows)
            for file, rows in self.trials.groupby("file", sort=False)
        }
        kinds = pd.concat([run.trial_type for run in runs.values()]).drop_duplicates()
        columns = ["onset", "duration", "modulation"]
        empty = pd.DataFrame([[0, 0, 0]], columns=columns)
        return {
            f"fsl/{run}/{kind}.txt": rows[columns] if len(rows) else empty
            for run, events in runs.items()
            for kind in kinds
            for rows in [events[events.trial_type == kind]]
        }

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
        for name, table in self.fsl_files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(folder / name, sep="\t", index=False, header=False, lineterminator="\n")
        for name, content in {
            f"task-{self.settings['task']}_events.json": self._sidecar(),
            "dataset_description.json": self._description(),
        }.items():
            (folder / name).write_text(json.dumps(content, indent=2), encoding="utf-8")

    def _description(self) -> dict[str, Any]:
        return {
            "Name": f"Model-based events of the task {self.settings['task']}",
            "BIDSVersion": "1.10.1",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "mesa-reciprocity", "Version": version("mesa-reciprocity")}],
        }

    def _sidecar(self) -> dict[str, Any]:
        fitted = f", under {' + '.join(self.settings['rules'])} as fitted."
        meanings = {
            name: "A column of the log."
            if name in self.settings.get("from_log", ())
            else MEANINGS.get(column.rpartition(".")[2], f"`{column}` before the choice") + fitted
            for name, column in zip(
                self.settings["modulators"], self.settings["columns"], strict=True
            )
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
    fit: Fit | Path | str,
    log: Log | None = None,
    *,
    task: str,
    onset: str = "onset",
    duration: str | float = "duration",
    run: str | None = None,
    condition: str | None = None,
    modulators: Sequence[str] = (),
    wide: bool = False,
    allow_code: bool = False,
) -> Events:
    """Give each trial the fit's expected utility and state, in one events file for each run.

    Parameters
    ----------
    fit : Fit or path
        A fit or its folder.
    log : DataFrame or path, optional
        The fitted log, for the timing that a fit does not keep. It can be left out while the
        table or file that was fitted is at hand.
    task : str
        The task's name in the files' names.
    onset : str
        The column of seconds from the start of the run.
    duration : str or float
        A column, or a number of seconds.
    run : str, optional
        The column of scanner runs, by default `run`. A log that was imported from BIDS events
        keeps their files' names, unless this is given.
    condition : str, optional
        A column whose values each get their own regressors.
    modulators : list of str
        Columns of `fit.trials` or of the log. By default, the utility and each number of the
        state that does not nearly repeat an earlier one.
    wide : bool
        Write a row for each trial, with the modulators as columns, not centred.
    allow_code : bool
        Whether a saved fit may run the code of a user's own rule or game.

    Returns
    -------
    Events
        `files` has each run's table by its path, as nilearn's first-level model takes it.

    Examples
    --------
    >>> events = bids_events("results/norm", "log.csv", task="ultimatum", duration=4)
    >>> events.save("derivatives/norm")
    """
    if not re.fullmatch(LABEL, task):
        raise InputError(f"BIDS allows only letters and digits in a task's name, not '{task}'.")
    fit = fit if isinstance(fit, Fit) else load_fit(fit, allow_code=allow_code)
    if (log := fit._fitted_log if log is None else log) is None:
        raise InputError(
            f"The fit does not keep the log's timing, such as `{onset}`. Name the fitted log after "
            "the fit."
        )
    opened = open_log(log, fit.experiment.stated)
    wanted = _modulators(fit, opened, modulators)
    rows, fitted, values = _matched(fit, opened, wanted)
    taken = {*TAKEN, fit.decision.name}
    columns = {identifier(f"{name}_value" if name in taken else name): name for name in wanted}
    if len(columns) < len(wanted):
        raise InputError(f"Two of the modulators {wanted} would get one name. Leave one out.")
    named_already = OWN_NAME in rows and not run
    run = run or ("run" if "run" in rows else None)
    named = [name for name in (onset, duration, run, condition) if isinstance(name, str)]
    check_known("column", named, rows.columns, "for the events' timing")
    missed = rows.action.isna() & (rows.intended.isna() if "intended" in rows else True)
    kind = pd.Series(identifier(fit.decision.name), rows.index)
    if condition:
        kind = trial_types(rows[condition], OWN_TYPES)
    trials = rows[[*PERSON, "match", "round"]].assign(
        file=own_files(rows, task) if named_already else made_files(rows, task, run),
        onset=_seconds(rows, onset),
        # A missed trial has no response time.
        duration=_seconds(rows, duration).mask(missed & _seconds(rows, duration).isna(), 0.0),
        trial_type=kind.mask(~fitted, UNFITTED).mask(missed, MISSED),
    )
    trials = trials.join(values.set_axis(list(columns), axis=1).mask(missed | ~fitted))
    _check_timing(trials)
    doubts, notes = [], []
    for pair in modulator_correlations(trials, [*columns]).query(f"median > {ALIKE}").itertuples():
        text = f"{pair.modulator} and {pair.other} correlate at {pair.median:.2f} in a typical run"
        if modulators:
            doubts.append(f"{text}, so a model can hardly tell them apart.")
        elif {pair.modulator, pair.other} <= columns.keys():
            notes.append(f"{text}, so the second is left out. --modulator names those you want.")
            del columns[str(pair.other)], trials[pair.other]
    names = list(columns)
    notes += _flat(trials, names)
    if "offer" in rows and "offer" not in names:
        notes += _like_the_offer(trials.assign(offer=rows.offer), names)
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
        "columns": list(columns.values()),
        "from_log": [name for name, column in columns.items() if _is_logged(fit, column)],
        "wide": wide,
        "versions": versions("pandas"),
    }
    warn_of(doubts)
    return Events(trials.reset_index(drop=True), settings, doubts, notes, describe_log(fit.replay))


def _is_logged(fit: Fit, name: str) -> bool:
    return name in fit.log or name not in fit.trials


def _modulators(fit: Fit, log: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    numeric = {
        name
        for table in (fit.trials, log)
        for name in table.select_dtypes(["number", "bool"])
        if table[name].notna().any()
    }
    wanted = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    for name in wanted:
        if name not in numeric and name in log:
            raise InputError(
                f"A modulator is a number, and the log's `{name}` holds none. To give each of its "
                f"values a regressor, use --condition {name}."
            )
        check_known("modulator", [name], numeric)
    # An error is known only once the outcome is, so it is no value at the time of the choice.
    states = [
        column
        for column in fit.state_columns
        if column in numeric and "prediction_error" not in column
    ]
    if not any(name.endswith("utility") for name in states):
        states.insert(0, "p" if fit.decision.yes_or_no else "expected")
    return wanted or sorted(states, key=lambda name: not name.endswith("utility"))


def _matched(
    fit: Fit, log: pd.DataFrame, names: list[str]
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The fitted people's rows of the log, in time order; which were fitted; and the modulators."""
    if "decision" in log:
        log = log[log["decision"] == fit.decision.name]
    keys = [*PERSON, "match", "round"]
    keys += ["partner"] if "partner" in log and "partner" in fit.log else []
    rows = log.merge(fit.people[PERSON], on=PERSON).sort_values(keys, ignore_index=True)
    values = rows[keys].merge(fit.trials, "left", on=keys, indicator="_side")
    fitted = values["_side"] == "both"
    same = len(values) == len(rows) and fitted.sum() == len(fit.trials)
    if not same or not np.array_equal(values.action[fitted], rows.action[fitted], equal_nan=True):
        raise InputError(
            "This log lacks some of the fitted moves, or has others in their place. Give the log "
            "that was fitted, read with the same options."
        )
    modulators = pd.DataFrame({name: (values if name in values else rows)[name] for name in names})
    return rows, fitted, modulators.astype(float)


def _seconds(rows: pd.DataFrame, source: str | float) -> pd.Series:
    values = rows[source] if isinstance(source, str) else pd.Series(source, rows.index)
    return pd.to_numeric(values, errors="coerce").astype(float)


def _check_timing(trials: pd.DataFrame) -> None:
    rounds = trials.groupby(["file", "match", "round"]).onset.transform("min")
    no_onset = ~np.isfinite(trials.onset)
    no_duration = ~(np.isfinite(trials.duration) & (trials.duration >= 0))
    too_early = rounds.groupby(trials.file).diff() < 0
    problems = {
        "has no onset in seconds. Fill it in, or name another column with --onset": no_onset,
        "has no duration of 0 seconds or more. Give --duration a number or another column": (
            no_duration
        ),
        "starts before the round before it. Name the column of scanner runs with --run": too_early,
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


def _like_the_offer(trials: pd.DataFrame, names: list[str]) -> list[str]:
    pairs = modulator_correlations(trials, [*names, "offer"])
    return [
        f"{row.modulator} nearly equals the offer: they correlate at {row.median:.2f} in a typical "
        "run. A region that follows it may just follow the offer. To test the rule, compare it "
        "with a model that has --modulator offer."
        for row in pairs[(pairs.other == "offer") & (pairs["median"] > ALIKE)].itertuples()
    ]


def _flat(trials: pd.DataFrame, names: list[str]) -> list[str]:
    files = trials.groupby("file")[names]
    return [
        f"{name} never varies in {flat} runs, where it cannot be a regressor."
        for name, flat in (~(files.max() - files.min() > 1e-9)).sum().items()
        if flat
    ]
