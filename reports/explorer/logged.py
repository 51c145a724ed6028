"""The design of a fit's log, as nearly as the explorer's controls can hold it."""

from collections import Counter
from math import gcd
from typing import Any

import numpy as np
import pandas as pd

from ...inference.likelihood.preparing import PERSON
from .setups import LONGEST_RUN

MOST_PLAYERS = 400


def logged_settings(fit: Any) -> dict[str, Any]:
    """The game's settings. Those that were columns take their most common combination."""
    game, rows = fit.game, _rows(fit)
    settings = {key: value for key, value in game.to_table().items() if key != "name"}
    if columns := {key: value for key, value in game.columns().items() if value in rows}:
        usual = rows[sorted(set(columns.values()))].value_counts().index.to_frame().iloc[0]
        settings |= {key: float(usual[column]) for key, column in columns.items()}
    return settings


def dealt_settings(fit: Any) -> dict[str, Any]:
    """The script of what the longest-playing participant answered, where a game takes one.

    The script for a stimulus is the setting with its name in the plural, such as `offers`.
    """
    game, replay = fit.game, fit.replay
    scripted = [
        stimulus for stimulus in fit.decision.stimuli if f"{stimulus.name}s" in game.settings()
    ]
    for stimulus in sorted(scripted, key=lambda stimulus: not stimulus.is_category):
        if not all(name in replay.situation for name in stimulus.fields):
            continue
        fields = [
            np.broadcast_to(replay.situation[field], len(fit.scored)) for field in stimulus.fields
        ]
        amounts = np.column_stack(fields)[fit.scored] / game.scale({})
        if np.isnan(amounts).any(axis=1).mean() > 0.5:
            continue
        items = pd.Series(["/".join(f"{value:.12g}" for value in row) for row in amounts])
        rows = _rows(fit).reset_index(drop=True).assign(item=items)[~np.isnan(amounts).any(axis=1)]
        scripts = rows.groupby(PERSON)["item"].agg(list).tolist()
        script = max(scripts, key=len)
        if shuffled := any(sequence != script[: len(sequence)] for sequence in scripts):
            counts = Counter(sorted(script, key=lambda text: tuple(map(float, text.split("/")))))
            repeats = gcd(*counts.values())
            script = [item for item, count in counts.items() for _ in range(count // repeats)]
        others = dict.fromkeys(f"{other.name}s" for other in scripted)
        return others | {f"{stimulus.name}s": "|".join(script), "shuffle": shuffled}
    return {}


def logged_network(fit: Any) -> dict[str, Any]:
    """As many players as the log had, each meeting as many others, fixed or changing."""
    covered, rows = fit.coverage, _rows(fit)
    degree = round(np.mean(covered["coplayers"] or [1]))
    if covered["partners_change"]:
        network = {"structure": "well-mixed", "degree": degree}
    elif degree == 1:
        network = {"structure": "pairs"}
    elif fit.game.coplayers or ("group" in rows and rows["group"].notna().any()):
        network = {"structure": "groups", "members": degree + 1}
    else:
        network = {"structure": "random-regular", "degree": degree}
    unit = np.lcm(2, degree + 1)
    return network | {"size": int(-(-min(covered["participants"], MOST_PLAYERS) // unit) * unit)}


def logged_schedule(fit: Any, continuation: Any) -> dict[str, Any]:
    """The usual number of matches and their usual length, or their chance of going on."""
    rows = _rows(fit)
    schedule: dict[str, Any] = {"matches": int(rows.groupby(PERSON)["match"].nunique().median())}
    if isinstance(continuation, float) and 0 <= continuation < 1:
        schedule |= {"rounds": 1, "continuation": continuation}
        length = 1 / (1 - continuation)
    else:
        lengths = rows.groupby([*PERSON, "match"])["round"].nunique()
        length = schedule["rounds"] = min(int(lengths.median()), LONGEST_RUN)
    schedule["matches"] = max(min(schedule["matches"], int(LONGEST_RUN / length)), 1)
    return schedule | {"rematch": fit.game.has_partners and _rematched(rows)}


def _rematched(rows: pd.DataFrame) -> bool:
    """Where the log names no partners, a new match is taken to bring new ones."""
    named = [name for name in ("partner", "group") if name in rows and rows[name].notna().any()]
    if not named:
        return True
    in_a_match = rows.groupby([*PERSON, "match"])[named[0]].nunique().groupby(PERSON).max()
    return bool((rows.groupby(PERSON)[named[0]].nunique() > in_a_match).any())


def _rows(fit: Any) -> pd.DataFrame:
    return fit.replay.log[fit.scored]
