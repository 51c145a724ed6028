"""What the explorer's controls hold. It plays them as the scenario that it would save."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...agents.configurable import parse_spec
from ...agents.decisions import Decision
from ...agents.errors import InputError
from ...agents.registry import BUILT_IN, list_rules, make_rule
from ...environments import games
from ...environments.design import structures
from ...environments.design.design import Design
from ...scenarios.scenario import Scenario, load_scenario

NO_RULE = "(none)"
MAX_GROUPS = 6
USUAL_RULES = {
    "cooperate": ("cure", "alld", "tft", "wsls", "gtft", "allc"),
    "propose": ("cox-proposer", "self-regarding"),
    "accept": ("cox-responder", "always-accept"),
    "offer": ("trial-and-error", "best-response"),
    "threshold": ("pooled-threshold", "track-lowest"),
}


@dataclass(frozen=True)
class Choice:
    """An entry of a menu, and its settings as `key=value,key=value`."""

    name: str
    values: str = ""

    @classmethod
    def read(cls, spec: str) -> Self:
        name = parse_spec(spec)[0]
        return cls(name, spec.strip().removeprefix(name).removeprefix(":"))

    def table(self) -> dict[str, Any]:
        """The settings, with numbers as numbers."""
        values = parse_spec(f"settings:{self.values}")[1]
        if "name" in values or "fit" in values:
            raise InputError(f"Choose from the menu, and give {self.name} only its settings here.")
        return {key: _number(value) for key, value in values.items()}


def _number(text: str) -> Any:
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return text


@dataclass(frozen=True)
class Players:
    """A group, with a choice for each of the game's decisions. The first takes the rest."""

    rules: tuple[Choice, ...]
    share: float = 0.2
    place: str = "random"


@dataclass(frozen=True)
class Entry:
    """A line of a menu: what a scenario says for it, and the game, rule or fit itself."""

    table: Mapping[str, Any]
    thing: Any = None


def _rules() -> dict[str, Entry]:
    entries = {}
    for name in sorted(list_rules()):
        # One that is nothing without its settings, such as `automaton`, comes in by `--rule`.
        with suppress(InputError):
            entries[name] = Entry({"name": name}, make_rule(name))
    return entries


@dataclass(frozen=True, eq=False)
class Menus:
    """All that the browser may choose. Files reach it only from the command line."""

    games: dict[str, Entry] = field(
        default_factory=lambda: {k: Entry({"name": k}, it()) for k, it in games.BUILT_IN.items()}
    )
    structures: dict[str, Entry] = field(
        default_factory=lambda: {name: Entry({"name": name}) for name in structures.BUILT_IN}
    )
    rules: dict[str, Entry] = field(default_factory=_rules)
    allow_code: bool = False

    def rules_for(self, decision: Decision) -> list[str]:
        """The user's own first."""
        names = [name for name, entry in self.rules.items() if entry.thing.serves(decision)]
        return sorted(names, key=lambda name: name in BUILT_IN)


@dataclass(frozen=True)
class Setup:
    menus: Menus = field(default_factory=Menus)
    game: Choice = Choice("dilemma")
    noise: float = 0.05
    structure: str = "lattice"
    size: int = 100
    degree: int = 4
    groups: tuple[Players, ...] = (
        Players((Choice("cure"),)),
        Players((Choice("wsls"),), 0.3),
        Players((Choice("alld"),), 0.1),
    )
    seed: int = 1

    @property
    def decisions(self) -> Sequence[Decision]:
        """Those of the game as set, or as it usually is while its settings cannot be read."""
        game = self.menus.games[self.game.name].thing
        try:
            return type(game)(**self.game.table()).decisions
        except InputError:
            return type(game)().decisions

    @property
    def noisy(self) -> bool:
        return all(decision.yes_or_no for decision in self.decisions)

    @property
    def structure_keys(self) -> list[str]:
        name = self.menus.structures[self.structure].table.get("name")
        keys = structures.structure_keys(name) if name else []
        return [key for key in ("size", "degree") if key in keys]

    def with_game(self, game: Choice) -> Self:
        """The players stay if they can play it."""
        changed = replace(self, game=game)
        if changed.decisions == self.decisions:
            return changed
        return replace(changed, groups=()).with_group()

    def with_group(self) -> Self:
        """One more group, with usual rules that are not yet in play."""
        held = {choice.name for group in self.groups for choice in group.rules}
        rules = []
        for decision in self.decisions:
            names = USUAL_RULES.get(decision.name) or self.menus.rules_for(decision)
            rules.append(Choice(next((name for name in names if name not in held), names[0])))
        return replace(self, groups=(*self.groups, Players(tuple(rules), 0.1))[:MAX_GROUPS])

    def without_group(self, index: int) -> Self:
        return replace(self, groups=self.groups[:index] + self.groups[index + 1 :])

    def with_players(self, index: int, **values: Any) -> Self:
        groups = (replace(it, **values) if at == index else it for at, it in enumerate(self.groups))
        return replace(self, groups=tuple(groups))

    def with_rule(self, index: int, decision: Decision, choice: Choice) -> Self:
        if index >= len(self.groups):
            return self
        held = zip(self.decisions, self.groups[index].rules, strict=True)
        return self.with_players(
            index, rules=tuple(choice if d == decision else it for d, it in held)
        )

    @property
    def group_names(self) -> list[str]:
        names: list[str] = []
        for group in self.groups:
            held = dict.fromkeys(it.name for it in group.rules if it.name != NO_RULE)
            name = " + ".join(held)
            names.append(f"{name} ({len(names) + 1})" if name in names else name)
        return names

    def scenario(self, rounds: int) -> Scenario:
        game = {**self.menus.games[self.game.name].table, **self.game.table()}
        if "noise" in game:
            raise InputError("Set the noise with its slider, and not among the game's settings.")
        sizes = {key: getattr(self, key) for key in self.structure_keys}
        players = {
            name: {"rules": self._rule_tables(group)}
            | ({"share": group.share, "place": group.place} if index else {})
            for index, (name, group) in enumerate(zip(self.group_names, self.groups, strict=True))
        }
        table = {
            "seed": self.seed,
            "rounds": rounds,
            "game": game | ({"noise": self.noise} if self.noisy else {}),
            "structure": {**self.menus.structures[self.structure].table, **sizes},
            "players": players,
        }
        self._refuse_typed_code()
        return load_scenario(table, allow_code=self.menus.allow_code)

    def design(self, rounds: int) -> Design:
        return self.scenario(rounds).conditions()[0].design

    def _refuse_typed_code(self) -> None:
        for choice in (self.game, *(rule for group in self.groups for rule in group.rules)):
            if ".py" in choice.values:
                raise InputError("Settings cannot name a file. Start the explorer with --rule.")

    def _rule_tables(self, group: Players) -> list[dict[str, Any]]:
        tables = []
        for decision, choice in zip(self.decisions, group.rules, strict=True):
            if choice.name == NO_RULE:
                continue
            entry = self.menus.rules[choice.name]
            table = dict(entry.table)
            if "fit" in table:
                table |= {"given": choice.table()} if choice.values.strip() else {}
            else:
                several = sum(map(entry.thing.serves, self.decisions)) > 1
                table |= choice.table() | ({"decision": decision.name} if several else {})
            tables.append(table)
        if not tables:
            raise InputError("A group has no rule. Give it one, or remove it.")
        return tables


def opening_setup(
    *,
    game: str | None = None,
    rules: Sequence[str] = (),
    fits: Sequence[Path] = (),
    network: Path | None = None,
    seed: int = 1,
    allow_code: bool = False,
) -> Setup:
    """Add the user's game, rules, fits and network to the menus, and open with them."""
    named_code = any(".py:" in spec for spec in (game or "", *rules))
    menus = Menus(allow_code=allow_code or named_code)
    setup, chosen = Setup(menus, seed=seed), []
    for folder in fits:
        from ...inference.posterior.results import load_fit

        fit = load_fit(folder, allow_code=allow_code)
        game = game or _game_of(fit.game)
        label = folder.resolve().name
        label = str(folder) if f"{label} (new people)" in menus.rules else label
        for kind, who in (("new", "new people"), ("fitted", "participants")):
            table = {"fit": folder.resolve().as_posix(), "players": kind}
            menus.rules[f"{label} ({who})"] = Entry(table, fit.players(kind))
        chosen.append(Choice(f"{label} (new people)"))
    for spec in rules:
        chosen.append(_add(menus.rules, spec, make_rule(spec)))
    if network:
        structures.make_structure(network)
        menus.structures[network.name] = Entry({"file": network.resolve().as_posix()})
        setup = replace(setup, structure=network.name)
    if game:
        setup = _with_named_game(setup, game)
    elif chosen:
        first = menus.rules[chosen[0].name].thing
        playable = (
            k for k, it in menus.games.items() if any(map(first.serves, it.thing.decisions))
        )
        setup = setup.with_game(Choice(next(playable, "dilemma")))
    return _seated(setup, chosen) if chosen else setup


def _game_of(game: games.Game) -> str:
    """A fit's game, less what a log supplied: its columns, or its script of offers."""
    name = game.origin or game.name
    settings = "" if not game.has_partners or game.columns() else game.label.removeprefix(game.name)
    return name + settings


def _add(menu: dict[str, Entry], spec: str, thing: Any) -> Choice:
    choice = Choice.read(spec)
    if choice.name in menu:
        return choice
    name = thing.name if thing.name not in menu else f"{thing.name} (yours)"
    menu[name] = Entry({"name": thing.origin or thing.name}, thing)
    return replace(choice, name=name)


def _with_named_game(setup: Setup, spec: str) -> Setup:
    game = games.make_game(spec)
    choice = _add(setup.menus.games, spec, game)
    values = ",".join(it for it in choice.values.split(",") if it.split("=")[0].strip() != "noise")
    return replace(setup, noise=game.noise).with_game(replace(choice, values=values))


def _seated(setup: Setup, chosen: Sequence[Choice]) -> Setup:
    """Equal groups: the n-th takes the n-th choice for each decision, or else a usual rule."""
    menus, usual = setup.menus, replace(setup, groups=()).with_group().groups[0].rules
    serving = [[it for it in chosen if it.name in menus.rules_for(d)] for d in setup.decisions]
    for choice in chosen:
        if not any(choice in choices for choices in serving):
            raise InputError(
                f"{choice.name} makes none of the decisions of {setup.game.name}. Choose its "
                "game with --game."
            )
    count = max(map(len, serving))
    if count > MAX_GROUPS:
        raise InputError(f"The explorer holds up to {MAX_GROUPS} groups. Name fewer rules or fits.")
    groups = [
        Players(
            tuple(
                choices[index] if index < len(choices) else default
                for choices, default in zip(serving, usual, strict=True)
            ),
            round(1 / count, 2),
        )
        for index in range(count)
    ]
    return replace(setup, groups=tuple(groups))
