"""Statistics programs' own files: those that are read, and how to export the others."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from ...runtime.errors import InputError

# A file's data frames, by their names if it can hold several.
type Frames = dict[str | None, pd.DataFrame]


def _need(library: str, path: Path) -> None:
    if find_spec(library) is None:
        raise InputError(
            f"Reading {path} needs {library}. Install it with pip install '.[formats]', run in the "
            "checkout, or export the table as CSV."
        )


def _read_stata(path: Path, encoding: str | None) -> Frames:
    frame = pd.read_stata(path)
    # Stata's usual type is a short float, in which 0.1 is 0.10000000149.
    return {None: frame.astype(dict.fromkeys(frame.select_dtypes("float32"), "str"))}


def _read_spss(path: Path, encoding: str | None) -> Frames:
    _need("pyreadstat", path)
    import pyreadstat

    return {None: pyreadstat.read_sav(str(path), apply_value_formats=True, encoding=encoding)[0]}


def _read_r(path: Path, encoding: str | None) -> Frames:
    _need("rdata", path)
    import rdata

    with warnings.catch_warnings():
        # It remarks on each class that it reads as a plainer one, such as a tibble.
        warnings.simplefilter("ignore")
        # It tells .rds from .rda by their contents.
        content = rdata.read_rda(path, default_encoding=encoding or "utf-8")
    objects = content if isinstance(content, dict) else {None: content}
    frames: Frames = {
        name and str(name): stored
        for name, stored in objects.items()
        if isinstance(stored, pd.DataFrame)
    }
    if not frames:
        raise InputError(f"{path} holds no data frame. In R, save as.data.frame() of the table.")
    return frames


READERS: dict[str, tuple[str, Callable[[Path, str | None], Frames]]] = {
    ".dta": ("a Stata file", _read_stata),
    **dict.fromkeys((".sav", ".zsav"), ("an SPSS file", _read_spss)),
    **dict.fromkeys((".rds", ".rda", ".rdata"), ("an R file", _read_r)),
}
_EXPORTS = {
    suffix: (kind, cure)
    for suffixes, kind, cure in (
        (
            ".mat",
            "a MATLAB file",
            "In MATLAB, put the trials in a table T, and export it with writetable(T, 'log.csv')",
        ),
        (".sas7bdat .xpt", "a SAS file", "Export it with PROC EXPORT and DBMS=CSV"),
        (".por .spv", "an SPSS file of another kind than .sav", "Save the data as .sav or CSV"),
        (
            ".edat .edat2 .edat3 .emrg2 .emrg3",
            "an E-Prime file",
            "Export it from E-DataAid as text",
        ),
        (".psydat", "a PsychoPy file", "Give the CSV file that PsychoPy wrote beside it"),
        (".ztt .gsf", "z-Tree's treatment or backup", "Give the .xls file that z-Tree wrote"),
        (".jasp .omv", "a JASP or jamovi file", "Export the data from there as CSV"),
        (".numbers", "a Numbers spreadsheet", "Export it as CSV or Excel"),
        (".json .jsonl", "JSON", "Export it as CSV, as jsPsych does with data.get().csv()"),
        (
            ".pkl .pickle .npy .npz .h5 .hdf5 .feather",
            "a file of Python's objects or arrays",
            "Load it as a pandas DataFrame, and export it with to_csv('log.csv')",
        ),
        (".sqlite .sqlite3 .mdb .accdb", "a database", "Export the table of decisions as CSV"),
        (".zip .gz .bz2 .xz .7z .tar", "an archive", "Unpack it, and give the files in it"),
    )
    for suffix in suffixes.split()
}


def refuse_foreign(path: Path) -> None:
    """Name a format that is not read, and say how to export it."""
    if path.suffix.lower() in _EXPORTS:
        kind, cure = _EXPORTS[path.suffix.lower()]
        raise InputError(f"{path} is {kind}, which cannot be read. {cure}.")
