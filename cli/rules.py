"""`reciprocity rules`"""

import inspect
from textwrap import fill
from typing import Any

import click

from ..runtime.errors import InputError

UNITS = {"payoff": " times the range of payoffs", "1/payoff": " over the range of payoffs"}


@click.command("rules")
@click.argument("names", nargs=-1)
def command(names: tuple[str, ...]) -> None:
    """Print each rule, its parameters and its source."""
    from ..agents.configurable import parse_spec
    from ..agents.plugins import find
    from ..agents.rules.registry import list_rules

    rules = list_rules()
    chosen = [
        find("rule", parse_spec(name)[0], rules, allow_code=True, folder=None)[0] for name in names
    ]
    if valued := [name for name in names if parse_spec(name)[1]]:
        raise InputError(f"The values in '{valued[0]}' have no effect here. Give the name alone.")
    for rule in chosen or rules.values():
        click.echo(_describe(rule))
    click.echo(
        "Every rule also takes lapse (the chance of choosing at random), across_matches (keep "
        "the state in a new match) and decision.\nFor people estimated from public studies, name "
        "lab-people in place of a rule."
    )


def describe_setting(setting: Any) -> dict[str, str]:
    """A rule's or game's setting in words. What does not apply to it is empty."""
    default, prior = setting.default, getattr(setting, "prior", None)
    described = {
        "meaning": setting.doc,
        "default": "" if default in (None, "") else str(default),
        "allowed": f"{setting.low:g} to {setting.high:g}" if hasattr(setting, "low") else "",
        "fitted over": "",
        "prior": "",
    }
    if hasattr(setting, "fit_over"):
        over = _fitted_over(setting) if setting.fit_over else described["allowed"]
        described["fitted over"] = over + ", if freed" * (not setting.fitted)
    if prior:
        typical = "middle" if prior.typical is None else f"{prior.typical:g}"
        described["prior"] = f"typical {typical}, width {prior.width:g}, spread {prior.spread:g}"
    return described


def _fitted_over(setting: Any) -> str:
    from ..agents.parameters import UNCAPPED
    from ..agents.rules.amounts import Amount

    if (over := setting.fit_over) == "payoffs":
        return "the game's payoffs"
    if not hasattr(setting, "prior"):
        return "|".join(map(str, over))
    if over == UNCAPPED:
        return "any positive number" + UNITS.get(setting.unit, "")
    unit = UNITS.get(setting.unit, " per cent of the largest amount" * isinstance(setting, Amount))
    return f"{over[0]:g} to {over[1]:g}{unit}"


def _describe(rule: Any) -> str:
    from ..agents.rule import Rule

    decisions = rule.decision if isinstance(rule.decision, tuple) else [rule.decision or "any"]
    lines = [" ".join(part.split()) for part in (inspect.getdoc(rule) or "").split("\n\n")[:2]]
    for name, setting in rule.settings().items():
        if setting is not Rule.settings().get(name):
            described = describe_setting(setting)
            meaning = described.pop("meaning")
            facts = "; ".join(f"{key} {text}" for key, text in described.items() if text)
            lines.append(f"{name}: {meaning}" + f" ({facts})" * bool(facts))
    for label, attribute in (("Source", "source"), ("Our reconstruction", "reconstruction")):
        if text := getattr(rule, attribute, ""):
            lines.append(f"{label}: {text}")
    body = (fill(line, 96, initial_indent="    ", subsequent_indent="      ") for line in lines)
    title = f"{click.style(rule.name, bold=True)} ({', '.join(map(str, decisions))})"
    return "\n".join([title, *body, ""])
