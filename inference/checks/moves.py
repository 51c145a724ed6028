"""The moves that a check compares: the people's, and those of agents in their place."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...environments.design.design import Design
from ...environments.engine.engine import Engine
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import scored_moves
from .design import MissingDesign
from .networks import ChosenNetworks
from .pairing import ORIGIN, names_nobody, paired_at_random
from .seating import restaged, same_fit
from .statistics import OF_GAME, seen_in, with_history

# Replicates are handled side by side, in batches of about so many moves.
BATCH_MOVES = 400_000

type Seed = np.random.SeedSequence


def batches(replicates: int, moves: float, most: int = BATCH_MOVES) -> list[Any]:
    """The replicates' numbers, in batches of about `most` moves, which fit in memory."""
    count = min(int(replicates * moves // most) + 1, replicates)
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


def predicted_moves(fit: Fit, count: int, seed: Seed) -> Floats:
    """Replicates × the fit's own rows."""
    parts: list[Floats] = []
    # A fit may hold fewer draws than that. Without a bootstrap, it holds one.
    seeds = iter(seed.generate_state(count).tolist())
    while (left := count - sum(map(len, parts))) > 0:
        parts.append(fit.predict(draws=left, seed=next(seeds)).simulated)
    return np.concatenate(parts)


class OneStep:
    """Each move drawn anew, given the history that the person had."""

    def __init__(
        self, draw: Callable[[int, Seed], Floats], people: pd.DataFrame, counted: Any, flips: bool
    ) -> None:
        # The game's own statistics need a whole round, and here only single moves are drawn.
        people = people.loc[:, ~people.columns.str.startswith(OF_GAME)]
        self._draw, self.people, self._flips = draw, _only(people, counted), flips

    def replicates(self, count: int, seed: Seed) -> Iterator[pd.DataFrame]:
        people, drawn = self.people, self._draw(count, seed)
        for batch in batches(len(drawn), len(people)):
            moves = _repeated(people, len(batch))
            choice = drawn[batch][:, people.index].ravel()
            # The moves that noise changed are changed again. An unknown action stays unknown.
            change = moves.action - moves.choice
            action = abs(choice - change.abs()) if self._flips else choice + change
            yield moves.assign(choice=choice, action=action)


class Rerun:
    """Agents in the people's seats, in the design that the log shows."""

    def __init__(
        self,
        fit: Fit,
        replay: Replay,
        people: pd.DataFrame,
        counted: Any,
        roles: Mapping[str, Any],
        players: str | None,
        rng: np.random.Generator,
    ) -> None:
        self._replay, self._all = replay, people
        self.notes: list[str] = []
        self._origin = np.arange(len(people))
        # One match without named partners may as well have been played against a computer.
        rematched = replay.log.groupby(PERSON).match.nunique().max() > 1
        unpaired = names_nobody(replay) and (rematched or replay.game.strangers)
        if unpaired and (roles or len(replay.game.decisions) == 1):
            apart = [*filter(None, [fit.settings["by"]])]
            replay, self.notes = paired_at_random(replay, rng, apart)
            self._origin = replay.log[ORIGIN].to_numpy()
        self._restaging = restaging = restaged(fit, replay, roles, players)
        replayed = np.isin(np.arange(len(people)), self._origin[restaging.replayed])
        self._counted = counted & replayed
        self.people, self.notes = _only(people, self._counted), self.notes + restaging.notes
        if self.people.empty:
            raise MissingDesign("The log lacks the other side of these moves. Give a --scenario.")

    def replicates(self, count: int, seed: Seed) -> Iterator[pd.DataFrame]:
        parts = batches(count, len(self._all))
        for batch, stream in zip(parts, seed.spawn(len(parts)), strict=True):
            yield self._play(len(batch), stream)

    def _play(self, count: int, seed: Seed) -> pd.DataFrame:
        if isinstance(self._restaging, ChosenNetworks):
            return self._restaging.moves(count, seed, self._all, self._counted)
        rows, seen = len(self._all), dict[str, Any]()
        for replicate, row, play in self._restaging.plays(count, seed):
            # Stand-ins write to a spare place at the end.
            at = np.where(self._origin[row] < 0, -1, replicate * rows + self._origin[row])
            for name, values in (seen_in(play) | {"choice": play.intended}).items():
                if name not in seen:
                    kind = float if values.dtype.kind == "f" else object
                    seen[name] = np.full(count * rows + 1, np.nan, kind)
                seen[name][at] = values
        seen = {name: value[:-1] for name, value in seen.items()}
        # What the log does not show of the people is hidden for the agents too.
        unintended = np.tile(np.isnan(self._replay.intended), count)
        seen["choice"] = np.where(unintended, seen["action"], seen["choice"])
        moves = _repeated(self._all, count)
        known = {name: np.where(moves[name].isna(), np.nan, value) for name, value in seen.items()}
        moves = with_history(moves.assign(**known))
        return _only(moves, np.tile(self._counted, count))


class ScenarioRun:
    """Agents in a design that the user describes. The groups that hold the fit are compared."""

    def __init__(
        self,
        fit: Fit,
        replay: Replay,
        people: pd.DataFrame,
        counted: Any,
        design: Design,
        by: str | None,
    ) -> None:
        self._decision = next(filter(fit.serves, design.game.decisions), fit.decision)
        self._design, self._by = design, by
        sources = [rules.get(self._decision) for rules in design.rules.values()]
        fits = [getattr(source, "fit", source) for source in sources]
        self._groups = [group for group, each in enumerate(fits) if same_fit(each, fit)]
        if not self._groups:
            raise InputError(
                f"No players of the scenario take their '{fit.decision}' rule from this fit. Give "
                'a group rules = [{ fit = "FOLDER" }], or in Python, fit.players("new").'
            )
        self._threads = _several_partners(replay)
        self._intended = not np.isnan(replay.intended).all()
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
