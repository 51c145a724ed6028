"""Rebuilding an experiment's design from its log, so that agents can take the people's seats."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Assignment, Floats, Indices, Seats, Varying
from ...agents.decisions import ACCEPT, DESIGN_FIELDS, Decision, Fields
from ...agents.ops import Value, one_hot
from ...agents.parameters import Real
from ...agents.rule import NoState, Rule
from ...environments.design.base import Timetable
from ...environments.design.design import Design, Group
from ...environments.engine.engine import Engine, Seed
from ...environments.games.play import Play
from ...environments.games.trust import Trust
from ...environments.games.ultimatum import FREE, Ultimatum
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError

# Terms of our own. The spaces keep them apart from a formula's columns.
ROW, MOVE, FLIP = "log row", "recorded move", "recorded flip"
# A few dropouts should not bar the check, but a design that is mostly guessed should.
MOST_LOST = 0.1

# Given the (session, participant) of each seat, the rule or fit that fills the seats.
type Seating = Callable[[list[tuple[str, str]]], Any]


class MissingDesign(InputError):
    """The log does not say enough for agents to replay it."""


class RecordedRole(Rule):
    """The other role, making the moves that the log holds whatever the agents do."""

    move = Real(0.0)

    def choose(self, state: NoState, situation: Fields) -> Value:
        return one_hot(self.move, self.options)


class _RecordedMoves:
    def __init__(self, decision: Decision) -> None:
        self.decision = decision

    def serves(self, decision: Decision) -> bool:
        return decision == self.decision

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]:
        move = Varying(lambda _, situation: situation[MOVE])
        return [Assignment(RecordedRole().serving(decision), np.arange(len(seats)), {"move": move})]


class Restaging:
    """Who met whom in each round of a log, on what terms, with all sessions side by side.

    `players` makes the replay's decision, and `others` the game's other decisions, by name. In a
    game of two roles and two decisions, the other role may instead repeat its recorded moves. Each
    move that the `design` plays has, in its situation's `ROW`, the row of `replay.log` that it
    stands for.
    """

    def __init__(
        self,
        replay: Replay,
        players: Seating,
        others: Mapping[str, Seating] | None = None,
        covariates: Iterable[str] = (),
    ) -> None:
        self._replay, self._game = replay, replay.game
        self._decision, self._other = replay.decision, replay.game.counterpart(replay.decision)
        self._role = self._game.stage(self._decision).by
        self._second = self._role != self._game.stages[0].by
        self._seatings = {self._decision.name: players, **(others or {})}
        self._recorded = self._other.name not in self._seatings
        self._require_rules()
        ties = replay.play.ties
        self._row = np.arange(len(replay.log)) if ties.row is None else ties.row
        # What a reader must know about how the design was rebuilt.
        self.notes: list[str] = []
        terms = self._terms(covariates) | self._recorded_moves() | self._recorded_flips()
        seats, me, them = self._seats()
        usable = (them >= 0) & ~pd.DataFrame(terms).drop(columns=[*covariates]).isna().any(axis=1)
        # The agents see the design just as the fit had the people see it.
        for name in (*DESIGN_FIELDS, "rounds_left"):
            terms[name] = replay.situation[name][self._row]
        holders = np.isin(np.arange(len(seats)), me), np.isin(np.arange(len(seats)), them)
        links = self._complete(me, them, usable.to_numpy(), holders[0])
        # Whether agents play each row of the log, toward all of its partners.
        self.replayed = np.bincount(links.row, minlength=len(replay.log)) == ties.links_per_row
        self._require_most(named=bool((them >= 0).any()))
        timetable, rounds = self._timetable(links, terms, seats)
        self.design = Design(self._game, timetable, self._groups(seats, holders), rounds=rounds)

    def plays(self, replicates: int, seed: Seed) -> Iterator[tuple[Indices, Indices, Play]]:
        """Round by round: each move's replicate, the row that it stands for, and their play."""
        engine = Engine(self.design, replicates=replicates, seed=seed)
        for played in engine:
            play = played.plays[self._decision]
            yield play.ties.player // engine.size, play.situation[ROW], play

    def _require_rules(self) -> None:
        game = self._game
        lacking = [name for name in map(str, game.decisions) if name not in self._seatings]
        if lacking and not (self._recorded and len(game.decisions) == 2):
            raise MissingDesign(
                f"Somebody must also decide '{lacking[0]}'. Give a fit or rule for it with "
                "--other-role."
            )

    def _terms(self, covariates: Iterable[str]) -> dict[str, Any]:
        """Per link, all that the experiment dealt, and nothing that the play carries along."""
        game, log, play = self._game, self._replay.log, self._replay.play
        dealt = set(game.term_names(game.decisions[0])) - set(game.opening())
        dealt = {name for name in dealt if name in play.terms}
        terms = {name: play.terms[name] for name in (*dealt, *game.columns().values())}
        for name in (*covariates, "match", "round"):
            terms[name] = log[name].to_numpy()[self._row]
        return terms | {ROW: self._row}

    def _recorded_moves(self) -> dict[str, Any]:
        game = self._game
        if not self._recorded:
            return {}
        if game.is_answered(self._decision):
            raise MissingDesign(
                f"The answer to another '{self._decision}' than the recorded one is unknown. Give "
                f"a fit or rule for '{self._other}' with --other-role, or a --scenario."
            )
        if np.any(self._replay.noise) or self._replay.experiment.flips:
            raise MissingDesign(
                f"Noise would change the recorded '{self._other}' moves. Give a fit or rule for "
                "them with --other-role, or a --scenario."
            )
        answered = next(iter(self._decision.stimuli), None)
        what = f"{answered.name}s" if answered else f"other role’s {self._other} moves"
        self.notes.append(f"The {what} are replayed as recorded, and do not respond to the agents.")
        return _repeating(self._replay.play)

    def _recorded_flips(self) -> dict[str, Any]:
        """Where the game names no noise and the log shows some, the same moves are flipped."""
        replay = self._replay
        flipped = np.asarray(replay.log.get(FLIP, np.abs(replay.intended - replay.action) > 0))
        if "noise" in self._game.given or not (flipped.any() or replay.experiment.flips):
            return {}
        if not self._decision.yes_or_no:
            raise MissingDesign(
                "Some amounts differ from the intended ones, which no game replays. Drop the "
                "column `intended`, or give a --scenario."
            )
        if self._other != self._decision or not flipped.any():
            # The log does not show all of the moves that were flipped, so they are drawn anew.
            self._game = self._game.changed(noise=replay.experiment.flips or flipped.mean())
            return {}
        self._game = self._game.changed(noise=f"@{FLIP}")
        self.notes.append("Noise flips the same moves for the agents as it did for the people.")
        return {FLIP: flipped[self._row].astype(float)}

    def _seats(self) -> tuple[list[tuple[str, str]], Indices, Indices]:
        """Everyone's ids, and per link the seats at its ends. −1 is a partner without a name."""
        log, partners = self._replay.log, pd.Series(self._replay.partners, dtype=object)
        session, me = (log[name].to_numpy(object)[self._row] for name in ("session", "participant"))
        if not self._game.has_partners:
            partners = pd.Series(me)
        elif self._recorded and self._game.stage(self._decision).sees:
            # A stand-in for each proposer of each responder. No id holds a |.
            partners = me + "|" + partners.fillna("")
        ends = pd.DataFrame({"session": np.tile(session, 2), "id": np.concatenate([me, partners])})
        seats = pd.MultiIndex.from_frame(ends.dropna().drop_duplicates())
        mine, theirs = np.split(seats.get_indexer(pd.MultiIndex.from_frame(ends)), 2)
        return seats.tolist(), mine, theirs

    def _complete(self, me: Indices, them: Indices, usable: Any, deciders: Any) -> pd.DataFrame:
        """The links of those meetings of which the log has all that the engine would play."""
        log = self._replay.log
        links = log[["match", "round"]].iloc[self._row].reset_index(names="row")
        if self._role:
            # An arrow from the first mover, which is played whether or not there is one back.
            first, second = (them, me) if self._second else (me, them)
            return links.assign(low=first, high=second, end=0)[usable]
        # The engine takes a link's terms from each end.
        links = links.assign(low=np.minimum(me, them), high=np.maximum(me, them), end=me > them)
        links = links.assign(ends=1 + (me != them))[usable & deciders[them]]
        meetings = links.groupby(["match", "round", "low", "high"])
        return links[meetings.row.transform("size") == links.ends]

    def _require_most(self, named: bool) -> None:
        made = ~np.isnan(self._replay.action) | ~np.isnan(self._replay.intended)
        # A forecast hides all of the moves.
        made |= not made.any()
        lost = int((made & ~self.replayed).sum())
        if lost > MOST_LOST * made.sum():
            cause = "The log does not say who met whom"
            if named:
                cause = f"For {lost:,} of {made.sum():,} moves, the log lacks the partner's side"
            raise MissingDesign(
                f"{cause}. Give it a `partner` or `group` column and the partners' rows, or "
                "describe the design in a scenario and pass it with --scenario."
            )
        if lost:
            self.notes.append(
                f"Left out for people and agents alike: {lost:,} moves whose other side is unknown."
            )

    def _timetable(
        self, links: pd.DataFrame, terms: dict[str, Any], seats: list[tuple[str, str]]
    ) -> tuple[Timetable, list[int]]:
        # The engine counts from 1 without gaps. The terms keep the log's own numbers.
        links = links.assign(
            match=links.match.rank(method="dense").astype(int),
            round=links.groupby("match")["round"].rank(method="dense").astype(int),
        )
        meetings = {}
        for when, now in links.groupby(["match", "round"]):
            edges, edge = np.unique(now[["low", "high"]].to_numpy(), axis=0, return_inverse=True)
            link, end = np.empty((len(edges), 2), dtype=np.intp), now.end.to_numpy(dtype=int)
            link[edge, 1 - end] = now.index
            link[edge, end] = now.index
            meetings[when] = edges, {name: _whole(name, term[link]) for name, term in terms.items()}
        sessions = self._replay.log["session"][self._replay.one_shot].unique()
        one_shot = pd.Series([session for session, _ in seats]).isin(sessions)
        nodes, directed = range(len(seats)), bool(self._role)
        timetable = Timetable(nodes, meetings, one_shot=one_shot, directed=directed)
        return timetable, links.groupby("match")["round"].max().tolist()

    def _groups(self, seats: list[Any], holders: Any) -> dict[str, Group]:
        deciders, answerers = holders
        own = [stage.decision for stage in self._game.stages if stage.by == self._role]
        rest = [decision for decision in self._game.decisions if decision not in own]
        roles = {
            "people": (deciders & ~(answerers & bool(rest)), own),
            "both roles": (deciders & answerers & bool(rest), own + rest),
            "other role": (~deciders & bool(rest), rest),
        }
        groups = {}
        for name, (members, decisions) in roles.items():
            nodes = np.flatnonzero(members).tolist()
            if ids := [seats[node] for node in nodes]:
                rules = [
                    self._seatings[decision.name](ids)
                    if decision.name in self._seatings
                    else _RecordedMoves(decision)
                    for decision in decisions
                ]
                # One source may make several decisions.
                groups[name] = Group(list({id(rule): rule for rule in rules}.values()), nodes=nodes)
        if not rest and not deciders.all():
            # Partners without rows have no links left, but every seat needs a rule.
            nodes = np.flatnonzero(~deciders).tolist()
            groups["absent"] = Group([_RecordedMoves(decision) for decision in own], nodes=nodes)
        return groups


def _whole(name: str, values: Floats) -> Any:
    """A move toward several partners takes the mean of real terms, and the first of whole ones."""
    return values.astype(int) if name == MOVE else values


def _repeating(play: Play) -> dict[str, Value]:
    """Per link, the move and any terms with which the other role repeats what it did in the log."""
    game = play.game
    if isinstance(game, Trust):
        return {MOVE: play.terms.sent}
    if not isinstance(game, Ultimatum):
        return {MOVE: play.other}
    if game.offers == FREE:
        return {MOVE: np.round(play.terms.offer * game.pie / 100)}
    offer, generous, selfish = (play.terms[name] for name in ACCEPT.situation)
    # An offer from no known choice set is both divisions.
    alone = ~(np.isclose(offer, generous) | np.isclose(offer, selfish))
    alone |= np.isnan(generous + selfish)
    return {
        "generous": np.where(alone, offer, generous),
        "selfish": np.where(alone, offer, selfish),
        MOVE: np.isclose(offer, generous).astype(float),
    }
