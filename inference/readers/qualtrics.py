"""Qualtrics' export: a row per response, under three header rows, or two in a workbook."""

import pandas as pd

from ...environments.logs.tables import TextTable
from .columns import among, find_column


def _header_rows(table: TextTable) -> int:
    """How many rows below the columns' names describe them."""
    top = table.cells.head(2)
    for count in (2, 1):
        if len(top) >= count and top.iloc[count - 1].astype("str").str.contains("ImportId").any():
            return count
    ids = find_column(table, "ResponseId")
    return int(bool(ids) and among(top[ids].head(1), ["Response ID"]).any())


def is_qualtrics(table: TextTable) -> bool:
    return _header_rows(table) > 0


def qualtrics_responses(table: TextTable, keep_previews: bool) -> None:
    below_names = pd.RangeIndex(len(table.cells)) < _header_rows(table)
    table.leave_out(below_names, "Qualtrics' description of the columns")
    trials = {
        "Status": ["Survey Preview", "Survey Test", "1", "2"],
        "DistributionChannel": ["preview", "test"],
    }
    for name, values in trials.items():
        if not keep_previews and (column := find_column(table, name)):
            reason = "of previews and tests (--include demos keeps them)"
            table.leave_out(among(table.cells[column], values), reason)
