"""The moves that a check compares: the people's, and those of agents in their place."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.casting import Floats
from ...agents.errors import InputError
from ...agents.registry import RuleSpec, make_rule
from ...environments.design.design import Design
from ...environments.engine.engine import Engine
from ...environments.logs.columns import COLUMNS
from ...environments.logs.replay import PAYOFF_FIELDS, Replay
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import scored_moves
from ..posterior.results import Fit
from .design import ROW, Experiment, MissingDesign, Seating
from .statistics import seen_in, with_history

# Replicates are handled side by side, in batches of about so many moves.
BATCH_MOVES = 400_000

type Seed = np.random.SeedSequence


def batches(replicates: int, moves: float) -> list[Any]:
    """The replicates' numbers, in batches that fit in memory."""
    count = min(int(replicates * moves // BATCH_MOVES) + 1, replicates)
    return np.array_split(np.arange(replicates), count)


def people_moves(replay: Replay, population: Any) -> pd.DataFrame:
    """One row for each of the replay's, as `Statistics` takes them."""
    log = replay.log
    person = log.groupby(PERSON, sort=False).ngroup()
    thread = person
    if _several_partners(replay) and "partner" in log:
        thread = log.groupby([*PERSON, "partner"], sort=False, dropna=False).ngroup()
    moves = log[["match", "round"]].assign(
        replicate=0,
        population=population,
        person=person,
        thread=thread,
        choice=scored_moves(replay),
        **seen_in(replay.play),
    )
    return with_history(moves).astype({"population": "category"})


def _several_partners(replay: Replay) -> bool:
    """Whether people make several moves a round, so that `last time` depends on the partner."""
    return bool(replay.play.ties.rows_per_player.max() > 1)


def _only(moves: pd.DataFrame, counted: Any) -> pd.DataFrame:
    return moves[counted & moves.choice.notna()]


def _repeated(moves: pd.DataFrame, replicates: int) -> pd.DataFrame:
    copies = moves.iloc[np.tile(np.arange(len(moves)), replicates)].reset_index(drop=True)
    return copies.assign(replicate=np.repeat(np.arange(replicates), len(moves)))


class OneStep:
    """Each move drawn anew, given the history that the person had."""

    def __init__(self, fit: Fit, people: pd.DataFrame, counted: Any) -> None:
        self._fit, self.people = fit, _only(people, counted)

    def replicates(self, count: int, seed: Seed) -> Iterator[pd.DataFrame]:
        people = self.people
        parts: list[Floats] = []
        # A fit may hold fewer draws than that. Without a bootstrap, it holds one.
        seeds = iter(seed.generate_state(count).tolist())
        while (left := count - sum(map(len, parts))) > 0:
            parts.append(self._fit.predict(draws=left, seed=next(seeds)).simulated)
        drawn = np.concatenate(parts)
        for batch in batches(len(drawn), len(people)):
            moves = _repeated(people, len(batch))
            choice = drawn[batch][:, people.index].ravel()
            # The moves that noise changed are changed again. An unknown action stays unknown.
            change = moves.action - moves.choice
            action = abs(choice - change.abs()) if self._fit.decision.yes_or_no else choice + change
            yield moves.assign(choice=choice, action=action)


class Rerun:
    """Agents in the people's seats, in the design that the log shows."""

    def __init__(
        self,
        fit: Fit,
        people: pd.DataFrame,
        counted: Any,
        players: str,
        other_role: Fit | RuleSpec | None,
    ) -> None:
        self._replay = replay = fit.replay
        other = _other_role(fit, other_role, players)
        reads = set().union(*(rule.reads().all for rule in fit.rules))
        if not replay.knows_payoffs and reads & PAYOFF_FIELDS:
            raise MissingDesign(
                "The log holds the payoffs that were earned, not those that other moves would "
                "earn. Fit with --game, or give a --scenario."
            )
        experiment = Experiment(
            replay,
            lambda ids: fit.players(players, participants=ids),
            other,
            _covariates_of_links(replay),
        )
        self._design, self._all = experiment.design, people
        self._counted = counted & experiment.replayed
        self.people, self.notes = _only(people, self._counted), experiment.notes
        if self.people.empty:
            raise MissingDesign("The log lacks the other side of these moves. Give a --scenario.")

    def replicates(self, count: int, seed: Seed) -> Iterator[pd.DataFrame]:
        parts = batches(count, len(self._all))
        for batch, stream in zip(parts, seed.spawn(len(parts)), strict=True):
            yield self._play(len(batch), stream)

    def _play(self, count: int, seed: Seed) -> pd.DataFrame:
        engine, rows = Engine(self._design, replicates=count, seed=seed), len(self._all)
        seen: dict[str, Any] = {}
        for played in engine:
            play = played.plays[self._replay.decision]
            at = play.ties.player // engine.size * rows + play.situation[ROW]
            for name, values in (seen_in(play) | {"choice": play.intended}).items():
                seen.setdefault(name, np.full(count * rows, np.nan))[at] = values
        # What the log does not show of the people is hidden for the agents too.
        unintended = np.tile(np.isnan(self._replay.intended), count)
        seen["choice"] = np.where(unintended, seen["action"], seen["choice"])
        moves = _repeated(self._all, count)
        known = {name: np.where(moves[name].isna(), np.nan, it) for name, it in seen.items()}
        moves = with_history(moves.assign(**known))
        return _only(moves, np.tile(self._counted, count))


def _covariates_of_links(replay: Replay) -> list[str]:
    """Those that differ between a person's partners. Fitted players carry the others themselves."""
    turns = replay.log.groupby([*PERSON, "match", "round"])
    return [it for it in replay.log if it not in COLUMNS and turns[it].nunique().max() > 1]


def _other_role(fit: Fit, source: Fit | RuleSpec | None, players: str) -> Seating | None:
    other = fit.replay.game.counterpart(fit.decision)
    if source is None:
        return None
    if other == fit.decision:
        raise InputError(f"This fit's {fit.replay.game.name} has one role. Drop --other-role.")
    if not isinstance(source, Fit):
        rule = make_rule(source).serving(other)
        return lambda _: rule
    if source.decision != other:
        raise InputError(
            f"The other role decides '{other}', and that fit is of '{source.decision}'. "
            "Give another."
        )
    fitted = set(source.people[PERSON].itertuples(index=False, name=None))
    # A fit of other people still says what such people are like.
    return lambda ids: (
        source.players(players, participants=ids)
        if fitted.issuperset(ids)
        else source.players("new")
    )


class ScenarioRun:
    """Agents in a design that the user describes. The groups that hold the fit are compared."""

    def __init__(
        self, fit: Fit, people: pd.DataFrame, counted: Any, design: Design, by: str | None
    ) -> None:
        self._decision, self._design, self._by = fit.decision, design, by
        sources = [rules.get(fit.decision) for rules in design.rules.values()]
        self._groups = [n for n, it in enumerate(sources) if getattr(it, "label", "") == fit.label]
        if not self._groups:
            raise InputError(
                f"No players of the scenario take their '{fit.decision}' rule from this fit. Give "
                'a group rules = [{ fit = "FOLDER" }], or in Python, fit.players("new").'
            )
        self._threads = _several_partners(fit.replay)
        self._intended = not np.isnan(fit.replay.intended).all()
        # A scenario counts matches from 1, and a log may hold only the later ones.
        people = people.assign(match=people.groupby("person").match.rank(method="dense"))
        self._populations = people.population[counted].unique()
        trial = self._play(1, np.random.SeedSequence(0))
        self._moves = len(trial)
        self.people = _only(people, counted & people.population.isin(trial.population))
        if self.people.empty:
            raise InputError(
                f"The scenario's players have no `{by}` that the compared people have. Set it in "
                "`given`, or pick one value with --where."
            )
        self.warnings: list[str] = []
        if by == fit.settings["by"] and trial.population.nunique() > 1:
            self.warnings.append(
                f"Agents of every `{by}` play each other in this scenario. If the people did not, "
                "pick one value with `given` in the scenario, and with --where."
            )
        agents, persons = trial.person.nunique(), self.people.person.nunique()
        if not 0.67 < self._moves / len(self.people) < 1.5 or not 0.8 < agents / persons < 1.25:
            self.warnings.append(
                f"The intervals are for another size than the people's: {agents:,} agents make "
                f"about {self._moves:,} moves, and {persons:,} people made {len(self.people):,}."
            )

    def replicates(self, count: int, seed: Seed) -> Iterator[pd.DataFrame]:
        parts = batches(count, self._moves)
        for batch, stream in zip(parts, seed.spawn(len(parts)), strict=True):
            yield self._play(len(batch), stream)

    def _play(self, count: int, seed: Seed) -> pd.DataFrame:
        engine, rounds = Engine(self._design, replicates=count, seed=seed), []
        for played in engine:
            play = played.plays[self._decision]
            player, partner = play.ties.player, play.ties.partner[play.ties.first_link]
            columns = seen_in(play) | {
                "replicate": player // engine.size,
                "person": player,
                "thread": player * engine.size + partner % engine.size * self._threads,
                "match": played.match,
                "round": played.round,
                "choice": play.intended if self._intended else play.own,
            }
            rounds.append(pd.DataFrame(columns)[np.isin(played.group[player], self._groups)])
        moves = pd.concat(rounds, ignore_index=True)
        noted = engine.roster.notes.get((self._decision, self._by or ""))
        if noted is not None:
            population = noted[moves.person]
        else:
            population = self._populations[0] if len(self._populations) == 1 else None
        return with_history(moves.assign(population=population).astype({"population": "category"}))
