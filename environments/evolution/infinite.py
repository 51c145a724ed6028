"""The replicator map: each rule's share grows in proportion to its payoff."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError, check_known
from .checking import Chance, Number, Whole, checked
from .results import Evolution
from .rule_sets import matrix_of

# With more rules than this, the rare ones are advanced in blocks.
MANY = 300
LOG_RARE = -30.0
# A block is done again in halves if a rule that was taken to be rare has grown past this.
LOG_FELT = -25.0
PARTS, LONGEST_BLOCK = 8, 1024
# A block is kept so short that the shares move about this far in each of its parts.
TRAVEL = 0.02
RECORDS = 200
# Among many rules, only those that reach this share have their course kept.
NOTABLE = 0.01
MUTATION_SIZE = 0.001


@checked
def replicator(
    rules: Any,
    *,
    start: Mapping[str, Chance] | None = None,
    generations: Annotated[Whole, Field(ge=1, le=10**7)] = 10_000,
    mutation: Chance | None = None,
    mutation_size: Annotated[Number, Field(ge=1e-12, lt=1)] = MUTATION_SIZE,
    mutation_from: Annotated[Whole, Field(ge=0)] = 0,
    mutants: Sequence[str] | None = None,
    fitness: Literal["payoff", "shifted"] = "payoff",
    background: Number = 0.0,
    shortcut: bool = True,
    seed: Annotated[Whole, Field(ge=0)] = 1,
    **conditions: Any,
) -> Evolution:
    """Run the map x ← x·f / Σ x·f, where x is a rule's share and f its fitness.

    Parameters
    ----------
    rules : list, dict, PayoffMatrix or DataFrame
        The rules, or their payoffs against each other.
    start : dict, optional
        Shares at the start. The rules that it leaves out share the rest equally.
    generations : int
    mutation, mutation_size, mutation_from, mutants : optional
        From generation `mutation_from`, with the chance `mutation`, all shares shrink by the
        fraction `mutation_size`, and a random one of the `mutants` gains it.
    fitness, background : optional
        Fitness is `background` plus the payoff. `"shifted"` takes the lowest fitness, or at most 1,
        off all.
    shortcut : bool
        Among over 300 rules, advance those with a share under e⁻³⁰ many generations at a time.
    seed : int
    **conditions
        As in `payoff_matrix`.

    Returns
    -------
    Evolution

    Examples
    --------
    >>> replicator(["allc", "alld"], generations=100).final.index[0]
    'alld'
    """
    matrix = matrix_of(rules, conditions, seed)
    names, against = matrix.payoff.index, np.ascontiguousarray(matrix.payoff.to_numpy().T)
    if fitness == "payoff" and (lowest := against.min() + background) < -1e-12:
        raise InputError(
            f"A fitness cannot be negative, and here it can be {lowest:.4g}. Give a background of "
            f"at least {np.ceil(background - lowest):g}, or set fitness to shifted."
        )
    pool = np.arange(len(names)) if mutants is None else _numbers(names, mutants, "mutants")
    if not len(pool):
        raise InputError("mutants is empty. Name at least one rule, or leave it out for all.")
    if mutation is None and (mutants or mutation_from or mutation_size != MUTATION_SIZE):
        raise InputError("Mutants' settings have no effect without `mutation`. Give it.")
    if mutation and mutation_from >= generations:
        raise InputError("The run ends before mutation_from. Lower it, or raise generations.")
    arising, rng = np.full(generations, -1, dtype=np.intp), np.random.default_rng(seed)
    when = mutation_from + np.flatnonzero(
        rng.random(max(generations - mutation_from, 0)) < (mutation or 0)
    )
    arising[when] = rng.choice(pool, len(when))

    # Shifting needs the fitness of the worst rule, however rare.
    blocks = shortcut and len(names) > MANY and fitness == "payoff" and lowest > 0
    population = _Population(against, mutation_size, fitness == "shifted", background, blocks)
    with np.errstate(divide="ignore"):
        logs = np.log(_start(names, start or {}))
    recorded = _recorded(generations)
    course = np.empty((len(recorded), len(names)))
    course[0] = np.exp(logs)
    for row in range(1, len(recorded)):
        logs = population.run(logs, arising[recorded[row - 1] : recorded[row]])
        course[row] = np.exp(logs)

    kept = (course.max(axis=0) >= NOTABLE) | (len(names) <= 20)
    index = pd.Index(recorded, name="generation")
    final = {"start": course[0], "share": course[-1], "log10_share": logs / np.log(10)}
    final |= {"peak": course.max(axis=0), "payoff": course[-1] @ against}
    settings = dict(matrix.settings) | {"rules": len(names), "generations": generations}
    settings |= {"fitness": fitness, "background": background, "shortcut": bool(blocks)}
    if mutation:
        settings |= {"mutation": mutation, "mutation_size": mutation_size}
        settings |= {"mutation_from": mutation_from, "mutants": len(pool), "seed": seed}
    return Evolution(
        final=pd.DataFrame(final, names.rename("rule")).sort_values("log10_share", ascending=False),
        shares=pd.DataFrame(course[:, kept], index, names[kept]),
        mean_payoff=pd.Series(_mean_payoffs(course, against), index, name="mean_payoff"),
        payoff=matrix.payoff.loc[kept, kept].copy(),
        settings=settings,
        warnings=matrix.warnings,
    )


@dataclass
class _Population:
    """Advances the logarithms of the shares. No rule is ever dropped, however rare.

    In `blocks`, the common rules and the coming mutants are stepped exactly. The rest are too rare
    to change anyone's payoff, and grow by their fitness at the mean shares in each part of a block.
    """

    against: Floats
    mutation_size: float
    shifted: bool
    background: float
    blocks: bool
    length: int = PARTS

    def run(self, logs: Floats, arising: Indices) -> Floats:
        if not self.blocks:
            return self._step(self.against, logs, arising, 1)[0]
        while len(arising):
            length = min(self.length, len(arising))
            length -= length % PARTS if length > PARTS else 0
            after = self._block(logs, arising[:length])
            if after is not None:
                logs, arising = after, arising[length:]
        return logs

    @np.errstate(divide="ignore")
    def _block(self, logs: Floats, arising: Indices) -> Floats | None:
        common = logs > LOG_RARE
        common[arising[arising >= 0]] = True
        if common.mean() > 0.5:
            return self._step(self.against, logs, arising, 1)[0]
        chosen, parts = np.flatnonzero(common), min(PARTS, len(arising))
        local = np.where(arising >= 0, np.searchsorted(chosen, arising), -1)
        among = self.against[np.ix_(chosen, chosen)]
        stepped, means, divided = self._step(among, logs[chosen], local, parts)
        fitness = np.full((parts, len(logs)), self.background)
        for at in range(0, len(chosen), 32):
            fitness += means[:, at : at + 32] @ self.against[chosen[at : at + 32]]
        shrunk = np.count_nonzero(arising >= 0) * np.log1p(-self.mutation_size)
        after = logs + np.log(fitness).sum(axis=0) * (len(arising) / parts) - divided + shrunk
        if len(arising) > 1 and after[~common].max() > LOG_FELT:
            self.length = len(arising) // 2
            return None
        travel = abs(np.diff(means, axis=0)).sum(axis=1).max(initial=0) * self.length / len(arising)
        # Each mutant moves the shares by its size, however short the block.
        travel -= 2 * self.mutation_size * np.mean(arising >= 0) * self.length / parts
        if travel > TRAVEL:
            self.length = max(self.length // 2, PARTS)
        elif travel < TRAVEL / 2:
            self.length = min(self.length * 2, LONGEST_BLOCK)
        after[chosen] = stepped
        return after

    @np.errstate(divide="ignore")
    def _step(
        self, against: Floats, logs: Floats, arising: Indices, parts: int
    ) -> tuple[Floats, Floats, float]:
        # Numba is slow to import.
        from .generations import SCALE, advance

        depth = np.where(np.isfinite(logs), logs / np.log(SCALE) - 1, 0).clip(0).astype(np.intp)
        shares, means = np.exp(logs - depth * np.log(SCALE)), np.zeros((parts, len(logs)))
        settings = self.mutation_size, self.shifted, self.background
        divided = advance(against, shares, depth, arising, *settings, means)
        return np.log(shares) + depth * np.log(SCALE), means, divided


def _mean_payoffs(course: Floats, against: Floats) -> Floats:
    felt = course > 1e-20
    diverse = felt.sum(axis=1) > MANY * 4
    means = np.empty(len(course))
    means[diverse] = (course[diverse] @ against * course[diverse]).sum(axis=1)
    for row in np.flatnonzero(~diverse):
        shares = course[row, felt[row]]
        means[row] = shares @ against[np.ix_(felt[row], felt[row])] @ shares
    return means


def _numbers(names: pd.Index, wanted: Any, where: str) -> Indices:
    check_known("rule", wanted, names, f"in {where}")
    return names.get_indexer(list(wanted))


def _start(names: pd.Index, given: Mapping[str, float]) -> Floats:
    rest, left = len(names) - len(given), 1 - sum(given.values())
    shares = np.full(len(names), max(left, 0) / max(rest, 1))
    shares[_numbers(names, given, "start")] = list(given.values())
    if abs(shares.sum() - 1) > 1e-3:
        raise InputError(
            f"The starting shares add up to {shares.sum():g}. Make them sum to 1, or leave some "
            "out so that they take the rest."
        )
    return shares / shares.sum()


def _recorded(generations: int) -> Indices:
    """Generations that lie evenly on a linear axis, and on a logarithmic one."""
    spaced = np.r_[np.linspace(0, generations, RECORDS + 1), np.geomspace(1, generations, RECORDS)]
    return np.unique(spaced.round().astype(np.intp))
