"""The report of evolution among agents: a what-if that leads with the groups' shares."""

from dataclasses import replace
from inspect import getdoc

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...environments.evolution import make_dynamic
from ...scenarios.sweep import WhatIf
from ..page import Page, Plate, Table
from ..style import COLOURS, legend_below, panels, styled
from . import whatif
from .whatif_evidence import caveat, evidence
from .whatif_figures import group_colours
from .whatif_words import setting, subject

PANELS = 9


def _by_condition(result: WhatIf, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    shares, keys = table[table["statistic"] == "share"], list(result.scenario.vary)
    if not keys:
        return [("", shares)]
    return [
        (", ".join(f"{key} = {value}" for key, value in zip(keys, values, strict=True)), rows)
        for values, rows in shares.groupby(keys, sort=False)
    ]


@styled
def plot_group_shares(result: WhatIf) -> Figure:
    """Each group's mean share by round, in each condition."""
    conditions = _by_condition(result, result.rounds)[:PANELS]
    figure, all_axes = panels(len(conditions), sharey=True)
    styles = {
        name: {"color": colour, "linestyle": ("-", "--", ":")[number // len(COLOURS) % 3]}
        for number, (name, colour) in enumerate(group_colours(result).items())
    }
    for axes, (label, rows) in zip(all_axes, conditions, strict=True):
        for name, own in rows.groupby("players", sort=False):
            axes.plot(np.arange(len(own)) + 1, own["mean"], label=name, **styles.get(name, {}))
        axes.set(xlabel="Round, through all matches", ylim=(-0.02, 1.02))
        axes.set_title(label.replace(", ", "\n"))
    all_axes[0].set_ylabel("Share of the players")
    legend_below(figure, *all_axes[0].get_legend_handles_labels())
    return figure


def fates(result: WhatIf) -> pd.DataFrame:
    """Each group's share at first and in the last rounds, and how often it had all or none."""
    rows = []
    both = (
        _by_condition(result, table) for table in (result.rounds, result.summary, result.replicates)
    )
    for (label, rounds), (_, summary), (_, replicates) in zip(*both, strict=True):
        for name, own in replicates.groupby("players", sort=False):
            late = summary[summary["players"] == name].iloc[0]
            rows.append(
                {
                    "condition": label,
                    "players": name,
                    "at first": rounds.loc[rounds["players"] == name, "mean"].iloc[0],
                    "later": late["mean"],
                    "se": late["se"],
                    "took over": (own["value"] == 1).mean(),
                    "died out": (own["value"] == 0).mean(),
                }
            )
    return pd.DataFrame(rows)


def page(result: WhatIf) -> Page:
    usual = whatif.page(result)
    dynamics = [make_dynamic(condition.scenario.evolution or {}) for condition in result.conditions]
    processes = {dynamic.name: getdoc(type(dynamic)) for dynamic in dynamics}
    described = " ".join(f"Process {name}: {doc}" for name, doc in processes.items())
    title = f"Evolution among agents: {subject(result)}"
    usual = replace(usual, title=title, methods=f"{usual.methods} {described}")
    if len(result.conditions[0].groups) == 1:
        return usual
    table = fates(result)
    # Where one group gains another loses, so the finding follows the one that starts rarest.
    rarest = table.loc[table["at first"].idxmin(), "players"]
    own = table[table["players"] == rarest]
    last = f"the last {result.scenario.last} rounds" if result.scenario.last else "all rounds"
    extremes = list(dict.fromkeys([own["later"].idxmax(), own["later"].idxmin()]))
    courses = [
        f"from {row['at first']:.1%} to {row['later']:.1%}"
        + (f" with {row['condition']}" if row["condition"] else "")
        for _, row in own.loc[extremes].iterrows()
    ]
    caption = (
        f"Mean shares in the first round, and over {last}, with the Monte Carlo error. A group "
        "took over, or died out, in a replicate if it had all players, or none, throughout those."
    )
    drawn = f" Only the first {PANELS} conditions are drawn." * (len(result.conditions) > PANELS)
    shown = table.round(4).drop(columns=[] if result.scenario.vary else ["condition"])
    certainty = (
        f"Over {result.scenario.replicates} replicates, the Monte Carlo error of that share is "
        f"at most {own['se'].max():.1%}."
        if own["se"].notna().all()
        else "There are too few replicates to say how sure this is."
    )
    return replace(
        usual,
        finding=caveat(result)
        + f"The share of {rarest} goes {', and '.join(courses)}, as a mean over {last}. "
        + setting(result),
        verdict=f"{certainty} {evidence(result)}".strip(),
        plates=[
            Plate("shares", plot_group_shares(result), f"Means over replicates.{drawn}"),
            *usual.plates,
        ],
        tables=[Table("Who spread", shown, caption), *usual.tables],
    )
