"""A what-if's statistics round by round."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...scenarios.sweep import WhatIf
from ..style import MUTED, legend_below, panels, short, styled
from .measures import axis_label, limits
from .whatif_figures import condition_colours, drawn_colours, drawn_rows, drawn_statistics
from .whatif_words import condition_text

LINES_DRAWN, BANDS_DRAWN = 12, 8
DASHES = ("-", "--", ":", "-.")
MARK: dict[str, Any] = {"color": MUTED, "linestyle": "--", "linewidth": 0.9}


@styled
def plot_rounds(result: WhatIf, players: str | None = "all") -> Figure:
    """Each condition's mean by round, with the matches one after another.

    `players=None` draws every group: as a line if there is one condition, and otherwise as a row
    of panels with the main statistic and the payoff.
    """
    table, keys = drawn_rows(result, result.rounds, players), list(result.scenario.vary)
    names, colours = drawn_statistics(result, table), drawn_colours(result, players)
    split = len(colours) > 1
    # Each panel's statistic and group, and each line's label, rows and colour.
    parts: list[tuple[str, str | None]] = [(name, None) for name in names]
    lines: list[tuple[str, pd.DataFrame, dict[str, Any]]] = [
        (name, table[table["players"] == name], {"color": colour})
        for name, colour in colours.items()
    ]
    if keys:
        every = [rows for _, rows in table.groupby(keys, sort=False)]
        chosen = np.linspace(0, len(every) - 1, min(len(every), LINES_DRAWN)).round().astype(int)
        firsts = pd.DataFrame([every[at].iloc[0] for at in chosen])[keys]
        lines = [
            (condition_text(every[at].iloc[0], keys), every[at], style)
            for at, style in zip(chosen, _styles(result, firsts), strict=True)
        ]
        if split:
            names = list(dict.fromkeys([names[0], "payoff"]))
            parts = [(name, group) for group in list(colours)[1:] for name in names]
    size = 5.6 if len(parts) == 1 else 4.4, 3.0 if len(parts) <= 4 else 2.5
    shared = {"sharey": "col"} if keys and split and len(names) == 2 else {}
    figure, all_axes = panels(len(parts), columns=2, size=size, **shared)
    # A round has one place on the axis, even where a line lacks earlier ones.
    clock = table[["match", "round"]].drop_duplicates().sort_values(["match", "round"])
    places, marks = pd.MultiIndex.from_frame(clock), _interventions(result, clock)
    reach = NormalDist().inv_cdf((1 + result.interval) / 2)
    for axes, (name, group) in zip(all_axes, parts, strict=True):
        for _, own, style in lines:
            rows = own[(own["statistic"] == name) & ((own["players"] == group) | (group is None))]
            course = rows.set_index(["match", "round"]).reindex(places)
            across, mean = np.arange(len(places)) + 1, course["mean"].to_numpy()
            axes.plot(across, mean, marker="o" * (len(rows) < 3), linewidth=1.3, **style)
            if len(result.conditions) <= BANDS_DRAWN:
                band = mean + reach * np.outer([-1, 1], course["sd"])
                floor = 0 if name != "payoff" and not (mean < 0).any() else None
                band = np.clip(band, *limits(result, name) or (floor, np.inf))
                axes.fill_between(across, *band, color=style["color"], alpha=0.13, linewidth=0)
        for mark in marks:
            axes.axvline(mark, **MARK)
        axes.set_xlabel("Round, through all matches" if table["match"].max() > 1 else "Round")
        axes.set(ylabel=axis_label(result, name), title=short(group or ""))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    key = [(label, Line2D([], [], **style)) for label, _, style in lines if keys or split]
    if key := key + [("intervention", Line2D([], [], **MARK))] * bool(marks):
        legend_below(figure, [handle for _, handle in key], [label for label, _ in key])
    return figure


def _styles(result: WhatIf, conditions: pd.DataFrame) -> list[dict[str, Any]]:
    """A colour for each condition or, with several keys, for each value of the longest."""
    main = conditions.nunique().idxmax()
    shade, values = pd.factorize(conditions[main])
    dash = pd.factorize(conditions.drop(columns=main).astype(str).sum(axis=1))[0]
    if dash.max() >= len(DASHES):
        shade, values, dash = np.arange(len(shade)), conditions.index, 0 * dash
    colours = condition_colours(result, len(values))
    return [
        {"color": colours[own], "linestyle": DASHES[line]}
        for own, line in zip(shade, dash, strict=True)
    ]


def _interventions(result: WhatIf, clock: pd.DataFrame) -> set[float]:
    """On the axis of rounds, the places just before each intervention."""
    moments = {
        (change.match, change.round)
        for condition in result.conditions
        for change in condition.scenario.interventions
    }
    played = list(clock.itertuples(index=False, name=None))
    return {sum(moment < start for moment in played) + 0.5 for start in moments}
