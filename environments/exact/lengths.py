"""Games of a given length, solved by following the chance of each joint state round by round."""

import math

import numpy as np

from ...agents.assignment import Floats, Indices
from .encounter import Encounter, NotExact
from .finite import Reach

MAX_TIMED_STATES = 12_000
# A state this unlikely is not followed, and a round this unlikely is not played.
NEGLIGIBLE = 1e-17


def round_weights(rounds: int, stop: float, least: float) -> Floats:
    """The chance of reaching each round, down to `least`, as a share of all rounds played.

    After `rounds`, each round is the last with the chance `stop`. With 0, the game ends there.
    """
    further = math.ceil(math.log(least) / math.log1p(-stop)) - 1 if 0 < stop < 1 else 0
    weights = np.r_[np.ones(rounds - 1), (1 - stop) ** np.arange(further + 1)]
    return weights / weights.sum()


class TimedChain:
    # The states are found during the solving, so this is a guess, by which work is divided.
    size = 64

    def __init__(self, encounter: Encounter, rounds: int) -> None:
        self.reach, self.rounds = Reach(encounter), rounds
        self.payoffs = self.reach.payoffs
        self.method = f"a Markov chain followed for {rounds:,} round{'s' * (rounds > 1)}"

    def means(self, members: Indices, stop: float) -> Floats:
        """For each lineup: how often each profile is played, then each seat's payoff."""
        reach, weights = self.reach, round_weights(self.rounds, stop, NEGLIGIBLE)
        chances = reach.encounter.odds(reach.states).of_profiles(members)
        now = np.zeros(chances.shape[:2])
        now[:, 0] = 1
        visits, saved, since, period = 0 * now, now, 0, 0
        for done in range(1, len(weights) + 1):
            if period:
                # Play repeats itself, so one more cycle stands for all the rest.
                visits += weights[done - 1 :: period].sum() * now
            else:
                visits += weights[done - 1] * now
            waiting = np.flatnonzero(~reach.followed & (now.max(axis=0) > NEGLIGIBLE))
            if len(waiting):
                chances = self._follow(waiting, chances, members)
                more = (0, 0), (0, chances.shape[1] - now.shape[1])
                now, visits, saved = (np.pad(array, more) for array in (now, visits, saved))
            if period and done == since + 2 * period:
                break
            places = reach.successors + now.shape[1] * np.arange(len(now))[:, None, None]
            flow = chances * now[..., None]
            now = np.bincount(places.ravel(), flow.ravel(), now.size).reshape(now.shape)
            if not period and abs(now - saved).max() < 1e-15:
                period = done - since
            elif not period and done > 2 * since:
                saved, since = now, done
        played = chances * visits[..., None]
        return np.column_stack(
            [played.sum(axis=1), np.einsum("lsp,spn->ln", played, reach.payoffs)]
        )

    def _follow(self, waiting: Indices, chances: Floats, members: Indices) -> Floats:
        self.reach.follow(waiting)
        if len(self.reach.states) > MAX_TIMED_STATES:
            raise NotExact(f"the rules reach over {MAX_TIMED_STATES:,} states")
        if not len(new := self.reach.states[chances.shape[1] :]):
            return chances
        return np.concatenate(
            [chances, self.reach.encounter.odds(new).of_profiles(members)], axis=1
        )
