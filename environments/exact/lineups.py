"""What `payoffs` and `payoff_matrix` share: the conditions, and the choice of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Fields
from ...agents.parameters import has_flag
from ...runtime.errors import InputError, check_whole
from ..games import Game, GameSpec, make_game
from ..limits import MAX_ROUNDS
from .counted import CountedChain
from .encounter import Encounter, Family, NotExact, profiles_of, seats_of
from .finite import MAX_STATES, FiniteChain, Reach
from .lengths import TimedChain

MAX_SEATS = 16
# A count shows itself within this many rounds.
ROUNDS_TO_LOOK = 5
# Numbers held at once while solving.
CHUNK = 2_000_000
# Rounds that stand for the long run in a simulation.
HORIZON = 5000

type Chain = FiniteChain | CountedChain | TimedChain


@dataclass(frozen=True)
class Conditions:
    game: Game
    # 1 is the long run, unless there are `rounds`.
    continuation: float
    independent_states: bool
    # The rounds that are played for certain.
    rounds: int | None
    # For what must be simulated. None is the default.
    games: int | None
    horizon: int | None
    seed: int

    @classmethod
    def checked(
        cls,
        game: GameSpec,
        noise: float | None,
        continuation: float,
        independent_states: bool,
        rounds: int | None,
        games: int | None,
        horizon: int | None,
        seed: int,
    ) -> "Conditions":
        game = make_game(game)
        if noise is not None:
            if game.given.get("noise", noise) != noise:
                raise InputError(f"The noise is both {game.noise} and {noise:g}. Give it once.")
            game = game.changed(noise=noise)
        if has_flag(continuation) or not 0 <= continuation <= 1:
            raise InputError(f"continuation is {continuation}. Give 0 to 1, which is the long run.")
        told = game.given.get("continuation")
        if isinstance(told, float) and continuation not in (1, told):
            raise InputError(
                f"The continuation is both {told:g} and {continuation:g}. Give it once."
            )
        if isinstance(told, float) and not rounds:
            continuation = told
        elif told is None and (not rounds or (rounds == 1 and continuation < 1)):
            game = game.with_values(continuation=float(continuation))
        counts = ("rounds", rounds, 1), ("games", games, 2), ("horizon", horizon, 1)
        for name, count, least in counts:
            if count is not None:
                check_whole(name, count, least)
                if count > MAX_ROUNDS:
                    raise InputError(f"{name} is {count:,}. Give at most {MAX_ROUNDS:,}.")
        check_whole("seed", seed, 0)
        if horizon and (rounds or continuation < 1):
            raise InputError("horizon is for the long run, and these games end. Leave it out.")
        if rounds and continuation < 1 and rounds + 1 / (1 - continuation) > MAX_ROUNDS / 40:
            raise InputError("These games are too long to follow. Leave rounds out.")
        if independent_states not in (True, False):
            raise InputError(f"independent_states is {independent_states!r}. Give true or false.")
        if not game.has_partners:
            raise InputError(f"In {game.label} players meet a script, not each other. Simulate it.")
        if seats_of(game) > MAX_SEATS:
            raise InputError(f"Groups of over {MAX_SEATS} have too many outcomes. Simulate them.")
        if independent_states and not game.opening():
            raise InputError(f"{game.name} has no states to treat as independent. Leave that out.")
        return cls(game, continuation, independent_states, rounds, games, horizon, seed)

    @property
    def stop(self) -> float:
        return 1 - self.continuation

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


def chain_of(conditions: Conditions, families: Sequence[Family]) -> Chain:
    encounter = Encounter(conditions.game, families)
    if conditions.rounds:
        return TimedChain(encounter, conditions.rounds)
    reach = Reach(encounter)
    reach.explore(ROUNDS_TO_LOOK)
    if not reach.closed:
        try:
            return CountedChain(reach)
        except NotExact:
            reach.explore(MAX_STATES)
            if not reach.closed:
                raise
    return FiniteChain(reach)


def chain_means(chain: Chain, members: Indices, stop: float) -> Floats:
    step = max(CHUNK // (chain.size * (chain.size + 2 * chain.payoffs.shape[1])), 1)
    parts = [chain.means(members[at : at + step], stop) for at in range(0, len(members), step)]
    return np.concatenate(parts)


def truncated_chain_means(conditions: Conditions, rules: Sequence[Any]) -> Floats | None:
    # SciPy's sparse solvers are slow to import, and seldom needed.
    from .truncated import truncated_means

    if conditions.rounds:
        return None
    try:
        encounter = Encounter(conditions.game, [Family(rule) for rule in rules])
        return truncated_means(encounter, conditions.stop)
    except NotExact:
        return None
