"""Recognising the program that wrote a table, and what its columns mean."""

from dataclasses import dataclass, field

from ...agents.errors import InputError
from ...environments.logs.tables import Table
from .bids import bids_trials, is_bids
from .columns import find_column
from .options import Options
from .otree import is_otree, otree_rounds


@dataclass(frozen=True)
class ExportLayout:
    label: str
    # The log's column, and the layout's name for it. Of two names, the first that the file has.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def defaults(self, table: Table) -> dict[str, str]:
        return {
            target: next((it for it in names if find_column(table, it)), names[-1])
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
        "z-Tree's subjects table",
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
            "round": ("trial", "round", "@order"),
            "action": ("accept",),
            # There, a group is patients or controls, not people who play together.
            "subject_group": ("group",),
        },
    ),
}
HEADER_NAMES = {"onset", "duration", "trial_type", "participant.id_in_session"} | {
    name for layout in LAYOUTS.values() for names in layout.columns.values() for name in names
}


def recognise(table: Table) -> str:
    def has(*names: str) -> bool:
        return all(find_column(table, name) for name in names)

    if has("participant", "round", "action"):
        return "table"
    if is_otree(table):
        return "otree"
    if is_bids(table):
        return "bids"
    if has("id", "period", "choice") and (has("game") or has("supergame")):
        return "stratest"
    return "hbayesdm" if has("subjID", "offer", "accept") else "table"


def long_tables(table: Table, layout: str, options: Options, notes: list[str]) -> list[Table]:
    """The table as one or more with a row per decision."""
    if layout == "otree":
        return otree_rounds(table, options, notes)
    if options.app:
        raise InputError(f"{table.source} is not oTree's export. Leave --app out.")
    if layout == "bids":
        bids_trials(table, options)
    if layout == "stratest":
        _ask_about_input(table, options)
    return [table]


def _ask_about_input(table: Table, options: Options) -> None:
    """stratEst's `input` joins the previous round's two moves, as in cd."""
    column = find_column(table, "input")
    named = ("others", "other.choice", "other_choice", "last.other", "last_other", "last_others")
    if not column or any(it in options.columns or find_column(table, it) for it in named):
        return
    raise InputError(
        f"{table.source}, column '{column}': stratEst lets its users choose what this holds. If "
        f"cd means that I cooperated and the other defected, add --column 'last_action={column}"
        f"~^([cd])[cd]$' --column 'last_others={column}~^[cd]([cd])$'. To ignore it, add "
        "--column others=."
    )
