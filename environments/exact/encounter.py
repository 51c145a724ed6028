"""One round of a pair or group, from many joint states at once, for every way it can go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import DESIGN_FIELDS, Fields, take
from ...agents.rule import Rule, State, spread_state
from ...runtime.errors import InputError
from ..engine.sampling import not_probabilities
from ..games import Game
from ..games.play import Play, Round, Ties

MAX_PROFILES = 256
# States that agree to this many decimals are the same: sums of thirds differ by rounding.
DECIMALS = 11


class NotExact(Exception):
    """The chain cannot be solved. The message says why, as a clause."""


@dataclass(frozen=True)
class Family:
    """Rules that pass through the same states, and differ only in their chances."""

    rule: Any
    # For each parameter that differs, the members' values.
    values: Mapping[str, Floats] = field(default_factory=dict)
    size: int = 1


@dataclass(frozen=True)
class Odds:
    """For each seat: every joint state's kind, and the chances as kinds × options × members."""

    kinds: Sequence[Indices]
    chances: Sequence[Floats]

    def at(self, states: Any) -> "Odds":
        return Odds([kinds[states] for kinds in self.kinds], self.chances)

    def of_profiles(self, members: Indices) -> Floats:
        """Lineups × states × profiles. `members` is lineups × seats."""
        joint = np.ones((len(members), len(self.kinds[0]), 1))
        for kinds, chances, member in zip(self.kinds, self.chances, members.T, strict=True):
            own = chances[:, :, member].transpose(2, 0, 1)[:, kinds]
            joint = (joint[..., None] * own[:, :, None]).reshape(*joint.shape[:2], -1)
        return joint


def seats_of(game: Game) -> int:
    return getattr(game, "group_size", 2)


def options_of(game: Game) -> int:
    return max(decision.options for decision in game.decisions)


def profiles_of(game: Game) -> Indices:
    """Every combination of the seats' actions, with the last seat changing fastest."""
    return np.array(list(product(range(options_of(game)), repeat=seats_of(game))))


def distinct(rows: Floats, decimals: int = DECIMALS) -> tuple[Indices, Indices]:
    """The first of each distinct row, and every row's number among those."""
    return np.unique(keys_of(rows, decimals), return_index=True, return_inverse=True)[1:]


def keys_of(rows: Floats, decimals: int = DECIMALS) -> Any:
    # Adding zero turns −0 into 0.
    rounded = np.ascontiguousarray(rows.round(decimals) + 0.0)
    if not rows.shape[1]:
        return np.zeros(len(rows))
    return rounded.view(f"V{8 * rows.shape[1]}").ravel()


class Encounter:
    """A joint state is a row: each seat's state, followed by the terms that it carries."""

    def __init__(self, game: Game, families: Sequence[Family]) -> None:
        _check_solvable(game, [family.rule for family in families])
        self.game, self.decision, self.families = game, game.decisions[0], families
        self.rules = [family.rule.serving(self.decision) for family in families]
        self.profiles = profiles_of(game)
        self._opening = game.opening()
        fields = game.fields(self.decision)
        known: dict[str, Any] = {name: partial(fields.__getitem__, name) for name in fields}
        known |= {"coplayers": len(families) - 1.0, "match": 1, "round": 1} | self._opening
        self.known = Fields(known | _NO_DESIGN, "game field")
        self._shapes = [spread_state(rule.start(self.known), 1) for rule in self.rules]
        opening = np.array([*self._opening.values()], dtype=float)
        parts = [np.concatenate([*map(np.ravel, shape), opening]) for shape in self._shapes]
        ends = np.cumsum([len(part) for part in parts])
        self._columns = [slice(end - len(part), end) for end, part in zip(ends, parts, strict=True)]
        self.start = np.concatenate(parts)[None]

    def odds(self, states: Floats) -> Odds:
        """The chances of each carried-out action."""
        kinds, tables = [], []
        for seat, columns in enumerate(self._columns):
            first, number = distinct(states[:, columns])
            chances = self._chances(seat, states[first])
            first, kind = distinct(chances.reshape(len(first), -1), decimals=15)
            kinds.append(kind[number])
            tables.append(chances[first])
        return Odds(kinds, tables)

    def step(self, states: Floats) -> tuple[Floats, Floats]:
        """For each state and profile: the next state, and each seat's payoff."""
        shape = len(states), len(self.profiles)
        before = np.repeat(states, shape[1], axis=0)
        play = self._play(before)
        play.own = np.tile(self.profiles.T, shape[0]).ravel().astype(float)
        play.other = play.own[play.ties.other_row]
        played = Round({self.decision: play})
        situation, outcome, cells = play.situation, play.outcome, len(before)
        carried = self.game.carry(play.own, play.other) if self._opening else {}
        after = []
        for seat, rule in enumerate(self.rules):
            rows = slice(seat * cells, (seat + 1) * cells)
            state = rule.learn(
                self._state(seat, before), take(situation, rows), take(outcome, rows)
            )
            after += [field.reshape(-1, cells) for field in spread_state(state, cells, copy=False)]
            after += [(carried[name] + 0 * play.own)[None, rows] for name in self._opening]
        following = np.concatenate([np.empty((0, cells)), *after]).T
        return following.reshape(*shape, -1), played.payoffs.reshape(-1, *shape).transpose(1, 2, 0)

    def moves(self, states: Floats) -> tuple[Floats, Floats]:
        """Like `step`, but a profile that no member can play leads nowhere new."""
        following, payoffs = self.step(states)
        if 0 < self.game.noise < 1:
            return following, payoffs
        odds = self.odds(states)
        possible = np.ones(following.shape[:2], dtype=bool)
        for kinds, chances, actions in zip(odds.kinds, odds.chances, self.profiles.T, strict=True):
            possible &= (chances > 0).any(axis=2)[kinds][:, actions]
        return np.where(possible[..., None], following, states[:, None]), payoffs

    def _chances(self, seat: int, states: Floats) -> Floats:
        family, count = self.families[seat], len(states)
        each = np.repeat(np.arange(count), family.size)
        rule = self.rules[seat].with_values(
            **{name: np.tile(values, count) for name, values in family.values.items()}
        )
        situation = take(self._play(states).situation, seat * count + each)
        chances = rule.probabilities(self._state(seat, states[each]), situation)
        if self.decision.yes_or_no:
            intended = np.broadcast_to(
                np.stack([1 - chances, chances]).reshape(2, -1), (2, len(each))
            )
            carried_out = intended * (1 - self.game.noise) + intended[::-1] * self.game.noise
        elif np.shape(chances)[:-1] == (rule.options,):
            carried_out = intended = np.broadcast_to(chances, (rule.options, len(each)))
        else:
            raise not_probabilities(rule)
        if not ((intended > -1e-9).all() and (abs(intended.sum(axis=0) - 1) < 1e-6).all()):
            raise not_probabilities(rule)
        return carried_out.clip(0).reshape(-1, count, family.size).transpose(1, 0, 2)

    def _state(self, seat: int, states: Floats) -> State:
        fields, column = [], self._columns[seat].start
        for shape in self._shapes[seat]:
            values = states[:, column : column + shape.size].T.copy()
            fields.append(values if shape.ndim == 2 else values[0])
            column += shape.size
        return type(self._shapes[seat])(*fields)

    def _play(self, states: Floats) -> Play:
        """A round in which each state is a group of its own. Rows go seat by seat."""
        seats = len(self.rules)
        player = np.arange(seats * len(states))
        partner = ((player[:, None] + len(states) * np.arange(1, seats)) % len(player)).ravel()
        row = None if seats == 2 else np.repeat(player, seats - 1)
        terms: dict[str, Any] = {"match": 1, "round": _no_clock}
        for place, name in enumerate(self._opening, start=-len(self._opening)):
            terms[name] = np.concatenate(
                [states[:, columns.stop + place] for columns in self._columns]
            )
        ties = Ties(player, len(player), row, partner, partner, partner)
        return Play(self.game, self.decision, ties, terms, _NO_DESIGN)


def _no_clock() -> None:
    raise NotExact("play depends on the round's number")


_NO_DESIGN = dict.fromkeys((*DESIGN_FIELDS, "rounds_left"), _no_clock)


def _check_solvable(game: Game, rules: Sequence[Any]) -> None:
    game.under(Fields({}))
    if game.weighted:
        raise InputError("A pair or a group has no links' weights. Drop weighted.")
    if len(game.decisions) > 1:
        raise NotExact(f"{game.name} has several decisions")
    if game.deals or (game.opening() and len(rules) > 2):
        raise NotExact(f"the terms of {game.name} vary in ways that the chain does not follow")
    decision = game.decisions[0]
    if decision.options ** len(rules) > MAX_PROFILES:
        raise NotExact(f"a round can go over {MAX_PROFILES} ways")
    for rule in dict.fromkeys(rules):
        if not is_definite(rule):
            name = getattr(rule, "label", "the fit")
            raise NotExact(f"{name} is not one rule with fixed values and a single declared state")
        if "reputation" in rule.serving(decision).reads().all:
            raise NotExact(f"{rule.label} reads the other's reputation")
        # A rule that reads the rounds left is simulated, and refused there if no end is known.
        game.check_rule(rule.serving(decision), decision, end_known=True)


def is_definite(rule: Any) -> bool:
    return (
        isinstance(rule, Rule)
        and not (rule.contexts or rule.freed)
        and all(isinstance(getattr(rule, name), int | float) for name in rule.parameters())
    )
