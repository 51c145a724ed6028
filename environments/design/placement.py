"""Which node holds a player of which group."""

from collections.abc import Collection, Hashable, Mapping

import numpy as np

from ...agents.assignment import Indices
from ...runtime.errors import InputError, check_known, unknown
from .base import Structure
from .design import Group

# In the order in which they choose.
PLACES = ("hubs", "alternate", "random")


def place_groups(
    groups: Mapping[str, Group], structure: Structure, degrees: Indices, rng: np.random.Generator
) -> Indices:
    """Each player's group number. `degrees` and the result are replicates × players."""
    numbers = {name: number for number, name in enumerate(groups)}
    placed = np.full(degrees.shape, -1)
    for name, group in groups.items():
        if group.nodes is not None or group.place not in PLACES:
            nodes = _named_nodes(name, group, structure)
            if (placed[0, nodes] >= 0).any():
                raise InputError(f"Group '{name}' claims nodes of another group. Give each one.")
            placed[:, nodes] = numbers[name]
    floating = {
        name: group
        for name, group in groups.items()
        if group.nodes is None and group.place in PLACES
    }
    counts = _counts(floating, structure.size, int((placed[0] < 0).sum()))
    for name in sorted(floating, key=lambda name: PLACES.index(floating[name].place)):
        free = np.nonzero(placed < 0)[1].reshape(len(placed), -1)
        if floating[name].place == "alternate":
            chosen = free[:, np.arange(counts[name]) * free.shape[1] // max(counts[name], 1)]
        else:
            free = free if counts[name] == free.shape[1] else rng.permuted(free, axis=1)
            if floating[name].place == "hubs":
                ranks = np.argsort(-np.take_along_axis(degrees, free, 1), axis=1, kind="stable")
                free = np.take_along_axis(free, ranks, 1)
            chosen = free[:, : counts[name]]
        np.put_along_axis(placed, chosen, numbers[name], axis=1)
    return placed


def _named_nodes(name: str, group: Group, structure: Structure) -> Indices:
    if group.share is not None or group.count is not None:
        if group.nodes is None and group.place.partition("=")[0] not in structure.attributes:
            raise unknown("place", group.place, [*PLACES, *structure.attributes])
        raise InputError(f"The nodes decide the size of group '{name}'. Drop its share or count.")
    if group.nodes is not None:
        return node_numbers(structure, group.nodes)
    attribute, _, wanted = group.place.partition("=")
    if attribute not in structure.attributes:
        raise unknown("place", attribute, [*PLACES, *structure.attributes], f"of group '{name}'")
    values = np.array([str(value) for value in structure.attributes[attribute]])
    if (wanted or name) not in values:
        raise unknown("value", wanted or name, set(values), f"of the node attribute '{attribute}'")
    return np.flatnonzero(values == (wanted or name))


def node_numbers(structure: Structure, labels: Collection[Hashable]) -> Indices:
    if isinstance(labels, str) or not isinstance(labels, Collection):
        raise InputError(f"nodes is {labels!r}. Give a list of labels, such as [{labels!r}].")
    numbers = {str(label): number for number, label in enumerate(structure.labels)}
    check_known("node", map(str, labels), numbers)
    return np.array([numbers[str(label)] for label in labels], dtype=np.intp)


def _counts(groups: Mapping[str, Group], size: int, free: int) -> dict[str, int]:
    """Whole numbers of players, by the largest remainders."""
    wanted: dict[str, float] = {}
    for name, group in groups.items():
        if group.share is not None and group.count is not None:
            raise InputError(f"Group '{name}' has both a share and a count. Give one.")
        if group.share is not None or group.count is not None:
            wanted[name] = group.count if group.count is not None else size * (group.share or 0)
            if not 0 <= wanted[name] <= size:
                raise InputError(
                    f"Group '{name}' needs a share from 0 to 1, or a count from 0 to {size}."
                )
    rest = [name for name in groups if name not in wanted]
    if len(rest) > 1:
        raise InputError(
            f"Only one of the groups {rest} can take the rest. Give the others shares."
        )
    left = free - sum(wanted.values())
    slack = 1e-3 * size
    if left < -slack or (left > slack and not rest):
        raise InputError(
            f"The groups add up to {size - left:g} of {size} players. Make the shares sum to 1, "
            "or leave one group's share out so that it takes the rest."
        )
    wanted |= dict.fromkeys(rest, max(left, 0))
    scale = free / (sum(wanted.values()) or 1)
    counts = {name: int(number * scale + 1e-9) for name, number in wanted.items()}
    by_remainder = sorted(wanted, key=lambda name: counts[name] - wanted[name] * scale)
    for name in by_remainder[: free - sum(counts.values())]:
        counts[name] += 1
    for name, count in counts.items():
        if count == 0 and wanted[name] > 0 and name not in rest:
            raise InputError(
                f"The share of group '{name}' is under one player. Raise it or the size."
            )
    return counts
