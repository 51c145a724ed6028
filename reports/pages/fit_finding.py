"""What a fit found, in words. The effects that were asked for come first."""

from collections.abc import Iterator
from operator import attrgetter
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd

from ...inference.estimation.results import Fit
from ...inference.likelihood.scorer import scored_moves
from ...inference.model.marginal import some_draws
from ...inference.posterior import population
from ...inference.posterior.sources import LOG
from ...runtime.wording import per_cent
from ..page import number
from .fit_predictions import simulated_moves

MAX_SENTENCES, MAX_CLAUSES = 6, 3
ROW = ["rule", "parameter", "level", "baseline"]


def percent(fit: Fit) -> str:
    return per_cent(fit.settings["interval"])


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """A search that ends at 0 stops a hair short of it."""
    return table.round(dict.fromkeys(("mean", "low", "high"), 6))


def effects(fit: Fit) -> pd.DataFrame:
    """The contrasts that were asked for, with their `kind`, the `terms` compared, and names."""
    model, by = fit._model, fit.settings["by"]
    one = some_draws(fit._drawn.variables, slice(1))
    described = attrgetter(*ROW, "kind", "family")
    asked = [
        described(contrast)
        for contrast in population.contrasts(model, one)
        if contrast.kind and "." not in contrast.parameter
    ]
    kinds = pd.DataFrame(asked, columns=[*ROW, "kind", "terms"], dtype=object).drop_duplicates(ROW)
    table = rounded(fit.contrasts).rename(columns={by: "population"}).reset_index(names="row")
    table = kinds.astype(dict.fromkeys(ROW, "str")).merge(table, on=ROW)
    summed = {(model.owner(key), model.estimated[key].name) for key in model.shares}
    table["discrete"] = pd.MultiIndex.from_frame(table[ROW[:2]]).isin(summed)
    records = table.to_dict("records")
    return table.assign(
        panel=[_panel(fit, record) for record in records],
        label=[_label(by, record) for record in records],
    )


def foremost(table: pd.DataFrame) -> pd.DataFrame:
    """`by` also contrasts the share of each discrete value, which would crowd out the rest."""
    minor = table["discrete"] & (table["kind"] == "populations")
    return table if minor.all() else table[~minor]


def _panel(fit: Fit, row: Any) -> str:
    if row["parameter"] == "share" and len(fit.rules) > 1:
        return "the share of people"
    owned = len(fit.rules) > 1 and row["rule"] != "all"
    name = row["parameter"] + f" of {row['rule']}" * owned
    return f"the share of people by {name}" if row["discrete"] else name


def _label(by: str | None, row: Any) -> str:
    """What a level and its baseline have in common is said once."""
    shared = commonprefix([row["level"], row["baseline"]]).rpartition(", ")[0]
    level, baseline = (row[column].removeprefix(f"{shared}, ") for column in ("level", "baseline"))
    whose = row["rule"] if row["parameter"] == "share" else ""
    where = f"{by}={row['population']}" if by and by not in row["terms"] else ""
    within = ", ".join(filter(None, [whose, where, shared]))
    return f"{level} against {baseline}" + f" [{within}]" * bool(within)


def finding(fit: Fit) -> str:
    trials, by = fit.trials[fit.scored], fit.settings["by"]
    size = f"{len(trials):,} choices of {fit.coverage['participants']:,} participants"
    moves = scored_moves(fit.replay)[fit.scored]
    if fit.settings["prior_only"]:
        means = simulated_moves(fit).mean(axis=1)
        low, high = np.quantile(means, population.tails(fit.settings["interval"]))
        return (
            f"Before seeing the {size}, the priors expect a mean choice of {low:.2f} to "
            f"{high:.2f} ({percent(fit)}). People's was {moves.mean():.2f}."
        )
    text = list(_effect_sentences(fit))
    if len(text) > MAX_SENTENCES:
        text[MAX_SENTENCES:] = ["The table of effects has the rest."]
    table = rounded(fit.population)
    populations = list(table.groupby(by, sort=False)) if by else [(None, table)]
    if len(fit.borrowing):
        text.append(_sources(fit))
    elif len(populations) > 6:
        text.append(f"Each of {len(populations)} values of {by} has a population of its own.")
    else:
        text += [_headline(fit, rows, name) for name, rows in populations]
    if fit.decision.yes_or_no:
        right = ((trials["p_observed"] > 0.5) + 0.5 * (trials["p_observed"] == 0.5)).mean()
        accuracy = f"gets {right:.0%} right"
    else:
        accuracy = f"is off by {np.abs(trials['expected'] - moves).mean():.1f} on average"
    return " ".join([*text, f"Fitted to {size}, the model {accuracy} one step ahead."])


def _sources(fit: Fit) -> str:
    table, by = fit.borrowing, fit.settings["by"]
    own = table.groupby("parameter", sort=False)["source"].transform(
        lambda each: each.eq(LOG).all()
    )
    told, lent = (table[rows].drop_duplicates("parameter") for rows in (own, ~own))
    parts = [row.parameter + f" {_estimate(row)}" * (not by) for row in told.itertuples()]
    text = f"The log decides {', '.join(parts) or 'none of the estimates'}."
    return text + (
        f" These are mostly borrowed from public studies{f', for some {by}' * bool(by)}: "
        f"{', '.join(lent['parameter'])}."
    ) * bool(len(lent))


def _estimate(row: Any, share: bool = False) -> str:
    mean, low, high = (
        f"{value:.0%}" if share else number(value, 3) for value in (row.mean, row.low, row.high)
    )
    return mean if np.isnan(row.low) else f"{mean} ({low} to {high})"


def _effect_sentences(fit: Fit) -> Iterator[str]:
    table = foremost(effects(fit))
    for (terms, name), rows in table.groupby(["terms", "panel"], sort=False):
        what = f"{'interaction' if len(terms) > 1 else 'effect'} of {' and '.join(terms)} on {name}"
        if len(rows) > MAX_CLAUSES:
            what += f", in the largest of {len(rows)} contrasts,"
            rows = rows.loc[[rows["mean"].abs().idxmax()]]
        clauses = [f"{_estimate(row)} for {row.label}" for row in rows.itertuples()]
        yield f"The {what} is {'; '.join(clauses)}."


def _headline(fit: Fit, table: pd.DataFrame, value: Any) -> str:
    settings = fit.settings
    opening = "The" if value is None else f"With {settings['by']} {value}, the"
    main = table[(table["level"] == "") & ~table["parameter"].str.contains(".", regex=False)]
    if len(fit.rules) > 1:
        shares = main[main["parameter"] == "share"].nlargest(1 if value else 2, "mean")
        parts = [f"{row.rule}, with {_estimate(row, share=True)}" for row in shares.itertuples()]
        return f"{opening} commonest rule is {', ahead of '.join(parts)}."
    loose = [key[2] for key in fit.diagnostics.get("unidentified", ()) if value in (None, key[0])]
    parts = [
        f"{row.parameter} {_estimate(row)}" + " (not identified)" * (row.parameter in loose)
        for row in main.itertuples()
    ]
    discrete = table[~table["parameter"].str.partition(".")[0].isin(main["parameter"])]
    for name, rows in discrete[~discrete["level"].str.contains("[,|]")].groupby("parameter"):
        best = next(rows.nlargest(1, "mean").itertuples())
        parts.insert(0, f"{name} {best.level} (the commonest value, at {best.mean:.0%})")
    if settings["method"] == "ml" and fit._model.unpooled:
        subject = "medians of one fit per person are"
    elif any(predictor.personal for predictor in fit._model.predictors.values()):
        subject = "typical participant has"
    else:
        subject = "pooled estimates are" if len(parts) > 1 else "pooled estimate is"
    return f"{opening} {subject} {', '.join(parts)}."


def verdict(fit: Fit) -> str:
    found, settings = fit.diagnostics, fit.settings
    if settings["prior_only"]:
        return "These are draws from the priors. No choice has informed them."
    intervals = f" Intervals are {percent(fit)}."
    if settings["method"] == "ml":
        doubt = (
            "" if found["converged"] else "The search found no clear maximum: see the warnings. "
        )
        several = bool(settings["by"] or fit._model.unpooled)
        return (
            f"{doubt}The log-likelihood is {found['log_likelihood']:.2f}, with {fit.n_parameters} "
            f"parameters: AIC {found['aic']:.1f}, BIC {found['bic']:.1f}. "
            f"{'At least ' * several}{found['starts_at_best']} of "
            f"{found.get('starts', settings['starts'])} starts reached it."
            f"{intervals if settings['bootstrap'] else ' There are no intervals.'}"
        )
    divergences = f"{found['divergences']} divergences, " * (settings["sampler"] == "nuts")
    numbers = (
        f"{divergences}R-hat at most {found['max_r_hat']:.3f}, and at least "
        f"{found['min_ess']:,.0f} effective draws of each population value"
    )
    lent = set(fit.borrowing["parameter"])
    weak = ", ".join(name for name in found["weakly_identified"] if name not in lent)
    caveat = f" The data say little about {weak}: the posterior is nearly as wide as the prior."
    if found["converged"]:
        return f"The sampler converged: {numbers}.{intervals}{caveat if weak else ''}"
    return f"The sampler has not converged: {numbers}. The warnings say what to try."
