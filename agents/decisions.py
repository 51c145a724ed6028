"""What is chosen, and what a rule may know before and after choosing it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from .errors import unknown

# Facts of the game, given to `start` and repeated in every situation.
GAME_FIELDS = ("mean_payoff", "lowest_payoff", "highest_payoff")
SITUATION_FIELDS = (*GAME_FIELDS, "coplayers")
OUTCOME_FIELDS = (
    "own",
    "others",
    "payoff",
    "foregone",
    "round_payoff",
    "best_action",
    "best_payoff",
)
VECTOR_FIELDS = ("foregone",)

# Not `callable`: PyTensor variables can pass for that.
_FUNCTIONS = (FunctionType, MethodType, partial)


@dataclass(frozen=True)
class Decision:
    """A choice among the options 0 to `options` − 1. Two options are no and yes.

    `situation` and `outcome` name the fields that it adds to those of every decision.
    """

    name: str
    options: int = 2
    situation: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()

    @property
    def yes_or_no(self) -> bool:
        return self.options == 2

    def __str__(self) -> str:
        return self.name


COOPERATE = Decision("cooperate", situation=("benefit",))
ACCEPT = Decision("accept", situation=("offer", "generous", "selfish"))
PROPOSE = Decision("propose", situation=("generous", "selfish"))
OFFER = Decision("offer", options=101)
THRESHOLD = Decision("threshold", options=101, outcome=("lowest_offer",))

DECISIONS = {decision.name: decision for decision in (COOPERATE, ACCEPT, PROPOSE, OFFER, THRESHOLD)}


def find_decision(name: str | Decision, among: Iterable[Decision] = ()) -> Decision:
    """The decision of that name, among the given ones or else the built-in ones."""
    known = {decision.name: decision for decision in among} or DECISIONS
    if isinstance(name, Decision):
        return name
    if name not in known:
        raise unknown("decision", name, known)
    return known[name]


class Fields:
    """Values read by name. One given as a function is computed when first read."""

    __slots__ = ("__dict__", "_kind", "_values")

    def __init__(
        self, values: Mapping[str, Any], kind: str = "field", known: dict[str, Any] | None = None
    ) -> None:
        """`known` is where computed values are kept, if the caller wants to hold on to them."""
        self._values = values
        self._kind = kind
        self.__dict__ = {} if known is None else known

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self.__dict__:
            if name not in self._values:
                raise unknown(self._kind, name, self._values)
            value = self._values[name]
            self.__dict__[name] = value() if isinstance(value, _FUNCTIONS) else value
        return self.__dict__[name]

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __iter__(self) -> Any:
        return iter(self._values)


def take(fields: Fields, rows: Any) -> Fields:
    """The same fields for some of the players. Values that all share stay as they are."""

    def selected(name: str) -> Any:
        value = fields[name]
        return value[..., rows] if getattr(value, "ndim", 0) else value

    return Fields({name: partial(selected, name) for name in fields}, fields._kind)
