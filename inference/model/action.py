"""The distribution of the observed variable `action`, for PyMC.

Each move is given the person's real earlier moves, so the terms of the log density are the trials'.
The rules run in the compiled loops that every other fit uses, which PyTensor sees as one operation.
"""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph import Apply, Op
from pytensor.tensor.random.op import RandomVariable

from ...agents.assignment import Floats, Indices
from ...agents.ops import Value
from ..likelihood.arrays import distinct
from ..likelihood.loops import WIDTH
from ..likelihood.scorer import scored_moves
from .compiled import CompiledLikelihood
from .hierarchy import Hierarchy
from .marginal import lapse_at
from .named import from_named
from .predictors import Predictor
from .specification import Prepared

# For central differences, on the logit scale.
STEP = 1e-5

# These operations are Python's by design. The loops that they call are compiled.
warnings.filterwarnings("ignore", "Numba will use object mode to run (MovesRV|MoveLog)")


class Probe(NamedTuple):
    """At most one of each person's distinct values of a parameter, and the cells that have them."""

    key: int
    values: Indices
    people: Indices
    cells: Indices


class Trials:
    """The scored rows of a prepared log. The loops are compiled when they are first needed."""

    def __init__(self, prepared: Prepared) -> None:
        self.prepared, self.model = prepared, prepared.model
        self.rows = np.flatnonzero(self.model.scored)
        self.person = self.model.sample.person[self.rows]
        self.moves = scored_moves(self.model.replay)[self.rows]
        self.inputs = list(_inputs(self.model))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "likelihood"}

    @cached_property
    def likelihood(self) -> CompiledLikelihood:
        # No threads, since PyMC forks a process for each chain.
        return CompiledLikelihood(self.model, None, threads=1)

    @cached_property
    def cells(self) -> list[tuple[Indices, Indices]]:
        """For each parameter: a cell of the likelihood for each of a person's distinct values, and
        which of those each cell has."""
        likelihood = self.likelihood
        return [
            distinct(likelihood.person, predictor.cell[likelihood.first])
            for predictor in self.model.predictors.values()
        ]

    @cached_property
    def probes(self) -> list[Probe]:
        found = []
        for key, (first, kind) in enumerate(self.cells):
            owner = self.likelihood.person[first]
            slot = np.arange(len(owner)) - np.searchsorted(owner, owner)
            for chosen in (slot == number for number in range(slot.max() + 1)):
                values, cells = np.flatnonzero(chosen), np.flatnonzero(chosen[kind])
                found.append(Probe(key, values, owner[chosen], cells))
        return found

    def linear(self, values: Sequence[Floats]) -> Floats:
        """Parameters × the likelihood's cells."""
        each = [value[kind] for value, (_, kind) in zip(values, self.cells, strict=True)]
        return np.array(each).reshape(len(each), len(self.likelihood.first))

    def log_weights(self, logs: Value, weights: Value, library: Any) -> Value:
        """Components × rows: the log of the shares, times the likelihood of the earlier moves."""
        earlier = library.cumsum(logs, axis=1) - logs
        opening = np.searchsorted(self.person, self.person)
        return weights[:, self.person] + earlier - earlier[:, opening]

    def draw(self, rng: np.random.Generator, values: Sequence[Floats]) -> Floats:
        model, rows = self.model, self.rows
        named = {name: value[None] for name, value in zip(self.inputs, values, strict=True)}
        variables = from_named(model, named)
        for line in model.predictors.values():
            held = np.full((1, len(model.populations)), line.prior.location)
            variables.setdefault(str(line.intercept), held)
        followed = np.zeros(len(rows), dtype=np.intp)
        if model.shares:
            logs = self.likelihood.by_row(self.likelihood.linear(variables, 1))[:, 0]
            weights = self.log_weights(logs, model.log_weights(variables)[0], np)
            followed = np.argmax(weights + rng.gumbel(size=weights.shape), axis=0)
        cells, moves = model.cells(variables), np.empty(len(rows))
        for number in np.unique(followed):
            component, own = model.components[number], rows[followed == number]
            scorer, (parameters, lapse) = component.scorer, model.parameters(component, cells)
            chances = scorer.chances(scorer.state(parameters, own), parameters, own)
            if scorer.rule.decision.yes_or_no:
                chosen = rng.random(len(own)) < scorer.expected(chances, own)
            else:
                chosen = (np.cumsum(chances, axis=-2) < rng.random(len(own))).sum(axis=-2)
            lapsed = rng.random(len(own)) < lapse_at(component, lapse, own)
            at_random = rng.integers(np.int64(scorer.options(own)), size=len(own))
            drawn = np.where(lapsed, at_random * scorer.step(own), chosen)
            moves[followed == number] = drawn.ravel()
        return moves


class MovesRV(RandomVariable):
    """Its parameters are the variables that `trials.inputs` names."""

    __props__ = (*RandomVariable.__props__, "trials")
    name, dtype, _print_name = "moves", "float64", ("Moves", r"\operatorname{Moves}")

    def __init__(self, trials: Trials, **props: Any) -> None:
        self.trials = trials
        super().__init__(**props)

    def _supp_shape_from_params(self, dist_params: Any, param_shapes: Any = None) -> tuple[int]:
        return (len(self.trials.rows),)

    def rng_fn(self, rng: np.random.Generator, *values: Any) -> Floats:
        return self.trials.draw(rng, values[:-1])


def observe_moves(model: pm.Model, prepared: Prepared, name: str = "action") -> None:
    """Add the scored moves to a model that has the hierarchy's variables."""
    trials, dim = Trials(prepared), "trial" if name == "action" else f"{name}_of"
    given = [model[each] for each in trials.inputs]
    axes = (",".join(f"n{n}_{k}" for k in range(each.ndim)) for n, each in enumerate(given))
    operation = MovesRV(trials, signature=",".join(f"({own})" for own in axes) + "->(trial)")
    _, moves = operation(*given, rng=pt.random.shared_rng(seed=None), return_next_rng=True)
    model.add_coord(dim, trials.rows)
    model.register_rv(moves, name, observed=trials.moves, dims=dim)


class MoveLogs(Op):
    """From each parameter's linear predictor to components × rows: each move's log probability."""

    __props__ = ("trials",)

    def __init__(self, trials: Trials) -> None:
        self.trials = trials

    def make_node(self, *values: Any) -> Apply:
        shape = len(self.trials.model.components), len(self.trials.rows)
        return Apply(self, values, [pt.tensor(dtype="float64", shape=shape)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.trials.likelihood.by_row(self.trials.linear(inputs)[None])[:, 0].copy()

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return MoveLogSlopes(self.trials)(*inputs, *cotangents, return_list=True)


class MoveLogSlopes(Op):
    """The gradient of a weighted sum of `MoveLogs`. One difference serves all people at once."""

    __props__ = ("trials",)

    def __init__(self, trials: Trials) -> None:
        self.trials = trials

    def make_node(self, *values: Any) -> Apply:
        return Apply(self, values, [value.type() for value in values[:-1]])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        trials, (*values, weights) = self.trials, inputs
        likelihood, linear = trials.likelihood, trials.linear(values)
        for key, value in enumerate(values):
            outputs[key][0] = np.empty(len(value))
        for some in batched(trials.probes, WIDTH):
            points = np.tile(linear, (len(some), 2, 1, 1))
            for both, probe in zip(points, some, strict=True):
                both[:, probe.key, probe.cells] += [[STEP], [-STEP]]
            logs = likelihood.by_row(points.reshape(-1, *linear.shape))
            changes = np.einsum("cpr,cr->pr", logs[:, ::2] - logs[:, 1::2], weights) / (2 * STEP)
            for change, probe in zip(changes, some, strict=True):
                outputs[probe.key][0][probe.values] = np.bincount(
                    trials.person, change, len(trials.model.people)
                )[probe.people]


@_logprob.register(MovesRV)
def _log_density(op: MovesRV, moves: Any, rng: Any, size: Any, *values: Any, **_: Any) -> Value:
    trials, model = op.trials, op.trials.model
    given = dict(zip(trials.inputs, values, strict=True))
    linear = [
        linear_predictor(model, predictor, given)[predictor.cell[trials.likelihood.first[first]]]
        for predictor, (first, _) in zip(model.predictors.values(), trials.cells, strict=True)
    ]
    logs = MoveLogs(trials)(*linear)
    if model.shares:
        weights = trials.log_weights(logs, _log_shares(model, given), pt)
        logs = pt.logsumexp(weights + logs, axis=0, keepdims=True) - pt.logsumexp(weights, axis=0)
    # The rules have learned from the log's own moves.
    return CheckParameterValue("the moves are the log's")(
        logs[0], pt.eq(moves[0], trials.moves).all()
    )


def linear_predictor(model: Hierarchy, predictor: Predictor, given: Any) -> Value:
    """At each of its cells, from PyMC's variables by name."""

    def of_cells(variable: Value) -> Value:
        return variable[predictor.population] if model.by else variable

    linear = pt.zeros(len(predictor.first))
    if predictor.intercept and predictor.pooled:
        prior, typical = predictor.prior, of_cells(given[predictor.typical])
        linear += pt.log(typical - prior.low) - pt.log(prior.high - typical)
    elif predictor.intercept:
        linear += predictor.prior.location
    if predictor.slopes:
        linear += (of_cells(given[predictor.slopes]) * predictor.design).sum(axis=-1)
    for group in predictor.groups:
        linear += given[group.effect][group.level] * group.loading
    return linear


def _log_shares(model: Hierarchy, given: Any) -> Value:
    """Components × participants."""
    total, sample = 0.0, model.sample
    for key, shares in model.shares.items():
        logs = pt.log(pt.atleast_2d(given[shares.name]))[sample.population]
        for option, shift in enumerate(shares.shifts, 1):
            linear = linear_predictor(model, shift, given)
            logs = logs[:, option].inc(linear[shift.cell[sample.first_rows]])
        taken = np.array([component.options.get(key, -1) for component in model.components])
        total += pt.special.log_softmax(logs, axis=1).T[taken] * (taken >= 0)[:, None]
    return total


def _inputs(model: Hierarchy) -> Iterator[str]:
    yield from (shares.name for shares in model.shares.values())
    for line in model.linear:
        yield from filter(None, [line.intercept and line.pooled and line.typical, line.slopes])
        yield from (group.effect for group in line.groups)
