"""What players know of their future with their partners, in a log and in a simulation alike."""

import numpy as np

from ...agents.ops import Value


def outlook(mixed: Value, continuation: Value, rounds_left: Value) -> dict[str, Value]:
    """The situation fields `end_known`, `meetings_left` and `meet_again`.

    `mixed` says that partners change every round. `continuation` is the chance of another round
    as the players believe it: 0 if they know the end, and NaN if we do not know what they knew.
    """
    chance = np.where(mixed, 0.0, continuation)
    known = np.where(np.isnan(chance), np.nan, chance == 0)
    left = known * np.where(mixed, 0.0, rounds_left)
    return {"end_known": known[()], "meetings_left": left, "meet_again": chance + (left > 0)}
