"""A finished fit: its tables, its draws, and what can be computed from them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...agents.assignment import Assignment, Floats, Seats
from ...agents.decisions import Decision
from ...agents.rule import Rule
from ...environments.games import Game
from ...environments.logs.experiment import Experiment
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, unknown
from ...runtime.result import Result
from ..likelihood.preparing import Log, RowFilter, open_log
from ..model.hierarchy import Hierarchy
from ..model.marginal import spaced
from ..model.specification import FIT_ROW
from ..posterior import held_out, pointwise, population, prediction, saved
from ..posterior.columns import aligned, column_from, log_reference, referred_log
from ..posterior.coverage import coverage_of
from ..posterior.participants import People, aligned_scores, participant_table, weighted_correlation
from ..posterior.players import FitPlayers
from ..posterior.posterior_tree import to_tree, with_likelihood
from ..posterior.record import Findings, Groups, Record, pooled
from ..posterior.sources import source_table
from ..posterior.unestimated import refuse_unestimated
from .convergence import ess_and_r_hat
from .refitting import refitted

if TYPE_CHECKING:
    from xarray import DataTree

TRIAL_DRAWS = 200


class Fit(Result):
    """Made by `fit` or `load_fit`. As a group's rule, it supplies new players."""

    kind = "fit"

    def __init__(
        self,
        model: Hierarchy,
        log: pd.DataFrame,
        game: Game | None,
        settings: Mapping[str, Any],
        groups: Groups,
        findings: Findings | None = None,
        labels: pd.Index | None = None,
        inputs: Sequence[Path] = (),
    ) -> None:
        findings = findings or Findings()
        # The decision's rows in the order of `trials`, and then the other decisions'.
        self.log = log.rename_axis(FIT_ROW)
        self.settings = dict(settings)
        self._record = Record(model, self.log, game, self.settings, groups, findings, labels)
        self._model, self._groups, self._inputs = model, groups, inputs
        self.diagnostics, self.versions = findings.diagnostics, findings.versions
        self.warnings = list(findings.warnings)
        self.replay: Replay = model.replay
        self.experiment: Experiment = model.replay.experiment
        self.game: Game = self.experiment.game
        self.notes = [*settings.get("log_notes", ()), *model.replay.notes, *findings.notes]
        # The whole log, which is never saved: its other columns may be personal.
        self._source: Log | None = None
        self.decision: Decision = model.replay.decision
        self.rules: list[Rule] = model.rules
        # The order of every axis of participants.
        self.people: pd.DataFrame = model.people
        # For each row of `trials`.
        self.scored: Any = model.scored
        self.n_parameters: int = self.diagnostics.get("n_identified", model.n_parameters)
        self.priors: dict[str, dict[str, Any]] = model.priors()
        self.label = f"The fit of {' and '.join(model.labels)}"
        self._chains = len(next(iter(groups["posterior"].values())))
        counted = model.scored & (not settings["prior_only"])
        self._drawn = People(model, pooled(groups["posterior"]), counted)
        estimate = groups.get("estimate")
        self._estimated = People(model, pooled(estimate), counted) if estimate else None

    @cached_property
    def population(self) -> pd.DataFrame:
        """The typical person's values, the spread between people, and shares."""
        table, draws = self._summary(population.quantities)
        sampled = self.settings["method"] == "bayes" and not self.settings["prior_only"]
        ess, r_hat = ess_and_r_hat(draws, self._chains) if sampled else (np.nan, np.nan)
        return table.drop(columns="baseline").assign(ess=ess, r_hat=r_hat)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Each `level` minus its `baseline`, and the share of draws in which that is above 0."""
        table, draws = self._summary(population.contrasts)
        above = np.where(table["low"].notna(), (draws > 0).mean(axis=0), np.nan)
        return table.assign(p_positive=above)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each formula term's effect on the logit scale, per unit."""
        return self._summary(population.coefficients)[0].drop(columns="baseline")

    @cached_property
    def borrowing(self) -> pd.DataFrame:
        """For a fit that starts from `lab-people`, each estimate's `source`: log or borrowed.

        `from_log` is the share of the prior's variance that the log removed, and `collection` the
        prior's typical value.
        """
        table = source_table(self._model, self._drawn.variables, self.settings["borrowed"])
        estimates = self.population.query("level == ''").drop(columns=["rule", "level"])
        return table.merge(estimates.drop(columns=["ess", "r_hat"])) if len(table) else table

    @cached_property
    def participants(self) -> pd.DataFrame:
        return self._trusted(
            participant_table(self._drawn, self._estimated, self.settings["interval"])
        )

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The decision's rows, with predictions one step ahead and the rules' states."""
        trials = self.replay.log.assign(scored=self.scored, **self._trial_columns)
        return trials.rename_axis(FIT_ROW)

    @property
    def state_columns(self) -> list[str]:
        """The columns of `trials` that hold a rule's state or utility."""
        return [
            column
            for column in self._trial_columns
            if column not in ("p_observed", "p", "expected")
        ]

    @cached_property
    def posterior(self) -> "DataTree":
        """The draws as ArviZ reads them. For maximum likelihood they are the bootstrap's."""
        return to_tree(self._model, self._groups)

    @cached_property
    def coverage(self) -> dict[str, Any]:
        """The offers, choice sets, rounds, co-players and noise of the scored rows."""
        return coverage_of(self.replay, self.scored)

    @cached_property
    def data_digest(self) -> str:
        """Equal for two fits just when they score the same moves on the same rows."""
        return saved.moves_digest(self._model)

    def draws(self, rule: str | Rule, parameter: str) -> Floats:
        """Draws × participants of a parameter, were they to follow that rule, or `membership`."""
        number = self._rule_number(rule)
        if parameter == "membership":
            return self._drawn.following([number])
        keys = self._model.keys(number)
        if parameter not in keys:
            raise unknown("fitted parameter", parameter, [*keys, "membership"])
        return self._drawn.values(keys[parameter], self._rng())

    def correlate(self, parameter: str, scores: Any, rule: str | Rule | None = None) -> Floats:
        """For each draw, Pearson's r between participants' values and their scores.

        `scores` is a table with `participant` (and `session`) and one more column, a Series or
        dict by participant, or a number for each of `people`. In a mixture, each participant
        counts by their membership of the rule.
        """
        owners = [rule for n, rule in enumerate(self.rules) if parameter in self._model.keys(n)]
        if rule is None and len(self.rules) > 1 and len(owners) != 1:
            raise InputError(f"Say with rule= whose {parameter} is meant: {self._model.labels}.")
        rule = rule or (owners or self.rules)[0]
        values, numbers = self.draws(rule, parameter), aligned_scores(self.people, scores)
        kept = ~np.isnan(numbers) & (np.bincount(self._model.sample.person, self.scored) > 0)
        if len(np.unique(numbers[kept])) < 2 or kept.sum() < 3:
            raise InputError(
                "A correlation needs differing scores for at least 3 of the fit's participants."
            )
        if not np.ptp(values[:, kept], axis=1).any():
            raise InputError(f"{parameter} is the same for everyone. Fit it with partial pooling.")
        weights = (
            np.ones_like(values) if parameter == "membership" else self.draws(rule, "membership")
        )
        return weighted_correlation(values[:, kept], numbers[kept], weights[:, kept])

    def pointwise_log_likelihood(self) -> Floats:
        """Chains × draws × scored rows, for leaving out one trial at a time."""
        whole = np.empty((self._drawn.shape[0], self.scored.sum()))
        for places, ratios, kind in self._importance_ratios():
            whole[:, places] = -np.log(ratios)[kind].T
        return whole.reshape(self._chains, -1, whole.shape[1])

    def to_arviz(self) -> "DataTree":
        """`posterior` with the scored moves and their log-likelihoods, as `arviz.loo` needs."""
        return with_likelihood(self.posterior, self._model, self.pointwise_log_likelihood())

    def predict(self, draws: int = 200, seed: int | None = None) -> prediction.Prediction:
        """For up to that many draws, each row of `trials` one step ahead of its history."""
        some = prediction.thinned(self._drawn, spaced(self._drawn.shape[0], draws))
        return prediction.predict(some, self._rng(seed))

    def held_out_log_likelihood(
        self, mask: RowFilter, *, new_participants: bool, seed: int | None = None
    ) -> pd.DataFrame:
        """Each participant's log predictive density of the masked rows, taken together.

        It is given their scored rows, or with `new_participants`, given only the population.
        """
        model, people = self._model, self._estimated or self._drawn
        rows = self._record.rows(mask, "mask")[: len(self.scored)] & model.answered
        if not rows.any():
            raise InputError("The mask holds no row with a choice. Check it.")
        if not new_participants and (rows & people.mask).any():
            raise InputError("The fit scored some of these rows. Refit with score_where first.")
        fitted = None if new_participants else people.mask
        return held_out.densities(model, people.variables, fitted, rows, self._rng(seed))

    def refit(self, **changed: Any) -> "Fit":
        """The same fit with other arguments. A new `score_where` replaces the old one."""
        names_columns = changed.keys() & {"formulas", "by", "where", "score_where", "cluster"}
        named = any(isinstance(changed[name], str | list | tuple) for name in names_columns)
        record = self._record._replace(log=self.whole_log()) if named else self._record
        return Fit(*refitted(record, changed)).of_log(changed.get("log", self._fitted_log))

    def of_log(self, log: Log | None) -> "Fit":
        """Note where the columns that the fit does not keep can be found. Returns the fit."""
        is_table = isinstance(log, pd.DataFrame | None)
        self._source = log.copy(deep=False) if isinstance(log, pd.DataFrame) else log
        self.settings["log"] = None if is_table else log_reference(Path(str(log)))
        return self

    def column(self, name: str, log: Log | None = None) -> pd.Series:
        """A column for each row of `self.log`: the fit's own, or else one of the fitted log.

        That is `log`, or by default the table or file that was fitted, if it is still at hand.
        """
        if name in self.log:
            return self.log[name]
        log = self._fitted_log if log is None else log
        return column_from(
            None if log is None else open_log(log, self.experiment.stated), self.log, name
        )

    def whole_log(self, log: Log | None = None) -> pd.DataFrame:
        """`self.log` with all other columns of the fitted log, if that is given or at hand."""
        if (log := self._fitted_log if log is None else log) is None:
            return self.log
        source = open_log(log, self.experiment.stated)
        return self.log.join(
            aligned(source, self.log, [*source.columns.difference(self.log.columns)])
        )

    @property
    def _fitted_log(self) -> Log | None:
        return referred_log(self.settings.get("log")) if self._source is None else self._source

    def players(
        self,
        kind: str = "new",
        *,
        given: Mapping[str, Any] | None = None,
        participants: Sequence[tuple[Any, Any]] | None = None,
    ) -> FitPlayers:
        """A source of `new` people from the population, or of the `fitted` participants.

        `given` sets covariates and the `by` column. With `participants`, a list of (session,
        participant), seat k of each replicate is that person, or a new one with their covariates.
        """
        return FitPlayers(self._drawn, kind, given, participants, self.settings["seed"], fit=self)

    @property
    def borrowed_from(self) -> str | None:
        """The package's lab-people, if they gave the prior. They make a player's other decisions.

        Those of your own `Collection` are not stored with the fit, so name them beside it.
        """
        borrowed = self.settings["borrowed"]
        return borrowed["from"] if borrowed and borrowed["packaged"] else None

    def serves(self, decision: Decision) -> bool:
        return decision.name == self.decision.name

    def check_design(self, design: Any) -> None:
        refuse_unestimated(self._new_players, self, design)

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]:
        return self._new_players.assign(decision, seats)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("population", "participants", "trials", "contrasts", "coefficients", "borrowing")
        return {name: table for name in names if len(table := getattr(self, name))}

    def write(self, folder: Path) -> None:
        saved.write_record(self._record, folder)
        super().write(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, saved.packed(self._record)

    def __repr__(self) -> str:
        return repr(_Glance(self))

    def _importance_ratios(self) -> Iterator[pointwise.Ratios]:
        if self._estimated or self.settings["prior_only"]:
            raise InputError("Leaving out trials needs a posterior. Fit with --method bayes.")
        return pointwise.importance_ratios(self._model, self._drawn.variables)

    @cached_property
    def _new_players(self) -> FitPlayers:
        return self.players()

    @cached_property
    def _trial_columns(self) -> pd.DataFrame:
        some = spaced(self._drawn.shape[0], TRIAL_DRAWS)
        return prediction.trial_columns(self._estimated or prediction.thinned(self._drawn, some))

    def _summary(self, compute: Any) -> tuple[pd.DataFrame, Floats]:
        model = self._model
        table, draws = population.tabulate(model, compute(model, self._drawn.variables))
        point = draws
        if self._estimated:
            point = population.tabulate(model, compute(model, self._estimated.variables))[1]
        low, high = np.quantile(
            draws, 0.5 + np.array([-0.5, 0.5]) * self.settings["interval"], axis=0
        )
        table = table.assign(mean=point.mean(axis=0), low=low, high=high)
        return self._trusted(table), draws

    def _trusted(self, table: pd.DataFrame) -> pd.DataFrame:
        """Without the intervals that no bootstrap gave, and those that lie along a ridge."""
        lacking = np.full(len(table), bool(self._estimated and not self.settings["bootstrap"]))
        for value, rule, parameter in self.diagnostics.get("unidentified", ()):
            within = table[by] == value if (by := self.settings["by"]) in table else True
            if by and "baseline" in table:
                within |= table["baseline"].str.endswith(f"{by}={value}")
            named = table["parameter"].replace("membership", "share") == parameter
            lacking |= (within & named & (table["rule"] == rule)).to_numpy()
        low, high = table["low"], table["high"]
        # Fits of earlier formats lack this setting, and keep the tables that they were saved with.
        if "resampled" in self.settings:
            # Searches stop short of a range's end, and the bootstrap's further than the fit's.
            low, high = low.clip(upper=table["mean"]), high.clip(lower=table["mean"])
        return table.assign(low=low.mask(lacking), high=high.mask(lacking))

    def _rng(self, seed: int | None = None) -> np.random.Generator:
        return np.random.default_rng(self.settings["seed"] if seed is None else seed)

    def _rule_number(self, rule: str | Rule) -> int:
        labels, wanted = self._model.labels, getattr(rule, "label", rule)
        if wanted in labels:
            return labels.index(wanted)
        named = [number for number, rule in enumerate(self.rules) if rule.name == wanted]
        if len(named) != 1:
            raise unknown("rule", wanted, labels, "in this fit")
        return named[0]


class _Glance(Result):
    """Showing a fit must not compute its long tables."""

    def __init__(self, fit: Fit) -> None:
        self.population, self.warnings = fit.population, fit.warnings

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"population": self.population}


def _unpickled(*parts: Any) -> Fit:
    return Fit(*saved.unpacked(*parts))


def load_fit(folder: Path | str, *, allow_code: bool = False) -> Fit:
    """Reopen a saved fit. A rule or game from a Python file is run only with `allow_code`."""
    return Fit(*saved.read_record(Path(folder), allow_code))
