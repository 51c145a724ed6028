"""A fit's agents beside the people of a log that it never saw."""

from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Assignment, Floats, Indices, Seats, Varying
from ...agents.decisions import Fields, take
from ...environments.games import GameSpec
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..estimation.results import Fit
from ..likelihood.arrays import Cells
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import Scorer, scored_moves
from ..model.formulas import is_numeric
from ..posterior.participants import sample_among
from .seating import covariates_of, newcomers


def replay_of(fit: Fit, log: pd.DataFrame, game: GameSpec | None = None) -> Replay:
    """Another log in `game`, or else in the fit's own, as far as the log does not show another."""
    if game is not None:
        replay = Replay(log, fit.decision.name, game)
    else:
        replay = Replay(log, fit.decision.name, fit.experiment.stated, like=fit.experiment)
        for name, value in replay.game.given.items():
            stated = isinstance(value, float) and name in log and is_numeric(log[name])
            if stated and not np.allclose(log[name].dropna(), value):
                raise InputError(
                    f"The fit's game has {name}={value:g}, and the log's column `{name}` has other "
                    f"values. Give the log's own game with --game, as with {name}=@{name}."
                )
    if len(replay.contradictions):
        raise InputError(
            f"{len(replay.contradictions):,} of the log's payoffs contradict {replay.game.label}. "
            "Give the log's own game with --game, or drop its `payoff` column."
        )
    return replay


def fitted_sessions(fit: Fit, replay: Replay) -> list[str]:
    """The sessions of another log that the fit has seen, whatever they are called there."""
    digests = _session_digests(replay)
    return digests.index[digests.isin(_session_digests(fit.replay))].tolist()


def _session_digests(replay: Replay) -> Any:
    moves = replay.log[["participant", "match", "round"]].assign(move=scored_moves(replay))
    return pd.util.hash_pandas_object(moves, index=False).groupby(replay.log.session).sum()


class OtherPeople:
    """New people from a fit, each choosing after the history that one of a log's people had."""

    def __init__(self, fit: Fit, replay: Replay) -> None:
        self._replay, log = replay, replay.log
        self._person, ids = pd.MultiIndex.from_frame(log[PERSON]).factorize()
        self._source, self._size = newcomers(fit, replay, ids.tolist()), len(ids)
        self._scorers: dict[Any, Scorer] = {}
        columns = {name: log[name].to_numpy() for name in covariates_of(fit) if name in log}
        fields = {name: lambda field=name: replay.situation[field] for name in replay.situation}
        self._situation = Fields(columns | fields)
        scorers = [Scorer(replay, rule.serving(replay.decision)) for rule in fit.rules]
        self.scored = np.all([scorer.chooses for scorer in scorers], axis=0)
        self.scored &= ~np.isnan(scored_moves(replay))
        if not self.scored.any():
            raise InputError(f"The log has no '{fit.decision}' move to compare. Check its actions.")

    def moves(self, count: int, seed: np.random.SeedSequence) -> Floats:
        """Replicates × the log's rows."""
        replay, rng = self._replay, np.random.default_rng(seed)
        game = replay.game
        settings = Fields({} if game.columns() else game.setting_fields())
        drawn = np.full((count, len(replay.log)), np.nan)
        for moves in drawn:
            seats = Seats(np.zeros(self._size, np.intp), rng.random(1), rng, str, settings)
            for assignment in self._source.assign(replay.decision, seats):
                rows = np.flatnonzero(np.isin(self._person, assignment.seats) & self.scored)
                if len(rows):
                    moves[rows] = self._drawn(assignment, rows, rng)
        return drawn

    def _drawn(self, assignment: Assignment, rows: Indices, rng: np.random.Generator) -> Any:
        replay, rule = self._replay, assignment.rule
        # Rows of other assignments' people borrow values, and are not read.
        member = np.searchsorted(assignment.seats, self._person).clip(max=len(assignment.seats) - 1)
        values = {
            name: value.value(member, self._situation)
            if isinstance(value, Varying)
            else value[member]
            for name, value in assignment.values.items()
        }
        if rule.label not in self._scorers:
            self._scorers[rule.label] = Scorer(replay, rule, values.keys() - {"lapse"})  # type: ignore[arg-type]
        scorer, every = self._scorers[rule.label], np.arange(len(member))
        state = scorer.state({name: Cells(values[name], every) for name in scorer.varied}, rows)
        chooser = scorer.rule.with_values(**{name: value[rows] for name, value in values.items()})
        chances = chooser.probabilities(state, take(self._situation, rows))
        if not replay.decision.yes_or_no:
            shape = (1, replay.decision.options, len(rows))
            return sample_among(np.broadcast_to(chances, shape), rng)[0]
        flip = scorer.flip[rows]
        return rng.random(len(rows)) < flip + (1 - 2 * flip) * chances
