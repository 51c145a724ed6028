"""The report of a round robin."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...environments.exact import PayoffMatrix
from ...runtime.storage import versions
from ..page import Page, Plate, Table
from ..style import panels, styled
from .evolution import payoff_methods, payoff_table

CELLS_WRITTEN, RULES_NAMED = 12, 40


def draw_matrix(values: pd.DataFrame, label: str, row: str, column: str, **scale: Any) -> Figure:
    side = float(np.clip(2.2 + 0.5 * len(values), 4, 8))
    figure, (axes,) = panels(size=(side + 1.2, side))
    image = axes.imshow(values, **scale)
    figure.colorbar(image, label=label, shrink=0.8, format="{x:g}")
    if len(values) <= RULES_NAMED:
        axes.set_xticks(range(len(values)), values.columns, rotation=40, ha="right")
        axes.set_yticks(range(len(values)), values.index)
    if len(values) <= CELLS_WRITTEN:
        write_values(axes, image, values, "{:.3g}")
    axes.set(ylabel=row, xlabel=column)
    return figure


def write_values(axes: Any, image: Any, values: pd.DataFrame, form: str) -> None:
    for (i, j), value in np.ndenumerate(values):
        if not np.isnan(value):
            dark = np.dot(image.to_rgba(value)[:3], (0.3, 0.6, 0.1)) < 0.5
            colour, text = "white" if dark else "black", form.format(value)
            axes.text(j, i, text, ha="center", va="center", color=colour, fontsize=8.5)


@styled
def plot_payoffs(result: PayoffMatrix) -> Figure:
    """What each rule earns against each."""
    return draw_matrix(result.payoff, "Payoff per round", "Rule", "Opponent")


def page(result: PayoffMatrix) -> Page:
    ranking = result.ranking.rename(columns=lambda name: name.replace("_", " "))
    means, best = ranking["payoff"], ranking.index[ranking["rank"] == 1]
    leader = best[0] if len(best) == 1 else f"{best[0]}, level with {len(best) - 1} more,"
    return Page(
        title="A round robin",
        finding=(
            f"Against all {len(means):,} rules, itself included, {leader} earns most: "
            f"{means.iloc[0]:.4g} per round. The least is {means.iloc[-1]:.4g}."
        ),
        verdict="" if "games" in result.settings else "No payoff is simulated.",
        plates=[Plate("payoffs", plot_payoffs(result), "The row's payoff against the column.")],
        tables=[
            Table("Ranking", ranking.reset_index(), "By the mean payoff.", "ranking.csv"),
            *payoff_table(result.payoff),
        ],
        repeat={**result.settings, "versions": versions()},
        methods=f"Each rule met each, and itself.{payoff_methods(result.settings)}",
    )
