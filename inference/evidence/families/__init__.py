"""The families of games that have default rules."""

from ....agents.decisions import Decision
from ....environments.games import Game
from . import dilemma, public_goods, trust, ultimatum
from .family import Family

FAMILIES = {
    module.FAMILY.name: module.FAMILY for module in (dilemma, public_goods, trust, ultimatum)
}


def family_of(game: Game, decision: Decision | str | None = None) -> Family | None:
    """The first family that takes this kind of game, with a rule for its first decision or this."""
    names = {game.decisions[0].name, str(decision)}
    for family in FAMILIES.values():
        if isinstance(game, family.games) and names & family.rules.keys():
            return family
    return None
