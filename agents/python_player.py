"""Players written as ordinary Python. They can be simulated, slowly, and cannot be fitted."""

from typing import Any

import numpy as np

from .decisions import COOPERATE, Fields
from .errors import InputError, unknown
from .parameters import Option
from .rule import Chooser


class PythonPlayer(Chooser):
    """Subclass this to use any `if` and any object.

    Each memory (one per partner, or one shared) is a copy of the instance, started afresh in each
    match. The fields of `situation` and `outcome` are plain numbers.
    """

    def start(self, game: Fields, rng: np.random.Generator) -> None:
        """Set up for a match. Draw any random numbers from `rng`."""

    def choose(self, situation: Fields) -> Any:
        """The probability of yes (True and False will do), or the amount."""
        raise NotImplementedError(f"{type(self).__name__} must define choose(situation)")

    def learn(self, situation: Fields, outcome: Fields) -> None:
        """Take note of a round."""


class Axelrod(PythonPlayer):
    """Any strategy of the Axelrod library, as in `axelrod:strategy=Grudger`."""

    source = "the Axelrod library"
    reconstruction = "The strategy is told neither the payoffs nor the length of the match."
    decision = COOPERATE
    strategy = Option("TitForTat", Any, doc="a class name, or in Python a player")

    def prepare(self) -> None:
        try:
            import axelrod
        except ImportError:
            raise InputError(
                "Axelrod's strategies need its library: install the extra [axelrod]."
            ) from None
        self._actions = (axelrod.Action.D, axelrod.Action.C)
        self._blank = axelrod.Player
        self._template = self.strategy
        if isinstance(self.strategy, str):
            known = {strategy.__name__: strategy for strategy in axelrod.all_strategies}
            if self.strategy not in known:
                raise unknown("Axelrod strategy", self.strategy, known)
            self._template = known[self.strategy]()

    def start(self, game: Fields, rng: np.random.Generator) -> None:
        self._player, self._opponent = self._template.clone(), self._blank()
        self._player.set_seed(int(rng.integers(2**32)))

    def choose(self, situation: Fields) -> bool:
        return self._player.strategy(self._opponent) == self._actions[1]

    def learn(self, situation: Fields, outcome: Fields) -> None:
        own, other = self._actions[int(outcome.own)], self._actions[int(outcome.others >= 0.5)]
        self._player.update_history(own, other)
        self._opponent.update_history(other, own)
