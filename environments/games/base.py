"""The game interface: one description of a link, for simulation and for replaying logs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from ...agents.assignment import Indices
from ...agents.configurable import Configurable
from ...agents.decisions import CLOCK_FIELDS, GAME_FIELDS, SITUATION_FIELDS, Decision, Fields
from ...agents.ops import Value
from ...agents.parameters import Column, Option, Real
from ...agents.rule import Rule
from ...runtime.errors import InputError, unknown
from .payoff_bounds import allowed_payoffs, payoff_facts
from .play import Play
from .stages import Moves, Sight, Stage, checked_stages, sights

NO_CONTINUATION = (
    "the chance of another round, and this design has none that holds in every round. Set "
    "rounds = 1 with a continuation. To keep these lengths and only tell the players a chance, "
    "give it to the game, as in dilemma:continuation=0.75."
)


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
    # For each link, its player's number within the replicate.
    player: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))


class Game(Configurable):
    """What happens on a link in a round.

    A round is a list of `stages`. A bare decision among them is a stage in which both ends of a
    link make it. A link's *terms* (the offer, say) are fields of the situation and columns of the
    log. Functions work elementwise.
    """

    stages: tuple[Stage, ...] = ()
    # Without partners, each player meets a script.
    has_partners = True
    # Terms that a log holds in units of its pie, and rules see in per cent.
    amounts: tuple[str, ...] = ()
    # For logs that say what the others did, but not who or how many they were.
    coplayers: int | None = None
    # Dealt terms that belong to a player, where the others are the same at both ends of a link.
    personal_terms: tuple[str, ...] = ()
    # The decisions of stages that a setting has switched off. Players may still hold their rules.
    dormant: tuple[Decision, ...] = ()
    # Settings whose defaults serve simulations alone. A fit is told them, or reads them in its log.
    stakes: tuple[str, ...] = ()
    # Set by a design or a log whose players cannot tell who their partners are.
    anonymous = False

    noise = Real(0.0, low=0, high=1, doc="chance that an intended yes or no is flipped")
    continuation = Real(math.nan, low=0, high=1, doc="chance of another round, as players know it")
    moves = Option("per-link", Moves, doc="a move per link, or one toward all neighbours")
    memory = Option("per-partner", Literal["per-partner", "shared"], doc="a state for each, or one")
    strangers = Option(None, bool | None, doc="for a log: partners changed every round")
    summed = Option(False, bool, doc="a player earns the sum over their games, not the mean")
    weighted = Option(False, bool, doc="each link counts as often as its weight")
    self_play = Option(False, bool, doc="each player also meets their own move")
    reputation_rounds = Option(1, PositiveInt, doc="how many last moves make up a reputation")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if outdated := sorted({"decisions", "sequential", "reveal"} & vars(cls).keys()):
            raise InputError(
                f"The game {cls.name} defines `{outdated[0]}`, which has no effect. List its "
                "`stages` instead, as the changelog shows."
            )

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        for name in self.parameters():
            if not isinstance(getattr(self, name), int | float | Column):
                raise InputError(f"{name} of {self.name} must be one number for all players.")
        self.stages = checked_stages(self._all_stages(), self.name)
        if self.noise != 0 and not all(decision.yes_or_no for decision in self.decisions):
            raise InputError(f"Noise flips yes or no, and {self.name} has amounts. Leave it out.")
        if self.moves == "one":
            if self.given.get("memory") == "per-partner":
                raise InputError(
                    "One move toward all neighbours implies memory=shared. "
                    "Drop memory=per-partner, or set moves=per-link."
                )
            self.memory = "shared"
        self._check_counting()

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return tuple(stage.decision for stage in self.stages)

    @property
    def has_roles(self) -> bool:
        return self.stages[0].by is not None

    @property
    def own_games(self) -> int:
        """A player's games beside those of their links: with themselves, or a group they host."""
        return int(self.self_play or hasattr(self, "group_size"))

    def _check_counting(self) -> None:
        summed = any(stage.summed for stage in self.stages)
        in_pairs = self.has_partners and not summed and not hasattr(self, "group_size")
        for name in ("weighted", "self_play"):
            if getattr(self, name) and not in_pairs:
                raise InputError(f"{name} is for games between two players. Leave it out.")
        if self.summed and summed:
            raise InputError(f"{self.name} sums some of its payoffs already. Drop summed.")
        if self.self_play and (self.moves != "one" or self.sights(self.decisions[0])):
            raise InputError("self_play needs one decision, and one move toward all: moves=one.")

    def _all_stages(self) -> tuple[Stage, ...]:
        return self.stages

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        """What the maker of `decision` earns on a link, given both ends' actions.

        The terms also hold the other stages' moves, as `my_X` and `their_X`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define payoff")

    def deal(self, deal: Deal) -> dict[str, Value]:
        """Terms drawn for each link before the first decision."""
        return {}

    def derive(self, decision: Decision, terms: Fields) -> dict[str, Value]:
        """Terms of a stage that follow from the moves that it sees, such as a limit."""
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
        moves = {sight.name for sight in self.sights(decision)}
        return tuple(name for name in decision.situation if name not in moves)

    def facts(self, decision: Decision) -> dict[str, Value]:
        """The lowest, highest and mean absolute payoff, over all moves that the limits allow."""
        if self.stage(decision).rewires:
            return self.facts(self.decisions[0])
        return payoff_facts(allowed_payoffs(self, decision))

    def setting_fields(self) -> dict[str, Any]:
        """The settings that rules and formulas may read. Override it to add derived ones.

        A function is called only if its field is read, and once each `@column` has its values.
        """
        values = {name: getattr(self, name) for name in self.parameters()}
        return {
            name: value
            for name, value in values.items()
            if not (type(value) is float and math.isnan(value))
        }

    def fields(self, decision: Decision) -> Fields:
        """All that rules may read of the game itself: its settings, and its `facts`."""
        facts = {name: lambda name=name: self.facts(decision)[name] for name in GAME_FIELDS}
        return Fields(self.setting_fields() | facts, "game field")

    def stake_values(self) -> dict[str, Any]:
        """The `stakes` as this game has them, but for those that a subclass has fixed."""
        return {name: getattr(self, name) for name in self.stakes if name in self.parameters()}

    def payoff_fields(self) -> set[str]:
        """Those of `fields` that rest on the payoffs."""
        return {*GAME_FIELDS, *self.setting_fields()} - {"noise", "continuation", "review"}

    def check_rule(self, rule: Rule, decision: Decision, *, end_known: bool = False) -> None:
        """Refuse a rule that reads what this game does not give, or that refuses the game."""
        reads, lacking = rule.reads(), self.lacks(decision)
        known = {*self.fields(decision), *self.term_names(decision), *self.columns().values()}
        known |= {*decision.situation, *self.seen(decision), *SITUATION_FIELDS, *CLOCK_FIELDS}
        if name := min(reads.situation - known, default=None):
            if name in self.with_values(continuation=0.5).setting_fields():
                raise InputError(f"{rule.label} reads {NO_CONTINUATION}")
            raise unknown(
                "situation field", name, known - lacking, f"of {self.name}, in {rule.name}"
            )
        if name := min(reads.all & lacking, default=None):
            raise InputError(
                f"{rule.label} needs '{name}', which {self.name} does not give for "
                f"'{decision}'. Choose another rule or game."
            )
        if "rounds_left" in reads.situation and not end_known:
            raise InputError(
                f"{rule.label} reads 'rounds_left', but players do not know when a match ends. "
                "Give matches a fixed length, and no continuation."
            )
        if not self.columns():
            rule.check_game(self.fields(decision))

    def situation_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        """How to compute situation fields that this game adds or replaces."""
        return {}

    def outcome_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        """How to compute each outcome field. Override it to add or replace some."""
        standard = play.standard_outcomes()
        if play.stage.rewires:
            unpaid = {"others": lambda: play.other, "payoff": lambda: np.zeros(len(play.own))}
            return {name: standard[name] for name in ("own", "round_payoff")} | unpaid
        lacking = self.lacks(play.decision)
        return {name: outcome for name, outcome in standard.items() if name not in lacking}

    def lacks(self, decision: Decision) -> set[str]:
        """The fields that a rule for this decision cannot have in this game."""
        lacking = set(decision.situation) - {*self.term_names(decision), *self.seen(decision)}
        if not self.has_partners:
            lacking |= {"others", "best_action", "best_payoff", "reputation"}
        elif self.stage(decision).rewires:
            lacking |= {"payoff", "foregone", "best_action", "best_payoff"}
        elif self.is_answered(decision):
            # Nobody knows how another choice would have been answered.
            lacking.add("foregone")
        return lacking

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        """What to average over a decision's rows, by the statistic's name."""
        return {"linking" if play.stage.rewires else play.decision.name: lambda: play.own}

    def check_degrees(self, degrees: Indices) -> None:
        """Refuse a structure that contradicts the game's settings."""

    def scale(self, log: Any) -> Value:
        """The factor that turns a log's amounts and payoffs into those that rules see."""
        return 1.0

    @property
    def tells_partners_apart(self) -> bool:
        """Whether a player has a state for each partner."""
        return self.has_partners and self.memory == "per-partner" and not self.anonymous

    @property
    def recognises_partners(self) -> bool:
        """Whether it was stated that players know a partner whom they meet again."""
        return self.given.get("memory") == "per-partner"

    def in_own_units(self, columns: dict[str, Any]) -> dict[str, Any]:
        """A simulated log's columns, in the units in which the game was given."""
        scale = self.scale({})
        # Without a pie, small offers could not be told from per cent.
        if scale == 1 and not self.amounts:
            return columns
        amounts = columns.keys() & {*self.amounts, "payoff"}
        scaled = {name: np.round(columns[name] / scale, 12) for name in amounts}
        return columns | scaled | {"pie": np.full(len(columns["payoff"]), round(100 / scale, 9))}

    def counterpart(self, decision: Decision) -> Decision:
        """The decision made at the other end of a link: the other role's latest, or its next."""
        at = self.decisions.index(decision)
        if (role := self.stages[at].by) is None:
            return decision
        return next(
            stage.decision for stage in (*self.stages[at::-1], *self.stages) if stage.by != role
        )

    def stage(self, decision: Decision) -> Stage:
        for stage in self.stages:
            if stage.decision.name == decision.name:
                return stage
        raise unknown("decision", decision.name, map(str, self.decisions), f"of {self.name}")

    def moves_in(self, decision: Decision) -> Moves:
        stage = self.stage(decision)
        return "per-link" if stage.rewires else stage.moves or self.moves

    def memory_in(self, decision: Decision) -> str:
        """The game's `memory`, unless the stage moves otherwise than the game does."""
        moves = self.moves_in(decision)
        if self.anonymous:
            return "shared"
        if moves == self.moves and not self.stage(decision).rewires:
            return self.memory
        return "shared" if moves == "one" else "per-partner"

    def sights(self, decision: Decision) -> list[Sight]:
        """The other stages' moves on a link, which payoffs may read."""
        return list(sights(self.stage(decision), self.stages))

    def seen(self, decision: Decision) -> list[str]:
        """The names of those that are known before deciding."""
        sees = list(map(str, self.stage(decision).sees))
        return [sight.name for sight in self.sights(decision) if sight.decision.name in sees]

    def reputed(self, decision: Decision) -> tuple[Decision, bool]:
        """The decision that makes a partner's reputation, and whether this round's move counts."""
        stage = self.stage(decision)
        reputed = self.counterpart(decision) if stage.by else self.decisions[0]
        return reputed, stage.rewires or reputed.name in map(str, stage.sees)

    def is_answered(self, decision: Decision) -> bool:
        """Whether a later stage sees this move."""
        return any(decision.name in map(str, stage.sees) for stage in self.stages)

    @property
    def deals(self) -> bool:
        return type(self).deal is not Game.deal

    def for_log(self, log: Any) -> Self:
        """This game with whatever only a log can settle, such as the largest endowment."""
        return self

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
        game.origin, game.anonymous = self.origin, self.anonymous
        if "continuation" in vars(self) and "continuation" not in game.given:
            # A design may have supplied it.
            game.continuation = self.continuation
        return game
