"""Turning a column's cells into ids, numbers or covariates, and saying where a bad one is."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...runtime.errors import InputError

# What R, Stata, BIDS, SQL and spreadsheets write for an unknown number.
UNKNOWN = frozenset({"na", "n/a", "#n/a", "nan", "<na>", "null", "none", "."})
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# Words that need no explaining, with the decision that they belong to and their code.
WORDS = {
    word: (decision, code)
    for decision, yes, no in (
        ("cooperate", "c cooperate cooperated cooperation", "d defect defected defection"),
        ("accept", "accept accepted", "reject rejected"),
        ("propose", "generous", "selfish"),
    )
    for code, words in ((1.0, yes), (0.0, no))
    for word in words.split()
}
CODES = {word: code for word, (_, code) in WORDS.items()}
# Without the lone letters, which may stand for something else.
FULL_WORDS = {word: code for word, code in CODES.items() if len(word) > 1}
TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class Places:
    """Names a cell of a DataFrame from its row's label."""

    def row(self, label: Any) -> str:
        return f"row {label}"

    def cell(self, label: Any, column: Hashable) -> str:
        return f"The log, {self.row(label)}, column '{column}'"

    def leave_out(self, labels: pd.Index, reason: str) -> None:
        """Record that these rows are not in the log, if there is a file to list them for."""

    def refuse(self, wrong: Any, cells: pd.Series, problem: str) -> None:
        """Raise for the first of the `wrong` cells, if any. `{}` in `problem` is its value."""
        wrong = np.asarray(wrong)
        if not wrong.any():
            return
        first = int(wrong.argmax())
        more = f" {wrong.sum():,} rows are like this." if wrong.sum() > 1 else ""
        problem = problem.replace("{}", shown(cells.iloc[first]), 1)
        raise InputError(f"{self.cell(cells.index[first], cells.name)}: {problem}{more}")


def shown(value: Any) -> str:
    """A cell's value, short enough for a message."""
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:57] + "...")
    return "an empty cell" if pd.isna(value) else str(value).removesuffix(".0")


def by_value(cells: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each distinct value once. Empty cells stay empty."""
    codes, distinct = pd.factorize(cells)
    converted = convert(pd.Series(distinct)).array.take(codes, allow_fill=True)
    return pd.Series(converted, cells.index, name=cells.name)


def text(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text, with blank ones empty and whole numbers free of a decimal point."""
    if cells.dtype.kind == "M":
        cells = cells.astype("str")
    elif cells.dtype != "str":
        # A notebook's cells may hold lists, which cannot be told apart by hashing.
        cells = cells.map(_written, na_action="ignore") if cells.dtype == object else cells
        cells = by_value(cells, lambda values: pd.Series(map(_written, values.array), dtype="str"))
    cells = cells.str.strip()
    blank = cells == ""
    return cells.mask(blank) if blank.any() else cells


def _written(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def lower(cells: pd.Series) -> pd.Series:
    return cells.str.lower()


def to_numbers(cells: pd.Series) -> pd.Series:
    """Text as floats, with NaN for whatever is no number."""
    # Arrow's parser, unlike `pd.to_numeric`, gives back exactly the float that was written.
    plain = cells.where(cells.str.fullmatch(NUMBER)).str.removeprefix("+")
    return plain.astype("float64[pyarrow]").astype(float)


def is_unknown(cells: pd.Series) -> pd.Series:
    return cells.isna() | lower(cells).isin(UNKNOWN)


def numbers(cells: pd.Series, places: Places) -> pd.Series:
    """Finite floats, with NaN for unknown."""
    if is_numeric_dtype(cells):
        values = cells.astype(float)
    else:
        cells = text(cells)
        values = to_numbers(cells)
        odd = cells[values.isna()]
        places.refuse(
            ~is_unknown(odd),
            odd,
            "{} is not a number. Correct it or, if it means unknown, import with --missing.",
        )
    places.refuse(np.isinf(values), cells, "{} is not a finite number. Correct it.")
    return values


def whole_numbers(cells: pd.Series, places: Places) -> pd.Series:
    if cells.dtype == np.int64:
        return cells
    values = cells.astype(float) if is_numeric_dtype(cells) else to_numbers(text(cells))
    wrong = (values != np.floor(values)) | (values.abs() > 2**53)
    places.refuse(wrong, cells, f"{{}} is not a whole number. Number each {cells.name}.")
    return values.astype(np.int64)


def actions(cells: pd.Series, places: Places) -> pd.Series:
    """Numbers, with the plain words for yes and no as 1 and 0."""
    if is_numeric_dtype(cells):
        return numbers(cells, places)
    cells = text(cells)
    words = by_value(cells, lambda values: lower(values).map(CODES | TRUTHS).astype(float))
    values = words.fillna(by_value(cells, to_numbers))
    odd = cells[values.isna()]
    places.refuse(
        ~is_unknown(odd),
        odd,
        "{} is neither a number nor a word such as C, D, accept or reject. "
        "Import the file with --yes, --no or --missing to say what it means.",
    )
    return numbers(values, places)


def covariate(cells: pd.Series) -> pd.Series:
    """Text as numbers or truth values, where every cell is one. Codes such as 007 stay text."""
    codes, distinct = pd.factorize(cells)
    values = pd.Series(distinct)
    known = values[~is_unknown(values)]
    if len(known) and lower(known).isin(["true", "false"]).all():
        converted = lower(values).map({"true": True, "false": False})
    elif known.str.fullmatch(f"{NUMBER}|-?inf").all():
        if known.str.fullmatch(r"0[0-9]+|[0-9]{16,}").any():
            return cells
        converted = to_numbers(values).fillna(values.map({"inf": np.inf, "-inf": -np.inf}))
        if ((converted % 1 == 0) & (converted.abs() < 2**53)).all():
            converted = converted.astype(np.int64)
    else:
        return cells
    taken = pd.api.extensions.take(converted.to_numpy(), codes, allow_fill=True)
    return pd.Series(taken, cells.index, name=cells.name)


def stray_text(cells: pd.Series) -> str | None:
    """The first value that is no number, if such values are what makes a column of numbers text."""
    counts = cells.astype("str").value_counts(sort=False)
    values = pd.Series(counts.index, counts.index, dtype="str")
    odd = counts[to_numbers(values.str.replace(",", ".")).isna() & ~is_unknown(values)]
    return odd.index[0] if 0 < odd.sum() <= counts[~is_unknown(values)].sum() / 4 else None
