"""Finding, in a log, each row's links and the rows at their other ends."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...runtime.errors import InputError
from ..games import Game
from ..games.play import Ties
from .partners import links, padded


class LogTies:
    """`game` gains the `moves` that the log shows. A partner who is not named is −1."""

    def __init__(self, rows: Mapping[Decision, pd.DataFrame], game: Game) -> None:
        self.rows, self.game = rows, game
        whole = pd.concat(rows.values(), keys=range(len(rows)))
        when = whole.groupby(["session", "match", "round"], sort=False).ngroup().to_numpy()
        self._ids = pd.Index(whole.participant.unique())
        bounds = np.cumsum([len(table) for table in rows.values()])[:-1]
        self._when = dict(zip(rows, np.split(when, bounds), strict=True))
        self._links = {decision: self._find_links(decision) for decision in rows}
        self._who, turns = {}, {}
        for decision, table in rows.items():
            self._who[decision] = self._ids.get_indexer(table.participant)
            turns[decision] = self._when[decision] * len(self._ids) + self._who[decision]
        self._turns = pd.Index(np.unique(np.concatenate(list(turns.values()))))
        self._player = {decision: self._turns.get_indexer(turns[decision]) for decision in rows}
        self._settle_moves()
        self.ties = {decision: self._ties(decision) for decision in rows}
        self.coplayers = {decision: self._coplayers(decision) for decision in rows}

    def partner_codes(self, decision: Decision) -> Indices:
        return self._links[decision][1][self.ties[decision].first_link]

    def partner_ids(self, decision: Decision) -> Any:
        return np.array([*self._ids, None], dtype=object)[self._links[decision][1]]

    def link_partners(self, decision: Decision) -> Indices:
        return self._links[decision][1]

    def lacking_rows(self) -> Indices:
        """The players whose round lacks a row that a partner's row calls for."""
        lacking = [np.empty(0, dtype=np.intp)]
        for decision, ties in self.ties.items():
            if not self.game.stage(decision).rewires:
                known = (ties.partner >= 0) & (ties.partner < ties.players)
                lacking.append(ties.partner[known & (ties.other_row < 0)])
                lacking += [
                    ties.link_player[at < 0] for sight, at in ties.sights.items() if sight.mine
                ]
        return np.concatenate(lacking)

    def previous_link(self, decision: Decision) -> Indices:
        """For each link, the same pair's link when they last met in this match, or −1."""
        row, partner = self._links[decision]
        met = self.rows[decision][["session", "participant", "match"]].iloc[row]
        met = met.assign(partner=partner, link=np.arange(len(row)))
        pairs = met.groupby(["session", "participant", "match", "partner"])
        return pairs.link.shift(fill_value=-1).to_numpy()

    def _find_links(self, decision: Decision) -> tuple[Indices, Indices]:
        """Each link's row, and its partner's number among all ids."""
        rows = self.rows[decision]
        named = rows.get("partner", pd.Series(None, rows.index, dtype="str"))
        toward_all = self._follows_game(decision) or self.game.moves_in(decision) == "one"
        if self.game.coplayers and toward_all:
            named = padded(named, self.game.coplayers)
        found = links(named.to_frame("partner")).set_index("row")
        named = rows[[]].join(found).partner.sort_index(kind="stable")
        self._ids = self._ids.union(pd.Index(named.dropna().unique()), sort=False)
        return named.index.to_numpy(), self._ids.get_indexer(named)

    def _follows_game(self, decision: Decision) -> bool:
        """Whether the game's `moves` and `memory` hold for this stage."""
        stage = self.game.stage(decision)
        return stage.moves is None and not stage.rewires

    def _settle_moves(self) -> None:
        game = self.game
        joined = {each for each, rows in self.rows.items() if len(self._links[each][0]) > len(rows)}
        several = {each for each, who in self._player.items() if len(np.unique(who)) < len(who)}
        free = {decision for decision in self.rows if self._follows_game(decision)}
        for decision in self.rows.keys() - free:
            one = game.moves_in(decision) == "one"
            if decision in (several if one else joined):
                wanted = "one row a round" if one else "a row for each `partner`"
                raise InputError(
                    f"In {game.name}, each '{decision}' is made toward "
                    f"{'all partners at once' if one else 'one partner'}. Give the log {wanted}."
                )
        tables = (self.rows[decision] for decision in free)
        shares = any("others" in rows and (rows.others % 1 > 0).any() for rows in tables)
        one_move = bool(joined & free) or (shares and "moves" not in game.given)
        per_link = bool(several & free)
        if one_move and per_link:
            raise InputError(
                "The log has both rows with several partners and several rows in a round. "
                "Write one row per partner, or one row with the ids joined by |."
            )
        shown = "one" if one_move else "per-link" if per_link else game.moves
        if shown != game.moves:
            if "moves" in game.given:
                raise InputError(f"The log shows moves={shown}. Drop moves={game.moves}.")
            self.game = game.changed(moves=shown)
        if per_link and self.game.memory == "shared" and not self.game.anonymous:
            raise InputError(
                "memory=shared needs one move a round, and the log has one per partner. "
                "Use memory=per-partner."
            )

    def _ties(self, decision: Decision) -> Ties:
        row, partner = self._links[decision]
        turn = self._when[decision][row] * len(self._ids) + partner
        player = np.where(partner < 0, -1, self._turns.get_indexer(turn))
        me, mover = self._who[decision][row], self._player[decision][row]
        sights = {}
        for sight in self.game.sights(decision):
            maker, facing = (mover, partner) if sight.mine else (player, me)
            sights[sight] = self._rows_facing(sight.decision, maker, facing)
        return Ties(
            self._player[decision],
            len(self._turns),
            row if len(row) > len(self.rows[decision]) else None,
            # One who is named but has no row that round counts as a player whose payoff is unknown.
            np.where((partner >= 0) & (player < 0), len(self._turns), player),
            self._rows_facing(self.game.counterpart(decision), player, me),
            self._rows_facing(decision, player, me),
            sights,
            self.game.stage(decision).summed,
        )

    def _rows_facing(self, decision: Decision, player: Indices, facing: Indices) -> Indices:
        """The row in which each player made this decision toward that participant."""
        if decision not in self.rows:
            return np.full(len(player), -1)
        row, partner = self._links[decision]
        width = len(self._ids) + 1
        index = pd.Index(self._player[decision][row] * width + partner + 1)
        if not index.is_unique:
            twice = self.rows[decision].iloc[row[index.duplicated()][0]]
            raise InputError(
                f"Participant {twice.participant} decides twice toward the same partner in round "
                f"{twice['round']}. Add a `session` or `match` column, or remove the duplicate."
            )
        found: Any = index.get_indexer(player * width + facing + 1)
        return np.where((player < 0) | (found < 0), -1, row[found])

    def _coplayers(self, decision: Decision) -> Floats:
        unnamed = 1 if self.game.moves_in(decision) == "per-link" else self.game.coplayers or np.nan
        named = self.ties[decision].links_per_row
        if decision == self.game.decisions[0] or self._follows_game(decision):
            self.game.check_degrees(named[self.partner_codes(decision) >= 0])
        return np.where(self.partner_codes(decision) < 0, unnamed, named).astype(float)
