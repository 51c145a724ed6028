"""Whether a fit can be trusted, in numbers and in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats
from ..likelihood.scorer import scored_moves
from ..model.hierarchy import Hierarchy
from ..model.marginal import FLOOR, Likelihood
from ..model.predictors import Variables
from ..posterior.participants import People, never_varies
from ..posterior.population import quantities, tabulate
from ..posterior.record import pooled

MAX_R_HAT, MIN_ESS = 1.01, 400
# Among thousands of participants' effects, a few pass 1.01 by chance.
MAX_PERSONAL_R_HAT = 1.05
MAX_MEMBERSHIP_GAP = 0.25
# A parameter is weakly identified if the posterior keeps this much of the prior's width.
WEAK = 0.7


def ess_and_r_hat(draws: Floats, chains: int) -> tuple[Floats, Floats]:
    """Bulk effective sample size and rank-normalised split R-hat, of draws × quantities."""
    from arviz_stats.base import array_stats

    split = draws.reshape(chains, -1, draws.shape[-1])
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        return array_stats.ess(split, **axes), array_stats.rhat(split, **axes)


def sampler_diagnostics(
    model: Hierarchy, drawn: Mapping[str, Floats], statistics: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    variables = pooled(drawn)
    people = People(model, variables, model.scored)
    chains, draws = statistics["diverging"].shape
    population, values = tabulate(model, quantities(model, variables))
    population["ess"], population["r_hat"] = ess_and_r_hat(values, chains)
    worst, least = (population.loc[it] for it in _extremes(population))
    found: dict[str, Any] = {
        "divergences": int(statistics["diverging"].sum()),
        "max_r_hat": float(worst["r_hat"]),
        "min_ess": float(least["ess"]),
        "max_participant_r_hat": _personal_r_hat(model, variables, chains),
        "membership_gap": _membership_gap(people, chains),
        "at_max_depth": float(statistics["maxdepth_reached"].mean()),
    }
    longer = f"--draws {2 * draws}"
    problems = []
    if found["divergences"]:
        problems.append(
            f"{found['divergences']:,} of {chains * draws:,} draws diverged, so the sampler may "
            "have missed part of the posterior. Try --target-accept 0.97. If that does not help, "
            "hold a weakly identified parameter fixed, or pool it with --pooling NAME=complete."
        )
    if chains == 1:
        problems.append("One chain cannot show whether the sampler converged. Use --chains 4.")
    elif not found["max_r_hat"] <= MAX_R_HAT:
        problems.append(
            f"The chains disagree about {_named(worst)}: R-hat is {worst['r_hat']:.3f}, and should "
            f"be at most {MAX_R_HAT}. Try {longer}. If it stays high, the data allow several "
            "explanations: drop a rule or parameter, or narrow its --prior."
        )
    if not found["min_ess"] >= MIN_ESS:
        problems.append(
            f"The draws of {_named(least)} are worth {least['ess']:.0f} independent ones, and "
            f"steady intervals need {MIN_ESS}. Try {longer} or more."
        )
    if (found["max_participant_r_hat"] or 0) > MAX_PERSONAL_R_HAT:
        problems.append(
            "The chains disagree about some participants' parameters: R-hat reaches "
            f"{found['max_participant_r_hat']:.2f}. Try {longer} before using individual values."
        )
    if (found["membership_gap"] or 0) > MAX_MEMBERSHIP_GAP:
        problems.append(
            "The chains disagree about who follows which rule, by up to "
            f"{found['membership_gap']:.0%} for one participant. Try {longer}, or drop a rule that "
            "can mimic another."
        )
    found["weakly_identified"] = [
        key
        for key, it in model.predictors.items()
        if it.pooled and variables[str(it.intercept)].std(axis=0).max() > WEAK * it.prior.width
    ]
    return {"converged": not problems} | found, problems + _range_warnings(model, variables)


def maximum_diagnostics(
    model: Hierarchy, estimate: Variables, search: Mapping[str, Any], starts: int
) -> tuple[dict[str, Any], list[str]]:
    each = Likelihood(model, model.scored).by_person(estimate)[0]
    total, count = float(each.sum()), model.n_parameters
    lone = search["starts_at_best"] == 1 < starts
    found: dict[str, Any] = {
        "converged": not lone and not search["flat"],
        "log_likelihood": total,
        "aic": 2 * count - 2 * total,
        "bic": float(count * np.log(model.scored.sum()) - 2 * total),
    }
    if model.by:
        sums = np.bincount(model.sample.population, each).tolist()
        found["log_likelihood_by"] = dict(zip(model.populations, sums, strict=True))
    problems = [
        f"The estimate of {key} lies at an end of its range, where AIC, BIC and bootstrap "
        f"intervals are only rough. If the end is not a natural one, move it with --prior."
        for key in search["at_edge"]
    ]
    problems += [
        f"The likelihood does not slope in {key}, so its estimate is merely a starting value, and "
        "its interval means nothing. Hold it fixed, at several values if it matters."
        for key in search["flat"]
    ]
    if lone:
        problems.append(
            f"Only one of {starts} starts reached the highest likelihood, so there may be a higher "
            f"one. Try --starts {4 * starts}."
        )
    return found | dict(search), problems


def data_warnings(model: Hierarchy) -> list[str]:
    found = []
    made = ~np.isnan(scored_moves(model.replay))
    if lost := int((made & model.chosen & ~model.answered).sum()):
        needed = sorted({name for it in model.components for name in it.scorer.reads.choose})
        found.append(
            f"{lost:,} choices are not scored, because their rows lack {' or '.join(needed)}."
        )
    for number, label in enumerate(model.labels):
        scorer = next(it.scorer for it in model.components if it.rule == number)
        # Nothing is lost by not learning from the last round of a match.
        matters = made & (scorer.lanes.step < np.bincount(scorer.lanes.lane)[scorer.lanes.lane] - 1)
        if (skipped := int((matters & ~scorer.learns).sum())) > 0.05 * made.sum():
            found.append(
                f"{label} learns nothing from {skipped:,} of {made.sum():,} rows, whose outcome "
                "is unknown. If --where dropped the partners' rows, use --score-where."
            )
            break
    constant = int(never_varies(model).sum())
    if constant and any(it.personal for it in model.predictors.values()):
        found.append(
            f"{constant:,} of {len(model.people):,} participants made the same choice every time. "
            "The data bound their parameters on one side only, so their values rest on the "
            "population's. The table of participants marks them as never_varies."
        )
    return found


def impossible_participants(model: Hierarchy) -> list[str]:
    """Those who made a move that every rule, with its lapse held at 0, rules out."""
    if any(it.scorer.varied or "lapse" in model.keys(it.rule) for it in model.components):
        return []
    possible = Likelihood(model, model.scored).by_component({}).max(axis=0) > np.log(FLOOR)
    held = all(it.scorer.rule.lapse == 0 for it in model.components)
    return model.people.participant[~possible].tolist() if held else []


def _extremes(population: pd.DataFrame) -> tuple[Any, Any]:
    return population["r_hat"].fillna(0).idxmax(), population["ess"].fillna(np.inf).idxmin()


def _named(row: pd.Series) -> str:
    level = f" at {row['level']}" if row["level"] else ""
    return f"{row['parameter']}{level}" + ("" if row["rule"] == "all" else f" of {row['rule']}")


def _personal_r_hat(model: Hierarchy, variables: Variables, chains: int) -> float | None:
    from arviz_stats.base import array_stats

    effects = [variables[group.effect] for it in model.linear for group in it.personal]
    if not effects or chains == 1:
        return None
    split = np.concatenate(effects, axis=1).reshape(chains, len(effects[0]) // chains, -1)
    return float(np.nanmax(array_stats.rhat(split, chain_axis=0, draw_axis=1, method="split")))


def _membership_gap(people: People, chains: int) -> float | None:
    if not people.model.shares or chains == 1:
        return None
    by_chain = people.membership.reshape(chains, -1, *people.membership.shape[1:]).mean(axis=1)
    rule = np.array([it.rule for it in people.model.components])
    by_rule = np.stack([by_chain[:, rule == it].sum(axis=1) for it in np.unique(rule)], axis=1)
    return float(max(np.ptp(it, axis=0).max() for it in (by_chain, by_rule)))


def _range_warnings(model: Hierarchy, variables: Variables) -> list[str]:
    found = []
    for key, predictor in model.predictors.items():
        estimated, prior = model.estimated[key], predictor.prior
        declared = model.rules[estimated.rules[0]].parameters()[estimated.name]
        place = np.median(variables[str(predictor.intercept)], axis=0)
        for end, pressed in (("low", place.min() < -3), ("high", place.max() > 3)):
            bound = getattr(prior, end)
            # A prior that is itself near an end, as for a small noise, expects values there.
            expected = abs(prior.location) > 2 and (prior.location < 0) == (end == "low")
            if pressed and bound != getattr(declared, end) and not expected:
                found.append(
                    f"The typical {key} presses against {bound:g}, the end of its fitted range. "
                    f"Move that end with --prior {key}:{end}=…."
                )
    return found
