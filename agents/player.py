"""One player, for your own model or loop."""

import random
import warnings
from collections.abc import Hashable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.errors import InputError, ResultWarning, unknown
from .assignment import RuleSource, Seats, Varying, assign
from .decisions import DECISIONS, GAME_FIELDS, Decision, Fields, find_decision
from .partners import Partners
from .registry import make_rule
from .rule import Rule, State, spread_state
from .steps import DECLINED, NO_STEPS, Seat, field_names, highest_values, standard_fields, steps_of
from .write_through import WriteThrough, readable


class Player:
    """A rule, or a person drawn from a fit, that is called round by round.

    It keeps one state for each `partner` that it is told of; leave that out for a shared memory.
    The state of a partner that is an object, such as an agent, goes when that object does.
    `game` is needed by rules that read its settings. Players drawn from one fit with the
    same `world`, a number in [0, 1), come from the same posterior draw, as a population should.
    """

    _rule: Rule

    def __init__(
        self,
        rule: Any,
        *,
        decision: str | Decision | None = None,
        game: Any = None,
        rng: Any = None,
        world: float | None = None,
    ) -> None:
        if isinstance(rng, random.Random):
            raise InputError("A Player draws from NumPy. Pass rng=model.rng, not model.random.")
        if world is not None and not 0 <= world < 1:
            raise InputError(f"world is {world}. Give a number from 0 up to 1.")
        self.rng = np.random.default_rng(rng)
        source, self._game = _source(rule), _checked_game(game)
        self._decision = _decision_of(source, decision, game.decisions if game else ())
        self._world = self.rng.random() if world is None else world
        self._take(source)

    @property
    def decision(self) -> Decision:
        return self._decision

    @property
    def rule(self) -> Rule:
        """Assign a rule or a fit to start afresh with that."""
        return self._rule._assigning(self._set_parameter)

    @rule.setter
    def rule(self, rule: Any) -> None:
        self._take(_source(rule))

    @property
    def parameters(self) -> dict[str, float]:
        """Its values, but for those that a fit varies by row. Assign to change them."""
        names = [name for name in self._rule.parameters() if name not in self._varying]
        return WriteThrough({name: self._values[name] for name in names}, self._set_parameter)

    @parameters.setter
    def parameters(self, values: Mapping[str, float]) -> None:
        self.parameters.update(values)

    def probability(self, partner: Hashable = None, **situation: Any) -> Any:
        """The probability of yes, or an array with one per amount."""
        seat = self._partners.seat(partner)
        try:
            return self._chance(self._values, seat, situation)
        except DECLINED:
            pass
        return self._chances(seat, situation)

    def choose(self, partner: Hashable = None, **situation: Any) -> int:
        """1 for yes or 0 for no, or an amount. Give amounts, such as `offer`, in per cent."""
        # Spelt out, since a call costs as much as a simple rule.
        seat = self._by_id.get(id(partner)) or self._partners.seat(partner)
        try:
            chance = self._chance(self._values, seat, situation)
        except DECLINED:
            chance = None
        if chance is not None:
            action = 1 if self.rng.random() < chance else 0
        elif np.ndim(chances := self.probability(partner, **situation)):
            action = int(self.rng.choice(len(chances), p=chances / chances.sum()))
        else:
            action = int(self.rng.random() < chances)
        seat.own, seat.situation = action, situation
        return action

    def learn(self, partner: Hashable = None, **outcome: Any) -> None:
        """Take in a round: `others`, `payoff` and so on, and `own` if noise changed the move."""
        seat = self._by_id.get(id(partner)) or self._partners.seat(partner)
        known = seat.situation | outcome if seat.situation else outcome
        try:
            return self._learn(self._values, seat, known)
        except DECLINED:
            pass
        for name in outcome.keys() - self._valid if not self._varying else ():
            raise unknown("field", name, self._valid, "in learn")
        known = known if seat.own is None else {"own": seat.own} | known
        rule, seen, held = self._meet(seat, known)
        after = rule.learn(self._state(held), seen, self._fields(known, self._reads.learn_outcome))
        self._store(held, after)
        seat.own = seat.situation = None
        seat.round += 1
        return None

    def state(self, partner: Hashable = None, **situation: Any) -> dict[str, Any]:
        """The state's fields. Assign to change them."""
        seat = self._meet(self._partners.seat(partner), situation)[2]

        def assign(name: str, value: Any) -> None:
            if seat.state is None:
                raise InputError("This state is from an earlier match. Read it again.")
            state = self._state(seat)
            if name not in state._fields:
                raise unknown("field", name, state._fields, f"of the state of {self._rule.name}")
            getattr(state, name)[..., 0] = value
            self._store(seat, state)

        fields = self._state(seat)._asdict()
        return WriteThrough(
            {name: readable(value[..., 0]) for name, value in fields.items()}, assign
        )

    def forget(self, partner: Hashable = None) -> None:
        """Drop all memory of this partner, who is a stranger when next met."""
        self._partners.forget(partner)

    def new_match(self) -> None:
        self._facts["match"] = self._values["field", "match"] = self._facts["match"] + 1
        for name in self._rule.personal:
            if not self._rule.keeps(name):
                self._values.pop(("state", name), None)
        for seat in self._partners:
            seat.own, seat.situation, seat.round = None, None, 1
            for held in (seat, *(seat.by_context or {}).values()):
                if self._rule.recalls_partners and held.state is not None:
                    held.earlier = held.state
                held.state = None

    def __setattr__(self, name: str, value: Any) -> None:
        if "_rule" in vars(self) and name in self._rule.settings():
            self._set_parameter(name, value)
            return
        if name in ("game", "world") and value is not vars(self).get(f"_{name}", value):
            text = f"Assigning {name} has no effect on play. Make a new Player with it."
            warnings.warn(text, ResultWarning, stacklevel=2)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {
            k: value for k, value in vars(self).items() if k not in ("_chance", "_learn", "_by_id")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def _take(self, source: Any) -> None:
        game, draw_keys = self._game, np.array([self._world])
        if game and game.columns():
            raise InputError(f"A Player reads no log. Give {min(game.columns())} a number.")
        fields = game.fields(self._decision) if game else Fields({})
        settings = Fields(game.setting_fields() if game else {})
        seats = Seats(np.zeros(1, np.intp), draw_keys, self.rng, _no_node, settings)
        assignment = next(
            assignment
            for assignment in assign(source, self._decision, seats)
            if len(assignment.seats)
        )
        if not isinstance(assignment.rule, Rule):
            raise InputError(
                f"{assignment.rule.name} is ordinary Python already. Call it directly."
            )
        self._varying = {
            k: value for k, value in assignment.values.items() if isinstance(value, Varying)
        }
        fixed = {
            k: float(np.ravel(value)[0])
            for k, value in assignment.values.items()
            if k not in self._varying
        }
        for name in self._rule.parameters() if "_rule" in vars(self) else ():
            vars(self).pop(name, None)
        rule = self._rule = assignment.rule.with_values(**fixed)
        self._reads, self._valid = rule.reads(), set(field_names(rule))
        self._kind: Any = None
        self._facts = {name: fields[name] for name in fields} | {"match": 1}
        self._valid |= self._facts.keys()
        # What the steps read: the parameters, ("field", name), and personal ("state", name).
        self._values: dict[Any, Any] = {("field", name): fact for name, fact in self._facts.items()}
        self._values |= {
            name: float(getattr(rule, name))
            for name in rule.parameters()
            if name not in self._varying
        }
        vars(self).update(self.parameters)
        self._partners = Partners()
        self._prepare()

    def _prepare(self) -> None:
        # A subclass's own `probability` must be asked.
        general = self._varying or type(self).probability is not Player.probability
        self._chance, self._learn = NO_STEPS if general else steps_of(self._rule)
        self._by_id = self._partners.by_id

    def _set_parameter(self, name: str, value: Any) -> None:
        rule, parameters = self._rule, self._rule.parameters()
        if name not in parameters:
            raise unknown("parameter", name, parameters, f"that can change in {rule.name}")
        if name in self._varying:
            raise InputError(f"{name} varies by row in this player's fit. Assign a whole rule.")
        if not isinstance(number := parameters[name].parse(value, rule.name), float):
            raise InputError(f"{name} must be a number, not {value!r}.")
        self._rule = rule.with_values(**{name: number}, given=rule.given | {name: number})
        self._values[name] = vars(self)[name] = number
        if name == "lapse":
            self._prepare()

    def _chances(self, seat: Seat, situation: Mapping[str, Any]) -> Any:
        for name in situation.keys() - self._valid if not self._varying else ():
            text = f"'{name}' has no effect. {unknown('field', name, self._valid)}"
            warnings.warn(text, ResultWarning, skip_file_prefixes=(__file__.removesuffix(".py"),))
        rule, seen, held = self._meet(seat, situation)
        chances = np.asarray(rule.probabilities(self._state(held), seen))
        return chances.item() if self._decision.yes_or_no else chances[:, 0]

    def _meet(self, seat: Seat, given: Mapping[str, Any]) -> tuple[Rule, Fields, Seat]:
        """The rule as it is in this situation, the situation, and the seat of its context."""
        situation = self._fields(
            {**self._facts, "round": seat.round, **given}, self._reads.situation
        )
        member = np.zeros(1, dtype=np.intp)
        rule = self._rule.with_values(
            **{k: varying.value(member, situation) for k, varying in self._varying.items()}
        )
        if rule.contexts:
            seat.by_context = seat.by_context or {}
            context = tuple(situation[name].item() for name in rule.contexts)
            seat = seat.by_context.setdefault(context, Seat())
        if seat.state is None or self._kind is None:
            rule.check_game(situation)
            first = rule.start(situation)
            self._kind = type(first)
        if seat.state is None:
            earlier = seat.earlier and _as_arrays(self._kind, seat.earlier)
            self._store(seat, rule.restart(earlier, situation) if earlier else first, opening=True)
            seat.earlier = None
        return rule, situation, seat

    def _state(self, seat: Seat) -> State:
        fields = zip(self._kind._fields, seat.state, strict=True)
        return _as_arrays(
            self._kind, [self._values.get(("state", k), value) for k, value in fields]
        )

    def _store(self, seat: Seat, state: State, opening: bool = False) -> None:
        seat.state = tuple(field[..., 0].tolist() for field in spread_state(state, 1))
        for name, value in zip(state._fields, seat.state, strict=True):
            if name in self._rule.personal and not (opening and ("state", name) in self._values):
                self._values["state", name] = value

    def _fields(self, given: Mapping[str, Any], needed: frozenset[str]) -> Fields:
        def missing(name: str) -> None:
            cure = "game=make_game(...) to Player" if name in GAME_FIELDS else f"{name}=..."
            if name not in (*standard_fields(self._decision), *GAME_FIELDS):
                cure += ", or a game that has it"
            raise InputError(f"{self._rule.label} needs '{name}'. Pass {cure}.")

        highest = highest_values(self._rule)
        for name in given.keys() & highest.keys():
            if not (isinstance(given[name], Real | np.bool_) and 0 <= given[name] <= highest[name]):
                raise InputError(f"{name} is {given[name]!r}. Give 0 to {highest[name]}.")
        arrays = {name: np.asarray(value)[..., None] for name, value in given.items()}
        values = {
            k: array.astype(float) if array.dtype.kind in "biu" else array
            for k, array in arrays.items()
        }
        return Fields({name: partial(missing, name) for name in needed} | values)


def _as_arrays(kind: Any, fields: Any) -> State:
    return kind(*(np.array(name)[..., None] for name in fields))


def _source(rule: Any) -> Any:
    return rule if isinstance(rule, RuleSource) else make_rule(rule)


def _checked_game(game: Any) -> Any:
    if isinstance(game, str):
        raise InputError(f"A Player takes a game, not its name. Pass game=make_game({game!r}).")
    return game


def _decision_of(
    source: Any, named: str | Decision | None, among: tuple[Decision, ...]
) -> Decision:
    if named is not None:
        return find_decision(named, among)
    own = getattr(source, "decision", None)
    candidates = [own] if isinstance(own, Decision) else among or DECISIONS.values()
    served = [decision for decision in candidates if source.serves(decision)]
    if len(served) != 1:
        choices = " or ".join(f"'{rule}'" for rule in served or candidates)
        raise InputError(f"Say which decision this player makes: decision={choices}.")
    return served[0]


def _no_node(name: str) -> None:
    raise InputError(f"A lone player has no node to read '@{name}' from. Give a number.")
