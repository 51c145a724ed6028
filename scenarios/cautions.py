"""What a what-if cannot be trusted on: where it leaves its fits, and what its rules ignore."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..agents.decisions import CLOCK_FIELDS
from ..agents.parameters import Column
from ..agents.rule import Chooser, Rule
from ..environments.design.design import Design, by_decision
from ..environments.engine.dynamics import Intervention
from ..environments.games import Game
from ..environments.games.base import span_text
from .batches import Rehearsal
from .conditions import Condition

# Fields that tell a rule of moves, and nothing of what they are worth.
MOVE_FIELDS = {"own", "others", "coplayers", *CLOCK_FIELDS}
NOT_PAYOFFS = {"noise", "moves", "memory", "shuffle", "n"}


def rule_sources(design: Design) -> Iterator[tuple[Any, Any]]:
    """Each decision with a rule or fit that makes it, at the start or after an intervention."""
    later = [it.rules for it in design.dynamics if isinstance(it, Intervention) and it.rules]
    for held in (*design.rules.values(), *(by_decision(rules, design.game) for rules in later)):
        yield from held.items()


def cautions(conditions: Sequence[Condition], rehearsals: Sequence[Rehearsal]) -> list[str]:
    sources = conditions[0].sources
    notes = [*_ignored_keys(conditions)]
    for source in (it for each in conditions for _, it in rule_sources(each.design)):
        if hasattr(source, "rules") and id(source) not in sources.fit_names:
            notes.append(
                "The scenario cannot be checked against what the fit's log covered. In place of "
                'fit.players(...), give {"fit": fit, "players": ..., "given": ...}.'
            )
    for name, fit in sources.fits.items():
        notes += [f"The fit '{name}' came with a warning: {text}" for text in fit.warnings]
        if fit.settings["method"] == "ml":
            notes.append(
                f"The fit '{name}' is by maximum likelihood and pools everyone, so its players do "
                "not differ as people do, and the intervals may be too narrow."
            )
        most = int(
            fit.replay.log.groupby(["session", "participant", "match", "round"]).size().max()
        )
        # By what the log covered: where the scenario goes instead.
        beyond: dict[str, dict[str, None]] = {}
        for condition, rehearsal in zip(conditions, rehearsals, strict=True):
            used = (sources.fit_names.get(id(it)) for _, it in rule_sources(condition.design))
            for covered, here in (
                _departures(fit, most, condition, rehearsal) if name in used else ()
            ):
                beyond.setdefault(covered, {})[here] = None
        if beyond:
            listed = "; ".join(
                f"{_some(list(here))} (the log: {it})" for it, here in beyond.items()
            )
            notes.append(
                f"The scenario leaves what the log of the fit '{name}' covered, so it assumes that "
                f"people keep their rules and parameters there: {listed}."
            )
    return notes


def _some(items: list[str]) -> str:
    return ", ".join(items[:4]) + (f" and {len(items) - 4} more" if len(items) > 4 else "")


def _departures(
    fit: Any, most: int, condition: Condition, rehearsal: Rehearsal
) -> Iterator[tuple[str, str]]:
    """Pairs of what the log had and what this condition has. `most` is the log's moves a round."""
    design, covered = condition.design, fit.coverage
    longest = design.rounds.max() + design.continuation / (1 - design.continuation)
    if longest > covered["rounds"]:
        yield f"up to {covered['rounds']} rounds", f"matches of {longest:.0f} rounds"
    if len(design.rounds) > covered["matches"]:
        yield f"up to {covered['matches']} a person", f"{len(design.rounds)} matches"
    here = rehearsal.coplayers.get(fit.decision.name)
    if here and covered["coplayers"] and not _within(here, covered["coplayers"]):
        yield span_text(*covered["coplayers"]), f"{span_text(*here)} co-players to a move"
    if design.game.has_partners and covered["partners_change"] in (False, True):
        changing = design.structure.mixed or condition.scenario.rewiring is not None
        if changing != covered["partners_change"]:
            names = ("fixed partners", "changing partners")
            yield names[not changing], names[changing]
    if (
        design.game.moves == "per-link"
        and design.game.has_partners
        and rehearsal.most_partners > most
    ):
        yield f"up to {most}", f"up to {rehearsal.most_partners} partners in a round"
    changes = [it.game for it in condition.scenario.interventions if it.game]
    for game in (design.game, *(design.game.changed(**it) for it in changes)):
        yield from _game_departures(fit, game)


def _game_departures(fit: Any, game: Game) -> Iterator[tuple[str, str]]:
    covered = fit.coverage
    if covered["noise"] is None:
        yield "flipped moves, at a noise not given to the fit", f"noise {game.noise:g}"
    elif not _within((game.noise, game.noise), covered["noise"]):
        yield f"noise {span_text(*covered['noise'])}", f"noise {game.noise:g}"
    for key in ("moves", "memory"):
        if covered[key] and getattr(game, key) != covered[key]:
            yield f"{key} = {covered[key]}", f"{key} = {getattr(game, key)}"
    yield from game.departures(covered)
    if not covered["payoffs_known"]:
        yield "payoffs not given to the fit", f"the payoffs of {game.name}"
    elif game.name != fit.game.name:
        yield f"the game {fit.game.name}", f"the game {game.name}"
    else:
        shared = game.setting_fields().keys() & fit.game.setting_fields().keys()
        for key in (it for it in game.parameters() if it != "noise" and it in shared):
            if (fitted := getattr(fit.game, key)) != getattr(game, key):
                values = fit.log[fitted.name] if isinstance(fitted, Column) else [fitted]
                span = np.nanmin(np.asarray(values, float)), np.nanmax(np.asarray(values, float))
                if not _within([getattr(game, key)] * 2, span):
                    yield f"{key} = {span_text(*span)}", f"{key} = {getattr(game, key):g}"


def _within(span: Any, bounds: Any) -> bool:
    return bool(bounds[0] - 1e-9 <= span[0] and span[1] <= bounds[1] + 1e-9)


def _ignored_keys(conditions: Sequence[Condition]) -> Iterator[str]:
    if any(condition.scenario.evolution is not None for condition in conditions):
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
        if "game" in key.split(".")[::2] and key.rpartition(".")[2] not in NOT_PAYOFFS
    ]
    structure_keys = [key for key in keys if key.partition(".")[0] == "structure"]
    if not payoff_keys and not structure_keys:
        return
    rules: list[tuple[bool, Chooser]] = []
    for decision, source in (it for each in conditions for it in rule_sources(each.design)):
        fitted = not isinstance(source, Chooser)
        held = getattr(source, "rules", [source])
        rules += [(fitted, it.serving(decision) if isinstance(it, Rule) else it) for it in held]
    if not all(isinstance(rule, Rule) for _, rule in rules):
        # What ordinary Python reads cannot be told.
        return
    reads = {(fitted, rule.label): rule.reads() for fitted, rule in rules}  # type: ignore[attr-defined]
    reading = {fitted for (fitted, _), it in reads.items() if it.all - MOVE_FIELDS}
    people = any(fitted for fitted, _ in reads)
    if payoff_keys and (True not in reading if people else not reading):
        yield (
            f"No {'fitted ' if people else ''}rule here reads payoffs, so none can respond to "
            f"{' or '.join(payoff_keys)}: they earn differently and choose as before. People do "
            "respond to payoffs. Use a rule that reads them, such as roth-erev, or fit each "
            "payoff condition by itself."
        )
    if structure_keys and not any(it.learn_outcome - {"own"} for it in reads.values()):
        yield (
            f"No rule here learns from what others do, so none can respond to "
            f"{' or '.join(structure_keys)}."
        )
