"""Who holds which rule, with which values."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Assignment, Floats, Indices, RuleSource, Seats, Varying, assign
from ...agents.decisions import Decision, Fields
from ...agents.python_player import PythonPlayer
from ...agents.rule import Chooser, Rule, constants_of
from ...runtime.errors import InputError, check_known, unknown
from ..design.base import Structure
from ..design.design import Design
from .cohorts import ArrayCohort, Cohort, PythonCohort


class Roster:
    """Players are numbered through all replicates: replicate × size + the number within it."""

    def __init__(
        self,
        design: Design,
        group: Indices,
        draw_keys: Floats,
        rng: np.random.Generator,
        sessions: Floats | None = None,
    ) -> None:
        self.game, self.structure, self.size = design.game, design.structure, design.structure.size
        self.group_names = list(design.groups)
        self.group, self._end_known = group, design.end_known
        self.draw_keys, self.rng, self.sessions = draw_keys, rng, sessions
        # In a Mesa model, the graph's nodes as they stand, by attribute.
        self.live_attributes: Callable[[str], list[Any]] | None = None
        decisions = design.game.decisions
        self.cohorts: dict[Decision, list[Cohort]] = {decision: [] for decision in decisions}
        # Each player's cohort, or −1 without a rule for that decision.
        self.cohort = {decision: np.full(len(group), -1, dtype=np.int32) for decision in decisions}
        self.notes: dict[tuple[Decision, str], Any] = {}
        # Counts the changes, so that the engine knows when to lay its rows out again.
        self.version = 0
        self._kinds: dict[Any, int] = {}
        # A stream per group and decision, so that changing one leaves the others' draws alone.
        streams = iter(rng.spawn(len(design.rules) * len(decisions)))
        for number, rules in enumerate(design.rules.values()):
            players, people = np.flatnonzero(group == number), dict[str, Any]()
            for decision, stream in zip(decisions, streams, strict=False):
                if decision in rules:
                    self._give(players, decision, rules[decision], stream, people)

    def assign(self, players: Indices, rules: Mapping[Decision, Chooser | RuleSource]) -> None:
        """Give these players new rules, with fresh states. Their other rules stay."""
        players, people = np.unique(players), dict[str, Any]()
        for decision, source in rules.items() if len(players) else ():
            self._forget(decision, players, by_partners=False)
            self._give(players, decision, source, self.rng, people)

    def replace(self, players: Indices, rules: Mapping[Decision, Chooser | RuleSource]) -> None:
        """Like `assign`, but a rule that could serve either role keeps each player in theirs."""
        for decision, source in rules.items():
            either = sum(other is source for other in rules.values()) > 1
            holders = players[self.cohort[decision][players] >= 0] if either else players
            self.assign(holders, {decision: source})

    def grow(self, structure: Structure) -> None:
        """Make room in a lone replicate for one more player, as yet without a rule."""
        self.structure, self.size, self.group = structure, structure.size, np.append(self.group, 0)
        self.cohort = {key: np.append(held, np.int32(-1)) for key, held in self.cohort.items()}
        self.notes = {key: np.append(note, np.full(1, None)) for key, note in self.notes.items()}
        for cohort in (cohort for cohorts in self.cohorts.values() for cohort in cohorts):
            cohort.grow()

    def for_newcomer(self, design: Design) -> "Roster":
        """A roster for this larger design in which nobody holds a rule, with its own stream."""
        empty = copy.copy(self)
        empty.cohorts = {decision: [] for decision in self.cohorts}
        empty.cohort = {decision: np.full_like(held, -1) for decision, held in self.cohort.items()}
        empty.notes, empty._kinds, empty.rng = {}, {}, np.random.default_rng(0)
        empty.grow(design.structure)
        return empty

    def withdraw(self, player: int) -> None:
        """Take all of a player's rules away, so that they sit out from now on."""
        for held in self.cohort.values():
            held[player] = -1
        self.version += 1

    @property
    def present(self) -> Any:
        """Whether each player holds a rule."""
        return np.any([held >= 0 for held in self.cohort.values()], axis=0)

    def join(self, players: Indices, group: str) -> None:
        """Count these players in a group, which may be new."""
        if group not in self.group_names:
            self.group_names.append(group)
        self.group = self.group.copy()
        self.group[players] = self.group_names.index(group)
        self.version += 1

    def copy(self, sources: Indices, targets: Indices, *, newborn: bool = False) -> None:
        """Give each target its source's rules, values and group, all at once, with fresh states.

        A `newborn` is also a stranger to its neighbours, who forget the one before it.
        """
        for decision, cohorts in self.cohorts.items():
            self._forget(decision, targets, by_partners=newborn)
            held = self.cohort[decision][sources]
            for number in np.unique(held[held >= 0]):
                cohorts[number].copy_values(sources[held == number], targets[held == number])
            self.cohort[decision][targets] = held
        for notes in self.notes.values():
            notes[targets] = notes[sources]
        self.group = self.group.copy()
        self.group[targets] = self.group[sources]
        self.version += 1

    def values(self, decision: Decision, name: str) -> Floats:
        """Every player's value of a parameter; NaN if their rule lacks it or varies it by row."""
        values = np.full(len(self.group), np.nan)
        for number, cohort in enumerate(self.cohorts[decision]):
            if not isinstance(held := cohort.values.get(name, np.nan), Varying):
                values = np.where(self.cohort[decision] == number, held, values)
        return values

    def set_values(self, decision: Decision, name: str, players: Indices, values: Any) -> None:
        """Change a parameter of players who hold it. Their states stay."""
        if np.asarray(values).dtype.kind not in "biuf":
            raise InputError(f"{name} must be a number, not {values!r}.")
        values = np.broadcast_to(np.asarray(values, dtype=float), players.shape)
        held = self.cohort[decision][players]
        for number in np.unique(held[held >= 0]):
            cohort, chosen = self.cohorts[decision][number], held == number
            parameters = cohort.rule.parameters()
            check_known("parameter", [name], parameters, f"of {cohort.rule.name}")
            parameters[name].check(values[chosen].min(), values[chosen].max(), cohort.rule.name)
            cohort.set_value(name, players[chosen], values[chosen])

    def cohort_of(self, decision: Decision, player: int) -> Cohort | None:
        number = self.cohort[decision][player]
        return self.cohorts[decision][number] if number >= 0 else None

    def table(self, first_session: int = 1) -> pd.DataFrame:
        """One row per player and decision: the group, the rule, and each parameter's value."""
        ids = np.array([str(label) for label in self.structure.labels], dtype=object)
        tables = []
        for decision, cohorts in self.cohorts.items():
            players = np.flatnonzero(self.cohort[decision] >= 0)
            names = dict.fromkeys(name for cohort in cohorts for name in cohort.values)
            rules = np.array([cohort.rule.name for cohort in cohorts])
            columns = {
                "session": (players // self.size + first_session).astype(str),
                "participant": ids[players % self.size],
                "players": np.array(self.group_names)[self.group[players]],
                "decision": decision.name,
                "rule": rules[self.cohort[decision][players]],
            }
            columns |= {name: self.values(decision, name)[players] for name in names}
            columns |= {
                key[1]: note[players] for key, note in self.notes.items() if key[0] == decision
            }
            tables.append(pd.DataFrame(columns, index=players))
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def _give(
        self,
        players: Indices,
        decision: Decision,
        source: Chooser | RuleSource,
        rng: np.random.Generator,
        people: dict[str, Any],
    ) -> None:
        settings = Fields({} if self.game.columns() else self.game.setting_fields())
        attribute = partial(self._attribute, players)
        seats = Seats(
            players // self.size, self.draw_keys, rng, attribute, settings, self.sessions, people
        )
        for (noted, _), notes in self.notes.items():
            if noted == decision:
                notes[players] = None
        for assignment in assign(source, decision, seats):
            number = self._cohort_for(assignment, decision)
            chosen = players[assignment.seats]
            self.cohorts[decision][number].admit(chosen, assignment)
            self.cohort[decision][chosen] = number
            for name, values in assignment.notes.items():
                blank = np.full(len(self.group), None)
                self.notes.setdefault((decision, name), blank)[chosen] = values
        self.version += 1

    def _cohort_for(self, assignment: Assignment, decision: Decision) -> int:
        """Rules that differ only in their parameters share a cohort."""
        rule, cohorts = assignment.rule, self.cohorts[decision]
        varying = any(isinstance(value, Varying) for value in assignment.values.values())
        if isinstance(rule, Rule) and not varying:
            kind = decision, constants_of(rule)
            if kind not in self._kinds:
                cohorts.append(self._new_cohort(rule, decision))
                self._kinds[kind] = len(cohorts) - 1
            return self._kinds[kind]
        # Others each need their own. Evolution makes many, so one that has emptied gives way.
        shared = {number for kind, number in self._kinds.items() if kind[0] == decision}
        taken = shared | set(np.unique(self.cohort[decision]).tolist())
        number = min(set(range(len(cohorts) + 1)) - taken)
        cohorts[number : number + 1] = [self._new_cohort(rule, decision)]
        return number

    def _new_cohort(self, rule: Chooser, decision: Decision) -> Cohort:
        if isinstance(rule, PythonPlayer):
            return PythonCohort(rule, len(self.group), self.size, self.rng)
        assert isinstance(rule, Rule)
        self.game.check_rule(rule, decision, end_known=self._end_known)
        return ArrayCohort(rule, len(self.group), self.size)

    def _forget(self, decision: Decision, players: Indices, by_partners: bool) -> None:
        marked = np.zeros(len(self.group), dtype=bool)
        marked[players] = True

        def dropped(keys: Indices) -> Any:
            player, partner = np.divmod(keys, self.size)
            if by_partners and self.game.memory_in(decision) == "per-partner":
                return marked[player] | marked[player - player % self.size + partner]
            return marked[player]

        for cohort in self.cohorts[decision]:
            cohort.forget(dropped)

    def _attribute(self, players: Indices, name: str) -> Any:
        known = self.structure.attributes.get(name)
        shown = self.live_attributes(name) if self.live_attributes else []
        if known is None and all(value is None for value in shown):
            raise unknown("node attribute", name, self.structure.attributes)
        # A newcomer is not on the graph yet.
        values = [*shown, *(known or [None] * self.size)[len(shown) :]]
        return np.fromiter(values, dtype=object)[players % self.size]
