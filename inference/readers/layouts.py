"""Recognising the program that wrote a table, and what its columns mean."""

from dataclasses import dataclass, field

from ...environments.logs.cells import to_numbers
from ...environments.logs.tables import TextTable, name_key
from ...runtime.errors import InputError
from .bids import bids_trials, is_behavioural, is_bids
from .columns import (
    decision_sources,
    find_column,
    given_sources,
    has_column,
    kept_rows,
    target_name,
)
from .options import Options
from .otree import is_otree, otree_rounds
from .qualtrics import is_qualtrics, qualtrics_responses
from .reading import Reading
from .shapes import patterns, split_columns

# hBayesDM's rounds, where the file's own numbers start again.
_ROW_ORDER = "row_order"


def _find_loosely(table: TextTable, name: str) -> str | None:
    bare = {name_key(column).replace("_", ""): column for column in table.cells}
    return find_column(table, name) or bare.get(name_key(name).replace("_", ""))


@dataclass(frozen=True)
class ExportLayout:
    label: str
    # The log's column, and the layout's name for it. Of two names, the first that the file has.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ignores_underscores: bool = False

    def defaults(self, table: TextTable) -> dict[str, str]:
        find = _find_loosely if self.ignores_underscores else find_column
        return {
            target: next(filter(None, (find(table, name) for name in names)), names[-1])
            for target, names in self.columns.items()
        }


LAYOUTS = {
    "table": ExportLayout("a table"),
    "otree": ExportLayout(
        "oTree's export",
        {
            "session": ("session.code", "session.label"),
            "participant": ("participant.code",),
            "round": ("subsession.round_number",),
            "group": ("group.id_in_subsession",),
        },
    ),
    "ztree": ExportLayout(
        "z-Tree's output",
        {
            "participant": ("Subject",),
            "match": ("ztree_treatment",),
            "round": ("Period",),
            "payoff": ("Profit",),
        },
    ),
    "bids": ExportLayout("BIDS events", {"round": ("round", "@order")}),
    "stratest": ExportLayout(
        "stratEst's layout",
        {
            "participant": ("id",),
            "match": ("game", "supergame"),
            "round": ("period",),
            "action": ("choice",),
            "others": ("other.choice", "other_choice"),
            "last_action": ("last.choice", "last_choice"),
            "last_others": ("last.other", "last_other"),
        },
    ),
    "hbayesdm": ExportLayout(
        "hBayesDM's layout",
        {
            "participant": ("subjID",),
            "round": (_ROW_ORDER, "trial", "round", "@order"),
            "offer": ("offer",),
            "action": ("accept",),
            # There, a group is patients or controls, not people who play together.
            "subject_group": ("group",),
        },
        ignores_underscores=True,
    ),
    "qualtrics": ExportLayout("Qualtrics' export", {"participant": ("ResponseId", "Response ID")}),
}
HEADER_NAMES = {"onset", "duration", "trial_type", "participant.id_in_session", "subj_id"} | {
    name for layout in LAYOUTS.values() for names in layout.columns.values() for name in names
}


def recognise(table: TextTable, options: Options) -> str:
    def has(*names: str) -> bool:
        return all(has_column(table, name) for name in names)

    if is_qualtrics(table):
        return "qualtrics"
    if has("participant", "round", "action"):
        return "table"
    if is_otree(table):
        return "otree"
    # Looser signs count only where nothing else says who the participants are.
    named = {*given_sources(options), *map(target_name, options.constants)}
    unnamed = "participant" not in named and not has("participant")
    if is_bids(table) or (unnamed and is_behavioural(table.path)):
        return "bids"
    if has("id", "period", "choice") and (has("game") or has("supergame")):
        return "stratest"
    find = _find_loosely if unnamed else find_column
    if all(find(table, column) for column in ("subjID", "offer", "accept")):
        return "hbayesdm"
    return "table"


def check_layout_options(layout: str, source: str, options: Options) -> None:
    """Refuse an option that belongs to another layout."""
    only_demos = set(options.include) == {"demos"}
    for flag, given, owners in (
        ("--app", options.app, ["otree"]),
        ("--include", options.include, ["otree", *["qualtrics"] * only_demos]),
        ("--table", options.table, ["ztree"]),
        ("--order", options.order, ["bids"]),
        ("{round}", "{round" in "".join(patterns(options)), ["table", "qualtrics"]),
    ):
        if given and layout not in owners:
            labels = " or ".join(LAYOUTS[owner].label for owner in owners)
            raise InputError(f"{source} is not {labels}. Leave {flag} out.")


def lengthen(table: TextTable, reading: Reading) -> None:
    """Give the table a row for each decision."""
    layout, options = reading.layout, reading.options
    if layout == "otree":
        otree_rounds(table, options, reading.steps)
    if layout == "bids":
        bids_trials(table, options)
    if layout == "stratest":
        _ask_about_input(table, options)
    if layout == "hbayesdm":
        _number_restarts(table, options, reading.steps)
    if layout == "qualtrics":
        qualtrics_responses(table, "demos" in options.include)
    if patterns(options) or decision_sources(options):
        split_columns(table, reading)


def _number_restarts(table: TextTable, options: Options, notes: list[str]) -> None:
    """hBayesDM goes by the rows' order, so its files may count trials anew in each block."""
    found = LAYOUTS["hbayesdm"].defaults(table)
    person, trial = (find_column(table, found[column]) for column in ("participant", "round"))
    told = {"participant", "session", "match", "round"} & given_sources(options).keys()
    if told or not person or not trial:
        return
    cells = kept_rows(table, options.keep)
    keys = [person, *filter(None, (find_column(table, column) for column in ("session", "match")))]
    numbers, people = to_numbers(cells[trial]), [cells[key] for key in keys]
    cells = cells[numbers.notna()]
    block = (numbers.groupby(people).diff() < 0).groupby(people).cumsum()
    again = cells.duplicated([*keys, trial]).groupby(people).transform("any").eq(True)
    blocks = cells[again].groupby([*keys, block])[trial]
    # A trial twice in a row, or a block of one, is more likely a row that was pasted twice.
    whole = ((blocks.nunique() == blocks.size()) & (blocks.size() > 1)).all()
    if whole and again.any():
        order = cells.groupby(keys).cumcount() + 1
        table.cells[_ROW_ORDER] = order.astype("str")
        notes.append(f"'{trial}' starts again, so rounds follow the rows' order, as in hBayesDM.")


def _ask_about_input(table: TextTable, options: Options) -> None:
    """stratEst's `input` joins the previous round's two moves, as in cd."""
    column = find_column(table, "input")
    named = ("others", "other.choice", "other_choice", "last.other", "last_other", "last_others")
    if not column or any(name in options.columns or find_column(table, name) for name in named):
        return
    raise InputError(
        f"{table.source}, column '{column}': stratEst lets its users choose what this holds. If "
        f"cd means that I cooperated and the other defected, add --column 'last_action={column}"
        f"~^([cd])[cd]$' --column 'last_others={column}~^[cd]([cd])$'. To ignore it, add "
        "--column others=."
    )
