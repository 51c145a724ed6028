"""Games of two roles: whose row holds the offer or the amount sent, and whose the answer."""

import pandas as pd

from ...agents.decisions import ACCEPT, OFFER, RETURN, SEND
from ...environments.logs.cells import is_unknown, lower, to_numbers
from ...environments.logs.partners import WHEN
from ...environments.logs.tables import TextTable
from ...runtime.errors import InputError
from .columns import decision_sources, field_name
from .options import Options
from .reading import Reading

# A column that marks the rows of those who move first, until the decisions are named.
FIRST = "@first"
_ANY_OF_TRUST = (None, SEND.name, RETURN.name)
_OF_TRUST = {"investor": True, "trustor": True, "truster": True, "trustee": False}
_MOVES_FIRST = _OF_TRUST | {
    "proposer": True, "sender": True,
    "responder": False, "receiver": False, "recipient": False, "returner": False,
}  # fmt: skip


def names_roles(cells: pd.Series) -> bool:
    return lower(cells.astype("str")).isin(_MOVES_FIRST).all()


def _named_roles(cells: pd.DataFrame) -> pd.Series | None:
    for name in sorted(cells, key=lambda name: name != "decision"):
        if field_name(name) in ("decision", "role") and names_roles(cells[name]):
            return lower(cells[name].astype("str"))
    return None


def ask_about_roles(log: pd.DataFrame, reading: Reading) -> None:
    """A DataFrame with the rows of both roles would pass for one of twice the responders."""
    if "offer" not in log or {"decision", "generous"} & set(log):
        return
    if (roles := _named_roles(log)) is not None:
        both = roles.map(_MOVES_FIRST).any()
    else:
        both = not (reading.is_log or "roles" in reading.options.confirm or _pairs(log) is None)
    if both:
        raise InputError("The table seems to have proposers' rows too. Read it with import_log.")


def _in_two_columns(options: Options) -> bool:
    return decision_sources(options).keys() == {SEND.name, RETURN.name}


def participant_moves_first(table: TextTable, options: Options) -> bool | None:
    """In a row for a pair: yes, unless the header calls them otherwise. None without roles."""
    if "others" in table.cells or not ("offer" in table.cells or _in_two_columns(options)):
        return None
    header = field_name(table.headers.get("participant", ""))
    return next((first for role, first in _MOVES_FIRST.items() if role in header), True)


def with_roles(cells: pd.DataFrame, reading: Reading) -> tuple[pd.DataFrame, pd.Series | None]:
    """The cells with each role's decision, and the rows of proposers, which `as_offers` takes."""
    roles = _named_roles(cells)
    told = cells.pop(FIRST).eq(True) if FIRST in cells else None
    first = told if told is not None or roles is None else roles.map(_MOVES_FIRST).astype(bool)
    open_to_roles = "decision" not in cells or names_roles(cells.decision)
    if reading.options.first_mover and (told is None or told.nunique() == 1):
        raise InputError("--first-mover must fit some rows, and not all. Check its value.")
    if told is not None and (pairs := _pairs(cells)) is not None:
        reading.places.refuse(
            (cells.participant.groupby(pairs).transform("nunique") == 2)
            & (told.groupby(pairs).transform("nunique") == 1),
            cells.participant,
            "--first-mover gives {} and their partner the same role. Correct its column.",
        )
    if _in_two_columns(reading.options):
        return _own_moves(cells, first, reading), None
    if "offer" in cells and "generous" not in cells:
        if open_to_roles or (cells.decision == ACCEPT.name).all():
            return _offers_and_answers(cells, first, reading)
    elif first is not None and open_to_roles and reading.options.decision in _ANY_OF_TRUST:
        of_trust = reading.game is not None and reading.game.decisions[0].name == SEND.name
        if of_trust or (roles is not None and roles.isin(_OF_TRUST).any()):
            reading.steps.append("An investor's move is `send`, and a trustee's `return`.")
            return cells.assign(decision=first.map({True: SEND.name, False: RETURN.name})), None
    if told is not None:
        raise InputError(
            "--first-mover is for a table of both roles. Add --column offer=NAME, or --column "
            "send=NAME --column return=NAME, or --game trust. Or leave it out."
        )
    return cells, None


def _own_moves(cells: pd.DataFrame, first: pd.Series | None, reading: Reading) -> pd.DataFrame:
    """Of each row's amounts sent and returned, the one that its participant chose."""
    sends = cells.decision == SEND.name
    if first is None and "roles" in reading.options.confirm:
        return cells
    if first is None:
        turns = _keys(cells, "participant")
        sent, returned = (
            (rows & ~is_unknown(cells.action)).groupby(turns, dropna=False).transform("any")
            for rows in (sends, ~sends)
        )
        first = _shown_by_moves(cells, sent, returned, reading)
    reading.steps.append("An investor's move is `send`, and a trustee's `return`.")
    return cells[sends == first.reindex(cells.index)]


def _offers_and_answers(
    cells: pd.DataFrame, first: pd.Series | None, reading: Reading
) -> tuple[pd.DataFrame, pd.Series | None]:
    pairs = _pairs(cells)
    if first is None:
        if pairs is None or reading.is_log or "roles" in reading.options.confirm:
            return cells, None
        first = _shown_by_moves(cells, ~is_unknown(cells.offer), ~is_unknown(cells.action), reading)
    cells = cells.assign(decision=ACCEPT.name)
    if pairs is not None and (first.groupby(pairs).nunique() == 2).any():
        # The other role's variable is a copy, is empty, or has the 0 that z-Tree starts with.
        cells["action"] = cells.action.mask(first.reindex(cells.index, fill_value=True))
        if not (to_numbers(cells.offer[first.index[~first]]) > 0).any():
            offers = cells.offer[first.index[first]].reindex(cells.index)
            cells["offer"] = offers.groupby(pairs).transform("first")
    return cells.loc[first.index], first


def _keys(cells: pd.DataFrame, who: str) -> list[pd.Series]:
    return [cells[name] for name in (*WHEN, who) if name in cells]


def _pairs(cells: pd.DataFrame) -> pd.Series | None:
    """A number for each pair in each round, if the rows are those of both its members."""
    if "partner" in cells:
        ends = cells[["participant", "partner"]].fillna("")
        keys = [*_keys(cells, ""), ends.min(axis=1), ends.max(axis=1)]
    elif "group" in cells:
        keys = _keys(cells, "group")
    else:
        return None
    groups = cells.participant.groupby(keys, dropna=False)
    sizes = groups.nunique()
    return groups.ngroup() if sizes.max() == 2 <= sizes.median() else None


def _shown_by_moves(
    cells: pd.DataFrame, opened: pd.Series, answered: pd.Series, reading: Reading
) -> pd.Series:
    """Who moved first, where the empty cells show it. Rows that nothing settles are left out."""
    pairs, both = _pairs(cells), (opened & answered).any()
    answers = pd.Series(0, cells.index)
    if pairs is not None:
        answers = cells.participant.where(answered).groupby(pairs).transform("nunique")
    if both and (pairs is None or answers.max() > 1):
        raise InputError(
            "The rows hold the moves of both roles. Whose are the proposers' or investors'? Say so "
            "as in --first-mover id_in_group=1. If all moves are their own rows' participants', "
            "add --confirm roles."
        )
    first = pd.Series(1.0, cells.index).where(opened & ~both | (answers == 1)).mask(answered, 0)
    people = [cells[name] for name in ("session", "participant") if name in cells]
    own = first.groupby(people, dropna=False)
    first = first.fillna(own.transform("max").where(own.transform("nunique") == 1))
    reading.places.leave_out(cells.index[first.isna()], "with no move to show the role")
    return first.dropna() == 1


def as_offers(cells: pd.DataFrame, proposers: pd.Series) -> None:
    """A proposer's move is the offer, and an answer in their row is what the other did."""
    if (answers := cells.action.where(proposers, cells.get("others"))).notna().any():
        cells["others"] = answers
    cells["action"] = cells.action.mask(proposers, cells.offer)
    cells["offer"] = cells.offer.mask(proposers)
    cells["decision"] = cells.decision.mask(proposers, OFFER.name)
