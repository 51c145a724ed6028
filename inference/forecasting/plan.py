"""From a forecast's arguments to the work that it needs, refusing what cannot be done."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ...agents.decisions import DECISIONS, Decision
from ...agents.rules.lab_people import LabPeople, names_lab_people
from ...agents.rules.registry import make_rule
from ...environments.design.words import describe_log
from ...environments.games import Game, GameSpec, make_game
from ...environments.logs.experiment import Experiment, shown_game
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..checks.other_people import fitted_sessions, replay_of
from ..checks.seating import Role, covariates_of, listed, other_roles
from ..comparison.ranking import describe
from ..estimation.results import Fit, load_fit
from ..evidence.borrowing import strangers_to, studies_seen
from ..likelihood.preparing import PERSON, Log, decision_for, open_log
from ..posterior.columns import column_from
from . import conditions
from .baselines import MEAN, REGRESSION
from .conditions import CONDITION, PLAYED, Observed
from .folds import Fold, InnerFold, in_order, inner_trials, nested_folds
from .public import PublicRecord
from .replaying import Forecaster, Part
from .track_record import model_digest

type FitSource = Fit | LabPeople | Path | str

# The two logs that a forecast can replay.
FITTED, OTHER = "fitted", "other"
MOST_FOLDS = 100
# Fewer rows than this, over all parts, are done sooner than workers start.
SMALL = 50_000
_TAKEN = ("fit", "statistic", "people", "mean", "low", "high", "interval", "clock", "level", "n")


def named_fits(
    fits: FitSource | Sequence[FitSource] | Mapping[str, FitSource], allow_code: bool
) -> dict[str, Fit | LabPeople]:
    """Each fit by its folder's name, or by its rules, or else by whatever tells it apart."""
    sources: list[Any] = list(fits.values()) if isinstance(fits, Mapping) else listed(fits)
    loaded, choices = list[Any](), []
    for source in sources:
        if names_lab_people(source):
            loaded.append(make_rule(source))
            choices.append((loaded[-1].label,) * 2)
        elif isinstance(source, Fit):
            loaded.append(source)
            choices.append((" + ".join(rule.label for rule in source.rules), describe(source)))
        else:
            loaded.append(load_fit(source, allow_code=allow_code))
            choices.append((Path(source).resolve().name, str(source)))
    namings = [tuple(map(str, fits))] if isinstance(fits, Mapping) else zip(*choices, strict=True)
    for names in namings:
        if names and len({*names, MEAN, REGRESSION}) == len(names) + 2:
            return dict(zip(names, loaded, strict=True))
    raise InputError(
        f"Give one fit or more, each with a name of its own, and none called '{REGRESSION}'. "
        "Rename a folder, or in Python, name them in a dict."
    )


class Plan:
    """The logs, conditions and folds of a forecast. `target` names the log that is forecast.

    `sources` are all that forecast. `fits` are those of them that were fitted to a log, the same
    one, and `first` is the first of these, or None.
    """

    def __init__(
        self,
        sources: Mapping[str, Fit | LabPeople],
        leave_out: str | None,
        log: Log | None,
        by: str | None,
        folds: int | None,
        game: GameSpec | None,
        roles: Sequence[Role],
    ) -> None:
        self.sources = dict(sources)
        self.fits = {name: fit for name, fit in sources.items() if isinstance(fit, Fit)}
        self.first: Any = next(iter(self.fits.values()), None)
        if leave_out and not self.first:
            raise InputError(
                "lab-people has no log of its own to leave out of. Give --log LOG --by COLUMN."
            )
        _check_arguments(leave_out, log, by, folds, game)
        self.target, self.by = FITTED if leave_out else OTHER, by or leave_out
        self.doubts, self.notes = list[str](), list[str]()
        stated = game or (self.first.experiment.stated if self.first else None)
        given: Any = None if log is None else open_log(log, stated)
        self._game, self.experiments = game, dict[tuple[str, str], Experiment]()
        self.decision, played = self._played(given)
        self.roles = other_roles(self.decision.name, played, roles)
        self._refitted = [
            fit for fit in (*self.fits.values(), *self.roles.values()) if isinstance(fit, Fit)
        ]
        self._check_fits(leave_out)
        self.column: str | None = leave_out
        self.logs = {FITTED: self._fitted_log(given, leave_out, by)} if self.first else {}
        if not leave_out:
            if by:
                conditions.check_column(given, by, "--by")
            given = self._unfitted(given) if self.first else given
            self.logs[OTHER] = conditions.marked(given, by, by)
        self._settings: dict[tuple[str, str], pd.DataFrame] = {}
        self.records: dict[str, PublicRecord] = {}
        self.observed = {name: self._observe(name) for name in self.logs}
        self.folds = self._folds(folds)
        self.small = len(self.parts()) * max(map(len, self.logs.values())) < SMALL

    def forecaster(self, replicates: int, seed: int) -> Forecaster:
        designs = {name: conditions.hidden(log) for name, log in self.logs.items()}
        widened = bool(self.folds[0].inner)
        shared = self.sources, self.decision.name, self.roles, designs, self.experiments
        return Forecaster(*shared, self.column, replicates, widened, seed)

    def parts(self) -> list[Part]:
        outer = [self.outer_part(name, fold) for fold in self.folds for name in self.sources]
        trials = [inner for fold in self.folds for inner in fold.inner]
        inner = [self.inner_part(name, trial) for trial in trials for name in self.fits]
        return list(dict.fromkeys([*outer, *inner]))

    def outer_part(self, fit: str, fold: Fold) -> Part:
        if self.target == OTHER:
            return Part(fit, frozenset(), OTHER, None, inner=False)
        return Part(fit, fold.left_out, FITTED, fold.left_out, inner=False)

    def inner_part(self, fit: str, trial: InnerFold) -> Part:
        trials = [inner for fold in self.folds for inner in fold.inner]
        tested = frozenset().union(*(each.tested for each in trials if each.unseen == trial.unseen))
        return Part(fit, trial.unseen, FITTED, tested, inner=True)

    def description(self) -> list[Any]:
        """All that decides the parts' results, but for the seed and the replicates."""
        fits = [
            [model_digest(fit), fit.settings, fit.population.to_csv()] for fit in self._refitted
        ]
        logs = [int(pd.util.hash_pandas_object(log).sum()) for log in self.logs.values()]
        games = [[each.game.label, each.to_table()] for each in self.experiments.values()]
        parts = [[part.fit, sorted(part.unseen), part.log, part.inner] for part in self.parts()]
        labels = [each.label for each in (*self.sources.values(), *self.roles.values())]
        return [fits, labels, logs, games, parts]

    def settings_by_value(self, fit: str, log: str) -> pd.DataFrame:
        return self._settings[fit, log].groupby(self.observed[log].rows.value).mean()

    def bounds(self, statistic: str, played: Any) -> tuple[float, float]:
        """A statistic's range: the decision's options, or else what single agents did."""
        if statistic != self.observed[self.target].moves.columns[0]:
            return played
        return 0.0, max(self.decision.options - 1.0, played[1])

    def _played(self, log: pd.DataFrame) -> tuple[Decision, Game]:
        """The fits' decision, or else the game's first that the log holds, and the game."""
        if self.first:
            game = self.first.game if self._game is None else make_game(self._game)
            return self.first.decision, game
        people, named = next(iter(self.sources.values())), None
        if "decision" in log:
            known = make_game(self._game).decisions if self._game else DECISIONS.values()
            logged = set(log["decision"])
            named = next((each.name for each in known if each.name in logged), None)
        decision = decision_for(log, [people], self._game, named)
        return decision, shown_game(log, decision, self._game)[0]

    def _fitted_log(self, given: Any, leave_out: str | None, by: str | None) -> pd.DataFrame:
        fitted = conditions.with_columns(self.first.log, [fit.log for fit in self._refitted])
        if leave_out:
            return self._own_log(fitted, given, leave_out)
        if by:
            fitted = conditions.with_columns(fitted, [self.first.whole_log()])
        self.column = by if by in fitted and fitted[by].notna().all() else None
        return conditions.marked(fitted, self.column, self.column)

    def _check_fits(self, leave_out: str | None) -> None:
        first_name, moves = next(iter(self.fits), None), [*PERSON, "match", "round", "action"]
        for name, fit in self.fits.items():
            same_moves = fit.replay.log[moves].equals(self.first.replay.log[moves])
            if fit.decision != self.first.decision or not same_moves:
                raise InputError(
                    f"{first_name} and {name} are fits of different logs or decisions, so they "
                    "cannot be ranked. Forecast with each apart."
                )
        for fit in self._refitted:
            fit.players("new")
            if fit.settings["prior_only"]:
                raise InputError(f"{fit.label} holds its prior alone. Forecast with a real fit.")
            if moved := min(set(covariates_of(fit)) & set(PLAYED), default=None):
                raise InputError(
                    f"{fit.label} has `{moved}` in a formula, and a forecast may read none of the "
                    "recorded moves. Let the rule read it instead."
                )
            if leave_out and leave_out == fit.settings["by"]:
                raise InputError(
                    f"{fit.label} has a population for each `{leave_out}`, and so none for one "
                    f"that is left out. Fit without --by {leave_out}."
                )

    def _own_log(self, fitted: pd.DataFrame, given: pd.DataFrame | None, name: str) -> pd.DataFrame:
        for option, column in (("--leave-out", name), ("--by", str(self.by))):
            if column not in fitted:
                fitted = fitted.assign(**{column: self.first.column(column, given)})
            conditions.check_column(fitted, column, option)
        if given is not None:
            # Refuse a log that is not the fitted one, even if no column was needed of it.
            column_from(given, fitted, "round")
        conditions.check_apart(fitted, name, self.first.game.has_partners)
        return conditions.marked(fitted, name, self.by)

    def _observe(self, which: str) -> Observed:
        by = self.by if which == self.target else self.column
        covariates = {covariate for fit in self._refitted for covariate in covariates_of(fit)}
        found: dict[Any, tuple[Replay, Observed]] = {}
        for name, source in self.sources.items():
            fit = self.fits.get(name, self.first)
            if (key := fit and (fit.game.label, fit.experiment.unknown)) not in found:
                replay = self._replay(fit, which)
                if which == self.target and not found:
                    self.experiment_words = describe_log(replay)
                found[key] = replay, Observed.of(replay, by, covariates)
            replay, observed = found[key]
            self._settings[name, which] = observed.settings
            self.experiments[name, which] = replay.experiment
            if which == self.target:
                self._set_beside_studies(name, source, replay)
        first, *more = (observed for _, observed in found.values())
        # The regression may use whatever any fit knows.
        settings = pd.concat([fit.settings for fit in (first, *more)], axis=1)
        return Observed(first.rows, first.moves, settings.loc[:, ~settings.columns.duplicated()])

    def _set_beside_studies(self, name: str, source: Fit | LabPeople, replay: Replay) -> None:
        """Keep a log's own people out of what forecasts them, and find the studies' errors."""
        if isinstance(source, LabPeople):
            self.sources[name], notes, doubts = strangers_to(source, replay, replay.game.decisions)
            self.notes += notes
            self.doubts += [f"{doubt} So this is no test of it." for doubt in doubts]
        elif (borrowed := source.settings["borrowed"]) and (
            seen := studies_seen(replay, borrowed["without"])
        ):
            self.doubts.append(
                f"The prior of {name} has seen this log's people, so they are no test of it. Fit "
                f"again with --rule lab-people:without={'|'.join(seen)}."
            )
        if record := PublicRecord.of(source, replay):
            self.records[name] = record
            self.notes += record.outside() if record.borrows else []

    def _replay(self, fit: Fit | None, which: str) -> Replay:
        if fit is None:
            return Replay(self.logs[which], self.decision.name, self._game)
        if which == FITTED:
            return Replay(self.logs[which], fit.decision.name, fit.experiment)
        return replay_of(fit, self.logs[which], self._game)

    def _unfitted(self, log: pd.DataFrame) -> pd.DataFrame:
        """Sessions that were fitted are no test of a fit."""
        seen = fitted_sessions(self.first, replay_of(self.first, log, self._game))
        if log.session.isin(seen).all():
            raise InputError(
                "Every session of --log was fitted, so it is no test of the fit. Give another log, "
                "or forecast with --leave-out."
            )
        if seen:
            self.notes.append(f"{len(seen)} sessions of the log were fitted, and are left out.")
        return log[~log.session.isin(seen)]

    def _folds(self, count: int | None) -> list[Fold]:
        order = []
        if fitted := self.observed.get(FITTED):
            order = in_order(fitted.settings.groupby(fitted.rows[CONDITION]).mean())
        if self.target == OTHER:
            everything = frozenset(self.observed[OTHER].rows[CONDITION].tolist())
            if inner := inner_trials(order):
                conditions.check_apart(
                    self.logs[FITTED], str(self.column), self.first.game.has_partners
                )
            return [Fold(everything, inner)]
        if len(order) < max(2, count or 2):
            raise InputError(
                f"`{self.column}` has {len(order)} values in the fitted log, too few for "
                f"{count or 2} folds. Leave out another column{', or lower --folds' * bool(count)}."
            )
        if (count := count or len(order)) > MOST_FOLDS:
            raise InputError(f"That would be {count:,} refits of each fit. Give --folds 5.")
        return nested_folds(order, count)


def _check_arguments(
    leave_out: str | None, log: Log | None, by: str | None, folds: int | None, game: Any
) -> None:
    if not leave_out and log is None:
        raise InputError(
            "Say what to forecast: --leave-out COLUMN for conditions of the fitted log, or "
            "--log OTHER --by COLUMN for another log."
        )
    if folds is not None and not leave_out:
        raise InputError("--folds deals out the values of --leave-out. Give that, or drop --folds.")
    if folds is not None and folds < 2:
        raise InputError(f"folds is {folds}. Give 2 or more.")
    if game is not None and leave_out:
        raise InputError("With --leave-out, each fit plays its own game. Drop --game.")
    if (by or leave_out) in _TAKEN:
        raise InputError(f"The forecast has a column `{by or leave_out}` of its own. Rename yours.")
