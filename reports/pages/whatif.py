"""The report of a what-if."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...agents.errors import InputError, unknown
from ...environments.jobs.storage import versions
from ...scenarios.intervals import SEPARATE
from ...scenarios.sweep import WhatIf
from ..network import drawable, plot_network
from ..page import Page, Plate, Table
from ..style import COLOURS, MUTED, panels, styled

ROWS_DRAWN, LINES_DRAWN, PANELS = 24, 12, 6
LABELS = {
    "cooperation": "Share of moves that cooperate",
    "acceptance": "Share of offers accepted",
    "generosity": "Share of generous proposals",
    "offer": "Offer (% of the pie)",
    "threshold": "Threshold (% of the pie)",
    "payoff": "Payoff per round",
    "gini": "Gini coefficient of payoffs",
    "share": "Share of the players",
}


def main_statistic(result: WhatIf) -> str:
    names = list(result.summary["statistic"].unique())
    return next((it for it in ("cooperation", "acceptance") if it in names), names[0])


def _statistics(result: WhatIf, table: pd.DataFrame) -> list[str]:
    names = [main_statistic(result), *table["statistic"]]
    return [it for it in dict.fromkeys(names) if it in set(table["statistic"])][:PANELS]


def _of(table: pd.DataFrame, players: str) -> pd.DataFrame:
    if players not in set(table["players"]):
        raise unknown("group of players", players, set(table["players"]))
    return table[table["players"] == players]


def _as_experiments(contrasts: pd.DataFrame) -> pd.DataFrame:
    """With `low` and `high` for an experiment that has other people in each condition."""
    return contrasts.assign(low=contrasts["separate_low"], high=contrasts["separate_high"])


def _short(key: str) -> str:
    return key.removeprefix("players.").removesuffix(".name").replace(".", " ")


def _value(value: Any) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 40 else f"{text[:19]}…{text[-20:]}"


def _setting(key: str, value: Any) -> str:
    return _value(value) if key.endswith(".name") else f"{_short(key)} {_value(value)}"


def condition_text(row: Any, keys: Sequence[str]) -> str:
    return ", ".join(_setting(key, row[key]) for key in keys)


def _change(row: Any, keys: Sequence[str]) -> str:
    key = row["key"]
    rest = condition_text(row, [it for it in keys if it != key])
    return f"{_setting(key, row[key])} − {_value(row['baseline'])}" + (f" ({rest})" if rest else "")


def draw_intervals(axes: Any, rows: pd.DataFrame, places: Any, colour: str = COLOURS[0]) -> None:
    """A thin line for one experiment, a thick one for the expected value, a dot for the mean."""
    axes.hlines(places, rows["low"], rows["high"], color=colour, linewidth=1)
    axes.hlines(places, rows["expected_low"], rows["expected_high"], color=colour, linewidth=4.5)
    axes.plot(rows["mean"], places, "o", color=colour, markerfacecolor="white")


def _forest(result: WhatIf, table: pd.DataFrame, labels: list[str], prefix: str = "") -> Figure:
    table = table.assign(label=labels)
    order = list(dict.fromkeys(labels))[:ROWS_DRAWN]
    table, names = table[table["label"].isin(order)], _statistics(result, table)
    columns = 2 if len(names) == 4 else 3
    width = 2.5 + 0.065 * max(map(len, order)) / min(columns, len(names))
    size = width, 1.15 + 0.24 * len(order)
    figure, all_axes = panels(len(names), columns=columns, size=size, sharey=True)
    for axes, name in zip(all_axes, names, strict=True):
        rows = table[table["statistic"] == name]
        if prefix:
            axes.axvline(0, color=MUTED, linewidth=0.8)
        draw_intervals(axes, rows, rows["label"].map(order.index))
        axes.set_xlabel(f"{prefix}{name}" if prefix else LABELS.get(name, name))
        axes.locator_params(axis="x", nbins=4)
    all_axes[0].set_yticks(range(len(order)), order)
    all_axes[0].set_ylim(len(order) - 0.5, -0.5)
    key = {"one experiment (90%)": 1} | (
        {"expected value (90%)": 4.5} if result.per_world > 1 else {}
    )
    handles = [Line2D([], [], color=COLOURS[0], linewidth=it) for it in key.values()]
    figure.legend(handles, key, loc="outside upper right", ncols=2)
    return figure


@styled
def plot_summary(result: WhatIf, players: str = "all") -> Figure:
    """Each condition's statistics with their intervals."""
    table, keys = _of(result.summary, players), list(result.scenario.vary)
    return _forest(
        result, table, [condition_text(it, keys) or players for _, it in table.iterrows()]
    )


@styled
def plot_contrasts(result: WhatIf, players: str = "all") -> Figure:
    """Each paired difference with its intervals."""
    if result.contrasts.empty:
        raise InputError("This scenario has one condition, so no contrasts. Add [vary].")
    table, keys = _of(_as_experiments(result.contrasts), players), list(result.scenario.vary)
    return _forest(result, table, [_change(it, keys) for _, it in table.iterrows()], "Change in ")


@styled
def plot_rounds(result: WhatIf, players: str = "all") -> Figure:
    """Each condition's mean by round, with the matches one after another."""
    table, keys = _of(result.rounds, players), list(result.scenario.vary)
    names = _statistics(result, table)
    figure, all_axes = panels(len(names), columns=2, size=(5.6 if len(names) == 1 else 4.4, 3.0))
    lines = list(table.groupby(keys or "players", sort=False))[:LINES_DRAWN]
    for axes, name in zip(all_axes, names, strict=True):
        for _, own in lines:
            rows = own[own["statistic"] == name]
            label = condition_text(own.iloc[0], keys)
            marker = "o" if len(rows) < 3 else ""
            axes.plot(np.arange(len(rows)) + 1, rows["mean"], label=label, marker=marker, lw=1.3)
        several = table["match"].max() > 1
        axes.set(xlabel="Round, through all matches" if several else "Round")
        axes.set(ylabel=LABELS.get(name, name))
    if keys:
        handles, labels = all_axes[0].get_legend_handles_labels()
        columns = max(1, int(figure.get_figwidth() * 13 / (8 + max(map(len, labels), default=0))))
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(labels) // columns))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    return figure


def _digits(value: float) -> int:
    return 3 if abs(value) < 2 else 2 if abs(value) < 20 else 1


def _numbers(row: Any, *names: str, signed: bool = False) -> list[str]:
    digits = _digits(max(abs(row["mean"]), abs(np.nan_to_num(row["high"]))))
    form = f"{'+' if signed else ''}z.{digits}f"
    return [format(row[name], form).replace("-", "−") for name in names]


def _intervals(result: WhatIf, row: Any, signed: bool) -> str:
    names = ("low", "high", "expected_low", "expected_high")
    low, high, expected_low, expected_high = _numbers(row, *names, signed=signed)
    if np.isnan(row["low"]):
        return ""
    once = f"one experiment: {low} to {high}"
    if result.per_world == 1 or np.isnan(row["expected_low"]):
        return f" (90% interval for {once})"
    return f" (90% intervals for the expected value: {expected_low} to {expected_high}; for {once})"


def headline(result: WhatIf) -> Any:
    """The largest contrast in the main statistic (or, if that never moves, in payoff).

    Without contrasts, it is the statistic's row of the summary.
    """
    for table in (_as_experiments(result.contrasts), result.summary):
        rows = table[(table["players"] == "all") & (table["statistic"] == main_statistic(result))]
        if "key" in table and not rows["mean"].any():
            payoffs = table.query("players == 'all' and statistic == 'payoff'")
            rows = payoffs if payoffs["mean"].any() else rows
        if len(rows):
            return rows.iloc[rows["mean"].abs().argmax()]
    return result.summary.iloc[0]


def finding(result: WhatIf) -> str:
    row, keys = headline(result), list(result.scenario.vary)
    if "key" not in row:
        (mean,) = _numbers(row, "mean")
        return f"Mean {row['statistic']} is {mean}{_intervals(result, row, signed=False)}."
    key, summary = row["key"], _of(result.summary, "all")
    levels = summary[summary["statistic"] == row["statistic"]]
    for other in (it for it in keys if it != key):
        levels = levels[levels[other] == row[other]]
    (before,), (after,) = (
        _numbers(levels[levels[key] == value].iloc[0], "mean")
        for value in (row["baseline"], row[key])
    )
    rest = condition_text(row, [it for it in keys if it != key])
    count = len(_of(result.contrasts, "all").query("statistic == @row.statistic"))
    return (
        f"With {_short(key)} {_value(row[key])} in place of {_value(row['baseline'])}"
        f"{f' ({rest})' if rest else ''}, {row['statistic']} goes from {before} to {after}: a "
        f"change of {_numbers(row, 'mean', signed=True)[0]}{_intervals(result, row, signed=True)}."
        + (f" That is the largest of {count} contrasts in {row['statistic']}." if count > 1 else "")
    )


def verdict(result: WhatIf) -> str:
    row = headline(result)
    if np.isnan(row["expected_se"]):
        return "There are too few replicates to say how sure this is."
    error = f"The mean's Monte Carlo error is {row['se']:.2g}"
    if result.per_world > 1:
        error += f", and that of the expected interval's ends about {row['expected_se']:.2g}."
        if 4 * row["expected_se"] > row["expected_high"] - row["expected_low"]:
            error += " That interval is rough, and may be too wide; more replicates would firm it."
    else:
        error += ". No player comes from a fit, so the rules and parameters are taken as given."
    if "key" not in row:
        return error
    margin = 2 * row["expected_se"]
    low, high = row["expected_low"], row["expected_high"]
    if low - margin > 0 or high + margin < 0:
        clear = "The direction of this change is clear"
        missed = row["low"] <= 0 <= row["high"]
        return (
            f"{clear}{', though one experiment of this size may miss it' * bool(missed)}. {error}"
        )
    if low + margin <= 0 <= high - margin:
        return f"This change cannot be told from none. {error}"
    return f"This change cannot be told from none with so many replicates. {error}"


def _network_plate(result: WhatIf) -> list[Plate]:
    if result.network is None or not drawable(result.network[0]):
        return []
    graph, condition = result.network
    decision = condition.game.decisions[-1]
    label = LABELS.get(decision.measure, f"Mean choice of '{decision}'")
    figure = plot_network(graph, nx.get_node_attributes(graph, "behaviour"), label)
    where = (
        f" ({condition_text(condition.values, list(condition.values))})" if condition.values else ""
    )
    return [Plate("network", figure, f"The first replicate{where}, with its links at the end.")]


def _shown(result: WhatIf, table: pd.DataFrame) -> pd.DataFrame:
    keys = list(result.scenario.vary)
    table = table.sort_values("players", key=lambda names: names != "all", kind="stable")
    name, label = ("contrast", _change) if "key" in table else ("condition", condition_text)
    labels = {name: [label(row, keys) for row in table.to_dict("records")]} if keys else {}
    numbers = ["mean", *(SEPARATE if "key" in table else ["low", "high"])]
    numbers += ["expected_low", "expected_high"] if result.per_world > 1 else []
    shown = table.assign(**labels)[[*labels, "players", "statistic", *numbers, "se"]]
    return shown.round(4).rename(columns=lambda name: name.replace("_", " "))


def methods(result: WhatIf) -> str:
    scenario = result.scenario
    last = f"the last {scenario.last} rounds" if scenario.last else "all rounds"
    last = "the last rounds, as varied" if "last" in scenario.vary else last
    count = len(result.conditions)
    text = (
        f"We simulated {count} condition{'s' * (count > 1)} with mesa-reciprocity "
        f"{versions()['mesa-reciprocity']}, in {scenario.replicates} replicates each, and took "
        f"statistics over {last}. Conditions shared their random numbers, and contrasts were "
        "taken replicate by replicate. The interval for one experiment runs from the 5th to the "
        "95th percentile of the replicates; for a contrast, of the differences between replicates "
        "with independent players and chance."
    )
    if result.per_world > 1:
        text += (
            " Each replicate drew its fitted players from one posterior draw, the same in all "
            f"conditions, and each draw served {result.per_world} replicates. For the interval of "
            "the expected value, a one-way analysis of variance separated the variance between "
            "draws from an experiment's own chance, and the draws' means were shrunk to that "
            "variance. Monte Carlo errors treat the draw as the unit."
        )
    return text


def scenario_text(scenario: Any) -> str:
    try:
        return scenario.to_toml()
    except InputError:
        return str(scenario.to_table())


def page(result: WhatIf) -> Page:
    scenario, count = result.scenario, len(result.conditions)
    cut = f" Only the first {ROWS_DRAWN} are drawn."
    plates, tables = [], []
    if len(result.contrasts):
        many = len(_of(result.contrasts, "all").drop_duplicates([*scenario.vary, "key"]))
        caption = (
            "Each value against its key's first, with the other keys held equal. One experiment "
            "has separate people in its two conditions."
        )
        plates.append(
            Plate("contrasts", plot_contrasts(result), caption + cut * (many > ROWS_DRAWN))
        )
        tables.append(
            Table("Contrasts", _shown(result, result.contrasts), caption, "contrasts.csv")
        )
    caption = "Each condition's mean over all players." + cut * (count > ROWS_DRAWN)
    plates.append(Plate("summary", plot_summary(result), caption))
    caption = "Means by round, over all players and replicates."
    caption += f" Only the first {LINES_DRAWN} conditions are drawn." * (count > LINES_DRAWN)
    plates += [Plate("rounds", plot_rounds(result), caption), *_network_plate(result)]
    caption = "low and high are what one experiment of this size may show (90%)"
    caption += "; the expected pair is the fit's uncertainty" * (result.per_world > 1)
    caption += "; se is Monte Carlo error."
    tables.append(Table("Conditions", _shown(result, result.summary), caption, "summary.csv"))
    fits = {
        f"fit {name}": {
            key: fit.settings.get(key) for key in ("rules", "formulas", "priors", "seed")
        }
        for name, fit in result.conditions[0].sources.fits.items()
    }
    return Page(
        title="What if: a simulation",
        finding=finding(result),
        verdict=verdict(result),
        warnings=result.warnings,
        plates=plates,
        tables=tables,
        repeat={"seed": scenario.seed, "scenario": scenario_text(scenario)}
        | fits
        | {"versions": versions("networkx", "pandas")},
        methods=methods(result),
    )
