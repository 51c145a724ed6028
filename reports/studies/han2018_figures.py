"""Han et al.'s figures, redrawn from simulated sessions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..page import Plate
from ..style import COLOURS, MUTED, PEOPLE, panels, styled
from .han2018_sessions import DUAL_ROLE, LAST, ROUNDS, SINGLE_ROLE, STRUCTURES

type Plays = Mapping[tuple[str, str], pd.DataFrame]

RULES = dict(zip(("trial-and-error", "best-response", "imitate"), COLOURS, strict=False))
PUBLISHED = "people, as published"


def plates(plays: Plays, gaps: pd.DataFrame, roles: pd.DataFrame) -> list[Plate]:
    return [
        Plate(
            "time_courses",
            plot_time_courses(plays),
            "After the paper's Fig. 1: simulated means, with one standard deviation between the "
            "players of a session. Trial-and-error and best response draw their thresholds from "
            "one pool, which is matched to the people's mean, so those lines agree by design.",
        ),
        Plate(
            "behaviour_classes",
            plot_classes(plays),
            "The paper's classes of behaviour in simulated play: offers that best answer the last "
            "round's thresholds, and a player's offer p against their own threshold q.",
        ),
        Plate(
            "ring_against_mixed",
            plot_gaps(gaps),
            "How much higher simulated offers are on the ring, with two standard errors, for "
            "each source of thresholds.",
        ),
        Plate(
            "dual_against_single",
            plot_roles(roles),
            "After the paper's Fig. 3: mean offers in the second half. No rule knows how many "
            "roles its player has, so any difference comes from the thresholds that it is given.",
        ),
    ]


@styled
def plot_time_courses(plays: Plays) -> Figure:
    figure, axes = panels(4, columns=2, size=(4.2, 2.6), sharex=True, sharey=True)
    for column, structure in enumerate(STRUCTURES):
        for row, measure in enumerate(("offer", "threshold")):
            panel = axes[2 * row + column]
            for rule, colour in RULES.items():
                sessions = plays[rule, structure].groupby(["round", "session"])[measure]
                course = sessions.agg(["mean", "std"]).groupby("round").mean()
                mean, spread = course["mean"], course["std"]
                panel.plot(mean, color=colour, label=rule)
                panel.fill_between(
                    course.index, mean - spread, mean + spread, color=colour, alpha=0.12, lw=0
                )
            published = DUAL_ROLE.loc[structure, measure]
            panel.hlines(
                published, ROUNDS - LAST + 1, ROUNDS, PEOPLE, "--", label=PUBLISHED, zorder=3
            )
            panel.set(title=structure, ylabel=f"{measure} (of 100)", ylim=(0, 60))
        axes[2 + column].set_xlabel("round")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


@styled
def plot_classes(plays: Plays) -> Figure:
    figure, axes = panels(4, columns=2, size=(4.2, 2.6), sharex=True, sharey=True)
    kinds = {"altruistic": "p > q", "empathic": "p = q", "selfish": "p < q"}
    for column, structure in enumerate(STRUCTURES):
        best, classes = axes[column], axes[2 + column]
        for rule, colour in RULES.items():
            course = plays[rule, structure].groupby("round").best_response.mean()
            best.plot(course, color=colour, label=rule)
        published = DUAL_ROLE.best_response[structure]
        best.hlines(published, ROUNDS - LAST + 1, ROUNDS, PEOPLE, "--", label=PUBLISHED)
        best.set(title=structure, ylabel="best responses (%)")
        table = plays["trial-and-error", structure]
        shares = 100 * pd.crosstab(table["round"], table.kind, normalize="index")
        for (kind, sign), colour in zip(kinds.items(), COLOURS[3:], strict=False):
            classes.plot(shares[kind], color=colour, label=f"{kind}, {sign}")
        classes.set(title=f"{structure}, trial-and-error", xlabel="round", ylabel="play (%)")
    axes[0].legend(loc=(0.03, 0.5))
    axes[2].legend(loc="center right")
    return figure


@styled
def plot_gaps(gaps: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(size=(7.6, 3.4))
    responders = list(gaps.responder.unique())
    for shift, (rule, colour) in zip((-0.13, 0.13, 0), RULES.items(), strict=True):
        rows = gaps[gaps.proposer == rule]
        heights = rows.responder.map(responders.index) + shift
        axes.errorbar(rows.gap, heights, xerr=2 * rows.se, fmt="o", color=colour, label=rule)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    published = DUAL_ROLE.offer["ring"] - DUAL_ROLE.offer["well-mixed"]
    axes.axvline(published, color=PEOPLE, linestyle="--", label=PUBLISHED)
    axes.set_yticks(range(len(responders)), responders)
    axes.invert_yaxis()
    axes.set(xlabel="mean offer on the ring minus well mixed (of 100)", ylabel="thresholds")
    figure.legend(loc="outside upper center", ncols=4)
    return figure


@styled
def plot_roles(roles: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.2, 3.0), sharey=True)
    columns = {
        "dual": "dual role",
        "single": "single role",
        "single_with_dual_pool": "single role,\ndual role's pool",
    }
    places = np.arange(len(columns))
    for panel, structure in zip(axes, STRUCTURES, strict=True):
        people = [DUAL_ROLE.offer[structure], SINGLE_ROLE.offer[structure], np.nan]
        panel.bar(places - 0.27, people, 0.25, color=PEOPLE, label=PUBLISHED)
        rows = roles[roles.structure == structure].set_index("proposer")[list(columns)]
        for shift, (rule, offers) in zip((0, 0.27), rows.iterrows(), strict=True):
            panel.bar(places + shift, offers, 0.25, color=RULES[str(rule)], label=rule)
        panel.set_xticks(places, columns.values())
        title = "fixed partners" if structure == "ring" else structure
        panel.set(title=title, ylabel="mean offer (of 100)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
