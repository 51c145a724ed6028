"""Finding the states that an encounter reaches, and solving it when they are few."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ...agents.assignment import Floats, Indices
from .encounter import Encounter, distinct, keys_of
from .solving import absorb, chain_rows

MAX_STATES = 2048
# Stands for never. No way out of a state is anywhere near as unlikely.
NEVER = 1e-100


class Reach:
    """The states found so far, the start first. Those not yet followed lead to themselves."""

    def __init__(self, encounter: Encounter) -> None:
        self.encounter = encounter
        self.states = encounter.start
        self.followed = np.zeros(1, dtype=bool)
        self.successors = np.zeros((1, len(encounter.profiles)), dtype=np.intp)
        self.payoffs = np.zeros((1, *encounter.profiles.shape))
        self._numbers = {keys_of(self.states).tolist()[0]: 0}

    @property
    def closed(self) -> bool:
        return bool(self.followed.all())

    def follow(self, chosen: Indices) -> None:
        following, self.payoffs[chosen] = self.encounter.moves(self.states[chosen])
        rows, known = np.concatenate(following), len(self.states)
        first, number = distinct(rows)
        found = np.array(
            [
                self._numbers.setdefault(key, len(self._numbers))
                for key in keys_of(rows[first]).tolist()
            ]
        )
        self.successors[chosen] = found[number].reshape(len(chosen), -1)
        self.followed[chosen] = True
        new = found[found >= known]
        self.states = np.concatenate([self.states, rows[first[found >= known]]])
        self.followed = np.append(self.followed, np.zeros(len(new), dtype=bool))
        self.successors = np.concatenate([self.successors, new[:, None] + 0 * self.successors[0]])
        self.payoffs = np.concatenate([self.payoffs, np.zeros((len(new), *self.payoffs.shape[1:]))])

    def explore(self, rounds: int) -> None:
        """Follow every state for that many more rounds, unless there are too many."""
        for _ in range(rounds):
            if self.closed or len(self.states) > MAX_STATES:
                return
            self.follow(np.flatnonzero(~self.followed))


class FiniteChain:
    def __init__(self, reach: Reach) -> None:
        self.successors, self.payoffs = reach.successors, reach.payoffs
        self.odds = reach.encounter.odds(reach.states)
        self.profiles = reach.encounter.profiles
        self.size = len(reach.states)
        self.method = f"a Markov chain of {self.size} state{'s' * (self.size > 1)}"

    def means(self, members: Indices, stop: float) -> Floats:
        """For each lineup: how often each profile is played, then each seat's payoff."""
        chances = self.odds.of_profiles(members)
        rows = chain_rows(chances, self.successors, self.payoffs, self.size, stop or NEVER)
        return absorb(rows, 1)[:, 0, 1:]

    @property
    def interpolates(self) -> bool:
        return self.size <= 5 and len(self.profiles) == 4

    def interpolation(self, stop: float, rewards: Floats) -> Callable[[slice], Floats]:
        """Mean `rewards` (states × profiles) of the first seat's members against the second's.

        By Cramer's rule a mean is a ratio of determinants, each linear in either player's chance
        in any one state. So their values for pure strategies give all others in two matrix
        products. The function returned takes some of the second seat's members, and gives a row
        for each. Where the start state decides the long run, that is NaN.
        """
        corners = np.array(list(product((0, 1), repeat=self.size)))
        profile, states = 2 * corners[:, None] + corners, np.arange(self.size)
        system = (
            np.eye(self.size) - (1 - stop) * np.eye(self.size)[self.successors[states, profile]]
        )

        def determinant(first_column: Floats | float) -> Floats:
            system[..., 0] = first_column
            return np.linalg.det(system)

        above, below = determinant(rewards[states, profile]), determinant(1.0)
        if not stop:
            below = below.round()
            above[below == 0] = 0
        first, second = (
            chances[kinds][states, corners].prod(axis=1)
            for kinds, chances in zip(self.odds.kinds, self.odds.chances, strict=True)
        )
        above, below = above.T @ first, below.T @ first

        @np.errstate(invalid="ignore")
        def against(members: slice) -> Floats:
            means = second[:, members].T @ above
            means /= second[:, members].T @ below
            return means

        return against
