"""The BIDS path of each trial's events file, and the names of its regressors."""

import re
from collections.abc import Collection
from keyword import iskeyword

import pandas as pd

from ...runtime.errors import InputError
from ..likelihood.preparing import PERSON
from ..readers.bids import LABEL, OWN_NAME

_OWN = rf"sub-{LABEL}(?:/ses-{LABEL})?/[a-z]+/sub-{LABEL}(?:_[a-z]+-{LABEL})*"


def labels(values: pd.Series) -> pd.Series:
    """Text that BIDS allows. Values that differ must still differ."""
    found = values.convert_dtypes().astype(str).str.replace("[^A-Za-z0-9+]", "", regex=True)
    if found.nunique() < values.nunique() or (found == "").any() or values.isna().any():
        raise InputError(
            f"BIDS keeps only the letters and digits of `{values.name}`, and some values would "
            "then be empty or alike. Rename them in the log."
        )
    return found


def own_files(rows: pd.DataFrame, task: str) -> pd.Series:
    """The paths that the trials were read from, under this task's name."""
    names = rows[OWN_NAME].astype("str")
    if not names.str.fullmatch(_OWN).all():
        raise InputError(
            f"Some rows' `{OWN_NAME}` is not the path of a BIDS file. Import the events again, or "
            "remove that column."
        )
    bare = names.str.replace(f"_task-{LABEL}", "", regex=True)
    start = rf"/(sub-{LABEL}(?:_ses-{LABEL})?)([^/]*)$"
    return bare.str.replace(start, rf"/\1_task-{task}\2_events.tsv", regex=True)


def made_files(rows: pd.DataFrame, task: str, run: str | None) -> pd.Series:
    """Paths made from the participant, the column `ses` and the run."""
    ids = rows.participant.str.removeprefix("sub-")
    if rows.groupby(ids).session.nunique().max() > 1:
        ids = (rows.session + "x" + ids).rename("participant")
    subject = folder = "sub-" + labels(ids)
    if rows.groupby(PERSON).ngroups > subject.nunique():
        raise InputError("Two participants would get one BIDS name. Give them ids that differ.")
    if "ses" in rows:
        visit = "ses-" + labels(rows["ses"])
        subject, folder = subject + "_" + visit, folder + "/" + visit
    name = folder + "/func/" + subject + f"_task-{task}"
    if run:
        index = labels(rows[run])
        if not index.str.isdecimal().all():
            raise InputError(f"BIDS numbers its runs, and `{run}` holds text. Name another --run.")
        name += "_run-" + index.str.zfill(2)
    return name + "_events.tsv"


def identifier(text: str) -> str:
    """A name that can stand in a contrast expression, which is read as Python."""
    name = re.sub(r"\W", "_", re.sub(r"(?<![^\W_])-(?=[\d.])", "minus", text))
    return f"{name}_" if iskeyword(name) else name if name.isidentifier() else f"_{name}"


def trial_types(values: pd.Series, taken: Collection[str]) -> pd.Series:
    """A condition's values as names. If one cannot stand alone, all begin with the column's."""
    texts = values.convert_dtypes().astype(str).fillna("none")
    unfit = (not text[:1].isalpha() or iskeyword(text) or text in taken for text in set(texts))
    prefix = f"{values.name}_" if any(unfit) else ""
    names = texts.map({text: identifier(prefix + text) for text in set(texts)})
    if names.nunique() < texts.nunique():
        raise InputError(
            f"A regressor's name has only letters and digits, so some values of `{values.name}` "
            "would be alike. Rename them in the log."
        )
    return names
