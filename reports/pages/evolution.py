"""The report of a run of the replicator map."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from ...environments.evolution import Evolution
from ...runtime.errors import InputError
from ...runtime.storage import versions
from ..page import Page, Plate, Table
from ..style import COLOURS, MUTED, panels, styled

LINES_NAMED = 7
CORNERS = np.array([[0.5, 0.75**0.5], [0, 0], [1, 0]])
# Shares that move less over the last tenth of a run have settled.
SETTLED = 0.005


def generation_axis(axes: Any) -> None:
    """A logarithmic axis, from the first generation."""
    axes.set(xscale="log", xlim=(1, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())


def draw_shares(axes: Any, result: Evolution, named: int = LINES_NAMED) -> None:
    """The rules that end commonest or peak highest in colour, and the others in grey."""
    final = result.final.loc[result.shares.columns]
    order = (final["share"] * 2 + final["peak"]).sort_values(ascending=False).index
    for rank, rule in enumerate(order):
        look: dict[str, Any] = {"color": MUTED, "linewidth": 0.5, "zorder": 1}
        if rank < named:
            look = {"color": COLOURS[rank], "linewidth": 1.5, "label": rule}
        axes.plot(result.shares[rule].iloc[1:], linestyle="-", **look)
    generation_axis(axes)
    axes.set(xlabel="Generation", ylabel="Share", ylim=(-0.02, 1.02))


@styled
def plot_shares(result: Evolution) -> Figure:
    """Each notable rule's share, and the mean payoff, by generation."""
    figure, (shares, payoff) = panels(2, size=(4.6, 3.4), sharex=True)
    draw_shares(shares, result)
    payoff.plot(result.mean_payoff.iloc[1:], color="black")
    payoff.set(xlabel="Generation", ylabel="Mean payoff per round")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


@styled
def plot_simplex(result: Evolution, *more: Evolution) -> Figure:
    """The direction of selection among three rules, and the course of one run or several."""
    names, payoff = list(result.payoff.index), result.payoff.to_numpy()
    if len(result.final) != 3:
        raise InputError(f"A simplex shows three rules, and this run has {len(result.final):,}.")
    steps = 16
    inner = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    shares = np.array(inner) / steps
    earned = shares @ payoff.T
    flow = shares * (earned - (shares * earned).sum(axis=1, keepdims=True)) @ CORNERS
    speed = np.linalg.norm(flow, axis=1)
    moving = speed > 1e-10
    figure, (axes,) = panels(size=(5.2, 4.6))
    axes.fill(*CORNERS.T, fill=False, edgecolor="black", linewidth=0.8)
    arrows = (*(shares @ CORNERS)[moving].T, *(flow[moving] / speed[moving, None]).T)
    axes.quiver(*arrows, color=MUTED, pivot="mid", angles="xy", scale=32, width=0.004)
    for run in (result, *more):
        course = run.shares[names].to_numpy() @ CORNERS
        axes.plot(*course.T, "-", color=COLOURS[0])
        (first,) = axes.plot(*course[0], "o", color=COLOURS[0], markerfacecolor="white")
        (last,) = axes.plot(*course[-1], "o", color=COLOURS[1], markersize=7, zorder=3)
    for name, corner, shift in zip(names, CORNERS, (9, -16, -16), strict=True):
        axes.annotate(f"all {name}", corner, (0, shift), textcoords="offset points", ha="center")
    axes.legend([first, last], ["start", "end"], loc="upper right")
    axes.set_aspect("equal")
    axes.margins(0.08)
    axes.set_axis_off()
    return figure


def finding(result: Evolution) -> str:
    leaders = result.final.head(3)
    leaders = leaders[(leaders["share"] >= 0.005) | (np.arange(len(leaders)) == 0)]
    listed = ", ".join(f"{rule} {share:.1%}" for rule, share in leaders["share"].items())
    return (
        f"After {result.settings['generations']:,} generations, the commonest of the "
        f"{len(result.final):,} rules {'are' if len(leaders) > 1 else 'is'} {listed}. The mean "
        f"payoff went from {result.mean_payoff.iloc[0]:.4g} to {result.mean_payoff.iloc[-1]:.4g}."
    )


def unsettled(result: Evolution) -> str:
    """Why the last generation may not be the end of the story, if there is a reason."""
    late = result.shares[result.shares.index >= 0.9 * result.shares.index[-1] // 1]
    if late.size and (moved := (late.max() - late.min()).max()) > SETTLED:
        return f"The shares still moved by up to {moved:.2g} in the last tenth of the run."
    final = result.final[np.isfinite(result.final["log10_share"])]
    leads = final["payoff"][final["share"] < SETTLED] - result.mean_payoff.iloc[-1]
    if not result.settings.get("mutation") and len(leads) and leads.max() > 1e-6:
        return f"{leads.idxmax()} is rare but earns more than the mean, so it is still growing."
    return ""


def methods(settings: Mapping[str, Any]) -> str:
    fitness = "its mean payoff per round against the population"
    fitness += f", plus {settings['background']:g}" if settings["background"] else ""
    if settings["fitness"] == "shifted":
        fitness += ", less the lowest such value or 1, whichever is smaller"
    text = (
        "In each generation of an infinite population, every rule's share was multiplied by its "
        f"fitness and divided by the mean fitness. A rule's fitness was {fitness}."
    )
    if settings.get("mutation"):
        text += (
            f" From generation {settings['mutation_from']:,}, with probability "
            f"{settings['mutation']:g}, all shares shrank by the fraction "
            f"{settings['mutation_size']:g} and a random rule gained that share."
        )
    if settings["shortcut"]:
        text += (
            " Rules with a share under exp(−30) were advanced in blocks of generations, as "
            "logarithms; none was dropped."
        )
    return text + payoff_methods(settings)


def payoff_methods(settings: Mapping[str, Any]) -> str:
    if "continuation" not in settings:
        return ""
    chance = settings["continuation"]
    length = "in the long run" if chance == 1 else f"with a continuation probability of {chance:g}"
    if rounds := settings.get("rounds"):
        length = f"in games of {rounds:,} rounds" + f", which then go on {length}" * (chance < 1)
    simulated = ", but for those that were simulated" * ("games" in settings)
    return (
        f" Payoffs are means per round {length}, from the Markov chain that the rules' "
        f"definitions imply{simulated}."
    )


def payoff_table(payoff: pd.DataFrame) -> Sequence[Table]:
    rows = payoff.reset_index(names="rule", allow_duplicates=True)
    caption = "Per round, of the row against the column."
    return [Table("Payoffs", rows, caption, "payoff.csv")] if 0 < len(payoff) <= 12 else []


def page(result: Evolution) -> Page:
    caption = "Shares and the mean payoff. Generations are on a logarithmic scale."
    plates = [Plate("shares", plot_shares(result), caption)]
    if len(result.final) == 3:
        caption = "Each point is a mixture of the three rules. Arrows point where selection leads."
        plates.append(Plate("simplex", plot_simplex(result), caption))
    final = result.final.head(20).reset_index().rename(columns={"log10_share": "log10 share"})
    caption = "The commonest rules, with their payoffs against the last generation."
    return Page(
        title="Evolution in an infinite population",
        finding=finding(result),
        verdict=unsettled(result) or "The shares had settled by the last tenth of the run.",
        plates=plates,
        tables=[Table("At the end", final, caption, "final.csv"), *payoff_table(result.payoff)],
        repeat={**result.settings, "versions": versions("numba")},
        methods=methods(result.settings),
    )
