"""The PyMC model: the one statement of a fit's priors, populations and likelihood."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import Transform

from ...agents.ops import Value
from .action import linear_predictor, observe_moves
from .correlations import ETA, Block
from .distributions import within
from .evaluation import interpreted
from .named import INTERCEPTS, dimensions
from .predictors import Effects, Predictor
from .specification import Prepared


class Standardised(Transform):
    """NUTS moves a normal effect in standard deviations from its mean: it is non-centred."""

    name, ndim_supp = "standardised", 0

    def forward(self, value: Value, *inputs: Value) -> Value:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Value, *inputs: Value) -> Value:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Value, *inputs: Value) -> Value:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


@interpreted()
def build(prepared: Prepared) -> pm.Model:
    return _Builder(prepared).model


def add_people(model: pm.Model, prepared: Prepared) -> None:
    """For a user's edits: each person's value in its own units, as `Fit.draws` gives it."""
    hierarchy = prepared.model
    for line in hierarchy.predictors.values():
        if any(group.of_people for group in line.groups):
            shares = line.averaging(hierarchy.sample.person).tocoo()
            linear = linear_predictor(hierarchy, line, model)[shares.row] * shares.data
            average = pt.zeros(len(hierarchy.people))[shares.col].inc(linear)
            name = f"{line.typical}.people"
            pm.Deterministic(name, _own_units(line, average), model=model, dims="participant")


class _Builder:
    def __init__(self, prepared: Prepared) -> None:
        self.hierarchy = hierarchy = prepared.model
        self._axes = dimensions(hierarchy)
        coords = {dim: labels for axes in self._axes.values() for dim, labels in axes.items()}
        with pm.Model(coords=coords) as self.model:
            for shares in hierarchy.shares.values():
                concentration = np.full(len(shares.options), shares.prior.concentration)
                pm.Dirichlet(shares.name, concentration, **self._sized(shares.name))
            if hierarchy.joined:
                self._joint_prior()
            for line in hierarchy.linear:
                self._coefficients(line)
                for group in line.groups:
                    self._spread(line, group)
            for block in hierarchy.blocks:
                self._correlated(block)
            for group in (group for line in hierarchy.linear for group in line.groups):
                if group.effect not in self.model.named_vars:
                    self._effects(group, 0.0, self._of_levels(group, group.sd))
        observe_moves(self.model, prepared)

    def _joint_prior(self) -> None:
        priors = [self.hierarchy.predictors[key].prior for key in self.hierarchy.joined]
        widths = np.array([prior.width for prior in priors])
        covariance = self.hierarchy.prior_correlation * np.outer(widths, widths)
        means = np.array([prior.location for prior in priors])
        pm.MvNormal(INTERCEPTS, means, cov=covariance, **self._sized(INTERCEPTS))

    def _coefficients(self, line: Predictor) -> None:
        prior, joined = line.prior, self.hierarchy.joined
        if (name := line.intercept) and not line.pooled:
            self._held(name, prior.location)
        elif name and "typical" in prior.distributions:
            typical = self._stated(line.typical, line, "typical", prior.low, prior.high)
            self._named(name, pt.log(typical - prior.low) - pt.log(prior.high - typical))
        elif name:
            if line.key in joined:
                linear = self._named(name, self.model[INTERCEPTS][..., joined.index(line.key)])
            else:
                linear = pm.Normal(name, prior.location, prior.width, **self._sized(name))
            self._named(line.typical, _own_units(line, linear))
        if line.slopes and "effect" in prior.distributions:
            self._stated(line.slopes, line, "effect", -np.inf, np.inf)
        elif line.slopes:
            pm.Normal(line.slopes, 0, prior.effect, **self._sized(line.slopes))

    def _spread(self, line: Predictor, group: Effects) -> None:
        prior, name = line.prior, group.sd
        if group.term.is_own_level and not line.pooled:
            self._held(name, prior.width)
        elif "spread" in prior.distributions:
            self._stated(name, line, "spread", 0, np.inf)
        elif width := getattr(prior, "spread_width", None):
            pm.LogNormal(name, np.log(prior.spread), width, **self._sized(name))
        else:
            pm.HalfNormal(name, prior.spread, **self._sized(name))

    def _correlated(self, block: Block) -> None:
        """A multivariate normal, as each effect's distribution given the earlier ones."""
        sized = self._sized(block.cholesky)
        root = pm.LKJCorr(block.cholesky, n=len(block.groups), eta=ETA, **sized)
        self._named(block.name, root @ root.mT)
        standard: list[Value] = []
        for row, group in enumerate(block.groups):
            sd, root = (self._of_levels(group, name) for name in (group.sd, block.cholesky))
            mean = sd * sum(root[..., row, k] * earlier for k, earlier in enumerate(standard))
            scale = sd * root[..., row, row]
            standard.append((self._effects(group, mean, scale) - mean) / scale)

    def _effects(self, group: Effects, mean: Value, sd: Value) -> Value:
        line = self.hierarchy.predictors.get(group.key)
        centred = line and line.prior.centred and group.term.is_own_level
        transform = None if centred else Standardised()
        sized = self._sized(group.effect)
        return pm.Normal(group.effect, mean, sd, default_transform=transform, **sized)

    def _stated(self, name: str, line: Predictor, part: str, low: float, high: float) -> Value:
        variable, _ = within(line.prior.distributions[part], low, high, line.key)
        sized = self._sized(name)
        variable = change_dist_size(variable, sized["shape"])
        return self.model.register_rv(variable, name, dims=sized["dims"])

    def _of_levels(self, group: Effects, name: str) -> Value:
        return self.model[name][group.population] if self.hierarchy.by else self.model[name]

    def _held(self, name: str, value: float) -> Value:
        return self._named(name, pt.constant(np.full(self._sized(name)["shape"], value)))

    def _named(self, name: str, value: Value) -> Value:
        return pm.Deterministic(name, value, dims=self._sized(name)["dims"])

    def _sized(self, name: str) -> dict[str, Any]:
        axes = self._axes[name]
        return {"dims": tuple(axes) or None, "shape": tuple(map(len, axes.values()))}


def _own_units(line: Predictor, linear: Value) -> Value:
    return line.prior.low + (line.prior.high - line.prior.low) * pt.sigmoid(linear)
