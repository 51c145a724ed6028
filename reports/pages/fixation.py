"""The report of fixation probabilities."""

from collections.abc import Mapping
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ...environments.evolution import Fixation
from ...runtime.storage import versions
from ..page import Page, Plate, Table
from ..style import styled
from .evolution import payoff_methods, payoff_table
from .round_robin import draw_matrix


@styled
def plot_fixation(result: Fixation) -> Figure:
    """Each invader's chance among each resident, as a multiple of a neutral mutant's."""
    names = result.payoff.index
    ratios = result.pairs.pivot(index="invader", columns="resident", values="times_neutral")
    scale = LogNorm(1 / result.settings["size"], result.settings["size"], clip=True)
    label = "Fixation probability ÷ neutral"
    ratios = ratios.loc[names, names].clip(lower=1e-300)
    return draw_matrix(ratios, label, "Invader", "Resident", norm=scale, cmap="PuOr_r")


def finding(result: Fixation) -> str:
    best = result.pairs.loc[result.pairs["probability"].idxmax()]
    return (
        f"When mutants are rare, a population of {result.settings['size']:,} spends most time with "
        f"{result.abundance.idxmax()}: {result.abundance.max():.1%}. The likeliest takeover is "
        f"{best['invader']} among {best['resident']}, with probability {best['probability']:.3g}, "
        f"or {best['times_neutral']:.3g} times a neutral mutant's."
    )


def methods(settings: Mapping[str, Any]) -> str:
    fitness = "exp(s × payoff)" if settings["fitness"] == "exponential" else "1 − s + s × payoff"
    return (
        "Fixation probabilities are those of the Moran process in a well-mixed population, in "
        f"which nobody plays against themselves. Fitness was {fitness}, with s the strength of "
        "selection. Abundances are the stationary distribution in the limit of rare mutations, "
        f"each equally likely to bring any rule.{payoff_methods(settings)}"
    )


def page(result: Fixation) -> Page:
    caption = "Above 1, selection favours the invader."
    abundance = result.abundance.sort_values(ascending=False).reset_index()
    pairs = result.pairs.rename(columns={"times_neutral": "times neutral"})
    threshold = "threshold is the share from which the invader grows in an infinite population."
    return Page(
        title="Fixation in a finite population",
        finding=finding(result),
        verdict="" if "games" in result.settings else "Nothing here is simulated.",
        plates=[Plate("fixation", plot_fixation(result), caption)],
        tables=[
            Table("Abundance", abundance, "The share of time with each rule.", "abundance.csv"),
            Table("Takeovers", pairs, f"The {threshold}", "fixation.csv"),
            *payoff_table(result.payoff),
        ],
        repeat={**result.settings, "versions": versions("scipy")},
        methods=methods(result.settings),
    )
