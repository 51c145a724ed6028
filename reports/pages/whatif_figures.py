"""The figures of a what-if."""

from itertools import cycle
from textwrap import fill
from typing import Any

import matplotlib as mpl
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...environments.games.stages import main_decision
from ...runtime.errors import InputError
from ...runtime.wording import per_cent
from ...scenarios.sweep import WhatIf
from ..network import network_layout, plot_network
from ..style import COLOURS, MUTED, legend_below, panels, short, styled
from .heat_map import numeric_keys
from .measures import LABELS, axis_label, limits, main_statistic
from .whatif_words import change_text, condition_text, groups_of, key_text, rows_of

ROWS_DRAWN, GROUPS_DRAWN, CURVES_DRAWN, PANELS = 24, 5, 6, 9


def drawn_statistics(result: WhatIf, table: pd.DataFrame) -> list[str]:
    names = [main_statistic(result), *LABELS, *table["statistic"].unique()]
    return [name for name in dict.fromkeys(names) if name in set(table["statistic"])][:PANELS]


def group_colours(result: WhatIf) -> dict[str, str]:
    """The colour that each group has throughout the report."""
    return dict(zip(groups_of(result), cycle(COLOURS)))


def drawn_colours(result: WhatIf, players: str | None) -> dict[str, str]:
    """The players to draw, with their colours."""
    groups = group_colours(result)
    if players is not None or not groups:
        usual = "#000000" if groups else COLOURS[0]
        return {players or "all": groups.get(players or "all", usual)}
    return {"all": "#000000"} | dict(list(groups.items())[:GROUPS_DRAWN])


def condition_colours(result: WhatIf, count: int) -> list[Any]:
    """A ramp where the conditions have an order, or where groups have the usual colours."""
    if count <= len(COLOURS) and not groups_of(result) and not swept_key(result):
        return list(COLOURS[:count])
    return list(mpl.colormaps["inferno"](np.linspace(0.12, 0.8, count)))


def swept_key(result: WhatIf) -> str | None:
    """The one key that runs over numbers, if the other keys make few enough curves."""
    keys, varied = numeric_keys(result), result.scenario.vary
    if not keys or len(varied[keys[0]]) < 3:
        return None
    return keys[0] if len(result.conditions) <= CURVES_DRAWN * len(varied[keys[0]]) else None


def drawn_rows(result: WhatIf, table: pd.DataFrame, players: str | None) -> pd.DataFrame:
    if players is not None:
        return rows_of(table, players)
    return table[table["players"].isin(list(drawn_colours(result, players)))]


def draw_intervals(axes: Any, rows: pd.DataFrame, places: Any, colour: str = COLOURS[0]) -> None:
    """A thin line for one experiment, a thick one for the expected value, a dot for the mean."""
    axes.hlines(places, rows["low"], rows["high"], color=colour, linewidth=1)
    axes.hlines(places, rows["expected_low"], rows["expected_high"], color=colour, linewidth=4.5)
    axes.plot(rows["mean"], places, "o", color=colour, markerfacecolor="white")


def _forest(result: WhatIf, table: pd.DataFrame, players: str | None, label: Any) -> Figure:
    table, colours = drawn_rows(result, table, players), drawn_colours(result, players)
    keys, changes = list(result.scenario.vary), "key" in table
    labels = [label(row, keys) or players or "" for row in table.to_dict("records")]
    order = list(dict.fromkeys(labels))[:ROWS_DRAWN]
    table = table.assign(label=labels).query("label in @order")
    names = drawn_statistics(result, table)
    columns = 2 if len(names) == 4 else 3
    ticks = [fill(label, 44) for label in order]
    width = 2.5 + 0.065 * min(max(map(len, order)), 44) / min(columns, len(names))
    height = max(0.13 + 0.11 * len(colours), 0.17 * (1 + max(tick.count("\n") for tick in ticks)))
    size = max(width, 5.6 / len(names)), 0.9 + height * len(order)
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
        axes.set_xlabel(
            f"Change in {name.replace('_', ' ')}" if changes else axis_label(result, name)
        )
        axes.locator_params(axis="x", nbins=4)
    all_axes[0].set_yticks(range(len(order)), ticks)
    all_axes[0].set_ylim(len(order) - 0.5, -0.5)
    styles: dict[str, Any] = {"one experiment": {"linewidth": 1}}
    if result.per_draw > 1:
        styles["expected value"] = {"linewidth": 4.5}
    several = len(colours) > 1
    key: list[tuple[str, Any]] = [
        (name, {"color": colour, "marker": "o", "linestyle": ""})
        for name, colour in colours.items()
    ]
    key = key * several + [
        (
            f"{name} ({per_cent(result.interval)})",
            style | {"color": MUTED if several else COLOURS[0]},
        )
        for name, style in styles.items()
    ]
    legend_below(figure, [Line2D([], [], **style) for _, style in key], [name for name, _ in key])
    return figure


def _curves(result: WhatIf, table: pd.DataFrame, players: str | None, key: str) -> Figure:
    """Over a number: a curve for each group or, where other keys vary, for each of their values."""
    table, colours = drawn_rows(result, table, players), drawn_colours(result, players)
    rest, changes = [other for other in result.scenario.vary if other != key], "key" in table
    names = drawn_statistics(result, table)
    if changes:
        table = table[table["key"] == key]
        start = table.drop_duplicates([*rest, "players", "statistic"]).assign(
            **{key: table["baseline"]}
        )
        ends = dict.fromkeys(["mean", "low", "high", "expected_low", "expected_high"], 0.0)
        table = pd.concat([start.assign(**ends), table]).astype({key: float})
    parts: list[tuple[str, str | None]] = [(name, None) for name in names]
    lines = [(name, table[table["players"] == name], colour) for name, colour in colours.items()]
    if rest:
        others = [rows for _, rows in table.groupby(rest, sort=False)]
        shades = zip(others, condition_colours(result, len(others)), strict=True)
        lines = [(condition_text(rows.iloc[0], rest), rows, shade) for rows, shade in shades]
        if len(colours) > 1:
            parts = [
                (name, group) for group in colours for name in dict.fromkeys([names[0], "payoff"])
            ]
    figure, all_axes = panels(len(parts), columns=2 if len(parts) == 4 or parts[0][1] else 3)
    for axes, (name, group) in zip(all_axes, parts, strict=True):
        if changes:
            axes.axhline(0, color=MUTED, linewidth=0.8)
        for _, own, colour in lines:
            rows = own[(own["statistic"] == name) & ((own["players"] == group) | (group is None))]
            rows = rows.sort_values(key)
            for prefix, alpha in (("", 0.14), ("expected_", 0.28))[: 1 + (result.per_draw > 1)]:
                band = rows[f"{prefix}low"], rows[f"{prefix}high"]
                axes.fill_between(rows[key], *band, color=colour, alpha=alpha, linewidth=0)
            axes.plot(rows[key], rows["mean"], "o-", color=colour, linewidth=1.3, markersize=3)
        label = f"Change in {name.replace('_', ' ')}" if changes else axis_label(result, name)
        axes.set(xlabel=fill(key_text(key), 40), ylabel=label, title=short(group or ""))
    bands = {"one experiment": 0.25} | ({"expected value": 0.6} if result.per_draw > 1 else {})
    shown: list[tuple[str, Any]] = [
        (name, Line2D([], [], color=colour)) for name, _, colour in lines if len(lines) > 1
    ]
    shown += [
        (
            f"{name} ({per_cent(result.interval)})",
            Patch(color=MUTED if shown else lines[0][2], alpha=alpha, linewidth=0),
        )
        for name, alpha in bands.items()
    ]
    legend_below(figure, [handle for _, handle in shown], [name for name, _ in shown])
    return figure


@styled
def plot_summary(result: WhatIf, players: str | None = "all") -> Figure:
    """Each condition's statistics with their intervals. `players=None` draws every group."""
    if key := swept_key(result):
        return _curves(result, result.summary, players, key)
    return _forest(result, result.summary, players, condition_text)


@styled
def plot_contrasts(result: WhatIf, players: str | None = "all") -> Figure:
    """Each difference from the baseline with its intervals. `players=None` draws every group."""
    if result.contrasts.empty:
        raise InputError("This scenario has one condition, so no contrasts. Add [vary].")
    if key := swept_key(result):
        return _curves(result, result.contrasts, players, key)
    return _forest(result, result.contrasts, players, change_text)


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
        figures["network_groups"] = plot_network(
            graph, groups, "Group", order=groups_of(result), positions=positions
        )
    return figures
