"""Writing what the engine plays as a log."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...agents.assignment import Floats, Indices
from ..games.play import Play, Round
from .engine import Engine

# Columns of text stay in pieces, which rounds on the same links share, if the pieces are this long.
LONG_PIECE = 2_000
TEXT = pa.large_string()


class _Movers:
    """Who moved in a stage, and toward whom. It serves for as long as that stays the same."""

    def __init__(self, play: Play, group: Indices) -> None:
        ties = play.ties
        self.decision, self.player, self.group = play.decision.name, ties.player, group[ties.player]
        self.partner = ties.partner if play.game.has_partners else None
        self.links = None if ties.row is None else np.append(ties.first_link, len(ties.row))

    def texts(self, names: dict[str, pa.Array], size: int) -> dict[str, pa.Array]:
        replicate, number = np.divmod(self.player, size)
        texts = {
            "session": names["session"].take(replicate),
            "participant": names["participant"].take(number),
            "decision": pa.repeat(pa.scalar(self.decision, TEXT), len(number)),
            "players": names["players"].take(self.group),
        }
        if self.partner is not None:
            partners = names["participant"].take(self.partner % size)
            if self.links is not None:
                lists = pa.LargeListArray.from_arrays(self.links, partners)
                partners = pc.binary_join(lists, pa.scalar("|", TEXT))
            texts["partner"] = partners
        return texts


class LogRecorder:
    """Collects rounds. Replicates become sessions, numbered from `first_session`.

    With `probabilities`, `p_simulated` is the probability that the intended move had.
    """

    def __init__(self, engine: Engine, *, first_session: int = 1, probabilities: bool = False):
        self.engine, self.first_session, self.probabilities = engine, first_session, probabilities
        self._parts: list[tuple[_Movers, dict[str, Any]]] = []
        self._movers: dict[str, tuple[Any, Any, _Movers]] = {}
        self.rows = 0

    def add(self, played: Round) -> None:
        for decision, play in played.plays.items():
            ties, group, movers = self._movers.get(decision.name, (None, None, None))
            if movers is None or ties is not play.ties or group is not played.group:
                movers = _Movers(play, played.group)
                self._movers[decision.name] = play.ties, played.group, movers
            # Moves are whole numbers, which take less memory until the table is made.
            small = np.min_scalar_type(decision.options)
            part = {
                "match": played.match,
                "round": played.round,
                "intended": play.intended.astype(small),
                "action": play.own.astype(small),
                "payoff": play.outcome.payoff,
            }
            part |= {name: play.situation[name] for name in play.terms if name not in part}
            if not self.engine.design.end_known:
                # Without it, a log of one match would pass for one with a known end.
                design = self.engine.design
                part["continuation"] = design.believed_continuation(played.match, played.round)
            if play.stage.rewires:
                part["reputation"] = play.situation.reputation
            if play.ties.weight is not None:
                part["weight"] = play.ties.strength
            if self.probabilities:
                part["p_simulated"] = _chance_of_intended(play)
            self._parts.append((movers, part))
            self.rows += len(movers.player)

    def clear(self) -> None:
        """Let go of the rounds so far, once they are saved."""
        self._parts, self.rows = [], 0

    def table(self) -> pd.DataFrame:
        engine, columns = self.engine, self._texts()
        for name in dict.fromkeys(
            [*_NUMBERS, *(column for _, part in self._parts for column in part)]
        ):
            pieces = [(part.get(name, np.nan), len(movers.player)) for movers, part in self._parts]
            if name in ("match", "round"):
                columns[name] = np.repeat(*np.array(pieces, dtype=np.intp).reshape(-1, 2).T)
            else:
                arrays = [np.broadcast_to(*piece) for piece in pieces] or [np.empty(0)]
                columns[name] = np.concatenate(arrays, dtype=float if name in _NUMBERS else None)
        if engine.replicates > 1 and self._parts:
            replicate = np.concatenate([movers.player // engine.size for movers, _ in self._parts])
            order = np.argsort(replicate, kind="stable")
            columns = {name: values.take(order) for name, values in columns.items()}
        columns = engine.game.in_own_units(columns)
        first = [name for name in _FIRST if name in columns]
        return pd.DataFrame({name: columns[name] for name in first} | columns, copy=False)

    def _texts(self) -> dict[str, Any]:
        engine = self.engine
        listed: dict[str, Any] = {
            "session": np.arange(engine.replicates) + self.first_session,
            "participant": engine.design.structure.labels,
            "players": engine.roster.group_names,
        }
        names = {key: pa.array(list(map(str, value)), TEXT) for key, value in listed.items()}
        all_movers = [movers for movers, _ in self._parts]
        texts = {movers: movers.texts(names, engine.size) for movers in dict.fromkeys(all_movers)}
        columns = {}
        for name in texts[all_movers[0]] if all_movers else (*names, "decision"):
            column = pa.chunked_array([texts[movers][name] for movers in all_movers], TEXT)
            whole = engine.replicates > 1 or self.rows < LONG_PIECE * len(all_movers)
            columns[name] = pd.array(column.combine_chunks() if whole else column, dtype="str")
        return columns


_NUMBERS = ("match", "round", "intended", "action", "payoff")
_FIRST = (
    "session",
    "participant",
    "match",
    "round",
    "decision",
    "partner",
    "intended",
    "action",
    "payoff",
    "players",
)


def _chance_of_intended(play: Play) -> Floats:
    result = np.empty_like(play.intended)
    for span, chances in play.chances:
        intended = play.intended[span]
        if play.decision.yes_or_no:
            result[span] = np.where(intended == 1, chances, 1 - chances)
        elif np.ndim(chances) == 1:
            result[span] = chances
        else:
            chances = np.broadcast_to(chances, (len(chances), len(intended)))
            result[span] = chances[intended.astype(int), np.arange(len(intended))]
    return result
