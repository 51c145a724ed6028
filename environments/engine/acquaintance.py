"""Who has played whom in this match."""

import numpy as np

from ...agents.assignment import Indices
from ...agents.ops import Value
from ..games.play import Ties
from .wiring import Wiring


class Acquaintance:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._met = np.empty(0, dtype=np.intp)
        self._last: Indices | None = None

    def unmet(self, ties: Ties) -> Value:
        """Per link, 1 if its two ends have yet to play each other."""
        if self._last is None or self._last is self._wiring.edges:
            return float(self._last is None)
        keys = self._wiring.keys(np.column_stack([ties.link_player, ties.partner]))
        return 1.0 - np.isin(keys, self._met)

    def grow(self, size: int) -> None:
        """Make room in a lone replicate of this size for one more player."""
        self._met = self._met + self._met // size

    def note(self, edges: Indices) -> None:
        """Take in the links on which a round was played."""
        if edges is not self._last:
            self._met, self._last = np.union1d(self._met, self._wiring.keys(edges)), edges
