"""What a user has changed in a PyMC model, and whether a fit of it can be right.

A fit's players and held-out scores are computed from the draws of the model's named variables. So
anything may be done to the priors of populations, and further data may be added. But effects must
come from their populations as before, and the moves from the effects.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ...agents.assignment import Floats
from ...runtime.errors import InputError
from .action import MovesRV, observe_moves
from .building import add_people, build
from .evaluation import interpreted, log_densities
from .named import dimensions, from_named, named_values
from .specification import Prepared

# At so many random points, the edited model is set beside the original.
POINTS = 3


class Edits(list[str]):
    """The names of what was added or changed, which a saved fit keeps, and the `model` itself.

    `added` are the new variables that have draws. `obstacle` says why the default sampler cannot
    sample it, if that is so.
    """

    @interpreted()
    def __init__(self, model: pm.Model) -> None:
        self.model, self.prepared = model, _prepared(model)
        original = build(self.prepared)
        add_people(original, self.prepared)
        self._hierarchy = hierarchy = self.prepared.model
        self._effects = [group.effect for line in hierarchy.linear for group in line.groups]
        self._axes = dimensions(hierarchy)
        self._check_graph()
        new = [name for name in model.named_vars if name not in original.named_vars]
        drawn = {variable.name for variable in (*model.free_RVs, *model.deterministics)}
        self.added = [name for name in new if name in drawn]
        self._priors, self._bypassed = self._compared(original)
        self.obstacle = next(self._obstacles(original), None)
        super().__init__([*new, *sorted({*self._priors, *self._bypassed})])

    def __reduce__(self) -> tuple[Any, ...]:
        # The model holds closures.
        return _unpickled, (cloudpickle.dumps((list(self), vars(self))),)

    def model_of(self, prepared: Prepared) -> pm.Model:
        """The edited model, with the moves that `prepared` scores."""
        if prepared is self.prepared:
            return self.model
        model = pm.do(self.model, {"action": self.model["action"].owner.op.trials.moves})
        observe_moves(model, prepared, "refitted_action")
        return model

    def check_ranges(self, values: dict[str, Floats]) -> None:
        for line in self._hierarchy.predictors.values():
            prior, typical = line.prior, values.get(line.typical, line.prior.typical)
            if not np.all((prior.low < typical) & (typical < prior.high)):
                raise InputError(
                    f"The edited model lets {line.key} leave its range, from {prior.low:g} to "
                    f"{prior.high:g}. Keep it inside, or move the range with `priors`."
                )

    def _check_graph(self) -> None:
        model, action = self.model, self.model["action"]
        for name, axes in self._axes.items():
            shape = tuple(map(len, axes.values()))
            if name not in model.named_vars or model[name].ndim != len(shape):
                raise InputError(
                    f"The edited model lacks `{name}` with the shape {shape}, which a fit's tables "
                    "and players are made from. Keep that variable."
                )
        for name in self._effects:
            if model[name] not in model.free_RVs:
                raise _other_people(f"sets `{name}`")
        for name in (f"{line.typical}.people" for line in self._hierarchy.predictors.values()):
            if name in model.named_vars and not any(self._effects_in([model[name]])):
                raise _other_people(f"sets `{name}`")
        for name, given in zip(action.owner.op.trials.inputs, action.owner.inputs[2:], strict=True):
            if model[name] is not given:
                raise InputError(
                    f"In the edited model, the moves depend on something else in place of "
                    f"`{name}`, so players made from `{name}` would be wrong. Use pm.do to change "
                    "the variable itself, or a formula."
                )
        populations = [model[name] for name in self._axes if name not in self._effects]
        for variable in (*model.potentials, *populations):
            if effect := next(self._effects_in([variable]), None):
                raise _other_people(f"makes `{variable.name}` depend on `{effect}`")

    def _effects_in(self, variables: Iterable[Any]) -> Iterator[str]:
        found = set(ancestors(variables, blockers=self.model.observed_RVs))
        return (name for name in self._effects if self.model[name] in found)

    def _points(self) -> Iterator[dict[str, Floats]]:
        model, rng = self.model, np.random.default_rng(0)
        names = list({*self._axes, *(variable.name for variable in model.free_RVs)})
        outputs = model.replace_rvs_by_values([model[name] for name in names])
        function = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
        start = model.initial_point(0)
        for scale in np.arange(POINTS) / POINTS:
            point = {
                name: value + (scale * rng.normal(size=value.shape)).astype(value.dtype)
                for name, value in start.items()
            }
            values = dict(zip(names, function(point), strict=True))
            if not scale:
                self.check_ranges(values)
            yield values

    def _compared(self, original: pm.Model) -> tuple[set[str], set[str]]:
        """The free variables that have another distribution, and those that rules do not get."""
        free = [variable.name for variable in original.free_RVs]
        shared = [name for name in free if self.model[name] in self.model.free_RVs]
        before, after = log_densities(original, shared), log_densities(self.model, shared)
        changed, bypassed = set(), {*free} - {*shared}
        with np.errstate(all="ignore"):
            for values in self._points():
                read = named_values(self._hierarchy, from_named(self._hierarchy, values))
                if all(np.isfinite(value).all() for value in read.values()):
                    bypassed |= {
                        name for name in shared if not np.allclose(read[name], values[name])
                    }
                    self._check_summaries(read, values)
                    old, new = before(values), after(values)
                    changed |= {name for name in shared if not np.isclose(old[name], new[name])}
        if name := next((name for name in self._effects if name in changed), None):
            raise _other_people(f"gives `{name}` another distribution")
        return changed, bypassed

    def _check_summaries(self, read: dict[str, Floats], values: dict[str, Floats]) -> None:
        sources = {block.name: block.cholesky for block in self._hierarchy.blocks}
        for line in self._hierarchy.predictors.values():
            if "typical" in line.prior.distributions:
                sources[str(line.intercept)] = line.typical
        for name, source in sources.items():
            if not np.allclose(read[name], values[name]):
                raise InputError(f"`{name}` only reports `{source}`, so edit that instead.")

    def _obstacles(self, original: pm.Model) -> Iterator[str]:
        model = self.model
        for variable in model.free_RVs:
            if variable.name not in {each.name for each in original.free_RVs}:
                yield f"it has the further unknown `{variable.name}`"
        yield from (f"`{name}` is set or replaced" for name in sorted(self._bypassed))
        for name in sorted(self._priors):
            if original[name].owner.op.ndim_supp:
                yield f"`{name}` has another distribution"
        for variable in model.observed_RVs:
            if variable.name != "action" and any(self._effects_in(variable.owner.inputs)):
                yield f"`{variable.name}` depends on the effects of participants or groups"


def _prepared(model: pm.Model) -> Prepared:
    action = model.named_vars.get("action")
    if action not in model.observed_RVs or not isinstance(action.owner.op, MovesRV):
        raise InputError(
            "This model does not observe `action` as `pymc_model` made it, so it says nothing "
            "about the rules. Start from `pymc_model`, and leave that variable as it is."
        )
    trials = action.owner.op.trials
    if not np.array_equal(model.rvs_to_values[action].eval(), trials.moves):
        raise InputError(
            "The model observes other moves than those of its log, from which the rules learn. "
            "Put the moves in the log, and call `pymc_model` again."
        )
    return trials.prepared


def _other_people(edit: str) -> InputError:
    return InputError(
        f"The edited model {edit}. New players and held-out people are drawn from the fitted "
        "normal population, so they would be wrong. Change the population's typical value or "
        "spread instead, use a formula, or add the information as an observed variable."
    )


def _unpickled(packed: bytes) -> Edits:
    names, attributes = cloudpickle.loads(packed)
    edits = Edits.__new__(Edits)
    edits.extend(names)
    vars(edits).update(attributes)
    return edits
