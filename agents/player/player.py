"""One player, for your own model or loop."""

import random
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ...runtime.errors import InputError, check_known, unknown
from ..assignment import Seats, Varying, assign
from ..decisions import (
    CLOCK_FIELDS,
    CONTRIBUTE,
    COOPERATE,
    DECISIONS,
    OUTCOME_FIELDS,
    PUNISH,
    SITUATION_FIELDS,
    Decision,
    Fields,
    find_decision,
)
from ..rule import Rule
from ..rules.registry import as_source
from ..write_through import WriteThrough, readable
from .partners import Partners, Seat
from .steps import Steps

PER_CENT_FIELDS = ("offer", "generous", "selfish", "lowest_offer")
_NUMBERS = (int, float, np.number, np.bool_)


class Player:
    """A rule, or a person drawn from a fit, that is called round by round.

    Parameters
    ----------
    rule
        A rule, its name, or a fit. Its code is read at its first use, so after editing it, assign
        it again.
    decision
        Which decision the player makes, if the rule can make several.
    game
        A game from `make_game`, for rules that read its settings.
    rng
        A seed or a NumPy generator, such as a Mesa model's `rng`.
    world
        A number in [0, 1) that picks a fit's posterior draw. Give one to a whole population.

    Notes
    -----
    It keeps one state for each `partner` that it is told of; leave that out for a shared memory.
    The state of a partner that is an object, such as an agent, goes when that object does.

    Examples
    --------
    >>> player = Player("tft")
    >>> player.choose("ann")
    1
    >>> player.learn("ann", others=0)
    >>> player.choose("ann"), player.choose("bob")
    (0, 1)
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
        if isinstance(game, str):
            raise InputError(f"A Player takes a game, not its name. Pass game=make_game({game!r}).")
        self.rng = np.random.default_rng(rng)
        source, self._game = as_source(rule), game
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
        self._take(as_source(rule))

    @property
    def parameters(self) -> dict[str, float]:
        """Its values, but for those that a fit varies by row. Assign to change them."""
        return WriteThrough(self._values, self._set_parameter)

    @parameters.setter
    def parameters(self, values: Mapping[str, float]) -> None:
        self.parameters.update(values)

    def probability(self, partner: Hashable = None, **situation: Any) -> Any:
        """The probability of yes, or an array with one per amount."""
        values, fields, state = self._meet(self._partners.seat(partner), situation)
        (chances,) = self._steps.run("choose", values, state, fields)
        return np.array(chances) if type(chances) is list else chances

    def choose(self, partner: Hashable = None, **situation: Any) -> int:
        """1 for yes or 0 for no, or an amount. Give amounts, such as `offer`, in per cent."""
        seat = self._partners.seat(partner)
        values, fields, state = self._meet(seat, situation)
        (chances,) = self._steps.run("choose", values, state, fields)
        if type(chances) is list:
            action = int(self.rng.choice(len(chances), p=np.divide(chances, np.sum(chances))))
        else:
            action = 1 if self.rng.random() < chances else 0
        situation["own"] = action
        seat.chosen = situation
        return action

    def learn(self, partner: Hashable = None, **outcome: Any) -> None:
        """Take in a round: `others`, `payoff` and so on, and `own` if noise changed the move."""
        seat = self._partners.seat(partner)
        values, fields, state = self._meet(seat, seat.chosen | outcome)
        state[:] = self._steps.run("learn", values, state, fields)
        for place in self._personal:
            self._personal[place] = state[place]
        seat.chosen = {}
        seat.round += 1

    def state(self, partner: Hashable = None, **situation: Any) -> dict[str, Any]:
        """The state's fields. Assign to change them."""
        seat, names = self._partners.seat(partner), self._steps.blank._fields
        state, match = self._meet(seat, situation)[2], self._facts["match"]

        def assign(name: str, value: Any) -> None:
            if match != self._facts["match"]:
                raise InputError("This state is from an earlier match. Read it again.")
            check_known("field", [name], names, f"of the state of {self._rule.name}")
            place = names.index(name)
            state[place] = np.full(np.shape(state[place]), value, dtype=float).tolist()
            if place in self._personal:
                self._personal[place] = state[place]

        fields = zip(names, map(readable, map(np.array, state)), strict=True)
        return WriteThrough(dict(fields), assign)

    def forget(self, partner: Hashable = None) -> None:
        """Drop all memory of this partner, who is a stranger when next met."""
        self._partners.forget(partner)

    def new_match(self) -> None:
        """Begin a match with all partners. What the rule keeps across matches stays."""
        self._facts["match"] += 1
        for place in self._personal:
            if not self._rule.keeps(self._steps.blank._fields[place]):
                self._personal[place] = None
        for seat in self._partners:
            seat.earlier |= seat.states if self._rule.recalls_partners else {}
            seat.states, seat.chosen, seat.round = {}, {}, 1

    def __setattr__(self, name: str, value: Any) -> None:
        if "_rule" in vars(self) and name in self._rule.settings():
            self._set_parameter(name, value)
            return
        if name in ("game", "world") and value is not vars(self).get(f"_{name}", value):
            raise InputError(f"A Player's {name} cannot change. Make a new Player with it.")
        super().__setattr__(name, value)

    def _take(self, source: Any) -> None:
        game, draw_keys = self._game, np.array([self._world])
        if game and game.columns():
            raise InputError(f"A Player reads no log. Give {min(game.columns())} a number.")
        fields = game.fields(self._decision) if game else Fields({})
        settings = Fields(game.setting_fields() if game else {})
        seats = Seats(np.zeros(1, np.intp), draw_keys, self.rng, _no_node, settings)
        (assignment,) = (each for each in assign(source, self._decision, seats) if len(each.seats))
        if not isinstance(assignment.rule, Rule):
            raise InputError(
                f"{assignment.rule.name} is ordinary Python already. Call it directly."
            )
        given = assignment.values
        self._varying = {name: given[name] for name in given if isinstance(given[name], Varying)}
        for name in self._rule.parameters() if "_rule" in vars(self) else ():
            vars(self).pop(name, None)
        self._values = {
            name: float(np.ravel(given.get(name, getattr(assignment.rule, name)))[0])
            for name in assignment.rule.parameters()
            if name not in self._varying
        }
        vars(self).update(self._values)
        rule = self._rule = assignment.rule.with_values(**self._values)
        self._steps, self._partners = Steps(rule), Partners()
        self._by_row = bool(self._varying or rule.contexts)
        self._facts = {name: fields[name] for name in fields} | {"match": 1}
        self._highest = dict.fromkeys([*self._steps.reads.all, *self._facts]) | _highest(rule)
        # The fields that all partners share, by their place in the state. None until started.
        self._personal = dict.fromkeys(map(self._steps.blank._fields.index, rule.personal))

    def _set_parameter(self, name: str, value: Any) -> None:
        rule, parameters = self._rule, self._rule.parameters()
        check_known("parameter", [name], parameters, f"that can change in {rule.name}")
        if name in self._varying:
            raise InputError(f"{name} varies by row in this player's fit. Assign a whole rule.")
        if not isinstance(number := parameters[name].parse(value, rule.name), float):
            raise InputError(f"{name} must be a number, not {value!r}.")
        self._rule = rule.with_values(**{name: number}, given=rule.given | {name: number})
        self._values[name] = vars(self)[name] = number

    def _meet(self, seat: Seat, given: dict[str, Any]) -> tuple[Any, dict[str, Any], list[Any]]:
        """The parameters, the fields and the state with which the player meets this situation."""
        for name in given:
            value = given[name]
            if (highest := self._highest.get(name)) is None:
                # A fit's formulas may read any column.
                if name not in self._highest and not self._varying:
                    raise unknown("field", name, self._highest)
            elif not (isinstance(value, _NUMBERS) and 0 <= value <= highest):
                raise InputError(f"{name} is {value!r}. Give 0 to {highest}.")
        values, fields = self._values, self._facts.copy()
        fields["round"], fields["new_partners"] = seat.round, seat.round == 1
        fields |= given
        context: tuple[float, ...] = ()
        if self._by_row:
            arrays, member = self._steps.arrays(fields), np.zeros(1, dtype=np.intp)
            context = tuple(arrays[name].item() for name in self._rule.contexts)
            values = values | {
                name: np.ravel(varying.value(member, arrays)).item()
                for name, varying in self._varying.items()
            }
        if (state := seat.states.get(context)) is None:
            if type(self._rule).check_game is not Rule.check_game:
                self._rule.with_values(**values).check_game(self._steps.arrays(fields))
            earlier = seat.earlier.pop(context, ())
            state = self._steps.run("restart" if earlier else "start", values, earlier, fields)
            seat.states[context] = state
        for place in self._personal:
            value = self._personal[place]
            state[place] = self._personal[place] = state[place] if value is None else value
        return values, fields, state


def _highest(rule: Rule) -> dict[str, Any]:
    """Every standard field of the rule's decision, with the end of its range if that is known."""
    decision, largest = rule.decision, rule.options - 1
    names = (
        *SITUATION_FIELDS,
        *CLOCK_FIELDS,
        *OUTCOME_FIELDS,
        *decision.situation,
        *decision.outcome,
    )
    ends = {"own": largest} | dict.fromkeys(PER_CENT_FIELDS, 100)
    # Elsewhere, the others' move may be an amount of another decision.
    if decision.name in (COOPERATE.name, CONTRIBUTE.name, PUNISH.name):
        ends["others"] = largest
    return dict.fromkeys(names) | ends


def _decision_of(
    source: Any, named: str | Decision | None, among: tuple[Decision, ...]
) -> Decision:
    if named is not None:
        return find_decision(named, among)
    own = getattr(source, "decision", None)
    # A game knows how many options the decision has.
    candidates = among or ([own] if isinstance(own, Decision) else DECISIONS.values())
    served = [decision for decision in candidates if source.serves(decision)]
    if len(served) != 1:
        choices = " or ".join(f"'{each}'" for each in served or candidates)
        raise InputError(f"Say which decision this player makes: decision={choices}.")
    return served[0]


def _no_node(name: str) -> None:
    raise InputError(f"A lone player has no node to read '@{name}' from. Give a number.")
