"""Warming the chains up, and running them for a number of draws or until they have converged."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from tqdm.auto import tqdm

from ....agents.assignment import Floats
from ....runtime.errors import InputError
from ...model.compiled import CompiledLikelihood
from ...model.marginal import spaced
from .chains import Chains
from .conjugate import ConjugateMoves
from .metropolis import ARCHIVE, PersonMoves
from .noncentred import JointMoves
from .prior import IMPOSSIBLE
from .score_matching import Sketch

# The shares of warm-up after which the proposals are revised.
REVISIONS = (0.02, 0.05, 0.1, 0.2, 0.45, 0.85)
# With a given number of draws, these many sweeps make one, which is then worth about one of NUTS.
SWEEPS_PER_DRAW = 3
# Otherwise, so many draws are kept of each chain, however long it runs.
KEPT = 750
# The sweeps allowed: as many as this much work buys, within these limits.
BUDGET, LEAST_SWEEPS, MOST_SWEEPS = 1e12, 3_000, 60_000
# Chains this far from converging warm up again from where they are.
SLOW = 12.0
# With fewer draws than this, Ctrl-C leaves nothing to keep.
LEAST_DRAWS = 10


class Drawn(NamedTuple):
    # Each variable, as chains × draws × ….
    variables: dict[str, Floats]
    # Chains × components × people, as a mean over the draws.
    membership: Floats
    # Of each chain, after warm-up.
    sweeps: int
    interrupted: bool = False


class Store:
    """Every so many sweeps of the chains. Once it holds twice what is wanted, it drops half."""

    def __init__(self, chains: Chains, wanted: int, every: int = 1) -> None:
        self._chains, self._wanted, self._every = chains, wanted, every
        self.kept: list[tuple[Floats, Any]] = []
        self._sweeps = self._counted = 0
        self._membership = np.zeros(chains.scores.by_component.shape)

    def add(self) -> None:
        chains = self._chains
        self._sweeps += 1
        if self._sweeps % self._every:
            return
        # Single precision halves a saved fit, and is far finer than any posterior.
        effects = {vector: values.astype(np.float32) for vector, values in chains.effects.items()}
        self.kept.append((chains.shared.copy(), effects))
        self._membership += chains.membership if chains.model.shares else 1
        self._counted += 1
        if len(self.kept) == 2 * self._wanted:
            self.kept, self._every = self.kept[1::2], 2 * self._every

    def drawn(self) -> Drawn:
        some = (self.kept[draw] for draw in spaced(len(self.kept), self._wanted))
        shared, own = zip(*some, strict=True)
        effects = {vector: np.stack([draw[vector] for draw in own], 2) for vector in own[0]}
        variables = self._chains.space.variables(np.stack(shared, 1), effects)
        return Drawn(variables, self._membership.transpose(1, 0, 2) / self._counted, self._sweeps)


class Sampler:
    def __init__(self, chains: Chains, bar: tqdm) -> None:
        self.chains, self._bar = chains, bar
        self._people = [PersonMoves(Sketch(chains, vector)) for vector in chains.space.vectors]
        self._conjugate = ConjugateMoves(chains)
        self._joint = JointMoves(chains, [moves.sketch for moves in self._people])
        # The latest store that holds enough to make a fit of.
        self.finished: Store | None = None

    @property
    def budget(self) -> int:
        """It depends on the size of the work, and never on a clock, so a seed gives one result."""
        passes = [(float(PersonMoves.PASSES), moves.sketch.reach) for moves in self._people]
        passes += [(move.often, move.reach) for move in self._joint.moves]
        loops = self.chains.likelihood.loops
        cost = sum(
            often * (100_000 + sum(loops[component].cost for component in reach.components))
            for often, reach in passes
        )
        return int(np.clip(BUDGET / (cost + 1), LEAST_SWEEPS, MOST_SWEEPS))

    def warm_up(self, sweeps: int) -> None:
        self._expect(sweeps, "Warming up")
        revisions, since = {round(revision * sweeps) for revision in REVISIONS}, 0
        for sweep in range(1, sweeps + 1):
            since += 1
            self._sweep(gain=3 / (since + 5) ** 0.7)
            for moves in self._people if sweep <= max(revisions) else ():
                if sweep % max(sweeps // (2 * ARCHIVE), 1) == 0:
                    moves.remember()
                if sweep % (2 if sweep < 0.1 * sweeps else 4) == 0:
                    moves.sketch.measure()
                if sweep in revisions:
                    moves.revise()
            if sweep in revisions:
                since = 0
                self._joint.revise()
        if (self.chains.remainder == IMPOSSIBLE).any():
            raise InputError(
                "Some chains found no values that the model's priors and potentials allow. Widen "
                "them, raise `tune`, or move the typical values into them with `priors`."
            )

    def draw(self, draws: int) -> Drawn:
        return self._run(draws * SWEEPS_PER_DRAW, Store(self.chains, draws, SWEEPS_PER_DRAW))

    def converge(self, shortfall: Callable[[Drawn], float], tune: int) -> Drawn:
        """`shortfall` says how many times as long the chains seem to need. At 1 they are done."""
        store = Store(self.chains, KEPT)
        drawn = self._run(KEPT, store)
        if (factor := shortfall(drawn)) > SLOW:
            self.warm_up(2 * tune)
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
            if len(store.kept) >= LEAST_DRAWS:
                self.finished = store
        return store.drawn()

    def _sweep(self, gain: float) -> None:
        before = self.chains.shared
        self._conjugate.sweep()
        if gain:
            self._joint.remember(before)
        self._joint.sweep({moves.sketch: moves.sweep(gain) for moves in self._people}, gain)
        self._bar.update()

    def _expect(self, sweeps: int, title: str) -> None:
        self._bar.total = self._bar.n + sweeps
        self._bar.set_description(title)


def sample(
    likelihood: CompiledLikelihood,
    model: pm.Model,
    settings: Mapping[str, Any],
    shortfall: Callable[[Drawn], float],
    bar: tqdm,
) -> Drawn:
    # A wild proposal may overflow. It is then rejected.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sampler = Sampler(Chains(likelihood, model, settings["chains"], settings["seed"]), bar)
        try:
            sampler.warm_up(settings["tune"])
            if settings["until_converged"]:
                return sampler.converge(shortfall, settings["tune"])
            return sampler.draw(settings["draws"])
        except KeyboardInterrupt:
            if sampler.finished is None:
                raise
            return sampler.finished.drawn()._replace(interrupted=True)
