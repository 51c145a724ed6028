"""Encounters with a running count, such as CURE's, which has no floor or cap.

A field of the state is a count if, far from its start, a round moves it by an amount that does not
depend on its value. If all counts lie along one line, a joint state is a *level* on that line and a
*phase*, which is everything else. Beyond some level on either side the chain repeats itself, and
those two tails are solved whole, with no cut.
"""

from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from .encounter import NotExact, distinct
from .finite import MAX_STATES, Reach
from .solving import absorb, chain_rows, excursion

# The rules are tried at every level near the start, and at these distances beyond.
NEAR = (128, 1024)
FAR = np.unique(np.round(1.3 ** np.arange(96))[:, None] + (0, 1))
MAX_BLOCK = 400
# Stands for never. A count that wanders without drift is then off by about its square root.
NEVER = 1e-30
# A tail that takes more doublings than this has no drift back.
ENDLESS = 40


class CountedChain:
    method = "a Markov chain with an unbounded count"

    def __init__(self, reach: Reach) -> None:
        self.encounter = reach.encounter
        self.counts = np.array(
            [_is_count(reach, column) for column in range(reach.states.shape[1])]
        )
        self.origin = self.encounter.start[0, self.counts]
        self.unit = _unit(reach.states[:, self.counts] - self.origin)
        phases = reach.states[:, ~self.counts]
        self.phases = phases[np.sort(distinct(phases)[0])]
        if not any(self._lay_out(near) for near in NEAR):
            raise NotExact("the rules keep responding to a count however large it grows")

    def means(self, members: Indices, stop: float) -> Floats:
        """For each lineup: how often each profile is played, then each seat's payoff."""
        means, endless = self._solve(members, stop or NEVER)
        if not stop and endless.any():
            # With no drift on either side, rounding would decide how the time is shared out.
            sooner = self._solve(members[endless], 1e-24)[0]
            unsettled = abs(sooner - means[endless]).max(axis=1) > 1e-9
            means[np.flatnonzero(endless)[unsettled]] = np.nan
        return means

    def _solve(self, members: Indices, stop: float) -> tuple[Floats, Any]:
        size, block = self.size, self.block
        chances = self.odds.of_profiles(members)
        # The columns have a further block on either side.
        wide = chain_rows(chances, self.successors + block, self.payoffs, size + 2 * block, stop)
        gathered = np.arange(size + 2 * block, wide.shape[-1])
        rows = wide[..., np.r_[block : size + block, gathered]]
        endless, within = np.ones(len(members), dtype=bool), np.arange(block)
        for tail, inward in ((within, block), (within + size - block, -block)):
            columns = np.r_[tail + block, tail + block + inward, tail + block - inward, gathered]
            returns, passes = excursion(wide[:, tail][..., columns], stop)
            rows[:, tail] = 0
            rows[:, tail[:, None], np.r_[tail + inward, size : rows.shape[-1]]] = returns
            endless &= passes > ENDLESS
        return absorb(rows, 1)[:, self.start, 1:], endless

    def _lay_out(self, near: int) -> bool:
        """Find the levels beyond which nothing changes, and keep the chain between them."""
        far = FAR[near < FAR]
        levels = np.concatenate([-far[::-1], np.arange(-near, near + 1), far], dtype=float)
        states, phase, reached, payoffs = self._moves(levels)
        odds, phases = self.encounter.odds(states), len(self.phases)
        jumps = reached - levels[:, None, None]
        behaviour = np.column_stack(
            [array.reshape(len(levels), -1) for array in (phase, jumps, *odds.kinds)]
        )
        # Past a floor or a cap lie levels that never come up.
        beyond = (levels < min(reached.min(), 0)) | (levels > max(reached.max(), 0))
        behaviour[beyond], jumps[beyond] = -1, 0
        changes = np.flatnonzero((behaviour[1:] != behaviour[:-1]).any(axis=1))
        stride = max(int(abs(jumps).max()), 1)
        low = int(levels[changes].min(initial=-1)) - stride + 1
        high = int(levels[changes + 1].max(initial=1)) + stride - 1
        if max(-low, high) > near:
            return False
        self.size, self.block = (high - low + 1) * phases, stride * phases
        if self.size > MAX_STATES or self.block > MAX_BLOCK:
            raise NotExact("the rules have too many states beside their count")
        kept = (levels >= low) & (levels <= high)
        successors = (levels[:, None, None] + jumps - low) * phases + phase
        self.successors = successors[kept].reshape(self.size, -1).astype(np.intp)
        self.payoffs = payoffs[np.repeat(kept, phases)]
        self.odds, self.start = odds.at(np.repeat(kept, phases)), -low * phases
        return True

    def _moves(self, levels: Floats) -> tuple[Floats, Indices, Floats, Floats]:
        """Every phase at these levels; the phase and level that each profile leads to; payoffs."""
        while len(self.phases) <= MAX_BLOCK:
            known = len(self.phases)
            grid = np.empty((len(levels), known, len(self.counts)))
            grid[..., self.counts] = self.origin + levels[:, None, None] * self.unit
            grid[..., ~self.counts] = self.phases
            states = grid.reshape(-1, len(self.counts))
            following, payoffs = self.encounter.moves(states)
            following = following.reshape(-1, len(self.counts))
            phases = np.concatenate([self.phases, following[:, ~self.counts]])
            first, number = distinct(phases)
            self.phases = phases[np.sort(first)]
            if len(first) == known:
                offsets = following[:, self.counts] - self.origin
                reached = (offsets @ self.unit / (self.unit @ self.unit)).round()
                if not np.allclose(offsets, reached[:, None] * self.unit, rtol=1e-13, atol=1e-9):
                    raise NotExact("the rules keep counts that move apart")
                shape = len(levels), known, -1
                return states, first[number[known:]].reshape(shape), reached.reshape(shape), payoffs
        raise NotExact("the rules have too many states beside their count")


def _is_count(reach: Reach, column: int) -> bool:
    def jumps(distance: float) -> Floats:
        moved = reach.states[:64].copy()
        moved[:, column] += distance
        return reach.encounter.step(moved)[0][..., column] - moved[:, None, column]

    if not np.ptp(reach.states[:, column]):
        return False
    for distance in (2.0**20, -(2.0**20)):
        try:
            with np.errstate(all="ignore"):
                near, far = jumps(distance), jumps(2 * distance)
        except IndexError:
            # The field is a place in a table.
            return False
        if near.any() and abs(near - far).max() < 1e-8:
            return True
    return False


def _unit(offsets: Floats) -> Floats:
    """The longest step of which all these offsets are multiples."""
    if not offsets.size:
        raise NotExact(f"the rules reach over {MAX_STATES:,} states")
    lengths = abs(offsets).max(axis=1)
    shortest = offsets[np.where(lengths > 1e-9, lengths, np.inf).argmin()]
    for parts in range(1, 13):
        unit = shortest / parts
        levels = (offsets @ unit / (unit @ unit)).round()
        if abs(offsets - levels[:, None] * unit).max() < 1e-9:
            return unit
    raise NotExact("the rules keep counts that move apart")
