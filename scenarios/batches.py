"""Playing a batch of one condition's replicates, on whichever worker gets it."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..agents.assignment import Floats
from ..agents.rule import Rule
from ..environments.design.design import Design
from ..environments.engine.engine import Engine
from ..environments.engine.recording import LogRecorder
from ..environments.engine.running import tallied
from ..environments.engine.tally import Stretch, Tally
from ..environments.games.play import Round
from ..environments.games.stages import main_decision
from ..runtime.errors import InputError, ResultWarning
from .conditions import Condition, blaming

# A batch's bounds: moves in a round (more fall out of the cache), numbers held as state, rounds
# tallied, and log rows held for users' statistics.
BATCH_MOVES, BATCH_STATE, BATCH_ROUNDS, BATCH_LOG_ROWS = 50_000, 20_000_000, 1_000_000, 1_000_000
# With fewer replicates than this in a batch, a round's fixed cost outweighs its moves.
SIDE_BY_SIDE = 8
LOG_CHUNK_ROWS = 250_000
# Rough costs against a rule with scalar state: (time per move, numbers per state).
SCALAR, VECTOR, PYTHON = (1, 10), (30, 300), (300, 500)
DRAWN_PLAYERS = 2_500


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Collect `ResultWarning`s, which on a worker nobody would see."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultWarning)
        yield
    for warning in caught:
        if issubclass(warning.category, ResultWarning):
            notes.append(str(warning.message))
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


@dataclass(frozen=True)
class Rehearsal:
    """What one round of one replicate shows. It also brings bad input to light early."""

    # Per replicate.
    log_rows: float
    cost: float
    largest_batch: int
    # Per decision, the fewest and most co-players of a move.
    coplayers: Mapping[str, tuple[float, float]]
    most_partners: int


def rehearse(condition: Condition) -> Rehearsal:
    design = condition.design
    with blaming(condition.values):
        engine = Engine(design, seed=0)
        plays = engine.step().plays
    rules = [cohort.rule for cohorts in engine.roster.cohorts.values() for cohort in cohorts]
    time, width = max(
        (SCALAR if rule.reads().scalar else VECTOR) if isinstance(rule, Rule) else PYTHON
        for rule in rules
    )
    rounds, size = design.expected_rounds, engine.size
    moves = max(sum(len(play.own) for play in plays.values()), 1)
    links = max(sum(len(play.other) for play in plays.values()), size)
    states = links
    if design.game.tells_partners_apart:
        meetings = len(design.rounds) if design.rematch else 1
        changing = design.structure.mixed or design.rewires
        states = int(min(size**2, links * (rounds if changing else meetings)))
    # A batch seeds its replicates, so a change here changes what a stored scenario draws.
    by_moves = BATCH_MOVES / links / time**0.5
    if time < PYTHON[0]:
        by_moves = max(by_moves, min(BATCH_MOVES / links, SIDE_BY_SIDE))
    bounds = [by_moves, BATCH_STATE / states / width, BATCH_ROUNDS / rounds]
    if condition.scenario.statistics:
        bounds.append(BATCH_LOG_ROWS / moves / rounds)
    if not all(dynamic._side_by_side for dynamic in design.dynamics):
        bounds.append(1)
    coplayers = {
        decision.name: (play.coplayers.min(), play.coplayers.max())
        for decision, play in plays.items()
        if len(play.own)
    }
    batch, most = max(int(min(bounds)), 1), int(engine.wiring.degrees().max())
    if design.structure.directed:
        most = max(int(play.ties.rows_per_player.max()) for play in plays.values())
    return Rehearsal(moves * rounds, links * rounds * time, batch, coplayers, most)


class Batch(NamedTuple):
    condition: int
    first: int
    size: int


@dataclass(frozen=True)
class Job:
    """A sweep, as a function of a batch."""

    designs: Sequence[Design]
    values: Sequence[Mapping[str, Any]]
    lasts: Sequence[int | None]
    statistics: Sequence[Callable[[pd.DataFrame], Any]]
    replicates: int
    per_draw: int
    seed: int
    log: bool
    # The condition whose first replicate's network is kept for the report.
    drawn: int | None

    def __call__(self, batch: Batch) -> dict[str, Any]:
        notes: list[str] = []
        with noting(notes), blaming(self.values[batch.condition]):
            tables = self._play(batch)
        return tables | ({"warnings": np.array(notes)} if notes else {})

    def draw_keys(self, batch: Batch) -> Floats:
        """Each replicate's number for selecting a posterior draw, the same in every condition."""
        numbers = np.arange(batch.first, batch.first + batch.size) // self.per_draw
        source = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(0,)))
        stream = np.random.Generator(source.advance(int(numbers[0])))
        return stream.random(numbers[-1] - numbers[0] + 1)[numbers - numbers[0]]

    def sessions(self, batch: Batch) -> Floats:
        """Each replicate's number for its session's effects, the same in every condition."""
        source = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(2,)))
        return np.random.Generator(source.advance(batch.first)).random(batch.size)

    def _play(self, batch: Batch) -> dict[str, Any]:
        engine = Engine(
            self.designs[batch.condition],
            replicates=batch.size,
            # Not keyed by the condition, so that all conditions share their random numbers.
            seed=np.random.SeedSequence(self.seed, spawn_key=(1, batch.first)),
            draw_keys=self.draw_keys(batch),
            sessions=self.sessions(batch),
        )
        last = self.lasts[batch.condition]
        tally = Tally(engine, last, links=any(design.rewires for design in self.designs))
        session = batch.condition * self.replicates + batch.first + 1
        recorder = LogRecorder(engine, first_session=session)
        portrait = _Portrait(engine, last) if batch[:2] == (self.drawn, 0) else None
        tables: dict[str, Any] = {}
        if self.log:
            tables["players"] = self._parquet(engine.roster.table(session), batch)
        chunks = []
        logged = bool(self.log or self.statistics)
        # Loops are loaded once for the whole sweep.
        runs = len(self.designs) * self.replicates / batch.size
        for number, played in enumerate(tallied(engine, tally, logged, runs)):
            if portrait:
                portrait.add(played)
            if logged and isinstance(played, Round):
                recorder.add(played)
            if recorder.rows >= LOG_CHUNK_ROWS or (recorder.rows and engine.finished):
                chunk = recorder.table()
                recorder.clear()
                if self.statistics:
                    chunks.append(chunk)
                if self.log:
                    tables[f"log-{number:09}"] = self._parquet(chunk, batch)
        totals = tally.totals()
        if chunks:
            own = self._own_statistics(pd.concat(chunks), session, last, set(totals.statistic))
            totals = pd.concat([totals, own], ignore_index=True)
        totals["replicate"] += batch.first
        tables |= {"totals": totals, "rounds": tally.round_sums(), "absences": tally.absences()}
        return tables | (portrait.tables() if portrait else {})

    def _parquet(self, table: pd.DataFrame, batch: Batch) -> bytes:
        """Compressed at once, so that a long log takes little memory."""
        replicate = (table["session"].astype(int) - 1) % self.replicates + 1
        table = table.assign(replicate=replicate, **self.values[batch.condition])
        return table.infer_objects().to_parquet(index=False, compression="zstd")

    def _own_statistics(
        self, log: pd.DataFrame, first_session: int, last: int | None, built_in: set[str]
    ) -> pd.DataFrame:
        rows = []
        for session, own in log.groupby("session", sort=False):
            if last:
                to_go = own.groupby(["match", "round"]).ngroup(ascending=False)
                own = own[to_go.to_numpy() < last]
            names = set(built_in)
            for function in self.statistics:
                for name, value in _measure(function, own.reset_index(drop=True)).items():
                    if name in names:
                        raise InputError(f"Two statistics are called '{name}'. Rename yours.")
                    names.add(name)
                    rows.append((int(session) - first_session, "all", name, value))
        return pd.DataFrame(rows, columns=["replicate", "players", "statistic", "value"])


def _measure(function: Callable[[pd.DataFrame], Any], log: pd.DataFrame) -> dict[str, float]:
    name = getattr(function, "__name__", "statistic")
    try:
        measured = function(log)
    except Exception as error:
        raise InputError(
            f"The statistic {name} failed with {error!r}. It is given one replicate's log, with "
            f"the columns {', '.join(log)}."
        ) from error
    values = dict(measured) if isinstance(measured, Mapping) else {name: measured}
    if not all(isinstance(value, Real | np.bool_) for value in values.values()):
        raise InputError(f"The statistic {name} must return a number, or a dict of numbers.")
    return {str(key): float(value) for key, value in values.items()}


class _Portrait:
    """The first replicate's links, and each player's mean of the game's last decision."""

    def __init__(self, engine: Engine, last: int | None) -> None:
        self.engine = engine
        self.to_skip = engine.lengths[0].sum() - last if last else 0
        self.sums, self.counts = np.zeros((2, engine.size))

    def add(self, played: Round | Stretch) -> None:
        if isinstance(played, Stretch):
            self.to_skip -= played.lengths.sum()
            if self.to_skip < 0:
                self.sums += played.yes[: self.engine.size]
                self.counts += played.moves[: self.engine.size]
            return
        self.to_skip -= self.engine.playing[0]
        if self.engine.playing[0] and self.to_skip < 0:
            play, size = played.plays[main_decision(self.engine.game.stages)], self.engine.size
            first = play.ties.player < size
            self.sums += np.bincount(play.ties.player[first], play.own[first], size)
            self.counts += np.bincount(play.ties.player[first], minlength=size)

    def tables(self) -> dict[str, Any]:
        edges = self.engine.wiring.edges
        means = self.sums / np.where(self.counts > 0, self.counts, np.nan)
        roster, size = self.engine.roster, self.engine.size
        groups = np.array(roster.group_names)[roster.group[:size]]
        return {"links": edges[edges[:, 0] < size], "behaviour": means, "groups": groups}
