"""What experiment programs leave in their files: supergames, timeouts, unplayed rounds, zeros."""

import re

import pandas as pd

from ...environments.logs.columns import COLUMNS, MOVES
from ...environments.logs.partners import with_partners
from ...environments.logs.tables import name_key
from .account import counted
from .columns import among, field_name, given_sources
from .reading import Reading

_LATE = r"time[d_]*out|missed|no_?resp(onse)?|too_?(slow|late)|auto_?(submit(ted)?|play(ed)?)"
_OWN_TIMEOUT = re.compile(
    rf"((is|was|has|did|decision|choice)_?)?({_LATE})(_?(happened|occurred|flag|trial|decision))?"
)
_NOT_OWN = re.compile("partner|other|opp|prev|last")
_NUMBER = "(_?(number|num|no|nr|id|index))?"
_SUPERGAME = re.compile(f"(super_?game|sg){_NUMBER}")
_MATCH = re.compile(f"(match|game|interaction|sequence|cycle){_NUMBER}")
_PERSON = ["session", "participant"]


def with_supergames(log: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A column that counts supergames is the match, and rounds count within it."""
    name = None if reading.states("match") else _supergame_column(log, reading)
    counts_on = reading.layout == "otree" and "round" not in given_sources(reading.options)
    if name is None and not (counts_on and reading.states("match")):
        return log
    match = log["match" if name is None else name].astype("int64")
    # Where pairs start their matches at different times, a group's number no longer finds them.
    together = (match.groupby([log.session, log["round"]]).nunique() == 1).all()
    keys = [log.session, match] if together else [log.session, match, log.participant]
    start = log["round"].groupby(keys).transform("min")
    name = name or reading.sources.get("match", "match")
    reading.notes.append(f"Each value of '{name}' is a match, whose rounds count from 1.")
    log = log if together else with_partners(log)
    return log.assign(match=match, round=log["round"] - start + 1)


def _supergame_column(log: pd.DataFrame, reading: Reading) -> str | None:
    """One that goes up by one now and then, and whose name says that it counts games."""
    unclear = []
    for name in log.select_dtypes("number").columns.difference(COLUMNS, sort=False):
        bare = name_key(name).rpartition(".")[2]
        named = _SUPERGAME.fullmatch(bare) or (
            reading.layout in ("otree", "ztree") and _MATCH.fullmatch(bare)
        )
        if (named or "subsession." in name_key(name)) and (log[name] % 1 == 0).all():
            rows = log[[*_PERSON, "round", name]].sort_values("round", kind="stable")
            if set(rows.groupby(_PERSON)[name].diff().dropna()) == {0, 1}:
                if named:
                    return name
                unclear.append(name)
    if unclear:
        reading.ask(
            f"Does '{unclear[0]}' count supergames? If play began anew with each, add --column "
            f"match={unclear[0]}. If all rounds are one match, add --set match=1."
        )
    return None


def timeouts(log: pd.DataFrame, reading: Reading) -> pd.Series:
    """The rows in which the program moved for someone, by the file's own flags."""
    options, missed = reading.options, pd.Series(False, log.index)
    told = set(map(field_name, options.missed_where))
    for name in log.columns.difference(COLUMNS, sort=False):
        key = name_key(name)
        is_flag = re.search(f"{_LATE}|dropout", key) and not _NOT_OWN.search(key)
        if not is_flag or field_name(key) in told:
            continue
        values = log[name].astype("str")
        flagged = among(values, ["1", "true", "yes"])
        count = log.action[flagged].count()
        if not count or not (flagged | among(values, ["0", "false", "no", ""])).all():
            continue
        if _OWN_TIMEOUT.fullmatch(key.removeprefix("player.")):
            reading.notes.append(f"'{name}' marks {counted(count, 'move')} as missed.")
            missed |= flagged
        elif "moves" not in options.confirm:
            reading.ask(
                f"'{name}' may be a flag for timeouts, and is set in {counted(count, 'row')} with "
                f"a move. If the program made those, import with --missed-where {name}=1. If "
                "people did, add --confirm moves."
            )
    return missed


def without_unplayed(log: pd.DataFrame, missed: pd.Series, reading: Reading) -> pd.DataFrame:
    """Programs keep room for the longest match. What follows the last move was not played."""
    played = log[log.columns.intersection([*MOVES, "offer"])].notna().any(axis=1) | missed
    if played.all() or not played.any() or reading.layout == "bids":
        return log
    keys = [log.session, log.match]
    if "group" in log and (log.groupby([*_PERSON, "match"]).group.nunique() == 1).all():
        keys.append(log.group.fillna(""))
    last = log["round"].where(played).groupby(keys).transform("max")
    unplayed = ~(log["round"] <= last)
    if reading.layout != "otree":
        # One person, or one round, may simply have been missed.
        unplayed &= log.participant.groupby(keys).transform("nunique") > 1
        unplayed &= log["round"].where(unplayed).groupby(keys).transform("nunique") > 1
    if unplayed.any():
        reading.places.leave_out(log.index[unplayed], "in a round that nobody played")
        reading.notes.append(
            f"{counted(unplayed.sum(), 'row')} after the last move of a match are no trials."
        )
    return log[~unplayed]


def without_unset_payoffs(log: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """oTree and z-Tree write 0 for a payoff that the experiment never set."""
    name = reading.sources.get("payoff")
    told = "payoff" in given_sources(reading.options)
    if reading.layout not in ("otree", "ztree") or not name or told or log.payoff.isna().all():
        return log
    paid = log.payoff.fillna(0) != 0
    people = paid.groupby([log.session, log.participant])
    # A short match may well pay nobody, but z-Tree's matches are treatments of their own.
    by_treatment = reading.sources.get("match") == "ztree_treatment"
    unset = ~paid.groupby([log.session, *[log.match] * by_treatment]).transform("any")
    where = "throughout" + " some sessions or treatments" * (not unset.all())
    if people.sum().max() == 1 and people.size().median() >= 4:
        unset, where = unset | True, "in all but one round of each participant"
    if unset.any():
        reading.notes.append(
            f"'{name}' is 0 {where}, so those are not taken as the rounds' payoffs. "
            f"--column payoff={name} keeps them."
        )
    return log.drop(columns="payoff") if unset.all() else log.assign(payoff=log.payoff.mask(unset))
