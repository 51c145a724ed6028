"""Which personal effects covary, and which typical values have one joint prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...agents.assignment import Floats
from ...runtime.errors import InputError
from .predictors import Effects, Predictor

# Of the LKJ prior. Above 1, it doubts correlations near −1 and 1.
ETA = 2.0


@dataclass(frozen=True, eq=False)
class Block:
    """Group terms by participant whose effects are jointly normal, in the predictors' order."""

    name: str
    groups: tuple[Effects, ...]

    @property
    def cholesky(self) -> str:
        """The variable that holds the lower Cholesky factor of their correlation matrix."""
        return f"{self.name}.cholesky"

    @property
    def labels(self) -> list[str]:
        slopes = (group.term.name.removesuffix("|participant") for group in self.groups)
        return [
            group.key + ("" if group.term.is_own_level else f"'s slope of {slope}")
            for group, slope in zip(self.groups, slopes, strict=True)
        ]

    @property
    def pairs(self) -> int:
        return len(self.groups) * (len(self.groups) - 1) // 2


def find_blocks(by_rule: Mapping[str, Sequence[Predictor]], asked: Sequence[str]) -> list[Block]:
    """`by_rule` has each rule's predictors by a prefix for names. `asked` are keys to correlate."""
    blocks = []
    for prefix, predictors in by_rule.items():
        across = [g for line in predictors if line.key in asked for g in _of_population(line)]
        if len({group.key for group in across}) < 2:
            across = []
        blocks += [Block(f"{prefix}correlation", tuple(across))] if across else []
        for line in predictors:
            own = [group for group in _of_population(line) if group not in across]
            written = (
                tuple(group for group in own if group.term in terms)
                for terms in line.formula.correlated
            )
            for number, groups in enumerate(groups for groups in written if len(groups) > 1):
                blocks.append(Block(f"{line.typical}.correlation{number or ''}", groups))
    return blocks


def joint_prior(
    predictors: Mapping[str, Predictor], find: Callable[[str], list[str]]
) -> tuple[list[str], Floats]:
    """The keys whose priors name `correlations`, and the matrix of those correlations."""
    stated: dict[frozenset[str], float] = {}
    for key, other, correlation in _stated_pairs(predictors, find):
        if other not in predictors or other == key:
            raise InputError(f"The prior of {key} cannot be correlated with {other}. Drop that.")
        if not np.isclose(stated.setdefault(frozenset((key, other)), correlation), correlation):
            raise InputError(f"The priors give two correlations of {key} and {other}. Keep one.")
    keys = [key for key in predictors if any(key in pair for pair in stated)]
    for key in keys:
        if not predictors[key].pooled or "typical" in predictors[key].prior.distributions:
            raise InputError(
                f"{key} has no normal prior on a typical value, so it cannot have `correlations`. "
                "Drop them, or its distribution or `none` pooling."
            )
    matrix = np.array([[stated.get(frozenset((a, b)), 1.0 * (a == b)) for a in keys] for b in keys])
    if keys and np.linalg.eigvalsh(matrix).min() < 1e-9:
        raise InputError(
            f"No distribution has these `correlations` of {', '.join(keys)}. Bring them nearer 0."
        )
    return keys, matrix


def _stated_pairs(
    predictors: Mapping[str, Predictor], find: Callable[[str], list[str]]
) -> Iterator[tuple[str, str, float]]:
    for key, predictor in predictors.items():
        for target, correlation in predictor.prior.correlations.items():
            yield from ((key, other, correlation) for other in find(target))


def _of_population(predictor: Predictor) -> list[Effects]:
    return [
        group
        for group in predictor.groups
        if group.of_people and (predictor.pooled or not group.term.is_own_level)
    ]
