"""How large a graph each of networkx's generators will make, before it makes it.

Exact or expected numbers where a formula is known, and rough ones elsewhere.
"""

import inspect
from collections.abc import Callable, Mapping, Sized
from math import comb, prod
from typing import Any

import networkx as nx

from ..limits import MAX_LINKS, MAX_PLAYERS


def _pairs(n: float) -> float:
    return n * (n - 1) / 2


def _blocks(n: float, within: float, p_in: float, p_out: float) -> tuple[float, float]:
    return n, within * p_in + (_pairs(n) - within) * p_out


def _grid(dim: Any) -> tuple[float, float]:
    sides = [len(side) if isinstance(side, Sized) else float(side) for side in dim]
    return prod(sides), sum(prod(sides) * (1 - 1 / side) for side in sides)


def _kneser(n: float, k: float) -> tuple[float, float]:
    # There are at least n subsets, and at least 2 to the smaller of k and n - k.
    if n > MAX_PLAYERS or min(k, n - k) > 64:
        return float("inf"), 0
    nodes = comb(int(n), int(k))
    return nodes, nodes * comb(int(n - k), int(k)) / 2


def _lobster(n: float, p1: float, p2: float) -> tuple[float, float]:
    nodes = n * (1 + p1 / (1 - p1) * (1 + p2 / (1 - p2)))
    return nodes, nodes


def _overlaps(intervals: Any) -> tuple[float, float]:
    ends = sorted(
        (size, side) for pair in set(map(tuple, intervals)) for side, size in enumerate(pair)
    )
    links = open_now = 0
    for _, closes in ends:
        links += 0 if closes else open_now
        open_now += -1 if closes else 1
    return len(ends) / 2, links


def _shared(n: float, m: float, p: float) -> tuple[float, float]:
    """People who are linked if they share one of m things, which are nodes while it is made."""
    return n + m, max(_pairs(n) * (1 - (1 - p**2) ** m), n * m * p)


# Nodes and links, from the arguments of the same names.
_FORMULAS: dict[str, Callable[..., tuple[float, float]]] = {
    "balanced_tree": lambda r, h: (h + 1 if r == 1 else (r ** (h + 1) - 1) / (r - 1), 0),
    "barabasi_albert_graph powerlaw_cluster_graph": lambda n, m: (n, m * (n - m)),
    "barbell_graph": lambda m1, m2: (2 * m1 + m2, 2 * _pairs(m1) + m2 + 1),
    "binomial_tree": lambda n: (2**n, 0),
    "caveman_graph connected_caveman_graph relaxed_caveman_graph": (
        lambda l, k: (l * k, l * _pairs(k))  # noqa: E741
    ),
    "circulant_graph": lambda n, offsets: (n, min(n * len(offsets), _pairs(n))),
    "circular_ladder_graph ladder_graph generalized_petersen_graph": lambda n: (2 * n, 3 * n),
    "complete_graph": lambda n: (n, _pairs(n)),
    "dense_gnm_random_graph gnm_random_graph hnm_harary_graph": lambda n, m: (n, min(m, _pairs(n))),
    "dorogovtsev_goltsev_mendes_graph": lambda n: ((3**n + 3) / 2, 3**n),
    "dual_barabasi_albert_graph": lambda n, m1, m2, p: (
        n,
        p * m1 * (n - m1) + (1 - p) * m2 * (n - m2),
    ),
    "duplication_divergence_graph": lambda n, p: (n, (n / 2) ** (2 * p)),
    "erdos_renyi_graph binomial_graph gnp_random_graph fast_gnp_random_graph": (
        lambda n, p: (n, p * _pairs(n))
    ),
    "expected_degree_graph": lambda w: (len(w), min(sum(w) / 2, _pairs(len(w)))),
    "extended_barabasi_albert_graph": (
        lambda n, m, p, q: (n, min(m * (n - m) * (1 - q) / (1 - p - q), _pairs(n)))
    ),
    "gaussian_random_partition_graph": (
        lambda n, s, p_in, p_out: _blocks(n, n * (s - 1) / 2, p_in, p_out)
    ),
    "general_random_intersection_graph": (
        lambda n, m, p: (n + m, _pairs(n) * (1 - prod(1 - chance**2 for chance in p)))
    ),
    "geometric_soft_configuration_graph": (
        lambda n, mean_degree: (n, min(n * mean_degree / 2, _pairs(n)))
    ),
    "grid_2d_graph": lambda m, n: _grid([m, n]),
    "grid_graph": _grid,
    "havel_hakimi_graph degree_sequence_tree": (
        lambda deg_sequence: (len(deg_sequence), sum(deg_sequence) / 2)
    ),
    "hexagonal_lattice_graph": lambda m, n: (2 * (m + 1) * (n + 1) - 2, 3 * m * n),
    "hypercube_graph": lambda n: (2**n, n * 2 ** (n - 1)),
    "interval_graph": _overlaps,
    "joint_degree_graph": lambda joint_degrees: (
        sum(sum(row.values()) / degree for degree, row in joint_degrees.items()),
        sum(sum(row.values()) for row in joint_degrees.values()) / 2,
    ),
    "k_random_intersection_graph": lambda n, m, k: _shared(n, m, k / m),
    "kneser_graph": _kneser,
    "LCF_graph": lambda n, shift_list, repeats: (n, n + len(shift_list) * repeats / 2),
    "LFR_benchmark_graph": (
        lambda n, average_degree, min_degree: (n, n * (average_degree or min_degree) / 2)
    ),
    "lollipop_graph": lambda m, n: (m + n, _pairs(m) + n),
    "mycielski_graph": lambda n: (3 * 2 ** (n - 2) - 1, 7 * 3 ** (n - 2) / 2 - 3 * 2 ** (n - 2)),
    "newman_watts_strogatz_graph": lambda n, k, p: (n, n * (k // 2) * (1 + p)),
    "partial_duplication_graph": (
        lambda N, n, p, q: (N, max(_pairs(n) * (N / n) ** (2 * p), q * (N / (n + 1)) ** (2 * p)))
    ),
    "planted_partition_graph": (
        lambda l, k, p_in, p_out: _blocks(l * k, l * _pairs(k), p_in, p_out)  # noqa: E741
    ),
    "random_degree_sequence_graph": lambda sequence: (len(sequence), sum(sequence) / 2),
    "random_lobster_graph": _lobster,
    "random_partition_graph": (
        lambda sizes, p_in, p_out: _blocks(sum(sizes), sum(map(_pairs, sizes)), p_in, p_out)
    ),
    "random_regular_graph maybe_regular_expander_graph random_regular_expander_graph": (
        lambda n, d: (n, n * d / 2)
    ),
    "random_shell_graph": lambda constructor: (
        sum(shell[0] for shell in constructor),
        sum(shell[1] for shell in constructor),
    ),
    "star_graph": lambda n: (n + 1, n),
    "sudoku_graph": lambda n: (n**4, n**4 * (3 * n**2 - 2 * n - 1) / 2),
    "tadpole_graph": lambda m, n: (m + n, m + n),
    "triangular_lattice_graph": lambda m, n: ((m + 1) * (n + 2) / 2, 3 * m * n / 2),
    "turan_graph": lambda n, r: (n, n**2 * (1 - 1 / r) / 2),
    "uniform_random_intersection_graph": _shared,
    "watts_strogatz_graph connected_watts_strogatz_graph hkn_harary_graph": (
        lambda n, k: (n, n * k / 2)
    ),
    "windmill_graph": lambda n, k: (n * (k - 1) + 1, n * _pairs(k)),
}
FORMULAS = {name: formula for names, formula in _FORMULAS.items() for name in names.split()}
# The share of pairs that these link does not depend on n, so a small graph shows it. Each has the
# most nodes that are quick to make.
PILOTED = dict.fromkeys(("waxman_graph", "geographical_threshold_graph"), 1_000) | dict.fromkeys(
    ("random_geometric_graph", "soft_random_geometric_graph", "thresholded_random_geometric_graph"),
    64_000,
)
_PILOT_LINKS = 2_000


def expected_size(
    generator: Callable[..., nx.Graph], given: Mapping[str, Any]
) -> tuple[float, float]:
    """Nodes and links. A generator that is not listed has `n` nodes, and few links for each."""
    declared = inspect.signature(generator).parameters.values()
    values = {
        parameter.name: parameter.default
        for parameter in declared
        if parameter.default is not parameter.empty
    } | dict(given)
    for name, value in values.items():
        # Many take a list of nodes in place of their number.
        if name in ("n", "m") and isinstance(value, Sized):
            values[name] = float(len(value))
    try:
        values = {
            name: float(value) if type(value) is int else value for name, value in values.items()
        }
        if formula := FORMULAS.get(generator.__name__):
            nodes, links = formula(
                *(values[name] for name in inspect.signature(formula).parameters)
            )
            return float(nodes), float(links)
        nodes = float(values["n"])
        if generator.__name__ in PILOTED and _pairs(nodes) > MAX_LINKS and nodes <= MAX_PLAYERS:
            return nodes, _pairs(nodes) * _density(generator, given, nodes)
        return nodes, 0
    except OverflowError:
        return float("inf"), 0
    except (
        ArithmeticError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        nx.NetworkXException,
    ):
        # The generator will say what is wrong with its arguments.
        return 0, 0


def _density(generator: Callable[..., nx.Graph], given: Mapping[str, Any], nodes: float) -> float:
    size = 125
    while True:
        links = generator(**{**given, "n": size, "seed": 0}).number_of_edges()
        if links >= _PILOT_LINKS or size >= min(PILOTED[generator.__name__], nodes / 8):
            return links / _pairs(size)
        size *= 2
