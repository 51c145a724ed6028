"""The report on `compare`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...inference.comparison.ranking import QUESTIONS, Comparison
from ...runtime.wording import joined, per_cent
from ..page import Page, Plate, Table
from ..style import AGENTS, COLOURS, MUTED, PEOPLE, panels, styled

TITLES = {
    "trials": "Leaving out one trial",
    "participants": "Predicting new participants",
    "rounds": "Predicting later rounds",
    "aic": "By AIC",
}


def _panels(comparison: Comparison) -> tuple[Figure, list, pd.Index]:
    fits = pd.Index(comparison.table.fit.unique())
    count = len(comparison.settings["methods"])
    size = (7.5 if count == 1 else 10 / count, 1.4 + 0.38 * len(fits))
    figure, axes = panels(count, size=size, sharey=True)
    axes[0].set_yticks(range(len(fits)), fits)
    axes[0].set_ylim(len(fits) - 0.5, -0.5)
    for axis, method in zip(axes, comparison.settings["methods"], strict=True):
        axis.axvline(0, color=MUTED, lw=0.8)
        axis.set_title(TITLES[method])
    return figure, axes, fits


@styled
def plot_comparison(comparison: Comparison) -> Figure:
    """Each fit's distance from the best, with two standard errors of that difference."""
    figure, axes, fits = _panels(comparison)
    for axis, (_, rows) in zip(axes, comparison.table.groupby("method", sort=False), strict=True):
        rows = rows[np.isfinite(rows.elpd)]
        place, reach = fits.get_indexer(rows.fit), rows.margin.fillna(0)
        axis.errorbar(rows.difference, place, xerr=reach, fmt="o", color=PEOPLE)
        ring = {"ms": 11, "mfc": "none", "mew": 1.5, "color": COLOURS[1], "label": "top or tied"}
        close = rows.top | rows.tied
        axis.plot(rows.difference[close], place[close], "o", **ring)
        for x, y in zip(rows.difference.iloc[1:], place[1:], strict=True):
            axis.text(x, y - 0.18, f"{x:,.1f}".replace("-", "−"), ha="center", size=8)
        axis.set_xlabel("elpd minus the top fit's")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right")
    return figure


@styled
def plot_comparison_by_person(comparison: Comparison) -> Figure:
    """For each participant, each fit's log density minus that of the best fit overall."""
    figure, axes, fits = _panels(comparison)
    jitter = np.random.default_rng(0)
    for axis, (method, rows) in zip(
        axes, comparison.table.groupby("method", sort=False), strict=True
    ):
        people = comparison.participants[comparison.participants.method == method]
        each = people.pivot(index=["session", "participant"], columns="fit", values="elpd")
        for name in rows.fit.iloc[1:]:
            place = fits.get_loc(name) + jitter.uniform(-0.25, 0.25, len(each))
            axis.plot(each[name] - each[rows.fit.iloc[0]], place, ".", color=AGENTS, alpha=0.4)
        axis.plot(0, fits.get_loc(rows.fit.iloc[0]), "o", color=PEOPLE)
        axis.set_xlabel("a person's elpd minus the top fit's")
    return figure


def _finding(rows: pd.DataFrame) -> str:
    top, second = rows.iloc[0], rows.iloc[1]
    text = f"{TITLES[top.method]}, {top.fit} does best"
    if not np.isfinite(second.elpd):
        return f"{text}: the others rule out moves that were made."
    if not rows.tied.any():
        return f"{text}, {_gap(second)} ahead of {second.fit}, and no fit ties with it."
    tied = joined([f"{row.fit} ({_gap(row)} behind)" for _, row in rows[rows.tied].iterrows()])
    return f"{text}, and ties with {tied}: these data cannot tell them apart."


def _gap(row: pd.Series) -> str:
    error = f" ± {row.difference_se:,.1f}" if np.isfinite(row.difference_se) else ""
    return f"{abs(row.difference):,.1f}{error} in elpd"


def _methods(comparison: Comparison) -> str:
    settings = comparison.settings
    sentences = {
        "trials": "Single trials were left out by Pareto-smoothed importance sampling, with each "
        "person's rule and discrete parameters summed out.",
        "participants": f"Participants were dealt at random into {settings['folds']} folds, and "
        "each fold was predicted from a refit to the others, with its people's parameters "
        "integrated over the population.",
        "rounds": f"The last {settings['later'] or 0:.0%} of each participant's rounds were "
        "predicted from a refit to the earlier ones.",
        "aic": "The elpd was estimated as the maximised log-likelihood minus the number of "
        "parameters (−AIC/2).",
    }
    return " ".join(
        [
            "Fits were compared by their expected log predictive density (elpd).",
            *(sentences[method] for method in settings["methods"]),
            f"{'Folds and standard' if settings['folds'] else 'Standard'} errors were over "
            f"{settings['clusters']}.",
            "We report the fit with the highest elpd, and as tied with it those within two "
            "standard errors of the difference, or the same quantile of a t distribution.",
        ]
    )


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    rank = pd.Series(np.select([rows.top, rows.tied], ["top", "tied"], ""), rows.index)
    rows = rows.assign(rank=rank, low=rows.difference_low, high=rows.difference_high)
    first = ["fit", "rank", "parameters", "elpd", "se", "difference", "difference_se"]
    own = ["p_loo", "high_k", "log_likelihood", "aic", "bic", "mc_error"]
    return rows.filter([*first, "low", "high", "per_move", *own]).dropna(axis=1, how="all")


def page(comparison: Comparison) -> Page:
    groups = list(comparison.table.groupby("method", sort=False))
    agree = comparison.table.fit[comparison.table.top].nunique() == 1
    verdict = "The diagnostics allow this ranking."
    if comparison.warnings:
        verdict = "Read the warnings before you rely on this ranking."
    if not agree:
        verdict += " The methods ask different questions, and put different fits on top."
    return Page(
        title="Comparison of fits",
        finding=" ".join(_finding(rows) for _, rows in groups),
        verdict=f"{verdict} The best of these may still fit badly: `reciprocity check` shows that.",
        experiment=comparison.experiment,
        plates=[
            Plate(
                "comparison",
                plot_comparison(comparison),
                "Expected log predictive density (elpd), relative to the top fit. Bars reach about "
                "two standard errors of the difference. Rings mark the top fit, and those that tie "
                "with it, whose bars reach zero.",
            ),
            Plate(
                "participants",
                plot_comparison_by_person(comparison),
                "One dot per participant. Those to the right of zero are predicted better by that "
                "fit than by the best one; many such dots speak for a mixture of rules.",
            ),
        ],
        tables=[
            Table(
                TITLES[method],
                _shown(rows),
                f"{QUESTIONS[method]} Lower and upper bound the difference's "
                f"{per_cent(comparison.settings['interval'])} interval. Per move is the geometric "
                f"mean probability of the {rows.decisions.iloc[0]:,} moves.",
                "comparison.csv",
            )
            for method, rows in groups
        ],
        repeat=comparison.settings,
        methods=_methods(comparison),
    )
