"""The families of games that have default rules."""

from ....environments.games import Game
from . import dilemma, public_goods, trust, ultimatum
from .family import Family

FAMILIES = {
    module.FAMILY.name: module.FAMILY for module in (dilemma, public_goods, trust, ultimatum)
}


def family_of(game: Game) -> Family | None:
    """The first family that takes this kind of game, and has a rule for its first decision."""
    for family in FAMILIES.values():
        if isinstance(game, family.games) and game.decisions[0].name in family.rules:
            return family
    return None
