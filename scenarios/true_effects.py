"""The true value of each contrast that a recovery study's fit reports."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from ..agents.assignment import Floats, Varying
from ..agents.parameters import Distribution
from ..agents.rule import Rule
from ..environments.engine.engine import Engine
from ..inference.model.marginal import some_draws
from ..inference.model.predictors import Predictor
from ..inference.posterior import population
from ..inference.posterior.factors import factors
from .true_rules import Holders

# Where a parameter changes from row to row, the log's rows are given to about so many people.
STAND_INS = 2000
EDGE = 1e-9


def effect_rows(
    fit: Any, log: pd.DataFrame, census: Engine, holders: Sequence[Holders]
) -> list[dict[str, Any]]:
    """The fit's contrasts of the rules that generated the log, each with its true value.

    The truth is put into the fit's own formula, and read off as the fit's draws are.
    """
    generating = {holder.label for holder in holders if holder.candidate} & set(fit._model.labels)
    if not generating or fit.contrasts.empty:
        return []
    groups = log.groupby("participant")["players"].first()
    truth = _Truth(fit, fit.replay.log["participant"].map(groups).to_numpy(), census, holders)
    _, true = population.tabulate(truth.model, population.contrasts(truth.model, truth.variables))
    table = fit.contrasts.assign(true=true[0].round(6) + 0.0)
    table = table[table["rule"].isin([*generating, "all"]) | (table["parameter"] == "share")]
    for name in ("level", "baseline"):
        table[name] = table[name].replace(dict(_steady_labels(fit._model.linear)), regex=True)
    people = fit.replay.log["participant"][fit.scored].nunique()
    return table.assign(participants=people).to_dict("records")


def _steady_labels(predictors: Sequence[Predictor]) -> Iterator[tuple[str, str]]:
    """A number's two levels differ between experiments, so they go by what they are."""
    numbers = (factor for each in predictors for factor in factors(each) if factor.rows is None)
    for factor in numbers:
        for level, text in zip(factor.levels, ("mean", "mean+sd"), strict=True):
            yield rf"(?<!\w){re.escape(level.label)}(?![\d.])", f"{factor.columns[0]}={text}"


class _Truth:
    """One draw of a fit's variables, whose intercepts and slopes are those of the census."""

    def __init__(self, fit: Any, players: Any, census: Engine, holders: Sequence[Holders]) -> None:
        self._fit, self._census, self._holders = fit, census, holders
        self._groups = np.array(census.roster.group_names)[census.roster.group]
        # Each row's group of players.
        self._players = players
        self.model = model = copy(fit._model)
        model.predictors = dict(model.predictors)
        self.variables = some_draws(fit._drawn.variables, [0])
        for key, estimated in model.estimated.items():
            labels = [model.labels[rule] for rule in estimated.rules]
            own = [holder for holder in holders if holder.candidate and holder.label in labels]
            if key in model.shares and model.shares[key].shifts:
                self._set_shares(key, own if labels else holders)
            elif key in model.predictors and model.predictors[key].slopes:
                self._set_real(key, own)

    def _set_real(self, key: str, own: Sequence[Holders]) -> None:
        name, predictor = self.model.estimated[key].name, copy(self.model.predictors[key])
        values = self._typical(name, own)
        known, prior = values[~np.isnan(values)], predictor.prior
        # A truth outside the fitted range is reported as it is.
        low, high = np.min(known, initial=prior.low), np.max(known, initial=prior.high)
        predictor.prior = replace(prior, low=float(low), high=float(high))
        self.model.predictors[key] = predictor
        linear = logit(np.clip((values - low) / (high - low), EDGE, 1 - EDGE)).mean(axis=0)
        self.variables[str(predictor.intercept)] = np.array([[self._regress(predictor, linear)]])

    def _set_shares(self, key: str, own: Sequence[Holders]) -> None:
        shares, name = self.model.shares[key], self.model.estimated[key].name
        options = [float(option) if key != "share" else option for option in shares.options]
        groups = np.concatenate([[], *(self._groups[holder.players] for holder in own)])
        taken = [
            [holder.label] * len(holder.players) if key == "share" else holder.each(name)
            for holder in own
        ]
        counts = pd.crosstab(groups, pd.Series([value for each in taken for value in each]))
        chances = counts.div(counts.sum(axis=1), axis=0).reindex(columns=options, fill_value=0)
        logs = np.log(chances.reindex(self._players).to_numpy(float) + EDGE).T
        odds = [self._regress(shift, logs[n] - logs[0]) for n, shift in enumerate(shares.shifts, 1)]
        self.variables[shares.name] = softmax([0, *odds])[None, None]

    def _regress(self, predictor: Predictor, linear: Floats) -> float:
        """Set the slopes that give these rows' values, and return the intercept."""
        rows = self.model.scored & ~np.isnan(linear)
        design = np.insert(predictor.design[predictor.cell[rows]], 0, 1, axis=1)
        found, _, rank, _ = np.linalg.lstsq(design, linear[rows])
        found = found if rank == len(found) else np.full(len(found), np.nan)
        if predictor.slopes:
            self.variables[predictor.slopes] = found[None, None, 1:]
        return float(found[0])

    def _typical(self, name: str, own: Sequence[Holders]) -> Floats:
        """Repeats × rows: the median in each row's group of players, or stand-ins' own values."""
        varying = [holder for holder in own if isinstance(holder.values[name], Varying)]
        person = self.model.sample.person
        repeats = min(-(-STAND_INS // (person.max() + 1)), 50) if varying else 1
        values, rng = np.full((repeats, len(person)), np.nan), np.random.default_rng(0)
        for group in np.unique(self._players):
            rows = self._players == group
            inside = [holder.among(self._groups == group) for holder in own]
            inside = [holder for holder in inside if len(holder.players)]
            changing = next((one for one in inside if isinstance(one.values[name], Varying)), None)
            if changing:
                for repeat in values:
                    members = changing.member[rng.choice(changing.players, person.max() + 1)]
                    each = changing.values[name].value(members[person], self._fit.replay.situation)
                    repeat[rows] = np.broadcast_to(each, len(rows))[rows]
            elif inside:
                values[:, rows] = self._median(group, name, inside)
        return values

    def _median(self, group: str, name: str, inside: Sequence[Holders]) -> float:
        source: Any = self._census.design.rules[group][self._fit.decision]
        given = source.given.get(name) if isinstance(source, Rule) else None
        drawn: Any = given.frozen() if isinstance(given, Distribution) else given
        if not hasattr(drawn, "ppf"):
            return float(np.median(np.concatenate([holder.each(name) for holder in inside])))
        # Exactly, so that groups which are alike differ by 0.
        declared = source.parameters()[name]
        return float(drawn.ppf(drawn.cdf([declared.low, declared.high]).mean()))
