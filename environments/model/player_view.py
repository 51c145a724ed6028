"""One player's rules, parameters, state and last round, read from and written to the arrays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

import numpy as np

from ...agents.casting import Floats
from ...agents.decisions import Decision, Fields
from ...agents.errors import unknown
from ..design.design import by_decision
from ..engine.cohorts import ArrayCohort, Cohort
from ..engine.engine import Engine
from ..engine.play import Round

type Accessors = tuple[Callable[[], Any], Callable[[Any], None]]


class LiveFields(MutableMapping[str, Any]):
    """Named values of one or two rules. A name that both have is written `decision.name`."""

    def __init__(self, accessors: Mapping[tuple[Decision, str], Accessors]) -> None:
        names = [name for _, name in accessors]
        self._full = {f"{decision}.{name}": it for (decision, name), it in accessors.items()}
        self._shown = {
            name if names.count(name) == 1 else f"{decision}.{name}": it
            for (decision, name), it in accessors.items()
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
        self._actions: tuple[Round | None, dict[str, Floats]] = (None, {})

    def group(self, player: int) -> str:
        return self.roster.group_names[self.roster.group[player]]

    def rules(self, player: int) -> dict[str, Any]:
        rules = {}
        for decision, cohort in self._cohorts(player).items():
            rule, values = cohort.rule, cohort.values_of(player)
            parameters = rule.parameters()
            options = {key: it for key, it in rule.given.items() if key not in parameters}
            changed = {key: it for key, it in values.items() if it != parameters[key].default}
            rules[decision.name] = rule.with_values(**values, given=options | changed)
        return rules

    def set_rules(self, player: int, rules: Any) -> None:
        if isinstance(rules, str) and "+" in rules and ":" not in rules:
            names = zip(rules.split("+"), self.engine.game.decisions, strict=False)
            rules = [{"name": name, "decision": decision.name} for name, decision in names]
        if isinstance(rules, Mapping) and "name" not in rules:
            rules = list(rules.values())
        self.roster.replace(np.array([player]), by_decision(rules, self.engine.game))

    def is_parameter(self, name: str) -> bool:
        held = self.roster.cohorts.values()
        return any(name in it.rule.settings() for cohorts in held for it in cohorts)

    def parameters(self, player: int) -> LiveFields:
        def read(decision: Decision, name: str) -> float:
            return self._cohorts(player)[decision].values_of(player)[name]

        def write(decision: Decision, name: str, value: float) -> None:
            self.roster.set_values(decision, name, np.array([player]), value)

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
            return (
                (value.copy() if value.ndim else value.item())
                if isinstance(value, np.ndarray)
                else value
            )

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
                found.setdefault(self._name_of(*key), {}).update(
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
        return {name: LiveFields(accessors) for name, accessors in found.items()}

    def action(self, player: int) -> Any:
        if self._actions[0] is not self.played and self.played:
            means = {
                decision.name: np.where(it.ties.rows_per_player, it.player_means(it.own), np.nan)
                for decision, it in self.played.plays.items()
            }
            self._actions = self.played, means
        actions = {
            it.name: float(self._actions[1][it.name][player]) if self.played else np.nan
            for it in self.engine.game.decisions
        }
        return actions if len(actions) > 1 else actions.popitem()[1]

    def payoff(self, player: int) -> float:
        played = self.played
        return float(played.payoffs[player]) if played and played.active[player] else np.nan

    def _cohorts(self, player: int) -> dict[Decision, Cohort]:
        held = {it: self.roster.cohort_of(it, player) for it in self.engine.game.decisions}
        return {decision: cohort for decision, cohort in held.items() if cohort}

    def _name_of(self, partner: int, context: tuple[float, ...]) -> Hashable:
        shared = self.engine.game.memory == "shared" or self.engine.game.solo
        label = None if shared else self.engine.design.structure.labels[partner]
        return (label, *map(float, context)) if context else label

    def _start_states(self, player: int, decision: Decision, cohort: Cohort) -> None:
        """States begin on first use, and a user may want one sooner."""
        for laid_out, rows in self.engine.layouts()[decision].cohorts:
            if laid_out is cohort and isinstance(cohort, ArrayCohort):
                facts = Fields(self.engine.game.facts(decision), "game field")
                cohort.ensure(player, rows.keys[rows.player == player], facts)
