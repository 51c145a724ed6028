"""The demo's report."""

import pandas as pd
from matplotlib.figure import Figure

from ...runtime.storage import versions
from ..demo import EXPERIMENT, PAIRS, ROUNDS, WHAT_IF, Demo
from ..page import Page, Plate, Table
from ..style import AGENTS, COLOURS, MUTED, PEOPLE, panels, styled
from . import whatif
from .measures import LABELS
from .recovery import draw_estimates


def _reference(result: Demo) -> pd.DataFrame:
    return result.people[result.people["parameter"] == "reference"]


@styled
def plot_loop(result: Demo) -> Figure:
    """The log, the fit and the what-if, side by side."""
    figure, (log, fit, future) = panels(3, size=(3.3, 3.1))
    trials = result.fit.trials
    each = trials.pivot_table("p", "offer", "participant")
    log.plot(each.interpolate("index", limit_area="inside"), color=MUTED, lw=0.5, alpha=0.4, ls="-")
    means = trials.groupby("offer")[["action", "p"]].mean()
    log.plot(means["p"], color=AGENTS, linewidth=2, linestyle="-", label="fitted")
    log.plot(means["action"], "o", color=PEOPLE, label="in the log")
    log.set(title="1. Fit a rule to the log", xlabel="Offer (% of the pie)")
    log.set(ylabel=LABELS["acceptance"])
    log.legend(loc="lower right")

    draw_estimates(fit, _reference(result))
    fit.set(title="2. Measure each person", xlabel="True fair offer (%)")
    fit.set(ylabel="Estimated fair offer (%)")

    rounds = result.whatif.rounds.query("statistic == 'acceptance' and players == 'all'")
    for colour, (name, rows) in zip(COLOURS, rounds.groupby("structure.name"), strict=False):
        future.plot(rows["round"], rows["mean"], color=colour, label=name)
    future.set(title="3. Run such people on a network", xlabel="Round")
    future.set(ylabel=LABELS["acceptance"])
    future.legend(loc="center right")
    return figure


def page(result: Demo) -> Page:
    people, fit, future = _reference(result), result.fit, whatif.page(result.whatif)
    covered = people["true"].between(people["low"], people["high"]).sum()
    diagnostics = fit.diagnostics
    population = fit.population[["parameter", "mean", "low", "high", "ess", "r_hat"]]
    caption = (
        "Left: acceptance in the simulated log, and as fitted; each grey line is one person. "
        "Middle: what each regards as a fair offer, with 90% intervals. Right: new people drawn "
        "from the fit respond. The gap comes from the proposals, which a fixed rule makes by "
        "learning what each partner accepts."
    )
    return Page(
        title="The whole loop, on simulated data",
        finding=f"From {ROUNDS} choices each, the fit finds what {PAIRS} simulated responders "
        f"regard as fair (r = {people['true'].corr(people['mean']):.2f}; {covered} of {PAIRS} true "
        f"values lie in their 90% intervals). New people drawn from it then play on a network. "
        f"{future.finding}",
        verdict=f"The fit {'converged' if diagnostics['converged'] else 'did not converge'} "
        f"(R-hat at most {diagnostics['max_r_hat']:.3f}, and "
        f"{diagnostics['min_ess']:,.0f} effective draws or more). {future.verdict} "
        "Each step's own report is in fit/ and whatif/.",
        warnings=result.warnings,
        plates=[
            Plate("loop", plot_loop(result), caption),
            *(plate for plate in future.plates if plate.name in ("contrasts", "network")),
        ],
        tables=[
            Table(
                "The fitted population",
                population.round({"ess": 0}),
                "The typical person's values, and the spread between people (.sd).",
                "fit/population.csv",
            ),
            *(
                Table(
                    table.title,
                    table.rows.query("players == 'all'"),
                    table.caption,
                    f"whatif/{table.file}",
                )
                for table in future.tables
            ),
        ],
        repeat={
            "seed": result.seed,
            "experiment": str(EXPERIMENT),
            "fit": f"reciprocity fit log.csv --rule cox-responder --seed {result.seed}",
            "priors": "the defaults",
            "scenario": WHAT_IF.format(seed=result.seed),
            "versions": versions("pymc", "numba"),
        },
        methods=f"No person took part. We simulated {PAIRS} pairs in {ROUNDS} ultimatum games, and "
        "fitted the reciprocity rule that generated the responses, with partial pooling. "
        f"{future.methods}",
    )
