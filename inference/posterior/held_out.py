"""The predictive density of rows that a fit did not score, by participant."""

from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from ...agents.casting import Floats
from ...agents.errors import InputError
from ..model.hierarchy import Hierarchy
from ..model.marginal import Likelihood, batches, count_draws, some_draws, spaced
from ..model.predictors import Predictor, Variables

# The draws of each pass of importance sampling. The last one gives the estimate.
PASSES = (600, 600, 3000)
# This share of each later pass comes from the population, which bounds the weights.
DEFENSIVE = 0.3


def given_scored(model: Hierarchy, variables: Variables, fitted: Any, mask: Any) -> Floats:
    """log p(masked rows | the rows in `fitted`), for each participant."""
    both = _each_draw(model, Likelihood(model, mask | fitted).by_person, variables)
    if fitted.any():
        both -= _each_draw(model, Likelihood(model, fitted).by_person, variables)
    return logsumexp(both, axis=0) - np.log(len(both))


def no_population(name: str, model: Hierarchy) -> InputError:
    return InputError(
        f"{name} has no pooling for {', '.join(model.unpooled)}, so it says nothing about a new "
        "participant. Leave out trials or rounds, or fit it with partial pooling."
    )


def as_new(model: Hierarchy, variables: Variables, mask: Any, rng: np.random.Generator) -> Floats:
    """log p(masked rows) for each participant, integrated over the population.

    A hundred choices leave so little of the population plausible that its own draws would mostly
    miss. So each participant's intercepts are drawn near where an earlier pass found them.
    """
    if model.unpooled:
        raise no_population("The fit", model)
    joint = Likelihood(model, mask).joint
    personal = [group for it in model.predictors.values() for group in it.personal]
    if not personal:
        logs = logsumexp(_each_draw(model, joint, variables), axis=1)
        return logsumexp(logs, axis=0) - np.log(len(logs))
    guides = [_Guide(model, number) for number in range(len(model.rules))]
    total = count_draws(variables)
    for size in PASSES:
        drawn = some_draws(variables, np.resize(spaced(total, size), size))
        for group in personal:
            sd = drawn[group.sd][:, group.population]
            drawn[group.effect] = sd * rng.normal(size=sd.shape)
        corrections = [guide.propose(drawn, rng) for guide in guides]
        logs = _each_draw(model, joint, drawn)
        by_rule = []
        for number, guide in enumerate(guides):
            own = [it.rule == number for it in model.components]
            by_rule.append(logsumexp(logs[:, own], axis=1) + corrections[number])
            guide.adapt(by_rule[-1])
    return logsumexp(by_rule, axis=(0, 1)) - np.log(PASSES[-1])


class _Guide:
    """For one rule, a normal distribution over each participant's intercepts."""

    def __init__(self, model: Hierarchy, rule: int) -> None:
        self.predictors: list[Predictor] = [
            it
            for key, it in model.predictors.items()
            if model.estimated[key].rules == (rule,) and it.own_level
        ]
        self.groups: list[Any] = [it.own_level for it in self.predictors]
        self.root: Floats | None = None

    def propose(self, drawn: dict[str, Floats], rng: np.random.Generator) -> Any:
        """Move most draws to the guide. Return the log of their importance weights."""
        if not self.predictors:
            return 0.0
        # Draws × participants × parameters.
        self.points = np.stack([it.by_person(drawn) for it in self.predictors], axis=-1)
        self.sd = np.stack([drawn[it.sd][:, it.population] for it in self.groups], axis=-1)
        if self.root is None:
            return 0.0
        centre = self.points - np.stack([drawn[it.effect] for it in self.groups], axis=-1)
        guided = self.mean + np.einsum("pij,dpj->dpi", self.root, rng.normal(size=centre.shape))
        kept = rng.random((*centre.shape[:2], 1)) < DEFENSIVE
        self.points = np.where(kept, self.points, guided)
        for number, group in enumerate(self.groups):
            drawn[group.effect] = (self.points - centre)[..., number]
        standard = np.einsum("pij,dpj->dpi", np.linalg.inv(self.root), self.points - self.mean)
        guide = norm.logpdf(standard).sum(axis=-1) - np.linalg.slogdet(self.root)[1]
        population = norm.logpdf(self.points, centre, self.sd).sum(axis=-1)
        mixed = np.logaddexp(np.log(DEFENSIVE) + population, np.log(1 - DEFENSIVE) + guide)
        return population - mixed

    def adapt(self, log_weights: Floats) -> None:
        if not self.predictors:
            return
        weights = softmax(log_weights, axis=0)
        self.mean = np.einsum("dp,dpi->pi", weights, self.points)
        apart = self.points - self.mean
        covariance = np.einsum("dp,dpi,dpj->pij", weights, apart, apart)
        # The fewer draws carry the weight, the less their covariance is trusted.
        doubt = 0.5 * (weights**2).sum(axis=0)[:, None] * (self.sd**2).mean(axis=0)
        self.root = np.linalg.cholesky(
            1.5 * covariance + doubt[..., None] * np.eye(apart.shape[-1])
        )


def _each_draw(model: Hierarchy, compute: Any, variables: Variables) -> Floats:
    return np.concatenate([compute(some) for _, some in batches(model, variables)])
