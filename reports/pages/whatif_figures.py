"""The figures of a what-if."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...environments.games.stages import main_decision
from ...runtime.errors import InputError
from ...scenarios.sweep import WhatIf
from ..network import network_layout, plot_network
from ..style import COLOURS, MUTED, panels, styled
from .measures import LABELS, axis_label, limits, main_statistic
from .whatif_words import as_experiments, change_text, condition_text, groups_of, per_cent, rows_of

ROWS_DRAWN, LINES_DRAWN, GROUPS_DRAWN, PANELS = 24, 12, 5, 9


def _statistics(result: WhatIf, table: pd.DataFrame) -> list[str]:
    names = [main_statistic(result), *LABELS, *table["statistic"].unique()]
    return [name for name in dict.fromkeys(names) if name in set(table["statistic"])][:PANELS]


def _colours(result: WhatIf, players: str | None) -> dict[str, str]:
    """The players to draw, each group in the colour that it has throughout the report."""
    groups = groups_of(result)[:GROUPS_DRAWN]
    if players is not None or not groups:
        return {players or "all": COLOURS[0]}
    return {"all": "#000000"} | dict(zip(groups, COLOURS, strict=False))


def _drawn(result: WhatIf, table: pd.DataFrame, players: str | None) -> pd.DataFrame:
    if players is not None:
        return rows_of(table, players)
    return table[table["players"].isin(list(_colours(result, players)))]


def draw_intervals(axes: Any, rows: pd.DataFrame, places: Any, colour: str = COLOURS[0]) -> None:
    """A thin line for one experiment, a thick one for the expected value, a dot for the mean."""
    if "forecast_low" in rows:
        ends = rows["forecast_low"], rows["forecast_high"]
        axes.hlines(places, *ends, color=colour, linewidth=1, linestyle=":")
    axes.hlines(places, rows["low"], rows["high"], color=colour, linewidth=1)
    axes.hlines(places, rows["expected_low"], rows["expected_high"], color=colour, linewidth=4.5)
    axes.plot(rows["mean"], places, "o", color=colour, markerfacecolor="white")


def _legend(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    columns = max(1, int(figure.get_figwidth() * 13 / (8 + max(map(len, labels), default=0))))
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(labels) // columns))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _forest(result: WhatIf, table: pd.DataFrame, players: str | None, label: Any) -> Figure:
    table, colours = _drawn(result, table, players), _colours(result, players)
    keys, changes = list(result.scenario.vary), "key" in table
    labels = [label(row, keys) or players or "" for row in table.to_dict("records")]
    order = list(dict.fromkeys(labels))[:ROWS_DRAWN]
    table = table.assign(label=labels).query("label in @order")
    names = _statistics(result, table)
    columns = 2 if len(names) == 4 else 3
    width = 2.5 + 0.065 * max(map(len, order)) / min(columns, len(names))
    size = max(width, 5.6 / len(names)), 0.9 + (0.13 + 0.11 * len(colours)) * len(order)
    figure, all_axes = panels(len(names), columns=columns, size=size, sharey=True)
    for axes, name in zip(all_axes, names, strict=True):
        if changes:
            axes.axvline(0, color=MUTED, linewidth=0.8)
        for number, (group, colour) in enumerate(colours.items()):
            rows = table[(table["statistic"] == name) & (table["players"] == group)]
            shift = (number - (len(colours) - 1) / 2) / (len(colours) + 1)
            draw_intervals(axes, rows, rows["label"].map(order.index).astype(float) + shift, colour)
        for between in range(1, len(order) * (len(colours) > 1)):
            axes.axhline(between - 0.5, color="#E4E4E4", linewidth=0.6)
        axes.set_xlabel(f"Change in {name}" if changes else axis_label(result, name))
        axes.locator_params(axis="x", nbins=4)
    all_axes[0].set_yticks(range(len(order)), order)
    all_axes[0].set_ylim(len(order) - 0.5, -0.5)
    styles: dict[str, Any] = {"one experiment": {"linewidth": 1}}
    if result.per_draw > 1:
        styles["expected value"] = {"linewidth": 4.5}
    if "forecast_low" in table and table["forecast_low"].notna().any():
        styles["with the track record"] = {"linewidth": 1, "linestyle": ":"}
    several = len(colours) > 1
    key: list[tuple[str, Any]] = [
        (name, {"color": colour, "marker": "o", "linestyle": ""})
        for name, colour in colours.items()
    ]
    key = key * several + [
        (f"{name} ({per_cent(result)})", style | {"color": MUTED if several else COLOURS[0]})
        for name, style in styles.items()
    ]
    _legend(figure, [Line2D([], [], **value) for _, value in key], [name for name, _ in key])
    return figure


@styled
def plot_summary(result: WhatIf, players: str | None = "all") -> Figure:
    """Each condition's statistics with their intervals. `players=None` draws every group."""
    return _forest(result, result.summary, players, condition_text)


@styled
def plot_contrasts(result: WhatIf, players: str | None = "all") -> Figure:
    """Each paired difference with its intervals. `players=None` draws every group."""
    if result.contrasts.empty:
        raise InputError("This scenario has one condition, so no contrasts. Add [vary].")
    return _forest(result, as_experiments(result.contrasts), players, change_text)


@styled
def plot_rounds(result: WhatIf, players: str | None = "all") -> Figure:
    """Each condition's mean by round, with the matches one after another.

    `players=None` draws every group: as a line if there is one condition, and otherwise as a row
    of panels with the main statistic and the payoff.
    """
    table, keys = _drawn(result, result.rounds, players), list(result.scenario.vary)
    names, colours = _statistics(result, table), _colours(result, players)
    split = len(colours) > 1
    # Each panel's statistic and group, and each line's label, rows and colour.
    parts: list[tuple[str, str | None]] = [(name, None) for name in names]
    if keys:
        by_condition = list(table.groupby(keys, sort=False))[:LINES_DRAWN]
        lines: list[Any] = [
            (condition_text(rows.iloc[0], keys), rows, None) for _, rows in by_condition
        ]
        if split:
            names = list(dict.fromkeys([names[0], "payoff"]))
            parts = [(name, group) for group in list(colours)[1:] for name in names]
    else:
        lines = [
            (name, table[table["players"] == name], colour) for name, colour in colours.items()
        ]
    size = 5.6 if len(parts) == 1 else 4.4, 3.0 if len(parts) <= 4 else 2.5
    shared = {"sharey": "col"} if keys and split and len(names) == 2 else {}
    figure, all_axes = panels(len(parts), columns=2, size=size, **shared)
    # A round has one place on the axis, even where a line lacks earlier ones.
    clock = table[["match", "round"]].drop_duplicates().sort_values(["match", "round"])
    places = pd.MultiIndex.from_frame(clock)
    for axes, (name, group) in zip(all_axes, parts, strict=True):
        for label, own, colour in lines:
            rows = own[(own["statistic"] == name) & ((own["players"] == group) | (group is None))]
            at = places.get_indexer(pd.MultiIndex.from_frame(rows[["match", "round"]]))
            means = np.full(len(places), np.nan)
            means[at] = rows["mean"]
            style = {"marker": "o" if len(rows) < 3 else "", "color": colour, "lw": 1.3}
            axes.plot(np.arange(len(places)) + 1, means, label=label, **style)
        several = table["match"].max() > 1
        axes.set(xlabel="Round, through all matches" if several else "Round", title=group or "")
        axes.set(ylabel=axis_label(result, name))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if keys or split:
        _legend(figure, list(all_axes[0].lines), [line[0] for line in lines])
    return figure


def network_figures(result: WhatIf) -> dict[str, Figure]:
    """The first replicate's network by what its players did and, if there are several, by group."""
    assert result.network is not None
    graph, condition = result.network
    decision, positions = main_decision(condition.game.stages), network_layout(graph)
    behaviour, groups = (nx.get_node_attributes(graph, name) for name in ("behaviour", "players"))
    known = decision.measure in LABELS
    label = axis_label(result, decision.measure) if known else f"Mean choice of '{decision}'"
    ends = limits(result, decision.measure) or (0, decision.options - 1)
    figures = {"network": plot_network(graph, behaviour, label, limits=ends, positions=positions)}
    if len(set(groups.values())) > 1:
        figures["network_groups"] = plot_network(graph, groups, "Group", positions=positions)
    return figures
