"""Whether a sampler's chains can be trusted, in numbers and in plain words."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ..model.hierarchy import Hierarchy
from ..model.predictors import Variables
from ..posterior.participants import People
from ..posterior.population import quantities, tabulate
from ..posterior.record import pooled

MAX_R_HAT, MIN_ESS = 1.01, 400
# Among thousands of participants' effects, a few pass 1.01 by chance.
MAX_PERSONAL_R_HAT = 1.05
MAX_MEMBERSHIP_GAP = 0.25
# A parameter is weakly identified if the posterior keeps this much of the prior's width.
WEAK = 0.7
MOST_NAMED = 8


def ess_and_r_hat(draws: Floats, chains: int) -> tuple[Floats, Floats]:
    """Bulk effective sample size and rank-normalised split R-hat, of draws × quantities."""
    from arviz_stats.base import array_stats

    split = draws.reshape(chains, -1, draws.shape[-1])
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        return array_stats.ess(split, **axes), array_stats.rhat(split, **axes)


class Convergence:
    """Of draws as chains × draws × …. `membership` is each chain's mean, if the sampler has it.

    `added` are draws of the unknowns that a user added to the model.
    """

    def __init__(
        self,
        model: Hierarchy,
        drawn: Mapping[str, Floats],
        membership: Floats | None = None,
        added: Mapping[str, Floats] = {},
    ) -> None:
        self._model, self._drawn, self._variables = model, drawn, pooled(drawn)
        self._chains, self._draws = next(iter(drawn.values())).shape[:2]
        table, values = tabulate(model, quantities(model, self._variables))
        for name, own in pooled(added).items():
            rows = [{"rule": "all", "parameter": name, "level": ""}] * own[0].size
            table = pd.concat([table, pd.DataFrame(rows)], ignore_index=True)
            values = np.hstack([values, own.reshape(len(own), -1)])
        table["ess"], table["r_hat"] = ess_and_r_hat(values, self._chains)
        self._worst = table.loc[table["r_hat"].fillna(0).idxmax()]
        self._least = table.loc[table["ess"].fillna(np.inf).idxmin()]
        self._gap = None
        if model.shares and self._chains > 1:
            if membership is None:
                each = People(model, self._variables, model.scored).membership
                membership = each.reshape(self._chains, -1, *each.shape[1:]).mean(axis=1)
            self._gap = _membership_gap(model, membership)

    @cached_property
    def _personal(self) -> Floats | None:
        """For each person, where several chains can disagree."""
        return _personal_r_hat(self._model, self._drawn) if self._chains > 1 else None

    @property
    def shortfall(self) -> float:
        """About how many times as long the chains must be to pass. At most 1 if they do."""
        ratios = [MIN_ESS / self._least["ess"], (self._worst["r_hat"] - 1) / (MAX_R_HAT - 1)]
        if self._gap is not None:
            ratios.append((self._gap.max() / MAX_MEMBERSHIP_GAP) ** 2)
        # Thousands of R-hats take a while, so they wait until the rest passes.
        if np.nanmax([0, *ratios]) <= 1 and self._personal is not None:
            ratios.append((self._personal.max() - 1) / (MAX_PERSONAL_R_HAT - 1))
        return float(np.nanmax([0, *ratios]))

    @property
    def progress(self) -> str:
        return (
            f"effective draws {self._least['ess']:.0f} of {MIN_ESS}, "
            f"R-hat {self._worst['r_hat']:.3f} of {MAX_R_HAT}"
        )

    def verdict(
        self,
        settings: Mapping[str, Any],
        sweeps: int | None = None,
        diverging: int = 0,
        interrupted: bool = False,
    ) -> tuple[dict[str, Any], list[str]]:
        """The diagnostics and warnings. NUTS has divergences, and the other sampler `sweeps`."""
        worst, least, model = self._worst, self._least, self._model
        longer, split = self._advice(settings, sweeps)
        if interrupted:
            longer = split = "Sampling was stopped by Ctrl-C: fit again, and let it finish."
        problems = []
        if diverging:
            problems.append(
                f"{diverging:,} of {self._chains * self._draws:,} draws diverged, so the sampler "
                "may have missed part of the posterior. Try --target-accept 0.97."
            )
        if self._chains == 1:
            problems.append("One chain cannot show whether the sampler converged. Use --chains 4.")
        elif not worst["r_hat"] <= MAX_R_HAT:
            problems.append(
                f"The chains disagree about {_named(worst)}: R-hat is {worst['r_hat']:.3f}, and "
                f"should be at most {MAX_R_HAT}. {longer} If it stays high, the data allow several "
                "explanations: drop a rule or parameter, or narrow its --prior."
            )
        if not least["ess"] >= MIN_ESS:
            problems.append(
                f"The draws of {_named(least)} are worth {least['ess']:.0f} independent ones, and "
                f"steady intervals need {MIN_ESS}. {longer}"
            )
        doubted = np.zeros(len(model.people), dtype=bool)
        if self._personal is not None and (who := self._personal > MAX_PERSONAL_R_HAT).any():
            doubted |= who
            problems.append(
                f"The chains disagree about the parameters of {self._people(self._personal, who)}: "
                f"R-hat reaches {self._personal.max():.2f}. Their choices may have two "
                f"explanations. {split} Holding one of the parameters fixed removes the choice."
            )
        if self._gap is not None and (who := self._gap > MAX_MEMBERSHIP_GAP).any():
            doubted |= who
            problems.append(
                f"The chains disagree about the rule of {self._people(self._gap, who)}, by up to "
                f"{self._gap.max():.0%}. {split} Or drop a rule that can mimic another."
            )
        found = {
            "converged": not problems,
            "interrupted": interrupted,
            "divergences": diverging,
            "max_r_hat": float(worst["r_hat"]),
            "min_ess": float(least["ess"]),
            "max_participant_r_hat": _largest(self._personal),
            "membership_gap": _largest(self._gap),
            "doubted_participants": model.people[doubted].iloc[:, :2].to_numpy().tolist(),
            "weakly_identified": self._weak(),
        }
        return found, problems + _range_warnings(model, self._variables)

    def _advice(self, settings: Mapping[str, Any], sweeps: int | None) -> tuple[str, str]:
        """What to try when chains are too short, and when they keep different explanations."""
        default = "the default sampler, which jumps between explanations and runs until it passes"
        if sweeps is None and settings["edits"]:
            return (f"Try --draws {2 * self._draws}.",) * 2
        if sweeps is None:
            return f"Try --draws {2 * self._draws}, or {default}.", f"Use {default}."
        if not settings["until_converged"]:
            return ("Leave --draws out, and sampling goes on until the diagnostics pass.",) * 2
        spent = f"Sampling stopped at its budget, after {sweeps:,} sweeps. --draws {sweeps} runs"
        return (f"{spent} three times as long.",) * 2

    def _people(self, badness: Floats, who: Any) -> str:
        people = self._model.people
        worst = people.iloc[np.argsort(-badness)[: min(who.sum(), MOST_NAMED)]]
        names = worst["participant"]
        if people["session"].nunique() > 1:
            names = names + " (session " + worst["session"] + ")"
        more = f" and {who.sum() - len(names):,} more" if who.sum() > len(names) else ""
        return f"participant{'s' * int(who.sum() > 1)} {', '.join(names)}{more}"

    def _weak(self) -> list[str]:
        return [
            key
            for key, predictor in self._model.predictors.items()
            if predictor.pooled
            and self._variables[str(predictor.intercept)].std(axis=0).max()
            > WEAK * predictor.prior.width
        ]


def _largest(values: Floats | None) -> float | None:
    return None if values is None else float(values.max())


def _named(row: pd.Series) -> str:
    level = f" at {row['level']}" if row["level"] else ""
    return f"{row['parameter']}{level}" + ("" if row["rule"] == "all" else f" of {row['rule']}")


def _personal_r_hat(model: Hierarchy, drawn: Mapping[str, Floats]) -> Floats | None:
    """The highest split R-hat of each person's effects."""
    from arviz_stats.base import array_stats

    highest = np.zeros(len(model.people))
    for predictor in model.linear:
        for group in predictor.personal:
            effects = np.ascontiguousarray(drawn[group.effect].transpose(2, 0, 1))
            with np.errstate(all="ignore"):
                # A person who never moved has no variance within chains.
                r_hat = np.nan_to_num(array_stats.rhat(effects, method="split"), nan=99, posinf=99)
            np.maximum.at(highest, model.sample.person[predictor.first[group.first]], r_hat)
    return highest if highest.any() else None


def _membership_gap(model: Hierarchy, by_chain: Floats) -> Floats:
    rule = np.array([component.rule for component in model.components])
    by_rule = np.stack(
        [by_chain[:, rule == number].sum(axis=1) for number in np.unique(rule)], axis=1
    )
    return np.maximum(*(np.ptp(spread, axis=0).max(axis=0) for spread in (by_chain, by_rule)))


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
