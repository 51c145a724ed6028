"""One player's rules, parameters, state and last round, read from and written to the arrays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

import numpy as np

from ...agents.assignment import Floats
from ...agents.decisions import Decision, find_decision
from ...agents.write_through import WriteThrough, readable
from ...runtime.errors import InputError, check_known, unknown
from ..design.design import by_decision
from ..engine.cohorts import ArrayCohort, Cohort
from ..engine.engine import Engine
from ..games.play import Round

type Accessors = tuple[Callable[[], Any], Callable[[Any], None]]


class LiveFields(MutableMapping[str, Any]):
    """Named values of one or two rules. A name that both have is written `decision.name`."""

    def __init__(self, accessors: Mapping[tuple[Decision, str], Accessors]) -> None:
        names = [name for _, name in accessors]
        self._full = {
            f"{decision}.{name}": accessor for (decision, name), accessor in accessors.items()
        }
        self._shown = {
            name if names.count(name) == 1 else f"{decision}.{name}": accessor
            for (decision, name), accessor in accessors.items()
        }

    def __getitem__(self, name: str) -> Any:
        return (self._shown | self._full)[name][0]()

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self._shown | self._full:
            raise unknown("name", name, self._shown, "for this agent")
        (self._shown | self._full)[name][1](value)

    def __delitem__(self, name: str) -> None:
        raise TypeError("A rule's fields can be changed, not removed.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._shown)

    def __len__(self) -> int:
        return len(self._shown)

    def __deepcopy__(self, memo: Any) -> dict[str, Any]:
        # DataCollector copies what it collects, and must get that round's values.
        return dict(self)

    def __repr__(self) -> str:
        return repr(dict(self))


class PlayerView:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.roster = engine, engine.roster
        self.played: Round | None = None
        self._last: tuple[Round | None, dict[str, Floats], Floats] = None, {}, np.empty(0)

    def __getstate__(self) -> dict[str, Any]:
        # A round holds functions, so only what is read from it is kept.
        return vars(self) | {"played": None, "_last": (None, *self._last_round())}

    def group(self, player: int) -> str:
        return self.roster.group_names[self.roster.group[player]]

    def rules(self, player: int) -> dict[str, Any]:
        rules = {}
        for decision, cohort in self._cohorts(player).items():
            rule, values = cohort.rule, cohort.values_of(player)
            parameters = rule.parameters()
            options = {key: value for key, value in rule.given.items() if key not in parameters}
            changed = {
                key: value for key, value in values.items() if value != parameters[key].default
            }
            shown = rule.with_values(**values, given=options | changed)
            rules[decision.name] = shown._assigning(partial(self._set_value, player, decision))
        return WriteThrough(rules, lambda name, rule: self.set_rules(player, {name: rule}))

    def set_rules(self, player: int, rules: Any) -> None:
        game, players = self.engine.game, np.array([player])
        if not self._cohorts(player):
            raise InputError("This agent has left, so it takes no rule. Use model.add_agent.")
        if isinstance(rules, str) and "+" in rules and ":" not in rules:
            names = zip(rules.split("+"), game.decisions, strict=False)
            rules = [{"name": name, "decision": decision.name} for name, decision in names]
        if not isinstance(rules, Mapping) or "name" in rules:
            self.roster.replace(players, by_decision(rules, game))
            return
        held = {}
        for name, rule in rules.items():
            decision, served = find_decision(name, game.decisions), by_decision(rule, game)
            if decision not in served:
                raise InputError(f"{rule} does not decide '{decision}'. Choose another rule.")
            held[decision] = served[decision]
        self.roster.assign(players, held)

    def is_parameter(self, name: str) -> bool:
        held = self.roster.cohorts.values()
        return any(name in cohort.rule.settings() for cohorts in held for cohort in cohorts)

    def parameters(self, player: int) -> LiveFields:
        def read(decision: Decision, name: str) -> float:
            return self._cohorts(player)[decision].values_of(player)[name]

        write = partial(self._set_value, player)
        return LiveFields(
            {
                (decision, name): (partial(read, decision, name), partial(write, decision, name))
                for decision, cohort in self._cohorts(player).items()
                for name in cohort.values_of(player)
            }
        )

    def states(self, player: int) -> dict[Hashable, LiveFields]:
        def field(decision: Decision, key: Any, name: str) -> Any:
            return self._cohorts(player)[decision].states(player)[key][name]

        def read(*place: Any) -> Any:
            value = field(*place)
            return readable(value) if isinstance(value, np.ndarray) else value

        def write(decision: Decision, key: Any, name: str, value: Any) -> None:
            cohort = self._cohorts(player)[decision]
            if isinstance(cohort, ArrayCohort):
                field(decision, key, name)[...] = value
            else:
                cohort.states(player)[key][name] = value

        found: dict[Hashable, dict[tuple[Decision, str], Accessors]] = {}
        for decision, cohort in self._cohorts(player).items():
            self._start_states(player, decision, cohort)
            for key, state in cohort.states(player).items():
                found.setdefault(self._name_of(decision, *key), {}).update(
                    {
                        (decision, name): (
                            partial(read, decision, key, name),
                            partial(write, decision, key, name),
                        )
                        for name in state
                        if name not in vars(cohort.rule)
                        and name not in cohort.values
                        or isinstance(cohort, ArrayCohort)
                    }
                )
        states = {name: LiveFields(accessors) for name, accessors in found.items()}

        def assign(name: Hashable, fields: Mapping[str, Any]) -> None:
            check_known("partner", [name], states, "in this agent's memory")
            states[name].update(fields)

        return WriteThrough(states, assign)

    def action(self, player: int) -> Any:
        means = self._last_round()[0]
        actions = {
            decision.name: _at(means.get(decision.name, ()), player)
            for decision in self.engine.game.decisions
        }
        return actions if len(actions) > 1 else actions.popitem()[1]

    def payoff(self, player: int) -> float:
        return _at(self._last_round()[1], player)

    def _last_round(self) -> tuple[dict[str, Floats], Floats]:
        if (played := self.played) and played is not self._last[0]:
            means = {
                decision.name: np.where(
                    play.ties.rows_per_player, play.player_means(play.own), np.nan
                )
                for decision, play in played.plays.items()
            }
            self._last = played, means, np.where(played.active, played.payoffs, np.nan)
        return self._last[1:]

    def _set_value(self, player: int, decision: Decision, name: str, value: float) -> None:
        if decision not in self._cohorts(player):
            raise InputError(f"This agent has left, so its {name} cannot change.")
        self.roster.set_values(decision, name, np.array([player]), value)

    def _cohorts(self, player: int) -> dict[Decision, Cohort]:
        held = {
            decision: self.roster.cohort_of(decision, player)
            for decision in self.engine.game.decisions
        }
        return {decision: cohort for decision, cohort in held.items() if cohort}

    def _name_of(self, decision: Decision, partner: int, context: tuple[float, ...]) -> Hashable:
        game = self.engine.game
        shared = not game.has_partners or game.memory_in(decision) == "shared"
        label = None if shared else self.engine.design.structure.labels[partner]
        return (label, *map(float, context)) if context else label

    def _start_states(self, player: int, decision: Decision, cohort: Cohort) -> None:
        """States begin on first use, and a user may want one sooner."""
        for laid_out, rows in self.engine.layouts()[decision].cohorts:
            if laid_out is cohort and isinstance(cohort, ArrayCohort):
                facts = self.engine.game.fields(decision)
                cohort.ensure(player, rows.keys[rows.player == player], facts)


def _at(values: Any, player: int) -> float:
    """NaN for one who has joined since."""
    return float(values[player]) if player < len(values) else np.nan
