"""The report of the replicator map, or of fixation, under several conditions."""

import pandas as pd
from matplotlib.figure import Figure

from ...environments.evolution import Evolution, Fixation
from ...environments.evolution.results import Evolutions
from ...runtime.storage import versions
from ..page import Page, Plate, Table
from ..style import COLOURS, MUTED, panels, styled
from . import evolution, fixation

RULES_NAMED, CONDITIONS_DRAWN = 7, 40


def _shares(result: Evolutions) -> pd.DataFrame:
    """Conditions × the commonest rules, and the rest."""
    labels = [
        ", ".join(f"{k} = {v}" for k, v in condition.items()) for condition in result.conditions
    ]
    shares = (
        pd.DataFrame([_outcome(outcome) for outcome in result.results]).set_axis(labels).fillna(0)
    )
    named = shares.max().nlargest(RULES_NAMED)
    shown = shares[named.index[(named >= 0.01) | (named == named.max())]]
    rest = shares.drop(columns=shown.columns)
    return shown.assign(**{"all others": rest.sum(axis=1)}) if rest.size else shown


def _outcome(result: Evolution | Fixation) -> pd.Series:
    return result.final["share"] if isinstance(result, Evolution) else result.abundance


@styled
def plot_conditions(result: Evolutions) -> Figure:
    """The rules' final shares, or their abundance, in each condition."""
    shares = _shares(result).head(CONDITIONS_DRAWN)
    figure, (axes,) = panels(size=(8, 1.6 + 0.32 * len(shares)))
    before = shares.cumsum(axis=1) - shares
    for rule, colour in zip(shares, COLOURS, strict=False):
        colour = MUTED if rule == "all others" else colour
        axes.barh(shares.index, shares[rule], left=before[rule], color=colour, label=rule)
    infinite = isinstance(result.results[0], Evolution)
    axes.set(xlabel="Share in the last generation" if infinite else "Share of time", xlim=(0, 1))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def page(result: Evolutions) -> Page:
    shares, first = _shares(result), result.results[0]
    leaders = pd.Series([_outcome(outcome).idxmax() for outcome in result.results]).value_counts()
    counts = ", ".join(f"{rule} in {count}" for rule, count in leaders.head(4).items())
    if isinstance(first, Evolution):
        runs = [run for run in result.results if isinstance(run, Evolution)]
        moving = sum(bool(evolution.unsettled(run)) for run in runs)
        verdict = f"The shares had settled in {len(shares) - moving} of the {len(shares)} runs."
        methods = evolution.methods(first.settings)
    else:
        verdict, methods = "", fixation.methods(first.settings)
    caption = "The commonest rules in each condition."
    drawn = f" Only the first {CONDITIONS_DRAWN} are drawn." * (len(shares) > CONDITIONS_DRAWN)
    rows = shares.round(4).reset_index(names="condition", allow_duplicates=True)
    return Page(
        title="Evolution under several conditions",
        finding=f"Over {len(shares)} conditions, the commonest rule is {counts}.",
        verdict=verdict,
        plates=[Plate("conditions", plot_conditions(result), caption + drawn)],
        tables=[Table("Shares", rows, caption, f"{next(iter(first.tables()))}.csv")],
        repeat={
            **result.settings,
            "seed": first.settings.get("seed"),
            "versions": versions("numba"),
        },
        methods=f"{methods} These are the first condition's settings.",
    )
