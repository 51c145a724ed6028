"""The report of a fit."""

import pandas as pd

from ...environments.design.words import describe_log
from ...inference.estimation.results import Fit
from ...inference.posterior.population import CORRELATION
from ..page import Page, Plate, Table
from .fit_estimates import (
    MAX_EFFECTS,
    MAX_LEVELS,
    effect_panels,
    left_out,
    participant_panels,
    plot_effects,
    plot_participants,
    plot_population,
    population_panels,
)
from .fit_finding import effects, finding, foremost, percent, rounded, verdict
from .fit_methods import methods, repeat
from .fit_predictions import plot_memberships, plot_predictions


def page(fit: Fit) -> Page:
    prior_only = fit.settings["prior_only"]
    has_intervals = fit.population["low"].notna().any()
    intervals = f", with {percent(fit)} intervals" if has_intervals else ""
    plates, tables = [], []
    if len(asked := foremost(effects(fit))) and not prior_only:
        caption = f"The effects that were asked for, on each parameter's own scale{intervals}."
        caption += left_out(effect_panels(fit), MAX_EFFECTS)
        plates.append(Plate("effects", plot_effects(fit), caption))
        shown = fit.contrasts.loc[asked["row"]]
        caption = (
            "Each level minus its baseline, on the parameter's own scale. A level with `minus` in "
            "it is itself a difference, so its row is an interaction. A number's levels are its "
            "mean, and one standard deviation more."
        ) + " p_positive is the share of draws above 0." * bool(has_intervals)
        tables.append(Table("Effects", _shown(shown), caption, "contrasts.csv"))
    caption = (
        "People's mean choices (dots), and those expected one step ahead of each person's own "
        f"history (lines). Shading holds {percent(fit)} of simulated experiments. "
    ) + (
        "The band should hold every plausible result, and little else."
        if prior_only
        else "The fit has seen these choices, so a free-running check is the harder test."
    )
    plates.append(Plate("predictions", plot_predictions(fit), caption))
    if population_panels(fit):
        caption = f"Population estimates{intervals}.{left_out(population_panels(fit), MAX_LEVELS)}"
        plates.append(Plate("population", plot_population(fit), caption))
    if len(fit.rules) > 1 and not prior_only:
        caption = "Each participant's probability of following each rule."
        plates.append(Plate("memberships", plot_memberships(fit), caption))
    if participant_panels(fit) and not prior_only:
        caption = f"Participants' parameters{intervals}.{left_out(participant_panels(fit))}"
        if len(fit.rules) > 1:
            caption += " Each panel has those more likely than not to follow its rule."
        plates.append(Plate("participants", plot_participants(fit), caption))
    if len(fit.borrowing) and not prior_only:
        caption = (
            f"The fit started from {fit.settings['borrowed']['from']}. The share from the log is "
            "how much of that prior's variance the log removed. Below one half, an estimate is "
            "mostly borrowed, and says little about these people. Collection is the prior's "
            "typical value."
        )
        tables.append(Table("Whose estimates", _shown(fit.borrowing), caption, "borrowing.csv"))
    tables.append(Table("Population", _shown(fit.population), _described(fit), "population.csv"))
    if len(fit.contrasts) > len(asked) * (not prior_only):
        caption = "Every difference between levels, and between populations."
        tables.append(Table("Contrasts", _shown(fit.contrasts), caption, "contrasts.csv"))
    labels = [rule.label for rule in fit.rules]
    names = " and ".join(labels) if len(labels) < 3 else f"{len(labels)} rules"
    return Page(
        title=f"{'Priors' if prior_only else 'Fit'} of {names}",
        finding=finding(fit),
        verdict=verdict(fit),
        sound=fit.diagnostics["converged"],
        experiment=describe_log(fit.replay),
        plates=plates,
        tables=tables,
        repeat=repeat(fit),
        methods=methods(fit),
    )


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that are empty."""
    return rounded(table).loc[:, (table.notna() & (table != "")).any()]


def _described(fit: Fit) -> str:
    model, table = fit._model, fit.population
    if fit.settings["method"] == "ml" and model.unpooled:
        text = ["A parameter's row is the median of the participants' own estimates."]
    elif any(predictor.personal for predictor in model.predictors.values()):
        text = ["A parameter's row is the typical person's value."]
    elif model.predictors:
        text = ["A parameter's row is the one value that all participants share."]
    else:
        text = []
    if table["parameter"].str.endswith(".sd").any():
        text.append(
            "NAME.sd is the standard deviation between people, or between the levels named."
        )
    if model.blocks:
        text.append(f"{CORRELATION} is that of two of people's effects, on the logit scale.")
    if model.shares:
        text.append("A row for a rule or for a discrete value is its share of the people.")
    if table["low"].notna().any():
        text.append(f"Lower and upper bound a {percent(fit)} interval.")
    return " ".join(text)
