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

    def unmet(self, ties: Ties, second_role: bool) -> Value:
        """Per link, 1 if its two ends have yet to play each other; along arrows, in these roles."""
        if self._last is None or self._last is self._wiring.edges:
            return float(self._last is None)
        ends = np.column_stack([ties.link_player, ties.partner])
        return 1.0 - np.isin(self._keys(ends[:, ::-1] if second_role else ends), self._met)

    def grow(self, size: int) -> None:
        """Make room in a lone replicate of this size for one more player."""
        self._met = self._met + self._met // size

    def note(self, edges: Indices) -> None:
        """Take in the links on which a round was played."""
        if edges is not self._last:
            self._met, self._last = np.union1d(self._met, self._keys(edges)), edges

    def _keys(self, edges: Indices) -> Indices:
        wiring = self._wiring
        if wiring.structure.directed:
            return edges[:, 0] * wiring.size + edges[:, 1] % wiring.size
        return wiring.keys(edges)
