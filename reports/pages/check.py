"""The report on `check`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...agents.decisions import DECISIONS, Decision
from ...inference.checks.checking import FREE, LEVEL, ONE_STEP, Check
from ...runtime.errors import check_known
from ...runtime.wording import per_cent
from ..page import Page, Plate, Table
from ..style import AGENTS, COLOURS, PEOPLE, panels, styled

MOST_POPULATIONS = 8
TITLES = {ONE_STEP: "one step ahead", FREE: "running free"}
# Each statistic in a sentence.
NAMES = {
    "overall": "the overall level",
    "intended": "the intended level",
    "round": "the time course",
    "match": "the course over matches",
    "switching": "how often they change their move",
    "response": "the response to the last round",
    "constant": "the share who never vary",
    "spread": "the standard deviation between people",
    "percentile": "the distribution across people",
}
LEVELS = {"round": "round", "match": "match", "percentile": "percentile of people"}


def _decision(check: Check) -> Decision:
    name = check.settings["decision"]
    return check._decision or DECISIONS.get(name, Decision(name, check.settings["options"]))


def _names(check: Check) -> dict[str, str]:
    """Each of the check's statistics in a sentence."""
    stimuli = {
        stimulus.name: stimulus.name.replace("_", " ") for stimulus in _decision(check).stimuli
    }
    return {
        statistic: f"{_measure(check)} by {stimuli[statistic]}"
        if statistic in stimuli
        else NAMES.get(statistic, f"`{statistic}`")
        for statistic in check.statistics.statistic.unique()
    }


def _held(check: Check) -> str:
    return per_cent(check.settings.get("interval", 0.9))


def _yes_or_no(check: Check) -> bool:
    return check.settings["options"] == 2


def _measure(check: Check) -> str:
    decision = _decision(check)
    if decision.yes_or_no:
        return decision.measure if decision.measure != decision.name else "share of yes"
    return f"mean {decision.measure}"


def _populations(check: Check, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    by = check.settings["by"]
    if not by:
        return [("", table)]
    return [(f"{by} = {name}", rows) for name, rows in table.groupby(by, sort=False)]


@styled
def plot_check(check: Check, statistic: str = "round") -> Figure:
    """People against the agents' mean and interval, at each level of a statistic."""
    levelled = check.statistics[check.statistics.level != ""]
    check_known("statistic with levels", [statistic], set(levelled.statistic))
    table = levelled[levelled.statistic == statistic]
    populations, modes = _populations(check, table)[:MOST_POPULATIONS], table["mode"].unique()
    figure, axes = panels(
        len(populations) * len(modes), columns=len(modes), size=(4.4, 2.9), sharey=True
    )
    series, decision = sorted(set(table.after)), _decision(check)
    titles = LEVELS | {stimulus.name: stimulus.title for stimulus in decision.stimuli}
    named = any(
        stimulus.name == statistic and stimulus.is_category for stimulus in decision.stimuli
    )
    for number, axis in enumerate(axes):
        (title, rows), mode = populations[number // len(modes)], modes[number % len(modes)]
        for after, line in rows[rows["mode"] == mode].groupby("after"):
            colour = COLOURS[series.index(after)] if after else None
            _draw(axis, line, colour, f", after {after}" if after else "", named)
        axis.set_xlabel(titles.get(statistic, decision.last_round))
        axis.set_title(f"{title}: {TITLES[mode]}" if title else TITLES[mode].capitalize())
        if not number % len(modes):
            change = statistic == "response" and not _yes_or_no(check)
            axis.set_ylabel(f"change in {decision.measure}" if change else _measure(check))
        if not named and table.level.nunique() <= 5:
            axis.set_xticks(table.level.astype(float).unique())
            axis.margins(x=0.6 / table.level.nunique())
        elif statistic in ("round", "match"):
            axis.xaxis.get_major_locator().set_params(integer=True)
    handles = {
        label: handle
        for axis in axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles, loc="outside upper right", ncols=2)
    return figure


def _draw(axis: Any, rows: pd.DataFrame, colour: str | None, suffix: str, named: bool) -> None:
    x = rows.level if named else rows.level.astype(float)
    shade, label = colour or AGENTS, f"agents{suffix}"
    if named or len(rows) <= 5:
        axis.vlines(x, rows.low, rows.high, color=shade, alpha=0.3, lw=12)
        axis.plot(x, rows["mean"], "_", color=shade, ms=12, mew=1.5, label=label)
    else:
        axis.fill_between(x, rows.low, rows.high, color=shade, alpha=0.22, lw=0)
        axis.plot(x, rows["mean"], "-", color=shade, lw=1.2, label=label)
    axis.plot(x, rows.people, "o", color=colour or PEOPLE, ms=3.5, label=f"people{suffix}")
    axis.tick_params(axis="x", labelrotation=45 * named)


def _finding(check: Check) -> str:
    def shown(value: float) -> str:
        return f"{value:.1%}" if _yes_or_no(check) else f"{value:.1f}"

    populations, sentences = _populations(check, check.overall), []
    for title, rows in populations[:3]:
        row = rows.iloc[-1]
        sentences.append(
            f"{f'With {title}, the' if title else 'The'} people's {_measure(check)} is "
            f"{shown(row.people)}, and the agents', {TITLES[row['mode']]}, {shown(row['mean'])} "
            f"({_held(check)} interval {shown(row.low)} to {shown(row.high)})."
        )
    if len(populations) > 3:
        sentences.append(f"The table has the other {len(populations) - 3} groups.")
    missed = int(check.tests.misfit.sum())
    sentences.append(f"{missed or 'None'} of {len(check.tests)} comparisons show a misfit.")
    return " ".join(sentences)


def _verdict(check: Check) -> str:
    sentences = []
    for mode, tests in check.tests.groupby("mode", sort=False):
        misfits = set(tests.statistic[tests.misfit])
        missed = [name for statistic, name in _names(check).items() if statistic in misfits]
        if not missed:
            found = "cannot be told from the people on these statistics"
        elif len(missed) == tests.statistic.nunique():
            found = "differ from the people on every statistic"
        else:
            found = f"differ from the people in {'; '.join(missed)}"
        sentences.append(f"{TITLES[str(mode)].capitalize()}, the agents {found}.")
    if check.settings["by"] and check.tests.misfit.any():
        sentences.append("The last table says in which groups.")
    return " ".join(sentences)


def _methods(check: Check) -> str:
    settings = check.settings
    draw = {
        "bayes": "one posterior draw",
        "ml": "the maximum-likelihood fit",
        "prior": "one draw from the prior",
    }[settings["method"]]
    seats = {
        "fitted": "each fitted participant took their own seat in the design that the log shows",
        "new": "new people from the fitted population took the seats of the design in the log",
        None: "agents played the design that a scenario describes",
    }[settings["players"]]
    caveat = " The data were used both to fit and to check, so these p are lenient."
    if settings.get("people") == "another log's":
        caveat = " The people are not those who were fitted, so every agent is a new person."
    free = f" Running free, {seats}, and made their own history." if settings["design"] else ""
    return (
        f"The experiment was replicated {settings['replicates']} times, each from {draw}. One step "
        f"ahead, every move was redrawn given the history that the person really had.{free} The "
        "same statistics were computed for people and replicates. A statistic's p is the share of "
        "replicates at least as far as the people from the replicates' mean, in squared z scores "
        f"over its levels.{caveat if settings['method'] != 'prior' else ''}"
    )


def page(check: Check) -> Page:
    statistics, names = check.statistics, _names(check)
    count = len(_populations(check, statistics))
    shown = f" The first {MOST_POPULATIONS} groups are shown." if count > MOST_POPULATIONS else ""
    plates = [
        Plate(
            name,
            plot_check(check, name),
            f"{names[name][0].upper()}{names[name][1:]}. Dots are the people; shading holds "
            f"{_held(check)} of the simulated experiments.{shown}",
        )
        for name in statistics.statistic[statistics.level != ""].unique()
    ]
    kind = "Prior predictive" if check.settings["method"] == "prior" else "Predictive"
    single = statistics[statistics.level == ""].drop(columns=["after", "level", "p"])
    keys = [name for name in (check.settings["by"], "statistic") if name]
    tests = check.tests.assign(
        p=[f"{p:.3f}{' misfit' * bool(p < LEVEL)}" for p in check.tests.p.to_numpy(np.float64)],
        statistic=check.tests.statistic.map(names).str.replace("`", ""),
    ).pivot_table("p", keys, "mode", aggfunc="first", sort=False)
    return Page(
        title=f"{kind} check of {' + '.join(check.settings['rules'])}",
        finding=_finding(check),
        verdict=_verdict(check),
        experiment=check.experiment,
        plates=plates,
        tables=[
            Table(
                "Summary statistics",
                single,
                "mean, lower and upper are the agents'. switching is the share of moves that "
                "differ from one's last, constant the share of people who never vary, and spread "
                "the standard deviation of people's means.",
                "statistics.csv",
            ),
            Table(
                "Tests",
                tests.reset_index(),
                f"p for each statistic over all its levels; below {LEVEL} is a misfit. They are "
                "not corrected for their number.",
                "tests.csv",
            ),
        ],
        repeat=check.settings,
        methods=_methods(check),
    )
