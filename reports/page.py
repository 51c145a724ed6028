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

ROWS_SHOWN = 60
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


@dataclass(frozen=True)
class Page:
    """All text is plain, and is escaped."""

    title: str
    # A sentence or two.
    finding: str
    # Whether the diagnostics allow the finding, in a sentence.
    verdict: str = ""
    # Each stands beside the finding.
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
        templates = Environment(
            loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
        )
        templates.filters |= {
            "cell": cell,
            "prose": _prose,
            "base64": lambda data: b64encode(data).decode(),
        }
        templates.tests["numeric"] = pd.api.types.is_numeric_dtype
        repeat = ({"command": command} if command else {}) | dict(self.repeat)
        template = templates.get_template("report.html")
        return template.render(page=self, repeat=repeat, rows_shown=ROWS_SHOWN)


def _prose(text: str) -> Markup:
    """Escaped text, with `names` and --options set as code."""
    pattern = r"`([^`]+)`|(?<![\w-])(--[a-z][a-z-]*)"
    return Markup(
        re.sub(pattern, lambda match: f"<code>{match[1] or match[2]}</code>", str(escape(text)))
    )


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
    if isinstance(value, float):
        return number(value)
    return str(value)
