"""A report's tables as LaTeX and Markdown, rounded as on the page. Users' text stays text."""

import re
from collections.abc import Callable

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from .page import Table


def latex(table: Table) -> str:
    """A `tabular` for the booktabs package, to be put in a float with the author's own caption."""
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    return _texts(table, _in_latex).to_latex(index=False, escape=False, column_format=columns)


def markdown(table: Table) -> str:
    sides = (
        ["right" if numeric else "left" for numeric in table.numeric] if len(table.rows) else None
    )
    texts = _texts(table, _in_markdown)
    return texts.to_markdown(index=False, disable_numparse=True, colalign=sides) + "\n"


def _texts(table: Table, escaped: Callable[[str], str]) -> pd.DataFrame:
    def texts(row: list[str]) -> list[str]:
        return [escaped(" ".join(text.split())) for text in row]

    return pd.DataFrame(map(texts, table.cells), columns=texts(table.headings), dtype=object)


def _in_latex(text: str) -> str:
    written = unicode_to_latex(text, unknown_char_warning=False).replace("|", r"\textbar{}")
    # After the end of a row, LaTeX would take these for that command's options.
    return "{}" * written.startswith(("[", "*")) + re.sub("-(?=-)", "-{}", written)


def _in_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~^@]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
