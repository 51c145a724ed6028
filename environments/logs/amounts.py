"""From the amounts that a log holds to the options that rules choose among."""

from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.decisions import SEND, Decision
from ...agents.ops import SLACK, Value
from ...runtime.errors import InputError

# The mean change that rounding may make, as a share of the range of amounts.
MOST_ROUNDED = 0.05


def nearest_options(
    moves: Floats, rows: pd.DataFrame, name: str, decision: Decision, notes: list[str]
) -> Floats:
    """`moves` is the column `name` in the rules' unit. Messages quote the log's own."""
    if decision.yes_or_no:
        _refuse(~np.isnan(moves) & (moves != 0) & (moves != 1), rows, name, decision, "1 or 0")
        return moves
    check_limit(moves, rows, name, decision, decision.options - 1)
    options = np.round(moves)
    if (between := np.abs(options - moves) > SLACK).any():
        row = rows[between].iloc[0]
        found = (
            f"{between.sum():,} of {rows[name].count():,} amounts of '{decision}' lie between two "
            f"options, such as {row[name]:.10g} of participant {row.participant} in round "
            f"{row['round']}."
        )
        if np.nanmean(np.abs(options - moves)) > MOST_ROUNDED * (decision.options - 1):
            raise InputError(
                f"{found} Rounding would lose too much. Write the amounts, and the game's "
                "endowment, in a smaller unit."
            )
        notes.append(f"{found} Each is taken to the nearest.")
    return options


def check_limit(
    moves: Floats, rows: pd.DataFrame, name: str, decision: Decision, largest: Value
) -> None:
    wrong = (moves < -SLACK) | (moves > largest + SLACK)
    if wrong.any():
        at = wrong.argmax()
        in_log_units = np.broadcast_to(largest, len(moves))[at] * rows[name].iloc[at] / moves[at]
        _refuse(wrong, rows, name, decision, f"0 to {in_log_units:.6g}")


def check_transfers(play: Any, rows: pd.DataFrame) -> None:
    """In a trust game, refuse what a row says of the other role's move, if that is impossible."""
    game = play.game
    if play.decision.name == SEND.name:
        name, tokens, most = "others", play.other, game.multiplier * play.own
    else:
        name, tokens, most = "sent", play.terms.sent, game.endowment
    if name in rows and (wrong := (tokens < 0) | (tokens > most + SLACK)).any():
        at = wrong.argmax()
        row = rows.iloc[at]
        raise InputError(
            f"`{name}` is {tokens[at]:g} for participant {row.participant} in round "
            f"{row['round']}, but the partner had {np.broadcast_to(most, len(rows))[at]:g} tokens. "
            "Check the game's endowment and multiplier, or mark it with --missing."
        )


def check_ends(moves: Floats, rows: pd.DataFrame, name: str, largest: Value, only: Value) -> None:
    """Refuse an amount between 0 and `largest`, where `only` those two could be chosen."""
    if (wrong := (only == 1) & (moves > 0) & (moves < largest)).any():
        row = rows[wrong].iloc[0]
        raise InputError(
            f"`{name}` is {row[name]:.10g} for participant {row.participant} in round "
            f"{row['round']}, but players give all or nothing. Drop all_or_nothing, or write the "
            "amounts in tokens."
        )


def _refuse(wrong: Value, rows: pd.DataFrame, name: str, decision: Decision, wanted: str) -> None:
    if wrong.any():
        row = rows[wrong].iloc[0]
        cure = "import the file with --yes" if decision.yes_or_no else "mark it with --missing"
        raise InputError(
            f"`{name}` is {row[name]:.10g} for participant {row.participant} in round "
            f"{row['round']}, but '{decision}' takes {wanted}. Check the decision and the game's "
            f"amounts, or {cure}."
        )
