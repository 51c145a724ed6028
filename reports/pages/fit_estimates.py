"""The figures of a fit's estimates: its effects, its populations and its participants."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...inference.estimation.results import Fit
from ..style import AGENTS, COLOURS, MUTED, panels, styled
from .fit_finding import effects, foremost, rounded
from .fit_predictions import dot_size, plot_mean_choices

MAX_PANELS, MAX_EFFECTS, MAX_LEVELS = 12, 24, 60


@styled
def plot_effects(fit: Fit) -> Figure:
    """The differences that the formulas and `by` ask for, with a panel for each parameter."""
    groups = _drawn(effect_panels(fit), MAX_EFFECTS)
    heights = [1.5 + len(rows) for _, rows in groups]
    size = 4.7, 0.3 + 0.55 * float(np.mean(heights))
    figure, axes = panels(len(groups), columns=1, size=size, height_ratios=heights)
    for axis, (name, rows) in zip(axes, groups, strict=True):
        y = np.arange(len(rows))
        axis.axvline(0, color=MUTED, lw=0.8)
        axis.hlines(y, rows["low"], rows["high"], color=AGENTS)
        axis.plot(rows["mean"], y, "o", color=AGENTS)
        axis.set_yticks(y, [fill(label, 26) for label in rows["label"]])
        axis.set(xlabel=fill(f"difference in {name}", 32), ylim=(len(rows) - 0.4, -0.6))
    return figure


@styled
def plot_population(fit: Fit) -> Figure:
    """Shares, and each parameter that differs by level or population, with intervals.

    Where none differs, each parameter has a panel with its one estimate.
    """
    groups = _drawn(population_panels(fit) or population_panels(fit, fewest=1), MAX_LEVELS)
    longest = max((len(rows) for _, rows in groups), default=1)
    figure, axes = panels(len(groups), columns=2, size=(4.6, 1.2 + min(0.2 * longest, 4.5)))
    by = fit.settings["by"]
    for axis, (title, rows) in zip(axes, groups, strict=False):
        names = list(dict.fromkeys(rows["name"]))
        populations = list(rows.groupby(by, sort=False)) if by else [(None, rows)]
        for number, (population, own) in enumerate(populations):
            y = own["name"].map(names.index) + 0.7 * ((number + 0.5) / len(populations) - 0.5)
            colour = COLOURS[number % len(COLOURS)]
            axis.hlines(y, own["low"], own["high"], color=colour)
            axis.plot(own["mean"], y, "o", color=colour, label=population)
        axis.set_yticks(range(len(names)), names)
        axis.set(xlabel=title, ylim=(len(names) - 0.4, -0.6))
    if by:
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, title=by, loc="outside upper center", ncols=6)
    return figure


@styled
def plot_participants(fit: Fit) -> Figure:
    """Each participant's parameters in order. In a mixture, those who likely follow the rule.

    Where people share all parameters, it shows their mean choices.
    """
    if not (groups := participant_panels(fit)[:MAX_PANELS]):
        return plot_mean_choices(fit)
    figure, axes = panels(len(groups), columns=2 if len(groups) == 4 else 3, size=(3.2, 2.7))
    for axis, (rule, parameter, rows) in zip(axes, groups, strict=False):
        rows = rows.sort_values("mean").assign(rank=np.arange(1, len(rows) + 1))
        for constant, own in rows.groupby("never_varies"):
            colour, width = MUTED if constant else AGENTS, min(1.2, 150 / len(rows))
            axis.vlines(own["rank"], own["low"], own["high"], color=colour, alpha=0.35, lw=width)
            axis.plot(own["rank"], own["mean"], "o", color=colour, markersize=dot_size(len(rows)))
        axis.set(title=rule, xlabel="participants, in order", ylabel=parameter)
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if any(rows["never_varies"].any() for *_, rows in groups):
        grey = Line2D([], [], marker="o", color=MUTED, label="made the same choice every time")
        figure.legend(handles=[grey], loc="outside lower right")
    return figure


def left_out(groups: Sequence[tuple[Any, ...]], most: int | None = None) -> str:
    """For a caption: a sentence, if the figure of these panels has no room for all their rows."""
    drawn, whole = (
        sum(len(group[-1]) for group in some) for some in (_drawn(groups, most), groups)
    )
    return f" Only {drawn:,} of {whole:,} are drawn; the tables have all." * (drawn < whole)


def _drawn(groups: Sequence[tuple[Any, ...]], most: int | None) -> list[tuple[Any, ...]]:
    return [(*names, rows[:most]) for *names, rows in groups[:MAX_PANELS]]


def effect_panels(fit: Fit) -> list[tuple[Any, pd.DataFrame]]:
    return list(foremost(effects(fit)).groupby("panel", sort=False))


def population_panels(fit: Fit, fewest: int = 2) -> list[tuple[str, pd.DataFrame]]:
    table = fit.population[~fit.population["parameter"].str.contains(".", regex=False)]
    table = rounded(table)
    shares = table[(table["parameter"] == "share") & (len(fit.rules) > 1)]
    names = (shares["rule"] + ", " + shares["level"]).str.removesuffix(", ")
    groups = [("share of people", shares.assign(name=names))] if len(shares) else []
    for (rule, name), rows in table.drop(shares.index).groupby(["rule", "parameter"], sort=False):
        if fewest <= len(rows):
            title = f"{name} of {rule}" if len(fit.rules) > 1 and rule != "all" else str(name)
            title = title if (rows["level"] == "").any() else f"share of people by {title}"
            groups.append((title, rows.assign(name=rows["level"].replace("", "overall"))))
    return groups


def participant_panels(fit: Fit) -> list[tuple[Any, Any, pd.DataFrame]]:
    table, ids = rounded(fit.participants), ["session", "participant", "rule"]
    spreads = fit.population.query("level == ''")
    varying = set(zip(spreads["rule"], spreads["parameter"], strict=True))
    unlikely = table.loc[(table["parameter"] == "membership") & (table["mean"] < 0.5), ids]
    table = table[~pd.MultiIndex.from_frame(table[ids]).isin(pd.MultiIndex.from_frame(unlikely))]
    groups = table[table["level"] == ""].groupby(["rule", "parameter"], sort=False)
    return [(*key, rows) for key, rows in groups if (key[0], f"{key[1]}.sd") in varying]
