"""The figures of Li et al. 2022, redrawn."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...environments import Evolution
from ..pages.evolution import draw_shares, generation_axis
from ..style import COLOURS, MUTED, panels, styled


@styled
def errors_and_noise(
    plays: Mapping[str, pd.DataFrame], table: pd.DataFrame, formula: Callable[[Any, Any], Any]
) -> Figure:
    figure, (moves, rates) = panels(2, size=(4.6, 3.1))
    ticks = {}
    for block, (rule, play) in enumerate(plays.items()):
        moves.text(0.6, 3.4 * block - 0.8, rule, fontweight="bold")
        for row, player in enumerate(("Alice", "Bob")):
            ticks[height := 3.4 * block + row] = player
            for number, move in play[player].items():
                colour = COLOURS[1 - move]
                moves.text(number, height, "DC"[move], ha="center", va="center", color=colour)
        wrong = play.index[play["error"]]
        moves.plot(wrong, [height] * len(wrong), "ko", markerfacecolor="none", markersize=15)
    moves.set_yticks(list(ticks), list(ticks.values()))
    moves.set(xlabel="Round", xlim=(0.4, len(play) + 0.6), ylim=(height + 0.8, -1.4))
    noise = np.linspace(0, 0.42)
    for colour, (tolerance, rows) in zip(COLOURS, table.groupby("tolerance"), strict=False):
        rates.plot(
            noise, formula(tolerance, noise), "-", color=colour, label=f"tolerance {tolerance}"
        )
        rates.plot(rows["noise"], rows["cooperation"], "o", color=colour)
    rates.set(xlabel="Noise", ylabel="CURE's cooperation with itself")
    rates.legend()
    return figure


@styled
def invasions(courses: Mapping[tuple[str, float], pd.Series]) -> Figure:
    residents = list(dict.fromkeys(resident for resident, _ in courses))
    figure, all_axes = panels(len(residents), size=(3.0, 2.0), sharex=True, sharey=True)
    for (resident, noise), shares in courses.items():
        place = residents.index(resident)
        all_axes[place].plot(shares.iloc[1:], label=f"noise {noise:g}")
        all_axes[place].set(title=f"{'abcdefghi'[place]}: {resident}")
    generation_axis(all_axes[0])
    figure.supxlabel("Generation", fontsize=10)
    figure.supylabel("Share of CURE", fontsize=10)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _draw_run(axes: Any, title: str, run: Evolution) -> None:
    draw_shares(axes, run, named=4)
    axes.set_title(title)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.24),
        ncols=2,
        fontsize=7,
        handlelength=1,
        columnspacing=1,
    )


@styled
def many_rules(runs: Mapping[str, Evolution]) -> Figure:
    figure, all_axes = panels(len(runs) + 1, size=(3.3, 3.1))
    payoff = all_axes.pop(3)
    for axes, (name, run) in zip(all_axes, runs.items(), strict=True):
        _draw_run(axes, name, run)
    for name in list(runs)[:2]:
        payoff.plot(runs[name].mean_payoff.iloc[1:], label=name[3:])
    payoff.set(title="d: payoffs", xlabel="Generation", ylabel="Mean payoff")
    generation_axis(payoff)
    payoff.legend()
    return figure


@styled
def contests(runs: Mapping[str, Evolution]) -> Figure:
    figure, all_axes = panels(len(runs), size=(3.3, 3.1))
    for axes, (name, run) in zip(all_axes, runs.items(), strict=True):
        _draw_run(axes, name.capitalize(), run)
    return figure


@styled
def regimes(ends: pd.DataFrame) -> Figure:
    figure, all_axes = panels(2, size=(4.4, 3.0), sharey=True)
    for axes, rows in zip(all_axes, (ends, ends.loc[3.55:3.7]), strict=True):
        axes.plot(rows, "o-", label=list(rows.columns))
        axes.vlines([3.625, 3.675], 0, 1, color=MUTED, linestyle=":")
        axes.set_xlabel("Reward for mutual cooperation, R")
    all_axes[0].set_ylabel("Final share")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    all_axes[1].set_title("Near the borders")
    return figure


@styled
def other_game(table: pd.DataFrame, label: str) -> Figure:
    figure, (cooperation, shares) = panels(2, size=(4.4, 2.8), sharey=True)
    for case in ("with", "without"):
        cooperation.plot(table[f"cooperation {case} CURE"], "o-", label=f"{case} CURE")
    shares.plot(table[["CURE", "WSLS"]], "o-", label=["CURE", "WSLS"])
    for axes, name in ((cooperation, "Final cooperation"), (shares, "Final share")):
        axes.set(xlabel=label, ylabel=name, ylim=(-0.04, 1.04))
        axes.legend()
    return figure


@styled
def people(pairs: pd.Series, by_round: pd.Series, counts: pd.DataFrame) -> Figure:
    figure, (means, course, predicted) = panels(3, size=(3.3, 3.3))
    for place, (treatment, colour) in enumerate(zip(counts.columns, COLOURS, strict=False)):
        rates = pairs[treatment]
        means.plot(place + np.linspace(-0.25, 0.25, len(rates)), rates, ".", color=colour)
        means.errorbar(place, rates.mean(), rates.sem(), fmt="ks", capsize=4)
        rounds = by_round[treatment].groupby("round")
        mean, error = rounds.mean(), rounds.sem()
        course.plot(mean, color=colour, label=treatment)
        course.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
        heights = np.arange(len(counts)) + 0.4 * place - 0.2
        predicted.bar_label(
            predicted.barh(heights, counts[treatment], 0.4, color=colour), fontsize=7
        )
    means.set_xticks([0, 1], counts.columns)
    means.set(title="a", ylabel="Cooperation (%)", xlim=(-0.6, 1.6))
    course.set(title="b", xlabel="Round", ylabel="Cooperation (%)", ylim=(0, 100))
    course.locator_params(axis="x", integer=True)
    course.legend()
    predicted.set_yticks(range(len(counts)), counts.index)
    predicted.invert_yaxis()
    predicted.set(title="c", xlabel="People predicted in full")
    return figure
