"""What experiment programs leave in their files: unset payoffs, timeouts and supergames."""

import re
from collections.abc import Iterator, Mapping

import pandas as pd

from ...environments.logs.columns import COLUMNS
from ...environments.logs.tables import name_key
from .account import counted
from .columns import among, field_name, given_sources
from .options import Options

_TIMEOUT = re.compile(r"time[d_]*out|missed|no_?resp|too_?(slow|late)|auto_?(submit|play)|dropout")
_SUPERGAME = re.compile(r"(super_?game|sg)(_?(number|num|no|nr|id|index))?")
_MATCH = re.compile(r"(match|game|interaction|sequence|cycle)(_?(number|num|no|nr|id|index))?")


def without_unset_payoffs(
    log: pd.DataFrame, sources: Mapping[str, str], options: Options, doubts: list[str]
) -> pd.DataFrame:
    """oTree and z-Tree write 0 for a payoff that the experiment never set."""
    if "payoff" not in sources or "payoff" in given_sources(options) or log.payoff.isna().all():
        return log
    name, paid = sources["payoff"], log.payoff.fillna(0) != 0
    cure = "Name the column that holds them with --column payoff=NAME, or "
    if not paid.any():
        doubts.append(
            f"'{name}' is 0 throughout, as when it was never set, so the payoffs are taken as "
            f"unknown. {cure}give the game's with --game when you fit."
        )
        return log.drop(columns="payoff")
    cure += "set it aside with --column payoff=."
    people = paid.groupby([log.session, log.participant])
    # A short match may well pay nobody, but z-Tree's matches are treatments of their own.
    parts = [log.session, *([log.match] if sources.get("match") == "ztree_treatment" else [])]
    if (unpaid := ~paid.groupby(parts).transform("any")).any():
        first = log[unpaid].iloc[0]
        where = f"session {first.session}" + f", treatment {first.match}" * (len(parts) > 1)
        doubts.append(f"'{name}' is 0 throughout {where}. Were the payoffs set there? {cure}")
    elif people.sum().max() == 1 and people.size().median() >= 4:
        doubts.append(
            f"'{name}' is 0 in all but one round of each participant, so it may be the payment and "
            f"not the rounds' payoffs. {cure}"
        )
    return log


def find_design_doubts(log: pd.DataFrame, layout: str, options: Options) -> Iterator[str]:
    covariates = [column for column in log if column not in COLUMNS]
    told = set(map(field_name, options.missed_where))
    for name in covariates:
        if _TIMEOUT.search(name_key(name)) and field_name(name) not in told:
            yield from _timeouts(log, name)
    if "match" not in given_sources(options) and log.match.nunique() == 1:
        yield from _supergames(log, covariates, layout)
    elif layout == "otree" and "round" not in given_sources(options):
        starts = log.groupby(["session", "match"])["round"].min()
        if starts.max() > starts.min():
            yield (
                "oTree's rounds count on through the matches, so a later match has no round 1. "
                f"To count within each, add --column round={_restarting(log, covariates, 'match')}."
            )


def _timeouts(log: pd.DataFrame, name: str) -> Iterator[str]:
    values = log[name].dropna().astype("str")
    flagged = among(values, ["1", "true", "yes"])
    count = log.action[flagged.index[flagged]].count()
    if count and (flagged | among(values, ["0", "false", "no"])).all():
        yield (
            f"'{name}' looks like a flag for timeouts, and is set in {counted(count, 'row')} with "
            f"a decision. If the program filled those in, add --missed-where {name}=1."
        )


def _supergames(log: pd.DataFrame, covariates: list[str], layout: str) -> Iterator[str]:
    """A column that goes up by one now and then, and whose name suggests that it counts games."""
    for name in log[covariates].select_dtypes("number"):
        bare = name_key(name).rpartition(".")[2]
        likely = _SUPERGAME.fullmatch(bare) or (
            layout in ("otree", "ztree") and (_MATCH.fullmatch(bare) or "subsession." in name)
        )
        if likely and set(_steps(log, name).dropna()) == {0, 1}:
            yield (
                f"'{name}' looks like the number of a supergame, but all rounds are taken as one "
                f"match. If play began anew with each, add --column match={name} "
                f"--column round={_restarting(log, covariates, name)}."
            )
            return


def _steps(log: pd.DataFrame, name: str) -> pd.Series:
    rows = log[list({"session", "participant", "round", name})].sort_values("round", kind="stable")
    return rows.groupby(["session", "participant"])[name].diff()


def _restarting(log: pd.DataFrame, covariates: list[str], match: str) -> str:
    """The source of the rounds within a match: a column that counts them, or the rows' order."""
    rounds = log.groupby(["session", "participant", match])["round"].rank("dense")
    numeric = log[covariates].select_dtypes("number")
    return next((column for column in numeric if (log[column] == rounds).all()), "@order")
