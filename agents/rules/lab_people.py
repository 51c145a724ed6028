"""`lab-people`: new people of a new study, drawn from what public studies have shown."""

import json
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from ...runtime.errors import InputError, MachineError, check_known, unknown
from ..assignment import Assignment, Floats, Seats
from ..decisions import Decision
from ..parameters import Option
from ..rule import Rule

NAME, FORMAT = "lab-people", 1
FOLDER = Path(__file__).with_name("populations")


@dataclass(frozen=True, eq=False)
class Population:
    """A normal approximation to the posterior of one decision's rule.

    Each of the `parameters` is on the logit of its place from `low` to `high`. `mean` and
    `covariance` hold the typical study's value of each, and then the log of the standard deviation
    between people of each `personal` one. `between` has their standard deviations between studies.
    """

    rule: Rule
    parameters: Sequence[str]
    personal: Sequence[str]
    low: Floats
    high: Floats
    mean: Floats
    covariance: Floats
    between: Floats

    @classmethod
    def from_table(cls, table: Mapping[str, Any], make: Callable[[Any], Rule]) -> "Population":
        arrays = (np.array(table[name]) for name in _ARRAYS)
        return cls(make(table["rule"]), table["parameters"], table["personal"], *arrays)

    def to_table(self) -> dict[str, Any]:
        names = {"parameters": list(self.parameters), "personal": list(self.personal)}
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {"rule": self.rule.to_table()} | names | arrays

    @property
    def new_study(self) -> Floats:
        """The covariance of a new study's values."""
        return self.covariance + np.diag(self.between**2)

    def value(self, linear: Floats) -> Floats:
        """From the logit scale to the parameters' own units. They are on the last axis."""
        return self.low + (self.high - self.low) * expit(linear)

    def draw(self, seats: Seats, salt: int) -> dict[str, Floats]:
        """Each seat's values. Replicates with equal draw keys belong to one study."""
        keys, study = np.unique(seats.draw_keys, return_inverse=True)
        # The keys k and 1 − k give opposite studies, so evenly spaced keys average out well.
        seeds = np.round(np.abs(keys - 0.5) * 2**40).astype(int)
        streams = (np.random.default_rng([seed, salt]) for seed in seeds)
        normals = np.array([stream.normal(size=len(self.mean)) for stream in streams])
        normals[keys < 0.5] *= -1
        drawn = (self.mean + normals @ np.linalg.cholesky(self.new_study).T)[study[seats.replicate]]
        linear, log_spreads = np.split(drawn, [len(self.parameters)], axis=1)
        own = [self.parameters.index(name) for name in self.personal]
        linear[:, own] += np.exp(log_spreads) * seats.rng.normal(size=log_spreads.shape)
        return dict(zip(self.parameters, self.value(linear).T, strict=True))


_ARRAYS = ("low", "high", "mean", "covariance", "between")


class LabPeople:
    """People like those of public studies, who need no log of yours.

    `make_rule("lab-people")` gives those that come with the package, and
    `make_rule("lab-people:without=andreoni1993")` those estimated without that study.

    Parameters
    ----------
    populations : mapping
        The population of each decision, by its name.
    without : sequence of str
        What was left out of the estimates.

    Examples
    --------
    >>> model = mr.ReciprocityModel("dilemma:moves=one", graph, "lab-people", rounds=20)
    """

    name, origin = NAME, None
    _without = Option((), tuple[str, ...], doc="studies to leave out, such as li2022")

    def __init__(self, populations: Mapping[str, Population], without: Sequence[str] = ()) -> None:
        self.populations, self.without = dict(populations), tuple(without)
        # Whether these come with the package, so that `without` names studies.
        self.packaged = False
        self.label = f"{NAME}:without={'|'.join(without)}" if without else NAME

    @classmethod
    def shipped(cls, make: Callable[[Any], Rule], /, **options: Any) -> "LabPeople":
        check_known("option", options, cls.settings(), f"of {NAME}")
        named = set(cls._without.parse(options.get("without", ()), NAME))
        studies = {study for family in shipped().values() for study in family["studies"]}
        if strange := named - studies:
            raise unknown("study", min(strange), studies, f"of {NAME}")
        populations, left_out = {}, []
        for family in shipped().values():
            if (fold := fold_without(family, named)) is None:
                raise InputError(
                    f"{NAME} has no estimates without {' and '.join(sorted(named))}. Leave out "
                    "one study, of a game that has several."
                )
            left_out += fold["without"]
            for decision, table in fold["populations"].items():
                populations[decision] = Population.from_table(table, make)
        people = cls(populations, left_out)
        people.packaged = True
        return people

    @classmethod
    def settings(cls) -> dict[str, Option]:
        return {"without": cls._without}

    @property
    def rules(self) -> list[Rule]:
        return [population.rule for population in self.populations.values()]

    def serves(self, decision: Decision) -> bool:
        return decision.name in self.populations

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]:
        if not self.serves(decision):
            raise InputError(
                f"{self.label} has no studies of '{decision}', only of "
                f"{', '.join(self.populations)}. Give a rule or a fit for it."
            )
        population = self.populations[decision.name]
        values = population.draw(seats, zlib.crc32(decision.name.encode()))
        return [Assignment(population.rule.serving(decision), np.arange(len(seats)), values)]

    def __repr__(self) -> str:
        return f"<{self.label}>"


def names_lab_people(spec: Any) -> bool:
    name = spec.get("name") if isinstance(spec, Mapping) else spec
    return isinstance(spec, LabPeople) or (isinstance(name, str) and name.split(":")[0] == NAME)


@cache
def shipped() -> dict[str, dict[str, Any]]:
    """The contents of each family's file, by the family's name."""
    files = {path: json.loads(path.read_text("utf-8")) for path in sorted(FOLDER.glob("*.json"))}
    for path, contents in files.items():
        if contents["format"] != FORMAT:
            raise MachineError(
                f"{path} has format {contents['format']}, and this version reads {FORMAT}. "
                "Install mesa-reciprocity again."
            )
    return {contents["family"]: contents for contents in files.values()}


def fold_without(family: Mapping[str, Any], studies: Collection[str]) -> dict[str, Any] | None:
    """The estimates that lack the fewest studies, and lack those of these that were fitted."""
    fitted = {name for name in studies if family["studies"].get(name, {}).get("people")}
    folds = [fold for fold in family["folds"] if fitted <= set(fold["without"])]
    return min(folds, key=lambda fold: len(fold["without"]), default=None)
