"""The probability of each scored move under each draw, a few participants at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...agents.assignment import Floats, Indices
from ..likelihood.arrays import distinct
from ..likelihood.loops import Span
from ..model.compiled import CompiledLikelihood, compiled_likelihood
from ..model.hierarchy import Hierarchy
from ..model.marginal import count_draws
from ..model.predictors import Predictor, Variables

# About how many numbers an array holds. A small one stays in the processor's cache.
CHUNK = 500_000


class Ratios(NamedTuple):
    # Among the scored rows.
    places: slice
    # Kinds of row × draws: 1 / p(move | the participant's other moves, the draw).
    ratios: Floats
    # Each row's kind. Rows that must have the same probability are of one kind.
    kind: Indices


def importance_ratios(model: Hierarchy, variables: Variables) -> Iterator[Ratios]:
    """The weights that turn the draws into those of a fit without one move."""
    draws, person = count_draws(variables), model.sample.person
    chunk = np.searchsorted(person, np.arange(len(model.people))) // max(CHUNK // draws, 1)
    starts = np.unique(chunk, return_index=True)[1].tolist()
    with compiled_likelihood(model, cores=1) as likelihood:
        for people in pairwise([*starts, len(chunk)]):
            span = likelihood.span(*people)
            if span.scored.start < span.scored.stop:
                yield _ratios(likelihood, variables, span, draws)


def _ratios(likelihood: CompiledLikelihood, variables: Variables, span: Span, draws: int) -> Ratios:
    model, rows = likelihood.model, likelihood.first[span.cells]
    linear = np.empty((draws, len(likelihood.keys), len(rows)))
    for key, predictor in enumerate(model.predictors.values()):
        linear[:, key] = _linear(predictor, variables, predictor.cell[rows])
    chances = likelihood.chances(linear, span)
    first, kind = distinct(*(column for _, column in chances))
    inverses = (1 / each.T[column[first]] for each, column in chances)
    if not model.shares:
        return Ratios(span.scored, next(inverses), kind)
    # With w the probability of a component given all the moves, the ratio is Σ w / p.
    maker = likelihood.makers[span.scored] - span.people.start
    joint = np.zeros((draws, len(chances), span.people.stop - span.people.start))
    for number, (each, column) in enumerate(chances):
        counts = np.zeros((each.shape[1], joint.shape[-1]))
        np.add.at(counts, (column, maker), 1)
        joint[:, number] = np.log(each) @ counts
    joint += model.log_weights(variables, people=span.people)
    membership = np.ascontiguousarray(softmax(joint, axis=1).transpose(1, 2, 0))
    ratios = np.zeros((len(first), draws))
    for weights, inverse in zip(membership, inverses, strict=True):
        ratios += weights[maker[first]] * inverse
    return Ratios(span.scored, ratios, kind)


def _linear(predictor: Predictor, variables: Variables, cells: Indices) -> Floats:
    """Draws × these cells alone, since all of a large log's would not fit in memory."""
    population = predictor.population[cells]
    linear = variables[str(predictor.intercept)][:, population]
    if predictor.slopes:
        linear += (variables[predictor.slopes][:, population] * predictor.design[cells]).sum(-1)
    for group in predictor.groups:
        linear += variables[group.effect][:, group.level[cells]] * group.loading[cells]
    return linear
