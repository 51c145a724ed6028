"""Which candidate of a recovery study describes each simulated player."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..agents.assignment import Floats, Indices, Varying
from ..agents.decisions import Decision
from ..agents.rule import Rule
from ..environments.engine.engine import Engine


@dataclass(frozen=True)
class Holders:
    """The studied players who hold one rule, and the candidate that describes them, if any."""

    players: Indices
    values: Mapping[str, Any]
    name: str
    candidate: Rule | None
    # Each player's position in their assignment, for values that vary by row.
    member: Any

    @property
    def label(self) -> str:
        return self.candidate.label if self.candidate else self.name

    def each(self, name: str) -> Floats:
        value = self.values[name]
        return value[self.players] if np.ndim(value) else np.full(len(self.players), value)

    def among(self, mask: Any) -> "Holders":
        return replace(self, players=self.players[mask[self.players]])


def find_holders(
    engine: Engine, decision: Decision, groups: Sequence[str], candidates: Sequence[Rule]
) -> Iterator[Holders]:
    roster = engine.roster
    studied = np.isin(np.array(roster.group_names)[roster.group], groups)
    for number, cohort in enumerate(roster.cohorts[decision]):
        left = studied & (roster.cohort[decision] == number)
        alike = [candidate for candidate in candidates if type(candidate) is type(cohort.rule)]
        name = cohort.rule.name
        # A namesake among the candidates is another rule, and choosing it is no success.
        name += " (no candidate)" * any(candidate.label == name for candidate in candidates)
        # The narrowest candidate that is true of a player describes them.
        for candidate in sorted(alike, key=lambda rule: len(rule.free_parameters())):
            true = left & _is_true(candidate, cohort.rule, cohort.values)
            if true.any():
                yield Holders(np.flatnonzero(true), cohort.values, name, candidate, cohort.member)
            left &= ~true
        if left.any():
            # A lone candidate of the right kind is still of interest: what does its error cost?
            nearest = alike[0] if len(alike) == 1 else None
            yield Holders(np.flatnonzero(left), cohort.values, name, nearest, cohort.member)


def _is_true(candidate: Rule, rule: Any, values: Mapping[str, Any]) -> Any:
    true: Any = all(
        getattr(candidate, option) == getattr(rule, option) for option in rule.option_names()
    )
    for name in candidate.parameters().keys() - candidate.free_parameters():
        varying = isinstance(values[name], Varying)
        true = true & (not varying and np.isclose(values[name], getattr(candidate, name)))
    return true
