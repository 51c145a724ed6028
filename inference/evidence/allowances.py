"""How much error a forecast must allow for, given who plays and what is changed."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .errors import Evidence
from .features import Features, gaps, log_features

# What is known of some players' response to a kind of change.
MEASURED, IGNORED, UNTESTED = "measured", "ignored", "untested"
# No study has made the change, or the fitted log does not show whether it is one.
UNKNOWN, UNSHOWN = "unknown", "unshown"


class Allowance(NamedTuple):
    # A standard deviation, in the statistic's units.
    error: float
    # For each kind of change that is made, what is known of the response to it.
    kinds: Mapping[str, str]


class Allowances:
    """The errors of `lab-people`, or of a fit's players, by the record of the public studies.

    A default rule that rests on those studies errs as its left-out forecasts did. Any other rule
    may miss all that a change does, so it errs by as much as such changes moved people.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._default = evidence, True
        self._kinds = {feature.name: feature.kind for feature in evidence.family.features}
        # The features of the fitted matches, and the kinds of change that their range covers.
        self._logged: pd.DataFrame | None = None
        self._heeded = self._covered = set(self._kinds.values())

    @classmethod
    def of_fit(cls, evidence: Evidence, players: Any, rows: Any, tested: bool) -> Self:
        """`rows` marks the fit's rows behind the players. `tested` says that a track record has
        measured their error among the conditions of the log."""
        own, replay = cls(evidence), players.fit.replay
        logged = log_features(evidence.family, replay)
        match = replay.log.groupby(["session", "participant", "match"]).ngroup()
        logged = logged[match.isin(match[rows])[logged.index]]
        if replay.experiment.flips and "noise" in logged:
            logged = logged.assign(
                noise=pd.Series(replay.intended - replay.action)[rows].abs().mean()
            )
        read = {players.follows.get(name, name) for name in players.free_covariates}
        read |= {field for rule in players.rules for field in rule.reads().all}
        own._logged, own._default = logged, bool(players.fit.settings.get("borrowed"))
        own._heeded = {
            kind for kind, fields in evidence.family.responses.items() if read & {*fields}
        }
        own._covered = own._covered if tested else set(own._heeded)
        return own

    def level(self, statistic: str, features: Features) -> Allowance | None:
        """In one design. None if the studies have no record of the statistic."""
        if (error := self.evidence.level_error(statistic, features)) is None:
            return None
        if self._logged is None:
            return Allowance(error, {})
        start = self._logged.mean().to_dict() | {
            name: self._nearest(name, features[name])
            for name, kind in self._kinds.items()
            if kind in self._covered
        }
        unshown = {
            each.kind: UNSHOWN
            for each in self.evidence.family.features
            if each.kind and np.isnan(start[each.name]) and not np.isnan(features[each.name])
            if not (each.absent_with and self._only(*each.absent_with))
        }
        error, kinds = self.change(statistic, start, features)
        # A feature of no kind, such as the endowment, counts as far as it leaves log and studies.
        plain = [name for name, kind in self._kinds.items() if not kind]
        here, there = (
            self.evidence.error_outside(statistic, some, features)
            for some in (
                {name: features[name] for name in plain},
                {name: self._nearest(name, features[name]) for name in plain},
            )
        )
        return Allowance(float(np.hypot(error, max(here - there, 0))), unshown | dict(kinds))

    def change(self, statistic: str, first: Features, second: Features) -> Allowance:
        """In the difference between two designs."""
        errors, kinds = [], {}
        for kind in sorted(self.evidence.changes(first, second)):
            names = [name for name in self._kinds if self._kinds[name] == kind]
            start = {**second, **{name: first[name] for name in names}}
            changed = [name for name in names if gaps(first[name], second[name])]
            if kind in self._covered and all(
                self._spans(name, side[name]) for name in changed for side in (first, second)
            ):
                error: float | None = 0.0
            elif self._default and kind in self._heeded:
                error, kinds[kind] = self.evidence.change_error(statistic, start, second), MEASURED
            else:
                error = self.evidence.cost_of_ignoring(statistic, [kind], second, since=start)
                kinds[kind] = UNTESTED if kind in self._heeded else IGNORED
            if error is None:
                kinds[kind] = UNKNOWN
            errors.append(error or 0.0)
        # What only one design has, such as a point's price, may lie beyond the studies too.
        for own, other in ((first, second), (second, first)):
            alone = [name for name in self._kinds if np.isnan(other[name])]
            unseen = {name: own[name] for name in alone if not self._spans(name, own[name])}
            errors.append(self.evidence.error_outside(statistic, unseen, second))
        return Allowance(float(np.linalg.norm(errors)), kinds)

    def _only(self, name: str, value: float) -> bool:
        return self._logged is not None and bool((self._logged[name] == value).all())

    def _nearest(self, name: str, value: float) -> float:
        assert self._logged is not None
        return float(np.clip(value, self._logged[name].min(), self._logged[name].max()))

    def _spans(self, name: str, value: float) -> bool:
        """Whether the fitted log had values on both sides of this one."""
        if self._logged is None or self._logged[name].isna().all():
            return False
        return not gaps(value, self._nearest(name, value))
