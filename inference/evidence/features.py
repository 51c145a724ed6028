"""A design's features, measured alike in a log and in a simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import Fields
from ...environments.design.design import Design
from ...environments.engine.engine import Engine
from ...environments.games.play import Play
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..likelihood.preparing import PERSON
from .families.family import Family

type Features = Mapping[str, float]


def design_features(family: Family, design: Design) -> dict[str, float]:
    # The round holds its plays' fields, so it must outlive the measuring.
    played = next(iter(Engine(design, seed=0)))
    play, matches = next(iter(played.plays.values())), len(design.rounds)
    player = play.ties.player
    whole = {
        "matches": matches,
        "rounds": design.expected_rounds / matches,
        "degree": np.bincount(player, play.coplayers)[player],
        "rewires": float(design.rewires),
    }
    return _measured(family, play, whole).mean().to_dict()


def log_features(family: Family, replay: Replay) -> pd.DataFrame:
    """The features of the rows that begin a person's match, indexed as in `replay.log`."""
    log = replay.log
    person, match = (log.groupby(keys).ngroup() for keys in (PERSON, [*PERSON, "match"]))
    rounds = log["round"].groupby(match).nunique()
    coplayers = pd.Series(replay.situation.coplayers + np.zeros(len(log)))
    whole = {
        "matches": match.groupby(person).transform("nunique").to_numpy(),
        "rounds": rounds.groupby(person.groupby(match).first()).mean().to_numpy()[person],
        "degree": coplayers.groupby([match, log["round"]]).transform("sum", min_count=1).to_numpy(),
        "rewires": float(replay.game.stages[-1].rewires),
    }
    table = _measured(family, replay.play, whole)
    return table[log["round"] == log["round"].groupby(match).transform("min")]


def _measured(family: Family, play: Play, whole: Mapping[str, Any]) -> pd.DataFrame:
    design = Fields(play.situation_fields() | dict(whole), "situation field")
    table = pd.DataFrame(index=range(len(play.own)))
    for feature in family.features:
        try:
            with np.errstate(all="ignore"):
                table[feature.name] = feature.measure(design) + np.zeros(len(table))
        except InputError:
            # A log need not say all of its design.
            table[feature.name] = np.nan
    return table


def gaps(first: Any, second: Any) -> Any:
    """How far apart values are: by difference if small, by ratio if large, and 0 if unknown."""
    first, second = (np.arcsinh(np.asarray(values, dtype=float)) for values in (first, second))
    apart = np.nan_to_num(np.abs(first - second), posinf=1e3)
    # Payoffs come rounded.
    return np.where(apart > 2e-3, apart, 0.0)


def change_sizes(family: Family, first: Any, second: Any) -> dict[str, Any]:
    """For each kind of change, how far apart designs are. They may be tables, row beside row."""
    sizes: dict[str, Any] = {}
    for feature in family.features:
        if feature.kind:
            apart = gaps(first[feature.name], second[feature.name])
            sizes[feature.kind] = sizes.get(feature.kind, 0.0) + apart
    return sizes
