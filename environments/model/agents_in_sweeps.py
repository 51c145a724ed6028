"""Agent classes in a run that is no Mesa model's own, such as a sweep's."""

from typing import Any

import mesa

from ...runtime.errors import InputError
from ..engine.dynamics import Dynamic
from ..engine.engine import Engine
from ..games.play import Round
from .agent_classes import AgentClasses
from .model import ReciprocityModel


class _SweepModel(ReciprocityModel):
    """The agents' view of a run. Its step follows a round that the run has played."""

    def __init__(self, engine: Engine, classes: AgentClasses) -> None:
        mesa.Model.__init__(self, rng=int(engine.rng.integers(2**63)))
        self._recorder = None
        self._show(engine, classes)

    def step(self) -> None:
        assert self.view.played is not None
        self._take_in(self.view.played)

    def add_agent(self, *arguments: Any, **named: Any) -> Any:
        raise InputError("Nobody can join a scenario's run. Use ReciprocityModel for that.")


class WithAgents(Dynamic):
    """Gives the players of these groups an agent each, which chooses and steps as in a model."""

    _side_by_side = False

    def __init__(self, classes: AgentClasses) -> None:
        self.classes = classes

    def start(self, engine: Engine) -> None:
        if engine.replicates > 1:
            raise InputError("Agent classes play one replicate at a time. Use simulate or evolve.")
        self._model = _SweepModel(engine, self.classes)

    def before_round(self, engine: Engine) -> None:
        self._model._pass_on_changes()

    def after_round(self, engine: Engine, played: Round) -> None:
        self._model.view.played = played
        self._model.step()
        self._model._grid.flush()
