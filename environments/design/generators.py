"""networkx's generators as structures: which there are, and reading their arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx

from ...agents.configurable import spelt_value
from ...runtime.errors import InputError


def random_regular_graph(d: int, n: int, seed: Any = None) -> nx.Graph:
    """networkx starts again at each dead end, which a large and dense graph always meets."""
    if n > 16 and n / 2 < d < n and n * d % 2 == 0:
        return nx.complement(nx.random_regular_graph(n - 1 - d, n, seed))
    return nx.random_regular_graph(d, n, seed)


GENERATORS: dict[str, Callable[..., nx.Graph]] = {
    name: function
    for name, function in vars(nx.generators).items()
    if callable(function) and name.endswith(("_graph", "_tree"))
} | {"random_regular_graph": random_regular_graph}
_TEXT_ARGUMENTS = ("pos_name", "weight_name", "weight", "distance")
_PROBABILITIES = ("p", "q", "p1", "p2", "p_in", "p_out")


def generator_keys(name: str) -> list[str]:
    keys = inspect.signature(GENERATORS[name]).parameters
    hidden = {"create_using", "backend", "backend_kwargs", "number_of_trees"}
    return [key for key in keys if key not in hidden] + (["size"] if "n" in keys else [])


def generator_arguments(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Checked, since networkx takes text for a list of nodes, and anything for true."""
    if values.keys() >= {"size", "n"}:
        raise InputError(f"size and n of the structure {name} are the same. Give one.")
    declared, arguments = inspect.signature(GENERATORS[name]).parameters, {}
    for key, written in values.items():
        argument, value = "n" if key == "size" else key, plain_value(written)
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if isinstance(declared[argument].default, bool):
            valid, wanted = isinstance(value, list | tuple) or value in (0, 1), "true or false"
        elif number and key in _PROBABILITIES and "radius" not in declared:
            # Beside a radius, p is the order of a distance.
            valid, wanted = 0 <= value <= 1, "a probability"
        else:
            valid = not isinstance(value, str | bool) and value == value
            wanted = "a number, or in a table a list"
        if not (valid or key in _TEXT_ARGUMENTS):
            raise InputError(f"{key} of the structure {name} cannot be {written!r}. Give {wanted}.")
        arguments[argument] = value
    return arguments


def plain_value(value: Any) -> Any:
    """Text as the number or flag that it spells, and a whole number as an int."""
    value = spelt_value(value)
    whole = isinstance(value, float) and value.is_integer()
    return int(value) if whole else value
