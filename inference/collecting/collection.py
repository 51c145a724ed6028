"""A family's studies, read from their files: estimate from some, and forecast others."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.rules.lab_people import LabPeople, Population
from ...environments.games import make_game
from ...runtime.errors import InputError, unknown
from ..evidence.families import FAMILIES
from ..evidence.families.family import Family, Sample, Target
from ..evidence.recognising import marks_of
from ..likelihood.filters import filter_columns
from ..likelihood.preparing import open_log, select_rows
from ..model.hierarchy import Hierarchy
from ..model.specification import Specification
from .laplace import Laplace, Mode
from .likelihood import MarginalLikelihood, Site
from .running import Runs, joined, run_sample, run_target

# The label of each row in its sample's log, which a model keeps.
LABEL = "label in the sample"


@dataclass(frozen=True)
class _Fitted:
    """One sample's rows of one decision."""

    study: str
    log: pd.DataFrame
    model: Hierarchy
    likelihood: MarginalLikelihood


class Collection:
    """The public studies of a family of games, from which `lab-people` is estimated.

    Parameters
    ----------
    family : str or Family
        Such as `"dilemma"`.
    folder : path
        Holds the studies' files.

    Examples
    --------
    >>> studies = Collection("dilemma", "data")
    >>> people = studies.people(without="study == 'li2022'")
    >>> studies.forecasts(people, only="study == 'li2022'")
    """

    def __init__(self, family: Family | str, folder: Path | str) -> None:
        if isinstance(family, str) and family not in FAMILIES:
            raise unknown("family", family, FAMILIES)
        self.family = FAMILIES[family] if isinstance(family, str) else family
        self.parts: list[tuple[str, Sample | Target]] = []
        for study in self.family.studies:
            try:
                parts = study.read(Path(folder))
            except FileNotFoundError as error:
                raise InputError(
                    f"The study {study.name} needs {error.filename}. Name the folder that holds "
                    "all of the studies' files."
                ) from None
            self.parts += [(study.name, _tidied(study.name, part)) for part in parts]
        self._modes: dict[str, Mode] = {}
        self._sites: dict[tuple[int, bytes, bytes], Site] = {}

    def people(self, without: str | None = None) -> LabPeople:
        """Estimate each default rule, without the people who have a row that this query picks.

        The query may read `study`, and any column of the logs. A log that lacks one stays whole.
        """
        populations = {}
        for decision, samples in self._fitted.items():
            levels = self.family.levels.get(decision, ())
            laplace = Laplace(samples[0].likelihood, levels, self.family.between)
            start = self._modes.get(decision, laplace.start)
            sites = [site for sample in samples for site in self._sites_of(sample, without, start)]
            if not sites:
                continue
            mode = laplace.mode(sites, start)
            if without is None or decision not in self._modes:
                self._modes[decision] = mode
            likelihood = samples[0].likelihood
            low, high = _ranges(likelihood).T
            populations[decision] = Population(
                samples[0].model.rules[0],
                list(likelihood.priors),
                likelihood.personal,
                low,
                high,
                mode.mean,
                mode.covariance,
                mode.between,
            )
        return LabPeople(populations, [without] if without else ())

    def forecasts(
        self, people: LabPeople, only: str | None = None, replicates: int = 200, seed: int = 0
    ) -> pd.DataFrame:
        """Each treatment's statistics for the real people, and for these agents running free.

        `only` is a query that picks sessions. `low` and `high` hold 90% of the replicates, and do
        not yet allow for the rule's own error.
        """
        table, agents = self.runs(people, only, replicates, seed)
        low, high = np.nanquantile(agents, [0.05, 0.95], axis=1)
        table = table.assign(mean=np.nanmean(agents, axis=1), low=low, high=high)
        front = ["study", "treatment", "statistic", "people", "mean", "low", "high"]
        return table[[*front, *(feature.name for feature in self.family.features)]]

    def runs(self, people: LabPeople, only: str | None, replicates: int, seed: int) -> Runs:
        """A replicate is one new study, the same in all treatments."""
        keys, found = (np.arange(replicates) + 0.5) / replicates, []
        for number, study, part in self._chosen(only):
            own = zlib.crc32(f"{seed} {number}".encode())
            run: Any = run_target if isinstance(part, Target) else run_sample
            table, agents = run(self.family, part, people, keys, own)
            found.append(Runs(table.assign(study=study), agents))
        if not found:
            raise InputError(f"No study has a row with {only}. Check the query.")
        return joined(found)

    def decisions_in(self, only: str) -> set[str]:
        """The decisions that agents must make to play these sessions."""
        games = (make_game(part.game) for *_, part in self._chosen(only))
        return {decision.name for game in games for decision in game.decisions}

    def described(self) -> dict[str, dict[str, Any]]:
        """Each study's credit, its number of fitted people, and the marks that identify them."""
        studies: dict[str, dict[str, Any]] = {
            study.name: {"credit": study.credit, "people": 0, "marks": {}}
            for study in self.family.studies
        }
        for decision, samples in self._fitted.items():
            for name, study in studies.items():
                models = [sample.model for sample in samples if sample.study == name]
                study["people"] = max(study["people"], sum(len(model.people) for model in models))
                study["marks"][decision] = [m for model in models for m in marks_of(model.replay)]
        return studies

    def _chosen(self, only: str | None) -> Iterator[tuple[int, str, Sample | Target]]:
        for number, (study, part) in enumerate(self.parts):
            if isinstance(part, Sample) and not part.forecast:
                continue
            if only is None:
                yield number, study, part
            elif isinstance(part, Target):
                about = {"study": [study], "treatment": part.treatment, "fold": part.fold}
                if _picked(pd.DataFrame(about), only)[0]:
                    yield number, study, part
            elif len(sessions := part.log.session[_picked(part.log, only)]):
                yield number, study, replace(part, log=part.log[part.log.session.isin(sessions)])

    @cached_property
    def _fitted(self) -> dict[str, list[_Fitted]]:
        fitted: dict[str, list[_Fitted]] = {}
        for study, sample in self.parts:
            if isinstance(sample, Target):
                continue
            log = sample.log.assign(**{LABEL: sample.log.index})
            for decision in self._decisions(sample):
                asked = Specification(self.family.rules[decision], sample.game, decision)
                model = asked.prepare(log, keep=[LABEL, "pool", "treatment"]).model
                likelihood = MarginalLikelihood(model, self.family.nodes.get(decision))
                samples = fitted.setdefault(decision, [])
                samples.append(_Fitted(study, sample.log, model, likelihood))
                if not np.allclose(_ranges(likelihood), _ranges(samples[0].likelihood)):
                    raise InputError(
                        f"The parameters of {model.labels[0]} have other ranges in {study} than in "
                        f"{samples[0].study}. Give them a `fit_over` that no log changes."
                    )
        return fitted

    def _decisions(self, sample: Sample) -> Sequence[str]:
        game: Any = sample.game
        logged = set(sample.log.get("decision", [game.decisions[0].name]))
        played = [name for name in map(str, game.decisions) if name in logged]
        return (
            [name for name in played if name in self.family.rules]
            if sample.fits is None
            else sample.fits
        )

    def _sites_of(
        self, sample: _Fitted, without: str | None, start: Mode
    ) -> Iterator[tuple[str, Site]]:
        rows, person = sample.model.replay.log, sample.model.sample.person
        kept = np.bincount(person, sample.model.scored) > 0
        if without:
            picked = pd.Series(_picked(sample.log, without), sample.log.index)[rows[LABEL]]
            kept &= np.bincount(person, picked) == 0
        people = rows[["pool", "treatment"]].groupby(person).first()[kept]
        for pool, members in people.groupby("pool"):
            chosen, weights = _weighted(members.treatment, self.family.people)
            if (key := (id(sample), chosen.tobytes(), weights.tobytes())) not in self._sites:
                self._sites[key] = Site(sample.likelihood, chosen, weights, start.of(pool))
            yield pool, self._sites[key]


def _tidied(study: str, part: Sample | Target) -> Sample | Target:
    if isinstance(part, Target):
        return part
    log = open_log(part.log.reset_index(drop=True))
    pool = f"{study} " + log["pool"].astype("str") if "pool" in log else study
    log = log.assign(study=study, pool=pool, treatment=log.treatment.astype("str"))
    return replace(part, log=log, game=make_game(part.game).for_log(log))


def _picked(log: pd.DataFrame, query: str) -> Any:
    if set(filter_columns(query)) - set(log):
        return np.zeros(len(log), dtype=bool)
    return select_rows(log, query, "the query")


def _weighted(treatments: pd.Series, most: int) -> tuple[Indices, Floats]:
    """A random sample of at most twice `most` people of each treatment, who count as `most`."""
    shuffled = treatments.sample(frac=1, random_state=0)
    chosen = shuffled.groupby(shuffled).head(2 * most).sort_index()
    sizes = chosen.groupby(chosen).transform("size").to_numpy()
    return chosen.index.to_numpy(np.intp), np.minimum(most / sizes, 1.0)


def _ranges(likelihood: MarginalLikelihood) -> Floats:
    return np.array([(prior.low, prior.high) for prior in likelihood.priors.values()], dtype=float)
