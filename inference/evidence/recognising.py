"""Telling whether a log's people are in the collection, whatever their ids and file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ...environments.logs.replay import Replay
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import scored_moves

# So many irregular moves in a row, with the others' moves before them, do not recur by chance.
YES_OR_NO_MOVES, AMOUNTS = 20, 8


def marks_of(replay: Replay) -> list[str]:
    """For each session, a digest of its most irregular run of moves, and of the most irregular
    first and last runs of a person. Those serve files that keep only early or late matches.
    """
    runs, symbols = _runs(replay)
    steps = np.sort(symbols[:, 1:] * np.uint64(3) + symbols[:, :-1], axis=1)
    runs["variety"] = 1 + (np.diff(steps, axis=1) != 0).sum(axis=1)
    least = YES_OR_NO_MOVES // 2 - 1 if replay.decision.yes_or_no else AMOUNTS - 1
    marks: set[int] = set()
    ends = runs.drop_duplicates("person"), runs.drop_duplicates("person", keep="last")
    for among in (runs, *ends):
        best = among[among.variety >= least].sort_values("variety", ascending=False, kind="stable")
        marks |= {*best.drop_duplicates("session").digest}
    return [f"{mark:x}" for mark in sorted(marks)]


def studies_in(replay: Replay, studies: Mapping[str, Any]) -> list[str]:
    """The studies of a family's file whose marks this log bears."""
    digests = _runs(replay)[0].digest
    marks = {name: study["marks"].get(replay.decision.name, []) for name, study in studies.items()}
    return [name for name in marks if digests.isin([int(mark, 16) for mark in marks[name]]).any()]


def _runs(replay: Replay) -> tuple[pd.DataFrame, Any]:
    """Every run of one person's consecutive moves, and a symbol for each move in it."""
    log, length = replay.log, YES_OR_NO_MOVES if replay.decision.yes_or_no else AMOUNTS
    others = replay.outcome.others if "others" in replay.outcome else np.nan
    before = pd.Series(others, log.index).groupby([log[key] for key in (*PERSON, "match")]).shift()
    moves = pd.DataFrame({"own": scored_moves(replay), "before": before.round(2).fillna(-1)})
    moves = moves.dropna()
    if len(moves) < length:
        return pd.DataFrame(columns=["session", "person", "digest"]), np.zeros((0, 2), np.uint64)
    windows = sliding_window_view(pd.util.hash_pandas_object(moves, index=False), length)
    weights = pd.util.hash_array(np.arange(1, length + 1)) | np.uint64(1)
    person = log.groupby(PERSON).ngroup().to_numpy()[moves.index]
    runs = pd.DataFrame(
        {
            "session": log.session.to_numpy()[moves.index[length - 1 :]],
            "person": person[length - 1 :],
            "digest": (windows @ weights >> np.uint64(12)).astype(np.int64),
        }
    )
    whole = person[length - 1 :] == person[: len(runs)]
    return runs[whole].copy(), windows[whole]
