"""The default rule of a log's decision, and `lab-people` as the prior of its fit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import Decision
from ...agents.parameters import Real
from ...agents.rules.lab_people import NAME, LabPeople, Population, names_lab_people, shipped
from ...agents.rules.registry import RuleSpec, make_rule
from ...environments.logs.experiment import Played, shown_game
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..likelihood.preparing import decision_for
from .families import FAMILIES
from .recognising import studies_in

type Priors = Mapping[str, Mapping[str, Any]]


class _DefaultRules:
    label = "a default rule"

    def serves(self, decision: Decision) -> bool:
        return any(decision.name in family.rules for family in FAMILIES.values())


def lender(specs: RuleSpec | Sequence[RuleSpec]) -> LabPeople | None:
    """The `lab-people` that a fit starts from: those named as its rule, or all if it names none."""
    listed: Any = specs if isinstance(specs, list | tuple) else [specs]
    named = [spec for spec in listed or [NAME] if names_lab_people(spec)]
    if named and len(listed) > 1:
        raise InputError(f"{NAME} cannot be one rule of a mixture. Name its rule, or fit it alone.")
    return make_rule(named[0]) if named else None


def default_rule(log: pd.DataFrame, game: Played, decision: Decision | str | None) -> Any:
    chosen = decision_for(log, [_DefaultRules()], game, decision)
    played = shown_game(log, chosen, game)[0]
    for family in FAMILIES.values():
        if isinstance(played, family.games) and chosen.name in family.rules:
            rule: Any = make_rule(family.rules[chosen.name])
            # What a family frees, only several treatments can tell from the other parameters.
            return make_rule({"name": rule.name} | rule.given).serving(chosen)
    raise InputError(
        f"{played.name} has no default rule for '{chosen}'. Name one with --rule: "
        "`reciprocity rules` lists them."
    )


def studies_seen(replay: Replay, without: Sequence[str] = ()) -> list[str]:
    """The public studies, but for these, that have people in this log."""
    studies = {
        name: each for family in shipped().values() for name, each in family["studies"].items()
    }
    return [name for name in studies_in(replay, studies) if name not in without]


def strangers_to(
    people: LabPeople, replay: Replay, decisions: Sequence[Decision]
) -> tuple[LabPeople, list[str], list[str]]:
    """These people without the studies that the log is from, with notes and warnings on that.

    They stay as they are, with a warning, if one of the `decisions` would lose its population.
    """
    if not (people.packaged and (found := studies_seen(replay, people.without))):
        return people, [], []
    opening = f"This log holds people of {' and '.join(found)}, which {NAME} was estimated from."
    with suppress(InputError):
        fewer = make_rule({"name": NAME, "without": [*people.without, *found]})
        if all(fewer.serves(each) for each in decisions if people.serves(each)):
            return fewer, [f"{opening} So that they count once, {fewer.label} was used."], []
    return people, [], [f"{opening} It has no estimates without them."]


def borrow(people: LabPeople, replay: Replay) -> tuple[dict[str, Any] | None, list[str]]:
    """A fit's setting `borrowed`, if the decision has a population, and notes on it."""
    people, notes, doubts = strangers_to(people, replay, [replay.decision])
    if doubts:
        return None, [f"{doubts[0]} So that they count once, nothing is borrowed."]
    if not people.serves(replay.decision):
        return None, [f"{people.label} has no studies of this decision, so nothing is borrowed."]
    priors = _priors(people.populations[replay.decision.name])
    source = {"from": people.label, "without": list(people.without), "packaged": people.packaged}
    return source | {"priors": priors}, notes


def with_borrowed(own: Priors, borrowed: Priors, rule: Any, pooling: Any) -> Priors:
    """The user's prior of a parameter replaces the borrowed one. So does fitting it unpooled."""
    each = {"all": pooling} if isinstance(pooling, str) else pooling
    each = {target.rpartition(".")[2]: kind for target, kind in each.items()}
    named, kept = {target.rpartition(".")[2] for target in own}, []
    for name in borrowed.keys() - named:
        parameter: Real = rule.parameters()[name]
        if each.get(name, None if parameter.shared else each.get("all")) != "none":
            kept.append(name)
    priors = {}
    for name in filter(kept.__contains__, borrowed):
        stated = borrowed[name]["correlations"]
        correlations = {other: value for other, value in stated.items() if other in kept}
        priors[name] = {**borrowed[name], "correlations": correlations}
    return priors | dict(own)


def _priors(population: Population) -> Priors:
    """What the collection expects of a new study."""
    names, covariance = list(population.parameters), population.new_study
    width = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(width, width)
    typical = population.value(population.mean[: len(names)])
    priors: dict[str, dict[str, Any]] = {
        name: {
            "low": float(population.low[number]),
            "high": float(population.high[number]),
            "typical": float(typical[number]),
            "width": float(width[number]),
            "correlations": dict(zip(names, correlation[number, :number].tolist(), strict=False)),
        }
        for number, name in enumerate(names)
    }
    for number, name in enumerate(population.personal, len(names)):
        median = float(np.exp(population.mean[number]))
        priors[name] |= {"spread": median, "spread_width": float(width[number])}
    return priors
