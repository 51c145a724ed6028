"""Rules for choosing partners."""

from ..decisions import LINK, Fields
from ..ops import Value, where
from ..parameters import Real
from ..rule import NoState, Rule


class Linker(Rule):
    """Keep or make a link with a chance that depends on the other's reputation."""

    source = "after Rand, Arbesman and Christakis 2011"
    reconstruction = "A reputation between 0 and 1 mixes the two chances in proportion."
    decision = LINK
    keep_cooperator = Real(1.0, low=0, high=1, doc="chance of keeping a link to a cooperator")
    keep_defector = Real(0.0, low=0, high=1, doc="chance of keeping a link to a defector")
    make_cooperator = Real(1.0, low=0, high=1, doc="chance of agreeing to link to a cooperator")
    make_defector = Real(0.0, low=0, high=1, doc="chance of agreeing to link to a defector")
    # The four chances can take any value, so a lapse would only repeat them.
    lapse = 0.0

    def choose(self, state: NoState, situation: Fields) -> Value:
        good = where(situation.linked, self.keep_cooperator, self.make_cooperator)
        bad = where(situation.linked, self.keep_defector, self.make_defector)
        return bad + situation.reputation * (good - bad)
