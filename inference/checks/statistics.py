"""The statistics on which people and agents are compared, computed alike for both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.decisions import Decision, Stimulus
from ...environments.games.play import Play

KEYS = ["population", "statistic", "after", "level"]
PERCENTILES = np.arange(5, 100, 10)
# More distinct values than this are binned.
MOST_LEVELS = {"round": 60, "match": 60, "stimulus": 21, "others": 9}
# In place of a last move or a level, for a statistic that has none.
NONE = -np.inf
# Begins the column of a statistic that the game defines.
OF_GAME = "game: "


def main_stimulus(decision: Decision) -> Stimulus | None:
    return next(iter(decision.stimuli), None)


def seen_in(play: Play) -> dict[str, Any]:
    """What each mover did and met, in a round of the engine or in a whole log."""
    unknown, outcome = np.full(len(play.own), np.nan), play.outcome
    seen = {"action": play.own, "others": outcome.others if "others" in outcome else unknown}
    stimulus = main_stimulus(play.decision)
    seen["stimulus"] = stimulus.values(play.situation, len(unknown)) if stimulus else unknown
    # The game's first statistic is the move itself.
    further = list(play.game.statistics(play).items())[1:]
    taken = [stimulus.name for stimulus in play.decision.stimuli]
    return seen | {OF_GAME + name: statistic() for name, statistic in further if name not in taken}


def with_history(moves: pd.DataFrame) -> pd.DataFrame:
    """Add what happened when each `thread` (a person, or a person and partner) last played.

    The rows of one replicate, thread and match must be in the order of their rounds.
    """
    threads = moves.groupby(["replicate", "thread", "match"], sort=False)
    return moves.assign(**threads[["action", "others", "stimulus"]].shift().add_prefix("last_"))


class Statistics:
    """The people's moves decide which statistics there are, and how their levels are binned.

    Moves have `replicate`, `population`, `person`, `match`, `round`, the columns of `seen_in` and
    `with_history`, and `choice`: the intended move where that is known, and else the action.
    """

    def __init__(self, people: pd.DataFrame, decision: Decision) -> None:
        self.decision = decision
        flipped = people.choice.notna() & (people.action != people.choice)
        self._noisy = people.population[flipped].unique().tolist()
        self._stimulus = main_stimulus(decision)
        most = MOST_LEVELS.copy()
        if self._stimulus and self._stimulus.is_category:
            del most["stimulus"]
        found = {name: np.unique(people[name].dropna().round(6)).astype(float) for name in most}
        self._coarse = {name: len(found[name]) > most[name] for name in most}
        self._levels = {
            kind: _spaced(values, most[kind]) if self._coarse[kind] else values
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
        whole = pd.concat([row for row in rows if len(row)])
        return whole["mean"], whole["size"]

    def _definitions(self, moves: pd.DataFrame) -> Iterator[tuple[str, Any, Any, Any, Any]]:
        """Each statistic is the mean of a value, by my own last move and a level."""
        choice, last = moves.choice, moves.last_action
        yield "overall", moves, moves.action, NONE, NONE
        if self._noisy:
            yield "intended", moves, choice.where(moves.population.isin(self._noisy)), NONE, NONE
        for clock in ("round", "match"):
            if len(self._levels[clock]) > 1:
                yield clock, moves, choice, NONE, self._binned(moves[clock], clock)
        yield "switching", moves, (choice != last).where(last.notna()).astype(float), NONE, NONE
        stimulus, measured = self._stimulus, "stimulus" in self._levels
        if stimulus:
            level = self._binned(moves.stimulus, "stimulus") if measured else moves.stimulus
            yield stimulus.name, moves, choice, NONE, level
        if not self.decision.yes_or_no:
            yield "response", moves, choice - last, NONE, self._binned(moves.last_others, "others")
        elif stimulus and measured:
            yield "response", moves, choice, last, self._binned(moves.last_stimulus, "stimulus")
        else:
            yield "response", moves, choice, last, self._binned(moves.last_others, "others")
        for name in moves.columns[moves.columns.str.startswith(OF_GAME)]:
            yield name.removeprefix(OF_GAME), moves, moves[name], NONE, NONE
        yield from self._across_people(moves)

    def _across_people(self, moves: pd.DataFrame) -> Iterator[tuple[str, Any, Any, Any, Any]]:
        persons = moves.groupby(["replicate", "population", "person"]).choice
        each = persons.agg(["mean", "min", "max"]).reset_index()
        yield "constant", each, (each["min"] == each["max"]).astype(float), NONE, NONE
        means = each.groupby(["replicate", "population"])["mean"]
        yield "spread", each, means.transform("std"), NONE, NONE
        quantiles = means.quantile(PERCENTILES / 100).rename_axis(index={None: "share"})
        ranked = each.merge(quantiles.rename("value").reset_index())
        yield "percentile", ranked, ranked.value, NONE, (100 * ranked.share).round()

    def _binned(self, values: pd.Series, kind: str) -> Floats:
        levels = self._levels[kind]
        if not len(levels):
            return np.full(len(values), np.nan)
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        # Agents may meet what no person did, such as a later round. It belongs to no level.
        reach = np.diff(levels).max() / 2 if self._coarse[kind] else 0.0
        return np.where(abs(values - nearest) <= reach + 1e-6, nearest, np.nan)

    def _labelled(self, table: pd.DataFrame, statistic: str) -> pd.DataFrame:
        moves = {NONE: "", 0: self.decision.words[0], 1: self.decision.words[1]}

        def text(level: Any) -> str:
            return level if isinstance(level, str) else "" if level == NONE else f"{level:.6g}"

        keys = [
            (group, statistic, moves[after], text(level)) for group, after, level in table.index
        ]
        return table.set_axis(pd.MultiIndex.from_tuples(keys, names=KEYS))


def _spaced(values: Floats, count: int) -> Floats:
    """Round numbers, evenly from the first value to the last."""
    spaced = np.linspace(values[0], values[-1], count)
    return np.unique(spaced.round(0 if values[-1] - values[0] >= count else 3))


def side_by_side(
    statistics: Statistics, agents: pd.DataFrame, interval: float = 0.9
) -> pd.DataFrame:
    """People beside the agents' mean and interval, with a p for each level by itself."""
    people = statistics.people
    low, high = agents.quantile([(1 - interval) / 2, (1 + interval) / 2], axis=1).to_numpy()
    columns = {
        "n": statistics.counts.astype(int),
        "people": people,
        "mean": agents.mean(axis=1),
        "low": low,
        "high": high,
        "p": _share_as_far(_distances(people, agents)),
    }
    return pd.DataFrame(columns, index=people.index).reset_index()


def discrepancies(statistics: Statistics, agents: pd.DataFrame) -> pd.DataFrame:
    """One test per statistic, over all its levels: do the people stand out among the replicates?

    The distance is the mean squared z score.
    """
    distances = _distances(statistics.people, agents)
    means = distances.groupby(["population", "statistic"], sort=False).mean()
    return _share_as_far(means).rename("p").reset_index()


def _distances(people: pd.Series, agents: pd.DataFrame) -> pd.DataFrame:
    """Squared z scores: the people's, and then each replicate's.

    People count as one more replicate in the means and standard deviations, so that their rank is
    uniform if they are one.
    """
    values = pd.concat([people, agents], axis=1, ignore_index=True)[agents.notna().any(axis=1)]
    spread = values.std(axis=1)
    gaps = values.sub(values.mean(axis=1), axis=0)
    return gaps.div(spread.where(spread > 1e-9, np.inf), axis=0) ** 2


def _share_as_far(distances: pd.DataFrame) -> pd.Series:
    return distances.ge(distances[0] - 1e-9, axis=0).sum(axis=1) / distances.notna().sum(axis=1)
