"""Replaying sessions in which people chose their partners: only the start can be taken as given."""

from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ...agents.assignment import Indices
from ...environments.design.design import Design, Group
from ...environments.engine.engine import Engine
from ...environments.games import Game
from ...environments.games.play import Play
from ...environments.logs.partners import links
from ...environments.logs.replay import Replay
from .design import MissingDesign, Seating
from .statistics import seen_in, with_history


class ChosenNetworks:
    """Each session starts on the network of its first round, and the agents change it themselves.

    `seatings` fill every seat, one for each of the game's decisions.
    """

    def __init__(self, replay: Replay, seatings: Sequence[Seating]) -> None:
        self._replay, game = replay, replay.game
        played = replay.rows_of(game.decisions[0])
        if played.empty or links(played).empty:
            raise MissingDesign(
                f"The log does not show the whole network: it needs the '{game.decisions[0]}' rows "
                "with their partners. Add them, or give a --scenario."
            )
        if "review" in replay.experiment.unknown:
            raise MissingDesign("Fit with --game and its `review`, or give a --scenario.")
        if len(seatings) != len(game.decisions):
            others = " and ".join(f"'{each}'" for each in game.decisions if each != replay.decision)
            raise MissingDesign(f"Give a fit or rule for {others} with --other-role.")
        everything = pd.concat(map(replay.rows_of, game.decisions))
        self._sessions = [
            _Session(replay, rows, played[played.session == name], seatings)
            for name, rows in everything.groupby("session")
            if (replay.log.session == name).any()
        ]
        self.replayed = np.ones(len(replay.log), dtype=bool)
        self.notes = ["Each session starts on its first network, which the agents then change."]

    def plays(
        self, count: int, seed: np.random.SeedSequence
    ) -> Iterator[tuple[Indices, Indices, Play]]:
        """Each round's play, with each move's replicate and the log's row that is most like it."""
        draw_keys = np.random.default_rng(seed).random(count)
        for session, stream in zip(self._sessions, seed.spawn(len(self._sessions)), strict=True):
            engine = Engine(session.design, replicates=count, seed=stream, draw_keys=draw_keys)
            for step, played in enumerate(engine):
                play = played.plays[self._replay.decision]
                replicate, seat = np.divmod(play.ties.player, engine.size)
                if len(seat) and (rows := session.rows[step, seat]).min() >= 0:
                    yield replicate, rows, play

    def moves(
        self, count: int, seed: np.random.SeedSequence, people: pd.DataFrame, counted: Any
    ) -> pd.DataFrame:
        """The agents' moves, laid out like `people`, which has one for each of the log's rows."""
        intended = not np.isnan(self._replay.intended).all()
        session = pd.factorize(self._replay.log.session)[0]
        parts = []
        for replicate, rows, play in self.plays(count, seed):
            ties = play.ties
            person = session[rows] * len(people) * count + ties.player
            partner = ties.partner if ties.row is None else 0
            columns = seen_in(play) | {
                "replicate": replicate,
                "person": person,
                "thread": person * ties.players + partner,
                "choice": play.intended if intended else play.own,
                "counted": counted[rows],
            }
            like = people[["match", "round", "population"]].iloc[rows]
            parts.append(like.assign(**columns))
        moves = with_history(pd.concat(parts, ignore_index=True))
        return moves[moves.pop("counted")]


class _Session:
    def __init__(
        self, replay: Replay, rows: pd.DataFrame, played: pd.DataFrame, seatings: Sequence[Seating]
    ) -> None:
        name, when = rows.session.iloc[0], ["match", "round"]
        clock = pd.MultiIndex.from_frame(rows[when].drop_duplicates().sort_values(when))
        first = played[pd.MultiIndex.from_frame(played[when]) == clock[0]]
        found = links(first)
        graph = nx.Graph()
        graph.add_nodes_from(rows.participant.unique())
        graph.add_edges_from(zip(first.participant.iloc[found.row], found.partner, strict=True))
        rules = [seating([(name, node) for node in graph]) for seating in seatings]
        lengths = clock.to_frame(index=False).groupby("match").size().tolist()
        game = _with_numbers(replay.game, played)
        game = game.changed(noise=flips) if (flips := replay.experiment.flips) else game
        self.design = Design(game, graph, Group(rules), rounds=lengths)
        # By step and seat: that person's row of the round, or else anyone's, or else −1.
        own = np.flatnonzero(replay.log.session == name)
        step = clock.get_indexer(pd.MultiIndex.from_frame(replay.log[when].iloc[own]))
        self.rows = np.full((len(clock), len(graph)), -1)
        self.rows[step] = own[:, None]
        self.rows[step, pd.Index(graph).get_indexer(replay.log.participant.iloc[own])] = own


def _with_numbers(game: Game, rows: pd.DataFrame) -> Game:
    values = {}
    for setting, column in game.columns().items():
        if rows[column].nunique() != 1:
            raise MissingDesign(
                f"`{column}` varies within session {rows.session.iloc[0]}, and agents who choose "
                "their own links cannot follow it. Give a --scenario."
            )
        values[setting] = float(rows[column].dropna().iloc[0])
    return game.changed(**values)
