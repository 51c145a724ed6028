"""The site's tables of options and parameters, taken from the code so that they cannot go stale."""

import inspect
from typing import Any

import click
import pandas as pd
from mesa_reciprocity.agents import Rule, list_rules
from mesa_reciprocity.cli import main
from mesa_reciprocity.cli.rules import describe_setting
from mesa_reciprocity.environments.games import BUILT_IN
from mesa_reciprocity.reports.page import Table
from mesa_reciprocity.reports.typeset import markdown


def options_page() -> str:
    text = "# Options of the commands\n\n`reciprocity COMMAND --help` prints the same.\n"
    for verb in main.list_commands(root := click.Context(main, info_name="reciprocity")):
        command = main.get_command(root, verb)
        assert command is not None
        context = click.Context(command, root, verb)
        usage = " ".join(["reciprocity", verb, *command.collect_usage_pieces(context)])
        records = filter(None, (option.get_help_record(context) for option in command.params))
        text += f"\n## {verb}\n\n`{usage}`\n\n{inspect.cleandoc(command.help or '')}\n\n"
        text += _table([{"option": flags, "meaning": meaning} for flags, meaning in records])
    return text


def parameters_page() -> str:
    text = "# Parameters of the rules\n\n`reciprocity rules NAME` prints the same, and "
    text += (
        "[the rules' page](../docs/rules.md#parameters-and-default-priors) explains the terms.\n"
    )
    text += f"\nEvery rule has a `lapse`: {describe_setting(Rule.lapse)['prior']}.\n"
    return text + "".join(_section(rule, Rule.settings()) for rule in list_rules().values())


def settings_page() -> str:
    return "# Settings of the games\n" + "".join(_section(game, {}) for game in BUILT_IN.values())


PAGES = {"options": options_page, "parameters": parameters_page, "settings": settings_page}


def _section(owner: Any, common: dict[str, Any]) -> str:
    rows = [
        {"name": name} | describe_setting(setting)
        for name, setting in owner.settings().items()
        if setting is not common.get(name)
    ]
    if not common:
        rows = [row | {"fitted over": "", "prior": ""} for row in rows]
    summary = (inspect.getdoc(owner) or "").partition("\n\n")[0]
    return f"\n## {owner.name}\n\n{summary}\n\n{_table(rows)}"


def _table(rows: list[dict[str, str]]) -> str:
    frame = pd.DataFrame(rows)
    return markdown(Table("", frame.loc[:, frame.ne("").any()])) if rows else ""
