"""Running replicates of a design in one call."""

from dataclasses import dataclass

import pandas as pd

from ...agents.casting import Floats
from ...agents.errors import InputError
from ..design.design import Design
from .engine import Engine, Seed
from .recording import LogRecorder
from .tally import Tally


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
    worlds: Floats | None = None,
    compiled: bool | None = None,
) -> Run:
    """Play replicates side by side, in this process. In the log, each is a session."""
    engine = Engine(design, replicates=replicates, seed=seed, worlds=worlds, compiled=compiled)
    tally = Tally(engine, last)
    recorder = LogRecorder(engine, probabilities=probabilities) if log else None
    for played in engine:
        tally.add(played)
        if recorder:
            recorder.add(played)
    return Run(engine, tally, recorder)
