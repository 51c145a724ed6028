"""Warming the chains up, and running them for a number of draws or until they have converged."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ....agents.assignment import Floats
from ...model.compiled import CompiledLikelihood
from ...model.marginal import spaced
from .chains import Chains
from .conjugate import ConjugateMoves
from .joint import JointMoves
from .lattice import CANDIDATES, LatticeMove
from .people import ARCHIVE, Evidence, PersonMoves

# The shares of warm-up after which the proposals are revised.
REVISIONS = (0.03, 0.08, 0.2, 0.45, 0.85)
# With a given number of draws, these many sweeps make one, which is then worth about one of NUTS.
SWEEPS_PER_DRAW = 3
# Otherwise, so many draws are kept of each chain, however long it runs.
KEPT = 750
# The sweeps allowed: as many as this much work buys, within these limits.
BUDGET, LEAST_SWEEPS, MOST_SWEEPS = 1e12, 3_000, 60_000
# Chains this far from converging warm up again from where they are, and add the lattice move.
SLOW = 6.0


class Drawn(NamedTuple):
    # Each variable, as chains × draws × ….
    variables: dict[str, Floats]
    # Chains × components × people, as a mean over the draws.
    membership: Floats
    # Of each chain, after warm-up.
    sweeps: int


class Store:
    """Every so many sweeps of the chains. Once it holds twice what is wanted, it drops half."""

    def __init__(self, chains: Chains, wanted: int, every: int = 1) -> None:
        self._chains, self._wanted, self._every = chains, wanted, every
        self._kept: list[tuple[Floats, Any]] = []
        self._sweeps = self._counted = 0
        self._membership = np.zeros(chains.scores.by_component.shape)

    def add(self) -> None:
        chains = self._chains
        self._sweeps += 1
        if self._sweeps % self._every:
            return
        # Single precision halves a saved fit, and is far finer than any posterior.
        effects = np.array(list(chains.effects.values()), dtype=np.float32)
        self._kept.append((chains.shared.copy(), effects))
        self._membership += chains.membership if chains.model.shares else 1
        self._counted += 1
        if len(self._kept) == 2 * self._wanted:
            self._kept, self._every = self._kept[1::2], 2 * self._every

    def drawn(self) -> Drawn:
        kept, dimensions = (
            [self._kept[draw] for draw in spaced(len(self._kept), self._wanted)],
            self._chains.effects,
        )
        effects = {
            dimension: np.stack([draw[1][n] for draw in kept], 1)
            for n, dimension in enumerate(dimensions)
        }
        variables = self._chains.space.variables(np.stack([draw[0] for draw in kept], 1), effects)
        return Drawn(variables, self._membership.transpose(1, 0, 2) / self._counted, self._sweeps)


class Sampler:
    def __init__(self, likelihood: CompiledLikelihood, chains: int, seed: int, bar: tqdm) -> None:
        self.chains, self._bar = Chains(likelihood, chains, seed), bar
        lines, estimated = self.chains.space.lines, likelihood.model.estimated
        self._evidence = [
            Evidence(self.chains, line, dimension)
            for line in lines.values()
            for dimension in line.dimensions
        ]
        by_rules: dict[Any, list[Evidence]] = {}
        for evidence in self._evidence:
            by_rules.setdefault(estimated[evidence.line.key].rules, []).append(evidence)
        self._people = [PersonMoves(self.chains, names) for names in by_rules.values()]
        self._conjugate = ConjugateMoves(self.chains)
        self._joint = JointMoves(self.chains, self._evidence)
        self._lattice: LatticeMove | None = None

    @property
    def budget(self) -> int:
        """It depends on the size of the work, and never on a clock, so a seed gives one result."""
        moves: list[Any] = [*self._evidence, *self._people * 3, *self._joint.moves]
        moves += [self._lattice] * CANDIDATES if self._lattice else []
        passes = [move.reach for move in moves]
        loops = self.chains.likelihood.loops
        cost = sum(
            100_000 + sum(loops[component].cost for component in each.components) for each in passes
        )
        return int(np.clip(BUDGET / (cost + 1), LEAST_SWEEPS, MOST_SWEEPS))

    def warm_up(self, sweeps: int) -> None:
        self._expect(sweeps, "Warming up")
        revisions, since = {round(revision * sweeps) for revision in REVISIONS}, 0
        for sweep in range(1, sweeps + 1):
            since += 1
            self._sweep(gain=3 / (since + 5) ** 0.7)
            self._joint.remember()
            for moves in self._people if sweep % max(sweeps // (2 * ARCHIVE), 1) == 0 else ():
                moves.remember()
            for evidence in self._evidence if sweep % 4 == 0 else ():
                evidence.measure(self.chains)
            if sweep in revisions:
                since = 0
                parts: list[Any] = [*self._evidence, *self._people, self._joint]
                for part in parts:
                    part.revise()

    def draw(self, draws: int) -> Drawn:
        return self._run(draws * SWEEPS_PER_DRAW, Store(self.chains, draws, SWEEPS_PER_DRAW))

    def converge(self, shortfall: Callable[[Drawn], float], tune: int) -> Drawn:
        """`shortfall` says how many times as long the chains seem to need. At 1 they are done."""
        store = Store(self.chains, KEPT)
        drawn = self._run(KEPT, store)
        if (factor := shortfall(drawn)) > SLOW:
            lattice = LatticeMove(self.chains, drawn.variables)
            self._lattice = lattice if lattice.usable else None
            self.warm_up(tune)
            store = Store(self.chains, KEPT)
            factor = shortfall(drawn := self._run(2 * KEPT, store))
        while factor > 1 and drawn.sweeps < self.budget:
            more = int(drawn.sweeps * np.clip(1.15 * factor - 1, 0.25, 1))
            factor = shortfall(drawn := self._run(min(more, self.budget - drawn.sweeps), store))
        return drawn

    def _run(self, sweeps: int, store: Store) -> Drawn:
        self._expect(sweeps, "Sampling")
        for _ in range(sweeps):
            self._sweep(gain=0)
            store.add()
        return store.drawn()

    def _sweep(self, gain: float) -> None:
        for moves in self._people:
            moves.sweep()
        self._conjugate.sweep()
        self._joint.sweep(gain)
        if self._lattice:
            self._lattice.step()
        self._bar.update()

    def _expect(self, sweeps: int, title: str) -> None:
        self._bar.total = self._bar.n + sweeps
        self._bar.set_description(title)


def sample(
    likelihood: CompiledLikelihood,
    settings: Mapping[str, Any],
    shortfall: Callable[[Drawn], float],
    bar: tqdm,
) -> Drawn:
    sampler = Sampler(likelihood, settings["chains"], settings["seed"], bar)
    # A wild proposal may overflow. It is then rejected.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sampler.warm_up(settings["tune"])
        if settings["until_converged"]:
            return sampler.converge(shortfall, settings["tune"])
        return sampler.draw(settings["draws"])
