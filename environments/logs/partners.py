"""Who met whom in a log, from its `partner` and `group` columns."""

import numpy as np
import pandas as pd

from ...agents.decisions import CONTRIBUTE
from ...runtime.errors import InputError
from ..limits import MAX_LINKS

WHEN = ["session", "match", "round"]
# Stands, with a number, for a co-player who must have been there but whom the log lacks.
ABSENT = "?absent"


def links(log: pd.DataFrame) -> pd.DataFrame:
    """Each row's position, with each of its partners: those named, or else its group's members."""
    rows = log.reset_index(drop=True)
    named = rows.get("partner", pd.Series(None, rows.index, dtype="str"))
    codes, lists = pd.factorize(named)
    partners = pd.Series(lists, dtype="str").str.split("|", regex=False).explode().astype("str")
    found = pd.DataFrame({"row": rows.index, "list": codes})
    found = found.join(partners.rename("partner"), on="list", how="inner")[["row", "partner"]]
    if "group" not in rows or not (unnamed := named.isna() & rows.group.notna()).any():
        return found
    grouped = _group_links(rows[rows.group.notna()])
    found = pd.concat([found, grouped[unnamed.to_numpy()[grouped.row]]])
    return found.sort_values("row", kind="stable")


def _group_links(rows: pd.DataFrame) -> pd.DataFrame:
    """Where nobody changes group in a match, a member without a row in some round is still one."""
    people = rows.groupby(["session", "match", "participant"], sort=False)
    groups = people.group.transform("nunique")
    stable = groups.groupby([rows.session, rows.match], sort=False).transform("max") == 1
    keys = [rows.session, rows.match, rows["round"].mask(stable, 0), rows.group]
    seats = rows[["participant"]].assign(table=rows.groupby(keys, sort=False).ngroup())
    members = seats.drop_duplicates().rename(columns={"participant": "partner"})
    sizes = members.table.value_counts()
    if (seats.table.map(sizes) - 1).sum() > 2 * MAX_LINKS:
        raise InputError(
            f"Groups of up to {sizes.max():,} make more than {MAX_LINKS:,} links, the limit. If "
            "`group` is a condition and not who played together, import with "
            "--column condition=group."
        )
    met = seats.reset_index(names="row").merge(members, on="table")
    return met.loc[met.participant != met.partner, ["row", "partner"]]


def with_partners(log: pd.DataFrame) -> pd.DataFrame:
    """The log with every partner that it implies written out, so that dropping rows loses none."""
    if "partner" in log and log.partner.notna().all() or not {"partner", "group"} & set(log):
        return log
    rows = log.reset_index(drop=True)
    named = rows.get("partner", pd.Series(None, rows.index, dtype="str"))
    if "group" in rows:
        found = links(rows)
        grouped = found[named.isna().to_numpy()[found.row]]
        named = named.fillna(_joined(_facing(rows, grouped), rows))
    # Someone who meets one partner throughout a match met them where the cell is empty too.
    matches = named.groupby([rows.session, rows.participant, rows.match], sort=False)
    turn = [name for name in (*WHEN, "participant", "decision") if name in rows]
    sole = (matches.transform("nunique") == 1) & ~rows.duplicated(turn, keep=False)
    named = named.fillna(matches.transform("first").where(sole))
    return log.assign(partner=named.astype("str").array)


def _facing(rows: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """With fixed roles, only the group's members in the other role are partners."""
    if "decision" not in rows or rows.decision.nunique() == 1:
        return found
    roles = rows.groupby(["session", "match", "participant"]).decision.agg(["first", "nunique"])
    mine = rows.iloc[found.row]
    theirs = roles.reindex(pd.MultiIndex.from_arrays([mine.session, mine.match, found.partner]))
    one_role = (theirs["nunique"] == 1).to_numpy()
    same = one_role & (theirs["first"].to_numpy() == mine.decision.to_numpy())
    # Everyone contributes, whether or not they ever give a point.
    return found[~same | (mine.decision == CONTRIBUTE.name).to_numpy()]


def _joined(found: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Each row's ids. A group that falls short of its usual size in a round lacks someone."""
    joined = (found.partner + "|").groupby(found.row.to_numpy()).sum().str[:-1]
    counts = found.groupby("row").size()
    person = [rows[name].to_numpy()[counts.index] for name in ("session", "match", "participant")]
    return padded(joined, counts.groupby(person).transform("median") // 1).reindex(rows.index)


def padded(partners: pd.Series, count: pd.Series | int) -> pd.Series:
    """Lists of partners, made up to `count` with absent ones."""
    lacking = (count - partners.str.count(r"\|") - 1).fillna(0)
    for number in np.arange(lacking.max() if len(lacking) else 0):
        partners = partners.mask(lacking > number, partners + f"|{ABSENT}{number + 1:.0f}")
    return partners
