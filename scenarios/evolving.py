"""Running a scenario's `[evolution]`: on a matrix of payoffs, or among agents."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

from tqdm import tqdm

from ..agents.rule import Chooser
from ..environments.evolution import Evolution, Fixation, fixation, memory_one_grid, replicator
from ..environments.evolution.results import Evolutions
from ..runtime.errors import InputError, check_known, warn_of
from ..runtime.result import Result
from .batches import noting
from .conditions import Condition, blaming
from .scenario import Scenario, ScenarioSpec, load_scenario
from .sweep import WhatIf, simulate
from .unused import refuse_unread_keys

ON_MATRIX: dict[str, Callable[..., Any]] = {"replicator": replicator, "fixation": fixation}
# Of `payoff_matrix`.
PAYOFF_KEYS = ("independent_states", "games", "rounds", "horizon")
# These would silently mean nothing without agents.
AGENT_KEYS = (
    "structure", "matches", "rematch", "replicates", "last", "statistics", "interventions",
    "rewiring", "dynamics",
)  # fmt: skip


@dataclass(repr=False)
class AgentEvolution(WhatIf):
    """A what-if whose report leads with the groups' shares."""

    kind = "agent_evolution"


def evolve(
    scenario: ScenarioSpec,
    *,
    seed: int | None = None,
    allow_code: bool = False,
    progress: bool = True,
    **sweep: Any,
) -> Result:
    """Run the process that a scenario names under `[evolution]`.

    `replicator` gives an `Evolution`, and `fixation` a `Fixation`; with `[vary]`, these are the
    `results` of what is returned. A process among agents gives a `WhatIf`, and takes the further
    keywords of `simulate`.
    """
    scenario = load_scenario(scenario, allow_code=allow_code)
    if seed is not None:
        scenario = scenario.changed(seed=seed)
    refuse_unread_keys(scenario, "recover", "track_record")
    notes: list[str] = []
    with noting(notes):
        conditions = scenario.conditions()
    tables = [condition.scenario.evolution or {} for condition in conditions]
    processes = {str(table.get("process", "")) for table in tables}
    if "" in processes:
        raise InputError('The scenario names no process. Add [evolution] with process = "fermi".')
    if processes.isdisjoint(ON_MATRIX):
        return AgentEvolution(**vars(simulate(scenario, progress=progress, **sweep)))
    if len(processes) > 1:
        raise InputError(f"{' and '.join(sorted(processes))} give unlike results. Run each alone.")
    for key in ("replicates", "log", "workers", "scheduler"):
        if sweep.get(key):
            raise InputError(f"The process {min(processes)} runs no agents. Leave {key} out.")

    check_known("keyword", sweep, signature(simulate).parameters, "of evolve")
    warn_of(notes)

    calls, results = [], []
    for condition in conditions:
        with blaming(condition.values):
            calls.append(_call(condition))
    hidden = None if progress and len(calls) > 1 else True
    for condition, call in zip(conditions, tqdm(calls, "Evolving", disable=hidden), strict=True):
        with blaming(condition.values):
            results.append(call())
    asked = {key for table in tables for key in table}
    simulated = any("games" in result.settings for result in results)
    if not simulated and (idle := sorted(asked & {"games", "horizon"})):
        raise InputError(f"evolution.{idle[0]} has no effect on exact payoffs. Leave it out.")
    late = (warning for result in results for warning in result.warnings)
    notes = list(dict.fromkeys([*notes, *_cautions(conditions), *late]))
    written = {"scenario": _text(scenario)}
    if not scenario.vary:
        return replace(results[0], settings={**results[0].settings, **written}, warnings=notes)
    return Evolutions([condition.values for condition in conditions], results, written, notes)


def _call(condition: Condition) -> Callable[[], Evolution | Fixation]:
    scenario, settings = condition.scenario, dict(condition.scenario.evolution or {})
    process = settings.pop("process")
    function = ON_MATRIX[process]
    own = signature(function).parameters.keys() - {"rules", "start", "seed", "conditions"}
    valid = {*own, *PAYOFF_KEYS, "grid"}
    check_known("key", settings, valid, f"of the process {process}")
    for key in ("games", "rounds", "horizon"):
        if type(settings.get(key, 1)) is not int:
            raise InputError(f"{key} cannot be {settings[key]!r}. Give a whole number.")
    if idle := min(scenario.model_fields_set & set(AGENT_KEYS), default=None):
        raise InputError(f"The process {process} has no agents, so {idle} means nothing. Drop it.")
    if "rounds" in scenario.model_fields_set and scenario.rounds != 1:
        raise InputError(
            f"The process {process} uses long-run payoffs, or those under a continuation "
            "probability. Drop rounds, and give continuation for games that end."
        )
    if scenario.model_fields_set & {"continuation", "rounds"}:
        settings["continuation"] = scenario.continuation

    rules, start = _grid(settings.pop("grid", False)), {}
    for name, group in condition.groups.items():
        placed = group.count is not None or group.nodes is not None or group.place != "random"
        idle_share = process == "fixation" and group.share is not None
        if placed or idle_share or scenario.players[name].agent or len(group.rules) > 1:
            takes = "one rule, and may have a share" if process == "replicator" else "one rule only"
            raise InputError(f"Under the process {process}, the group '{name}' takes {takes}.")
        rules[name] = group.rules[0]
        if group.share is not None:
            start[name] = group.share
    settings |= {"start": start} if start else {}
    settings |= {} if scenario.seed is None else {"seed": scenario.seed}
    return partial(function, rules, game=condition.game, **settings)


def _grid(grid: Any) -> dict[str, Any]:
    if isinstance(grid, bool):
        return dict(memory_one_grid()) if grid else {}
    if not isinstance(grid, list) or not all(type(values) in (int, float) for values in grid):
        raise InputError(f"grid cannot be {grid!r}. Give true, or a list of probabilities.")
    return dict(memory_one_grid(grid))


def _cautions(conditions: list[Condition]) -> list[str]:
    rules = (group.rules[0] for condition in conditions for group in condition.groups.values())
    if all(isinstance(rule, Chooser) for rule in rules):
        return []
    return [
        "A fit counts here as one rule, whose payoffs are averaged over its people and posterior "
        "draws. To keep their differences and the fit's uncertainty, use a process among agents."
    ]


def _text(scenario: Scenario) -> str:
    try:
        return scenario.to_toml()
    except InputError:
        return str(scenario.to_table())
