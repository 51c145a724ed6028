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
from .steady import play_steadily
from .tally import Stretch, Tally

# From this much work, compiled loops save more than it costs to load them.
MOVES_TO_HURRY = 20_000_000
# A round's fixed cost, in moves.
ROUND_COST = 10_000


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
    hurry = worth_hurrying(engine) if compiled is None else compiled
    for played in tallied(engine, tally, hurry and not log):
        if recorder and isinstance(played, Round):
            recorder.add(played)
    return Run(engine, tally, recorder)


def worth_hurrying(engine: Engine, runs: float = 1) -> bool:
    """Whether compiled loops save time on so many runs like this."""
    moves = engine.design.expected_rounds * (2 * len(engine.wiring.edges) + ROUND_COST)
    # A sweep of revisions is compiled in any case.
    sweeps = any(getattr(dynamic, "revising", None) == "sweep" for dynamic in engine.dynamics)
    return sweeps or moves * runs >= MOVES_TO_HURRY


def tallied(engine: Engine, tally: Tally, hurry: bool) -> Iterator[Round | Stretch]:
    """Play to the end. In a `hurry`, many rounds come as one stretch wherever they can."""
    for played in engine:
        tally.add(played)
        yield played
        while hurry and not tally.links:
            left = int(engine.lengths[:, engine.match - 1].min()) - engine.round
            if left < 1:
                break
            stretch = play_steadily(engine, played, min(left, tally.rounds_alike()))
            hurry = stretch is not None
            if stretch is not None:
                tally.extend(stretch)
                yield stretch
