"""Statistics programs' own files: those that are read, and how to export the others."""

import warnings
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.errors import InputError

# A file's data frames, by their names if it can hold several. They hold numbers, and each
# column's labels for them are in `attrs["value_labels"]`.
type Frames = dict[str | None, pd.DataFrame]


def _need(library: str, path: Path) -> None:
    if find_spec(library) is None:
        raise InputError(
            f"Reading {path} needs {library}. Install it with pip install '.[formats]', run in the "
            "checkout, or export the table as CSV."
        )


def _read_stata(path: Path, encoding: str | None) -> Frames:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, sets = reader.read(), reader.value_labels()
        # Columns can share a set of labels, and pandas has no public word for which has which.
        own = zip(frame, reader._lbllist, strict=True)
    frame.attrs["value_labels"] = {name: sets[key] for name, key in own if key in sets}
    return {None: frame}


def _read_spss(path: Path, encoding: str | None) -> Frames:
    _need("pyreadstat", path)
    import pyreadstat

    frame, facts = pyreadstat.read_sav(str(path), encoding=encoding)
    frame.attrs["value_labels"] = facts.variable_value_labels
    return {None: frame}


def _r_vector(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
    """What haven, bit64 and R's dates mean by a vector's numbers."""
    classes = list(attributes.get("class", ()))
    if "integer64" in classes:
        values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
    column = pd.Series(np.ma.getdata(values)).astype(object).mask(np.ma.getmaskarray(values))
    unknown = column.isin(attributes.get("na_values", ()))
    if "na_range" in attributes:
        unknown |= column.between(*attributes["na_range"])
    column = column.mask(unknown)
    for kind, unit in (("Date", "D"), ("POSIXct", "s")):
        if kind in classes:
            column = pd.to_datetime(column.astype(float), unit=unit)
    if hasattr(labels := attributes.get("labels", ()), "coords"):
        column.attrs = dict(zip(labels.values.tolist(), labels.dim_0.values.tolist(), strict=True))
    return column


def _r_frame(columns: dict[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame({str(name): pd.Series(cells) for name, cells in columns.items()})
    labels = {str(name): getattr(cells, "attrs", {}) for name, cells in columns.items()}
    frame.attrs = {"value_labels": {name: found for name, found in labels.items() if found}}
    return frame


def _read_r(path: Path, encoding: str | None) -> Frames:
    _need("rdata", path)
    from rdata import conversion, parser

    class Converter(conversion.SimpleConverter):
        # Labels need no class, so the library's constructors for classes would miss some.
        def _convert_next(self, data: Any) -> Any:
            value = super()._convert_next(data)
            if isinstance(value, np.ndarray) and value.ndim == 1 and hasattr(data, "attributes"):
                attributes = conversion.convert_attrs(data, self._convert_next)
                return _r_vector(value, attributes) if attributes else value
            return value

    classes = {**conversion.DEFAULT_CLASS_MAP, "data.frame": _r_frame}
    # It remarks on each class that it reads as a plainer one, such as a tibble.
    with warnings.catch_warnings(action="ignore"):
        converter = Converter(classes, default_encoding=encoding or "utf-8")
        content = converter.convert(parser.parse_file(path))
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
