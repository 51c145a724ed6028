"""What one rule earns against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.rules.registry import as_source
from ...runtime.errors import InputError, check_whole
from ..design.design import by_decision
from ..games import Game, GameSpec
from .encounter import Family, NotExact, profiles_of, seats_of
from .lineups import Conditions, chain_of, truncated_chain_means
from .simulated import simulate

GAMES = 400

type Pair = tuple[float, float]


@dataclass(frozen=True)
class Payoffs:
    """Means per round. Each pair holds the first rule's value, then the second's."""

    rules: tuple[str, str]
    payoff: Pair
    # The mean action, where that is not a yes or a no.
    cooperation: Pair
    # How often each combination of carried-out moves comes up, such as "CD".
    outcomes: Mapping[str, float]
    exact: bool
    method: str
    # Standard errors: 0 when exact.
    payoff_se: Pair = (0.0, 0.0)
    cooperation_se: Pair = (0.0, 0.0)

    def table(self) -> pd.DataFrame:
        names = ["payoff", "cooperation"] + ([] if self.exact else ["payoff_se", "cooperation_se"])
        return pd.DataFrame({"rule": self.rules} | {name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        commonest = sorted(self.outcomes, key=self.outcomes.__getitem__)[-16:]
        outcomes = ", ".join(
            f"{moves} {share:.6f}" for moves, share in self.outcomes.items() if moves in commonest
        )
        table = self.table().to_string(index=False, float_format="{:.6f}".format)
        return f"{table}\nOutcomes: {outcomes}\n{self.method}"


def payoffs(
    first: Any,
    second: Any,
    *,
    game: GameSpec = "dilemma",
    noise: float | None = None,
    continuation: float = 1.0,
    copies: int = 1,
    independent_states: bool = False,
    games: int | None = None,
    rounds: int | None = None,
    horizon: int | None = None,
    seed: int = 1,
) -> Payoffs:
    """The payoffs per round of two rules: exact wherever they can be, and otherwise simulated.

    Parameters
    ----------
    first, second : str, dict, Rule or Fit
    game : str, dict or Game
    noise : float, optional
        The chance that a move is flipped.
    continuation, rounds : float and int, optional
        A game lasts `rounds`, and then goes on with the chance `continuation` if that is below 1.
        By default it is endless.
    copies : int
        In a game for groups, how many members follow the first rule.
    independent_states : bool
        Take a stochastic game's state to be independent of the moves made in it, as Li et al. did.
    games, horizon, seed : int, optional
        Where no exact answer exists: how many games to simulate (400), and the rounds that stand
        for an endless one (5,000).

    Returns
    -------
    Payoffs

    Examples
    --------
    >>> payoffs("tft", "alld", rounds=10).payoff
    (0.9, 1.4)
    """
    conditions = Conditions.checked(
        game, noise, continuation, independent_states, rounds, games, horizon, seed
    )
    check_whole("copies", copies, 1)
    game, seats = conditions.game, seats_of(conditions.game)
    if copies >= seats:
        cure = f"Give at most {seats - 1} copies." if seats > 2 else "Leave copies out."
        raise InputError(f"{game.name} is for {seats} players. {cure}")
    rules = [as_player(side, game) for side in (first, second)]
    lineup = (np.arange(seats) >= copies).astype(np.intp)
    try:
        means, how = _solved(conditions, [rules[side] for side in lineup])
        samples, method = means[None], f"Exact, from {how}."
    except NotExact as reason:
        samples, how = simulate(conditions, rules, lineup[None], games or GAMES)
        samples, method = samples[:, 0], f"Simulated, because {reason}: {how}, seed {seed}."
    sides = np.eye(2)[lineup] / (copies, seats - copies)
    payoff, cooperation = (summary @ sides for summary in conditions.summary(samples))
    exact = len(samples) == 1
    errors = [
        measure.std(axis=0, ddof=1) / len(measure) ** 0.5
        for measure in (payoff, cooperation)
        if not exact
    ]
    return Payoffs(
        (label_of(rules[0]), label_of(rules[1])),
        _pair(payoff.mean(axis=0)),
        _pair(cooperation.mean(axis=0)),
        _outcomes(game, samples.mean(axis=0)),
        exact,
        method,
        *map(_pair, errors),
    )


def as_player(spec: Any, game: Game) -> Any:
    """A rule or a fit, once it is known to play this game."""
    player = as_source(spec)
    if len(by_decision(player, game)) > 1:
        raise InputError(
            f"{label_of(player)} could take either role in {game.name}. Name one, as in "
            f"decision={game.decisions[0]}."
        )
    return player


def label_of(player: Any) -> str:
    return getattr(player, "label", "fit")


def _solved(conditions: Conditions, rules: Sequence[Any]) -> tuple[Floats, str]:
    try:
        chain = chain_of(conditions, [Family(rule) for rule in rules])
    except NotExact:
        if (truncated := truncated_chain_means(conditions, rules)) is None:
            raise
        return truncated, "a Markov chain, without the states reached in under 1e-11 of the rounds"
    means = chain.means(np.zeros((1, len(rules)), dtype=np.intp), conditions.stop)[0]
    if np.isnan(means).any():
        raise NotExact("a count wanders both ways, and no single game settles")
    return means, chain.method


def _pair(values: Floats) -> Pair:
    return float(values[0]), float(values[1])


def _outcomes(game: Game, means: Floats) -> dict[str, float]:
    cooperating = game.decisions[0].name == "cooperate"
    outcomes = {}
    for moves, mean in zip(profiles_of(game), means, strict=False):
        if cooperating:
            outcomes["".join("DC"[move] for move in moves)] = float(mean)
        elif mean > 0:
            outcomes["/".join(map(str, moves))] = float(mean)
    return dict(reversed(outcomes.items()))
