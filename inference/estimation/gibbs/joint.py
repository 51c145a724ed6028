"""Moves of shared numbers that take the people along.

A person whose choices say little keeps their standardised effect, and one whose choices say much
keeps their value. Without these moves, a small or poorly measured spread would mix badly.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ....agents.assignment import Floats, Indices
from .chains import Chains
from .people import Evidence

TARGET_ACCEPTANCE = 0.32
# A number follows another only if warm-up found them at least this closely tied.
LEAST_TIE = 0.35


class JointMove:
    """A step along one direction, for several blocks of people that do not overlap.

    Block k moves `leads[k]` and is accepted by itself. Those in no block have the last number.
    """

    def __init__(
        self, chains: Chains, evidence: Sequence[Evidence], leads: Indices, block: Indices
    ) -> None:
        self.chains, self.leads, self._every = chains, leads, evidence
        self._whole = len(leads) == 1 and not block.any()
        self._block = np.zeros(1, dtype=np.intp) if self._whole else block
        self._slots = (block + (len(leads) + 1) * np.arange(chains.shape[0])[:, None]).ravel()
        self.size = np.full(len(leads), 0.3)
        self.aim(np.eye(chains.space.size)[leads])

    def aim(self, directions: Floats) -> None:
        """Blocks × shared numbers."""
        space = self.chains.space
        self._directions, moved = directions, directions != 0
        self._scaled = space.effects[moved.any(axis=0)[space.log_sd[space.effects]]]
        moved[:, self._scaled] |= moved[:, space.log_sd[self._scaled]]
        self._members, moved = moved.astype(float), moved.any(axis=0)
        self.reach = self.chains.reach(set(space.owner[moved]))
        self._carried = [
            move
            for move in self._every
            if moved[move.dimension.log_sd].any() or moved[move.line.places].any()
        ]

    def step(self, gain: float) -> None:
        """With a `gain` above 0, the size of later steps is adapted."""
        chains, space, before = self.chains, self.chains.space, self.chains.shared
        after = (
            before
            + (self.size * chains.two_humped((len(before), len(self.size)))) @ self._directions
        )
        if len(scaled := self._scaled):
            after[:, scaled] *= np.exp((after - before)[:, space.log_sd[scaled]])
        effects, each = {}, -chains.scores.total
        for move in self._carried:
            effects[move.dimension], log_ratio = _carry(chains, move, after)
            each += log_ratio
        tried = chains.tried(self.reach, after, effects)
        priors = space.log_prior(after) - space.log_prior(before)
        log_ratio = self._by_block(each + tried.total) + priors @ self._members.T
        accepted = chains.accepts(log_ratio)
        if accepted.any():
            chains.shared = np.where(accepted @ self._members, after, before)
            everyone = (
                accepted if self._whole else np.pad(accepted, ((0, 0), (0, 1)))[:, self._block]
            )
            chains.settle(self.reach, tried, effects, everyone)
        if gain:
            rate = np.exp(np.fmin(np.nan_to_num(log_ratio, nan=-np.inf), 0)).mean(axis=0)
            self.size *= np.exp(gain * (rate - TARGET_ACCEPTANCE))

    def _by_block(self, each: Floats) -> Floats:
        if self._whole:
            return each.sum(axis=1, keepdims=True)
        blocks = len(self.leads) + 1
        return np.bincount(self._slots, each.ravel(), len(each) * blocks).reshape(-1, blocks)[
            :, :-1
        ]


def _carry(chains: Chains, evidence: Evidence, after: Floats) -> tuple[Floats, Floats]:
    """The effects at the same place in their sketched distribution, under other shared numbers.

    Also the log of the ratio of their priors, times the Jacobian of that map.
    """
    dimension, curvature, tilt = evidence.dimension, evidence.curvature, evidence.tilt
    both = np.concatenate([chains.shared, after])
    prior = np.exp(-2 * both[:, dimension.log_sd])
    precision = curvature + prior
    centre = (tilt - curvature * evidence.anchor(both)) / precision
    old, new = slice(len(after)), slice(len(after), None)
    stretch, effect = np.sqrt(precision[old] / precision[new]), chains.effects[dimension]
    moved = centre[new] + stretch * (effect - centre[old])
    log_ratio = 0.5 * (prior[old] * effect**2 - prior[new] * moved**2)
    return moved, log_ratio + np.log(stretch * np.sqrt(prior[new] / prior[old]))


class JointMoves:
    """One move for each number that every population has, and a few for all the groups' effects."""

    def __init__(self, chains: Chains, evidence: Sequence[Evidence]) -> None:
        self.chains, space, model = chains, chains.space, chains.model
        skipped = space.held | (space.log_sd >= 0)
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
            JointMove(chains, evidence, places, model.sample.population)
            for places in self._places.T
        ]
        self.moves = self._aimed + [JointMove(chains, evidence, *names) for names in _apart(chains)]
        self._drawn: list[Floats] = []

    def sweep(self, gain: float) -> None:
        for move in self.moves:
            move.step(gain)

    def remember(self) -> None:
        self._drawn.append(self.chains.shared[:, self._places])

    def revise(self) -> None:
        """Let each number lead the later ones that warm-up found tied to it, as on a ridge."""
        drawn, self._drawn = np.array(self._drawn), []
        count = self._places.shape[1]
        if len(drawn) < 20 or count < 2:
            return
        apart = (drawn - drawn.mean(axis=0)).reshape(-1, *self._places.shape)
        sd = apart.std(axis=0) + 1e-9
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
