"""`reciprocity rules`"""

import inspect
import warnings
from textwrap import fill
from typing import Any

import click

from ..runtime.errors import ResultWarning


@click.command("rules")
@click.argument("names", nargs=-1)
def command(names: tuple[str, ...]) -> None:
    """Print each rule, its parameters and its source."""
    from ..agents.configurable import parse_spec
    from ..agents.plugins import find
    from ..agents.registry import list_rules

    rules = list_rules()
    chosen = [
        find("rule", parse_spec(name)[0], rules, allow_code=True, folder=None)[0] for name in names
    ]
    for name in (name for name in names if parse_spec(name)[1]):
        text = f"The values in '{name}' have no effect here: the rule's defaults are shown."
        warnings.warn(text, ResultWarning, stacklevel=1)
    for rule in chosen or rules.values():
        click.echo(_describe(rule))
    click.echo(
        "Every rule also takes lapse (the chance of choosing at random), across_matches (keep "
        "the state in a new match) and decision."
    )


def _fitted(setting: Any) -> str:
    from ..agents.rules.amounts import Amount

    over = getattr(setting, "fit_over", None)
    if over is None:
        return "" if getattr(setting, "fitted", True) else ", fitted if freed"
    if over == "payoffs":
        values = "the game's payoffs"
    elif hasattr(setting, "prior"):
        values = f"[{over[0]:g}, {over[1]:g}]"
        values += " per cent of the largest amount" * isinstance(setting, Amount)
        units = {"payoff": " times the range of payoffs", "1/payoff": " over the range of payoffs"}
        values += units.get(setting.unit, "")
    else:
        values = "|".join(map(str, over))
    return f", fitted{'' if setting.fitted else ', if freed,'} over {values}"


def _describe(rule: Any) -> str:
    decisions = rule.decision if isinstance(rule.decision, tuple) else [rule.decision or "any"]
    lines = [(inspect.getdoc(rule) or "").partition("\n")[0]]
    for name, setting in rule.settings().items():
        if name not in ("lapse", "across_matches"):
            span = f" in [{setting.low:g}, {setting.high:g}]" if name in rule.parameters() else ""
            span += _fitted(setting)
            default = "" if setting.default in (None, "") else f" = {setting.default}"
            lines.append(f"{name}{default}{span}: {setting.doc}".removesuffix(": "))
    for label, attribute in (("Source", "source"), ("Our reconstruction", "reconstruction")):
        if text := getattr(rule, attribute, ""):
            lines.append(f"{label}: {text}")
    body = (fill(line, 96, initial_indent="    ", subsequent_indent="      ") for line in lines)
    title = f"{click.style(rule.name, bold=True)} ({', '.join(map(str, decisions))})"
    return "\n".join([title, *body, ""])
