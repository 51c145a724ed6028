"""Signs that a log, though well formed, was read in a way that its owner did not mean."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...environments.games import Game
from ...environments.logs.cells import Places, is_unknown, lower, shown, to_numbers
from ...environments.logs.columns import COLUMNS
from ...environments.logs.partners import WHEN
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError

_BATCH = re.compile(
    r"treatment|condition|session.*|study|experiment|cohort|batch|date|lab|site|subject_group", re.I
)


def find_doubts(
    log: pd.DataFrame, decision: str | None, game: Game | None, places: Places
) -> Iterator[str]:
    """`decision` is that of a log without the column."""
    yield from _offers(log[log.decision == "accept"] if "decision" in log else log)
    if "decision" not in log and not log.action.dropna().isin([0, 1]).all():
        yield (
            f"The actions run from {log.action.min():g} to {log.action.max():g}, and are kept as "
            "amounts. Confirm that with --decision contribute, punish, offer or threshold, or give "
            "--yes or --missing."
        )
    yield from _merged_groups(log)
    yield from _untidy_covariates(log, places)
    if "payoff" in log and log.payoff.notna().any():
        present = log.decision.unique() if "decision" in log else [decision]
        yield from _payoffs(log, [column for column in present if column], game, places)


def _offers(log: pd.DataFrame) -> Iterator[str]:
    if "offer" not in log:
        return
    offer = 100 * log.offer / log.get("pie", 100)
    if offer.max() <= 25:
        yield (
            f"No offer is above {offer.max():g}% of the pie. If the pie is not "
            f"{log.pie.max() if 'pie' in log else 100:g}, give --pie."
        )
    known = log.action.notna() & offer.notna()
    offer, accepted = offer[known], log.action[known]
    if ((offer - offer.mean()) * accepted).sum() < -1e-9:
        high = offer > offer.mean()
        yield (
            f"Acceptance falls as the offer rises: {accepted[~high].mean():.0%} of the lower "
            f"offers are accepted, and {accepted[high].mean():.0%} of the higher. Check --yes, "
            "and whether the amounts are the proposer's (--amounts proposer)."
        )


def _merged_groups(log: pd.DataFrame) -> Iterator[str]:
    batches = [name for name in log if name not in COLUMNS and _BATCH.fullmatch(name)]
    if "group" in log and "partner" not in log:
        groups = log.groupby([*WHEN, "group"], sort=False)
        for name in batches:
            if (groups[name].nunique() > 1).any():
                yield (
                    f"Members of a group differ in '{name}'. If groups' numbers restart with it, "
                    f"add --column session={name}."
                )
        sizes = groups.participant.nunique()
        if sizes.min() < sizes.max():
            yield (
                f"Groups have from {sizes.min()} to {sizes.max()} members. If their numbers "
                "restart in each session, add --column session=NAME."
            )
    for name in (batch for batch in batches if batch.lower() != "condition"):
        if (log.groupby(["session", "participant"], sort=False)[name].nunique() > 1).any():
            yield (
                f"The same ids occur under several values of '{name}', and are taken to be the "
                f"same people. If they are not, add --column session={name}."
            )


def _untidy_covariates(log: pd.DataFrame, places: Places) -> Iterator[str]:
    for name in log.select_dtypes("str").columns.difference(COLUMNS):
        counts = log[name].value_counts()
        counts = counts[~is_unknown(counts.index.to_series())]
        levels = counts.index.to_series()
        for level in levels[lower(levels).duplicated()].head(1):
            yield (
                f"{places.cell((log[name] == level).idxmax(), name)}: {shown(level)} differs from "
                "another value only in case, and is kept apart from it. Spell them alike."
            )
        marks = (counts[to_numbers(levels.str.replace(mark, ".")).isna()] for mark in ".,")
        odd = next((marked for marked in marks if 0 < marked.sum() <= counts.sum() / 4), None)
        if odd is not None:
            label = (log[name] == odd.index[0]).idxmax()
            yield (
                f"{places.cell(label, name)}: {shown(odd.index[0])} makes this column of numbers "
                "text. Correct it or, if it means unknown, add --missing."
            )


def _payoffs(
    log: pd.DataFrame, decisions: list[str], game: Game | None, places: Places
) -> Iterator[str]:
    # Only the ultimatum's payoffs are known without being told.
    known = ["accept", "propose"] if game is None else list(map(str, game.decisions))
    for decision in (decision for decision in decisions if decision in known):
        try:
            replay = Replay(log.assign(_place=log.index), decision, game)
        except InputError as error:
            yield f"The payoffs could not be checked. {error}"
            return
        if len(wrong := replay.contradictions):
            first = replay.log.iloc[wrong[np.argmin(replay.log["_place"].to_numpy()[wrong])]]
            yield (
                f"{len(wrong):,} of {replay.log.payoff.count():,} recorded payoffs contradict "
                f"{replay.game.label}, first {shown(first.payoff)} at "
                f"{places.cell(first['_place'], 'payoff')}. Check --game, --yes and the units."
            )
