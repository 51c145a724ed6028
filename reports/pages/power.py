"""The part of a recovery study's report that is about effects, and the power to detect them."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...runtime.wording import per_cent
from ...scenarios.power import CONTRAST, FEWEST_EXPERIMENTS, WANTED_POWER, beside_size
from ...scenarios.recovery import Recovery
from ..page import Plate, Table, number
from ..style import MUTED, panels, styled
from .whatif_words import condition_text

MOST_PANELS, MOST_NAMED = 12, 3


def _name(row: Any) -> str:
    return f"{row['parameter']}, {row['level']} minus {row['baseline']}"


def _condition(row: Any, keys: list[str]) -> str:
    """A list of rules is long, and the true effect says what matters about it."""
    return condition_text(row, [key for key in keys if not key.endswith(".rules")])


def _counted(result: Recovery) -> pd.DataFrame:
    return result.effects.dropna(subset="power")


@styled
def plot_power(result: Recovery) -> Figure:
    """For each contrast, the share of experiments that detect it, by number of participants."""
    keys = beside_size(list(result.scenario.vary))
    found = list(_counted(result).groupby(CONTRAST, sort=False))[:MOST_PANELS]
    figure, all_axes = panels(len(found), size=(5.6, 3.6) if len(found) == 1 else (4.2, 3.3))
    for axes, (_, rows) in zip(all_axes, found, strict=True):
        sizes = sorted(rows["participants"].unique())
        lines = [line for _, line in rows.groupby(keys, sort=False)] if keys else [rows]
        # Side by side, so that the bars of different lines stay apart.
        step = 0.012 * (sizes[-1] - sizes[0]) or 0.3 / len(lines)
        for place, own in enumerate(line.sort_values("participants") for line in lines):
            x = own["participants"] + step * (place - (len(lines) - 1) / 2)
            label = f"true effect {number(own['true'].mean(), 3)}"
            label = ", ".join(filter(None, [label, _condition(own.iloc[0], keys)]))
            [line] = axes.plot(x, own["power"], marker="o", label=label)
            axes.vlines(x, own["power_low"], own["power_high"], color=line.get_color(), lw=0.9)
        axes.axhline(WANTED_POWER, color=MUTED, linewidth=0.8, linestyle="--")
        axes.set(xlabel="Participants in all", ylabel="Power", ylim=(-0.03, 1.03), xticks=sizes)
        axes.set_title(_name(rows.iloc[0]).replace(", ", "\n", 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
    return figure


def power_finding(result: Recovery) -> str:
    keys, sentences = beside_size(list(result.scenario.vary)), []
    for row in result.sizes.head(MOST_NAMED).to_dict("records"):
        where = f" with {text}" if (text := _condition(row, keys)) else ""
        effect = f"an effect of {number(row['true'], 3)} ({_name(row)}){where}"
        power = f"{row['power']:.0%} [{row['power_low']:.0%}, {row['power_high']:.0%}]"
        sentences.append(
            f"For {effect}, the smallest simulated size with {WANTED_POWER:.0%} power is "
            f"{row['participants']:,} participants, at {power}."
            if row["reached"]
            else f"For {effect}, no simulated size reaches {WANTED_POWER:.0%} power: "
            f"{row['participants']:,} participants give {power}."
        )
    if len(result.sizes) > MOST_NAMED:
        sentences.append(f"sizes.csv has {len(result.sizes) - MOST_NAMED} more.")
    if len(none := _counted(result).query("true == 0")):
        sentences.append(
            f"Where there is no effect, {none['power'].mean():.0%} of intervals exclude 0."
        )
    if result.effects["power"].isna().any():
        sentences.append(
            f"No power is given for an effect with fewer than {FEWEST_EXPERIMENTS} experiments: "
            "raise --replicates."
        )
    return " ".join(sentences)


def power_parts(result: Recovery) -> tuple[list[Plate], list[Table]]:
    if result.effects.empty:
        return [], []
    share, scenario = per_cent(result.interval), result.scenario
    meaning = (
        f"Power is the share of {scenario.replicates} simulated experiments whose {share} interval "
        "excludes 0."
    )
    keys = [key for key in beside_size(list(scenario.vary)) if not key.endswith(".rules")]
    keys += [column for column in CONTRAST[:2] if result.effects[column].nunique() > 1]
    keys += CONTRAST[2:]
    measures = ["participants", "true", "bias", "coverage"]
    caption = "Each level minus its baseline, on the parameter's own scale."
    if _counted(result).empty:
        return [], [
            Table("Effects", result.effects[keys + measures].round(3), caption, "effects.csv")
        ]
    bars = f"Bars are {share} Wilson intervals of its Monte Carlo error."
    tables = [
        Table(
            "Effects",
            result.effects[[*keys, *measures, "power", "power_se"]].round(3),
            f"{caption} {meaning} power_se is its Monte Carlo standard error.",
            "effects.csv",
        )
    ]
    if len(sizes := result.sizes):
        rows = sizes[[*keys, "true", "participants", "power", "power_se"]].round(3)
        rows["reached"] = sizes["reached"].map({True: "yes", False: "no"})
        caption = f"The smallest simulated size with {WANTED_POWER:.0%} power, or else the largest."
        tables.append(Table("Sizes", rows, caption, "sizes.csv"))
    return [Plate("power", plot_power(result), f"{meaning} {bars}")], tables
