"""The link stage: which pairs are reviewed, who is asked, and what becomes of their links."""

import numpy as np

from ...agents.assignment import Indices
from ...agents.decisions import Decision
from ...runtime.errors import InputError
from ..games import Game
from ..games.play import Play, Ties
from ..limits import MAX_LINKS
from .layout import Layout, cohort_rows
from .roster import Roster
from .wiring import Wiring


class Review:
    """Each pair comes up with the game's chance `review`.

    Of a linked pair, one end at random is asked whether to keep the link. Of any other, both are
    asked whether to make one.
    """

    def __init__(
        self, game: Game, wiring: Wiring, roster: Roster, playing: Indices, rng: np.random.Generator
    ) -> None:
        self._wiring, decision = wiring, game.decisions[-1]
        pairs = _drawn_pairs(wiring.size, playing, review_share(game), rng)
        pairs = pairs[(roster.cohort[decision][pairs] >= 0).all(axis=1)]
        linked = np.isin(wiring.keys(pairs), wiring.keys(wiring.edges))
        kept, new = rng.permuted(pairs[linked], axis=1), pairs[~linked]
        asked = np.concatenate([kept, new, new[:, ::-1]])
        answer = np.r_[np.full(len(kept), -1), np.roll(len(kept) + np.arange(new.size), len(new))]
        order = np.argsort(roster.cohort[decision][asked[:, 0]], kind="stable")
        answer = np.append(np.argsort(order), -1)[answer[order]]
        self.layout = lay_out_asked(game, roster, decision, asked[order], answer)
        self.linked = (answer < 0).astype(float)

    def rewire(self, play: Play) -> None:
        pairs = np.column_stack([play.ties.player, play.ties.partner])
        agreed, linked = play.own * play.other == 1, self.linked == 1
        if (agreed != linked).any():
            self._wiring.change(add=pairs[agreed & ~linked], remove=pairs[linked & ~agreed])


def lay_out_asked(
    game: Game, roster: Roster, decision: Decision, asked: Indices, answer: Indices
) -> Layout:
    """`answer` is the row of the other end, or −1 if they are not asked."""
    ties = Ties(asked[:, 0], len(roster.group), None, asked[:, 1], answer, answer)
    unused = np.empty(0, dtype=np.intp)
    return Layout(ties, cohort_rows(game, roster, decision, ties), unused, unused, unused)


def review_share(game: Game) -> float:
    share = getattr(game, "review", None)
    if not isinstance(share, int | float):
        raise InputError(
            f"To simulate the link stage of {game.name}, give it the setting `review`: the share "
            "of pairs that are reviewed each round."
        )
    return share


def _drawn_pairs(size: int, playing: Indices, share: float, rng: np.random.Generator) -> Indices:
    per_replicate = size * (size - 1) // 2
    total = per_replicate * len(playing)
    if total * share > MAX_LINKS:
        raise InputError(
            f"review={share:g} puts over {MAX_LINKS:,} pairs up for review in a round. Lower it, "
            "or run fewer players or replicates at a time."
        )
    drawn = np.sort(rng.choice(total, rng.binomial(total, share), replace=False, shuffle=False))
    replicate, pair = np.divmod(drawn, max(per_replicate, 1))
    # Around a circle, each pair is one player and the distance to the other.
    distance, one = np.divmod(pair, size)
    return np.column_stack([one, (one + distance + 1) % size]) + size * playing[replicate, None]
