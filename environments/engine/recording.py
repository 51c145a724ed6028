"""Writing what the engine plays as a log."""

from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats
from .engine import Engine
from .play import Play, Round


class LogRecorder:
    """Collects rounds. Replicates become sessions, numbered from `first_session`.

    With `probabilities`, `p_simulated` is the probability that the intended move had.
    """

    def __init__(self, engine: Engine, *, first_session: int = 1, probabilities: bool = False):
        self.engine, self.first_session, self.probabilities = engine, first_session, probabilities
        self._ids = np.array([str(label) for label in engine.design.structure.labels], dtype=object)
        self._parts: list[dict[str, Any]] = []
        self._partners: dict[str, tuple[Any, Any]] = {}
        self.rows = 0

    def add(self, played: Round) -> None:
        for decision, play in played.plays.items():
            player = play.ties.player
            part = {
                "player": player,
                "match": played.match,
                "round": played.round,
                "decision": play.game.decisions.index(decision),
                "intended": play.intended,
                "action": play.own,
                "payoff": play.outcome.payoff,
                "players": played.group[player],
            }
            if play.game.has_partners:
                part["partner"] = self._partner_ids(play)
            part |= {name: play.situation[name] for name in play.terms if name not in part}
            if play.stage.rewires:
                part["reputation"] = play.situation.reputation
            if self.probabilities:
                part["p_simulated"] = _chance_of_intended(play)
            self._parts.append({k: np.broadcast_to(it, len(player)) for k, it in part.items()})
            self.rows += len(player)

    def clear(self) -> None:
        """Let go of the rounds so far, once they are saved."""
        self._parts, self.rows = [], 0

    def table(self) -> pd.DataFrame:
        engine = self.engine
        parts = self._parts or [dict.fromkeys(_ALWAYS, np.empty(0, dtype=np.intp))]
        columns = {
            name: np.concatenate([it.get(name, np.full(len(it["player"]), np.nan)) for it in parts])
            for name in dict.fromkeys(name for part in parts for name in part)
        }
        order = np.argsort(columns["player"] // engine.size, kind="stable")
        columns = {name: values[order] for name, values in columns.items()}
        replicate, number = np.divmod(columns.pop("player"), engine.size)
        columns |= {
            "session": _texts(np.arange(engine.replicates) + self.first_session, replicate),
            "participant": _texts(self._ids, number),
            "decision": _texts(engine.game.decisions, columns["decision"]),
            "players": _texts(engine.roster.group_names, columns["players"]),
        }
        columns = engine.game.in_own_units(columns)
        first = [name for name in _FIRST if name in columns]
        return pd.DataFrame({name: columns[name] for name in first} | columns)

    def _partner_ids(self, play: Play) -> Any:
        ties, ids = self._partners.get(play.decision.name, (None, None))
        if ties is not play.ties:
            ids = self._ids[play.ties.partner % self.engine.size]
            if play.ties.row is not None:
                ids = np.array([text[:-1] for text in play.reduce(np.add, ids + "|")], dtype=object)
            self._partners[play.decision.name] = play.ties, ids
        return ids


_ALWAYS = ("player", "match", "round", "decision", "intended", "action", "payoff", "players")
_FIRST = ("session", "participant", "match", "round", "decision", "partner", "intended", "action")


def _texts(names: Any, codes: Any) -> Any:
    return pd.array([str(name) for name in names], dtype="str").take(codes)


def _chance_of_intended(play: Play) -> Floats:
    result = np.empty_like(play.intended)
    for span, chances in play.chances:
        intended = play.intended[span]
        if play.decision.yes_or_no:
            result[span] = np.where(intended == 1, chances, 1 - chances)
        else:
            chances = np.broadcast_to(chances, (len(chances), len(intended)))
            result[span] = chances[intended.astype(int), np.arange(len(intended))]
    return result
