"""How wrong a model's forecasts have been, and the intervals that allow for it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

from ...agents.assignment import Floats
from ...runtime.errors import InputError

if TYPE_CHECKING:
    from ..estimation.results import Fit

FILE, FORMAT = "forecast.json", 1
_MODEL = ("rules", "game", "formulas", "priors", "by", "method", "pooling")


class Error(NamedTuple):
    """How far forecasts of one statistic fall from the people, beyond what chance explains."""

    sd: float
    # The number of conditions that it was estimated from.
    conditions: int
    # The statistic's range.
    lowest: float
    highest: float

    @classmethod
    def of(cls, misses: Floats, chance: Floats, conditions: int, bounds: Any) -> "Error":
        """`chance` is the variance that each miss would have if the model were right."""
        excess = float(np.nanmean(misses**2 - chance))
        return cls(max(excess, 0.0) ** 0.5, conditions, *map(float, bounds))

    def margin(self, interval: float) -> float:
        return float(student.ppf((1 + interval) / 2, self.conditions)) * self.sd

    def widened(self, mean: Any, low: Any, high: Any, interval: float) -> tuple[Any, Any]:
        margin = self.margin(interval)
        wider = mean - np.hypot(mean - low, margin), mean + np.hypot(high - mean, margin)
        return (
            np.maximum(wider[0], np.minimum(low, self.lowest)),
            np.minimum(wider[1], np.maximum(high, self.highest)),
        )


@dataclass(frozen=True)
class TrackRecord:
    """One fit's errors on conditions that it had not seen, and those conditions' settings."""

    fit: str
    by: str
    conditions: int
    mae: Mapping[str, float]
    errors: Mapping[str, Error]
    settings: pd.DataFrame

    @property
    def statistics(self) -> list[str]:
        """Those whose intervals can be widened. There are none with too few conditions."""
        return list(self.errors)

    def margin(self, statistic: str, interval: float = 0.9) -> float:
        return self.errors[statistic].margin(interval)


def model_digest(fit: "Fit") -> str:
    """Equal for fits of one model to the same moves, whatever their seeds."""
    described = [fit.data_digest, *(fit.settings[name] for name in _MODEL)]
    return hashlib.sha256(json.dumps(described, sort_keys=True, default=str).encode()).hexdigest()


def record_of(written: Mapping[str, Any], fit: "Fit", source: str) -> TrackRecord:
    """From the contents of a forecast's `FILE`."""
    digest = model_digest(fit)
    for name, entry in written["fits"].items():
        if entry["model"] == digest:
            errors = {statistic: Error(**each) for statistic, each in entry["errors"].items()}
            settings = pd.DataFrame(**entry["settings"])
            return TrackRecord(
                name, written["by"], entry["conditions"], entry["mae"], errors, settings
            )
    raise InputError(
        f"{source} tested {', '.join(written['fits'])}, and {fit.label[0].lower()}{fit.label[1:]} "
        "is another model, or of another log. Run `reciprocity forecast` on this fit."
    )


def open_track_record(folder: Path | str, fit: "Fit") -> TrackRecord:
    """What a saved forecast found out about this fit."""
    file = Path(folder) / FILE
    if not file.is_file():
        raise InputError(f"{folder} has no {FILE}. Name a folder that `forecast` wrote.")
    try:
        written = json.loads(file.read_text(encoding="utf-8"))
        if written["format"] != FORMAT:
            raise InputError(
                f"{folder} has format {written['format']}, and this version reads {FORMAT}. "
                "Upgrade mesa-reciprocity."
            )
        return record_of(written, fit, str(folder))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged ({error!r}). Run the forecast again.") from None
