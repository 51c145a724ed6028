"""The conditions of a log: their columns, their settings, and what people did in each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...environments.games.play import Play
from ...environments.logs.columns import COLUMNS, MOVES
from ...environments.logs.partners import links
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, unknown
from ..checks.checking import PLACE
from ..checks.design import FLIP
from ..likelihood.preparing import PERSON
from ..model.formulas import is_numeric
from ..posterior.columns import aligned

# What people did, as opposed to what they were dealt.
PLAYED = (*MOVES, "payoff")
# Columns of our own. The spaces keep them apart from the log's.
CONDITION, CELL = "condition left out", "cell of the forecast"


def with_columns(log: pd.DataFrame, sources: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The log with the columns that only other copies of it have."""
    for source in sources:
        if names := [column for column in source if column not in log and column not in COLUMNS]:
            log = pd.concat([log, aligned(source, log, names)], axis=1)
    return log


def check_column(log: pd.DataFrame, name: str, option: str) -> None:
    if name in PLAYED:
        raise InputError(f"{option} {name} would sort the rows by their moves. Name a condition.")
    if name not in log:
        raise unknown("column", name, log.columns, f"in {option}")
    if (gaps := log[name].isna()).any():
        raise InputError(
            f"{option} needs a `{name}` in every row, and {gaps.sum():,} have none. Fill it in, "
            "and see that a --log holds all of the fitted rows."
        )


def check_apart(log: pd.DataFrame, name: str, has_partners: bool) -> None:
    """People who meet must be left out together, or one's moves stay in the other's history."""
    when = ["session", "match", "round"]
    met = links(log)
    mine = log[when].assign(mine=log[name]).iloc[met.row].assign(participant=met.partner.array)
    theirs = log[[*when, "participant"]].assign(theirs=log[name]).drop_duplicates()
    both = mine.merge(theirs, on=[*when, "participant"])
    if (has_partners and name == "participant") or (both.mine != both.theirs).any():
        raise InputError(
            f"People who play each other differ in `{name}`, so a fit would see the moves that "
            "are left out. Leave out a column of whole groups or sessions."
        )


def statistics_of(play: Play) -> dict[str, Any]:
    return {
        name: statistic() + np.zeros(len(play.own))
        for name, statistic in play.game.statistics(play).items()
    }


def hidden(log: pd.DataFrame) -> pd.DataFrame:
    """The log without a trace of its moves. Which of them noise flipped is no such trace."""
    if "intended" in log:
        log = log.assign(**{FLIP: (log["intended"] - log["action"]).abs() > 0})
    return log.drop(columns=list(PLAYED), errors="ignore").assign(action=np.nan)


def marked(log: pd.DataFrame, condition: str | None, by: str | None) -> pd.DataFrame:
    """The log with its rows, conditions and cells numbered.

    A *cell* is the rows of one session that share a condition and a value of `by`.
    """
    log = log.reset_index(drop=True)
    keys = list(dict.fromkeys(filter(None, [condition, by, "session"])))
    numbers = pd.factorize(log[condition], sort=True)[0] if condition else 0
    return log.assign(**{CONDITION: numbers, CELL: log.groupby(keys).ngroup(), PLACE: log.index})


@dataclass(frozen=True)
class Observed:
    """The people's side of a forecast. `rows` and `moves` are indexed by place in the log."""

    # CONDITION, CELL, `value` (of the column that is reported), `session`, `match` and `round`.
    rows: pd.DataFrame
    # A column for each of the game's statistics.
    moves: pd.DataFrame
    # A column for each number that describes the design.
    settings: pd.DataFrame

    @classmethod
    def of(cls, replay: Replay, by: str | None, covariates: Collection[str]) -> "Observed":
        """`replay` is of a `marked` log."""
        log = replay.log
        rows = log[[CONDITION, CELL, "session", "match", "round"]]
        rows = rows.assign(value=log[by] if by else "all")
        # One that needs no move, such as a scripted offer, is part of the design.
        dealt = {stimulus.name for stimulus in replay.decision.stimuli}
        # The agents' efficiency would rest on a placeholder.
        dropped = [*dealt, "efficiency"] if "r" in replay.experiment.unknown else [*dealt]
        moves = pd.DataFrame(statistics_of(replay.play)).drop(columns=dropped, errors="ignore")
        tables = rows, moves, _settings(replay, covariates)
        return cls(*(table.set_axis(log[PLACE].to_numpy()) for table in tables))


def _settings(replay: Replay, covariates: Collection[str]) -> pd.DataFrame:
    log, game, situation = replay.log, replay.game, replay.situation
    names = [*game.setting_fields(), *(stimulus.name for stimulus in replay.decision.stimuli[:1])]
    # A first decision's stimulus is dealt, and a later one's may be somebody's move.
    dealt = {*game.setting_fields(), *game.term_names(replay.decision)}
    known = [name for name in names if name in situation and name in dealt]
    found = {name: situation[name] + np.zeros(len(log)) for name in known}
    if replay.experiment.flips:
        found["noise"] = np.nan_to_num(np.abs(replay.intended - replay.action))
    unread = set(log) - {*COLUMNS, *game.columns().values()}
    for name in sorted(unread & {*covariates, *game.parameters()}):
        if is_numeric(log[name]) and name not in game.given:
            found[name] = log[name].to_numpy(float)
    people, matches = log.groupby(PERSON), log.groupby([*PERSON, "match"])
    found["matches"] = people["match"].transform("nunique")
    played = matches["round"].nunique().groupby(PERSON).mean()
    found["rounds"] = played.reindex(pd.MultiIndex.from_frame(log[PERSON])).to_numpy()
    if not game.stages[-1].rewires:
        turns = pd.Series(replay.play.coplayers).groupby([matches.ngroup(), log["round"]])
        found["coplayers"] = turns.transform("sum", min_count=1)
    return pd.DataFrame(found, dtype=float).replace([np.inf, -np.inf], np.nan).dropna(axis=1)
