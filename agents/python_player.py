"""Players written as ordinary Python. They can be simulated, slowly, and cannot be fitted."""

import sys
from inspect import signature
from typing import Any

import numpy as np

from ..runtime.errors import InputError, check_known
from .configurable import spelt_value
from .decisions import COOPERATE, Fields
from .parameters import Option
from .rule import Chooser


class PythonPlayer(Chooser):
    """Subclass this to use any `if` and any object.

    Each memory (one per partner, or one shared) is a copy of the instance, started afresh in each
    match. The fields of `situation` and `outcome` are plain numbers.

    Examples
    --------
    >>> class ThreeStrikes(PythonPlayer):
    ...     decision = COOPERATE
    ...     def start(self, game, rng):
    ...         self.strikes = 0
    ...     def choose(self, situation):
    ...         return self.strikes < 3
    ...     def learn(self, situation, outcome):
    ...         self.strikes += outcome.others < 0.5
    """

    def start(self, game: Fields, rng: np.random.Generator) -> None:
        """Set up for a match. Draw any random numbers from `rng`."""

    def choose(self, situation: Fields) -> Any:
        """The probability of yes (True and False will do), or the amount."""
        raise NotImplementedError(f"{type(self).__name__} must define choose(situation)")

    def learn(self, situation: Fields, outcome: Fields) -> None:
        """Take note of a round."""


class Axelrod(PythonPlayer):
    """Any strategy of the Axelrod library, as in `axelrod:strategy=GoByMajority,memory_depth=5`."""

    source = "the Axelrod library"
    reconstruction = (
        "When a match begins, the strategy is told the noise, the payoffs of a 2 × 2 game, and the "
        "match's length if that is known."
    )
    decision = COOPERATE
    strategy = Option("TitForTat", Any, doc="a class name, or in Python a class or a player")

    def __init__(self, *, decision: Any = None, **values: Any) -> None:
        """Keys other than the rule's own are the strategy's arguments."""
        own = {key: value for key, value in values.items() if key in self.settings()}
        self._arguments = {key: _plain(value) for key, value in values.items() if key not in own}
        super().__init__(decision=decision, **own)
        self.given |= self._arguments

    def prepare(self) -> None:
        try:
            import axelrod
        except ImportError:
            raise InputError(
                "Axelrod's strategies need its library: install the extra [axelrod]."
            ) from None
        self._actions = (axelrod.Action.D, axelrod.Action.C)
        self._blank, self._game = axelrod.Player, axelrod.Game
        strategy = self.strategy
        if isinstance(strategy, str):
            known = {name: kind for name, kind in vars(axelrod).items() if is_axelrod(kind)}
            known.pop("Player", None)
            known |= {strategy.__name__: strategy for strategy in axelrod.all_strategies}
            check_known("Axelrod strategy", [strategy], known)
            strategy = known[strategy]
        elif not is_axelrod(strategy):
            raise InputError(f"{strategy!r} is no Axelrod strategy. Give a name, class or player.")
        elif isinstance(strategy, type) and vars(axelrod).get(strategy.__name__) is strategy:
            self.given["strategy"] = strategy.__name__
        self._template = self._made(strategy)

    def _made(self, strategy: Any) -> Any:
        if not isinstance(strategy, type):
            if key := min(self._arguments, default=None):
                raise InputError(f"{strategy} is made already. Give {key} when you make it.")
            return strategy.clone()
        takes = list(signature(strategy.__init__).parameters)[1:]  # type: ignore[misc]
        check_known("parameter", self._arguments, takes, f"of {strategy.__name__}")
        try:
            return strategy(**self._arguments)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"{strategy.__name__} refuses {self._arguments}: {error}") from None

    def start(self, game: Fields, rng: np.random.Generator) -> None:
        self._player, self._opponent = self._template.clone(), self._blank()
        self._player.set_seed(int(rng.integers(2**32)))
        payoffs = [game[letter] for letter in "RSTP" if letter in game]
        self._player.set_match_attributes(
            # As Axelrod's own matches say that the end is unknown.
            length=int(game.rounds_left) + 1 if "rounds_left" in game else float("inf"),
            game=self._game(*payoffs) if len(payoffs) == 4 else None,
            noise=game.noise,
        )

    def choose(self, situation: Fields) -> bool:
        return self._player.strategy(self._opponent) == self._actions[1]

    def learn(self, situation: Fields, outcome: Fields) -> None:
        own, other = self._actions[int(outcome.own)], self._actions[int(outcome.others >= 0.5)]
        self._player.update_history(own, other)
        self._opponent.update_history(other, own)


def is_axelrod(thing: Any) -> bool:
    """Whether it is a player of the Axelrod library, or a class of them."""
    kind, library = thing if isinstance(thing, type) else type(thing), sys.modules.get("axelrod")
    return library is not None and issubclass(kind, library.Player)


def _plain(value: Any) -> Any:
    if isinstance(value, str) and "|" in value:
        return tuple(map(spelt_value, value.split("|")))
    return spelt_value(value)
