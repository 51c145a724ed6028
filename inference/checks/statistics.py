"""The statistics on which people and agents are compared, computed alike for both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats
from ...agents.decisions import Decision
from ...environments.engine.play import Play
from ...environments.games.ultimatum import choice_set_label

KEYS = ["population", "statistic", "after", "level"]
PERCENTILES = np.arange(5, 100, 10)
# More distinct values than this are binned.
MOST_LEVELS = {"round": 60, "match": 60, "offer": 21, "others": 9}
# What no and yes are called.
MOVES = {
    "cooperate": ("defecting", "cooperating"),
    "accept": ("rejecting", "accepting"),
    "propose": ("a selfish offer", "a generous offer"),
}


def seen_in(play: Play) -> dict[str, Floats]:
    """What each mover did and met, in a round of the engine or in a whole log."""
    unknown = np.full(len(play.own), np.nan)
    situation, outcome = play.situation, play.outcome
    amounts = {
        name: situation[name] + np.zeros(len(unknown)) if name in situation else unknown
        for name in ("offer", "generous", "selfish")
    }
    others = outcome.others if "others" in outcome else unknown
    return amounts | {"action": play.own, "others": others}


def with_history(moves: pd.DataFrame) -> pd.DataFrame:
    """Add what happened when each `thread` (a person, or a person and partner) last played.

    The rows of one replicate, thread and match must be in the order of their rounds.
    """
    threads = moves.groupby(["replicate", "thread", "match"], sort=False)
    return moves.assign(**threads[["action", "others", "offer"]].shift().add_prefix("last_"))


class Statistics:
    """The people's moves decide which statistics there are, and how their levels are binned.

    Moves have `replicate`, `population`, `person`, `match`, `round`, the columns of `seen_in` and
    `with_history`, and `choice`: the intended move where that is known, and else the action.
    """

    def __init__(self, people: pd.DataFrame, decision: Decision) -> None:
        self.decision = decision
        self._noisy = (
            people.population[people.choice.notna() & (people.action != people.choice)]
            .unique()
            .tolist()
        )
        found = {it: np.unique(people[it].dropna().round(6)).astype(float) for it in MOST_LEVELS}
        self._coarse = {it: len(found[it]) > most for it, most in MOST_LEVELS.items()}
        self._levels = {
            kind: _spaced(values, MOST_LEVELS[kind]) if self._coarse[kind] else values
            for kind, values in found.items()
        }
        values, counts = self._tables(people)
        self.people, self.counts = values.iloc[:, 0].dropna(), counts.iloc[:, 0]
        self.counts = self.counts[self.people.index]

    def of(self, moves: pd.DataFrame) -> pd.DataFrame:
        """The people's statistics × replicates. NaN where a replicate never met the case."""
        return self._tables(moves)[0].reindex(self.people.index)

    def _tables(self, moves: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        moves = moves[moves.choice.notna()]
        rows = []
        for statistic, among, value, after, level in self._definitions(moves):
            cells = among[["replicate", "population"]].assign(value=value, after=after, level=level)
            found = cells.dropna().groupby(["population", "after", "level", "replicate"]).value
            table = found.agg(["mean", "size"]).unstack("replicate")
            rows.append(self._labelled(table, statistic))
        whole = pd.concat([it for it in rows if len(it)])
        return whole["mean"], whole["size"]

    def _definitions(self, moves: pd.DataFrame) -> Iterator[tuple[str, Any, Any, Any, Any]]:
        """Each statistic is the mean of a value, by my own last move and a level. −1 is neither."""
        choice, last = moves.choice, moves.last_action
        yield "overall", moves, moves.action, -1, -1
        if self._noisy:
            yield "intended", moves, choice.where(moves.population.isin(self._noisy)), -1, -1
        for clock in ("round", "match"):
            if len(self._levels[clock]) > 1:
                yield clock, moves, choice, -1, self._binned(moves[clock], clock)
        yield "switching", moves, (choice != last).where(last.notna()).astype(float), -1, -1
        if self.decision.name == "accept":
            yield "offer", moves, choice, -1, self._binned(moves.offer, "offer")
            yield "response", moves, choice, last, self._binned(moves.last_offer, "offer")
        elif self.decision.yes_or_no:
            yield "response", moves, choice, last, self._binned(moves.last_others, "others")
        else:
            yield "response", moves, choice - last, -1, self._binned(moves.last_others, "others")
        if self.decision.name == "propose":
            # Complex numbers sort and group as pairs.
            sets = moves.generous.round(6) + 1j * moves.selfish.round(6)
            yield "choice_set", moves, choice, -1, sets
        yield from self._across_people(moves)

    def _across_people(self, moves: pd.DataFrame) -> Iterator[tuple[str, Any, Any, Any, Any]]:
        persons = moves.groupby(["replicate", "population", "person"]).choice
        each = persons.agg(["mean", "min", "max"]).reset_index()
        yield "constant", each, (each["min"] == each["max"]).astype(float), -1, -1
        means = each.groupby(["replicate", "population"])["mean"]
        yield "spread", each, means.transform("std"), -1, -1
        quantiles = means.quantile(PERCENTILES / 100).rename_axis(index={None: "share"})
        ranked = each.merge(quantiles.rename("value").reset_index())
        yield "percentile", ranked, ranked.value, -1, (100 * ranked.share).round()

    def _binned(self, values: pd.Series, kind: str) -> Floats:
        levels = self._levels[kind]
        if not len(levels):
            return np.full(len(values), np.nan)
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        # Agents may meet what no person did, such as a later round. It belongs to no level.
        reach = np.diff(levels).max() / 2 if self._coarse[kind] else 0.0
        return np.where(abs(values - nearest) <= reach + 1e-6, nearest, np.nan)

    def _labelled(self, table: pd.DataFrame, statistic: str) -> pd.DataFrame:
        no, yes = MOVES.get(self.decision.name, ("no", "yes"))
        moves = {-1: "", 0: no, 1: yes}

        def text(level: Any) -> str:
            if isinstance(level, complex):
                return choice_set_label(level.real, level.imag)
            return "" if level == -1 else f"{level:.6g}"

        keys = [
            (group, statistic, moves[after], text(level)) for group, after, level in table.index
        ]
        return table.set_axis(pd.MultiIndex.from_tuples(keys, names=KEYS))


def _spaced(values: Floats, count: int) -> Floats:
    """Round numbers, evenly from the first value to the last."""
    spaced = np.linspace(values[0], values[-1], count)
    return np.unique(spaced.round(0 if values[-1] - values[0] >= count else 3))


def side_by_side(statistics: Statistics, agents: pd.DataFrame) -> pd.DataFrame:
    """People beside the agents' mean and 90% interval, with the two-sided tail probability."""
    people = statistics.people
    met = agents.notna().sum(axis=1)
    tails = [
        agents.ge(people - 1e-9, axis=0).sum(axis=1),
        agents.le(people + 1e-9, axis=0).sum(axis=1),
    ]
    low, high = agents.quantile([0.05, 0.95], axis=1).to_numpy()
    columns = {
        "n": statistics.counts.astype(int),
        "people": people,
        "mean": agents.mean(axis=1),
        "low": low,
        "high": high,
        "p": np.minimum(2 * (np.minimum(*tails) + 1) / (met + 1), 1).where(met > 0),
    }
    return pd.DataFrame(columns).reset_index()


def discrepancies(statistics: Statistics, agents: pd.DataFrame) -> pd.DataFrame:
    """One test per statistic, over all its levels: do the people stand out among the replicates?

    The distance is the mean squared z score. People count as one more replicate in the means and
    standard deviations, so that their rank is uniform if they are one.
    """
    values = pd.concat([statistics.people, agents], axis=1, ignore_index=True)
    values = values[agents.notna().any(axis=1)]
    spread = values.std(axis=1)
    scores = values.sub(values.mean(axis=1), axis=0).div(
        spread.where(spread > 1e-9, np.inf), axis=0
    )
    distance = (scores**2).groupby(["population", "statistic"], sort=False).mean()
    as_far = distance.ge(distance[0] - 1e-9, axis=0).sum(axis=1)
    return (as_far / distance.notna().sum(axis=1)).rename("p").reset_index()
