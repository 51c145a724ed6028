"""What a log shows of how people met: for how long, and whether as strangers."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ..games.outlook import outlook
from .ties import LogTies

MATCH = ["session", "match"]
# Strangers meet again by chance, but less often than not.
MOST_KEPT = 0.5
# Some people leave a match early, and it still had one length.
FEWEST_STAYING = 0.8


class Meetings:
    """Of one decision's rows. Every array has a value for each row.

    `continuation` is the chance of another round that players were told: 0 if they knew the end,
    and NaN if we do not know.
    """

    def __init__(self, links: LogTies, decision: Decision, continuation: Any) -> None:
        self._game, self._rows = links.game, links.rows[decision]
        self.continuation = np.broadcast_to(continuation, len(self._rows))
        self._links, self._decision = links, decision
        ties = links.ties[decision]
        self._match = self._rows.groupby(MATCH, sort=False).ngroup().to_numpy()
        self._session = pd.factorize(self._rows["session"])[0]
        self._person = self._rows.groupby(["session", "participant"], sort=False).ngroup()
        # A row for each link. A person's turns are the rounds in which they have a row.
        self._row = np.repeat(np.arange(len(self._rows)), ties.links_per_row)
        self._met = pd.DataFrame(
            {
                "person": self._person.to_numpy()[self._row],
                "match": self._match[self._row],
                "turn": ties.player[self._row],
                "partner": links.link_partners(decision),
            }
        )
        self._met["turn"] = pd.factorize(self._met["turn"])[0]

    @cached_property
    def one_shot(self) -> Any:
        """Whether the session is a series of one-round matches, with changing partners."""
        if not self._game.has_partners or self._game.strangers is False:
            return np.zeros(len(self._rows), dtype=bool)
        sessions = pd.Series(self._length).groupby(self._session).transform("max") == 1
        sessions &= self._rows["match"].groupby(self._session).transform("nunique") > 1
        sessions &= ~(self.continuation > 0)
        if not sessions.any():
            return sessions.to_numpy()
        kept = self._kept(["person"], self._session[self._row])[self._session]
        return sessions.to_numpy() & ~(kept >= MOST_KEPT)

    @cached_property
    def mixed(self) -> Any:
        """Whether partners change every round."""
        game = self._game
        if not game.has_partners or game.stages[-1].rewires or game.strangers is not None:
            return np.full(len(self._rows), bool(game.strangers))
        kept = self._kept(["person", "match"], self._met["match"].to_numpy())
        return (kept[self._match] < MOST_KEPT) | self.one_shot

    @cached_property
    def change_now_and_then(self) -> bool:
        """Whether people who are no strangers go on to other partners within a match."""
        met = self._met[(self._met.partner >= 0) & ~self.mixed[self._row]]
        at_once = met.groupby(["person", "match", "turn"]).size().groupby(["person", "match"]).max()
        return bool((met.groupby(["person", "match"]).partner.nunique() > at_once).any())

    @cached_property
    def rematched(self) -> bool:
        """Whether people go on to other partners in a later match."""
        met = self._met[self._met.partner >= 0]
        in_one = met.groupby(["person", "match"]).partner.nunique().groupby("person").max()
        return bool((met.groupby("person").partner.nunique() > in_one).any())

    @cached_property
    def equally_long(self) -> bool:
        """Whether the matches had one length: in each session, or in all if some have only one."""
        lengths = pd.DataFrame({"session": self._session, "match": self._match})
        lengths = lengths.assign(person=self._person.to_numpy(), length=self._length)[~self.mixed]
        if lengths.empty:
            return True
        ends = pd.Series(self._rounds_left[~self.mixed], lengths.index)
        staying = (ends.groupby([lengths.match, lengths.person]).min() == 0).mean()
        sessions = lengths.groupby("session")
        within = sessions.length.nunique().max() == 1 and sessions.match.nunique().min() > 2
        return bool(staying >= FEWEST_STAYING and (within or lengths.length.nunique() == 1))

    @cached_property
    def places(self) -> Indices:
        """Each partner's place among one's partners, where several are met and none is known."""
        names = pd.Series(self._links.partner_ids(self._decision), dtype="str").fillna("")
        # Shorter ids first, so that numbers are in their order.
        order = pd.factorize(names.str.zfill(names.str.len().max()), sort=True)[0]
        turn = np.where(self.mixed[self._row], self._met.turn, -1)
        ranks = pd.Series(order).groupby([self._met.person, self._met.match, turn]).rank("dense")
        return ranks.to_numpy(np.intp)[self._links.ties[self._decision].first_link]

    def fields(self, end_known: bool, anonymous: bool) -> dict[str, Any]:
        """What rules see of the design. `end_known` holds where no continuation was told."""
        chance = np.nan_to_num(self.continuation, nan=0.0 if end_known else np.nan)
        seen = {
            name: lambda name=name: outlook(self.mixed, chance, self._rounds_left)[name]
            for name in ("end_known", "meetings_left", "meet_again")
        }
        clock = {"rounds_left": lambda: np.where(chance == 0, self._rounds_left, np.nan)}
        return seen | clock | {"new_partners": lambda: self._new_partners(anonymous)}

    def _new_partners(self, anonymous: bool) -> Floats:
        unmet = ~self._met.duplicated(["person", "match", "partner"]).to_numpy()
        if self._game.stage(self._decision).rewires:
            return 1.0 - self._rows["linked"].to_numpy(float)
        share = np.bincount(self._row, unmet) / np.bincount(self._row)
        return np.where(self.mixed & anonymous, 1.0, share)

    def _kept(self, span: list[str], unit: Indices) -> Floats:
        """For each unit, the share of named partners who were partners a turn earlier too."""
        met = self._met
        later = (met.turn > met.groupby(span).turn.transform("min")) & (met.partner >= 0)
        kept = met.groupby([*span, "partner"]).turn.diff() == 1
        with np.errstate(invalid="ignore"):
            return np.bincount(unit, kept & later) / np.bincount(unit, later)

    @cached_property
    def _rounds_left(self) -> Floats:
        return self._bound("max") - self._rows["round"].to_numpy(float)

    @cached_property
    def _length(self) -> Floats:
        return self._bound("max") - self._bound("min") + 1

    def _bound(self, end: str) -> Floats:
        """The match's first or last round, in any of the game's decisions."""
        rounds = [rows.groupby(MATCH)["round"].agg(end) for rows in self._links.rows.values()]
        bounds = pd.concat(rounds).groupby(MATCH).agg(end)
        return bounds.reindex(pd.MultiIndex.from_frame(self._rows[MATCH])).to_numpy(float)
