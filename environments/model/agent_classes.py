"""A model's agents: of which class each is, and asking those that make their own choices."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from mesa.agentset import AgentSet

from ...agents.decisions import Fields
from ...agents.mesa_agent import ReciprocityAgent
from ...agents.ops import Value, one_hot
from ...runtime.errors import InputError, check_known
from ..engine.cohorts import Rows, checked_choice, one_row
from ..engine.engine import Engine
from ..games.play import Play

type AgentClass = type[ReciprocityAgent]
type AgentClasses = AgentClass | Mapping[str, AgentClass]


class AgentRegistry:
    """An agent's class is that of its group, and changes when it is moved to another."""

    def __init__(self, model: Any, engine: Engine, classes: AgentClasses) -> None:
        self.model, self.engine, self.roster = model, engine, engine.roster
        self.agents: list[ReciprocityAgent] = []
        # The number of the one agent that may be created just now.
        self.expected: int | None = None
        self.steps = self.asking = False
        self._chooses = np.zeros(0, dtype=bool)
        self._group = self.roster.group
        self._by_group: dict[str, AgentClass] = {}
        self._newcomers: AgentClass | None = None
        self._default: AgentClass = ReciprocityAgent
        if isinstance(classes, Mapping):
            check_known("group of players", classes, self.roster.group_names, "in agent_class")
            self._by_group = {name: _checked(agent_class) for name, agent_class in classes.items()}
        else:
            self._default = _checked(classes)

    def settle(self, name: str, kind: AgentClass | None) -> None:
        """Before a newcomer joins this group: make sure that it will be of this class."""
        self._newcomers = kind and _checked(kind)
        if kind is None or kind is self._class_of(name):
            return
        if name in self.roster.group_names and self.engine.design.regroups:
            raise InputError(f"Imitators of '{name}' take another class. Name a new group.")
        if name not in self.roster.group_names:
            self._by_group[name] = kind

    def fill(self) -> None:
        """Create an agent for each player who has none."""
        roster, labels = self.roster, self.engine.design.structure.labels
        self._group = np.r_[self._group, roster.group[len(self._group) :]]
        for number in range(len(self.agents), len(labels)):
            self.expected = number
            kind = self._newcomers or self._class_of(roster.group_names[roster.group[number]])
            kind(self.model, number)
        self._take_stock()

    def admit(self, agent: ReciprocityAgent, number: int | None) -> None:
        if number is None or number != self.expected:
            raise InputError(
                "A player needs a rule and a node. Use model.add_agent(rule, "
                f"agent_class={type(agent).__name__})."
            )
        self.expected = None
        self.agents.append(agent)
        self.model._grid.seat(agent, self.engine.design.structure.labels[number])

    def follow_groups(self) -> None:
        group, names = self.roster.group, self.roster.group_names
        if not self._by_group or group is self._group:
            return
        moved, self._group = np.flatnonzero(group != self._group), group
        for agent in (self.agents[number] for number in moved):
            if type(agent) is not (kind := self._class_of(names[group[agent.number]])):
                by_type = self.model.agents_by_type
                by_type[type(agent)].remove(agent)
                agent.__class__ = kind
                by_type.setdefault(kind, AgentSet([], random=self.model.random)).add(agent)
                kind.__init__(agent, self.model, agent.number)
        self._take_stock()

    def ask(self, play: Play, rows: Rows, suggested: Value) -> Value:
        self.follow_groups()
        decision, count = play.decision, len(rows.player)
        shape = (count,) if decision.yes_or_no else (decision.options, count)
        chances = np.array(np.broadcast_to(suggested, shape))
        paired = play.ties.row is None and play.game.has_partners
        for index in np.flatnonzero(self._chooses[rows.player]):
            row, agent = rows.span.start + index, self.agents[rows.player[index]]
            seen = one_row(play.situation, row)
            extra = {
                "decision": decision.name,
                "partner": self.agents[play.ties.partner[row]] if paired else None,
                "suggestion": chances[..., index].copy()[()],
            }
            fields = {name: partial(seen.__getitem__, name) for name in seen} | extra
            self.asking = True
            try:
                choice = agent.choose(Fields(fields, "situation field"))
            finally:
                self.asking = False
            if choice is not extra["suggestion"]:
                choice = checked_choice(choice, decision, type(agent).__name__)
                chances[..., index] = (
                    choice if decision.yes_or_no else one_hot(choice, decision.options)[:, 0]
                )
        return chances

    def _class_of(self, group: str) -> AgentClass:
        return self._by_group.get(group, self._default)

    def _take_stock(self) -> None:
        classes = [type(agent) for agent in self.agents]
        self.steps = any(kind.step is not ReciprocityAgent.step for kind in set(classes))
        self._chooses = np.array([kind.choose is not ReciprocityAgent.choose for kind in classes])
        if self._chooses.any():
            self.engine.amend = self.ask


def _checked(kind: Any) -> AgentClass:
    if not (isinstance(kind, type) and issubclass(kind, ReciprocityAgent)):
        raise InputError(f"{kind!r} is no class of agents. Subclass ReciprocityAgent.")
    return kind
