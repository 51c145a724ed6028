"""Likelihoods as PyTensor graphs that hold no data, so that one compilation serves many logs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import graph_inputs, toposort

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...agents.ops import Value, is_symbolic
from ...agents.parameters import Real
from ...agents.registry import RuleSpec
from ...agents.rule import State, with_lapse
from ...environments.games import GameSpec
from .arrays import Advance, Arrays, Cells, Lanes
from .fixed import bind_values, people_of
from .preparing import Log
from .scorer import Scorer, scored_moves

COMPILED_KEPT = 12


class Symbols(Arrays):
    """Every array from the log becomes a shared variable whose length may change."""

    library = pt

    def __init__(self) -> None:
        self.shared: list[Any] = []

    def data(self, array: Any, stepped: bool = False) -> Value:
        array = np.ascontiguousarray(array)
        shape = (*[None] * stepped, *array.shape[stepped:-1], None)
        self.shared.append(pytensor.shared(array, f"data_{len(self.shared)}", shape=shape))
        return self.shared[-1]

    def lift(self, value: Value, rows: int) -> Value:
        if not is_symbolic(value):
            return self.data(value)
        lifted = {constant: self.data(constant.data) for constant in _row_constants([value], rows)}
        return _rebuilt([value], lifted)[0]

    def take(self, values: Value, index: Indices) -> Value:
        # Unsigned, so that the compiled loop need not look for negative positions.
        return values[..., self.data(index.astype(np.uint32))]

    def at(self, cells: Cells, rows: Indices) -> Value:
        if not cells.index.any():
            return cells.values[0]
        return self.take(cells.values, cells.index[rows])

    def sum_by(self, values: Value, index: Indices, length: int) -> Value:
        return pt.zeros(length)[self.data(index.astype(np.uint32))].inc(values)

    def logsumexp(self, values: Value, axis: int) -> Value:
        largest = pytensor.gradient.disconnected_grad(values.max(axis=axis, keepdims=True))
        return largest + pt.log(pt.exp(values - largest).sum(axis=axis, keepdims=True))

    def pool(self, values: Value, leader: Value) -> Value:
        return pt.zeros_like(values)[..., leader].inc(values)[..., leader]

    def recur(
        self,
        advance: Advance,
        state: State,
        lanes: Lanes,
        cells: Mapping[str, Cells],
        rows: Indices,
        personal: Collection[str] = (),
    ) -> State:
        grid = lanes.grid[:-1]
        history = [pt.expand_dims(field, 0) for field in state]
        if len(grid):
            pooled = (
                {} if lanes.leader is None else dict.fromkeys(personal, self.data(lanes.leader))
            )
            later = self._scan(advance, state, grid, cells, pooled)
            history = [pt.concatenate(pair) for pair in zip(history, later, strict=True)]
        slots = (lanes.step * lanes.grid.shape[1] + lanes.lane)[rows]

        def flattened(steps: Value, first: Value) -> Value:
            if first.ndim == 1:
                return steps.ravel()
            return steps.transpose(1, 0, 2).reshape((first.type.shape[0], -1))

        return type(state)(*(self.take(field, slots) for field in map(flattened, history, state)))

    def _scan(
        self,
        advance: Advance,
        state: State,
        grid: Indices,
        cells: Mapping[str, Cells],
        pooled: Mapping[str, Value],
    ) -> list[Value]:
        """Trace one step on all rows at once. NumPy thus does all that needs only the log."""
        before = type(state)(*(field.type() for field in state))
        values = {name: pt.dvector() for name in cells}
        after = [pt.as_tensor(field) for field in advance(before, grid.ravel(), values)]
        stepped, steady = {}, {}
        for constant in _row_constants(after, grid.size):
            steps = constant.data.reshape(*constant.data.shape[:-1], *grid.shape)
            stepped[constant] = self.data(np.moveaxis(steps, -2, 0), stepped=True)
        read = set(graph_inputs(after))
        for name in (name for name in cells if values[name] in read):
            index = cells[name].index[grid]
            if (index == index[0]).all():
                steady[values[name]] = self.take(cells[name].values, index[0])
            else:
                every = self.take(cells[name].values, index.ravel())
                stepped[values[name]] = every.reshape((len(grid), -1))

        def step(*inner: Value) -> list[Value]:
            swaps = dict(zip([*stepped, *before, *steady], inner, strict=True))
            results = _rebuilt(after, swaps)
            shaped = [_shaped(new, swaps[old]) for new, old in zip(results, before, strict=True)]
            return [
                self.pool(field, pooled[name]) if name in pooled else field
                for name, field in zip(state._fields, shaped, strict=True)
            ]

        later = pytensor.scan(
            step,
            sequences=list(stepped.values()),
            outputs_info=list(state),
            non_sequences=list(steady.values()),
            n_steps=self.data(np.zeros(len(grid))).shape[0],
            return_updates=False,
        )
        return later if isinstance(later, list) else [later]


def _rebuilt(outputs: Sequence[Value], swaps: Mapping[Value, Value]) -> list[Value]:
    """The outputs from other inputs. Unlike `graph_replace`, it forgets the old ones' lengths."""
    new = dict(swaps)
    for node in toposort(outputs):
        if any(variable in new for variable in node.inputs):
            remade = node.op.make_node(*(new.get(variable, variable) for variable in node.inputs))
            new.update(zip(node.outputs, remade.outputs, strict=True))
    return [new.get(output, output) for output in outputs]


def _shaped(new: Value, old: Value) -> Value:
    new = new.astype("float64")
    return new if new.type.broadcastable == old.type.broadcastable else pt.second(old, new)


def _row_constants(outputs: Sequence[Value], rows: int) -> list[Value]:
    return [
        variable
        for variable in graph_inputs(outputs)
        if isinstance(variable, Constant)
        and getattr(variable.data, "shape", ())[-1:] == (rows,)
        and variable.name != "table"
        # Whole numbers here are shapes; a log's arrays are floats or truth values.
        and variable.data.dtype.kind in "fb"
    ]


_compiled: list[tuple[Any, list[Value], list[Value], Any]] = []
# How many graphs this process has compiled.
compilations = 0


def compiled_once(
    outputs: Sequence[Value], label: Any, build: Callable[[], Any]
) -> tuple[Any, dict]:
    """What `build` made for the same graph, and that graph's inputs in place of this one's.

    The graphs themselves are compared, so no change to a rule, formula or prior can be missed.
    """
    global compilations
    outputs = list(outputs)
    inputs = [variable for variable in graph_inputs(outputs) if not isinstance(variable, Constant)]
    label = label, [(variable.name, variable.type) for variable in inputs]
    for earlier_label, earlier, earlier_inputs, built in _compiled:
        if label == earlier_label and equal_computations(outputs, earlier, inputs, earlier_inputs):
            return built, dict(zip(inputs, earlier_inputs, strict=True))
    built = build()
    compilations += 1
    _compiled.insert(0, (label, outputs, inputs, built))
    del _compiled[COMPILED_KEPT:]
    return built, dict(zip(inputs, inputs, strict=True))


def load_data(symbols: Symbols, counterparts: Mapping[Value, Value]) -> None:
    """Put this graph's data into the compiled graph's shared variables."""
    for shared in symbols.shared:
        if shared in counterparts:
            counterparts[shared].set_value(shared.get_value(borrow=True), borrow=True)


def symbolic_log_likelihood(
    log: Log,
    rule: RuleSpec,
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    values: pd.DataFrame | None = None,
) -> Floats:
    """The `log_likelihood` column of `log_likelihood`, through the graph that a fit samples.

    Every continuous parameter is symbolic, so the state runs under `scan` if one reaches it.
    """
    replay, bound, own, listed = bind_values(log, rule, game, decision, values)
    person, symbols = people_of(replay), Symbols()
    for name, parameter in bound.parameters().items():
        if isinstance(parameter, Real) and name not in own:
            own[name] = Cells(np.full(person.max() + 1, getattr(bound, name)), person)
    cells = {name: Cells(symbols.data(value.values), value.index) for name, value in own.items()}
    rows = np.arange(len(person))
    lapse = symbols.at(cells.pop("lapse"), rows) if "lapse" in cells else bound.lapse
    scorer = Scorer(replay, bound, cells)
    likely = with_lapse(scorer.likelihood(cells, rows, symbols), lapse, scorer.options(rows))
    interpreted = pytensor.compile.Mode(linker="py", optimizer=None)
    with np.errstate(divide="ignore"):
        logs = np.log(pytensor.function([], likely, mode=interpreted)().clip(0, 1))
    return np.where(scorer.chooses & listed & ~np.isnan(scored_moves(replay)), logs, np.nan)
