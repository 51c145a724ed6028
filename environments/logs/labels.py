"""Value labels, as Stata, SPSS and R have them: a label decorates a number."""

from collections.abc import Collection, Sequence

import pandas as pd

from .cells import FULL_WORDS, is_unknown, lower
from .columns import COUNTS, MOVES, NUMBERS, FilePlaces, stack
from .tables import TextTable, name_key
from .validation import YES_OR_NO

_MOVES = (*MOVES, "last_action", "last_others")
_QUANTITIES = (*COUNTS, *NUMBERS, "endowment", "linked", "seat")


def levels(numbers: pd.Series, labels: pd.Series) -> pd.Series:
    """The labels, if every number has one of its own. Otherwise the numbers."""
    labels = labels.where(numbers.notna())
    whole = labels.count() == numbers.count() and labels.nunique() == numbers.nunique()
    return labels.rename(numbers.name) if whole else numbers


def _labels(tables: Sequence[TextTable], name: str, rows: pd.Index) -> pd.Series:
    return stack([table.labels_of(name) for table in tables]).reindex(rows)


def with_labels(
    cells: pd.DataFrame,
    tables: Sequence[TextTable],
    quantities: Collection[str] = (),
    told: Collection[str] = (),
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """The stacked tables, with labels where they name levels, or say which move is which.

    `quantities` stay numbers, whatever their labels. `told` are the values given as yes or no.
    """
    if all(table.labels.empty for table in tables):
        return cells
    cells = cells.copy(deep=False)
    for name in cells.columns.difference([*_MOVES, *quantities]):
        numbers, labels = cells[name], _labels(tables, name, cells.index)
        if name_key(name) not in _QUANTITIES:
            cells[name] = levels(numbers, labels)
        unused = labels[labels.notna() & numbers.notna() & (cells[name] == numbers)]
        if len(unused) and notes is not None:
            pairs = dict(zip(numbers[unused.index], unused, strict=True))
            listed = ", ".join(f"{number} is '{pairs[number]}'" for number in list(pairs)[:3])
            notes.append(f"'{name}' keeps its numbers, of which {listed}.")
    if "action" in quantities:
        return cells
    rows = cells.index[cells.decision.isin(YES_OR_NO)] if "decision" in cells else cells.index
    of_action = dict(zip(cells.action[rows], _labels(tables, "action", rows), strict=True))
    for name in cells.columns.intersection(_MOVES):
        numbers, labels = cells[name][rows], _labels(tables, name, rows)
        labels = labels if labels.notna().any() else numbers.map(of_action).astype("str")
        # A move that is labelled "none" was made.
        named = labels.mask(is_unknown(labels), numbers.where(labels.notna()))
        words = lower(labels).where(numbers.notna())
        if words.isin([value.lower() for value in told]).any():
            cells.loc[rows, name] = named.where(numbers.notna()).fillna(numbers)
        elif not told and (numbers.nunique() <= 2 or words.isin(FULL_WORDS).any()):
            cells.loc[rows, name] = levels(numbers, named)
    return cells


def check_labels(log: pd.DataFrame, places: FilePlaces) -> None:
    """Refuse moves that were read by their numbers, and whose labels say the opposite."""
    if all(table.labels.empty for table in places.tables):
        return
    for name in log.columns.intersection(MOVES):
        labels = _labels(places.tables, name, log.index).rename(name)
        places.refuse(
            lower(labels).map(FULL_WORDS).astype(float) == 1 - log[name],
            labels,
            "this move is labelled {}, and would be read as the opposite. Import with the right "
            "--yes, or correct the label.",
        )
