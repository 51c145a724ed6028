"""One more player in a run of one replicate."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ...runtime.errors import InputError
from ..design.base import Timetable
from ..design.design import Group, by_decision
from .engine import Engine
from .layout import check_roles


def add_player(
    engine: Engine, label: Hashable, rules: Any, group: str, attributes: Mapping[str, Any]
) -> None:
    """They have no links, unless players are mixed or meet a script."""
    design, old = copy.copy(engine.design), engine.design.structure
    if isinstance(old, Timetable) or engine.replicates > 1:
        raise InputError("Nobody can join a timetable of meetings. Choose another structure.")
    text = str(label)
    if "|" in text or text != text.strip() or not text or text in map(str, old.labels):
        raise InputError(
            f"A newcomer cannot have the label {label!r}. As text it must be new, hold no | and "
            "not be blank or padded, since it becomes an id in the log."
        )
    held = by_decision(rules, engine.game)
    structure = design.structure = copy.copy(old)
    structure.size, structure.labels = old.size + 1, [*old.labels, label]
    structure.attributes = {
        name: [*old.attributes.get(name, [None] * old.size), attributes.get(name)]
        for name in {*old.attributes, *attributes}
    }
    design.groups = design.groups | {group: design.groups.get(group, Group(rules, count=0))}
    design.rules = design.rules | {group: design.rules.get(group, held)}

    # The rules are tried on a copy, so that a bad one leaves the run as it was.
    trial = engine.roster.for_newcomer(design)
    trial.assign(np.array([old.size]), held)
    check_roles(engine.game, trial)
    engine.wiring.grow(structure, held)
    engine.grow(design)
    engine.roster.join(np.array([old.size]), group)
    engine.roster.assign(np.array([old.size]), held)
