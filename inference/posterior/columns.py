"""Columns that a fit did not keep, taken from its log when a command names one."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...runtime.errors import InputError, unknown

ROW_KEYS = ("session", "participant", "match", "round", "decision", "partner")


def aligned(source: pd.DataFrame, log: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Some columns of `source`, for the rows of `log`. NaN where it lacks the row."""
    keys = [column for column in ROW_KEYS if column in source and column in log]
    found = source[[*keys, *(name for name in names if name not in keys)]].drop_duplicates(keys)
    return log[keys].merge(found, "left", on=keys).set_axis(log.index)[list(names)]


def column_from(source: pd.DataFrame | None, log: pd.DataFrame, name: str) -> pd.Series:
    """A column of the whole log, `source`, for each row that a fit kept."""
    if source is None:
        raise InputError(
            f"The fit has no column `{name}`: it keeps only those that its model names, since "
            "others may be personal. Give the fitted log with --log."
        )
    if name not in source:
        raise unknown("column", name, source.columns)
    found = aligned(source.assign(found=True), log, [name, "found"])
    if lacking := int(found["found"].isna().sum()):
        raise InputError(f"--log lacks {lacking:,} of the fitted rows. Give the fitted log.")
    return found[name]


def log_reference(file: Path) -> dict[str, str] | None:
    """How a saved fit finds its log again. It names no folder above the working one."""
    file, here = file.absolute(), Path.cwd()
    if not (file.is_file() and file.is_relative_to(here)):
        return None
    return {"file": file.relative_to(here).as_posix(), "digest": _digest(file)}


def referred_log(reference: Mapping[str, str] | None) -> Path | None:
    """The file, if it is still there and unchanged."""
    if not reference or not (file := Path(reference["file"])).is_file():
        return None
    return file if _digest(file) == reference["digest"] else None


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
