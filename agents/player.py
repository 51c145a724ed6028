"""One player, for your own model or loop."""

import random
from collections.abc import Hashable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .casting import RuleSource, Seats, Varying, cast
from .decisions import (
    DECISIONS,
    GAME_FIELDS,
    OUTCOME_FIELDS,
    SITUATION_FIELDS,
    Decision,
    Fields,
    find_decision,
)
from .errors import InputError, unknown
from .registry import make_rule
from .rule import Rule, State, spread_state

AMOUNTS = ("offer", "generous", "selfish", "lowest_offer")


class Player:
    """A rule, or a person drawn from a fit, that is called round by round.

    It keeps one state for each `partner` that it is told of; leave that out for a shared memory.
    `game` is needed by rules that read the range of payoffs. Players drawn from one fit with the
    same `world`, a number in [0, 1), come from the same posterior draw, as a population should.
    """

    def __init__(
        self,
        rule: Any,
        *,
        decision: str | Decision | None = None,
        game: Any = None,
        rng: Any = None,
        world: float | None = None,
    ) -> None:
        source = rule if isinstance(rule, RuleSource) else make_rule(rule)
        if isinstance(game, str):
            raise InputError(f"A Player takes a game, not its name. Pass game=make_game({game!r}).")
        if isinstance(rng, random.Random):
            raise InputError("A Player draws from NumPy. Pass rng=model.rng, not model.random.")
        self.rng = np.random.default_rng(rng)
        self.decision = _decision_of(source, decision, game.decisions if game else ())
        worlds = np.array([self.rng.random() if world is None else world])
        castings = cast(
            source, self.decision, Seats(np.zeros(1, np.intp), worlds, self.rng, _no_node)
        )
        casting = next(it for it in castings if len(it.seats))
        if not isinstance(casting.rule, Rule):
            raise InputError(f"{casting.rule.name} is ordinary Python already. Call it directly.")
        self._varying = {k: it for k, it in casting.values.items() if isinstance(it, Varying)}
        fixed = {
            k: float(np.ravel(it)[0]) for k, it in casting.values.items() if k not in self._varying
        }
        self.rule = casting.rule.with_values(**fixed)
        self._reads = self.rule.reads()
        self._facts = game.facts(self.decision) if game else {}
        self._states: dict[Hashable, State] = {}
        self._earlier: dict[Hashable, State] = {}
        self._pending: dict[Hashable, dict[str, Any]] = {}

    @property
    def parameters(self) -> dict[str, float]:
        """Its values, but for those that a fit varies by row."""
        names = [name for name in self.rule.parameters() if name not in self._varying]
        return {name: float(getattr(self.rule, name)) for name in names}

    def probability(self, partner: Hashable = None, **situation: Any) -> Any:
        """The probability of yes, or an array with one per amount."""
        rule, seen, key = self._meet(partner, situation)
        chances = np.asarray(rule.probabilities(self._states[key], seen))
        return chances.item() if self.decision.yes_or_no else chances[:, 0]

    def choose(self, partner: Hashable = None, **situation: Any) -> int:
        """1 for yes or 0 for no, or an amount. Give amounts, such as `offer`, in per cent."""
        chances = self.probability(partner, **situation)
        if self.decision.yes_or_no:
            action = int(self.rng.random() < chances)
        else:
            action = int(self.rng.choice(len(chances), p=chances / chances.sum()))
        self._pending[partner] = situation | {"own": action}
        return action

    def learn(self, partner: Hashable = None, **outcome: Any) -> None:
        """Take in a round: `others`, `payoff` and so on, and `own` if noise changed the move."""
        valid = {
            *OUTCOME_FIELDS,
            *SITUATION_FIELDS,
            *self.decision.outcome,
            *self.decision.situation,
        }
        for name in outcome.keys() - valid if not self._varying else ():
            raise unknown("field", name, valid, "in learn")
        known = self._pending.get(partner, {}) | outcome
        rule, seen, key = self._meet(partner, known)
        after = rule.learn(self._states[key], seen, self._fields(known, self._reads.learn_outcome))
        self._states[key] = spread_state(after, 1)
        self._pending.pop(partner, None)

    def state(self, partner: Hashable = None, **situation: Any) -> dict[str, Any]:
        key = self._meet(partner, situation)[2]
        return {name: it[..., 0].copy()[()] for name, it in self._states[key]._asdict().items()}

    def new_match(self) -> None:
        self._earlier, self._states, self._pending = self._earlier | self._states, {}, {}

    def _meet(self, partner: Hashable, given: Mapping[str, Any]) -> tuple[Rule, Fields, Hashable]:
        situation = self._fields(self._facts | dict(given), self._reads.situation)
        member = np.zeros(1, dtype=np.intp)
        rule = self.rule.with_values(
            **{k: it.value(member, situation) for k, it in self._varying.items()}
        )
        key = partner, *(situation[name].item() for name in rule.contexts)
        if key not in self._states:
            earlier = self._earlier.pop(key, None)
            state = rule.start(situation) if earlier is None else rule.restart(earlier, situation)
            self._states[key] = spread_state(state, 1)
        return rule, situation, key

    def _fields(self, given: Mapping[str, Any], needed: frozenset[str]) -> Fields:
        def missing(name: str) -> None:
            cure = "game=make_game(...) to Player" if name in GAME_FIELDS else f"{name}=..."
            raise InputError(f"{self.rule.label} needs '{name}'. Pass {cure}.")

        highest = {"own": self.rule.options - 1, "others": 1} | dict.fromkeys(AMOUNTS, 100)
        for name in given.keys() & highest.keys():
            if not (isinstance(given[name], Real | np.bool_) and 0 <= given[name] <= highest[name]):
                raise InputError(f"{name} is {given[name]!r}. Give 0 to {highest[name]}.")
        arrays = {name: np.asarray(value)[..., None] for name, value in given.items()}
        values = {k: it.astype(float) if it.dtype.kind in "biu" else it for k, it in arrays.items()}
        return Fields({name: partial(missing, name) for name in needed} | values)


def _decision_of(
    source: Any, named: str | Decision | None, among: tuple[Decision, ...]
) -> Decision:
    if named is not None:
        return find_decision(named, among)
    own = getattr(source, "decision", None)
    candidates = [own] if isinstance(own, Decision) else among or DECISIONS.values()
    served = [decision for decision in candidates if source.serves(decision)]
    if len(served) != 1:
        choices = " or ".join(f"'{it}'" for it in served or candidates)
        raise InputError(f"Say which decision this player makes: decision={choices}.")
    return served[0]


def _no_node(name: str) -> None:
    raise InputError(f"A lone player has no node to read '@{name}' from. Give a number.")
