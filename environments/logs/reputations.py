"""Reputations as a log's earlier rows show them."""

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ..games.reputation import UNBLEMISHED

_PERSON = ["session", "match", "participant"]


def logged_reputations(moves: pd.DataFrame, met: pd.DataFrame, recall: int, fresh: bool) -> Floats:
    """The reputation of each `participant` in `met`, in its session, match and round.

    `moves` has those columns too, and each move as a `share` of the largest. `fresh` counts the
    round's own move. One whose moves the log lacks has an unknown reputation.
    """
    rounds = moves.groupby([*_PERSON, "round"], as_index=False).share.mean().dropna()
    last = rounds.groupby(_PERSON, sort=False).share
    rounds["share"] = pd.concat([last.shift(back) for back in range(recall)], axis=1).mean(axis=1)
    met = met.astype({"participant": "str"}).assign(link=np.arange(len(met)))
    found = pd.merge_asof(
        met.sort_values("round"),
        rounds.sort_values("round"),
        on="round",
        by=_PERSON,
        allow_exact_matches=fresh,
    ).sort_values("link")
    has_rows = pd.MultiIndex.from_frame(met[_PERSON]).isin(pd.MultiIndex.from_frame(moves[_PERSON]))
    opening = met["round"] == met.groupby(["session", "match"])["round"].transform("min")
    unmoved = has_rows | (opening.to_numpy() & (not fresh))
    return np.where(found.share.isna() & unmoved, UNBLEMISHED, found.share)
