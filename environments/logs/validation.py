"""What a log must not hold: a decision twice, an amount outside the pie, partners who disagree."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import ACCEPT, DECISIONS, LINK, OFFER, THRESHOLD
from ...runtime.errors import InputError
from ..games import BUILT_IN
from ..limits import MAX_PLAYERS, MAX_ROUNDS
from .cells import Places, by_value, shown
from .columns import AMOUNTS, check_ids, loose_ids
from .partners import WHEN, links

YES_OR_NO = [name for name, decision in DECISIONS.items() if decision.yes_or_no]
# Amounts that are parts of a pie.
GRADED = [OFFER.name, THRESHOLD.name]
IN_TOKENS = [name for name in DECISIONS if name not in (*YES_OR_NO, *GRADED)]
_COUNTERPARTS = {
    decision.name: game().counterpart(decision).name
    for game in BUILT_IN.values()
    for decision in game().decisions
}


def check_size(log: pd.DataFrame) -> None:
    for what, keys, limit in (
        ("participants", ["session", "participant"], MAX_PLAYERS),
        ("rounds", ["match", "round"], MAX_ROUNDS),
    ):
        if len(log) > limit and log.groupby(keys).ngroups > limit:
            raise InputError(f"The log has more than {limit:,} {what}, the limit. Split it.")


def check_duplicates(log: pd.DataFrame, places: Places) -> None:
    keys = [name for name in (*WHEN, "participant", "decision", "partner") if name in log]
    again = log.duplicated(keys).to_numpy()
    if not again.any():
        return
    codes = log.groupby(keys, dropna=False, sort=False).ngroup().to_numpy()
    first, second = np.flatnonzero(codes == codes[again.argmax()])[:2]
    one, other = log.iloc[first], log.iloc[second]
    differ = [
        f"'{name}'"
        for name in log
        if shown(one[name]) != shown(other[name])
        and name not in ("action", "intended", "others", "payoff")
    ]
    cure = "Remove one of the rows, or import with --repeated first, last or none"
    if differ:
        cure = (
            f"The rows differ in {', '.join(differ[:6])}: if that marks other people or another "
            "match, import with --column session=NAME or --column match=NAME. Else remove one"
        )
    raise InputError(
        f"{places.cell(log.index[second], 'round')}: participant {shown(one.participant)} has "
        f"decided in round {one['round']} already, at {places.row(log.index[first])}. {cure}. "
        f"Duplicated decisions in all: {again.sum():,}."
    )


def check_values(log: pd.DataFrame, places: Places, pie: float = np.inf) -> None:
    """`pie` serves the rows that have none. A DataFrame's may be left to the game."""
    pies = pd.Series(pie, log.index)
    if "pie" in log:
        places.refuse(log.pie <= 0, log.pie, "the pie is {}. Give a positive amount.")
        pies = log.pie.fillna(pie)
    amounts = [log[name] for name in AMOUNTS if name in log]
    if "decision" in log:
        binary, graded = log.decision.isin(YES_OR_NO), log.decision.isin(GRADED)
        for moves in (log[name] for name in ("action", "intended") if name in log):
            places.refuse(
                binary & moves.notna() & (moves != 0) & (moves != 1),
                moves,
                "{} is neither 1 nor 0. Import the file with --yes, or with --missing.",
            )
            amounts.append(moves.where(graded))
            places.refuse(
                log.decision.isin(IN_TOKENS) & (moves < 0),
                moves,
                "{} is below 0. Correct it, or import with --missing if it means unknown.",
            )
    for values in amounts:
        outside = ((values < 0) | (values > pies * (1 + 1e-9))).to_numpy()
        size = float(pies.iloc[outside.argmax()]) if outside.any() else np.inf
        places.refuse(
            outside,
            values,
            f"the responder's amount, {{}}, is outside the pie{f' of {size:g}' * (size < np.inf)}. "
            "Correct it, or import with the right --pie, or with --missing if it means unknown.",
        )
    if "generous" in log and "selfish" in log:
        places.refuse(
            log.generous < log.selfish,
            log.generous,
            "{} is less than the selfish amount. If both are the proposer's, import with "
            "--amounts proposer.",
        )
    if "others" in log:
        places.refuse(
            (log.others < 0) | (log.others > 1) & ~_is(log, *IN_TOKENS),
            log.others,
            "{} is not a share from 0 to 1. Give the share of the others who said yes.",
        )


def _is(log: pd.DataFrame, *decisions: str) -> Any:
    return log.get("decision", pd.Series("", log.index)).isin(decisions).to_numpy()


def check_people(log: pd.DataFrame, places: Places) -> None:
    """For a whole file: one with rows filtered out would fail these."""
    for name in ("session", "participant", "group"):
        if name in log:
            check_ids(log[name], places)
            _check_spelling(log, name, places)
    if ("partner" in log and log.partner.notna().any()) or "group" in log:
        meetings = _Meetings(log, places)
        meetings.check_names()
        meetings.check_accounts()


def _check_spelling(log: pd.DataFrame, name: str, places: Places) -> None:
    """P1 and p1, or 007 and 7, are two only if they appear side by side in some round."""
    ids = pd.Series(log[name].dropna().unique(), dtype="str")
    alike = ids[loose_ids(ids).duplicated(keep=False)]
    if alike.empty:
        return
    rows = log[log[name].isin(alike)]
    loose = loose_ids(rows[name]).rename("loose")
    within = [] if name == "session" else [rows.session]
    turn = ["participant", "match", "round"] if name == "session" else WHEN
    spellings = rows[name].groupby([*within, loose])
    at_once = rows.groupby([*turn, loose])[name].transform("nunique")
    apart = spellings.transform("nunique") > at_once.groupby([*within, loose]).transform("max")
    first = spellings.transform("first")
    wrong = apart & (rows[name] != first)
    if wrong.any():
        problem = f"{{}} may be {shown(first[wrong].iloc[0])}. Spell them alike, or rename one."
        places.refuse(wrong, rows[name], problem)


class _Meetings:
    """Each link, with the row at its other end."""

    def __init__(self, log: pd.DataFrame, places: Places) -> None:
        self.log, self.places = log, places
        self.column = "partner" if "partner" in log and log.partner.notna().any() else "group"
        found = links(log)
        self.row, self.named = found.row.to_numpy(), found.partner
        who, self.ids = pd.factorize(log.participant)
        self.partner = by_value(self.named, lambda ids: pd.Series(self.ids.get_indexer(ids)))
        self.partner = self.partner.to_numpy(dtype=np.int64)
        width = len(self.ids) + 1
        decisions = log.get("decision", pd.Series("", log.index, dtype="str"))
        kind, kinds = pd.factorize(decisions)
        answered = {OFFER.name: ACCEPT.name, ACCEPT.name: OFFER.name}
        counterparts = _COUNTERPARTS | (answered if answered.keys() <= set(kinds) else {})
        facing = kinds.get_indexer([counterparts.get(name, name) for name in kinds])[kind[self.row]]
        when = log.groupby(WHEN, sort=False).ngroup().to_numpy() * (len(kinds) + 1) + 1
        self.turn, turns = pd.factorize((when + kind) * width + who + 1)
        self.who = who[self.row]
        wanted = (when[self.row] + facing) * width + self.partner + 1
        self.their_turn = pd.Index(turns).get_indexer(wanted)
        mine = pd.Index(self.turn[self.row] * width + self.partner + 1)
        self.twice = mine.duplicated() & (self.partner >= 0)
        once = ~mine.duplicated()
        back = mine[once].get_indexer(self.their_turn * width + self.who + 1)
        self.other = np.where(back < 0, -1, self.row[once][back])

    def _refuse(self, wrong: Any, column: str, problem: str, other: Any = None) -> None:
        """`problem` may name {partner} and, given each link's `other` row, {there} and {theirs}."""
        if not wrong.any():
            return
        link, log = wrong.argmax(), self.log
        facts = {"partner": shown(self.named.iloc[link])}
        if other is not None:
            facts["there"] = self.places.row(log.index[other[link]])
            facts["theirs"] = shown(log[column].iloc[other[link]])
        rows = np.bincount(self.row[wrong], minlength=len(log)) > 0
        rows[: self.row[link]] = False
        self.places.refuse(rows, log[column], problem.replace("{}", "{{}}").format(**facts))

    def check_names(self) -> None:
        if self.column == "group":
            return
        log = self.log
        self._refuse(self.partner == self.who, "partner", "{partner} meets themselves. Correct it.")
        self._refuse(self.twice, "partner", "{partner} is met twice in this round. Remove one.")
        strangers = self.named[self.partner < 0].drop_duplicates()
        misspelt = strangers[loose_ids(strangers).isin(loose_ids(pd.Series(self.ids)))]
        self._refuse(
            self.named.isin(misspelt).to_numpy(),
            "partner",
            "{partner} differs from an id only in case, zeros or a full stop. Spell them alike.",
        )
        people = set(self.ids)
        listed = [name for name in strangers if people.issuperset(re.split(r"[,;\s]+", name))]
        self._refuse(
            self.named.isin(listed).to_numpy(),
            "partner",
            "{partner} looks like several partners. Join their ids with |.",
        )
        # With a row per partner, the answering row may just be absent.
        rows_per_turn = np.bincount(self.turn)
        their_row = np.unique(self.turn, return_index=True)[1][self.their_turn]
        silent = (self.their_turn >= 0) & (self.other < 0)
        silent &= log.partner.notna().to_numpy()[their_row]
        # Only one end is asked whether to keep a link.
        silent &= ~_is(log, LINK.name)[self.row]
        disagree = "this row names {partner}, who names {theirs} instead, at {there}."
        if rows_per_turn.max() == 1:
            cure = " Correct one or, if ids restart, import with --column session=NAME."
            self._refuse(silent, "partner", disagree + cure, their_row)

    def check_accounts(self) -> None:
        log, row = self.log, self.row

        def theirs(name: str) -> Any:
            return np.where(self.other < 0, np.nan, log[name].to_numpy()[self.other])

        pairs = _is(log, "accept", "propose")[row]
        for name in (column for column in (*AMOUNTS, "pie") if column in log):
            self._refuse(
                pairs & (np.abs(log[name].to_numpy()[row] - theirs(name)) > 1e-6),
                name,
                "this row has {}, but its partner has {theirs}, at {there}. Correct one.",
                self.other,
            )
        if "offer" in log:
            chosen = np.where(_is(log, OFFER.name)[self.other], theirs("action"), np.nan)
            if all(name in log for name in AMOUNTS):
                gap = theirs("generous") - theirs("selfish")
                division = theirs("selfish") + theirs("action") * gap
                chosen = np.where(np.isnan(chosen), division, chosen)
            self._refuse(
                _is(log, ACCEPT.name)[row] & (np.abs(log.offer.to_numpy()[row] - chosen) > 1e-6),
                "offer",
                "{} is not the division that {partner} chose, at {there}. Correct one.",
                self.other,
            )
        if "others" in log:
            graded = (theirs("action") > 1) & ~_is(log, *IN_TOKENS)[row]
            did = np.where(graded, np.nan, theirs("action"))
            share = np.bincount(row, did)[row] / np.bincount(row)[row]
            self._refuse(
                # Shares are often rounded to two places.
                np.abs(log.others.to_numpy()[row] - share) > 0.0051,
                "others",
                f"this row says that the others did {{}}, but by `{self.column}` they include "
                "{partner}, and their own rows disagree, as at {there}. Correct one, or check "
                f"that `{self.column}` and `session` say who played together."
                + " If `group` is a condition, import with --column diagnosis=group."
                * (self.column == "group"),
                self.other,
            )
