"""Encounters with endless states, of which only so many matter: several CUREs in a group, say."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from ...agents.assignment import Floats
from .encounter import Encounter
from .finite import Reach

MAX_STATES = 12_000
MAX_SOLVES = 30
ROUNDS_PER_SOLVE = 8
# The share of rounds in which play may step outside the states that were followed.
LEAK = 1e-11
# The chance that it may do so on its way from the start to where it spends the long run.
STRAY = 1e-7


def truncated_means(encounter: Encounter, stop: float) -> Floats | None:
    """How often each profile is played, then each seat's payoff. None if too many states matter.

    The chain grows where play leaves it most, and begins anew whenever it does.
    """
    reach, visits, leak = Reach(encounter), np.ones(1), 1.0
    for solves in range(1, MAX_SOLVES + 1):
        visits = _grow(reach, visits)
        if len(reach.states) > MAX_STATES:
            return None
        chances = _chances(reach, slice(None))
        sources = np.repeat(np.arange(len(chances)), chances.shape[1])
        entries = (1 - stop) * chances.ravel(), (sources, reach.successors.ravel())
        moves = sparse.csr_array(entries, (len(chances), len(chances)))
        moves.eliminate_zeros()
        visits = _visits(moves, reach.followed, stop, visits)
        if np.isnan(visits).any():
            return None
        before, leak = leak, visits[~reach.followed].sum()
        if leak < LEAK:
            if not stop and _stray(moves, reach.followed, int(visits.argmax())) > STRAY:
                return None
            return np.r_[visits @ chances, np.einsum("s,sp,spn->n", visits, chances, reach.payoffs)]
        if solves > 2 and leak * min(leak / before, 1) ** (MAX_SOLVES - solves) > LEAK:
            # At this rate it would never be small enough.
            return None
    return None


def _chances(reach: Reach, chosen: Any) -> Floats:
    members = np.zeros((1, len(reach.encounter.rules)), dtype=np.intp)
    return reach.encounter.odds(reach.states[chosen]).of_profiles(members)[0]


def _grow(reach: Reach, visits: Floats) -> Floats:
    """Follow the states that are likely enough, and guess how often the new ones come up."""
    for _ in range(ROUNDS_PER_SOLVE):
        waiting = np.where(reach.followed, 0, visits)
        chosen = np.flatnonzero(waiting > max(LEAK / MAX_STATES, waiting.sum() * 1e-7))
        if not len(chosen) or len(reach.states) > MAX_STATES:
            break
        reach.follow(chosen)
        flow = _chances(reach, chosen) * visits[chosen, None]
        arrivals = np.bincount(reach.successors[chosen].ravel(), flow.ravel(), len(reach.states))
        visits = np.pad(visits, (0, len(arrivals) - len(visits))) + arrivals * ~reach.followed
    return visits


def _visits(moves: Any, followed: Any, stop: float, guess: Floats) -> Floats:
    """Each state's share of the rounds. NaN if play can settle in more than one place."""
    inner = np.flatnonzero(followed)
    moves = moves[inner]
    anew = stop + moves @ (~followed).astype(float)
    among = moves[:, inner] + sparse.csr_array(anew[:, None]) @ sparse.eye_array(1, len(inner))
    count, part = connected_components(among, connection="strong")
    source, target = among.nonzero()
    final = np.setdiff1d(np.arange(count), part[source[part[source] != part[target]]])
    if len(final) > 1:
        return np.full(len(followed), np.nan)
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


def _stray(moves: Any, followed: Any, home: int) -> float:
    """The chance of leaving the followed states, from the start, before reaching `home`."""
    if home == 0:
        return 0.0
    others = np.setdiff1d(np.flatnonzero(followed), home)
    system = sparse.eye_array(len(others)) - moves[others][:, others]
    return float(spsolve(system.tocsc(), moves[others] @ (~followed).astype(float))[0])
