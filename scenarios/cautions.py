"""What a what-if assumes of its fits, and where it leaves what their logs covered."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..agents.decisions import Fields
from ..agents.rules.lab_people import LabPeople
from ..environments.design.design import Design, by_decision
from ..environments.engine.dynamics import games_of, interventions
from ..runtime.errors import InputError
from .batches import Rehearsal
from .conditions import Condition
from .departures import departure_notes

# Columns that say whom a participant met.
MEETINGS = {"group", "partner"}


def rule_sources(design: Design) -> Iterator[tuple[Any, Any]]:
    """Each decision with a rule or fit that makes it, at the start or after an intervention."""
    later = [change.rules for change in interventions(design) if change.rules]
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


def people_of(condition: Condition) -> list[tuple[str, Any, Any]]:
    """The group, decision and source of all players who stand for people."""
    return [
        (group, decision, source)
        for group, rules in condition.design.rules.items()
        for decision, source in rules.items()
        if isinstance(source, LabPeople) or id(source) in condition.sources.fit_names
    ]


def cautions(conditions: Sequence[Condition], rehearsals: Sequence[Rehearsal]) -> list[str]:
    """The notes that are known before the run."""
    sources = conditions[0].sources
    notes: list[str] = []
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


def unconverged(fits: Mapping[str, Any]) -> list[str]:
    return [
        f"The fit '{name}' did not converge, so its players may be wrong. See its report."
        for name, fit in fits.items()
        if not fit.diagnostics.get("converged", True)
    ]


def _of_fit(name: str, fit: Any) -> Iterator[str]:
    yield from (f"The fit '{name}' came with a warning: {text}" for text in fit.warnings)
    if fit.settings["method"] == "ml" and fit.settings["pooling"] != "none":
        yield (
            f"The fit '{name}' is by maximum likelihood and pools everyone, so its players do "
            "not differ as people do, and the intervals may be too narrow."
        )


def _of_formulas(name: str, fit: Any, players: Any, condition: Condition) -> Iterator[str]:
    """What was assumed, and where a formula cannot follow the scenario."""
    for parameter, value in players.stated.items():
        yield f"The fit '{name}' could not estimate {parameter}, which is stated to be {value:g}."
    settings = [Fields(game.setting_fields()) for game in games_of(condition.design)]
    # A game has the chance of continuing, and what follows from it, only if that is given.
    possible = fit.game.with_values(continuation=0.5).setting_fields()
    shifts = [players.lines[key] for _, keys in players.shares.values() for key in keys]
    of_shares = {name for shift in shifts for name in shift.formula.variables}
    for column, key in players.follows.items():
        if key not in settings[0]:
            if column in players.free_covariates and key in possible:
                raise InputError(
                    f"A formula of the fit '{name}' reads {key}, which the scenario's game does "
                    "not have. Set it in the scenario, or with `given`."
                )
        elif column in players.given:
            if any(np.any(setting[key] != players.given[column]) for setting in settings):
                yield (
                    f"`given` holds {column} at {players.given[column]:g} for the formulas of the "
                    f"fit '{name}', so they do not follow the game's {key}. Drop it from `given` "
                    "if they should."
                )
        elif column in of_shares and len({str(each[key]) for each in settings if key in each}) > 1:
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
