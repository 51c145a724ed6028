"""Sets of participants that are independent of each other, to resample or leave out whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..agents.assignment import Indices
from ..environments.logs.partners import links
from ..runtime.errors import InputError, unknown
from .likelihood.arrays import distinct
from .likelihood.preparing import PERSON
from .model.formulas import NESTED
from .model.hierarchy import Hierarchy

FEW_CLUSTERS = 10


class Clusters(NamedTuple):
    # For each of the models' `people`.
    numbers: Indices
    # What they are, as in "43 sets of participants who met only each other".
    description: str
    warnings: list[str]
    notes: list[str]


def find_clusters(models: Sequence[Hierarchy], cluster: str | None, log: pd.DataFrame) -> Clusters:
    """Each participant's cluster: the people whom they met, or their value of a column.

    The models have the same people. `log` has every decision's rows, since two responders are
    linked by a proposer whom both met.
    """
    people = models[0].people[PERSON]
    scored = np.bincount(models[0].sample.person, models[0].scored) > 0
    named, met = _sets(people, log)
    warnings, notes = [], []
    if cluster in (None, "auto"):
        numbers, what = met, "sets of participants who met only each other"
        if (met != named).any():
            what += ", or sessions where the log names no partners"
        for whose, members in _lone_clusters(models, met, scored):
            # Nothing is known of how such clusters differ, so their members are all there is.
            numbers = np.where(np.isin(met, met[members]), -1 - np.arange(len(met)), numbers)
            if len(set(named[members])) == 1:
                warnings.append(f"All the participants{whose} are linked by play. {_ONE_GROUP}")
            else:
                notes.append(f"The log names no partners{whose}. {_MAYBE_ONE_GROUP}")
        if (numbers[scored] < 0).any():
            what = "clusters, of which some are single participants"
    else:
        numbers, what = _by_column(people, log, str(cluster)), f"clusters by {cluster}"
        if lone := _lone_clusters(models, numbers, scored):
            raise InputError(
                f"--cluster {cluster} puts all participants{lone[0][0]} in one cluster, from which "
                "no uncertainty can be measured. Name a column with more values, or leave it out."
            )
        if _count(scored, named, numbers) > _count(scored, named):
            (notes if cluster == "participant" else warnings).append(
                f"--cluster {cluster} parts people who played with each other, so the uncertainty "
                "may be understated. Without it, they are kept together."
            )
        if _ids_restart(people, numbers):
            notes.append(f"Values of `{cluster}` repeat across sessions, and each is one cluster.")
    if (count := _count(scored, numbers)) == scored.sum():
        what = "participants"
    if count < FEW_CLUSTERS:
        notes.append(f"The uncertainty rests on only {count} {what}, and is rough.")
    notes, warnings = (list(dict.fromkeys(texts)) for texts in (notes, warnings))
    return Clusters(pd.factorize(numbers)[0], f"{count:,} {what}", warnings, notes)


def too_few_to_resample(model: Hierarchy, numbers: Indices, interval: float) -> list[str]:
    """A warning if a population's clusters all lie on one side of the truth too often.

    No resample's estimate lies beyond those of the clusters.
    """
    scored = np.bincount(model.sample.person, model.scored) > 0
    counts = pd.Series(numbers[scored]).groupby(model.sample.population[scored]).nunique()
    if (reach := 1 - 0.5 ** (counts.min() - 1)) >= interval:
        return []
    whose = f" with {model.by} {model.populations[int(counts.idxmin())]}" if model.by else ""
    return [
        f"The participants{whose} form only {counts.min()} independent sets, so their intervals "
        f"hold the truth at most about {reach:.0%} of the time. A Bayesian fit can allow for "
        "that, with an effect for each set, as in --formula 'NAME ~ (1 | session)'."
    ]


_ONE_GROUP = (
    "So they count singly. The intervals cover chance and the differences between these people, "
    "but not how another such group would differ, which one group cannot show."
)
_MAYBE_ONE_GROUP = (
    "Participants count as independent. If they were each other's partners, the intervals do not "
    "cover how another such group would differ."
)


def _count(scored: Any, *numbers: Indices) -> int:
    return len(distinct(*(each[scored] for each in numbers))[0])


def _lone_clusters(
    models: Sequence[Hierarchy], numbers: Indices, scored: Any
) -> list[tuple[str, Any]]:
    """The populations whose several participants are one cluster: words for each, and a mask."""
    found = []
    for model in models:
        for number, name in enumerate(model.populations):
            members = scored & (model.sample.population == number)
            if members.sum() > 1 and _count(members, numbers) == 1:
                found.append((f" with {model.by} {name}" if model.by else "", members))
    return found


def _sets(people: pd.DataFrame, log: pd.DataFrame) -> tuple[Indices, Indices]:
    """The sets that named partners make; and those once unnamed partners may be anyone there."""
    rows = log[[column for column in (*PERSON, "partner") if column in log]].drop_duplicates()
    rows = rows.reset_index(drop=True)
    found = links(rows)
    met = rows[PERSON].iloc[found.row].assign(partner=found.partner.to_numpy())
    answered = log.loc[log["others"].notna() if "others" in log else [], PERSON]
    nameless = pd.MultiIndex.from_frame(answered).difference(pd.MultiIndex.from_frame(met[PERSON]))
    # A partner who has no rows may be a computer.
    everyone = pd.MultiIndex.from_frame(rows[PERSON])
    met = met[pd.MultiIndex.from_frame(met[["session", "partner"]]).isin(everyone)]
    # No id is empty, so this partner stands for the session.
    unnamed = nameless.to_frame(index=False).assign(partner="")
    return _components(people, met), _components(people, pd.concat([met, unnamed]))


def _components(people: pd.DataFrame, met: pd.DataFrame) -> Indices:
    partners = met[["session", "partner"]].set_axis(PERSON, axis=1)
    ends = pd.concat([people, met[PERSON], partners])
    node = distinct(*(ends[name].to_numpy() for name in PERSON))[1]
    one, other = node[len(people) :].reshape(2, -1)
    graph = coo_array((np.ones(len(one)), (one, other)), shape=(node.max() + 1,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][: len(people)])[0]


def _by_column(people: pd.DataFrame, log: pd.DataFrame, name: str) -> Indices:
    if name not in log:
        raise unknown("column", name, log.columns, "for --cluster")
    values = log[PERSON].assign(value=log[name]).dropna().drop_duplicates()
    values = people.merge(values, "left", on=PERSON)
    if len(several := values.participant[values.duplicated(PERSON)]):
        raise InputError(
            f"--cluster {name} needs one value for each participant, but {several.iloc[0]} has "
            "several. Leave it out, or name a column such as session."
        )
    if len(lacking := values.participant[values["value"].isna()]):
        raise InputError(
            f"`{name}` is empty for participant {lacking.iloc[0]}, who so has no cluster. Fill it "
            "in, or leave --cluster out."
        )
    within = ["session"] if name in NESTED else []
    return distinct(*(values[column].to_numpy() for column in [*within, "value"]))[1]


def _ids_restart(people: pd.DataFrame, numbers: Indices) -> bool:
    """Clusters lie within sessions or hold them whole. Anything else looks like restarting ids."""
    pairs = people.assign(number=numbers)[["session", "number"]].drop_duplicates()
    shared = pairs.duplicated("session", keep=False) & pairs.duplicated("number", keep=False)
    return bool(shared.any())
