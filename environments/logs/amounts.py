"""From the amounts that a log holds to the options that rules choose among."""

import warnings

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.decisions import Decision
from ...agents.ops import SLACK, Value
from ...runtime.errors import InputError, ResultWarning


def nearest_options(moves: Floats, rows: pd.DataFrame, name: str, decision: Decision) -> Floats:
    """`moves` is the column `name` in the rules' unit. Messages quote the log's own."""
    if decision.yes_or_no:
        _refuse(~np.isnan(moves) & (moves != 0) & (moves != 1), rows, name, decision, "1 or 0")
        return moves
    check_limit(moves, rows, name, decision, decision.options - 1)
    options = np.round(moves)
    if (between := np.abs(options - moves) > SLACK).any():
        row = rows[between].iloc[0]
        warnings.warn(
            f"{between.sum():,} of {rows[name].count():,} amounts of '{decision}' lie between two "
            f"options, and are taken to the nearest. The first is {row[name]:.10g}, of participant "
            f"{row.participant} in round {row['round']}.",
            ResultWarning,
            stacklevel=2,
        )
    return options


def check_limit(
    moves: Floats, rows: pd.DataFrame, name: str, decision: Decision, largest: Value
) -> None:
    wrong = (moves < -SLACK) | (moves > largest + SLACK)
    if wrong.any():
        at = wrong.argmax()
        in_log_units = np.broadcast_to(largest, len(moves))[at] * rows[name].iloc[at] / moves[at]
        _refuse(wrong, rows, name, decision, f"0 to {in_log_units:.6g}")


def _refuse(wrong: Value, rows: pd.DataFrame, name: str, decision: Decision, wanted: str) -> None:
    if wrong.any():
        row = rows[wrong].iloc[0]
        cure = "import the file with --yes" if decision.yes_or_no else "mark it with --missing"
        raise InputError(
            f"`{name}` is {row[name]:.10g} for participant {row.participant} in round "
            f"{row['round']}, but '{decision}' takes {wanted}. Check the decision and the game's "
            f"amounts, or {cure}."
        )
