"""Running replicates of a design in one call."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ...agents.assignment import Floats
from ...runtime.errors import InputError
from ..design.design import Design
from ..games.play import Round
from .engine import Engine, Seed
from .recording import LogRecorder
from .stretches import play_stretch
from .tally import Stretch, Tally

# From this much work, compiled loops save more than it costs to load them.
MOVES_TO_COMPILE = 20_000_000
# A round's fixed cost, in moves.
ROUND_COST = 10_000
# The cost of a move among players who are seated anew each round, in moves on fixed links.
MIXING_COST = 8


@dataclass(frozen=True)
class Run:
    """What `run` played. Each table is built when asked for."""

    engine: Engine
    tally: Tally
    recorder: LogRecorder | None

    @property
    def totals(self) -> pd.DataFrame:
        return self.tally.totals()

    @property
    def rounds(self) -> pd.DataFrame:
        return self.tally.rounds()

    @property
    def players(self) -> pd.DataFrame:
        return self.engine.roster.table()

    @property
    def log(self) -> pd.DataFrame:
        if self.recorder is None:
            raise InputError("This run kept no log. Run it with log=True.")
        return self.recorder.table()


def run(
    design: Design,
    *,
    replicates: int = 1,
    seed: Seed = None,
    last: int | None = None,
    log: bool = True,
    probabilities: bool = False,
    draw_keys: Floats | None = None,
    compiled: bool | None = None,
) -> Run:
    """Play replicates side by side, in this process. In the log, each is a session."""
    engine = Engine(
        design, replicates=replicates, seed=seed, draw_keys=draw_keys, compiled=compiled
    )
    tally = Tally(engine, last)
    recorder = LogRecorder(engine, probabilities=probabilities) if log else None
    for played in tallied(engine, tally, log):
        if recorder and isinstance(played, Round):
            recorder.add(played)
    return Run(engine, tally, recorder)


def tallied(
    engine: Engine, tally: Tally, logged: bool, runs: float = 1
) -> Iterator[Round | Stretch]:
    """Play to the end, by compiled loops if they save time on so many `runs` like this.

    Unless the rounds are `logged`, many then come as one stretch wherever they can.
    """
    in_stretches = engine.compiled
    if engine.compiled is None:
        engine.worth_compiling = MOVES_TO_COMPILE / (runs * engine.design.expected_rounds)
        # A sweep of revisions is compiled in any case.
        sweeps = any(getattr(dynamic, "revising", None) == "sweep" for dynamic in engine.dynamics)
        moves = 2 * len(engine.wiring.edges) * (MIXING_COST if engine.design.structure.mixed else 1)
        in_stretches = sweeps or moves + ROUND_COST >= engine.worth_compiling
    for played in engine:
        tally.add(played)
        yield played
        while in_stretches and not (logged or tally.links):
            left = int(engine.lengths[:, engine.match - 1].min()) - engine.round
            if left < 1:
                break
            stretch = play_stretch(engine, played, min(left, tally.rounds_alike()))
            in_stretches = stretch is not None
            if stretch is not None:
                tally.extend(stretch)
                yield stretch
