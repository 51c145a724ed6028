"""What others know of a player: the mean of their last moves in this match, from 0 to 1."""

from functools import cached_property

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.ops import Value
from .play import Ties

# Of one who has not moved yet.
UNBLEMISHED = 1.0


class Reputations:
    """As they stand after some round. Nothing is computed until a rule reads them."""

    def __init__(
        self,
        recall: int,
        earlier: Floats | None = None,
        newest: tuple[Ties, Floats, Value] | None = None,
    ) -> None:
        self._recall, self._newest = recall, newest
        self._earlier = np.empty((recall, 0)) if earlier is None else earlier

    def after(self, ties: Ties, moves: Floats, largest: Value) -> "Reputations":
        """With one more round's moves, each out of `largest`."""
        waiting = self._newest
        replaced = self._recall == 1 and waiting and (waiting[0] is ties or ties.has_rows.all())
        earlier = self._earlier if replaced else self._window
        return Reputations(self._recall, earlier, (ties, moves, largest))

    def of(self, players: Indices) -> Floats:
        return np.append(self._means, UNBLEMISHED)[np.minimum(players, len(self._means))]

    @cached_property
    def _window(self) -> Floats:
        """Each player's last moves, the newest first, with NaN where there are fewer."""
        if self._newest is None:
            return self._earlier
        ties, moves, largest = self._newest
        window = np.full((self._recall, ties.players), np.nan)
        window[:, : self._earlier.shape[1]] = self._earlier
        moved = ties.has_rows
        window[1:, moved] = window[:-1, moved]
        sums = np.bincount(ties.player, moves / largest, ties.players)
        window[0, moved] = sums[moved] / ties.rows_per_player[moved]
        return window

    @cached_property
    def _means(self) -> Floats:
        counts = np.count_nonzero(~np.isnan(self._window), axis=0)
        means = np.nansum(self._window, axis=0) / np.maximum(counts, 1)
        return np.where(counts > 0, means, UNBLEMISHED)
