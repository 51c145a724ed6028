"""Rules that ignore what happens."""

from ..decisions import ACCEPT, PROPOSE, Decision, Fields
from ..ops import Value, vector
from ..parameters import Real
from ..rule import NoState, Rule


class Random(Rule):
    """Choose every option equally often."""

    lapse = 0.0
    weighs_options = True

    def choose(self, state: NoState, situation: Fields) -> Value:
        return vector(1 / self.options, self.options)


class Coin(Rule):
    """Say yes with a fixed probability, in any yes-or-no decision."""

    chance = Real(0.5, low=0, high=1, doc="of yes")

    def serves(self, decision: Decision) -> bool:
        return decision.yes_or_no and super().serves(decision)

    def choose(self, state: NoState, situation: Fields) -> Value:
        return self.chance


class AlwaysAccept(Coin):
    """Accept every offer."""

    decision = ACCEPT
    chance = 1.0


class AlwaysReject(Coin):
    """Reject every offer."""

    decision = ACCEPT
    chance = 0.0


class AlwaysGenerous(Coin):
    """Always offer the generous division."""

    decision = PROPOSE
    chance = 1.0


class AlwaysSelfish(Coin):
    """Always offer the selfish division."""

    decision = PROPOSE
    chance = 0.0
