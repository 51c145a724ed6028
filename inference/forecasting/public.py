"""What public studies add to a forecast: their errors, and baselines where no log was fitted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rules.lab_people import LabPeople
from ...environments.logs.replay import Replay
from ..evidence import evidence_for
from ..evidence.allowances import Allowances
from ..evidence.errors import Evidence, regression
from ..evidence.families import family_of
from .baselines import MEAN, REGRESSION
from .conditions import CONDITION
from .errors import Forecasted
from .folds import Conditions
from .track_record import Error


class PublicRecord:
    """The evidence on one source in the conditions of a marked log."""

    def __init__(self, source: Any, evidence: Evidence, replay: Replay) -> None:
        self._source, self._evidence, self._condition = source, evidence, replay.log[CONDITION]
        self._features = evidence.features_by(replay, self._condition)
        # Whether it plays a default rule that rests on the studies.
        self.borrows = isinstance(source, LabPeople) or bool(source.settings["borrowed"])

    @classmethod
    def of(cls, source: Any, replay: Replay) -> "PublicRecord | None":
        """None unless there are studies of the game, and a fit is of a game like it."""
        found = evidence_for(replay.game, replay.decision.name)
        if found and (
            isinstance(source, LabPeople) or family_of(source.game, source.decision) is found.family
        ):
            return cls(source, found, replay)
        return None

    def outside(self) -> list[str]:
        designs = self._features.to_dict("records")
        return [text for design in designs for text in self._evidence.outside(design)]

    def error(
        self, statistic: str, condition: int, bounds: Any, own: Error | None, hidden: Conditions
    ) -> Error | None:
        """`own` is what the fitted log's conditions showed, and `hidden` those left out of it."""
        if own and hidden:
            return own
        source, allowances = self._source, Allowances(self._evidence)
        if not isinstance(source, LabPeople):
            rows = source.scored & (~self._condition.isin(hidden).to_numpy() if hidden else True)
            allowances = Allowances.of_fit(self._evidence, source.players(), rows, bool(own))
        found = allowances.level(statistic, self._features.loc[condition].to_dict())
        if found is None or not (self.borrows or found.error):
            return own
        if own:
            return own._replace(sd=float(np.hypot(own.sd, found.error)))
        return Error(found.error, self._evidence.folds, *bounds)

    def baselines(
        self, people: Any, statistic: str, rows: pd.DataFrame
    ) -> Iterator[tuple[str, Forecasted]]:
        """The mean of the studies' treatments, and a regression on their designs."""
        family, known = self._evidence.family, self._evidence.treatments
        if len(known):
            known = known[(known.statistic == statistic) & ~known.study.isin(people.without)]
        if known.empty:
            return
        shares, designs = known.people / known.scale, self._features
        scale = designs[unit] if (unit := family.statistics[statistic]) else 1.0
        line = regression(known[designs.columns], shares)
        for name, share in ((MEAN, shares.mean()), (REGRESSION, line(designs))):
            mean = rows[CONDITION].map(pd.Series(share, designs.index) * scale)
            whole = rows.assign(mean=mean, low=np.nan, high=np.nan, total=mean, weight=1.0)
            table = whole.groupby("value")[["people", "mean", "low", "high"]].mean()
            yield name, Forecasted(table.assign(interval=None), whole)
