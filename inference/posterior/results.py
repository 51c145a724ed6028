"""A finished fit: its tables, its draws, and what can be computed from them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...agents.casting import Casting, Floats, Seats
from ...agents.decisions import Decision
from ...agents.errors import InputError, unknown
from ...agents.registry import make_rule
from ...agents.rule import Rule
from ...environments.games import Game, make_game
from ...environments.jobs.result import Result
from ...environments.logs.replay import Replay
from ..estimation.diagnostics import ess_and_r_hat
from ..likelihood.preparing import PERSON, RowFilter, select_rows
from ..likelihood.scorer import scored_moves
from ..model.hierarchy import Hierarchy
from ..model.marginal import spaced
from . import held_out, population, prediction
from .coverage import coverage_of
from .participants import People, aligned_scores, participant_table, weighted_correlation
from .players import FitPlayers
from .posterior_tree import Groups, read_groups, to_tree

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT = 1
# The column of log.parquet that says which rows were scored.
SCORED = "_scored"
TRIAL_DRAWS = 200
# What `fit` adds to a Fit, and cannot be computed from its draws.
FINDINGS = ("diagnostics", "warnings", "versions")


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
    ) -> None:
        self._model, self._groups, self._game_given = model, groups, game
        # The decision's rows in the order of `trials`, and then the other decision's.
        self.log = log
        self.settings = dict(settings)
        self.diagnostics: dict[str, Any] = {}
        self.versions: dict[str, str] = {}
        self.replay: Replay = model.replay
        self.game: Game = model.replay.game
        self.decision: Decision = model.replay.decision
        self.rules: list[Rule] = model.rules
        # The order of every axis of participants.
        self.people: pd.DataFrame = model.people
        # For each row of `trials`.
        self.scored: Any = model.scored
        self.n_parameters: int = model.n_parameters
        self.priors: dict[str, dict[str, Any]] = model.priors()
        self.label = f"The fit of {' and '.join(model.labels)}"
        self._chains = len(next(iter(groups["posterior"].values())))
        counted = model.scored & (not settings["prior_only"])
        self._drawn = People(model, _pooled(groups["posterior"]), counted)
        estimate = groups.get("estimate")
        self._estimated = People(model, _pooled(estimate), counted) if estimate else None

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
    def participants(self) -> pd.DataFrame:
        return self._without_bootstrap(participant_table(self._drawn, self._estimated))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The decision's rows, with predictions one step ahead and the rules' states."""
        return self.replay.log.assign(scored=self.scored, **self._trial_columns)

    @property
    def state_columns(self) -> list[str]:
        """The columns of `trials` that hold a rule's state or utility."""
        return [it for it in self._trial_columns if it not in ("p_observed", "p", "expected")]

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
        log = self.replay.log
        rows = log[[*PERSON, "match", "round"]].assign(move=scored_moves(self.replay))[self.scored]
        return hashlib.sha256(f"{self.decision}\n{rows.to_csv(index=False)}".encode()).hexdigest()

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
        owners = [it for n, it in enumerate(self.rules) if parameter in self._model.keys(n)]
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
        if self._estimated or self.settings["prior_only"]:
            raise InputError("Leaving out trials needs a posterior. Fit with --method bayes.")
        logs = prediction.pointwise(self._model, self._drawn.variables)
        return logs.reshape(self._chains, -1, logs.shape[-1])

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
        rows = self._rows(mask, "mask")[: len(self.scored)] & model.answered
        if not rows.any():
            raise InputError("The mask holds no row with a choice. Check it.")
        if new_participants:
            logs = held_out.as_new(model, people.variables, rows, self._rng(seed))
        elif (rows & people.mask).any():
            raise InputError("The fit scored some of these rows. Refit with score_where first.")
        else:
            logs = held_out.given_scored(model, people.variables, people.mask, rows)
        counts = np.bincount(model.sample.person, rows).astype(int)
        table = self.people[PERSON].assign(decisions=counts, log_likelihood=logs)
        return table[counts > 0].reset_index(drop=True)

    def refit(self, **changed: Any) -> "Fit":
        """The same fit with other arguments. A new `score_where` replaces the old one."""
        from ..estimation.fitting import fit

        arguments: dict[str, Any] = self.settings | {"where": None, "score_where": None}
        arguments.update(log=self.log, rules=self.rules, game=self._game_given)
        if "log" not in changed:
            if not (self.scored == self._model.answered).all():
                arguments["score_where"] = self._rows(self.scored, "score_where")
            for name in ("where", "score_where"):
                if changed.get(name) is not None:
                    changed[name] = self._rows(changed[name], name)
        return fit(**(arguments | changed))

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
        return FitPlayers(self._drawn, kind, given, participants, self.settings["seed"])

    def serves(self, decision: Decision) -> bool:
        return decision.name == self.decision.name

    def cast(self, decision: Decision, seats: Seats) -> list[Casting]:
        return self._new_players.cast(decision, seats)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("population", "participants", "trials", "contrasts", "coefficients")
        return {name: table for name in names if len(table := getattr(self, name))}

    def write(self, folder: Path) -> None:
        self.posterior.to_netcdf(folder / "posterior.nc", engine="h5netcdf")
        log = self.log.assign(**{SCORED: self._rows(self.scored, SCORED)})
        log.to_parquet(folder / "log.parquet", index=False)
        record = {"format": FORMAT, "settings": self.settings, "priors": self.priors}
        record |= {"versions": self.versions, "diagnostics": self.diagnostics}
        record |= {"warnings": list(self.warnings), "n_parameters": self.n_parameters}
        record |= {"coverage": self.coverage, "data_digest": self.data_digest}
        record |= {
            it: self.diagnostics[it] for it in ("log_likelihood", "aic", "bic") if self._estimated
        }
        text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
        (folder / "fit.json").write_text(text + "\n", encoding="utf-8")
        super().write(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        # A replay holds closures, so it is built again.
        parts = self.log, self.scored, self._game_given, self.rules, self.settings, self.priors
        return _unpickled, (*parts, self._groups), {name: getattr(self, name) for name in FINDINGS}

    def _repr_html_(self) -> str:
        return _Glance(self)._repr_html_()

    def __repr__(self) -> str:
        return repr(_Glance(self))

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
        low, high = np.quantile(draws, population.INTERVAL, axis=0)
        table = table.assign(mean=point.mean(axis=0), low=low, high=high)
        return self._without_bootstrap(table), draws

    def _without_bootstrap(self, table: pd.DataFrame) -> pd.DataFrame:
        lacking = self._estimated and not self.settings["bootstrap"]
        return table.assign(low=np.nan, high=np.nan) if lacking else table

    def _rng(self, seed: int | None = None) -> np.random.Generator:
        return np.random.default_rng(self.settings["seed"] if seed is None else seed)

    def _rows(self, chosen: RowFilter, option: str) -> Any:
        """A filter on `log`, which may come as one on `trials`. It then keeps the other rows."""
        if isinstance(chosen, str) or len(chosen) != len(self.scored):
            return select_rows(self.log, chosen, option)
        others = np.full(len(self.log) - len(self.scored), option == "where")
        return np.concatenate([select_rows(self.replay.log, chosen, option), others])

    def _rule_number(self, rule: str | Rule) -> int:
        labels, wanted = self._model.labels, getattr(rule, "label", rule)
        if wanted in labels:
            return labels.index(wanted)
        named = [number for number, it in enumerate(self.rules) if it.name == wanted]
        if len(named) != 1:
            raise unknown("rule", wanted, labels, "in this fit")
        return named[0]


class _Glance(Result):
    """Showing a fit must not compute its long tables."""

    def __init__(self, fit: Fit) -> None:
        self.population, self.warnings = fit.population, fit.warnings

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"population": self.population}


def _pooled(arrays: Mapping[str, Any]) -> dict[str, Floats]:
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in arrays.items()}


def _model_of(
    log: pd.DataFrame,
    scored: Any,
    game: Game | None,
    rules: Sequence[Rule],
    settings: Mapping[str, Any],
    priors: Mapping[str, Any],
) -> Hierarchy:
    """With the priors and ranges that it was fitted under, whatever the rules now declare."""
    replay = Replay(log, settings["decision"], game)
    serving = [rule.serving(replay.decision) for rule in rules]
    described = {name: settings[name] for name in ("formulas", "by", "pooling")}
    return Hierarchy(replay, serving, scored[: len(replay.log)], priors=priors, **described)


def _unpickled(
    log: pd.DataFrame,
    scored: Any,
    game: Game | None,
    rules: Sequence[Rule],
    settings: Mapping[str, Any],
    priors: Mapping[str, Any],
    groups: Groups,
) -> Fit:
    return Fit(_model_of(log, scored, game, rules, settings, priors), log, game, settings, groups)


def load_fit(folder: Path | str, *, allow_code: bool = False) -> Fit:
    """Reopen a saved fit. A rule or game from a Python file is run only with `allow_code`."""
    folder = Path(folder)
    for name in ("fit.json", "posterior.nc", "log.parquet"):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder} is not a saved fit: it has no {name}. Name a folder that `fit` wrote."
            )
    try:
        record = json.loads((folder / "fit.json").read_text(encoding="utf-8"))
        if record["format"] != FORMAT:
            raise InputError(
                f"{folder} has format {record['format']}, and this version reads {FORMAT}. "
                "Upgrade mesa-reciprocity."
            )
        settings, log = record["settings"], pd.read_parquet(folder / "log.parquet")
        code: dict[str, Any] = {"allow_code": allow_code, "folder": folder}
        game = make_game(settings["game"], **code) if settings["game"] else None
        rules = [make_rule(it, **code) for it in settings["rules"]]
        model = _model_of(log, log.pop(SCORED).to_numpy(), game, rules, settings, record["priors"])
        fit = Fit(model, log, game, settings, read_groups(model, folder / "posterior.nc"))
        vars(fit).update({name: record[name] for name in FINDINGS})
        changed = fit.priors != record["priors"] or fit.data_digest != record["data_digest"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The fit in {folder} is damaged ({error!r}). Fit it again.") from None
    if changed:
        raise InputError(
            f"The rules' parameters, or the log, have changed since {folder} was fitted, so "
            "its draws no longer mean the same. Fit it again."
        )
    return fit
