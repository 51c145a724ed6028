"""One player's last round, rules, partners and state, as tables."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .meanings import state_meanings, summary
from .model import ExplorerModel

ENTRIES_SHOWN = 6
PARTNERS_SHOWN = 20


def describe_player(model: ExplorerModel, label: Hashable) -> dict[str, pd.DataFrame]:
    """The tables, by title. Those with nothing to show are left out."""
    agent = model.agent(label)
    last = {name: _text(model.value(agent, name)) for name in (*model.moves, "payoff")}
    states = _states(model, agent) if model.clock else {}
    met = model.last_met[agent.number]
    partners = np.argsort(-met, kind="stable")[: np.count_nonzero(met)]
    rows = [
        _meeting(model, number, met[number]) | state
        for number in partners[:PARTNERS_SHOWN]
        for state in states.get(model.labels[number], [{}])
    ]
    more = f" (the latest {PARTNERS_SHOWN} of {len(partners)})" * (len(partners) > PARTNERS_SHOWN)
    shown = {name for row in (*rows, *states.get(None, ())) for name in row}
    tables = {
        "Last round": [last] if model.clock else [],
        f"Partners met{more}": rows,
        "State, one for all partners" if model.game.has_partners else "State": states.get(None, []),
        "What the state means": _glossary(agent.rules, shown),
        "Rules": [
            {"decision": decision, "rule": rule.name, "meaning": summary(rule)}
            for decision, rule in agent.rules.items()
        ],
        "Parameters": [
            {"parameter": name, "value": _text(value), "meaning": _doc(agent.rules, name)}
            for name, value in agent.parameters.items()
        ],
    }
    return {title: pd.DataFrame(rows) for title, rows in tables.items() if rows}


def _meeting(model: ExplorerModel, number: int, rounds: int) -> dict[str, str]:
    partner = model.agent(model.labels[number])
    when = "● last round" if rounds == len(model.clock) else model.when(rounds)
    return {"partner": str(partner.label), "group": partner.group, "last met": when}


def _states(model: ExplorerModel, agent: Any) -> dict[Hashable, list[dict[str, str]]]:
    """By partner, or None for all: one state, or one for each situation that a rule tells apart."""
    contexts = {
        "/".join(rule.contexts) for rule in agent.rules.values() if getattr(rule, "contexts", ())
    }
    states: dict[Hashable, list[dict[str, str]]] = {}
    for key, state in agent.state.items():
        partner, *context = (key,) if key is None or key in model.positions else key
        row = {" or ".join(sorted(contexts)): "/".join(map(_text, context))} if context else {}
        if fields := _without_padding(dict(state)):
            states.setdefault(partner, []).append(
                row | {k: _text(value) for k, value in fields.items()}
            )
    return states


def _without_padding(state: dict[str, Any]) -> dict[str, Any]:
    """A proposer's window of offers holds −1 where no offer has been made yet."""
    if np.ndim(offers := state.get("offers", 0)) != 1 or "accepted" not in state:
        return state
    made = np.asarray(offers) >= 0
    return state | {name: np.asarray(state[name])[made] for name in ("offers", "accepted")}


def _glossary(rules: Mapping[str, Any], shown: set[str]) -> list[dict[str, str]]:
    return [
        {"field": name, "meaning": meaning}
        for decision, rule in rules.items()
        for field, meaning in state_meanings(rule).items()
        for name in (field, f"{decision}.{field}")
        if name in shown
    ]


def _doc(rules: Mapping[str, Any], name: str) -> str:
    decision, _, name = name.rpartition(".")
    among = [rules[decision]] if decision else rules.values()
    return next((rule.parameters()[name].doc for rule in among if name in rule.parameters()), "")


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(value):
        entries = [_text(entry) for entry in value[:ENTRIES_SHOWN]]
        rest = f", … ({len(value)} in all)" if len(value) > ENTRIES_SHOWN else ""
        return ", ".join(entries) + rest
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.4g}"
    return str(value)
