"""What the explorer's menus offer, and what was chosen from one."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...agents.configurable import parse_spec
from ...agents.decisions import Decision
from ...agents.plugins import names_code
from ...agents.python_player import Axelrod
from ...agents.rules.lab_people import LabPeople
from ...agents.rules.registry import BUILT_IN, list_rules, make_rule
from ...environments import games
from ...environments.design import structures
from ...environments.games import Game
from ...runtime.errors import InputError


@dataclass(frozen=True)
class Choice:
    """An entry of a menu, and its settings as `key=value,key=value`."""

    name: str
    values: str = ""

    @classmethod
    def read(cls, spec: str) -> Self:
        name = parse_spec(spec)[0]
        return cls(name, spec.strip().removeprefix(name).removeprefix(":"))

    @property
    def label(self) -> str:
        values = ", ".join(filter(None, map(str.strip, self.values.split(","))))
        return f"{self.name}: {values}" if values else self.name

    def table(self, entry: "Entry") -> dict[str, Any]:
        """The settings, with numbers as numbers, but for a list that has one item."""
        if ".py" in self.values:
            raise InputError("Settings cannot name a file. Start the explorer with --rule.")
        values = parse_spec(f"settings:{self.values}")[1]
        if "name" in values or "fit" in values:
            raise InputError(f"Choose from the menu, and give {self.name} only its settings here.")
        table = {key: as_number(value) for key, value in values.items()}
        settings = {} if entry.fit else entry.thing.settings()
        for key in table.keys() & settings.keys():
            try:
                settings[key].parse(table[key], self.name)
            except InputError:
                table[key] = values[key]
        return table


NO_RULE = Choice("(none)")


def as_number(text: str) -> Any:
    """The number that the text holds, or else the text."""
    if re.fullmatch(r"-?(\d{1,30}|\d*\.\d+)", text.strip()):
        return float(text) if "." in text else int(text)
    return text


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of a menu: what a scenario says for it, and the game, rule or fit's players."""

    table: Mapping[str, Any]
    thing: Any = None
    fit: Any = field(default=None, repr=False)

    @property
    def names_code(self) -> bool:
        return names_code(self.table.get("name", ""))


def _rules() -> dict[str, Entry]:
    entries = {}
    # The rest come in by `--rule`: Axelrod's library takes many seconds to load, and a rule such
    # as `automaton` is nothing without its settings.
    for name in sorted({*list_rules(), LabPeople.name} - {Axelrod.name}):
        with suppress(InputError):
            entries[name] = Entry({"name": name}, make_rule(name))
    return entries


@dataclass(frozen=True, eq=False)
class Menus:
    """All that the browser may choose. Files reach it only from the command line."""

    games: dict[str, Entry] = field(
        default_factory=lambda: {
            k: Entry({"name": k}, game()) for k, game in games.BUILT_IN.items()
        }
    )
    structures: dict[str, Entry] = field(
        default_factory=lambda: {name: Entry({"name": name}) for name in structures.BUILT_IN}
    )
    rules: dict[str, Entry] = field(default_factory=_rules)
    allow_code: bool = False

    def reloaded(self) -> Self:
        """These menus, or new ones if a file that a rule or game comes from has been edited."""

        def current(entries: dict[str, Entry], make: Callable[[str], Any]) -> dict[str, Entry]:
            own = {name: entry for name, entry in entries.items() if entry.names_code}
            made = {name: make(entry.table["name"]) for name, entry in own.items()}
            return entries | {
                name: replace(own[name], thing=thing)
                for name, thing in made.items()
                if type(thing) is not type(own[name].thing)
            }

        now = current(self.games, games.make_game), current(self.rules, make_rule)
        return (
            self if now == (self.games, self.rules) else replace(self, games=now[0], rules=now[1])
        )

    def rules_for(self, decision: Decision) -> list[str]:
        """The user's own first."""
        names = [name for name, entry in self.rules.items() if entry.thing.serves(decision)]
        return sorted(names, key=lambda name: name in (*BUILT_IN, LabPeople.name))

    def game(self, choice: Choice) -> Game:
        values = choice.table(self.games[choice.name])
        if "noise" in values:
            raise InputError("Set the noise with its slider, and not among the game's settings.")
        game = type(self.games[choice.name].thing)(**values)
        for key, value in values.items():
            if str(value).startswith("@"):
                raise InputError(f"{key}={value} is read from a log. Give {key} a number here.")
        return game

    def rule(self, choice: Choice) -> Any:
        """The rule with its settings, or a fit's players with their covariates."""
        entry = self.rules[choice.name]
        if entry.fit:
            return entry.fit.players(entry.table["players"], given=choice.table(entry))
        if isinstance(entry.thing, LabPeople):
            return make_rule({**entry.table, **choice.table(entry)})
        return type(entry.thing)(**choice.table(entry))
