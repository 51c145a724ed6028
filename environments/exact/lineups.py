"""What `payoffs` and `payoff_matrix` share: the conditions, and the choice of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...agents.casting import Floats, Indices
from ...agents.decisions import Fields
from ...agents.errors import InputError
from ..games import Game, GameSpec, make_game
from .counted import CountedChain
from .encounter import Encounter, Family, NotExact, profiles_of, seats_of
from .finite import MAX_STATES, FiniteChain, Reach

MAX_SEATS = 16
# A count shows itself within this many rounds.
ROUNDS_TO_LOOK = 5
# Numbers held at once while solving.
CHUNK = 2_000_000


@dataclass(frozen=True)
class Conditions:
    game: Game
    # The chance that a round is the last. 0 is the long run.
    stop: float
    independent_states: bool

    @classmethod
    def checked(
        cls,
        game: GameSpec,
        noise: float | None,
        continuation: float,
        independent_states: bool,
        games: int,
        rounds: int,
    ) -> "Conditions":
        game = make_game(game)
        if noise is not None:
            if game.given.get("noise", noise) != noise:
                raise InputError(f"The noise is both {game.noise} and {noise:g}. Give it once.")
            game = game.changed(noise=noise)
        if not 0 <= continuation <= 1:
            raise InputError(f"continuation is {continuation}. Give 0 to 1, which is the long run.")
        if games < 2 or rounds < 1:
            raise InputError("A simulation needs at least 2 games and 1 round. Give more.")
        if game.solo:
            raise InputError(f"In {game.label} players meet a script, not each other. Simulate it.")
        if seats_of(game) > MAX_SEATS:
            raise InputError(f"Groups of over {MAX_SEATS} have too many outcomes. Simulate them.")
        if independent_states and not game.opening():
            raise InputError(f"{game.name} has no states to treat as independent. Leave that out.")
        return cls(game, 1 - continuation, independent_states)

    def summary(self, means: Floats) -> tuple[Floats, Floats]:
        """Each seat's payoff and mean action, from a method's means."""
        profiles = profiles_of(self.game)
        played, payoffs = means[..., : len(profiles)], means[..., len(profiles) :]
        if self.independent_states:
            seats = []
            for own, other in (profiles.T.astype(float), profiles.T[::-1].astype(float)):
                terms = Fields(self.game.carry(own[:, None], other[:, None]), "term")
                paid = self.game.payoff(self.game.decisions[0], own, other, terms)
                seats.append(((played @ (paid + np.zeros((len(own), 1)))) * played).sum(axis=-1))
            payoffs = np.stack(seats, axis=-1)
        return payoffs, played @ profiles


def chain_of(game: Game, families: Sequence[Family]) -> FiniteChain | CountedChain:
    reach = Reach(Encounter(game, families))
    reach.spread(ROUNDS_TO_LOOK)
    if not reach.closed:
        try:
            return CountedChain(reach)
        except NotExact:
            reach.spread(MAX_STATES)
            if not reach.closed:
                raise
    return FiniteChain(reach)


def chain_means(chain: FiniteChain | CountedChain, members: Indices, stop: float) -> Floats:
    step = max(CHUNK // (chain.size * (chain.size + 2 * chain.payoffs.shape[1])), 1)
    parts = [chain.means(members[at : at + step], stop) for at in range(0, len(members), step)]
    return np.concatenate(parts)


def cut_chain_means(game: Game, rules: Sequence[Any], stop: float) -> tuple[Floats | None, str]:
    # SciPy's sparse solvers are slow to import, and seldom needed.
    from . import cut

    try:
        return cut.cut_means(Encounter(game, [Family(rule) for rule in rules]), stop), cut.METHOD
    except NotExact:
        return None, cut.METHOD
