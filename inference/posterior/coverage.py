"""What a log covered, so that a what-if can say when it goes beyond that."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...environments.games import Ultimatum
from ...environments.logs.replay import Replay
from ..likelihood.preparing import PERSON
from ..model.formulas import text_of

if TYPE_CHECKING:
    from .players import FitPlayers


def populations_in_use(players: "FitPlayers") -> Iterator[tuple[str, Any]]:
    """For each population that supplies players, words that name it, and the rows behind them.

    Those are the donors' scored rows that have each category in `given`, if there are any.
    """
    model, sample = players.model, players.model.sample
    for number in np.unique(sample.population[players.donors]):
        donors = players.donors[sample.population[players.donors] == number]
        rows = np.isin(sample.person, donors)
        rows = rows & model.scored if model.scored[rows].any() else rows
        named = {model.by: model.populations[number]} if model.by else {}
        for name in given_categories(players):
            if (held := rows & (sample.frame[name] == players.given[name]).to_numpy()).any():
                rows, named = held, named | {name: text_of(players.given[name])}
        words = " and ".join(f"{name} = {value}" for name, value in named.items())
        yield " for the listed people" * players.listed + f" where {words}" * bool(words), rows


def given_categories(players: "FitPlayers") -> list[str]:
    """The covariates in `given` that name a condition of the log, and not a point on a scale."""
    model = players.model
    measured = {
        name
        for terms in (line.formula.common for line in model.linear)
        for name in {*terms.variables} & players.follows.keys() - terms.coded
        if model.sample.frame[name].nunique() > 2
        or players.given.get(name) not in model.sample.frame[name].to_numpy()
    }
    return [name for name in players.given if name not in measured and name != model.by]


def coverage_of(replay: Replay, scored: Any) -> dict[str, Any]:
    log, situation, game = replay.log[scored], replay.situation, replay.game

    def span(*fields: Any) -> list[float] | None:
        values = np.ravel([np.broadcast_to(field, len(scored))[scored] for field in fields])
        known = values[~np.isnan(values)]
        return [float(known.min()), float(known.max())] if len(known) else None

    met = next(iter(log.filter(["partner", "group"]).dropna(axis=1, how="all")), None)
    stimuli = replay.decision.stimuli if isinstance(game, Ultimatum) else ()
    offered = stimuli[0].fields if stimuli else ()
    flipped = (np.abs(replay.intended - replay.action) > 0)[scored].any()
    return {
        "participants": len(log[PERSON].drop_duplicates()),
        "rounds": int(log.groupby([*PERSON, "match"])["round"].nunique().max()),
        "matches": int(log.groupby(PERSON)["match"].nunique().max()),
        "offers": span(*(situation[name] for name in offered if name in situation)),
        "choice_sets": sorted(map(str, set(replay.choice_set[scored]) - {None})) if offered else [],
        "coplayers": span(_coplayers(replay)) if met or game.coplayers else None,
        # A log can show flipped moves without saying how likely they were.
        "noise": None if flipped and not np.any(replay.noise) else span(replay.noise),
        "partners_change": _partners_change(log, met) if met else None,
        "moves": game.moves,
        "memory": game.memory,
        "payoffs_known": not replay.experiment.unknown,
    }


def _coplayers(replay: Replay) -> Any:
    """How many others each row's maker met in that round."""
    met = pd.Series(np.broadcast_to(replay.situation.coplayers, len(replay.log)))
    rounds = met.groupby([replay.log[name] for name in (*PERSON, "match", "round")])
    return rounds.transform("sum").where(met.notna()).to_numpy()


def _partners_change(log: pd.DataFrame, met: str) -> bool:
    named = log[[*PERSON, "match", "round"]].assign(met=log[met].str.split("|")).explode("met")
    match = [*PERSON, "match"]
    at_once = named.groupby([*match, "round"]).met.nunique().groupby(match).max()
    return bool((named.groupby(match).met.nunique() > at_once).any())
