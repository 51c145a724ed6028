"""Keys that a scenario may hold, but that have no effect where they stand."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..environments.games import Game
from ..runtime.errors import InputError
from .schema import ScenarioKeys

_LINK_KEYS = ("name", "degree", "members", "periodic", "rewiring")


def refuse_idle_keys(conditions: Sequence[tuple[ScenarioKeys, Game]]) -> None:
    """Refuse a key that has no effect in any of the conditions."""
    found = [each for scenario, game in conditions for each in _dependent(scenario, game)]
    working = {key for key, idle, _ in found if not idle}
    for key, _, reason in found:
        if key not in working:
            raise InputError(f"{key} has no effect {reason}. Leave it out.")


def refuse_unread_keys(scenario: ScenarioKeys, *keys: str) -> None:
    """Refuse these top-level keys, for a command that reads none of them."""
    if unread := [key for key in scenario.to_table() if key in keys]:
        raise InputError(
            f"The scenario's {unread[0]} has no effect here, since only other commands read it. "
            "Leave it out."
        )


def _dependent(scenario: ScenarioKeys, game: Game) -> Iterator[tuple[str, Any, str]]:
    """Each written key that needs another, whether it is idle here, and why it would be."""
    if scenario.rematch:
        matches = len(scenario.rounds) if isinstance(scenario.rounds, list) else scenario.matches
        yield "rematch", matches == 1, "with one match"
    if isinstance(table := scenario.structure, Mapping):
        for key in (key for key in table if key in _LINK_KEYS and table[key] != "pairs"):
            yield f"structure.{key}", not game.has_partners, "where players meet scripted offers"
    for name, group in scenario.players.items():
        if group.place != "random":
            alone = len(scenario.players) == 1 and group.place in ("hubs", "alternate")
            idle = alone or group.nodes is not None
            yield f"players.{name}.place", idle, "for the only group, or beside nodes"
    evolution = scenario.evolution or {}
    for key in sorted(evolution.keys() & {"mutants", "mutation_from", "mutation_size"}):
        yield f"evolution.{key}", not evolution.get("mutation"), "without mutation"
