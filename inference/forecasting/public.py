"""What public studies add to a forecast: their errors, and baselines where no log was fitted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rules.lab_people import LabPeople
from ...environments.logs.replay import Replay
from ..evidence import evidence_for
from ..evidence.allowances import Allowances
from ..evidence.errors import regression
from .baselines import MEAN, REGRESSION
from .conditions import CONDITION
from .errors import Forecasted
from .track_record import Error


class PublicRecord:
    """The evidence on one source in the conditions of a marked log."""

    def __init__(self, allowances: Allowances, replay: Replay) -> None:
        self._allowances, self._evidence = allowances, allowances.evidence
        self._features = self._evidence.features_by(replay, replay.log[CONDITION])

    @classmethod
    def of(cls, source: Any, replay: Replay) -> "PublicRecord | None":
        """None unless the source is `lab-people`, or a fit that started from it."""
        lab = isinstance(source, LabPeople)
        if not (lab or source.settings["borrowed"]) or not (found := evidence_for(replay.game)):
            return None
        if lab:
            return cls(Allowances(found), replay)
        return cls(Allowances.of_fit(found, source.players(), source.scored, False), replay)

    def outside(self) -> list[str]:
        designs = (design.to_dict() for _, design in self._features.iterrows())
        return list(
            dict.fromkeys(text for each in designs for text in self._evidence.outside(each))
        )

    def error(self, statistic: str, condition: int, bounds: Any) -> Error | None:
        found = self._allowances.level(statistic, self._features.loc[condition].to_dict())
        return None if found is None else Error(found.error, self._evidence.folds, *bounds)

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
