"""Encounters with endless states, of which only so many matter: several CUREs in a group, say."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from ...agents.casting import Floats
from .encounter import Encounter
from .finite import Reach

MAX_STATES = 12_000
MAX_SOLVES = 30
ROUNDS_PER_SOLVE = 8
# The share of rounds in which play may step outside the states that were followed.
LEAK = 1e-11
METHOD = "a Markov chain, without the states reached in under 1e-11 of the rounds"


def cut_means(encounter: Encounter, stop: float) -> Floats | None:
    """How often each profile is played, then each seat's payoff. None if too many states matter.

    The chain grows where play leaves it most, and begins anew whenever it does.
    """
    reach, visits = Reach(encounter), np.ones(1)
    members = np.zeros((1, len(encounter.rules)), dtype=np.intp)
    for _ in range(MAX_SOLVES):
        for _ in range(ROUNDS_PER_SOLVE):
            waiting = np.where(reach.followed, 0, visits)
            chosen = np.flatnonzero(waiting > max(LEAK / MAX_STATES, waiting.sum() * 1e-7))
            if not len(chosen):
                break
            if len(reach.states) + len(chosen) > MAX_STATES:
                return None
            reach.follow(chosen)
            flow = (
                encounter.odds(reach.states[chosen]).of_profiles(members)[0] * visits[chosen, None]
            )
            arrivals = np.bincount(
                reach.successors[chosen].ravel(), flow.ravel(), len(reach.states)
            )
            visits = np.pad(visits, (0, len(arrivals) - len(visits))) + arrivals * ~reach.followed
        chances = encounter.odds(reach.states).of_profiles(members)[0]
        visits = _visits(reach, chances, stop, visits)
        if np.isnan(visits).any():
            return None
        if visits[~reach.followed].sum() < LEAK:
            return np.r_[visits @ chances, np.einsum("s,sp,spn->n", visits, chances, reach.payoffs)]
    return None


def _visits(reach: Reach, chances: Floats, stop: float, guess: Floats) -> Floats:
    size, inner = len(chances), np.flatnonzero(reach.followed)
    sources = np.repeat(np.arange(size), chances.shape[1])
    moves = sparse.csr_array(
        ((1 - stop) * chances.ravel(), (sources, reach.successors.ravel())), (size, size)
    )
    moves.eliminate_zeros()
    moves = moves[inner]
    anew = stop + moves @ (~reach.followed).astype(float)
    among = moves[:, inner] + sparse.csr_array(anew[:, None]) @ sparse.eye_array(1, len(inner))
    count, part = connected_components(among, connection="strong")
    source, target = among.nonzero()
    final = np.setdiff1d(np.arange(count), part[source[part[source] != part[target]]])
    if len(final) > 1:
        return np.full(size, np.nan)
    lasting = np.flatnonzero(part == final[0])
    # Visits are counted between two returns to a state that is much visited.
    anchor = lasting[guess[inner[lasting]].argmax()]
    others = lasting[lasting != anchor]
    counted = np.zeros(len(inner))
    counted[anchor] = 1
    if len(others):
        system = sparse.eye_array(len(others)) - among[others][:, others]
        counted[others] = spsolve(system.T.tocsc(), among[[anchor]].toarray()[0, others])
    visits = counted @ moves
    visits[inner] = counted
    return visits / counted.sum()
