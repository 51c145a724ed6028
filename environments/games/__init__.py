"""The built-in games, and games by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...agents.configurable import parse_spec
from ...agents.decisions import Decision
from ...agents.errors import InputError
from ...agents.plugins import find
from .base import Game
from .dilemmas import Dilemma, Donation, PublicGoods, Snowdrift, StagHunt, Stochastic
from .ultimatum import CHOICE_SETS, DualUltimatum, Ultimatum

__all__ = [
    "CHOICE_SETS",
    "Dilemma",
    "Donation",
    "DualUltimatum",
    "Game",
    "PublicGoods",
    "Snowdrift",
    "StagHunt",
    "Stochastic",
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
    )
}


def make_game(spec: GameSpec, *, allow_code: bool = True, folder: Path | None = None) -> Game:
    """A game from `name:key=value`, `path/to/file.py:Class`, a table with a `name`, or a class."""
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


def usual_game(decision: Decision | str) -> Game:
    """The first built-in game that has this decision."""
    for game in BUILT_IN.values():
        if str(decision) in map(str, game.decisions):
            return game()
    raise InputError(f"No built-in game has the decision '{decision}'. Name yours with --game.")
