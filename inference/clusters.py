"""Sets of participants that are independent of each other, to resample or leave out whole."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..agents.assignment import Indices
from ..environments.logs.partners import ABSENT, links
from ..runtime.errors import InputError, unknown
from .likelihood.arrays import distinct
from .likelihood.preparing import PERSON
from .model.formulas import NESTED
from .model.hierarchy import Hierarchy

FEW_CLUSTERS = 20


class Clusters(NamedTuple):
    # For each of the model's `people`.
    numbers: Indices
    doubts: list[str]


def find_clusters(model: Hierarchy, cluster: str | None, log: pd.DataFrame) -> Clusters:
    """Each participant's cluster: themselves, their value of a column, or with `auto`, their set.

    A set is the people who met only each other, or the session where partners are not named.
    `log` has every decision's rows, since two responders are linked by a proposer whom both met.
    """
    people = model.people[PERSON]
    scored = np.bincount(model.sample.person, model.scored) > 0
    if cluster == "auto":
        numbers = _sets(people, log, surely=False)
    elif cluster is None:
        numbers = np.arange(len(people))
    else:
        numbers = _by_column(people, log, cluster)
    doubts = []
    if cluster not in ("auto", "participant"):
        met = _sets(people, log, surely=True)[scored]
        if len(distinct(met, numbers[scored])[0]) > len(np.unique(met)):
            doubts.append(_parted(cluster, len(np.unique(met)), int(scored.sum())))
    if cluster is not None:
        doubts += _repeated_ids(people, numbers, cluster)
        doubts += _too_few(model, numbers, scored, cluster)
    return Clusters(numbers, doubts)


def _sets(people: pd.DataFrame, log: pd.DataFrame, surely: bool) -> Indices:
    """With `surely`, only those are joined whom the log shows to have played with other people."""
    rows = log[[column for column in (*PERSON, "partner") if column in log]].drop_duplicates()
    rows = rows.reset_index(drop=True)
    found = links(rows)
    met = rows[PERSON].iloc[found.row].assign(partner=found.partner.to_numpy())
    met = met[~met.partner.str.startswith(ABSENT)]
    everyone = pd.MultiIndex.from_frame(rows[PERSON].drop_duplicates())
    nameless = everyone.difference(pd.MultiIndex.from_frame(met[PERSON])).to_frame(index=False)
    if surely:
        # A partner who has no rows may be a computer.
        met = met[pd.MultiIndex.from_frame(met[["session", "partner"]]).isin(everyone)]
    if not surely or ("others" in log and log["others"].notna().any()):
        # No id is empty, so this partner stands for the session.
        met = pd.concat([met, nameless.assign(partner="")])
    partners = met[["session", "partner"]].set_axis(PERSON, axis=1)
    ends = pd.concat([people, met[PERSON], partners])
    node = distinct(*(ends[name].to_numpy() for name in PERSON))[1]
    one, other = node[len(people) :].reshape(2, -1)
    graph = coo_array((np.ones(len(one)), (one, other)), shape=(node.max() + 1,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][: len(people)])[0]


def _by_column(people: pd.DataFrame, log: pd.DataFrame, name: str) -> Indices:
    if name not in log:
        raise unknown("column", name, [*log.columns, "auto"], "for --cluster")
    values = log[PERSON].assign(value=log[name]).dropna().drop_duplicates()
    values = people.merge(values, "left", on=PERSON)
    for row in values[values.duplicated(PERSON)].head(1).itertuples():
        raise InputError(
            f"--cluster {name} needs one value for each participant, but {row.participant} has "
            "several. Use --cluster auto, or a column such as session."
        )
    for row in values[values["value"].isna()].head(1).itertuples():
        raise InputError(
            f"`{name}` is empty for participant {row.participant}, who so has no cluster. Fill it "
            "in, or use --cluster auto."
        )
    within = ["session"] if name in NESTED else []
    return distinct(*(values[column].to_numpy() for column in [*within, "value"]))[1]


def _parted(cluster: str | None, sets: int, people: int) -> str:
    if cluster is not None:
        return (
            f"--cluster {cluster} parts people who played with each other, so the uncertainty may "
            "be understated. --cluster auto keeps them together."
        )
    start = (
        f"These {people:,} participants played with each other, but count as independent, so the "
        "uncertainty may be understated."
    )
    if sets == 1:
        return f"{start} They are all linked, so --cluster auto finds no independent sets."
    return f"{start} With --cluster auto, the {sets:,} sets who met only each other count instead."


def _repeated_ids(people: pd.DataFrame, numbers: Indices, cluster: str) -> list[str]:
    """Clusters lie within sessions or hold them whole. Anything else looks like restarting ids."""
    pairs = people.assign(number=numbers)[["session", "number"]].drop_duplicates()
    if not (pairs.duplicated("session", keep=False) & pairs.duplicated("number", keep=False)).any():
        return []
    return [
        f"Values of `{cluster}` repeat across sessions, and each counts as one cluster. If its ids "
        "restart in each session, make them unique, or use --cluster auto."
    ]


def _too_few(model: Hierarchy, numbers: Indices, scored: np.ndarray, cluster: str) -> list[str]:
    counts = pd.Series(numbers[scored]).groupby(model.sample.population[scored]).nunique()
    fewest = counts.min()
    whose = f" with {model.by} {model.populations[counts.idxmin()]}" if model.by else ""
    if fewest == 1:
        raise InputError(
            f"--cluster {cluster} puts all participants{whose} in one cluster, and uncertainty "
            "cannot be measured from one. Name a column with more values, or leave out --cluster "
            "and report that participants were taken as independent."
        )
    if fewest >= FEW_CLUSTERS:
        return []
    return [
        f"--cluster {cluster} gives the participants{whose} only {fewest} clusters. With fewer "
        f"than {FEW_CLUSTERS}, standard errors and intervals are rough, and tend to be too small."
    ]
