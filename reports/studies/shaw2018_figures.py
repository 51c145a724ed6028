"""Shaw et al.'s behavioural figure, redrawn from a simulated experiment, and its refit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit, logit

from ..page import Plate
from ..style import COLOURS, MUTED, panels, styled
from .shaw2018_experiment import PROPOSERS, RESPONDERS, ROLES

MEASURES = {PROPOSERS: "selfish offers made", RESPONDERS: "selfish offers accepted"}
ROLE_COLOURS = dict(zip(ROLES, COLOURS, strict=False))


def plates(
    rounds: pd.DataFrame,
    trials: Mapping[str, pd.DataFrame],
    people: pd.DataFrame,
    ranking: pd.DataFrame,
) -> list[Plate]:
    return [
        Plate(
            "choice_sets",
            plot_choice_sets(rounds),
            "After the paper's Fig. 1A: the mean and standard deviation over the 19 simulated "
            "pairs of the refitted experiment.",
        ),
        Plate(
            "utility",
            plot_utility(trials),
            "After Fig. 1B: simulated choices in ten equal bins of the fitted log odds, which "
            "stand for the paper's expected utility. The line is the logistic function.",
        ),
        Plate(
            "alpha_against_selfish_offers",
            plot_alpha(people),
            "After Fig. 1C: each simulated player's fitted α against their play.",
        ),
        Plate(
            "example_pairs",
            plot_pairs(rounds, people),
            "After Fig. 1D: the pairs whose proposer has the lowest, the median and the highest "
            "fitted α.",
        ),
        Plate(
            "recovery",
            plot_recovery(people),
            "Fitted against true α, with 90% intervals where the fit gives them.",
        ),
        Plate(
            "ranking",
            plot_ranking(ranking),
            "How far each rule falls behind the best, with two standard errors.",
        ),
    ]


@styled
def plot_choice_sets(rounds: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(size=(8.4, 3.3))
    keys = ["condition", "selfish", "generous"]
    for shift, role in zip((-0.2, 0.2), ROLES, strict=True):
        pairs = rounds.groupby([*keys, "proposer"])[role.measure].mean()
        sets = pairs.groupby(keys).agg(["mean", "std"]).sort_index(ascending=False)
        places = np.arange(len(sets)) + shift
        style = {"color": ROLE_COLOURS[role], "ecolor": MUTED, "label": MEASURES[role]}
        axes.bar(places, sets["mean"], 0.38, yerr=sets["std"], **style)
    labels = [f"{generous:g} or {selfish:g}\n{kind}" for kind, selfish, generous in sets.index]
    axes.set_xticks(range(len(sets)), labels)
    axes.set(xlabel="choice set: the responder's share, generous or selfish", ylabel="proportion")
    axes.set_ylim(0, 1.05)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def plot_utility(trials: Mapping[str, pd.DataFrame]) -> Figure:
    figure, axes = panels(2, size=(4.2, 2.9), sharey=True)
    choices = {PROPOSERS: "the generous offer", RESPONDERS: "accepting"}
    for panel, role in zip(axes, ROLES, strict=True):
        rows = trials[role.name]
        rows = rows.assign(odds=logit(rows.p.clip(1e-3, 1 - 1e-3)))
        bins = rows.groupby(pd.qcut(rows.odds.rank(method="first"), 10))[["odds", "action"]].mean()
        line = np.linspace(bins.odds.min() - 0.5, bins.odds.max() + 0.5)
        panel.plot(line, expit(line), color=MUTED)
        panel.plot(bins.odds, bins.action, "o", color=ROLE_COLOURS[role])
        panel.set(title=role.name, xlabel=f"fitted log odds of {choices[role]}")
        panel.set_ylabel("proportion chosen")
    return figure


@styled
def plot_alpha(people: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.2, 2.9), sharey=True)
    for panel, role in zip(axes, ROLES, strict=True):
        own = people[people.role == role.name]
        for condition, colour, marker in zip(("PR", "PP"), COLOURS[2:], "os", strict=False):
            rho = own.alpha.corr(own[condition], method="spearman")
            label = f"{condition}, ρ = {rho:.2f}".replace("-", "−")
            panel.plot(own.alpha, own[condition], marker, color=colour, label=label)
        panel.set(title=role.name, xlabel="fitted α", ylabel=MEASURES[role], ylim=(0, 1.02))
        panel.legend()
    return figure


@styled
def plot_pairs(rounds: pd.DataFrame, people: pd.DataFrame) -> Figure:
    figure, axes = panels(3, size=(2.8, 2.7), sharey=True)
    alpha = people.set_index("participant").alpha
    ranked = alpha[rounds.proposer.unique()].sort_values().index
    for panel, proposer in zip(axes, ranked[[0, len(ranked) // 2, -1]], strict=True):
        pair = rounds[rounds.proposer == proposer].set_index("round").sort_index()
        for role in ROLES:
            count = pair[role.measure].fillna(0).cumsum()
            panel.plot(count, color=ROLE_COLOURS[role], label=MEASURES[role])
        title = f"α: proposer {alpha[proposer]:.2f}, responder {alpha[pair.responder[1]]:.2f}"
        panel.set(title=title, xlabel="round")
    axes[0].set_ylabel("count so far")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@styled
def plot_recovery(people: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.2, 3.1))
    for panel, role in zip(axes, ROLES, strict=True):
        own = people[people.role == role.name]
        panel.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
        panel.vlines(own.true_alpha, own.low, own.high, color=ROLE_COLOURS[role], alpha=0.4)
        panel.plot(own.true_alpha, own.alpha, "o", color=ROLE_COLOURS[role])
        rho = own.true_alpha.corr(own.alpha, method="spearman")
        panel.set(title=f"{role.name}: ρ = {rho:.2f}", xlabel="true α", ylabel="fitted α")
    return figure


@styled
def plot_ranking(ranking: pd.DataFrame) -> Figure:
    figure, axes = panels(2, size=(4.2, 2.0))
    for panel, role in zip(axes, ROLES, strict=True):
        rows = ranking[ranking.role == role.name]
        errors = 2 * rows.difference_se
        panel.errorbar(rows.difference, rows.fit, xerr=errors, fmt="o", color=ROLE_COLOURS[role])
        panel.set(title=role.name, xlabel="elpd minus the best's", ylim=(len(rows) - 0.5, -0.5))
    return figure
