"""A model's design and game, as they are handed out while it runs."""

from functools import partial
from typing import Any

from ...agents.write_through import WriteThrough
from ...runtime.errors import InputError
from ..design.design import Design
from ..engine.engine import Engine
from ..games import Game


def running_game(engine: Engine) -> Game:
    def change(name: str, value: Any) -> None:
        engine.change_game(**{name: value})

    return engine.game._assigning(change)


class RunningDesign(Design):
    """Its game and its dynamics are those in play. The rest is settled."""

    def __init__(self, engine: Engine) -> None:
        design = engine.design
        rounds = design.rounds.view()
        rounds.flags.writeable = False
        rules = {name: _settled(held, "rules") for name, held in design.rules.items()}
        vars(self).update(
            vars(design),
            game=running_game(engine),
            dynamics=tuple(engine.dynamics),
            rounds=rounds,
            groups=_settled(design.groups, "groups"),
            rules=_settled(rules, "rules"),
        )

    def __setattr__(self, name: str, value: Any) -> None:
        _refuse(name)


def _settled(values: dict[Any, Any], name: str) -> WriteThrough:
    return WriteThrough(values, partial(_refuse, name))


def _refuse(name: str, *_: Any) -> None:
    raise InputError(
        f"A running model's design keeps its {name}. Change the game, the agents or the links, "
        "or make a new model."
    )
