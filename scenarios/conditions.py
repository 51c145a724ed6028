"""From a scenario to its conditions: one design for each combination of the varied values."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import networkx as nx

from ..agents.configurable import Configurable
from ..agents.plugins import find
from ..environments import games
from ..environments.design.design import Design, Group
from ..environments.design.structures import structure_keys
from ..environments.engine.dynamics import DropDefectors, Dynamic, Intervention
from ..runtime.errors import InputError, unknown
from .own_classes import own_agents, own_dynamic
from .schema import Change, Players, Rewiring, ScenarioKeys, spec_table
from .sources import FIT_KEYS, Sources
from .unused import refuse_idle_keys

MAX_CONDITIONS = 100_000
TOP_KEYS = ("rounds", "matches", "continuation", "rematch", "last")
# Varied tables whose keys only their own reader knows.
OPEN_TABLES = ("game", "structure", "evolution")


@dataclass(frozen=True)
class Condition:
    # Each varied key's value, as the result tables show it.
    values: Mapping[str, Any]
    # With these values filled in, and no `[vary]`.
    scenario: ScenarioKeys
    game: games.Game
    groups: Mapping[str, Group]
    sources: Sources

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.values.items())

    @cached_property
    def design(self) -> Design:
        scenario = self.scenario
        with blaming(self.values):
            return Design(
                self.game,
                self.sources.structure(self._structure_table()),
                self.groups,
                rounds=scenario.rounds,
                matches=scenario.matches,
                continuation=scenario.continuation,
                rematch=scenario.rematch,
                dynamics=list(self._dynamics()),
            )

    def _structure_table(self) -> Any:
        table = self.scenario.structure
        if table is None or (isinstance(table, Mapping) and not table.keys() & {"name", "file"}):
            if table and not self.game.has_partners:
                return {"name": "pairs"} | dict(table)
            raise InputError(
                'The scenario does not say who meets whom. Add [structure] with name = "ring" and '
                "size = 50, say, or with a file."
            )
        return table

    def _dynamics(self) -> Iterator[Dynamic]:
        scenario = self.scenario
        for change in scenario.interventions:
            rules = change.rules and [self.sources.rule(rule) for rule in change.rules]
            yield replace(Intervention(**dict(change)), rules=rules)
        if scenario.rewiring is not None:
            yield DropDefectors(**dict(scenario.rewiring))
        if scenario.evolution is not None:
            from ..environments.evolution import make_dynamic

            yield make_dynamic(scenario.evolution)
        yield from (own_dynamic(dynamic, self.sources) for dynamic in scenario.dynamics)
        if named := {name: group.agent for name, group in scenario.players.items() if group.agent}:
            yield own_agents(named, self.sources)


@contextmanager
def blaming(values: Mapping[str, Any]) -> Iterator[None]:
    """Say in which condition bad input came to light."""
    try:
        yield
    except InputError as error:
        if not values:
            raise
        where = ", ".join(f"{key} = {value}" for key, value in values.items())
        raise InputError(f"{error} (In the condition {where}.)") from None


def expand(scenario: ScenarioKeys) -> list[Condition]:
    """The conditions, with the last varied key changing fastest."""
    vary = scenario.vary
    if not scenario.players:
        raise InputError('The scenario has no players. Add [players.NAME] with rules = ["tft"].')
    if (count := prod(map(len, vary.values()))) > MAX_CONDITIONS:
        raise InputError(
            f"[vary] makes {count:,} conditions, and the limit is {MAX_CONDITIONS:,}. "
            "Vary fewer keys or values."
        )
    shown = {key: _shown(key, values) for key, values in vary.items()}
    expansion = _Expansion(scenario)
    conditions = []
    for places in product(*(range(len(values)) for values in vary.values())):
        values = {key: shown[key][at] for key, at in zip(vary, places, strict=True)}
        with blaming(values):
            chosen = {key: vary[key][at] for key, at in zip(vary, places, strict=True)}
            conditions.append(expansion.condition(chosen, values))
    expansion.refuse_unused()
    refuse_idle_keys([(condition.scenario, condition.game) for condition in conditions])
    return conditions


def _shown(key: str, values: list[Any]) -> list[Any]:
    """A key's values for a column: as they are if all are numbers or all flags, else as text."""
    if not values:
        raise InputError(f"[vary] lists no value for {key}. Give at least one.")
    kinds = set(map(type, values))
    shown = values if kinds <= {int, float} or kinds == {bool} else list(map(_text, values))
    if len(set(shown)) < len(shown):
        raise InputError(f"[vary] lists a value of {key} twice: {shown}. Give each once.")
    return shown


def _text(value: Any) -> str:
    if isinstance(value, Configurable):
        return value.label
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, nx.Graph):
        return value.name or str(value)
    if isinstance(value, list) and all(isinstance(item, str | Mapping) for item in value):
        return " and ".join(map(_text, value))
    if isinstance(value, Mapping) and (keys := value.keys() & {"name", "file", "distribution"}):
        rest = ",".join(f"{key}={_text(item)}" for key, item in value.items() if key != min(keys))
        return f"{value[min(keys)]}({rest})" if rest else str(value[min(keys)])
    if isinstance(value, list | Mapping):
        return json.dumps(value, default=_text, ensure_ascii=False)
    return str(value).strip()


class _Expansion:
    """Fills in varied values. A key is valid if any condition uses it; the others ignore it."""

    def __init__(self, scenario: ScenarioKeys) -> None:
        self.base = scenario.changed(vary={})
        self.sources = Sources(scenario.folder, scenario.allow_code)
        # Full keys: those that some condition was given, and those that some condition takes.
        self.asked: dict[str, None] = {}
        self.taken: set[str] = set()

    def condition(self, chosen: dict[str, Any], shown: dict[str, Any]) -> Condition:
        table = self.base.to_table()
        table.setdefault("game", dict(ScenarioKeys.model_fields["game"].default))
        of_rules = {}
        # Names first, so that a varied setting wins over one written after a varied name.
        for key in sorted(chosen, key=lambda key: key.removesuffix(".name").count(".")):
            if not self._set(table, key, chosen[key]):
                of_rules[key] = chosen[key]
        self._keep_taken(table, "game", self._game_keys)
        self._keep_taken(table, "structure", _structure_keys)
        scenario = self.base.from_table(table, self.base.folder, self.base.allow_code)
        self.asked |= dict.fromkeys(of_rules)
        groups = {}
        for name, players in scenario.players.items():
            prefix = f"players.{name}."
            self.taken |= {prefix + key for key in Players.model_fields}
            rules = [self._rule(spec, prefix, of_rules) for spec in players.rules]
            groups[name] = Group(rules, **players.model_dump(exclude={"rules", "agent"}))
        return Condition(shown, scenario, self.sources.game(scenario.game), groups, self.sources)

    def refuse_unused(self) -> None:
        for key in self.asked:
            if key not in self.taken:
                table = key.partition(".")[0] + "."
                raise unknown("key", key, [each for each in self.taken if each.startswith(table)])

    def _set(self, table: dict[str, Any], key: str, value: Any) -> bool:
        """Put a value in its place. False if it belongs to a rule, which is built later."""
        first, _, rest = key.partition(".")
        if first in ("game", "structure") and rest in ("", "name", "file"):
            table[first] = _replaced(table.get(first), {rest: value} if rest else value)
        elif first in OPEN_TABLES and rest:
            if not isinstance(table.setdefault(first, {}), dict):
                raise InputError(f"To vary {key}, give the {first} as a table, not as an object.")
            table[first][rest] = value
        elif key in TOP_KEYS:
            table[key] = value
        elif first == "rewiring" and rest in Rewiring.model_fields:
            table.setdefault(first, {})[rest] = value
        elif first == "players" and (group := self._group_in(rest)):
            field = rest.removeprefix(f"{group}.")
            if field not in Players.model_fields:
                return False
            table[first][group][field] = value
        elif first == "dynamics" and (place := self._dynamic_in(rest)) is not None:
            table[first][place][rest.partition(".")[2]] = value
        elif first == "interventions" and key.split(".game.")[0] in self._intervention_keys():
            number, _, field = rest.partition(".")
            change = table[first][int(number) - 1]
            if not field:
                raise unknown("key", key, self._intervention_keys() - {key}, "in [vary]")
            if field.startswith("game."):
                change, field = change.setdefault("game", {}), field.removeprefix("game.")
            change[field] = value
        else:
            raise unknown("key", key, self._usual_keys(), "in [vary]")
        return True

    def _group_in(self, key: str) -> str | None:
        named = [name for name in self.base.players if key.startswith(f"{name}.")]
        return max(named, key=len, default=None)

    def _dynamic_in(self, key: str) -> int | None:
        """The place of the table that `NUMBER.key` names."""
        number, _, field = key.partition(".")
        dynamics = enumerate(self.base.dynamics)
        tables = {str(at + 1): at for at, dynamic in dynamics if isinstance(dynamic, dict)}
        return tables.get(number) if field else None

    def _intervention_keys(self) -> set[str]:
        fields = ["", *(f".{field}" for field in Change.model_fields)]
        numbers = range(1, len(self.base.interventions) + 1)
        return {f"interventions.{number}{field}" for number in numbers for field in fields}

    def _usual_keys(self) -> list[str]:
        base = self.base
        tables = {
            "game": ["name", *self._game_keys(base.game)],
            "structure": ["name", "file", "size", "degree"],
            "rewiring": Rewiring.model_fields,
            "evolution": base.evolution or (),
        } | {f"players.{name}": Players.model_fields for name in base.players}
        dynamics = enumerate(base.dynamics, 1)
        tables |= {f"dynamics.{n}": dynamic for n, dynamic in dynamics if isinstance(dynamic, dict)}
        nested = [f"{table}.{key}" for table, keys in tables.items() for key in keys]
        return [*TOP_KEYS, *nested, *self._intervention_keys()]

    def _game_keys(self, table: Any) -> list[str]:
        if not isinstance(table, dict):
            return []
        if "name" not in table:
            raise InputError(f"[game] needs a name: one of {', '.join(games.BUILT_IN)}.")
        base = self.base
        found, _ = find(
            "game", table["name"], games.BUILT_IN, allow_code=base.allow_code, folder=base.folder
        )
        return ["name", *getattr(found, "settings", dict)()]

    def _keep_taken(self, table: dict[str, Any], name: str, keys_of: Callable[[Any], Any]) -> None:
        if isinstance(table.get(name), dict):
            keys = keys_of(table[name])
            self.asked |= dict.fromkeys(f"{name}.{key}" for key in table[name])
            self.taken |= {f"{name}.{key}" for key in keys}
            table[name] = {key: value for key, value in table[name].items() if key in keys}

    def _rule(self, spec: Any, prefix: str, varied: dict[str, Any]) -> Any:
        own = _under(prefix, varied)
        if isinstance(spec, Mapping) and "fit" in spec:
            given = _under("given.", own)
            self.taken |= {prefix + key for key in FIT_KEYS}
            self.taken |= {f"{prefix}given.{name}" for name in given}
            spec = dict(spec) | {key: own[key] for key in FIT_KEYS if key in own}
            if given:
                spec["given"] = spec.get("given", {}) | given
            return self.sources.rule(spec)
        rule = self.sources.rule(spec)
        if not isinstance(rule, Configurable):
            return rule
        keys = {
            key: name
            for name in (*rule.settings(), *rule.given)
            for key in (name, f"{rule.name}.{name}")
        }
        self.taken |= {prefix + key for key in keys}
        values = {name: own[key] for key, name in keys.items() if key in own}
        if not values:
            return rule
        written = {key: value for key, value in rule.to_table().items() if key != "name"}
        varied_rule = type(rule)(**(written | values))
        varied_rule.origin = rule.origin
        return varied_rule


def _under(prefix: str, varied: Mapping[str, Any]) -> dict[str, Any]:
    """The varied keys that begin with this prefix, without it."""
    return {key.removeprefix(prefix): varied[key] for key in varied if key.startswith(prefix)}


def _replaced(table: Any, spec: Any) -> Any:
    """Another game or structure, which inherits the table's settings."""
    new = spec_table(spec)
    if not (isinstance(new, Mapping) and isinstance(table, Mapping)):
        return new
    dropped = ("name", "file") if new.keys() & {"name", "file"} else ()
    return {key: value for key, value in table.items() if key not in dropped} | dict(new)


def _structure_keys(table: dict[str, Any]) -> list[str]:
    if "file" in table and "name" in table:
        raise InputError("[structure] has both a name and a file. Give one.")
    if "file" in table:
        if not isinstance(table["file"], str | Path):
            raise InputError(f"structure.file cannot be {table['file']!r}. Give a path in quotes.")
        return ["file", "ignore_weights"]
    if "name" not in table:
        if key := min(table.keys() - {"size", "degree"}, default=None):
            raise unknown("key", key, ["name", "file", "size"], "of a structure without a name")
        return list(table)
    return ["name", *structure_keys(table["name"])]
