"""The figures of a fit that show its participants, split as its design splits them."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...agents.assignment import Floats, Indices
from ...inference.estimation.results import Fit
from ...inference.likelihood.scorer import scored_moves
from ...inference.model.formulas import text_of
from ...inference.model.marginal import spaced
from ...inference.posterior import prediction
from ...inference.posterior.factors import Factor, families
from ...inference.posterior.population import tails
from ...runtime.errors import InputError
from ..style import AGENTS, COLOURS, PEOPLE, panels, styled

MAX_POINTS, MAX_SPLITS, SIMULATIONS = 25, 4, 200
# A split with more levels than this has them along an axis instead.
MAX_LINES = 5


class Split(NamedTuple):
    """A division of the rows of a fit's `trials`."""

    title: str
    labels: list[str]
    rows: Indices


def splits(fit: Fit, key: str | None = None) -> list[Split]:
    """By `--by`, and by the terms of all formulas, or only of the shares with that key."""
    model, found = fit._model, []
    if model.by:
        labels = [f"{model.by}={population}" for population in model.populations]
        found.append(Split(model.by, labels, model.sample.population[model.sample.person]))
    axes = {"round", *(stimulus.name for stimulus in fit.decision.stimuli)}
    for predictor in model.shares[key].shifts if key else model.linear:
        asked = [
            family
            for family in families(predictor)
            if not {n for f in family for n in f.columns} <= axes
        ]
        alone = {first.term: _of_factor(fit, first) for first, *rest in asked if not rest}
        for family in asked:
            parts = [alone[factor.term] for factor in family if factor.term in alone]
            if len(parts) == 1 or np.prod([len(part.labels) for part in parts]) <= MAX_POINTS:
                found.append(_crossed(parts))
    distinct = {tuple(split.labels): split for split in found}
    return [split for split in distinct.values() if len(split.labels) > 1]


def _of_factor(fit: Fit, factor: Factor) -> Split:
    title = ", ".join(factor.columns)
    if factor.rows is not None:
        return Split(title, [level.label for level in factor.levels], factor.rows)
    sample = fit._model.sample
    values = sample.frame[title].to_numpy(float)
    middle = np.quantile(values, 0.5, weights=sample.weights, method="inverted_cdf")
    middle = min(float(middle), float(np.unique(values)[-2]))
    labels = [f"{title}{sign}{text_of(middle)}" for sign in ("<=", ">")]
    return Split(title, labels, (values > middle).astype(np.intp))


def _crossed(parts: list[Split]) -> Split:
    cells, rows = np.unique(
        np.column_stack([part.rows for part in parts]), axis=0, return_inverse=True
    )
    labels = [
        ", ".join(part.labels[n] for part, n in zip(parts, cell, strict=True)) for cell in cells
    ]
    return Split(" and ".join(part.title for part in parts), labels, rows)


def simulated_moves(fit: Fit) -> Floats:
    """Simulations × scored rows. A fit with few draws, or one estimate, uses each many times."""
    draws = np.resize(spaced(fit._drawn.shape[0], SIMULATIONS), SIMULATIONS)
    some = prediction.thinned(fit._drawn, draws)
    return prediction.predict(some, fit._rng()).simulated[:, fit.scored]


def dot_size(count: int) -> float:
    return 4.0 if count < 60 else 2.5 if count < 250 else 1.2


class _Moves:
    """The scored rows: each one's move, its expected value, and simulations of it."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.tails = fit, tails(fit.settings["interval"])
        expected = fit.trials["p" if fit.decision.yes_or_no else "expected"]
        known = [scored_moves(fit.replay)[fit.scored], expected.to_numpy()[fit.scored]]
        self.table = pd.DataFrame(np.vstack([*known, simulated_moves(fit)]).T)

    def along(self, axis: Any, values: Floats, rows: Any, colours: tuple[str, str]) -> None:
        few = len(np.unique(values)) <= MAX_POINTS
        bins = values if few else pd.qcut(values, MAX_POINTS, labels=False, duplicates="drop")
        x = pd.Series(values[rows]).groupby(bins[rows]).mean().to_numpy()
        means = self.table[rows].groupby(bins[rows]).mean().to_numpy()
        self._draw(axis, x, means[:, 1], means, colours)

    def by_person(self, axis: Any, rows: Any, colours: tuple[str, str], shares: bool) -> None:
        who = self.fit._model.sample.person[self.fit.scored][rows]
        each = np.sort(self.table[rows].groupby(who).mean(), axis=0)
        rank = np.arange(1, len(each) + 1)
        x = 100 * (rank - 0.5) / len(rank) if shares else rank
        self._draw(axis, x, each[:, 2:].mean(axis=1), each, colours, dot_size(len(self.fit.people)))
        axis.set_xlabel("participants, in order" + " (%)" * shares)

    def by_level(self, axis: Any, split: Split) -> None:
        means = self.table.groupby(split.rows[self.fit.scored]).mean()
        x, labels = np.arange(len(means)), [split.labels[cell] for cell in means.index]
        axis.vlines(x, *np.quantile(means.iloc[:, 2:], self.tails, axis=1), lw=5, alpha=0.25)
        axis.plot(x, means[1], "_", color=AGENTS, markersize=9)
        axis.plot(x, means[0], "o", color=PEOPLE, markersize=dot_size(2 * len(x)))
        step = -(-len(x) // 14)
        labels = [re.sub(r"(^|(?<=, ))[\w ]+=(?!=)", "", label) for label in labels]
        axis.set_xticks(x[::step], labels[::step], rotation=45, ha="right", rotation_mode="anchor")
        axis.set_xlabel(split.title)

    def _draw(
        self,
        axis: Any,
        x: Any,
        line: Any,
        means: Floats,
        colours: tuple[str, str],
        dot: float = 4.0,
    ) -> None:
        band = np.quantile(means[:, 2:], self.tails, axis=1)
        axis.fill_between(x, *band, color=colours[0], alpha=0.2, lw=0)
        name = "prior" if self.fit.settings["prior_only"] else "fit"
        axis.plot(x, line, "-" if len(x) > 1 else "_", color=colours[0], label=name)
        axis.plot(x, means[:, 0], "o", color=colours[1], ms=dot, label="people")
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _axes_of(fit: Fit) -> tuple[dict[str, Floats], list[Split]]:
    """What the choices answer: the numbers, with the round, and the categories."""
    numbers, categories = {}, []
    for stimulus in fit.decision.stimuli:
        values = stimulus.values(fit.replay.situation, len(fit.scored))
        if pd.isna(values[fit.scored]).any():
            continue
        if stimulus.is_category:
            rows, labels = pd.factorize(values, sort=True)
            categories += [Split(stimulus.title, list(labels), rows)] * (len(labels) > 1)
        else:
            numbers[stimulus.title] = values[fit.scored]
    numbers["round"] = fit.replay.log["round"].to_numpy()[fit.scored]
    return {label: values for label, values in numbers.items() if np.ptp(values)}, categories


@styled
def plot_predictions(fit: Fit) -> Figure:
    """People's mean choice beside the fit's, one step ahead: by stimulus, round and participant.

    There is a row of panels for `by`, and for each term of the formulas.
    """
    moves, (numbers, categories), asked = _Moves(fit), _axes_of(fit), splits(fit)
    whole = Split("", [""], np.zeros(len(fit.scored), dtype=np.intp))
    lined = [split for split in asked if len(split.labels) <= MAX_LINES][:MAX_SPLITS] or [whole]
    categories += [split for split in asked if not any(split is drawn for drawn in lined)]
    columns = len(numbers) + 1
    count = len(lined) * columns + len(categories)
    wide = columns if len(lined) > 1 else min(count, 2 if count == 4 else 3)
    size = 3.2 if count > 1 else 5.0, 3.2 if categories else 2.9
    figure, axes = panels(count, columns=wide, size=size, sharey=True)
    for place, split in enumerate(lined):
        *first, last = row = axes[place * columns : (place + 1) * columns]
        level, handles = split.rows[fit.scored], []
        for number in np.unique(level):
            colours = (AGENTS, PEOPLE) if split is whole else (COLOURS[number],) * 2
            for axis, (label, values) in zip(first, numbers.items(), strict=True):
                moves.along(axis, values, level == number, colours)
                axis.set_xlabel(label)
            moves.by_person(last, level == number, colours, shares=split is not whole)
            handles.append(Line2D([], [], color=colours[0], marker="o", label=split.labels[number]))
        row[0].legend(handles=None if split is whole else handles)
    for axis, split in zip(axes[len(lined) * columns :], categories, strict=True):
        moves.by_level(axis, split)
    for axis in axes[::wide]:
        axis.set_ylabel(fit.decision.measure)
    if fit.decision.yes_or_no:
        axes[0].set_ylim(-0.03, 1.03)
    return figure


@styled
def plot_memberships(fit: Fit) -> Figure:
    """A bar per participant, divided by the probability that they follow each rule.

    There is a panel for each value of `by`, and for each level of the formula of `share`.
    """
    labels = [rule.label for rule in fit.rules]
    if len(labels) < 2:
        raise InputError("This fit has one rule, which everyone follows. Fit several for shares.")
    people = fit._estimated or fit._drawn
    chances = np.column_stack(
        [people.following([place]).mean(axis=0) for place in range(len(labels))]
    )
    first = fit._model.sample.first_rows
    groups: list[tuple[str, Floats]] = []
    for split in splits(fit, "share"):
        level = split.rows[first]
        if len(groups) + len(split.labels) <= 12:
            groups += [(split.labels[cell], chances[level == cell]) for cell in np.unique(level)]
    groups = groups or [("", chances)]
    size = (9, 3) if len(groups) == 1 else (4.5, 2.6)
    figure, axes = panels(len(groups), columns=2, size=size, sharey=True)
    for axis, (title, own) in zip(axes, groups, strict=True):
        own = own[np.lexsort((-own.max(axis=1), own.argmax(axis=1)))]
        edges, below = np.arange(len(own) + 1), np.zeros(len(own))
        for number, label in enumerate(labels):
            lap, colour = divmod(number, len(COLOURS))
            style = {"facecolor": COLOURS[colour], "alpha": 0.45**lap, "label": label}
            axis.stairs(below + own[:, number], edges, baseline=below, fill=True, **style)
            below = below + own[:, number]
        axis.set(title=title, xlabel="participants, by likeliest rule")
        axis.set(xlim=(0, len(own)), ylim=(0, 1))
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for axis in axes[::2]:
        axis.set_ylabel("probability of the rule")
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside right upper", ncols=1 + len(labels) // 13)
    return figure


@styled
def plot_mean_choices(fit: Fit) -> Figure:
    """Each participant's mean choice in order, beside what the fit expects of such a sample."""
    figure, [axis] = panels()
    _Moves(fit).by_person(axis, slice(None), (AGENTS, PEOPLE), shares=False)
    axis.set_ylabel(fit.decision.measure)
    axis.legend()
    return figure
