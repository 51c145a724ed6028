"""How a model is to be estimated."""

import secrets
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ...runtime.errors import InputError, check_interval, unknown
from ..posterior.record import Groups

METHODS = ("bayes", "ml")
SAMPLERS = ("gibbs", "nuts")
DEFAULTS = {
    "draws": 1000,
    "tune": 500,
    "chains": 4,
    "target_accept": 0.85,
    "starts": 10,
    "bootstrap": 200,
}
LEAST = {"draws": 10, "tune": 10, "chains": 1, "starts": 1, "bootstrap": 0, "seed": 0, "cores": 1}
# The settings that each way of estimating reads.
READS = {
    "gibbs": ("sampler", "draws", "tune", "chains"),
    "nuts": ("sampler", "draws", "tune", "chains", "target_accept"),
    "ml": ("starts", "bootstrap", "cluster"),
    "prior": ("draws",),
}
OPTIONAL = tuple(dict.fromkeys(name for names in READS.values() for name in names))


class Estimates(NamedTuple):
    """What a way of estimating gives."""

    groups: Groups
    diagnostics: dict[str, Any]
    warnings: list[str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Method:
    """The arguments of `fit` that say how to estimate. None stands for one that was not given."""

    method: str = "bayes"
    sampler: str | None = None
    prior_only: bool = False
    draws: int | None = None
    tune: int | None = None
    chains: int | None = None
    target_accept: float | None = None
    starts: int | None = None
    bootstrap: int | None = None
    cluster: str | None = None
    interval: float = 0.9
    seed: int | None = None
    cores: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.sampler not in (None, *SAMPLERS):
            raise unknown("sampler", self.sampler, SAMPLERS)
        for name, least in LEAST.items():
            size = getattr(self, name)
            if size is not None and (type(size) is bool or not _is_whole(size) or size < least):
                raise InputError(f"{name} is {size}. Give a whole number from {least}.")
        if self.target_accept is not None and not 0.5 <= self.target_accept < 1:
            raise InputError(
                f"target_accept is {self.target_accept}. Give 0.5 or more, and less than 1."
            )
        check_interval(self.interval)
        if self.method == "ml" and self.prior_only:
            raise InputError("--method ml has no priors to draw from. Use --method bayes.")
        if self.cluster is not None and self.method != "ml":
            raise InputError(
                "--cluster says what the bootstrap of --method ml resamples. In a Bayesian fit, "
                "give the clusters an effect instead, as in --formula 'NAME ~ (1 | session)'."
            )
        if self.cluster and self.bootstrap == 0:
            raise InputError("--cluster has no effect with --bootstrap 0. Drop one of the two.")
        if self.sampler == "gibbs" or self.way not in SAMPLERS:
            self.check_unread()

    @property
    def way(self) -> str:
        """A key of `READS`."""
        if self.method == "ml" or self.prior_only:
            return "prior" if self.prior_only else "ml"
        return self.sampler or "gibbs"

    def check_unread(self) -> None:
        """Refuse the settings that were given, and that this way does not read."""
        ways = {"ml": "--method ml", "prior": "--prior-only"}
        # A bootstrap of 0 is what the other ways do anyway.
        given = (name for name in OPTIONAL if getattr(self, name))
        if name := next((name for name in given if name not in READS[self.way]), None):
            reader = next(way for way, names in READS.items() if name in names)
            needed = {"ml": ways["ml"], "nuts": "--sampler nuts"}.get(reader, "a Bayesian fit")
            raise InputError(
                f"--{name.replace('_', '-')} has no effect with "
                f"{ways.get(self.way, f'the sampler {self.way}')}. It belongs to {needed}: ask for "
                "that, or leave it out."
            )

    def bar(self, unit: str) -> tqdm:
        # A batch job's log gets a line now and then.
        pause = 0.5 if sys.stderr.isatty() else 5
        return tqdm(desc="Compiling", unit=unit, mininterval=pause, disable=not self.progress)

    def settings(self) -> dict[str, Any]:
        """What a fit records: every value, with the defaults and a seed filled in."""
        given = {
            name: int(value) if _is_whole(value) and name in LEAST else value
            for name, value in asdict(self).items()
            if value is not None and name not in ("cores", "progress")
        }
        filled = {"seed": secrets.randbelow(2**32), "cluster": None, **DEFAULTS} | given
        sampler = self.way if self.way in SAMPLERS else None
        return filled | {
            "sampler": sampler,
            "until_converged": sampler == "gibbs" and not self.draws,
        }

    @staticmethod
    def arguments(settings: dict[str, Any], changed: dict[str, Any]) -> dict[str, Any]:
        """The arguments that repeat a fit with these settings, but for the changed ones."""
        kept = {name: settings[name] for name in ("method", "prior_only", "interval", "seed")}
        before = Method(settings["method"], settings["sampler"], settings["prior_only"]).way
        choice = {name: (kept | changed)[name] for name in ("method", "prior_only")}
        after = Method(**choice).way
        after = (
            (changed.get("sampler") or settings["sampler"] or after) if after in SAMPLERS else after
        )
        shared = set(READS[before]) & set(READS[after])
        shared -= {"sampler", *(["draws"] if settings["until_converged"] else [])}
        kept["sampler"] = after if after in SAMPLERS else None
        return kept | {name: settings[name] for name in shared} | changed


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer)
