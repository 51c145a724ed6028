"""What a report says, and its rendering as one self-contained HTML file."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from ..runtime.errors import InputError, unknown

ROWS_SHOWN = 60
MOST_DECIMALS = 4
# The CSV files keep the short names. Any other heading may be a user's, and stays as written.
HEADINGS = {
    "low": "lower",
    "high": "upper",
    "expected_low": "expected, lower",
    "expected_high": "expected, upper",
    "model_error": "model error",
    "tested_low": "tested, lowest",
    "tested_high": "tested, highest",
    "sd": "SD",
    "se": "SE",
    "r_hat": "R-hat",
    "ess": "effective draws",
    "ess_bulk": "effective draws",
    "ess_tail": "effective draws in the tails",
    "mae": "mean absolute error",
    "round_mae": "error by round",
    "match_mae": "error by match",
    "session_mse": "mean squared error of sessions",
    "from_log": "share from the log",
    "difference_se": "SE of the difference",
    "per_move": "per move",
    "p_loo": "effective parameters",
    "high_k": "trials with a high k",
    "rmse": "root mean squared error",
    "aic": "AIC",
    "bic": "BIC",
    "log_likelihood": "log-likelihood",
}
# An estimate and its bounds have the same digits.
_ESTIMATE = re.compile(
    r"mean|median|sd|se|model_error|estimate|forecast|observed|true|(\w+_)?(low|high)"
)
_DECIMALS = {"r_hat": 3, "ess": 0, "ess_bulk": 0, "ess_tail": 0}
# Journals refuse matplotlib's default Type 3 fonts, and outlines cannot be edited.
EDITABLE_TEXT: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none"}


@dataclass(frozen=True)
class Plate:
    """A figure with its caption. `name` is its file's stem."""

    name: str
    figure: Figure
    caption: str

    @cached_property
    def png(self) -> bytes:
        return self.file("png")

    def file(self, kind: str) -> bytes:
        buffer = BytesIO()
        with mpl.rc_context(EDITABLE_TEXT):
            self.figure.savefig(buffer, format=kind, dpi=170 if kind == "png" else 300)
        return buffer.getvalue()


@dataclass(frozen=True)
class Table:
    """A table with its caption. `file` names the CSV that holds all of it."""

    title: str
    rows: pd.DataFrame
    caption: str = ""
    file: str = ""

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.rows.dtypes]

    @property
    def headings(self) -> list[str]:
        return [HEADINGS.get(name, cell(name)) for name in self.rows.columns]

    @cached_property
    def cells(self) -> list[list[str]]:
        """Each row as text."""
        floats = self.rows.select_dtypes("float")
        estimates = [name for name in floats if _ESTIMATE.fullmatch(str(name))]
        decimals = {
            name: _decimals(floats[estimates if name in estimates else [name]]) for name in floats
        }
        decimals |= {name: _DECIMALS[name] for name in floats if name in _DECIMALS}
        return [
            [
                _fixed(value, decimals[name]) if name in decimals else cell(value)
                for name, value in zip(self.rows.columns, row, strict=True)
            ]
            for row in self.rows.itertuples(index=False)
        ]


@dataclass(frozen=True)
class Page:
    """All text is plain, and is escaped."""

    title: str
    # A sentence or two.
    finding: str
    # Whether the diagnostics allow the finding, in a sentence.
    verdict: str = ""
    # Each stands beside the finding. These and the notes are the result's, which `page_of` adds.
    warnings: Sequence[str] = ()
    plates: Sequence[Plate] = ()
    tables: Sequence[Table] = ()
    # What is needed to repeat it: the seed, settings, priors and versions.
    repeat: Mapping[str, Any] = field(default_factory=dict)
    methods: str = ""
    # What the players knew and did, with which the report begins.
    experiment: str = ""
    # What was done or assumed, and changes no conclusion.
    notes: Sequence[str] = ()
    # False where the verdict is that the numbers must not be used.
    sound: bool = True

    def html(self, command: str | None = None) -> str:
        facts = {"command": command, **self.repeat}
        repeat = {name: value for name, value in facts.items() if value is not None}
        return self._rendered("report.html", repeat=repeat)

    def summary_html(self) -> str:
        """The finding and the main table, for a notebook."""
        return self._rendered("summary.html")

    def figure(self, name: str | None = None) -> Figure:
        figures = {plate.name: plate.figure for plate in self.plates}
        if not figures:
            raise InputError("This result has no figure. Its tables hold all of it.")
        if name is not None and name not in figures:
            raise unknown("figure", name, figures)
        return figures[name or self.plates[0].name]

    def _rendered(self, template: str, **values: Any) -> str:
        templates = Environment(
            loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
        )
        templates.filters |= {
            "cell": cell,
            "prose": _prose,
            "base64": lambda data: b64encode(data).decode(),
        }
        return templates.get_template(template).render(page=self, rows_shown=ROWS_SHOWN, **values)


def _prose(text: str) -> Markup:
    """Escaped text, with `names` and --options set as code."""
    pattern = r"`([^`]+)`|(?<![\w-])(--[a-z][a-z-]*)"
    return Markup(
        re.sub(pattern, lambda match: f"<code>{match[1] or match[2]}</code>", str(escape(text)))
    )


def _decimals(columns: pd.DataFrame) -> int:
    """Enough for three digits of the largest row, and for two of the smallest."""
    values = np.abs(np.nan_to_num(columns.to_numpy(float, na_value=0), posinf=0, neginf=0))
    if not (values % 1).any():
        return 0
    sizes = values.max(axis=1)
    exponents = np.floor(np.log10(sizes[sizes > 0]))
    return int(np.clip(max(2 - exponents.max(), 1 - exponents.min()), 1, MOST_DECIMALS))


def _fixed(value: float, decimals: int) -> str:
    if pd.isna(value):
        return ""
    if 0 < abs(value) < (least := 10.0**-decimals) / 2:
        return f"{'<' if value > 0 else '>−'}{least:.{decimals}f}"
    return f"{value:z{',' * (abs(value) >= 1e4)}.{decimals}f}".replace("-", "−")


def number(value: float, digits: int = 4) -> str:
    """To at most six decimals, and never in scientific notation."""
    if 0 < abs(value) < 1e-6:
        return "<0.000001" if value > 0 else ">−0.000001"
    if abs(value) >= 1e4:
        return f"{value:,.0f}".replace("-", "−")
    rounded = round(float(f"{value:.{max(digits, len(f'{abs(value):.0f}'))}g}"), 6) + 0.0
    return np.format_float_positional(rounded, trim="-").replace("-", "−")


def cell(value: Any) -> str:
    if isinstance(value, Mapping):
        return "\n".join(f"{key}: {cell(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value)
    return str(value)
