"""A fit's predictions for the rows of its log, recomputed from its draws."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.rule import with_lapse
from ..likelihood.fixed import expected_with_lapse, prediction_columns
from ..likelihood.preparing import state_columns
from ..model.hierarchy import Hierarchy
from ..model.marginal import batches, lapse_at, some_draws
from .participants import People, sample_among


class Prediction(NamedTuple):
    """Each is draws × rows, one step ahead of the observed history."""

    # The probability of the scored move; NaN where it was missed.
    observed: Floats
    # The probability of yes, or the expected amount.
    expected: Floats
    # A sampled move. Within a draw, each participant follows one sampled rule.
    simulated: Floats


class _Step(NamedTuple):
    draws: slice
    component: int
    # The probability that each row's maker follows this component.
    weight: Floats
    chances: Floats
    lapse: Any
    observed: Floats
    expected: Floats
    traces: dict[str, Floats]


def predict(people: People, rng: np.random.Generator) -> Prediction:
    model = people.model
    person, options = model.sample.person, model.replay.decision.options
    observed, expected, simulated = np.zeros((3, people.shape[0], len(person)))
    followed = sample_among(people.membership, rng)
    for step in _steps(people):
        observed[step.draws] += step.weight * step.observed
        expected[step.draws] += step.weight * step.expected
        shape = step.weight.shape
        if options == 2:
            moves = rng.random(shape) < step.expected
        else:
            chances = np.broadcast_to(step.chances, (shape[0], options, shape[1]))
            lapsed = rng.random(shape) < step.lapse
            scorer, rows = model.components[0].scorer, np.arange(len(person))
            at_random = rng.integers(np.int64(scorer.options(rows)), size=shape) * scorer.step(rows)
            moves = np.where(lapsed, at_random, sample_among(chances, rng))
        simulated[step.draws] += moves * (followed[step.draws][:, person] == step.component)
    unknown = np.where(_chooses(model), 0.0, np.nan)
    observed = np.where(model.answered, observed.clip(0, 1), np.nan)
    return Prediction(observed, expected + unknown, simulated + unknown)


def trial_columns(people: People) -> pd.DataFrame:
    """Each row's predictions and state, averaged over draws, and over rules by membership."""
    model = people.model
    observed, expected = np.zeros((2, len(model.scored)))
    sums: dict[str, Floats] = {}
    weights: dict[str, Floats] = {}
    for step in _steps(people):
        observed += (step.weight * step.observed).sum(axis=0) / people.shape[0]
        expected += (step.weight * step.expected).sum(axis=0) / people.shape[0]
        owner = model.labels[model.components[step.component].rule]
        for name, values in step.traces.items():
            column = f"{owner}.{name}" if len(model.rules) > 1 else name
            weight = step.weight + 1e-30
            sums[column] = sums.get(column, 0.0) + (weight * values).sum(axis=0)
            weights[column] = weights.get(column, 0.0) + weight.sum(axis=0)
    observed = np.where(model.answered, observed.clip(0, 1), np.nan)
    expected = np.where(_chooses(model), expected, np.nan)
    states = {name: sums[name] / weights[name] for name in sums}
    columns = prediction_columns(model.replay.decision, observed, expected)
    return pd.DataFrame(columns | state_columns(states, model.replay.log.columns))


def thinned(people: People, draws: Any) -> People:
    return People(people.model, some_draws(people.variables, draws), people.mask)


def _chooses(model: Hierarchy) -> Any:
    return np.all([component.scorer.chooses for component in model.components], axis=0)


def _steps(people: People) -> Iterator[_Step]:
    model = people.model
    rows = np.arange(len(model.scored))
    options = model.components[0].scorer.options(rows)
    for span, some in batches(model, people.variables):
        cells = model.cells(some)
        for number, component in enumerate(model.components):
            scorer = component.scorer
            own, lapses = model.parameters(component, cells)
            lapse = lapse_at(component, lapses, rows)
            state = scorer.state(own, rows)
            chances = scorer.chances(state, own, rows)
            yield _Step(
                span,
                number,
                people.membership[span, number][:, model.sample.person].astype(float),
                chances,
                lapse,
                with_lapse(scorer.observed(chances, rows), lapse, options),
                expected_with_lapse(scorer, chances, rows, lapse),
                scorer.traces(state, own, rows),
            )
