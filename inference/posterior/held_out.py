"""The predictive density of rows that a fit did not score, by participant."""

import warnings
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError, ResultWarning
from ..likelihood.preparing import PERSON
from ..model.compiled import CompiledLikelihood, compiled_likelihood
from ..model.hierarchy import Hierarchy
from ..model.marginal import BATCH, Likelihood, batches, count_draws, some_draws
from ..model.predictors import Effects, Predictor, Variables
from .importance import Integrand, integrate, log_mean

# A log density with a larger Monte Carlo error rests on fewer than about 25 draws.
ROUGH = 0.2

# For each personal term, which of its levels the fit knows nothing about.
type Unseen = Mapping[Effects, Any]


def densities(
    model: Hierarchy, variables: Variables, fitted: Any, mask: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """Each participant's log p(masked rows | rows in `fitted`), with its Monte Carlo error.

    With None for `fitted`, participants are new. A hundred choices leave so little of the
    population plausible that its own draws would mostly miss, so every personal effect that
    `fitted` says nothing about is integrated out by importance sampling.
    """
    if fitted is None and model.unpooled:
        raise no_population("The fit", model)
    seen = np.zeros_like(mask) if fitted is None else fitted
    counts = np.bincount(model.sample.person, mask).astype(int)
    known = np.zeros((1, len(counts)))
    if seen.any():
        known = _each_draw(model, seen, variables)
    unseen = _unseen(model, variables, seen, rng)
    open_ended = np.zeros(len(counts), dtype=bool)
    for predictor in model.predictors.values():
        for group in predictor.personal:
            open_ended[_owners(predictor, group)[unseen[group]]] = True
    logs, errors = np.zeros((2, len(counts)))
    if (plain := (mask | seen) & ~open_ended[model.sample.person]).any():
        logs, errors = log_mean(_each_draw(model, plain, variables) - known)
    if people := np.flatnonzero(open_ended & (counts > 0)).tolist():
        both = copy(model)
        both.scored = mask | seen
        with compiled_likelihood(both, cores=1) as likelihood:
            each = _Integrands(likelihood, variables, unseen, known)
            for person in people:
                logs[person], errors[person] = integrate(each[person], rng)
    table = model.people[PERSON].assign(decisions=counts, log_likelihood=logs, mc_error=errors)
    table = table[counts > 0].reset_index(drop=True)
    if doubt := rough_densities(errors[counts > 0]):
        warnings.warn(f"Held-out densities are rough: {doubt}.", ResultWarning, stacklevel=3)
    return table


def rough_densities(errors: Floats) -> str:
    """What is wrong with densities that have these Monte Carlo errors, if anything."""
    if not (rough := (errors > ROUGH).sum()):
        return ""
    return (
        f"for {rough:,} of {len(errors):,} participants a few draws carry the importance weights "
        f"(Monte Carlo errors up to {errors.max():.2f}), so their values may be too low. Fit with "
        "more draws or fewer personal terms, or hold out fewer rounds"
    )


def no_population(name: str, model: Hierarchy) -> InputError:
    return InputError(
        f"{name} has no pooling for {', '.join(model.unpooled)}, so it says nothing about a new "
        "participant. Leave out trials or rounds, or fit it with partial pooling."
    )


def _owners(predictor: Predictor, group: Effects) -> Indices:
    return predictor.sample.person[predictor.first[group.first]]


def _unseen(model: Hierarchy, variables: Variables, seen: Any, rng: np.random.Generator) -> Unseen:
    unseen, owners = {}, {}
    for predictor in model.predictors.values():
        for group in predictor.personal:
            pooled = predictor.pooled or group is not predictor.own_level
            unseen[group] = (np.bincount(group.level[predictor.cell], seen) == 0) & pooled
            owners[group] = _owners(predictor, group)
    if not (seen.any() and any(mask.any() for mask in unseen.values())):
        return unseen
    # What a rule learned on rows that were not scored can still reach those that were.
    some = some_draws(variables, slice(8))
    moved = some | {
        group.effect: some[group.effect] + levels * rng.normal(size=some[group.effect].shape)
        for group, levels in unseen.items()
    }
    change = np.abs(_each_draw(model, seen, moved) - _each_draw(model, seen, some)).max(axis=0)
    return {group: levels & (change < 1e-6)[owners[group]] for group, levels in unseen.items()}


class _Integrands:
    """By participant: under each rule, their likelihood as a function of their unseen effects."""

    def __init__(
        self, likelihood: CompiledLikelihood, variables: Variables, unseen: Unseen, known: Floats
    ) -> None:
        self._likelihood, self._model = likelihood, likelihood.model
        self._variables, self._unseen, self._known = variables, unseen, known
        shape = len(likelihood.keys), len(likelihood.first)
        points = max(8, min(1000, 10 * BATCH // (shape[0] * shape[1])))
        self._linear = np.zeros((points, *shape))
        self._out = np.zeros((len(self._model.components), points, len(self._model.people)))

    def __getitem__(self, person: int) -> list[Integrand]:
        model = self._model
        offsets = np.zeros((count_draws(self._variables), len(model.components), 1))
        offsets += model.log_weights(self._variables, people=[person])
        offsets = offsets[..., 0].T - self._known[:, person]
        return [self._under(rule, person, offsets) for rule in range(len(model.rules))]

    def _under(self, rule: int, person: int, offsets: Floats) -> Integrand:
        likelihood, model = self._likelihood, self._model
        cells = np.flatnonzero(likelihood.person == person)
        components = [number for number, each in enumerate(model.components) if each.rule == rule]
        parts = {
            likelihood.keys.index(key): _Linear(
                model.predictors[key], likelihood.first[cells], self._variables, self._unseen
            )
            for key in model.keys(rule).values()
            if key in model.predictors
        }
        ends = np.cumsum([0, *(part.unknowns for part in parts.values())])
        groups = [group for part in parts.values() for group in part.groups]
        population = model.sample.population[person]
        covarying = [
            ([*map(groups.index, block.groups)], self._variables[block.cholesky][:, population])
            for block in model.blocks
            if block.groups[0] in groups
        ]

        def some(draws: Indices, points: Floats) -> Floats:
            linear, points = self._linear[: len(draws)], points.copy()
            for columns, root in covarying:
                points[:, columns] = np.einsum("dij,dj->di", root[draws], points[:, columns])
            for (key, part), own in zip(parts.items(), np.hsplit(points, ends[1:]), strict=False):
                linear[:, key, cells] = part.at(draws, own)
            likelihood.fill(self._out, linear, components, np.array([person]))
            logs = self._out[components, : len(draws), person]
            return np.logaddexp.reduce(logs + offsets[np.ix_(components, draws)])

        def log(draws: Indices, points: Floats) -> Floats:
            cuts = np.arange(len(self._linear), len(draws), len(self._linear))
            return np.concatenate([*map(some, np.split(draws, cuts), np.split(points, cuts))])

        features = [np.zeros((offsets.shape[1], 0)), *(part.features for part in parts.values())]
        return Integrand(log, int(ends[-1]), np.hstack(features))


class _Linear:
    """A predictor on some rows of one person: a part that each draw gives, and unseen effects."""

    def __init__(
        self, predictor: Predictor, rows: Indices, variables: Variables, unseen: Unseen
    ) -> None:
        cells = predictor.cell[rows]
        population = predictor.population[cells[0]]
        values = [variables[str(predictor.intercept)][:, [population]]]
        values += [variables[predictor.slopes][:, population]] if predictor.slopes else []
        design = [np.ones((len(rows), 1)), predictor.design[cells]]
        slopes, sds, loadings = values[1:], [values[0][:, :0]], [design[0][:, :0]]
        # The group term of each unseen effect.
        self.groups: list[Effects] = []
        for group in predictor.groups:
            levels = np.unique(group.level[cells])
            loading = (group.level[cells, None] == levels) * group.loading[cells, None]
            new = unseen[group][levels] if group in unseen else np.zeros(len(levels), dtype=bool)
            values.append(variables[group.effect][:, levels[~new]])
            design.append(loading[:, ~new])
            sds.append(variables[group.sd][:, group.population[levels[new]]])
            loadings.append(loading[:, new])
            self.groups += [group] * new.sum()
        self._values, self._design = np.hstack(values), np.hstack(design).T
        self._sds, self._loadings = np.hstack(sds), np.hstack(loadings).T
        self.unknowns = len(self._loadings)
        level = self._values @ self._design.mean(axis=1, keepdims=True)
        self.features = np.hstack([level, *slopes, *(sd[:, :1] for sd in sds)])

    def at(self, draws: Indices, points: Floats) -> Floats:
        return self._values[draws] @ self._design + (points * self._sds[draws]) @ self._loadings


def _each_draw(model: Hierarchy, mask: Any, variables: Variables) -> Floats:
    by_person = Likelihood(model, mask).by_person
    return np.concatenate([by_person(some) for _, some in batches(model, variables)])
