"""What a what-if cannot be trusted on: where it leaves its fits, and what its rules ignore."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..agents.decisions import CLOCK_FIELDS, DESIGN_FIELDS, Fields
from ..agents.rule import Chooser, Rule
from ..environments.design.design import Design, by_decision
from ..environments.engine.dynamics import Intervention
from ..environments.games import Game
from .batches import Rehearsal
from .conditions import Condition
from .departures import departure_notes, games_of

# Fields that tell a rule of moves, and nothing of what they are worth.
MOVE_FIELDS = {"own", "others", "coplayers", *CLOCK_FIELDS, *DESIGN_FIELDS}
NOT_PAYOFFS = {
    *("noise", "moves", "memory", "shuffle", "n"),
    *("continuation", "review", "reputation_rounds"),
}
# Columns that say whom a participant met.
MEETINGS = {"group", "partner"}


def rule_sources(design: Design) -> Iterator[tuple[Any, Any]]:
    """Each decision with a rule or fit that makes it, at the start or after an intervention."""
    later = [
        dynamic.rules
        for dynamic in design.dynamics
        if isinstance(dynamic, Intervention) and dynamic.rules
    ]
    for held in (*design.rules.values(), *(by_decision(rules, design.game) for rules in later)):
        yield from held.items()


def fitted_players(condition: Condition) -> dict[Any, str]:
    """Each source of players from a fit, with the fit's name."""
    names = condition.sources.fit_names
    return {
        source: names[id(source)]
        for _, source in rule_sources(condition.design)
        if id(source) in names
    }


def cautions(conditions: Sequence[Condition], rehearsals: Sequence[Rehearsal]) -> list[str]:
    sources = conditions[0].sources
    notes = [*_ignored_keys(conditions)]
    for source in (source for each in conditions for _, source in rule_sources(each.design)):
        if hasattr(source, "rules") and id(source) not in sources.fit_names:
            notes.append(
                "The scenario cannot be checked against what a log covered, since some of its "
                'players do not know their fit. Give {"fit": fit, "players": ..., "given": ...}.'
            )
    for name, fit in sources.fits.items():
        uses = [
            (players, condition, rehearsal)
            for condition, rehearsal in zip(conditions, rehearsals, strict=True)
            for players, used in fitted_players(condition).items()
            if used == name
        ]
        notes += [*_of_fit(name, fit), *departure_notes(name, fit, uses)]
        notes += [
            note
            for players, condition, _ in uses
            for note in _of_formulas(name, fit, players, condition)
        ]
    return list(dict.fromkeys(notes))


def _of_fit(name: str, fit: Any) -> Iterator[str]:
    yield from (f"The fit '{name}' came with a warning: {text}" for text in fit.warnings)
    if fit.settings["method"] != "ml":
        return
    if not fit.settings["bootstrap"]:
        yield (
            f"The fit '{name}' has no bootstrap, so the intervals leave out its uncertainty. Fit "
            "again without --bootstrap 0."
        )
    if fit.settings["pooling"] != "none":
        yield (
            f"The fit '{name}' is by maximum likelihood and pools everyone, so its players do "
            "not differ as people do, and the intervals may be too narrow."
        )


def _of_formulas(name: str, fit: Any, players: Any, condition: Condition) -> Iterator[str]:
    """Where a formula cannot follow the scenario."""
    games = games_of(condition)
    settings = [Fields(game.setting_fields()) for game in games]
    # A game has the chance of continuing, and what follows from it, only if that is given.
    possible = fit.game.with_values(continuation=0.5).setting_fields()
    shifts = [players.lines[key] for _, keys in players.shares.values() for key in keys]
    for column, key in players.follows.items():
        if key not in settings[0]:
            if column in players.free_covariates and key in possible:
                yield (
                    f"A formula of the fit '{name}' reads {key}, which the scenario's game does "
                    "not have. Each player keeps a participant's value from the log. Set it in "
                    "the scenario, or with `given`."
                )
        elif column in players.given:
            if any(np.any(setting[key] != players.given[column]) for setting in settings):
                yield (
                    f"`given` holds {column} at {players.given[column]:g} for the formulas of the "
                    f"fit '{name}', so they do not follow the game's {key}. Drop it from `given` "
                    "if they should."
                )
        elif _changes(key, games) and any(column in shift.formula.variables for shift in shifts):
            yield (
                f"The shares of the fit '{name}' depend on {key}, but players keep the rule that "
                "they began with when an intervention changes it."
            )
    groups = (group for line in players.lines.values() for group in line.groups)
    for term in (group.term for group in groups if not group.term.personal):
        for column in MEETINGS.intersection(term.factor) - players.given.keys():
            yield (
                f"The fit '{name}' has an effect for each {column}, ({term.name}). Players take "
                "it from the log's participants, whoever they meet here, so the intervals for one "
                "experiment may be too narrow."
            )


def _changes(setting: str, games: Sequence[Game]) -> bool:
    fields = [Fields(game.setting_fields()) for game in games]
    return len({str(field[setting]) for field in fields if setting in field}) > 1


def _moves_a_formula(key: str, conditions: Sequence[Condition]) -> bool:
    """Whether a key changes a setting, perhaps a derived one, that a fit's formula follows."""
    alike: dict[tuple[Any, ...], list[Condition]] = {}
    for condition in conditions:
        rest = tuple(value for name, value in condition.values.items() if name != key)
        alike.setdefault(rest, []).append(condition)
    intervenes = key.startswith("interventions.")
    for group in alike.values():
        games = [game for each in group for game in games_of(each)[: None if intervenes else 1]]
        for players in (players for each in group for players in fitted_players(each)):
            columns = players.free_covariates & players.follows.keys()
            if any(_changes(players.follows[column], games) for column in columns):
                return True
            if players.free_covariates & players.dealt - MOVE_FIELDS:
                return True
    return False


def _ignored_keys(conditions: Sequence[Condition]) -> Iterator[str]:
    for scenario in (condition.scenario for condition in conditions):
        # Selection and users' own code may read what no rule does.
        agents = any(group.agent is not None for group in scenario.players.values())
        if scenario.evolution is not None or scenario.dynamics or agents:
            return
    keys = list(conditions[0].values)
    keys += [
        f"interventions.{number}.game.{key}"
        for number, change in enumerate(conditions[0].scenario.interventions, 1)
        for key in change.game
    ]
    payoff_keys = [
        key
        for key in dict.fromkeys(keys)
        if "game" in key.split(".")[::2]
        and key.rpartition(".")[2] not in NOT_PAYOFFS
        and not _moves_a_formula(key, conditions)
    ]
    structure_keys = [key for key in keys if key.partition(".")[0] == "structure"]
    if not payoff_keys and not structure_keys:
        return
    rules: list[tuple[bool, Chooser]] = []
    for decision, source in (source for each in conditions for source in rule_sources(each.design)):
        fitted = not isinstance(source, Chooser)
        held = getattr(source, "rules", [source])
        rules += [
            (fitted, rule.serving(decision) if isinstance(rule, Rule) else rule) for rule in held
        ]
    if not all(isinstance(rule, Rule) for _, rule in rules):
        # What ordinary Python reads cannot be told.
        return
    reads = {(fitted, rule.label): rule.reads() for fitted, rule in rules}  # type: ignore[attr-defined]
    reading = {fitted for (fitted, _), read in reads.items() if read.all - MOVE_FIELDS}
    people = any(fitted for fitted, _ in reads)
    if payoff_keys and (True not in reading if people else not reading):
        yield (
            f"No {'fitted ' if people else ''}rule here reads payoffs, so none can respond to "
            f"{' or '.join(payoff_keys)}: they earn differently and choose as before. People do "
            "respond to payoffs. Use a rule that reads them, such as irl-sg or roth-erev, or fit "
            "a log in which they vary, with a formula that names them."
        )
    responsive = any(
        read.learn_outcome - {"own"} or "reputation" in read.situation for read in reads.values()
    )
    if structure_keys and not responsive:
        yield (
            f"No rule here learns from what others do, so none can respond to "
            f"{' or '.join(structure_keys)}."
        )
