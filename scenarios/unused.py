"""Keys that a scenario may hold, but that have no effect where they stand."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..environments.games import Game
from ..runtime.errors import ResultWarning
from .schema import ScenarioKeys

_LINK_KEYS = ("name", "degree", "members", "periodic", "rewiring")


def warn_of_idle_keys(conditions: Sequence[tuple[ScenarioKeys, Game]]) -> None:
    """Warn of each key that has no effect in any of the conditions."""
    reasons: dict[str, str] = {}
    working: set[str] = set()
    for scenario, game in conditions:
        for key, idle, reason in _doubtful(scenario, game):
            reasons[key] = reason
            working |= set() if idle else {key}
    for key in (reason for reason in reasons if reason not in working):
        warnings.warn(f"{key} has no effect {reasons[key]}.", ResultWarning, stacklevel=4)


def warn_of_unread_keys(scenario: ScenarioKeys, *keys: str, forecasts: bool = False) -> None:
    """Warn of each of these top-level keys that is there, for a command that reads none.

    Only a command that `forecasts` reads a track record.
    """
    unread = keys if forecasts else (*keys, "track_record")
    for key in (key for key in scenario.to_table() if key in unread):
        text = f"The scenario's {key} has no effect here, since only other commands read it."
        warnings.warn(text, ResultWarning, stacklevel=3)


def _doubtful(scenario: ScenarioKeys, game: Game) -> Iterator[tuple[str, Any, str]]:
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
    # The replicator warns of this itself.
    if "mutants" in evolution and evolution.get("process") != "replicator":
        yield "evolution.mutants", not evolution.get("mutation"), "without mutation"
