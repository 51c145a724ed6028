"""A rule's prediction errors along a log."""

from functools import partial

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Fields
from ...agents.ops import Value
from ...agents.rule import Rule, State
from ...environments.logs.replay import Replay


def prediction_errors(rule: Rule, state: State, replay: Replay, rows: Indices) -> Value:
    """The rule's `prediction_error` in each row, or NaN where a field that it reads is unknown."""
    unknown = np.zeros(len(rows), dtype=bool)

    def read(fields: Fields, name: str) -> Floats:
        values = (np.asarray(fields[name], dtype=float) + np.zeros(len(replay.log)))[..., rows]
        unknown[np.atleast_2d(np.isnan(values)).any(axis=0)] = True
        return np.nan_to_num(values)

    situation, outcome = (
        Fields({name: partial(read, fields, name) for name in fields})
        for fields in (replay.situation, replay.outcome)
    )
    errors = rule.prediction_error(state, situation, outcome)  # type: ignore[attr-defined]
    return errors + np.where(unknown, np.nan, 0.0)
