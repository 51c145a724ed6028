"""The built-in games, and games by name."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...agents.configurable import parse_spec
from ...agents.decisions import ACCEPT, CONTRIBUTE, LINK, OFFER, PUNISH, REWARD, THRESHOLD, Decision
from ...agents.plugins import find
from ...runtime.errors import InputError
from .base import Game
from .dilemmas import Dilemma, Donation, Snowdrift, StagHunt, Stochastic
from .public_goods import PublicGoods
from .sanctions import SANCTIONS
from .stages import Stage
from .trust import Trust
from .ultimatum import CHOICE_SETS, FREE, DualUltimatum, Ultimatum

__all__ = [
    "CHOICE_SETS",
    "Dilemma",
    "Donation",
    "DualUltimatum",
    "Game",
    "PublicGoods",
    "Snowdrift",
    "Stage",
    "StagHunt",
    "Stochastic",
    "Trust",
    "Ultimatum",
    "make_game",
]

type GameSpec = str | Mapping[str, Any] | Game | type[Game]

BUILT_IN: dict[str, type[Game]] = {
    game.name: game
    for game in (
        Dilemma,
        Donation,
        Snowdrift,
        StagHunt,
        Stochastic,
        PublicGoods,
        Ultimatum,
        DualUltimatum,
        Trust,
    )
}


def make_game(spec: GameSpec, *, allow_code: bool = True, folder: Path | None = None) -> Game:
    """A game from its written form.

    Parameters
    ----------
    spec : str, dict, Game or a subclass of it
        `name:key=value`, `path/to/file.py:Class`, or a table with a `name`.
    allow_code : bool
        Whether a Python file may be run.
    folder : path, optional
        Where such a file's path starts.

    Returns
    -------
    Game

    Examples
    --------
    >>> make_game("trust:multiplier=4").multiplier
    4.0
    """
    if isinstance(spec, Game):
        return spec
    if isinstance(spec, type):
        return spec()
    name, values = parse_spec(spec)
    found, origin = find("game", name, BUILT_IN, allow_code=allow_code, folder=folder)
    if not (isinstance(found, type) and issubclass(found, Game)):
        raise InputError(f"{name} is not a game. Subclass Game.")
    game = found(**values)
    game.origin = origin or (name if name != game.name else None)
    return game


def usual_game(decision: Decision | str, log: Any = None) -> Game:
    """The first built-in game that has this decision, with the stages that the log shows."""
    if str(decision) == LINK.name:
        shown = () if log is None or "decision" not in log else log["decision"].unique()
        first = _public_goods(log, CONTRIBUTE) if CONTRIBUTE.name in shown else Dilemma()
        return first.changed(review=0.3)
    if str(decision) in (CONTRIBUTE.name, PUNISH.name, REWARD.name):
        return _public_goods(log, decision)
    if str(decision) in (OFFER.name, ACCEPT.name) and log is not None and _has_free_offers(log):
        return Ultimatum(offers=FREE).for_log(log)
    for game in BUILT_IN.values():
        if str(decision) in map(str, game().decisions):
            return game()
    raise InputError(f"No built-in game has the decision '{decision}'. Name yours with --game.")


def _has_free_offers(log: Any) -> bool:
    """Whether offers were answered by yes or no, where a dual game's meet thresholds."""
    if "decision" not in log or THRESHOLD.name in (made := set(log["decision"].unique())):
        return False
    answers = log["others"][log["decision"] == OFFER.name].dropna() if "others" in log else ()
    answered = ACCEPT.name in made or (len(answers) > 0 and set(answers) <= {0, 1})
    return OFFER.name in made and answered


def _public_goods(log: Any, decision: Decision | str) -> Game:
    """Its payoffs are placeholders, which a replay does not use."""
    if log is None:
        stage = {"reward": 1} if str(decision) == REWARD.name else {"punishment": 3}
        return PublicGoods(endowment=CONTRIBUTE.options - 1, **stage)
    kinds = log["decision"] if "decision" in log else log["action"].map(lambda _: str(decision))
    stage = {}
    for sanction, usual in zip(SANCTIONS, (3, 1), strict=True):
        totals = log.filter([sanction.points, sanction.tokens]).select_dtypes("number")
        received = (totals > 0).any(axis=None)
        if received or sanction.decision.name in {str(decision), *kinds.unique()}:
            stage[sanction.effect] = usual
    if stage:
        points = log["action"][kinds.isin([PUNISH.name, REWARD.name])]
        stage["points"] = int(max(PUNISH.options - 1, points.max()))
    given = log["action"][kinds == CONTRIBUTE.name].dropna()
    if "endowment" in log:
        stated = log["endowment"].dropna().unique()
        endowment = stated[0] if len(stated) == 1 else "@endowment"
        return PublicGoods(endowment=endowment, **stage).for_log(log)
    largest = CONTRIBUTE.options - 1 if given.empty else math.ceil(max(1, given.max()))
    return PublicGoods(endowment=largest, **stage)
