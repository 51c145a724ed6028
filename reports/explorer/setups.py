"""What the explorer's controls hold. It plays them as the scenario that it would save."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from ...agents.configurable import parse_spec
from ...agents.decisions import Decision
from ...agents.rule import Chooser, Rule
from ...agents.rules.lab_people import LabPeople
from ...environments.design import structures
from ...environments.design.design import Design
from ...environments.games import Game
from ...inference.evidence import evidence_for
from ...runtime.errors import InputError
from ...scenarios.batches import noting, rehearse
from ...scenarios.cautions import cautions, people_of, unconverged
from ...scenarios.conditions import Condition
from ...scenarios.scenario import Scenario, load_scenario
from .menus import NO_RULE, Choice, Menus

MAX_GROUPS = 6
LONGEST_RUN = 10_000
USUAL_RULES = {
    "cooperate": ("cure", "alld", "tft", "wsls", "gtft", "allc"),
    "propose": ("cox-proposer", "self-regarding", "roth-erev"),
    "accept": ("cox-responder", "always-accept", "norm-learning"),
    "offer": ("offer-adjuster", "offer-optimiser", "trial-and-error", "best-response"),
    "send": ("trust-learner", "fixed-amount", "roth-erev"),
    "return": ("share-returner", "cox-trustee", "fehr-schmidt-trustee"),
    "threshold": ("pooled-threshold", "track-lowest", "fixed-amount"),
    "contribute": ("responsive-contributor", "free-rider", "conditional-contributor"),
    "punish": ("peer-punisher", "free-rider"),
    "reward": ("peer-rewarder", "free-rider"),
    "link": ("linker",),
}


@dataclass(frozen=True)
class GroupSetup:
    """A group, with a choice for each decision by name. It keeps those of earlier games too."""

    rules: Mapping[str, Choice]
    share: float = 0.2
    place: str = "random"


@dataclass(frozen=True)
class Setup:
    """A field that is typed holds its text while that is no number."""

    menus: Menus = field(default_factory=Menus)
    game: Choice = Choice("dilemma")
    noise: float = 0.05
    structure: str = "lattice"
    size: int = 100
    degree: int = 4
    members: int | None = None
    rounds: Any = 1000
    matches: Any = 1
    continuation: Any = 0
    rematch: bool = False
    groups: tuple[GroupSetup, ...] = (
        GroupSetup({"cooperate": Choice("cure")}),
        GroupSetup({"cooperate": Choice("wsls")}, 0.3),
        GroupSetup({"cooperate": Choice("alld")}, 0.1),
    )
    seed: Any = 1
    # By game, its last settings that could be read.
    settings: Mapping[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def readable_game(self) -> Game:
        """The game as set, or as it last was while its settings cannot be read."""
        try:
            return self.menus.game(self.game)
        except InputError:
            return self.menus.game(self.recalled(self.game.name))

    @property
    def decisions(self) -> Sequence[Decision]:
        return self.readable_game.decisions

    @property
    def noisy(self) -> bool:
        return all(decision.yes_or_no for decision in self.decisions)

    @property
    def structure_keys(self) -> list[str]:
        if not self.readable_game.has_partners:
            return ["size"]
        name = self.menus.structures[self.structure].table.get("name")
        keys = structures.structure_keys(name) if name else []
        return [key for key in ("size", "degree", "members") if key in keys]

    def recalled(self, game: str) -> Choice:
        return Choice(game, self.settings.get(game, ""))

    def held(self, group: GroupSetup) -> dict[Decision, Choice]:
        """The group's choices for this game. One that has none sits out."""
        choices = {decision: group.rules.get(decision.name, NO_RULE) for decision in self.decisions}
        return {decision: choice for decision, choice in choices.items() if choice != NO_RULE}

    @property
    def group_names(self) -> dict[int, str]:
        """Those that play, by position. The first takes the rest of the players."""
        names: dict[int, str] = {}
        for index, group in enumerate(self.groups):
            if name := " + ".join(
                dict.fromkeys(choice.label for choice in self.held(group).values())
            ):
                names[index] = f"{name} ({index + 1})" if name in names.values() else name
        return names

    def with_game(self, game: Choice) -> Self:
        """The groups stay, and each gets a rule for the decisions that are new to it."""
        settings = dict(self.settings)
        for choice in (self.game, game):
            with suppress(InputError):
                self.menus.game(choice)
                settings[choice.name] = choice.values
        changed = replace(self, game=game, settings=settings)
        asked = {decision.name for decision in changed.decisions}
        for index, group in enumerate(self.groups):
            spare = [
                choice
                for decision, choice in self.held(group).items()
                if decision.name not in asked
            ]
            changed = changed._completed(index, spare)
        return changed

    def without_script(self) -> Self:
        """Players make the offers that a script made."""
        settings = parse_spec(f"settings:{self.game.values}")[1]
        kept = (
            f"{key}={text}" for key, text in settings.items() if key not in ("offers", "shuffle")
        )
        return self.with_game(Choice(self.game.name, ",".join(kept)))

    def with_group(self) -> Self:
        if len(self.groups) >= MAX_GROUPS:
            return self
        return replace(self, groups=(*self.groups, GroupSetup({}, 0.1)))._completed(
            len(self.groups)
        )

    def without_group(self, index: int) -> Self:
        groups = self.groups[:index] + self.groups[index + 1 :]
        return replace(self, groups=groups or self.groups)

    def with_players(self, index: int, **values: Any) -> Self:
        groups = (
            replace(group, **values) if at == index else group
            for at, group in enumerate(self.groups)
        )
        return replace(self, groups=tuple(groups))

    def with_rule(self, index: int, decision: Decision, choice: Choice) -> Self:
        if index >= len(self.groups):
            return self
        return self.with_players(index, rules={**self.groups[index].rules, decision.name: choice})

    def check_rule(self, choice: Choice, decision: Decision, game: Game) -> None:
        if isinstance(rule := self.menus.rule(choice), Rule):
            game.check_rule(rule.serving(decision), decision, end_known=True)

    def _completed(self, index: int, spare: Sequence[Choice] = ()) -> Self:
        """Each missing choice becomes a spare one that serves, or a usual one not yet in play."""
        setup = self
        for decision in (
            decision for decision in self.decisions if decision.name not in self.groups[index].rules
        ):
            menu = self.menus.rules_for(decision)
            usual = [Choice(name) for name in USUAL_RULES.get(decision.name, menu) if name in menu]
            taken = [group.rules.get(decision.name) for group in self.groups]
            choices = [group for group in spare if group.name in menu] + sorted(
                usual, key=taken.count
            )
            serving = (choice for choice in choices if self._serves(choice, decision))
            setup = setup.with_rule(index, decision, next(serving, NO_RULE))
        return setup

    def _serves(self, choice: Choice, decision: Decision) -> bool:
        try:
            self.check_rule(choice, decision, self.readable_game)
        except InputError:
            return False
        return True

    def structure_table(self) -> dict[str, Any]:
        table = {
            key: value for key in self.structure_keys if (value := getattr(self, key)) is not None
        }
        if not self.readable_game.has_partners:
            return table
        return {**self.menus.structures[self.structure].table, **table}

    def scenario(self) -> Scenario:
        self.menus.game(self.game)
        entry = self.menus.games[self.game.name]
        game = {**entry.table, **self.game.table(entry)}
        players: dict[str, Any] = {}
        for index, name in self.group_names.items():
            group = self.groups[index]
            seats = {"share": group.share, "place": group.place} if players else {}
            rules = [
                self._rule_table(choice, decision) for decision, choice in self.held(group).items()
            ]
            # `lab-people` is named once for all of its decisions.
            rules = [rule for number, rule in enumerate(rules) if rule not in rules[:number]]
            players[name] = {"rules": rules} | seats
        if not players:
            raise InputError("No group has a rule for this game. Choose one.")
        matches = {"matches": self.matches, "rematch": self.rematch} if self.matches != 1 else {}
        table = {
            "seed": self.seed,
            "rounds": self.rounds,
            **matches,
            **({"continuation": self.continuation} if self.continuation != 0 else {}),
            "game": game | ({"noise": self.noise} if self.noisy else {}),
            "structure": self.structure_table(),
            "players": players,
        }
        return load_scenario(table, allow_code=self.menus.allow_code)

    @cached_property
    def rehearsed(self) -> tuple[Design, list[str]]:
        """The design, and the warnings that `simulate` would give before it runs."""
        notes: list[str] = []
        with noting(notes):
            (condition,) = self.scenario().conditions()
            if condition.design.expected_rounds > LONGEST_RUN:
                raise InputError(
                    f"The explorer plays up to {LONGEST_RUN:,} rounds in all. Shorten the run, or "
                    "use `reciprocity simulate`."
                )
            rehearsal = rehearse(condition)
        notes += unconverged(condition.sources.fits) + cautions([condition], [rehearsal])
        return condition.design, [*dict.fromkeys(notes), *_outside_the_studies(condition)]

    def _rule_table(self, choice: Choice, decision: Decision) -> dict[str, Any]:
        entry = self.menus.rules[choice.name]
        values = choice.table(entry)
        if entry.fit:
            return {**entry.table, **({"given": values} if values else {})}
        several = (
            isinstance(entry.thing, Chooser) and sum(map(entry.thing.serves, self.decisions)) > 1
        )
        return {**entry.table, **values, **({"decision": decision.name} if several else {})}


def _outside_the_studies(condition: Condition) -> list[str]:
    sources = (source for *_, source in people_of(condition))
    if not any(isinstance(source, LabPeople) or source.borrowed_from for source in sources):
        return []
    evidence = evidence_for(condition.game)
    outside = evidence.outside(evidence.features(condition.design)) if evidence else []
    return [f"This lies outside the studies of lab-people. {' '.join(outside)}"] * bool(outside)
