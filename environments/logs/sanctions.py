"""Logs that list only the points that were given, and no row where a player gave none."""

import pandas as pd

from ...agents.decisions import CONTRIBUTE
from ...agents.parameters import Column
from ..games import Game
from ..games.sanctions import SANCTIONS, Sanction
from .partners import ABSENT, WHEN, links


def with_zeros(log: pd.DataFrame, game: Game) -> pd.DataFrame:
    """The log with a row of 0 points wherever a contributor could give points, and has no row.

    Most people give most others none, so a log in which no row says 0 leaves those rows out.
    """
    if not ("decision" in log and "partner" in log):
        return log
    played, zeros = set(map(str, game.decisions)), []
    for sanction in SANCTIONS:
        listed = log[log["decision"] == sanction.decision.name]
        if sanction.decision.name in played and listed["action"].min() > 0:
            zeros.append(_unlisted(log, listed, sanction, game))
    return pd.concat([log, *zeros], ignore_index=True) if zeros else log


def _unlisted(
    log: pd.DataFrame, listed: pd.DataFrame, sanction: Sanction, game: Game
) -> pd.DataFrame:
    givers = log[log["decision"] == CONTRIBUTE.name]
    if isinstance(effect := getattr(game, sanction.effect, None), Column) and effect.name in log:
        givers = givers[givers[effect.name] != 0]
    met = links(givers)
    met = met[~met.partner.str.startswith(ABSENT)]
    own = ["intended", "others", "payoff", *CONTRIBUTE.outcome]
    zeros = givers.drop(columns=own, errors="ignore").iloc[met.row]
    zeros = zeros.assign(decision=sanction.decision.name, partner=met.partner.to_numpy())
    keys = [*WHEN, "participant", "partner"]
    has_row = pd.MultiIndex.from_frame(zeros[keys]).isin(pd.MultiIndex.from_frame(listed[keys]))
    return zeros[~has_row].assign(action=0.0)
