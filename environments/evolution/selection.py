"""Selection among agents: imitation, births and deaths, with mutation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from ...agents.casting import Floats, Indices, Varying
from ...agents.decisions import Decision, find_decision
from ...agents.errors import InputError, unknown
from ...agents.ops import SLACK
from ...agents.parameters import Discrete
from ..design.design import Dynamic
from ..engine.engine import Engine
from ..engine.play import Round
from .checking import Chance, Strength, explained
from .peers import Peers, roles_of


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Rounds between updates. By default a match if there are several, and otherwise one round.
    every: Annotated[int, Field(ge=1)] | Literal["match"] | None = None
    # By default all where players are mixed or meet a script, and otherwise the neighbours.
    among: Literal["neighbours", "all"] | None = None
    # Over a player's links.
    payoff: Literal["mean", "total"] = "mean"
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


class CompetingAndRevising(Competing, Revising):
    pass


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
        for key in settings.keys() - self.takes.model_fields.keys():
            raise unknown("key", key, self.takes.model_fields, f"of the process {self.name}")
        with explained():
            self.settings: Any = self.takes(**settings)

    def __repr__(self) -> str:
        given = self.settings.model_dump(exclude_unset=True)
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in given.items())})"

    def choose(
        self, able: Any, payoffs: Floats, peers: Peers, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """Who is up for change, and whom each copies: themselves, to stay as they are.

        `able` is replicates × players, and marks those who have a payoff and a peer.
        """
        raise NotImplementedError

    def start(self, engine: Engine) -> None:
        design, settings = engine.design, self.settings
        self._every: Any = settings.every or ("match" if len(design.rounds) > 1 else 1)
        rounds = 1 if self._every == "match" else int(self._every)
        if rounds > design.expected_rounds and not design.continuation:
            raise InputError(f"An update every {self._every} rounds never comes. Lower `every`.")
        unlinked = not design.fixed_links
        self._among = settings.among or ("all" if unlinked else "neighbours")
        self._mutants = list(settings.mutants or design.groups)
        for name in set(self._mutants) - set(design.groups):
            raise unknown("group of players", name, design.groups, "among the mutants")
        self._errors = [
            (decision, key.rpartition(".")[2], deviation)
            for key, deviation in settings.copy_error.items()
            for decision in _decisions_with(engine, key)
        ]
        self._earned, self._played = np.zeros((2, engine.replicates * engine.size))
        self._waited = np.zeros(engine.replicates, dtype=np.intp)
        self._linked: tuple[Any, Any] = (None, None)
        if (self._peers_in(engine).count == 1).all():
            raise InputError(
                "No player has a neighbour in the same role to copy. Set among to all."
            )

    def after_round(self, engine: Engine, played: Round) -> None:
        total = self.settings.payoff == "total"
        self._earned += played.payoffs * (engine.wiring.degrees() if total else 1)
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
        mutating = rng.random(len(players)) < self.settings.mutation
        copying = ~mutating & (players != models)
        sources, targets = models[copying], players[copying]
        # Someone who imitates their own rule has no reason to forget what it has learnt.
        changed = self.newborn | _differ(engine, sources, targets)
        if changed.any():
            engine.roster.copy(sources[changed], targets[changed], newborn=self.newborn)
        self._miscopy(engine, targets)
        self._mutate(engine, players[mutating])

    def _peers_in(self, engine: Engine) -> Peers:
        roles = roles_of(engine)
        edges = engine.wiring.edges if self._among == "neighbours" else None
        if edges is not self._linked[0] or not np.array_equal(roles, self._linked[1]):
            self._linked = edges, roles
            self._peers = (
                Peers.everyone(engine.size, roles)
                if edges is None
                else Peers.neighbours(edges, roles)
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
        needed = [sum(2 ** decisions.index(it) for it in rules[name]) for name in self._mutants]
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
        players = self.revisers(able, rng)
        models = peers.anyone(players, rng)
        chances = expit(_scaled(payoffs[models] - payoffs[players], self.settings.selection))
        return players, np.where(rng.random(len(players)) < chances, models, players)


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
        parents = peers.best(dead, scores, lambda count: rng.gumbel(size=count))
        return dead, np.where(scores[parents] > -np.inf, parents, dead)


PROCESSES = {it.name: it for it in (Fermi, BestNeighbour, BirthDeath, DeathBirth)}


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


def _decisions_with(engine: Engine, key: str) -> list[Decision]:
    """The decisions for which some group's rule has the parameter `key`."""
    role, _, name = key.rpartition(".")
    decisions = [find_decision(role, engine.game.decisions)] if role else engine.game.decisions
    held = {
        decision: {it for cohort in engine.roster.cohorts[decision] for it in cohort.values}
        for decision in decisions
    }
    if not (found := [decision for decision, names in held.items() if name in names]):
        raise unknown("parameter", name, set().union(*held.values()), "in copy_error")
    return found
