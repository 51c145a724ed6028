"""A what-if beside a track record: wider intervals, and how far it lies from what was tested."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..agents.decisions import Fields
from ..runtime.errors import InputError
from ..runtime.wording import span_text
from .batches import Rehearsal
from .cautions import fitted_players
from .conditions import Condition
from .departures import games_of, some
from .scenario import Scenario

FORECAST = ["forecast_low", "forecast_high"]


class Tested:
    """A scenario's track record, for each of its fits that the forecast tested."""

    def __init__(
        self, scenario: Scenario, conditions: Sequence[Condition], rehearsals: Sequence[Rehearsal]
    ) -> None:
        self.keys = list(scenario.vary)
        self.conditions = {tuple(condition.values.values()): condition for condition in conditions}
        self.files: list[Path] = []
        fits = conditions[0].sources.fits
        self.records = self._open(scenario, fits)
        self.untested = [name for name in fits if name not in self.records]
        self.distances = pd.DataFrame(
            [
                {**condition.values, "fit": name, **row}
                for condition, rehearsal in zip(conditions, rehearsals, strict=True)
                for players, name in fitted_players(condition).items()
                if name in self.records
                for row in _distances(self.records[name], _settings(condition, rehearsal, players))
            ],
            columns=[*self.keys, "fit", "setting", "value", "tested_low", "tested_high", "beyond"],
        ).drop_duplicates(ignore_index=True)

    def notes(self) -> Iterator[str]:
        for name, record in self.records.items():
            if not record.statistics:
                yield (
                    f"The track record of the fit '{name}' has only {record.conditions} "
                    "conditions, too few to say how wrong a forecast may be. No interval is wider "
                    "for it. Forecast five conditions or more."
                )
        if outside := self.outside():
            yield (
                "The scenario lies outside what the track record tested, so its errors may be "
                f"larger: {some(outside, '; ')}."
            )

    def outside(self) -> list[str]:
        """In words, each setting's farthest value outside the tested range."""
        rows = self.distances.query("beyond != 0").sort_values("beyond", key=abs, ascending=False)
        return [_in_words(row) for row in rows.drop_duplicates("setting").to_dict("records")]

    def summary(self, table: pd.DataFrame, interval: float) -> pd.DataFrame:
        ends = np.full((len(table), 2), np.nan)
        for number, row in enumerate(table.to_dict("records")):
            if record := self._record(row, interval):
                numbers = (row[column] for column in ("statistic", "mean", "low", "high"))
                ends[number] = record.widened(*numbers, interval=interval)
        return table.assign(**dict(zip(FORECAST, ends.T, strict=True)))

    def contrasts(self, table: pd.DataFrame, interval: float) -> pd.DataFrame:
        """The two conditions' errors are taken to be independent."""
        margins = np.full(len(table), np.nan)
        for number, row in enumerate(table.to_dict("records")):
            both = [
                self._record(side, interval) for side in (row, row | {row["key"]: row["baseline"]})
            ]
            if all(both):
                margins[number] = np.hypot(
                    *(record.margin(row["statistic"], interval) for record in both)
                )
        mean, low, high = (
            table[column].astype(float) for column in ("mean", "separate_low", "separate_high")
        )
        return table.assign(
            forecast_low=mean - np.hypot(mean - low, margins),
            forecast_high=mean + np.hypot(high - mean, margins),
        )

    def _record(self, row: Mapping[Any, Any], interval: float) -> Any:
        """Of the records that speak of a row's players and statistic, the one that erred most."""
        condition = self.conditions[tuple(row[key] for key in self.keys)]
        held = condition.design.rules.get(row["players"])
        records = [
            self.records[name]
            for players, name in fitted_players(condition).items()
            if name in self.records and row["statistic"] in self.records[name].statistics
            if held is None or row["players"] == "all" or players in held.values()
        ]
        return max(
            records, key=lambda record: record.margin(row["statistic"], interval), default=None
        )

    def _open(self, scenario: Scenario, fits: Mapping[str, Any]) -> dict[str, Any]:
        from ..inference.forecasting.track_record import open_track_record

        named = scenario.track_record
        if isinstance(named, str | Path):
            self.files = [scenario.folder / named]
        elif not hasattr(named, "track_record"):
            raise InputError(
                f"track_record cannot be {named!r}. Give the folder of a saved forecast, in quotes."
            )
        if not fits:
            raise InputError(
                "track_record says how well a fit has forecast, and no player here comes from a "
                'fit. Drop it, or give a group rules = [{ fit = "FOLDER" }].'
            )
        records, refusals = {}, []
        for name, fit in fits.items():
            try:
                records[name] = (
                    open_track_record(self.files[0], fit) if self.files else named.track_record(fit)
                )
            except InputError as error:
                refusals.append(error)
        if not records:
            raise InputError(f"In track_record: {refusals[0]}")
        return records


def _settings(condition: Condition, rehearsal: Rehearsal, players: Any) -> dict[str, list[Any]]:
    """The values that each setting takes in a condition, named as a track record names them."""
    design = condition.design
    settings: dict[str, list[Any]] = {}
    for fields in (Fields(game.setting_fields()) for game in games_of(condition)):
        for name in fields:
            settings.setdefault(name, []).extend(np.ravel(fields[name]))
    settings |= {
        column: settings[field] for column, field in players.follows.items() if field in settings
    }
    settings |= {name: [value] for name, value in players.given.items() if name in players.follows}
    return settings | {
        "matches": [len(design.rounds)],
        "rounds": [design.expected_rounds / len(design.rounds)],
        "coplayers": list(rehearsal.coplayers.get(players.rules[0].decision.name, ())),
    }


def _distances(record: Any, settings: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    for name, tested in record.settings.dropna(axis=1, how="all").items():
        low, high = float(tested.min()), float(tested.max())
        for value in dict.fromkeys(map(float, settings.get(name, ()))):
            beyond = round(value - min(max(value, low), high), 9)
            ranges = {"tested_low": low, "tested_high": high}
            yield {"setting": name, "value": value, **ranges, "beyond": beyond}


def _in_words(row: Mapping[Any, Any]) -> str:
    low, high, beyond = (
        float(f"{row[column]:.4g}") for column in ("tested_low", "tested_high", "beyond")
    )
    side = "above" if beyond > 0 else "below"
    tested = f"the tested {span_text(low, high)}"
    return f"{row['setting']} = {row['value']:.4g} is {abs(beyond):g} {side} {tested}"
