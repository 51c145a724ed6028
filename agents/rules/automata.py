"""Finite automata for the dilemma."""

import re
from typing import NamedTuple

from ...runtime.errors import InputError
from ..decisions import COOPERATE, Fields
from ..ops import Value, lookup
from ..parameters import Option
from ..rule import Rule
from .memory import GROUPS_BY_MAJORITY, mostly_cooperated


class Node(NamedTuple):
    node: Value


class Automaton(Rule):
    """Follow a finite automaton, from its first state.

    A state is an action and the next state after CC, CD, DC and DD (own move first), as in
    `C1222 D2222`. With ten states or more, join the numbers with hyphens: `C1-10-1-10`.
    """

    source = "Dal Bó and Fréchette 2011"
    reconstruction = GROUPS_BY_MAJORITY
    decision = COOPERATE
    states = Option("", str, doc="the states, separated by spaces")

    def prepare(self) -> None:
        written = self.states.upper().split()
        self.actions = tuple(float(state[0] == "C") for state in written)
        self.successors: tuple[float, ...] = ()
        for state in written or [""]:
            numbers = state[1:].split("-") if "-" in state else list(state[1:])
            well_formed = re.fullmatch(r"[CD](\d{4}|\d+(-\d+){3})", state)
            if not well_formed or not all(1 <= int(number) <= len(written) for number in numbers):
                raise InputError(
                    f"Cannot read the state '{state}' of {self.name}. Write each as C or D and "
                    "the numbers of the next state after CC, CD, DC, DD: states=C1222 D2222."
                )
            self.successors += tuple(float(number) - 1 for number in numbers)

    def start(self, game: Fields) -> Node:
        return Node(0.0)

    def choose(self, state: Node, situation: Fields) -> Value:
        return lookup(self.actions, state.node)

    def learn(self, state: Node, situation: Fields, outcome: Fields) -> Node:
        result = 3 - 2 * outcome.own - mostly_cooperated(outcome.others)
        return Node(lookup(self.successors, 4 * state.node + result))
