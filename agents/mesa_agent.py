"""The Mesa agent. It holds only its number; everything else is read from the model's arrays."""

from collections.abc import Hashable, MutableMapping
from typing import Any

from mesa.discrete_space import FixedAgent

from ..runtime.errors import InputError
from .decisions import Fields


class ReciprocityAgent(FixedAgent):
    """A player of a `ReciprocityModel`. Its rules' parameters also read and assign as attributes.

    Override `step`, which runs after each round, or `choose`.
    """

    number: int

    def __init__(self, model: Any, number: int | None = None) -> None:
        # It runs again when the agent takes over another group's class.
        if "model" not in vars(self):
            model._registry.admit(self, number)
            super().__setattr__("number", number)
            super().__init__(model)

    def choose(self, situation: Fields) -> Any:
        """The probability of yes (True and False will do), or an amount.

        Beside a rule's fields, `situation` has `decision` (its name), `partner` (an agent, or None
        for one move toward all) and `suggestion`: what this agent's rule would return.
        """
        return situation.suggestion

    @property
    def label(self) -> Hashable:
        """The node's label. As text, it is the participant's id in the log."""
        return self.model.view.engine.design.structure.labels[self.number]

    @property
    def group(self) -> str:
        return self.model.view.group(self.number)

    @property
    def rules(self) -> dict[str, Any]:
        """The rule for each decision. Assign rules or fits to replace them."""
        return self.model.view.rules(self.number)

    @rules.setter
    def rules(self, rules: Any) -> None:
        self.model.view.set_rules(self.number, rules)

    @property
    def rule(self) -> str:
        """The name of its rule, or of its two rules joined by +. Assign as to `rules`."""
        return "+".join(rule.name for rule in self.rules.values())

    @rule.setter
    def rule(self, rule: Any) -> None:
        self.rules = rule

    @property
    def parameters(self) -> MutableMapping[str, float]:
        """With two rules, a name that both have is written `decision.name`."""
        return self.model.view.parameters(self.number)

    @property
    def state(self) -> dict[Hashable, MutableMapping[str, Any]]:
        """The state's fields, by the partner's label, or under None where memory is shared."""
        self.model._grid.flush()
        return self.model.view.states(self.number)

    @property
    def action(self) -> Any:
        """The last round's move, as a mean over links; in a game of two decisions, by decision."""
        return self.model.view.action(self.number)

    @property
    def payoff(self) -> float:
        """The last round's payoff, over its links as the game counts them. NaN if it sat out."""
        return self.model.view.payoff(self.number)

    @property
    def cell(self) -> Any:
        return self.model.grid[self.label]

    @property
    def neighbours(self) -> list["ReciprocityAgent"]:
        return [agent for cell in self.cell.connections.values() for agent in cell.agents]

    def remove(self) -> None:
        """Leave the model. The node stays, without links."""
        super().remove()

    def __getattr__(self, name: str) -> Any:
        if "model" not in vars(self) or not self.model.view.is_parameter(name):
            raise AttributeError(f"{type(self).__name__} has no attribute '{name}'")
        try:
            return self.parameters[name]
        except (KeyError, InputError) as error:
            raise AttributeError(f"The rules of agent {self.label} have no one '{name}'") from error

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "number" and value != vars(self).get(name, value):
            raise InputError("An agent's number is its place in the model. Use another name.")
        if "model" in vars(self) and self.model.view.is_parameter(name):
            self.parameters[name] = value
        else:
            super().__setattr__(name, value)
