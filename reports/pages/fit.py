"""The report of a fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...inference.likelihood.scorer import scored_moves
from ...inference.posterior.population import INTERVAL
from ...inference.posterior.results import Fit
from ..page import Page, Plate, Table
from ..style import AGENTS, COLOURS, MUTED, PEOPLE, panels, styled

MAX_POINTS, MAX_PANELS = 25, 12
_MEASURES = {"cooperate": "cooperation", "accept": "acceptance", "propose": "generous offers"}


@styled
def plot_predictions(fit: Fit) -> Figure:
    """People's mean choice beside the fit's, one step ahead: by offer, round and participant."""
    log, scored = fit.replay.log, fit.scored
    moves, simulated = scored_moves(fit.replay)[scored], fit.predict().simulated[:, scored]
    measure = _MEASURES.get(fit.decision.name, fit.decision.name)
    along = {"round": log["round"].to_numpy()[scored]}
    if "offer" in fit.replay.situation and not np.isnan(fit.replay.situation.offer[scored]).any():
        along = {"offer (% of the pie)": fit.replay.situation.offer[scored]} | along
    figure, axes = panels(len(along) + 1, size=(3.2, 2.9))
    name = "prior" if fit.settings["prior_only"] else "fit"
    for axis, (label, values) in zip(axes, along.items(), strict=False):
        few = len(np.unique(values)) <= MAX_POINTS
        bins = values if few else pd.qcut(values, MAX_POINTS, labels=False, duplicates="drop")
        means = (
            pd.DataFrame(np.vstack([values, moves, simulated]).T).groupby(bins).mean().to_numpy()
        )
        x, people, drawn = means[:, 0], means[:, 1], means[:, 2:]
        axis.fill_between(x, *np.quantile(drawn, INTERVAL, axis=1), color=AGENTS, alpha=0.25, lw=0)
        axis.plot(x, drawn.mean(axis=1), color=AGENTS, label=name)
        axis.plot(x, people, "o", color=PEOPLE, label="people")
        axis.set(xlabel=label, ylabel=measure)
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if fit.decision.yes_or_no:
            axis.set_ylim(-0.03, 1.03)
    axes[0].legend()
    who = [log[name].to_numpy()[scored] for name in ("session", "participant")]
    each = np.sort(pd.DataFrame(np.vstack([moves, simulated]).T).groupby(who).mean(), axis=0)
    rank = np.arange(1, len(each) + 1)
    band = np.quantile(each[:, 1:], INTERVAL, axis=1)
    axes[-1].fill_between(rank, *band, color=AGENTS, alpha=0.25, lw=0)
    axes[-1].plot(rank, each[:, 1:].mean(axis=1), color=AGENTS)
    axes[-1].plot(rank, each[:, 0], "o", color=PEOPLE, markersize=_dot(len(each)))
    axes[-1].set(xlabel="participants, in order", ylabel=measure)
    axes[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


@styled
def plot_population(fit: Fit) -> Figure:
    """Shares, and each parameter that differs by level or population, with 90% intervals."""
    groups = _population_panels(fit)
    longest = max((len(rows) for _, rows in groups), default=1)
    figure, axes = panels(max(len(groups), 1), columns=2, size=(4.6, 1.2 + min(0.2 * longest, 4.5)))
    by = fit.settings["by"]
    for axis, (title, rows) in zip(axes, groups, strict=False):
        names = list(dict.fromkeys(rows["name"]))
        populations = list(rows.groupby(by, sort=False)) if by else [(None, rows)]
        for number, (population, own) in enumerate(populations):
            y = own["name"].map(names.index) + 0.7 * ((number + 0.5) / len(populations) - 0.5)
            colour = COLOURS[number % len(COLOURS)]
            axis.hlines(y, own["low"], own["high"], color=colour)
            axis.plot(own["mean"], y, "o", color=colour, label=population)
        axis.set_yticks(range(len(names)), names)
        axis.set(xlabel=title, ylim=(len(names) - 0.4, -0.6))
    if by and groups:
        handles = axes[0].get_legend_handles_labels()
        figure.legend(*handles, title=by, loc="outside upper center", ncols=6)
    return figure


@styled
def plot_participants(fit: Fit) -> Figure:
    """Each participant's parameters in order. In a mixture, those who likely follow the rule."""
    groups = _participant_panels(fit)
    figure, axes = panels(max(len(groups), 1), size=(3.2, 2.7))
    for axis, (rule, parameter, rows) in zip(axes, groups, strict=False):
        rows = rows.sort_values("mean").assign(rank=np.arange(1, len(rows) + 1))
        for constant, own in rows.groupby("never_varies"):
            colour, width = MUTED if constant else AGENTS, min(1.2, 150 / len(rows))
            axis.vlines(own["rank"], own["low"], own["high"], color=colour, alpha=0.35, lw=width)
            axis.plot(own["rank"], own["mean"], "o", color=colour, markersize=_dot(len(rows)))
        axis.set(title=rule, xlabel="participants, in order", ylabel=parameter)
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if any(rows["never_varies"].any() for *_, rows in groups):
        grey = Line2D([], [], marker="o", color=MUTED, label="made the same choice every time")
        figure.legend(handles=[grey], loc="outside lower right")
    return figure


@styled
def plot_memberships(fit: Fit) -> Figure:
    """A bar per participant, divided by the probability that they follow each rule."""
    rows = fit.participants.query("parameter == 'membership'")
    labels = [rule.label for rule in fit.rules]
    table = rows.pivot(index=["session", "participant"], columns="rule", values="mean")[labels]
    chances = table.to_numpy()
    chances = chances[np.lexsort((-chances.max(axis=1), chances.argmax(axis=1)))]
    figure, [axis] = panels(size=(9, 3))
    edges, below = np.arange(len(chances) + 1), np.zeros(len(chances))
    for number, label in enumerate(labels):
        lap, colour = divmod(number, len(COLOURS))
        style = {"facecolor": COLOURS[colour], "alpha": 0.45**lap, "label": label}
        axis.stairs(below + chances[:, number], edges, baseline=below, fill=True, **style)
        below = below + chances[:, number]
    axis.set(xlabel="participants, by likeliest rule", ylabel="probability of the rule")
    axis.set(xlim=(0, len(chances)), ylim=(0, 1))
    figure.legend(loc="outside right upper", ncols=1 + len(labels) // 13)
    return figure


def page(fit: Fit) -> Page:
    prior_only = fit.settings["prior_only"]
    caption = (
        "People's choices (dots), and choices simulated one step ahead of each person's own "
        "history (line, with a 90% band). "
    ) + (
        "The band should hold every plausible result, and little else."
        if prior_only
        else "The fit has seen these choices, so a free-running check is the harder test."
    )
    plates = [Plate("predictions", plot_predictions(fit), caption)]
    if _population_panels(fit):
        caption = "Population estimates, with 90% intervals."
        plates.append(Plate("population", plot_population(fit), caption))
    if len(fit.rules) > 1 and not prior_only:
        caption = "Each participant's probability of following each rule."
        plates.append(Plate("memberships", plot_memberships(fit), caption))
    if _participant_panels(fit) and not prior_only:
        caption = "Participants' parameters, with 90% intervals."
        caption += " Each panel has those more likely than not to follow its rule." * (
            len(fit.rules) > 1
        )
        plates.append(Plate("participants", plot_participants(fit), caption))
    described = (
        "A parameter's row is the typical person's value, NAME.sd is the standard deviation "
        "between people (or between the levels named), and a row for a discrete value is its "
        "share. low and high bound a 90% interval."
    )
    tables = [
        Table("Population", fit.population.dropna(axis=1, how="all"), described, "population.csv")
    ]
    if len(fit.contrasts):
        described = "Each level minus its baseline, on the parameter's own scale."
        tables.append(Table("Contrasts", fit.contrasts, described, "contrasts.csv"))
    names = (
        " and ".join(it.label for it in fit.rules)
        if len(fit.rules) < 3
        else f"{len(fit.rules)} rules"
    )
    return Page(
        title=f"{'Priors' if prior_only else 'Fit'} of {names}",
        finding=_finding(fit),
        verdict=_verdict(fit),
        warnings=fit.warnings,
        plates=plates,
        tables=tables,
        repeat=_repeat(fit),
        methods=_methods(fit),
    )


def _dot(count: int) -> float:
    return 4.0 if count < 60 else 2.5 if count < 250 else 1.2


def _population_panels(fit: Fit) -> list[tuple[str, pd.DataFrame]]:
    table = fit.population[~fit.population["parameter"].str.contains(".", regex=False)]
    shares = table[table["parameter"] == "share"]
    names = (shares["rule"] + ", " + shares["level"]).str.removesuffix(", ")
    groups = [("share of people", shares.assign(name=names))] if len(shares) else []
    for (rule, name), rows in table.drop(shares.index).groupby(["rule", "parameter"], sort=False):
        if 1 < len(rows) <= 60:
            title = f"{name} of {rule}" if len(fit.rules) > 1 and rule != "all" else str(name)
            title = title if (rows["level"] == "").any() else f"share of people by {title}"
            groups.append((title, rows.assign(name=rows["level"].replace("", "typical"))))
    return groups[:MAX_PANELS]


def _participant_panels(fit: Fit) -> list[tuple[Any, Any, pd.DataFrame]]:
    table, ids = fit.participants, ["session", "participant", "rule"]
    spreads = fit.population.query("level == ''")
    varying = set(zip(spreads["rule"], spreads["parameter"], strict=True))
    unlikely = table.loc[(table["parameter"] == "membership") & (table["mean"] < 0.5), ids]
    table = table[~pd.MultiIndex.from_frame(table[ids]).isin(pd.MultiIndex.from_frame(unlikely))]
    groups = table[table["level"] == ""].groupby(["rule", "parameter"], sort=False)
    return [(*key, rows) for key, rows in groups if (key[0], f"{key[1]}.sd") in varying][
        :MAX_PANELS
    ]


def _estimate(row: Any, form: str = ".3g") -> str:
    interval = "" if np.isnan(row.low) else f" ({row.low:{form}} to {row.high:{form}})"
    return f"{row.mean:{form}}{interval}"


def _finding(fit: Fit) -> str:
    trials, by = fit.trials[fit.scored], fit.settings["by"]
    size = f"{len(trials):,} choices of {fit.coverage['participants']:,} participants"
    if fit.settings["prior_only"]:
        means = fit.predict().simulated[:, fit.scored].mean(axis=1)
        low, high = np.quantile(means, INTERVAL)
        return (
            f"Before seeing the {size}, the priors expect a mean choice of {low:.2f} to "
            f"{high:.2f} (90%). People's was {scored_moves(fit.replay)[fit.scored].mean():.2f}."
        )
    table = fit.population
    populations = list(table.groupby(by, sort=False)) if by else [(None, table)]
    if len(populations) > 6:
        lead = f"Each of {len(populations)} values of {by} has a population of its own."
    else:
        lead = " ".join(_headline(fit, rows, name) for name, rows in populations)
    if fit.decision.yes_or_no:
        right = ((trials["p_observed"] > 0.5) + 0.5 * (trials["p_observed"] == 0.5)).mean()
        return f"{lead} Fitted to {size}, the model gets {right:.0%} right one step ahead."
    miss = np.abs(trials["expected"] - scored_moves(fit.replay)[fit.scored]).mean()
    return f"{lead} Fitted to {size}, the model is off by {miss:.1f} on average one step ahead."


def _headline(fit: Fit, table: pd.DataFrame, population: Any) -> str:
    opening = "The" if population is None else f"With {fit.settings['by']} {population}, the"
    main = table[(table["level"] == "") & ~table["parameter"].str.contains(".", regex=False)]
    if len(fit.rules) > 1:
        shares = main[main["parameter"] == "share"].nlargest(1 if population else 2, "mean")
        parts = [f"{it.rule}, with {_estimate(it, '.0%')}" for it in shares.itertuples()]
        return f"{opening} commonest rule is {', ahead of '.join(parts)}."
    parts = [f"{it.parameter} {_estimate(it)}" for it in main.itertuples()]
    discrete = table[~table["parameter"].str.partition(".")[0].isin(main["parameter"])]
    for name, rows in discrete[~discrete["level"].str.contains("[,|]")].groupby("parameter"):
        best = next(rows.nlargest(1, "mean").itertuples())
        parts.insert(0, f"{name} {best.level} (the commonest value, at {best.mean:.0%})")
    return f"{opening} typical participant has {', '.join(parts)}."


def _verdict(fit: Fit) -> str:
    found, settings = fit.diagnostics, fit.settings
    if settings["prior_only"]:
        return "These are draws from the priors. No choice has informed them."
    if settings["method"] == "ml":
        return (
            f"The log-likelihood is {found['log_likelihood']:.2f}, with {fit.n_parameters} "
            f"parameters: AIC {found['aic']:.1f}, BIC {found['bic']:.1f}. "
            f"{'At least ' if settings['by'] else ''}{found['starts_at_best']} of "
            f"{settings['starts']} starts reached it. Intervals are 90%."
        )
    numbers = (
        f"{found['divergences']} divergences, R-hat at most {found['max_r_hat']:.3f}, and at least "
        f"{found['min_ess']:,.0f} effective draws of each population value"
    )
    weak = ", ".join(found["weakly_identified"])
    caveat = f" The data say little about {weak}: the posterior is nearly as wide as the prior."
    if found["converged"]:
        return f"The sampler converged: {numbers}. Intervals are 90%.{caveat if weak else ''}"
    return f"Do not rely on these numbers before heeding the warnings below: {numbers}."


def _repeat(fit: Fit) -> dict[str, Any]:
    settings, ml = fit.settings, fit.settings["method"] == "ml"
    names = ["method", "decision", "formulas", "by", "pooling", "where", "score_where"]
    names += ["starts", "bootstrap"] if ml else ["chains", "tune", "draws", "target_accept"]
    keys = ["low", "high"]
    if not ml:
        keys += ["typical", "width", "concentration", "spread"]
        keys += ["effect"] if settings["formulas"] else []
    priors = {
        name: text
        for name, prior in fit.priors.items()
        if (text := ", ".join(f"{key}={prior[key]:g}" for key in keys if key in prior))
    }
    return {
        "rules": [rule.label for rule in fit.rules],
        **({"game": fit.game.label} if settings["game"] else {}),
        "seed": str(settings["seed"]),
        **{name: settings[name] for name in names if settings[name] not in (None, [])},
        "ranges" if ml else "priors": priors,
        "versions": fit.versions,
    }


def _methods(fit: Fit) -> str:
    settings, versions = fit.settings, fit.versions
    rules = ", ".join(f"{it.label} ({it.source})" if it.source else it.label for it in fit.rules)
    text = [
        f"We modelled the decision '{fit.decision}' with {rules}, using mesa-reciprocity "
        f"{versions['mesa-reciprocity']}. Rules were run on each participant's observed history."
    ]
    if "lapse" in fit.priors:
        text.append("With a fitted lapse probability, a choice was made at random.")
    if any("concentration" in prior for prior in fit.priors.values()):
        text.append(
            "Each participant followed one rule, with one value of any discrete parameter, "
            "throughout; these were summed out of the likelihood."
        )
    if settings["formulas"]:
        text.append(f"Parameters varied on the logit scale as {'; '.join(settings['formulas'])}.")
    if settings["by"]:
        text.append(f"Each value of {settings['by']} had its own population.")
    if settings["method"] == "ml":
        text.append(
            "Continuous parameters were pooled completely, and the likelihood was maximised by "
            f"L-BFGS-B from {settings['starts']} starts."
        )
        if settings["bootstrap"]:
            text.append(
                f"Intervals are the 5th to 95th percentiles of {settings['bootstrap']} bootstrap "
                "samples of participants."
            )
    else:
        if settings["pooling"] == "partial":
            text.append(
                "Participants' continuous parameters were normal on the logit of their range, "
                "with a normal prior on the mean and a half-normal one on the standard deviation."
            )
        else:
            text.append(f"Pooling was {settings['pooling']}, with priors on the logit scale.")
        text.append(
            f"We took {settings['draws']:,} draws from the priors."
            if settings["prior_only"]
            else f"We sampled {settings['chains']} chains of {settings['draws']:,} draws after "
            f"{settings['tune']:,} of warm-up, with NUTS (PyMC {versions['pymc']}, nutpie "
            f"{versions['nutpie']}), and report means and equal-tailed 90% intervals."
        )
    ours = dict.fromkeys(it.reconstruction for it in fit.rules if it.reconstruction)
    if ours:
        text.append(
            f"Where the sources are silent, these choices are the package's: {' '.join(ours)}"
        )
    return " ".join(text)
