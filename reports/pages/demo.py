"""The demo's report."""

from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from matplotlib.figure import Figure

from ...inference.evidence import evidence_for
from ...runtime.storage import versions
from ..demo import EXPERIMENT, PAIRS, ROUNDS, WHAT_IF, Demo
from ..page import Page, Plate, Table
from ..style import AGENTS, COLOURS, MUTED, PEOPLE, panels, styled
from . import whatif
from .recovery import draw_estimates

NAMES = {"pairs": "pairs", "well-mixed": "strangers", "lattice": "lattice"}
SHADES = dict(zip(NAMES.values(), COLOURS, strict=False))


def _cooperation(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.query("statistic == 'cooperation' and players == 'all'")
    return rows.assign(structure=rows["structure.name"].map(NAMES))


def _treatments(evidence: Any) -> pd.DataFrame:
    table = evidence.treatments
    kinds = [table["strangers"] == 1, table["coplayers"] > 1]
    return table.assign(structure=np.select(kinds, ["strangers", "lattice"], "pairs"))


@styled
def plot_structures(result: Demo) -> Figure:
    """The what-if, its course, and the forecasts of real people that it rests on."""
    figure, (means, course, record) = panels(3, size=(3.3, 3.3), sharey=True)
    summary, rounds = _cooperation(result.whatif.summary), _cooperation(result.whatif.rounds)
    treatments = _treatments(evidence_for("dilemma"))
    record.plot([0, 1], [0, 1], "-", color=MUTED, lw=0.7)
    for name, colour in SHADES.items():
        row, line, real = (t[t.structure == name] for t in (summary, rounds, treatments))
        means.vlines(row["structure"], row["low"], row["high"], color=colour, lw=2)
        means.plot(row["structure"], row["mean"], "o", color=colour, ms=7)
        course.plot(line["round"], line["mean"], "-", color=colour)
        record.plot(real["people"], real["mean"], "o", color=colour, alpha=0.8, label=name)
    means.set(title="What a new experiment may show", xlim=(-0.6, 2.6), ylim=(0, 1))
    means.set(ylabel="Cooperation of the agents")
    course.set(title="Its expected course", xlabel="Round")
    record.set(title="Forecasts of left-out studies", xlabel="Cooperation of real people")
    record.legend(loc="upper left")
    return figure


@styled
def plot_fit(result: Demo) -> Figure:
    """The simulated log, and what its fit finds."""
    figure, (log, fit) = panels(2, size=(3.6, 3.1))
    trials = result.fit.trials
    each = trials.pivot_table("p", "offer", "participant")
    log.plot(each.interpolate("index", limit_area="inside"), color=MUTED, lw=0.5, alpha=0.4, ls="-")
    means = trials.groupby("offer")[["action", "p"]].mean()
    log.plot(means["p"], color=AGENTS, linewidth=2, linestyle="-", label="fitted")
    log.plot(means["action"], "o", color=PEOPLE, label="in the log")
    log.set(title="Fit a rule to the log", xlabel="Offer (% of the pie)", ylabel="Acceptance")
    log.legend(loc="lower right")
    draw_estimates(fit, _reference(result))
    fit.set(title="Measure each person", xlabel="True fair offer (%)")
    fit.set(ylabel="Estimated fair offer (%)")
    return figure


def _reference(result: Demo) -> pd.DataFrame:
    return result.people[result.people["parameter"] == "reference"]


def _finding(result: Demo) -> str:
    places = {"pairs": "in fixed pairs", "strangers": "among strangers", "lattice": "on a lattice"}
    first, second, third = (
        f"{row.mean:.2f} ({row.low:.2f} to {row.high:.2f}) {places[str(row.structure)]}"
        for row in _cooperation(result.whatif.summary).itertuples()
    )
    return (
        f"In a prisoner's dilemma of 50 rounds, people like those of public studies cooperate at "
        f"{first}, {second}, and {third}. The intervals hold 90% of what a new experiment may show."
    )


def _verdict(evidence: Any) -> str:
    record, counts = evidence.summary().iloc[0], _treatments(evidence).groupby("structure").study
    studies = counts.nunique()
    return (
        f"With each study left out in turn, the rule missed the cooperation of {record.treatments} "
        f"real treatments by {record.mae:.3f} on average, and a regression by "
        f"{record.regression_mae:.3f}. Its intervals held {record.held:.0%} of them. Pairs rest on "
        f"{studies['pairs']} studies, strangers on {studies['strangers']}, and the lattice on "
        f"{studies['lattice']}. No study sets strangers against a lattice, so their order is "
        "open. The rule's form was chosen by the same forecasts."
    )


def page(result: Demo) -> Page:
    people, future = _reference(result), whatif.page(result.whatif)
    evidence: Any = evidence_for("dilemma")
    covered = people["true"].between(people["low"], people["high"]).sum()
    structures = (
        "Left and middle: 100 simulated players, who make one move a round and know when the game "
        "ends. On the lattice, four neighbours share that move. Right: each point is a treatment "
        "of a public study, with its own payoffs and length, forecast by agents estimated without "
        "that study. On the diagonal, the forecast came true. The full report is in whatif/."
    )
    fitted = (
        f"With a log, you can measure your own participants. log.csv holds {PAIRS} simulated "
        f"responders in the ultimatum game, with {ROUNDS} choices each. Left: their acceptance; "
        f"each grey line is one person. Right: what each regards as a fair offer. {covered} of the "
        f"{PAIRS} true values lie in their 90% intervals. The fit "
        f"{'converged' if result.fit.diagnostics['converged'] else 'did not converge'}, and its "
        "report is in fit/."
    )
    return Page(
        title="Pairs, strangers or a lattice?",
        finding=_finding(result),
        verdict=_verdict(evidence),
        experiment=future.experiment,
        plates=[
            Plate("structures", plot_structures(result), structures),
            Plate("fit", plot_fit(result), fitted),
        ],
        tables=[
            *(
                Table(table.title, table.rows, table.caption, f"whatif/{table.file}")
                for table in future.tables
            ),
            Table(
                "The public studies",
                evidence.studies,
                "people counts those whose choices were fitted. The other studies give only means, "
                "and serve as tests.",
            ),
        ],
        repeat={
            "seed": result.seed,
            "scenario": WHAT_IF.format(seed=result.seed),
            "experiment": tomli_w.dumps(EXPERIMENT),
            "fit": f"reciprocity fit log.csv --rule cox-responder --seed {result.seed}",
            "versions": versions("pymc"),
        },
        methods=f"{future.methods} For the fit, we simulated {PAIRS} pairs in {ROUNDS} ultimatum "
        "games, and fitted the rule that generated the responses, with partial pooling.",
    )
