"""Numbers from PyMC's graphs, without waiting for a compiler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...agents.assignment import Floats


@contextmanager
def interpreted() -> Iterator[None]:
    """Without `cxx`, PyTensor would still compile the inner graphs of some distributions."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def constant_parameters(variables: Sequence[Any]) -> list[list[Floats] | None]:
    """Of each random variable, or None where they depend on another."""
    import pytensor
    from pymc.pytensorf import rvs_in_graph
    from pytensor.tensor import TensorVariable

    # A generator and a size come first.
    every = [
        [given for given in variable.owner.inputs[2:] if isinstance(given, TensorVariable)]
        for variable in variables
    ]
    fixed = [None if rvs_in_graph(parameters) else parameters for parameters in every]
    outputs = [parameter for parameters in fixed for parameter in parameters or ()]
    values = iter(pytensor.function([], outputs, mode=pytensor.compile.Mode("py", None))())
    return [parameters and [np.asarray(next(values)) for _ in parameters] for parameters in fixed]


@interpreted()
def log_densities(
    model: Any, names: Sequence[str]
) -> Callable[[Mapping[str, Any]], dict[str, float]]:
    """These variables' and potentials' terms of the log density, from free variables' values."""
    from pymc.model.transform.conditioning import remove_value_transforms
    from pytensor.graph.traversal import ancestors

    plain = remove_value_transforms(model)
    terms = [term.sum() for term in plain.logp([plain[name] for name in names], sum=False)]
    needed = set(ancestors(terms))
    inputs = [value for value in plain.value_vars if value in needed]
    function = plain.compile_fn(terms, inputs=inputs, point_fn=False)

    def evaluate(values: Mapping[str, Any]) -> dict[str, float]:
        logs = function(*(values[plain.values_to_rvs[value].name] for value in inputs))
        return dict(zip(names, map(float, logs), strict=True))

    return evaluate
