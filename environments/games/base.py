"""The game interface: one description of a link, for simulation and for replaying logs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from ...agents.casting import Indices
from ...agents.configurable import Configurable
from ...agents.decisions import Decision, Fields
from ...agents.errors import InputError
from ...agents.ops import Value
from ...agents.parameters import Column, Option, Real

if TYPE_CHECKING:
    from ..engine.play import Play

type Moves = Literal["per-link", "one"]


@dataclass(frozen=True)
class Deal:
    """The links that need this round's terms."""

    # Each link's replicate, and how many replicates there are.
    replicate: Indices
    replicates: int
    # For each link, the rounds that its replicate has played so far, over all matches.
    turn: Indices
    rng: np.random.Generator
    # A generator that is the same whenever it is asked for with the same number.
    stream: Callable[[int], np.random.Generator]


class Game(Configurable):
    """What happens on a link in a round.

    With one decision, both ends make it. With two, one end makes the first and the other end the
    second, in each direction in which the players hold rules for that. A link's *terms* (the
    offer, say) are fields of the situation and columns of the log. Functions work elementwise.
    """

    decisions: tuple[Decision, ...] = ()
    # The second decision is made after seeing the first, through `reveal`.
    sequential = False
    # Each player meets a script, not other players.
    solo = False
    # Terms that a log holds in units of its pie, and rules see in per cent.
    amounts: tuple[str, ...] = ()
    # For logs that say what the others did, but not who or how many they were.
    coplayers: int | None = None

    noise = Real(0.0, low=0, high=1, doc="chance that an intended yes or no is flipped")
    moves = Option("per-link", Moves, doc="a move per link, or one toward all neighbours")
    memory = Option("per-partner", Literal["per-partner", "shared"], doc="a state for each, or one")

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        for name in self.parameters():
            if not isinstance(getattr(self, name), int | float | Column):
                raise InputError(f"{name} of {self.name} must be one number for all players.")
        if len(self.decisions) not in (1, 2):
            raise InputError(f"The game {self.name} must declare one or two `decisions`.")
        if self.noise != 0 and not all(decision.yes_or_no for decision in self.decisions):
            raise InputError(f"Noise flips yes or no, and {self.name} has amounts. Leave it out.")
        if self.moves == "one":
            if self.sequential:
                raise InputError(f"In {self.name} each offer gets its own answer: drop moves=one.")
            if self.given.get("memory") == "per-partner":
                raise InputError(
                    "One move toward all neighbours implies memory=shared. "
                    "Drop memory=per-partner, or set moves=per-link."
                )
            self.memory = "shared"

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        """What the maker of `decision` earns on a link, given both ends' actions."""
        raise NotImplementedError(f"{type(self).__name__} must define payoff")

    def deal(self, deal: Deal) -> dict[str, Value]:
        """Terms drawn for each link before the first decision."""
        return {}

    def reveal(self, action: Value, terms: Fields) -> dict[str, Value]:
        """Terms that the first decision sets for the second."""
        return {}

    def opening(self) -> dict[str, Value]:
        """Terms that a link carries from round to round, as they are when a match begins."""
        return {}

    def carry(self, own: Value, other: Value) -> dict[str, Value]:
        """The carried terms after a round."""
        return {}

    def agreement(self, decision: Decision, own: Value, other: Value) -> Value:
        """Whether the other end cooperated or accepted. Its mean is `outcome.others`."""
        return other

    def term_names(self, decision: Decision) -> tuple[str, ...]:
        """The situation fields that this game supplies for a decision."""
        return decision.situation

    def facts(self, decision: Decision) -> dict[str, Value]:
        """The lowest, highest and mean absolute payoff."""
        own = np.arange(decision.options, dtype=float)[:, None, None]
        other = np.arange(self.counterpart(decision).options, dtype=float)[None, :, None]
        first = own if decision == self.decisions[0] else other
        terms = Fields(self.opening() | self.reveal(first, Fields({})), "term")
        return payoff_facts(self.payoff(decision, own, other, terms) + 0 * (own + other))

    def outcome_fields(self, play: "Play") -> dict[str, Callable[[], Value]]:
        """How to compute each outcome field. Override it to add or replace some."""
        lacking = self.lacks(play.decision)
        return {name: it for name, it in play.standard_outcomes().items() if name not in lacking}

    def lacks(self, decision: Decision) -> set[str]:
        """The fields that a rule for this decision cannot have in this game."""
        lacking = set(decision.situation) - set(self.term_names(decision))
        if self.solo:
            lacking |= {"others", "best_action", "best_payoff"}
        elif self.sequential and decision == self.decisions[0]:
            # Nobody knows how another choice would have been answered.
            lacking.add("foregone")
        return lacking

    def statistics(self, play: "Play") -> dict[str, Callable[[], Value]]:
        """What to average over a decision's rows, by the statistic's name."""
        return {play.decision.name: lambda: play.own}

    def check_degrees(self, degrees: Indices) -> None:
        """Refuse a structure that contradicts the game's settings."""

    def scale(self, log: Any) -> Value:
        """The factor that turns a log's amounts and payoffs into those that rules see."""
        return 1.0

    def accelerated(self, jit: Callable[[Any], Any]) -> Self:
        """This game with its payoff formula passed through a compiler, if it has one."""
        return self

    def counterpart(self, decision: Decision) -> Decision:
        """The decision made at the other end of a link."""
        return self.decisions[-1 - self.decisions.index(decision)]

    def columns(self) -> dict[str, str]:
        """The settings written `@column`, with their columns."""
        return {key: value.name for key, value in self.given.items() if isinstance(value, Column)}

    def under(self, terms: Fields) -> Self:
        """This game with each `@column` setting read from the links' terms."""
        for setting, column in self.columns().items():
            if column not in terms:
                raise InputError(
                    f"{setting}=@{column} is read from a log. To simulate, give {setting} a number."
                )
        values = {setting: terms[column] for setting, column in self.columns().items()}
        return self.with_values(**values) if values else self

    def changed(self, **values: Any) -> Self:
        """This game with other settings, checked."""
        game = type(self)(**(self.given | values))
        game.origin = self.origin
        return game


def payoff_facts(payoffs: Value) -> dict[str, Value]:
    """The facts of an array of payoffs whose last axis is the links, or has length 1."""
    flat = payoffs.reshape(-1, payoffs.shape[-1])
    flat = flat[:, 0] if flat.shape[1] == 1 else flat
    return {
        "mean_payoff": np.abs(flat).mean(axis=0),
        "lowest_payoff": flat.min(axis=0),
        "highest_payoff": flat.max(axis=0),
    }
