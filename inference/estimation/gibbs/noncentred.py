"""Moves of shared numbers that take the people along.

A person whose choices say little keeps their standardised effect, and one whose choices say much
keeps their value. Without these moves, a small or poorly measured standard deviation would mix
badly. This is partial non-centring (Papaspiliopoulos, Roberts and Sköld 2007), interwoven with the
centred moves of `conjugate` (Yu and Meng 2011).
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ....agents.assignment import Floats, Indices
from .chains import Chains
from .normals import Standing
from .score_matching import Sketch

TARGET_ACCEPTANCE = 0.32
# A number follows another only if warm-up found them at least this closely tied.
LEAST_TIE = 0.35
# A number needs a move in every sweep if the centred moves' squared jumps are below this share
# of its variance. Otherwise it needs fewer, but has one at least this often.

SLOW_JUMP, LEAST_OFTEN = 0.15, 0.1


class JointMove:
    """A step along one direction, for several blocks of people that do not overlap.

    Block k moves `leads[k]` and is accepted by itself. Those in no block have the last number.
    """

    def __init__(
        self, chains: Chains, sketches: Sequence[Sketch], leads: Indices, block: Indices
    ) -> None:
        self.chains, self.leads, self._sketches = chains, leads, sketches
        self._whole = len(leads) == 1 and not block.any()
        self._block = np.zeros(1, dtype=np.intp) if self._whole else block
        self._slots = (block + (len(leads) + 1) * np.arange(chains.shape[0])[:, None]).ravel()
        self.size = np.full(len(leads), 0.3)
        # The share of sweeps in which it is made.
        self.often = 1.0
        self.aim(1.0 * (leads[:, None] == np.arange(chains.space.size)))

    def aim(self, directions: Floats) -> None:
        """Blocks × shared numbers."""
        space = self.chains.space
        self._directions, moved = directions, directions != 0
        self._scaled = space.effects[moved.any(axis=0)[space.log_sd[space.effects]]]
        moved[:, self._scaled] |= moved[:, space.log_sd[self._scaled]]
        self._members = self.chains.prior.with_ties(moved).astype(float)
        moved = moved.any(axis=0)
        self._carried = [sketch for sketch in self._sketches if moved[sketch.places].any()]
        keys = {line.key for sketch in self._carried for line in sketch.lines}
        self.reach = self.chains.reach({*space.owner[moved], *keys})

    def step(self, standings: Mapping[Sketch, Standing], gain: float) -> None:
        """With a `gain` above 0, the size of later steps is adapted."""
        chains, space, before = self.chains, self.chains.space, self.chains.shared
        after, log_jacobian = self._proposed(before)
        if len(scaled := self._scaled):
            after[:, scaled] *= np.exp((after - before)[:, space.log_sd[scaled]])
        effects, densities, each = {}, {}, -chains.scores.total
        for sketch in self._carried:
            moved = sketch.conditional(after).effects(standings[sketch].standard)
            effects[sketch.vector], densities[sketch] = moved
            each += densities[sketch] - standings[sketch].log_density
        tried = chains.tried(self.reach, after, effects)
        priors = chains.prior.log_density(after) - chains.prior.log_density(before)
        log_ratio = self._by_block(each + tried.total) + priors @ self._members.T + log_jacobian
        accepted, going = chains.accepts(log_ratio), True
        if accepted.any():
            accepted &= (going := chains.move_to(np.where(accepted @ self._members, after, before)))
            everyone = np.append(accepted, np.zeros((len(before), 1), bool), 1)[:, self._block]
            chains.settle(self.reach, tried, effects, everyone)
            for sketch, density in densities.items():
                np.copyto(standings[sketch].log_density, density, where=everyone)
        if gain:
            rate = np.exp(np.minimum(np.where(np.isnan(log_ratio), -np.inf, log_ratio), 0)) * going
            self.size *= np.exp(gain * (rate.mean(axis=0) - TARGET_ACCEPTANCE))

    def _proposed(self, before: Floats) -> tuple[Floats, Floats]:
        """Standard deviations walk on their own scale, since their logs have a long left tail.

        A lead is reflected at 0. If a follower would pass 0, its block stays, and is rejected.
        """
        is_sd, place = self.chains.space.is_sd, self.chains.space.walked(before)
        lead = place[:, self.leads]
        moved = lead + self.size * self.chains.two_humped(lead.shape)
        steps = np.where(is_sd[self.leads], abs(moved), moved) - lead
        change = (steps @ self._directions) / np.where(is_sd, place, 1)
        barred = (is_sd & (change <= -1)) @ self._members.T > 0
        change[barred @ self._members > 0] = 0
        np.log1p(change, out=change, where=is_sd)
        return before + change, np.where(barred, -np.inf, -(change * is_sd) @ self._members.T)

    def _by_block(self, each: Floats) -> Floats:
        if self._whole:
            return each.sum(axis=1, keepdims=True)
        blocks = len(self.leads) + 1
        return np.bincount(self._slots, each.ravel(), len(each) * blocks).reshape(-1, blocks)[
            :, :-1
        ]


class JointMoves:
    """One move for each number that every population has, and a few for all the groups' effects."""

    def __init__(self, chains: Chains, sketches: Sequence[Sketch]) -> None:
        self.chains, space, model = chains, chains.space, chains.model
        skipped = chains.prior.held | (space.log_sd >= 0)
        for shares in model.shares.values():
            skipped[space.places[shares.name]] = not shares.shifts
        populations = range(len(model.populations))
        # Populations × numbers.
        self._places = np.array(
            [
                np.flatnonzero(~skipped & (space.population == population))
                for population in populations
            ]
        )
        self._aimed = [
            JointMove(chains, sketches, places, model.sample.population)
            for places in self._places.T
        ]
        self.moves = self._aimed + [JointMove(chains, sketches, *names) for names in _apart(chains)]
        self._drawn: list[Floats] = []
        self._sweeps = 0

    def sweep(self, standings: Mapping[Sketch, Standing], gain: float) -> None:
        self._sweeps += 1
        for number, move in enumerate(self.moves):
            if (self._sweeps + number) * move.often % 1 < move.often:
                move.step(standings, gain)

    def remember(self, before: Floats) -> None:
        """`before` is where the shared numbers were before this sweep's centred moves."""
        now, before = map(self.chains.space.walked, (self.chains.shared, before))
        self._drawn.append(np.array([now, now - before])[:, :, self._places])

    def revise(self) -> None:
        """Move slow numbers most often, and let each lead the later ones that are tied to it."""
        remembered, self._drawn = np.array(self._drawn), []
        count = self._places.shape[1]
        if len(remembered) < 20 or not count:
            return
        drawn, jumps = remembered.swapaxes(0, 1)
        apart = (drawn - drawn.mean(axis=0)).reshape(-1, *self._places.shape)
        sd = apart.std(axis=0) + 1e-9
        covered = ((jumps**2).mean(axis=(0, 1)) / sd**2).min(axis=0)
        ties = np.einsum("dpi,dpj->pij", apart / sd, apart / sd) / len(apart)
        root = np.linalg.cholesky(ties + 1e-6 * np.eye(count))
        # Against what is left of a number once the earlier ones are known.
        left = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1)[..., ::-1])
        root[(abs(root) < LEAST_TIE * left) & ~np.eye(count, dtype=bool)] = 0
        for number, move in enumerate(self._aimed):
            column = root[..., number] * sd
            directions = np.zeros((len(sd), self.chains.space.size))
            np.put_along_axis(directions, self._places, column / column[:, [number]], axis=1)
            move.aim(directions)
            move.often = max(SLOW_JUMP / max(covered[number], SLOW_JUMP), LEAST_OFTEN)


def _apart(chains: Chains) -> Iterator[tuple[Indices, Indices]]:
    """Sets of a group term's levels that share no person, and each person's level among them."""
    model = chains.model
    for predictor in model.linear:
        for group in (group for group in predictor.groups if not group.term.personal):
            pairs = np.unique([group.level[predictor.cell], model.sample.person], axis=1)
            sets: list[tuple[list[int], Indices]] = []
            for level, people in enumerate(
                np.split(pairs[1], np.flatnonzero(np.diff(pairs[0])) + 1)
            ):
                found = next((names for names in sets if (names[1][people] < 0).all()), None)
                if found is None:
                    sets.append(found := ([], np.full(chains.shape[1], -1)))
                found[1][people] = len(found[0])
                found[0].append(level)
            for levels, block in sets:
                yield chains.space.places[group.effect][levels], block % (len(levels) + 1)
