"""Selection among agents: imitation, births and deaths, with mutation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from ...agents.assignment import Floats, Indices, Varying
from ...agents.ops import SLACK
from ...agents.parameters import Discrete
from ...runtime.errors import InputError, check_known, unknown
from ..engine.dynamics import Dynamic
from ..engine.engine import Engine
from ..games.play import Round
from .checking import Chance, Strength, Whole, explained
from .one_by_one import fixed_moves, play_one_by_one
from .peers import Peers, roles_of


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Rounds between updates. By default a match if there are several, and otherwise one round.
    every: Annotated[Whole, Field(ge=1)] | Literal["match"] | None = None
    # By default all where players are mixed or meet a script, and otherwise the neighbours.
    among: Literal["neighbours", "all"] | None = None
    # Over a player's games. By default, as the game has it.
    payoff: Literal["mean", "total"] | None = None
    # The chance of taking the rules of a random group among the `mutants` instead.
    mutation: Chance = 0.0
    mutants: Annotated[Sequence[str], Field(min_length=1)] | None = None
    # By `parameter` or `decision.parameter`: the standard deviation of the error in a copy.
    copy_error: Mapping[str, Strength] = {}


class Competing(Settings):
    selection: Strength = 1.0


class Revising(Settings):
    # Each player's chance of revising at an update, or one player in each replicate.
    revising: Chance | Literal["one"] = 1.0


class CompetingAndRevising(Competing):
    # A sweep is as many revisions by one player as there are players, with no round between them.
    revising: Chance | Literal["one", "sweep"] = 1.0


class Accumulating(Revising):
    payoff: Literal["mean", "total"] | None = "total"


class Selection(Dynamic):
    """At each update, some players take over the rules of others, by their payoffs since the last.

    They take the group and the parameters too, and only from players who hold the same roles.
    """

    regroups = True
    name: ClassVar[str]
    takes: ClassVar[type[Settings]]
    # The player is replaced by a stranger, and does not merely change their mind.
    newborn: ClassVar[bool]

    def __init__(self, **settings: Any) -> None:
        check_known("key", settings, self.takes.model_fields, f"of the process {self.name}")
        with explained():
            self.settings: Any = self.takes(**settings)
        if settings.get("mutants") and "mutation" not in settings:
            raise InputError("mutants has no effect without `mutation`. Give it.")

    def __getattr__(self, name: str) -> Any:
        if name not in self.takes.model_fields:
            raise AttributeError(f"{type(self).__name__} has no attribute '{name}'")
        return getattr(self.settings, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.takes.model_fields and "settings" in vars(self):
            given = self.settings.model_dump(exclude_unset=True)
            with explained():
                self.settings = self.takes(**given | {name: value})
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        given = self.settings.model_dump(exclude_unset=True)
        listed = (f"{key}={value!r}" for key, value in given.items())
        return f"{type(self).__name__}({', '.join(listed)})"

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """Who is up for change, and whom each copies: themselves, to stay as they are.

        `able` is replicates × players, and marks those who have a payoff and a peer.
        """
        raise NotImplementedError

    def start(self, engine: Engine) -> None:
        self._earned, self._played = np.zeros((2, engine.replicates * engine.size))
        self._waited = np.zeros(engine.replicates, dtype=np.intp)
        self._read_settings(engine)

    def _read_settings(self, engine: Engine) -> None:
        design, settings = engine.design, self.settings
        self._read = settings
        if settings.payoff == "total" and any(stage.summed for stage in engine.game.stages):
            raise InputError(f"{engine.game.name} sums some payoffs already. Set payoff to mean.")
        self._every: Any = settings.every or ("match" if len(design.rounds) > 1 else 1)
        rounds = 1 if self._every == "match" else int(self._every)
        if rounds > design.expected_rounds and not design.continuation:
            raise InputError(f"An update every {self._every} rounds never comes. Lower `every`.")
        unlinked = not design.fixed_links
        self._among = settings.among or ("all" if unlinked else "neighbours")
        self._mutants = list(settings.mutants or design.groups)
        check_known("group of players", self._mutants, design.groups, "among the mutants")
        self._errors = [
            (decision, key.rpartition(".")[2], deviation)
            for key, deviation in settings.copy_error.items()
            for decision in engine.decisions_with(key, "in copy_error")
        ]
        self._linked: tuple[Any, Any, Any] = (None, None, None)
        if (self._peers_in(engine).count == 1).all():
            raise InputError(
                "No player has a neighbour in the same role to copy. Set among to all."
            )

    def after_round(self, engine: Engine, played: Round) -> None:
        if self.settings is not self._read:
            self._read_settings(engine)
        if joined := len(played.active) - len(self._earned):
            self._earned, self._played = np.pad([self._earned, self._played], ((0, 0), (0, joined)))
        over = self.settings.payoff
        self._earned += played.summed_payoffs(over) if over else played.payoffs
        self._played += played.active
        self._waited += engine.playing
        if self._every == "match":
            due = np.full(
                engine.replicates, engine.round % engine.lengths[:, engine.match - 1].max() == 0
            )
        else:
            due = self._waited >= self._every
        if due.any():
            self._update(engine, np.repeat(due, engine.size))
            self._waited[due] = 0

    def _update(self, engine: Engine, due: Any) -> None:
        peers, rng = self._peers_in(engine), engine.rng
        # One who has not played has no payoff to show, and is passed over.
        payoffs = np.where(self._played > 0, self._earned / np.maximum(self._played, 1), -np.inf)
        able = (due & (self._played > 0) & (peers.count > 1)).reshape(engine.replicates, -1)
        self._earned[due] = self._played[due] = 0
        if not able.any():
            return
        players, models = self.choose(able, payoffs, peers, rng)
        mutating = self._mutating(len(players), rng)
        copying = ~mutating & (players != models)
        sources, targets = models[copying], players[copying]
        # Someone who imitates their own rule has no reason to forget what it has learnt.
        changed = self.newborn | _differ(engine, sources, targets)
        if changed.any():
            engine.roster.copy(sources[changed], targets[changed], newborn=self.newborn)
        self._miscopy(engine, targets)
        self._mutate(engine, players[mutating])

    def _mutating(self, count: int, rng: np.random.Generator) -> Any:
        return rng.random(count) < self.settings.mutation

    def _peers_in(self, engine: Engine) -> Peers:
        roles = roles_of(engine)
        edges = engine.wiring.edges if self._among == "neighbours" else None
        weights, (linked, weighed, held) = engine.wiring.weights, self._linked
        if edges is not linked or weights is not weighed or not np.array_equal(roles, held):
            self._linked = edges, weights, roles
            self._peers = (
                Peers.everyone(engine.size, roles)
                if edges is None
                else Peers.neighbours(edges, roles, weights)
            )
        return self._peers

    def _miscopy(self, engine: Engine, players: Indices) -> None:
        roster = engine.roster
        for decision, name, deviation in self._errors:
            for number in np.unique(held := roster.cohort[decision][players]):
                cohort, chosen = roster.cohorts[decision][number], players[held == number]
                if number < 0 or name not in cohort.values:
                    continue
                if isinstance(cohort.values[name], Varying):
                    raise InputError(f"{name} varies by row in this fit. Drop it from copy_error.")
                parameter = cohort.rule.parameters()[name]
                errors = engine.rng.normal(0, deviation, len(chosen))
                errors = errors.round() if isinstance(parameter, Discrete) else errors
                values = roster.values(decision, name)[chosen] + errors
                roster.set_values(
                    decision, name, chosen, values.clip(parameter.low, parameter.high)
                )

    def _mutate(self, engine: Engine, players: Indices) -> None:
        if not len(players):
            return
        rules, decisions = engine.design.rules, engine.game.decisions
        needed = [sum(2 ** decisions.index(held) for held in rules[name]) for name in self._mutants]
        fits = roles_of(engine)[players, None] == needed
        drawn = np.where(
            fits.any(axis=1), (fits * (1 + engine.rng.random(fits.shape))).argmax(axis=1), -1
        )
        for number in np.unique(drawn[drawn >= 0]):
            chosen, name = players[drawn == number], self._mutants[number]
            if self.newborn:
                engine.roster.copy(chosen, chosen, newborn=True)
            engine.roster.assign(chosen, rules[name])
            engine.roster.join(chosen, name)


class Imitation(Selection):
    newborn = False

    def revisers(self, able: Any, rng: np.random.Generator) -> Indices:
        if self.settings.revising == "one":
            return _one_each(able, rng.random(able.shape))
        return np.flatnonzero(able & (rng.random(able.shape) < self.settings.revising))


class Fermi(Imitation):
    """Look at a random peer, and copy them with probability L(selection × their lead in payoff)."""

    name, takes = "fermi", CompetingAndRevising

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        if self.settings.revising == "one":
            # Three numbers for each replicate, as the compiled loop draws them.
            counts = able.sum(axis=1)
            who, whom, draws = rng.random((len(able), 3))[counts > 0].T
            before, counts = (np.cumsum(counts) - counts)[counts > 0], counts[counts > 0]
            players = np.flatnonzero(able)[before + (who * counts).astype(np.intp)]
            models = peers.at(players, whom)
        else:
            players = self.revisers(able, rng)
            models, draws = peers.anyone(players, rng), rng.random(len(players))
        chances = expit(_scaled(payoffs[models] - payoffs[players], self.settings.selection))
        return players, np.where(draws < chances, models, players)

    def _read_settings(self, engine: Engine) -> None:
        super()._read_settings(engine)
        if self.settings.revising == "sweep" and not (self._is_plain and fixed_moves(engine)):
            raise _no_sweep()

    @property
    def _is_plain(self) -> bool:
        copies_exactly = not (self.settings.mutation or self.settings.copy_error)
        hooks = "choose", "revisers", "before_round", "after_round"
        ours = all(getattr(type(self), hook) is getattr(Fermi, hook) for hook in hooks)
        return ours and copies_exactly and self._every == 1

    def _mutating(self, count: int, rng: np.random.Generator) -> Any:
        if self.settings.revising == "one" and not self.settings.mutation:
            return np.zeros(count, dtype=bool)
        return super()._mutating(count, rng)

    def _update(self, engine: Engine, due: Any) -> None:
        if self.settings.revising != "sweep":
            super()._update(engine, due)
        elif not play_one_by_one(engine, self._peers_in(engine), self.settings, 1, engine.playing):
            raise _no_sweep()

    def _play_on(self, engine: Engine, rounds: int) -> Any:
        if self.settings.revising not in ("one", "sweep") or not self._is_plain:
            return None
        peers = self._peers_in(engine)
        if stretch := play_one_by_one(engine, peers, self.settings, rounds, engine.playing):
            engine.pass_rounds(int(stretch.lengths.sum()))
        return stretch


def _no_sweep() -> InputError:
    return InputError(
        "A sweep needs a 2 × 2 game without noise on a fixed network, players with a fixed move, "
        "such as allc and alld, every = 1, and no mutation or copy_error. Set revising to one."
    )


class Proportional(Imitation):
    """Look at a random peer, and copy them with a probability in proportion to their lead.

    The lead is divided by the game's range of payoffs and, for total payoffs, by the larger of the
    two players' numbers of games, as in Santos and Pacheco 2005.
    """

    name, takes = "proportional", Accumulating

    def after_round(self, engine: Engine, played: Round) -> None:
        over = self.settings.payoff
        total = over == "total" if over else engine.game.summed
        self._largest_lead = np.zeros(len(played.active))
        for play in (play for play in played.plays.values() if not play.stage.rewires):
            situation, ties = play.situation, play.ties
            span = situation.highest_payoff - situation.lowest_payoff
            weight = play.games if total else ties.row_weight
            self._largest_lead += np.bincount(ties.player, span * weight, ties.players)
        super().after_round(engine, played)

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        players = self.revisers(able, rng)
        models = peers.anyone(players, rng)
        largest = np.maximum(self._largest_lead[players], self._largest_lead[models])
        lead = payoffs[models] - payoffs[players] - SLACK
        return players, np.where(rng.random(len(players)) * largest < lead, models, players)


class BestNeighbour(Imitation):
    """Copy the best-paid peer, if they earned more than I did. Ties among them go by lot."""

    name, takes = "best-neighbour", Revising

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        players = self.revisers(able, rng)
        if not len(players):
            return players, players
        best = peers.best(players, payoffs, lambda count: rng.random(count) * SLACK)
        return players, np.where(payoffs[best] > payoffs[players] + SLACK, best, players)


class BirthDeath(Selection):
    """One player, picked by the fitness exp(selection × payoff), replaces a random peer."""

    name, takes, newborn = "birth-death", Competing, True

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        # The largest of log weights plus Gumbel noise is a draw in proportion to the weights.
        scores = _scaled(payoffs, self.settings.selection).reshape(able.shape)
        parents = _one_each(able, scores + rng.gumbel(size=able.shape))
        return peers.anyone(parents, rng), parents


class DeathBirth(Selection):
    """A random player dies, and the peers compete to replace them, by exp(selection × payoff)."""

    name, takes, newborn = "death-birth", Competing, True

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        dead = _one_each(able, rng.random(able.shape))
        scores = _scaled(payoffs, self.settings.selection)
        scores[dead] = -np.inf
        parents = peers.best(dead, scores, lambda count: rng.gumbel(size=count), weigh=True)
        return dead, np.where(scores[parents] > -np.inf, parents, dead)


PROCESSES = {
    process.name: process
    for process in (Fermi, Proportional, BestNeighbour, BirthDeath, DeathBirth)
}


def make_dynamic(table: Mapping[str, Any]) -> Selection:
    """The process that an `[evolution]` table describes."""
    settings = dict(table)
    if "process" not in settings:
        raise InputError('[evolution] lacks a process. Add one, such as process = "fermi".')
    process = str(settings.pop("process"))
    if process in ("replicator", "fixation"):
        raise InputError(f"The process {process} has no agents. Run it with `reciprocity evolve`.")
    if process not in PROCESSES:
        raise unknown("process", process, [*PROCESSES, "replicator", "fixation"])
    if isinstance(errors := settings.get("copy_error"), Mapping):
        # TOML makes a table of a dotted key that is not quoted.
        settings["copy_error"] = {
            f"{key}.{name}".rstrip("."): deviation
            for key, value in errors.items()
            for name, deviation in (value if isinstance(value, Mapping) else {"": value}).items()
        }
    return PROCESSES[process](**settings)


def _scaled(payoffs: Floats, selection: float) -> Floats:
    """The payoffs times `selection`. Those who have none stay out, even without selection."""
    return np.multiply(payoffs, selection, out=payoffs.copy(), where=payoffs > -np.inf)


def _one_each(able: Any, scores: Floats) -> Indices:
    """In each replicate that has an able player, the one with the highest score."""
    top = np.where(able, scores, -np.inf).argmax(axis=1)
    return (top + able.shape[1] * np.arange(len(able)))[able.any(axis=1)]


def _differ(engine: Engine, these: Indices, those: Indices) -> Any:
    roster = engine.roster
    differ = roster.group[these] != roster.group[those]
    for decision, cohorts in roster.cohorts.items():
        held = roster.cohort[decision][these]
        differ |= held != roster.cohort[decision][those]
        for number in np.unique(held[held >= 0]):
            for values in (*cohorts[number].values.values(), cohorts[number].member):
                if isinstance(values, np.ndarray):
                    differ |= (held == number) & (values[these] != values[those])
    return differ
