"""What a rule or game, its settings and the fields of a rule's state mean, in words."""

import inspect
import re
from typing import Any

from ...agents.rule import Rule
from ...environments.games import Game
from .menus import Entry

_NORM = "the offer that I expect, in per cent of the pie"
# By the name of the class that defines the state. Other rules explain theirs in their docstring.
STATES = {
    "cure": {"gap": "how many more times the other has defected than I have"},
    "soft-majority": {"lead": "the other's cooperations minus their defections"},
    "answers-last-round": {
        "played": "1 once a round has been played",
        "own": "my last move (1 is cooperating)",
        "others": "the share of my co-players who cooperated last time",
    },
    "memory-n": {
        "own": "my last moves as a binary number, in which 1 is defecting",
        "other": "the other's last moves, likewise",
    },
    "contrite-tft": {
        "own": "1 if I am in good standing",
        "other": "1 if the other is in good standing",
    },
    "automaton": {"node": "the automaton's present state, counted from 0"},
    "learns-acceptance": {
        "earned": "what I earned by my last offer",
        "offers": "the offers that I have made, the latest first",
        "accepted": "1 for each of those that was accepted",
    },
    "norm-learning": {"norm": _NORM},
    "bayesian-norm": {"norm": _NORM, "weight": "how many offers the norm rests on"},
    "trial-and-error": {
        "offer": "my last offer",
        "direction": "−1 if all accepted it, so that the next is lower, and otherwise 1",
    },
    "imitate": {"aim": "the move that I will repeat or copy next"},
    "track-lowest": {"aim": "the threshold that I will name next"},
    "roth-erev": {
        "shares": "each option's share of the propensities, which is its chance",
        "mass": "the sum of the propensities",
    },
    "q-learning": {
        "values": "what I expect each option to pay",
        "no": "the value of no after each outcome: DD, DC, CD, CC (my move first) and none",
        "yes": "the value of yes, likewise",
        "last": "the last outcome, as its place in that list from 0",
    },
    "ewa": {
        "attractions": "each option's weighted payoffs, received and foregone",
        "experience": "how many rounds the attractions rest on, after discounting",
    },
    "best-response": {
        "payoffs": "what each option would have paid, on average",
        "weight": "how many rounds that average rests on, after discounting",
    },
    "bush-mosteller": {"chance": "my chance of yes in the next round"},
    "irl-sg": {
        "experience": "what earlier matches add to my log odds of opening with cooperation",
        "gain": "my normalised payoffs in this match, negated if I opened it by defecting",
        "opening": "1 if I opened this match by cooperating, and −1 if by defecting",
        "own": "my last move (1 is cooperating)",
        "others": "the share of my co-players who cooperated last time",
    },
    "responsive-contributor": {
        "played": "how many rounds I have played in this match",
        "mine": "my last contribution, as a share of my endowment",
        "others": "the others' mean contribution last round, likewise",
        "lost": "what punishment cost me last round, likewise",
        "gained": "what rewards brought me last round, likewise",
        "lead": "my mean lead over the others, in all rounds so far",
    },
    "conditional-contributor": {
        "played": "how many rounds I have played in this match",
        "mine": "my last contribution",
        "others": "the others' mean contribution last round",
        "received": "the punishment points that I got last round",
    },
}


def summary(thing: Any) -> str:
    """The first paragraph of a rule's or game's own description."""
    described = (base for base in type(thing).__mro__ if base.__doc__)
    if (owner := next(described)) in (Rule, Game):
        return ""
    first = inspect.cleandoc(owner.__doc__ or "").partition("\n\n")[0]
    return " ".join(first.split()).replace("`", "")


def state_meanings(rule: Any) -> dict[str, str]:
    """Those listed here, and lines of the form `field: meaning` in the rule's docstrings."""
    meanings: dict[str, str] = {}
    for base in reversed(type(rule).__mro__):
        if base.__module__.startswith(Rule.__module__.rpartition(".")[0]):
            meanings |= STATES.get(getattr(base, "name", ""), {})
        meanings |= dict(re.findall(r"^\s*`?(\w+)`?: (.+)$", base.__doc__ or "", re.MULTILINE))
    return meanings


def entry_summary(entry: Entry) -> str:
    if not entry.fit:
        return summary(entry.thing)
    who = "New people from the population of" if entry.thing.new else "The participants of"
    rules = " and ".join(rule.name for rule in entry.thing.rules)
    return f"{who} a fit of {rules}."


def entry_settings(entry: Entry) -> list[list[str]]:
    """Each setting as it could be typed, with its default, and what it means."""
    if entry.fit:
        log, model = entry.fit.replay.log, entry.thing
        names = dict.fromkeys(filter(None, [model.by, *model.between, *model.within]))
        kept = (name for name in names if name in log and name not in ("session", "participant"))
        return [[f"{name}=…", f"in the log: {_some(log[name].dropna().unique())}"] for name in kept]
    return [
        [f"{name}={_default(setting.default)}", setting.doc]
        for name, setting in entry.thing.settings().items()
        if name != "noise"
    ]


def _default(value: Any) -> str:
    if isinstance(value, tuple):
        return "|".join(map(_default, value))
    if value is None or value != value or value == "":
        return "…"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _some(values: Any) -> str:
    return ", ".join(map(str, sorted(values)[:6])) + ", …" * (len(values) > 6)
