"""A scenario's track record, and how far the scenario lies from what that tested."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..agents.decisions import Fields
from ..environments.engine.dynamics import games_of
from ..runtime.errors import InputError
from ..runtime.wording import span_text
from .batches import Rehearsal
from .cautions import fitted_players
from .conditions import Condition
from .scenario import Scenario


class Tested:
    """A scenario's track record, for each of its fits that the forecast tested."""

    def __init__(
        self, scenario: Scenario, conditions: Sequence[Condition], rehearsals: Sequence[Rehearsal]
    ) -> None:
        self.files: list[Path] = []
        self.records = self._open(scenario, conditions[0].sources.fits)
        self._settings = [
            [
                {"fit": name, **row}
                for players, name in fitted_players(condition).items()
                if name in self.records
                for row in _distances(self.records[name], _settings(condition, rehearsal, players))
            ]
            for condition, rehearsal in zip(conditions, rehearsals, strict=True)
        ]
        rows = [
            {**condition.values, **row}
            for condition, own in zip(conditions, self._settings, strict=True)
            for row in own
        ]
        columns = [*scenario.vary, "fit", "setting", "value", "tested_low", "tested_high", "beyond"]
        self.distances = pd.DataFrame(rows, columns=columns).drop_duplicates(ignore_index=True)

    def varied(self, condition: int, other: int) -> bool:
        """Whether two conditions differ in a setting that the tested ones differed in."""
        return any(
            row["tested_low"] < row["tested_high"] and row not in self._settings[other]
            for row in self._settings[condition]
        )

    def outside(self) -> list[str]:
        """In words, each setting's farthest value outside the tested range."""
        rows = self.distances.query("beyond != 0").sort_values("beyond", key=abs, ascending=False)
        return [_in_words(row) for row in rows.drop_duplicates("setting").to_dict("records")]

    def _open(self, scenario: Scenario, fits: Mapping[str, Any]) -> dict[str, Any]:
        from ..inference.forecasting.folds import FEWEST_CONDITIONS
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
        if not any(record.statistics for record in records.values()):
            raise InputError(
                "The track record has too few conditions to say how wrong a forecast may be, so it "
                f"has no effect. Forecast {FEWEST_CONDITIONS} or more, or leave track_record out."
            )
        return {name: record for name, record in records.items() if record.statistics}


def _settings(condition: Condition, rehearsal: Rehearsal, players: Any) -> dict[str, list[Any]]:
    """The values that each setting takes in a condition, named as a track record names them."""
    design = condition.design
    settings: dict[str, list[Any]] = {}
    for fields in (Fields(game.setting_fields()) for game in games_of(design)):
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
