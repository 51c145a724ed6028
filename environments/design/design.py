"""An experiment's design: the game, who meets whom, who they are, and for how long."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ...agents.assignment import Indices, RuleSource
from ...agents.decisions import COOPERATE, PROPOSE, Decision, find_decision
from ...agents.parameters import Column
from ...agents.rule import Chooser
from ...agents.rules.lab_people import LabPeople
from ...agents.rules.registry import as_source, make_rule
from ...runtime.errors import InputError, ResultWarning, check_whole
from ..games import Game, GameSpec, make_game
from ..games.public_goods import PublicGoods
from ..limits import MAX_ROUNDS
from .base import Timetable
from .structures import StructureSpec, make_structure


@dataclass(frozen=True)
class Group:
    """Players who hold the same rules. Results are reported for each group.

    Parameters
    ----------
    rules
        A rule or a fit, or a list with one for each decision.
    share, count : optional
        How many they are. One group may give neither, and takes the rest.
    place : str
        `random`, `hubs`, `alternate`, a node attribute whose value is the group's name, or
        `attribute=value`.
    nodes : sequence, optional
        The labels of their nodes.

    Examples
    --------
    >>> players = {"hubs": Group("alld", count=3, place="hubs"), "rest": Group("tft")}
    """

    rules: Any
    _: KW_ONLY
    share: float | None = None
    count: int | None = None
    place: str = "random"
    nodes: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.count is not None:
            check_whole("A group's count", self.count, 0)


@runtime_checkable
class Changing(Protocol):
    """What a design knows of a `Dynamic`."""

    regroups: bool
    rewires: bool


class Design:
    """Everything about a run but its seed.

    Parameters
    ----------
    game : str, dict or Game
    structure : str, dict, path or networkx.Graph
        Who meets whom.
    players
        A rule or a fit, a list with one for each decision, `{rule: share}`, or `{name: Group}`.
    rounds, matches : int
        `rounds` may list a length for each match.
    continuation : float
        After `rounds`, a match goes on with this chance. All in a replicate stop together.
    rematch : bool
        Seat the players anew for each later match.
    dynamics : sequence of Dynamic
        What changes between rounds.

    Examples
    --------
    >>> design = Design("donation:b=4", "ring:size=20", {"tft": 0.8, "alld": 0.2}, rounds=50)
    """

    def __init__(
        self,
        game: GameSpec,
        structure: StructureSpec,
        players: Any,
        *,
        rounds: int | Sequence[int] = 100,
        matches: int = 1,
        continuation: float = 0.0,
        rematch: bool = False,
        dynamics: Sequence[Changing] = (),
    ) -> None:
        self.game = make_game(game)
        self.structure = make_structure(structure).for_game(self.game)
        self.groups = _groups(players)
        self.rules = {
            name: by_decision(group.rules, self.game) for name, group in self.groups.items()
        }
        self.continuation, self.rematch = continuation, rematch
        self.dynamics: tuple[Any, ...] = (
            (dynamics,) if isinstance(dynamics, Changing) else tuple(dynamics)
        )
        if any(isinstance(each, type) or not isinstance(each, Changing) for each in self.dynamics):
            raise InputError("dynamics takes instances of Dynamic, such as [DropDefectors()].")
        check_whole("matches", matches, 1)
        if not 0 <= continuation < 1:
            raise InputError(f"continuation is {continuation}. Give a probability below 1.")
        if not 1 <= matches <= MAX_ROUNDS:
            raise InputError(f"matches is {matches}. Give 1 to {MAX_ROUNDS:,}.")
        self.rounds = np.array(rounds) if np.ndim(rounds) else np.full(matches, rounds)
        if self.rounds.dtype.kind not in "iu" or not len(self.rounds) or self.rounds.min() < 1:
            raise InputError(f"rounds is {rounds}. Give a whole number from 1 for each match.")
        if matches not in (1, len(self.rounds)):
            raise InputError(
                f"rounds lists {len(self.rounds)} matches, not {matches}. Drop matches."
            )
        if self.expected_rounds > MAX_ROUNDS:
            raise InputError(f"The matches add up to over {MAX_ROUNDS:,} rounds. Shorten them.")
        for decision in self.game.decisions:
            if not any(decision in rules for rules in self.rules.values()):
                raise InputError(
                    f"Nobody holds a rule for '{decision}', so {self.game.name} cannot be played. "
                    "Give some players one"
                    + (", such as lab-people" if make_rule(LabPeople.name).serves(decision) else "")
                    + (", or give the game `offers`." if decision == PROPOSE else ".")
                )

        if (cure := self.structure.weights_cure) and not self.game.weighted:
            warnings.warn(
                "The graph's weights are ignored: every link counts once. To use them, give the "
                f"game weighted=true. To say that you know, use {cure}.",
                ResultWarning,
                stacklevel=2,
            )
        self._settle_continuation()
        self._settle_strangers()
        if not isinstance(self.structure, Timetable):
            self.check_sources()

    def check_sources(self) -> None:
        """Let each fit refuse a design that rests on what its log could not show."""
        sources: list[Any] = [each for rules in self.rules.values() for each in rules.values()]
        for later in (getattr(dynamic, "rules", None) for dynamic in self.dynamics):
            sources += later if isinstance(later, list | tuple) else [later]
        for source in {id(source): source for source in sources}.values():
            if hasattr(source, "check_design"):
                source.check_design(self)

    def _settle_continuation(self) -> None:
        """Rules read a chance of continuing only if it is the design's, or given to the game."""
        told = self.game.given.get("continuation")
        # Whether players know which round is a match's last.
        self.end_known = not self.continuation and (not told or isinstance(told, Column))
        if told is None and (self.rounds == 1).all():
            self.game = self.game.with_values(continuation=float(self.continuation))
        elif told is None:
            if "continuation" in vars(self.game):
                # It came from another design.
                self.game = self.game.with_values()
                del self.game.continuation
        elif self.continuation and told != self.continuation:
            raise InputError(
                f"The game has continuation={told}, and the design {self.continuation:g}. "
                "Drop the game's."
            )

    def _settle_strangers(self) -> None:
        """Players whom chance brings together do not know each other, unless the game says so."""
        game, structure = self.game, self.structure
        if isinstance(structure, Timetable):
            self.mixed, self.one_shot = False, structure.one_shot
            return
        rematched = game.has_partners and len(self.rounds) > 1 and (self.rematch or structure.mixed)
        one_shot = rematched and self.end_known and bool((self.rounds == 1).all())
        # Whether partners change every round.
        self.mixed = one_shot or (game.has_partners and structure.mixed)
        if game.strangers not in (None, self.mixed):
            raise InputError(
                "The game's `strangers` describes a log. In a simulation the structure decides, "
                "and well-mixed players are strangers. Drop it."
            )
        # For each seat, whether its matches are the rounds of one sitting among strangers.
        self.one_shot = np.array([one_shot and not game.recognises_partners])
        recalled = any(
            getattr(rule, "recalls_partners", False)
            for rules in self.rules.values()
            for source in rules.values()
            for rule in getattr(source, "rules", [source])
        )
        changing = self.mixed or (rematched and recalled and not self.rewires)
        self.game = game.with_values(anonymous=changing and not game.recognises_partners)

    def believed_continuation(self, match: int, round: int) -> Any:
        """The chance of another round as the players see it, or 0 if they know the end."""
        if self.end_known:
            return 0.0
        if "continuation" in self.game.given:
            return self.game.continuation
        return 1.0 if round < self.rounds[match - 1] else self.continuation

    @property
    def fixed_links(self) -> bool:
        """Whether players sit on a network, as opposed to meeting at random or meeting a script."""
        return self.game.has_partners and not self.structure.mixed

    @property
    def regroups(self) -> bool:
        return any(dynamic.regroups for dynamic in self.dynamics)

    @property
    def rewires(self) -> bool:
        return self.game.stages[-1].rewires or any(dynamic.rewires for dynamic in self.dynamics)

    @property
    def expected_rounds(self) -> float:
        extra = self.continuation / (1 - self.continuation)
        return float(self.rounds.sum(dtype=float) + len(self.rounds) * extra)

    def draw_lengths(self, replicates: int, rng: np.random.Generator) -> Indices:
        """The length of each replicate's matches."""
        return (
            self.rounds + rng.geometric(1 - self.continuation, (replicates, len(self.rounds))) - 1
        )


def _groups(players: Any) -> dict[str, Group]:
    if not isinstance(players, Mapping) or isinstance(players.get("name"), str):
        return {"all": players if isinstance(players, Group) else Group(players)}
    groups = {}
    for key, value in players.items():
        if isinstance(value, int | float):
            groups[key if isinstance(key, str) else make_rule(key).label] = Group(key, share=value)
        else:
            groups[str(key)] = value if isinstance(value, Group) else Group(value)
    if not groups or ("all" in groups and len(groups) > 1):
        raise InputError("Give at least one group of players, and none of several the name 'all'.")
    return groups


def by_decision(rules: Any, game: Game) -> dict[Decision, Chooser | RuleSource]:
    """Share out the game's decisions. A rule that could serve several takes those left over."""
    sources = list(map(as_source, rules if isinstance(rules, list | tuple) else [rules]))
    # A sweep may switch a stage off, and players keep their rule for it.
    sources = [source for source in sources if not _is_dormant(source, game)] or sources
    served = [
        [decision for decision in game.decisions if source.serves(decision)] for source in sources
    ]
    held: dict[Decision, Chooser | RuleSource] = {}
    for source, decisions in sorted(
        zip(sources, served, strict=True),
        key=lambda pair: (isinstance(pair[0], LabPeople), len(pair[1])),
    ):
        name = getattr(source, "label", "The fit")
        if isinstance(named := getattr(source, "decision", None), str):
            find_decision(named, game.decisions)
        if not decisions:
            raise InputError(
                f"{name} makes none of the decisions of {game.name} "
                f"({', '.join(map(str, game.decisions))}). `reciprocity rules` lists those that do."
            )
        if all(decision in held for decision in decisions):
            if isinstance(source, LabPeople) and any(map(source.serves, game.dormant)):
                continue
            raise InputError(
                f"A player holds one rule per decision, and {name} is a second for "
                f"'{decisions[0]}'. Put it in another group, or name its decision=."
            )
        held |= {decision: source for decision in decisions if decision not in held}
    # In a game with roles, a decision without a rule is a role that the player does not hold.
    for source in () if game.has_roles else sources:
        if lender := getattr(source, "borrowed_from", None):
            people = make_rule(lender)
            held = dict.fromkeys(filter(people.serves, game.decisions), people) | held
    if not held:
        raise InputError("A group of players has no rules. Give it at least one.")
    if isinstance(game, PublicGoods) and isinstance(held.get(COOPERATE), LabPeople):
        raise InputError("lab-people contribute tokens. Give the game an endowment, such as 20.")
    return held


def _is_dormant(source: Any, game: Game) -> bool:
    return any(map(source.serves, game.dormant)) and not any(map(source.serves, game.decisions))
