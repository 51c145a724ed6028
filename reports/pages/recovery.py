"""The report of a recovery study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...runtime.errors import InputError
from ...runtime.storage import versions
from ...runtime.wording import per_cent
from ...scenarios.recovery import CHOICE, Recovery
from ...scenarios.refitting import sampler_settings
from ...scenarios.schema import Refit
from ..page import Page, Plate, Table
from ..style import AGENTS, MUTED, panels, styled
from .power import power_finding, power_parts
from .whatif import scenario_text
from .whatif_words import condition_text, experiment_text

MOST_PANELS, MOST_POINTS = 12, 400


def _design_keys(result: Recovery) -> list[str]:
    """The varied keys, but for those that only say which rule generates the data."""
    return [key for key in result.scenario.vary if not key.endswith(".rules")]


def _name(row: Any, table: pd.DataFrame) -> str:
    role = f" ({row['decision']})" if table["decision"].nunique() > 1 else ""
    return f"{row['parameter']} of {row['rule']}{role}"


def _differing(result: Recovery) -> pd.DataFrame:
    """The rows of parameters in which people differ."""
    return result.parameters.dropna(subset="correlation")


def _last_design(result: Recovery, table: pd.DataFrame) -> pd.DataFrame:
    for key in _design_keys(result) if len(table) else ():
        table = table[table[key] == table[key].iloc[-1]]
    return table


def draw_estimates(axes: Any, rows: pd.DataFrame) -> None:
    """Estimates with their intervals against the true values, and the line on which they agree."""
    alpha = float(np.clip(15 / len(rows), 0.15, 0.5))
    axes.vlines(rows["true"], rows["low"], rows["high"], color=AGENTS, alpha=alpha, linewidth=0.8)
    axes.plot(rows["true"], rows["mean"], "o", color=AGENTS, markersize=3)
    axes.axline([rows["true"].mean()] * 2, slope=1, color=MUTED, linewidth=0.8)


@styled
def plot_estimates(result: Recovery) -> Figure:
    """Estimated against true values, in the last design. People's, or else the population's."""
    if result.estimates.empty:
        raise InputError("No parameter was recovered, since no candidate had one to estimate.")
    estimates = _last_design(result, result.estimates)
    found = list(estimates.groupby(["decision", "rule", "parameter"], sort=False))[:MOST_PANELS]
    figure, all_axes = panels(len(found), size=(3.4, 3.1))
    for axes, (_, rows) in zip(all_axes, found, strict=True):
        people = rows[rows["unit"] == "participant"]
        rows = people if people["true"].nunique() > 1 else rows[rows["unit"] != "participant"]
        rows = (people if rows.empty else rows).head(MOST_POINTS)
        axes.set(
            title=_name(rows.iloc[0], estimates), ylabel=f"Estimate for the {rows['unit'].iloc[0]}"
        )
        if rows["true"].nunique() > 1:
            draw_estimates(axes, rows)
            axes.set_xlabel("True value")
            continue
        places = np.arange(len(rows)) + 1
        axes.vlines(places, rows["low"], rows["high"], color=AGENTS, linewidth=0.8)
        axes.plot(places, rows["mean"], "o", color=AGENTS)
        axes.axhline(rows["true"].iloc[0], color=MUTED, linewidth=0.8)
        axes.set_xlabel("Experiment (the line is the truth)")
        axes.locator_params(axis="x", integer=True)
    return figure


@styled
def plot_confusion(result: Recovery) -> Figure:
    """For each design, how often each rule came out on top when each generated the data."""
    if result.confusion.empty:
        raise InputError("There was one candidate, so no choice. List several in [recover].")
    keys = _design_keys(result)
    found = list(result.confusion.groupby([*keys, "decision", "unit"], sort=False))[:MOST_PANELS]
    side = 2.3 + 0.4 * result.confusion["chosen"].nunique()
    figure, all_axes = panels(len(found), size=(side + 0.3, side))
    for axes, (_, rows) in zip(all_axes, found, strict=True):
        counts = rows.pivot_table("count", "generating", "chosen", aggfunc="sum")
        shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
        axes.imshow(shares, vmin=0, vmax=1, cmap="Blues")
        for (y, x), count in np.ndenumerate(counts.to_numpy()):
            colour = "white" if shares[y, x] > 0.55 else "black"
            axes.text(x, y, f"{count:.0f}", ha="center", va="center", color=colour)
        axes.set_xticks(range(counts.shape[1]), counts.columns, rotation=30, ha="right")
        axes.set_yticks(range(len(counts)), counts.index)
        first = rows.iloc[0]
        title = condition_text(first, keys).replace(", ", "\n")
        axes.set(title=title, ylabel=f"True rule for '{first['decision']}'")
        axes.set_xlabel(f"Top for the {first['unit']}")
    return figure


def _accuracy(confusion: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    true = confusion["generating"] == confusion["chosen"]
    hits = {"right": "count", "level": "tied"}
    marked = confusion.assign(**{name: confusion[count] * true for name, count in hits.items()})
    sums = marked.groupby([*keys, "decision", "unit"], sort=False)
    return sums[[*hits, "count"]].sum().reset_index()


@styled
def plot_designs(result: Recovery) -> Figure:
    """How recovery changes from design to design."""
    keys, share = _design_keys(result), per_cent(result.interval)
    if not keys:
        raise InputError("This study has one design. Vary rounds or structure.size, say.")
    table, accuracy = result.parameters, _accuracy(result.confusion, keys)
    table = _differing(result) if len(_differing(result)) else table
    table = table.assign(line=[_name(row, table) for row in table.to_dict("records")])
    accuracy["accuracy"] = accuracy["right"] / accuracy["count"]
    accuracy["line"] = accuracy["decision"] + ", by " + accuracy["unit"]
    measures = [
        (rows, column, label)
        for rows, column, label in (
            (table, "correlation", "Correlation with the truth"),
            (table, "coverage", f"Coverage of {share} intervals"),
            (accuracy, "accuracy", "Share with the true rule on top"),
        )
        if rows[column].notna().any()
    ]
    order = list(dict.fromkeys(condition_text(row, keys) for row in result.fits.to_dict("records")))
    size = 2.8 + 0.06 * max(map(len, order)) / len(measures), 2.0 + 0.28 * min(len(order), 40)
    figure, all_axes = panels(len(measures), size=size, sharey=True)
    handles = {}
    for axes, (rows, column, label) in zip(all_axes, measures, strict=True):
        rows = rows.assign(
            y=[order.index(condition_text(row, keys)) for row in rows.to_dict("records")]
        )
        for number, (line, own) in enumerate(rows.groupby("line", sort=False)):
            style = {"color": "black", "marker": "sD^v"[number % 4]} if column == "accuracy" else {}
            means = own.groupby("y")[column].mean()
            (handles[line],) = axes.plot(means, means.index, **{"marker": "o", "ls": "", **style})
        if column == "coverage":
            axes.axvline(result.interval, color=MUTED, linewidth=0.8)
        axes.set(xlabel=label, xlim=(min(0, rows[column].min()) - 0.03, 1.03))
        axes.grid(axis="y", color="#EEEEEE")
    all_axes[0].set_yticks(range(len(order)), order)
    all_axes[0].set_ylim(len(order) - 0.5, -0.5)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return figure


def _span(values: pd.Series, form: str) -> str:
    low, high = format(values.min(), form), format(values.max(), form)
    return low if low == high else f"{low} to {high}"


def finding(result: Recovery) -> str:
    keys, clauses = _design_keys(result), []
    shown, share = _last_design(result, result.parameters), per_cent(result.interval)
    if len(people := shown.dropna(subset="correlation")):
        worst = people.iloc[people["correlation"].argmin()]
        name = _name(worst, people)
        clauses.append(
            f"people's estimates correlate with their true values at "
            f"{_span(people['correlation'], '.2f')} ({'lowest: ' * (len(people) > 1)}{name}), and "
            f"{share} intervals cover {_span(people['coverage'], '.0%')} of them"
        )
    elif len(shown):
        clauses.append(
            f"{share} intervals cover {_span(shown['coverage'], '.0%')} of the true values"
        )
    for row in _accuracy(_last_design(result, result.confusion), []).itertuples():
        text = (
            f"the true rule for '{row.decision}' is top for {row.right} of {row.count} {row.unit}s"
        )
        clauses.append(text + f" and ties with the top for {row.level} more" * bool(row.level))
    if not clauses:
        return "There was nothing to recover: one candidate, and no true parameter of it."
    where = f" with {condition_text(result.fits.iloc[-1], keys)}" if keys else ""
    return f"In simulated experiments{where}, {'; '.join(clauses)}."


def page(result: Recovery) -> Page:
    scenario, keys = result.scenario, _design_keys(result)
    settings, share = scenario.recover or Refit(), per_cent(result.interval)
    plates, tables = power_parts(result)
    if len(result.estimates):
        where = f", with {condition_text(result.fits.iloc[-1], keys)}" if keys else ""
        caption = f"Posterior means and {share} intervals{where}; at most {MOST_POINTS} a panel."
        plates.append(Plate("estimates", plot_estimates(result), caption))
        caption = (
            f"Bias is the estimate less the truth. Coverage should be near {result.interval:g}, "
            "and width is the intervals' mean. A correlation needs people who differ."
        )
        rows = result.parameters.drop(columns=["decision", "rank_correlation", "estimates"])
        rows = rows.drop(columns=[key for key in scenario.vary if key not in keys])
        tables.append(Table("Parameters", rows.round(3), caption, "parameters.csv"))
    if len(result.confusion):
        caption = "How often each candidate came out on top, shaded by its share of the row."
        plates.append(Plate("confusion", plot_confusion(result), caption))
        groups = result.confusion.groupby([*keys, *CHOICE, "chosen"], sort=False)
        counts = groups[["count", "tied"]].sum().reset_index()
        counts = counts.rename(columns={"chosen": "candidate", "count": "top"})
        caption = "How often each candidate predicted best, and how often it tied with the best."
        tables.append(Table("Rules", counts, caption, "confusion.csv"))
    if keys and (len(result.estimates) or len(result.confusion)):
        plates.append(Plate("designs", plot_designs(result), "Recovery in each design."))
    written = sampler_settings(settings)
    sampling = ", ".join(f"{name} {value}" for name, value in written.items())
    sampling = sampling or "sampled until their convergence checks passed"
    power = (
        " Power is the share of experiments in which an effect's interval excluded 0, and a true "
        "effect is the difference between typical people."
    ) * bool(result.effects["power"].notna().any())
    passed = int(result.fits["converged"].sum())
    return Page(
        title="Recovery study",
        finding=" ".join(filter(None, [power_finding(result), finding(result)])),
        verdict=f"{passed} of {len(result.fits)} fits passed the convergence checks. Real people "
        "follow no rule exactly, so expect a real experiment to do less well.",
        experiment=experiment_text(result.scenario.conditions()),
        plates=plates,
        tables=tables,
        repeat={
            "seed": scenario.seed,
            "interval": result.interval,
            "scenario": scenario_text(scenario),
            "priors": settings.priors or "the defaults",
            "versions": versions("numba", "pymc", "arviz"),
        },
        methods=(
            f"We simulated {scenario.replicates} experiments in each condition with "
            f"mesa-reciprocity {versions()['mesa-reciprocity']}, and fitted each with hierarchical "
            f"Bayesian models ({sampling}). Estimates are posterior means with equal-tailed "
            f"{share} intervals.{power} "
            "Correlations were taken within each experiment and averaged. A "
            "population's true value is the median of its people. Where all followed one rule, we "
            "ranked the candidates by PSIS-LOO, with ties within about two standard errors; "
            "where they followed several, we took each person's likeliest rule in a mixture."
        ),
    )
