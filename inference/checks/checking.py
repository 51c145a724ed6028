"""Do a fit's agents behave like the people? One step ahead, and running free."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ...agents.decisions import Decision
from ...environments.design.design import Design
from ...environments.design.words import describe_design, describe_log
from ...environments.games import GameSpec
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, check_interval, unknown, warn_of
from ...runtime.result import Result
from ...runtime.storage import versions
from ..estimation.results import Fit, load_fit
from ..likelihood.filters import filter_columns
from ..likelihood.preparing import Log, RowFilter, filter_text, open_log, select_rows
from ..posterior.columns import aligned
from .design import MissingDesign
from .moves import OneStep, Rerun, ScenarioRun, people_moves, predicted_moves
from .other_people import OtherPeople, fitted_sessions, replay_of
from .seating import Role, listed, other_roles, with_lab_people
from .statistics import KEYS, Statistics, discrepancies, side_by_side

ONE_STEP, FREE = "one step", "free running"
FEWEST_REPLICATES, MOST_REPLICATES = 20, 100_000
# A statistic whose p falls below this is a misfit.
LEVEL = 0.05
MOST_POPULATIONS = 50
# Carries a row's place in its log through a replay's sorting.
PLACE = "place in the log"


@dataclass(repr=False)
class Check(Result):
    """`statistics` sets people beside agents, level by level. `tests` has one p per statistic."""

    kind = "check"
    statistics: pd.DataFrame
    tests: pd.DataFrame
    settings: dict[str, Any]
    # How the design was replayed.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    # Supplies the report's words.
    _decision: Decision | None = None
    # What the players knew and did, in words.
    experiment: str = ""

    @property
    def overall(self) -> pd.DataFrame:
        """The mean carried-out move: cooperation, acceptance, generosity or the amount."""
        rows = self.statistics[self.statistics.statistic == "overall"]
        return rows.drop(columns=["statistic", "after", "level"]).reset_index(drop=True)

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"overall": self.overall, "tests": self.tests, "statistics": self.statistics}


def check(
    fit: Fit | Path | str,
    *,
    design: Design | None = None,
    other_role: Role | Sequence[Role] | None = None,
    players: Literal["fitted", "new"] | None = None,
    by: str | None = None,
    where: RowFilter | None = None,
    replicates: int = 200,
    seed: int | None = None,
    log: Log | None = None,
    game: GameSpec | None = None,
    interval: float = 0.9,
    allow_code: bool = False,
) -> Check:
    """Compare the people with replicates of their experiment, each from one posterior draw.

    One step ahead, each move is drawn given the history that the person really had. Running free,
    agents make their own history.

    Parameters
    ----------
    fit : Fit or path
        A fit, or its folder.
    design : Design, optional
        What the agents play, in place of the design that the log shows. The groups that hold the
        fit are compared.
    other_role : Fit, Rule, str, or a list of them, optional
        Who makes each of the game's other decisions.
    players : {"fitted", "new"}, optional
        Each participant in their own seat (the default), or new people from the population.
    by : str, optional
        A column whose values are checked apart. By default, the fit's own `by`.
    where : str or mask, optional
        The moves to compare.
    replicates, seed, interval
        How often the experiment is repeated, from which seed, and the share that intervals hold.
    log : DataFrame or path, optional
        Another log, whose people are set beside new agents. Or the fitted log, if `by` or `where`
        names a column that the fit did not keep.
    game : str or Game, optional
        The game of the other log, if it is not the fit's.
    allow_code : bool
        Whether to run the Python files that a saved fit names.

    Returns
    -------
    Check
        With the tables `overall`, `tests` and `statistics`.

    Examples
    --------
    >>> mr.check("results/fit", players="new").overall  # doctest: +SKIP
    """
    if not isinstance(fit, Fit | Path | str):
        raise InputError(f"check takes a fit or its folder, not {type(fit).__name__}.")
    fit = fit if isinstance(fit, Fit) else load_fit(fit, allow_code=allow_code)
    if players not in ("fitted", "new", None):
        raise unknown("kind of players", players, ("fitted", "new"))
    check_sizes(replicates, interval)
    if design is not None and listed(other_role):
        raise InputError("A scenario names all its players. Drop --other-role.")
    if game is not None and log is None:
        raise InputError("--game describes another log. Give that with --log, or drop --game.")
    by = by or fit.settings["by"]
    seed = secrets.randbits(32) if seed is None else seed
    *streams, pairing = np.random.SeedSequence(seed).spawn(3)
    replay, scored = fit.replay, fit.scored
    draw: Callable[..., Any] = partial(predicted_moves, fit)
    doubts: list[str] = []
    notes: list[str] = []
    table = None if log is None else open_log(log, game or fit.experiment.stated)
    lacking = {*filter(None, [by]), *filter_columns(where)} - set(fit.log)
    if table is None or (lacking & set(table) and game is None and _is_fitted(fit, table)):
        whole = fit.whole_log(table) if lacking else fit.log
        whole = whole.assign(**{by: fit.column(by, table)}) if by and by not in whole else whole
        record, log, rows = fit._record._replace(log=whole), None, whole[: len(scored)]
        wanted = True if where is None else record.rows(where, "--where")[: len(scored)]
    elif players == "fitted":
        raise InputError("The fit does not know the people of --log. Drop --players fitted.")
    else:
        replay = replay_of(fit, table.assign(**{PLACE: np.arange(len(table))}), game)
        others, rows = OtherPeople(fit, replay), replay.log
        scored, draw = others.scored, others.moves
        if seen := fitted_sessions(fit, replay):
            notes.append(f"{len(seen)} sessions of this log were fitted, so the check is lenient.")
        wanted = True if where is None else select_rows(table, where, "--where")[rows[PLACE]]
    wanted = wanted & np.ones(len(scored), dtype=bool)
    if not (wanted & scored).any():
        raise InputError("--where leaves none of the fitted moves. Widen it.")
    people = people_moves(replay, _populations(rows, by))
    if not fit.settings["prior_only"] and not fit.diagnostics["converged"]:
        doubts.append("The fit did not converge, so these agents may be wrong. See its report.")
    free: Rerun | ScenarioRun | None = None
    if design is not None:
        free = ScenarioRun(fit, replay, people, wanted, design, by)
        doubts += free.warnings
    else:
        roles = other_roles(fit.decision.name, replay.game, listed(other_role))
        roles = with_lab_people(fit, replay, roles)
        rng = np.random.default_rng(pairing)
        seated = (players or "fitted") if log is None else None
        try:
            free = Rerun(fit, replay, people, wanted & scored, roles, seated, rng)
            notes += free.notes
            doubts += _noise_doubts(replay)
        except MissingDesign as error:
            doubts.append(f"The agents could not run free. {error}")
    modes = {ONE_STEP: OneStep(draw, people, wanted & scored, fit.decision.yes_or_no), FREE: free}
    found = {
        mode: _compared(fit, moves.people, moves.replicates(replicates, stream), interval)
        for (mode, moves), stream in zip(modes.items(), streams, strict=True)
        if moves is not None
    }
    settings = {
        "rules": [rule.label for rule in fit.rules],
        "decision": fit.decision.name,
        "options": fit.decision.options,
        "method": "prior" if fit.settings["prior_only"] else fit.settings["method"],
        "data": fit.data_digest,
        "design": None if free is None else "the log's" if design is None else "a scenario's",
        "players": None if design else (players or "fitted") if log is None else "new",
        "people": "the fit's" if log is None else "another log's",
        "game": None if game is None else replay.game.label,
        "interval": interval,
        "by": by,
        "where": filter_text(where),
        "replicates": replicates,
        "seed": seed,
        "versions": versions("pandas"),
    }
    statistics = _joined({mode: table for mode, (table, _) in found.items()}, by)
    tests = _joined({mode: table for mode, (_, table) in found.items()}, by)
    tests["misfit"] = tests.p < LEVEL
    warn_of(doubts)
    words = describe_log(replay)
    words += f" The agents played a scenario. {describe_design(design)}" if design else ""
    return Check(statistics, tests, settings, notes, doubts, fit.decision, words)


def check_sizes(replicates: int, interval: float) -> None:
    check_interval(interval)
    if replicates < (fewest := max(FEWEST_REPLICATES, round(2 / (1 - interval)))):
        raise InputError(f"A {100 * interval:g}% interval needs {fewest} replicates or more.")
    if replicates > MOST_REPLICATES:
        raise InputError(f"replicates is {replicates:,}. Give at most {MOST_REPLICATES:,}.")


def _is_fitted(fit: Fit, log: pd.DataFrame) -> bool:
    """Whether a log has all of the fitted moves."""
    return aligned(log, fit.log, ["action"])["action"].equals(fit.log["action"])


def _populations(log: pd.DataFrame, by: str | None) -> Any:
    if by is None:
        return ""
    if by not in log:
        raise unknown("column", by, log.columns, "in --by")
    if by in (*KEYS[1:], "mode", "n", "people", "mean", "low", "high", "p", "misfit"):
        raise InputError(f"The check has a column `{by}` of its own. Rename the log's, and refit.")
    if log[by].nunique() > MOST_POPULATIONS or log[by].isna().any():
        raise InputError(
            f"--by needs a value in every row, and at most {MOST_POPULATIONS} of them."
        )
    return log[by].to_numpy()


def _noise_doubts(replay: Replay) -> list[str]:
    """One noise for all sessions would mislead where only some treatments had it."""
    if "noise" not in replay.game.given:
        return []
    rows = pd.DataFrame({"flips": abs(replay.intended - replay.action), "noise": replay.noise})
    sessions = rows.dropna().groupby(replay.log.session)
    return [
        f"In session {name}, {session.flips.mean():.1%} of the moves were flipped, but the agents "
        f"play with the game's {session.noise.mean():.1%}. Fit without noise= to replay the "
        "recorded flips."
        for name, session in sessions
        if binomtest(int(session.flips.sum()), len(session), session.noise.mean()).pvalue
        < 1e-3 / len(sessions)
    ][:1]


def _compared(
    fit: Fit, people: pd.DataFrame, batches: Iterator[pd.DataFrame], interval: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    statistics = Statistics(people, fit.decision)
    agents = pd.concat(map(statistics.of, batches), axis=1, ignore_index=True)
    return side_by_side(statistics, agents, interval), discrepancies(statistics, agents)


def _joined(tables: Mapping[str, pd.DataFrame], by: str | None) -> pd.DataFrame:
    table = pd.concat(tables, names=["mode"]).reset_index("mode")
    table = table.sort_values("population", kind="stable", ignore_index=True)
    population = table.pop("population")
    if by:
        table.insert(0, by, population)
    return table
