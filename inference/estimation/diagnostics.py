"""What is doubtful about the data of a fit, and about a maximum of its likelihood."""

from typing import Any

import numpy as np

from ...agents.assignment import Floats
from ..likelihood.scorer import scored_moves
from ..model.hierarchy import Hierarchy
from ..model.marginal import FLOOR, Likelihood
from ..model.predictors import Predictor
from ..posterior.participants import never_varies
from .maximum import Maximum, Summit

# On the logit scale, an estimate beyond this lies at an end of its range.
EDGE = 8
# Losing more than this share of the rows is worth a warning.
MUCH = 0.05


def maximum_diagnostics(
    model: Hierarchy, found: Maximum
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The diagnostics, the warnings and the notes."""
    each = Likelihood(model, model.scored).by_person(found.estimate)[0]
    summits, total = found.summits, float(each.sum())
    count = len(summits) * (found.space.size - len(model.shares)) - sum(
        summit.lost for summit in summits
    )
    weakest = min(summits, key=lambda summit: summit.agreeing)
    lone = [summit.agreeing == 1 < summit.starts for summit in summits]
    ridges = [_ridge(model, found, summit) for summit in summits]
    diagnostics: dict[str, Any] = {
        "converged": not any(lone) and not any(ridges),
        "log_likelihood": total,
        "n_identified": count,
        "aic": 2 * count - 2 * total,
        "bic": float(count * np.log(model.scored.sum()) - 2 * total),
        "starts": weakest.starts,
        "starts_at_best": weakest.agreeing,
        "flat": list(dict.fromkeys(key for ridge in ridges for key, _ in ridge)),
    }
    if model.by:
        sums = np.bincount(model.sample.population, each).tolist()
        diagnostics["log_likelihood_by"] = dict(zip(model.populations, sums, strict=True))
    diagnostics["at_edge"] = [
        key
        for key, predictor in model.predictors.items()
        if abs(_levels(predictor, found)).max() > EDGE
    ]
    if model.unpooled:
        return diagnostics, *_caveats_about_people(model, found, lone, ridges)
    # As rows of the population table: the population, the rule and the parameter.
    diagnostics["unidentified"] = [
        [population, model.owner(key) if estimated.rules else option, estimated.name]
        for population, ridge in zip(model.populations, ridges, strict=True)
        for key, option in ridge
        for estimated in [model.estimated[key]]
    ]
    problems, notes = [], []
    for key in diagnostics["at_edge"]:
        text = f"The estimate of {key} lies at an end of its range, so AIC and intervals are rough."
        if _held_back(model, key, found):
            problems.append(f"{text} The data favour a value beyond it. Move the end with --prior.")
        else:
            notes.append(text)
    for population, summit, ridge in zip(model.populations, summits, ridges, strict=True):
        if ridge:
            problems.append(_ridge_warning(ridge, summit, model.by and f"{model.by} {population}"))
    if any(lone):
        problems.append(
            f"Only one of {weakest.starts} starts reached the highest likelihood, so there may be "
            f"a higher one. Try --starts {4 * weakest.starts}."
        )
    return diagnostics, problems, notes


def _held_back(model: Hierarchy, key: str, found: Maximum) -> bool:
    """Whether an estimate lies at an end that the fit set, and the parameter itself lacks."""
    predictor, estimated = model.predictors[key], model.estimated[key]
    own = model.rules[estimated.rules[0]].parameters()[estimated.name]
    levels, prior = _levels(predictor, found), predictor.prior
    below = levels.min() < -EDGE and prior.low > own.low
    return bool(below or (levels.max() > EDGE and prior.high < own.high))


def _levels(predictor: Predictor, found: Maximum) -> Floats:
    name, space = str(predictor.intercept), found.space
    levels = [space.variables(summit.numbers)[name] for summit in found.summits]
    return np.array(levels) - space.shifts[name]


def _ridge(model: Hierarchy, found: Maximum, summit: Summit) -> list[tuple[str, str]]:
    """The keys that change along a summit's ridges, each with the option if it is a share."""
    on_ridge, numbers_of = summit.on_ridge, found.space.numbers_of
    if not on_ridge.any():
        return []
    named = [
        (key, "")
        for key, predictor in model.predictors.items()
        if on_ridge[numbers_of([predictor.intercept, predictor.slopes])].any()
    ]
    for key, shares in model.shares.items():
        loose = on_ridge[numbers_of([shares.name])]
        for number, shift in enumerate(shares.shifts, 1):
            loose[number] |= on_ridge[numbers_of([shift.slopes])].any()
        named += [
            (key, option)
            for option, undecided in zip(shares.options, loose, strict=True)
            if undecided
        ]
    return named


def _ridge_warning(ridge: list[tuple[str, str]], summit: Summit, population: str | None) -> str:
    names = [
        f"the share of {option if key == 'share' else f'{key}={option}'}" if option else key
        for key, option in ridge
    ]
    where, cure = f"With {population}, the" if population else "The", "Hold one of them fixed"
    if len(names) == 1:
        return (
            f"{where} likelihood does not slope in {names[0]}, so its estimate is merely a "
            "starting value, and it has no interval. Hold it fixed, at several values if it "
            "matters."
        )
    if any(key == "lapse" for key, _ in ridge):
        cure += ", as in RULE:lapse=0"
    return (
        f"{where} likelihood has a ridge: {', '.join(names[:-1])} and {names[-1]} can change "
        "without changing it. Their estimates are one point of many, and have no intervals. AIC "
        f"and BIC count {summit.lost} fewer. {cure}, or drop a rule that mimics another."
    )


def _caveats_about_people(
    model: Hierarchy, found: Maximum, lone: list[bool], ridges: list[list[tuple[str, str]]]
) -> tuple[list[str], list[str]]:
    names = model.people["participant"][np.bincount(model.sample.person, model.scored) > 0]
    edge = np.any(
        [abs(_levels(predictor, found)) > EDGE for predictor in model.predictors.values()], axis=0
    )
    flat = ", ".join(dict.fromkeys(key for ridge in ridges for key, _ in ridge))

    def about(who: Any, text: str) -> list[str]:
        count, some = f"{sum(who):,} of {len(names):,}", ", ".join(names[np.array(who)][:3])
        return [f"For {count} participants, such as {some}, {text}."] if any(who) else []

    problems = about(
        list(map(bool, ridges)),
        f"the likelihood is flat in some of {flat}, so those estimates are one point of many. "
        "Partial pooling, with --method bayes, measures such people better",
    )
    problems += about(lone, "only one start reached the highest likelihood. Try more --starts")
    return problems, about(edge, "an estimate lies at an end of its range")


def data_warnings(model: Hierarchy) -> list[str]:
    made = ~np.isnan(scored_moves(model.replay))
    lost, share = _lost(model)
    found = [lost] if share > MUCH else []
    for number, label in enumerate(model.labels):
        scorer = next(
            component.scorer for component in model.components if component.rule == number
        )
        # Nothing is lost by not learning from the last round of a match.
        matters = made & ~scorer.histories.last
        if (skipped := int((matters & ~scorer.learns).sum())) > MUCH * made.sum():
            found.append(
                f"{label} learns nothing from {skipped:,} of {made.sum():,} rows, whose outcome "
                "is unknown. Add the partners' moves to the log, or fit a rule that needs none."
            )
            break
    return found


def data_notes(model: Hierarchy) -> list[str]:
    lost, share = _lost(model)
    found = [lost] if 0 < share <= MUCH else []
    constant = int(never_varies(model).sum())
    if constant and any(predictor.personal for predictor in model.predictors.values()):
        found.append(
            f"{constant:,} of {len(model.people):,} participants made the same choice every time. "
            "The data bound their parameters on one side only, so their values rest on the "
            "population's. The table of participants marks them as never_varies."
        )
    return found


def _lost(model: Hierarchy) -> tuple[str, float]:
    """A sentence about the choices that cannot be scored, and their share."""
    made = ~np.isnan(scored_moves(model.replay)) & model.chosen
    lost = int((made & ~model.answered).sum())
    needed = {name for component in model.components for name in component.scorer.reads.choose}
    text = (
        f"{lost:,} choices are not scored, because their rows lack {' or '.join(sorted(needed))}."
    )
    return text, lost / made.sum()


def impossible_participants(model: Hierarchy) -> list[str]:
    """Those who made a move that every rule, with its lapse held at 0, rules out."""
    if any(
        component.scorer.varied or "lapse" in model.keys(component.rule)
        for component in model.components
    ):
        return []
    possible = Likelihood(model, model.scored).by_component({}).max(axis=0) > np.log(FLOOR)
    held = all(component.scorer.rule.lapse == 0 for component in model.components)
    return model.people.participant[~possible].tolist() if held else []
