"""The package's public names, arguments, rules and options, as plain data.

`python tests/released.py` prints those of the installed package. At a release, save that output
in fixtures/released/, under the version's number.
"""

import inspect
import json
from importlib import import_module

import click

MODULES = "agents agents.ops agents.rules environments inference scenarios reports"


def call_of(function):
    """Arguments as `by position`, `by name`, and those that a caller must give."""
    try:
        declared = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    named = [it for it in declared if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return [
        " ".join(it.name for it in named if it.kind is not it.KEYWORD_ONLY),
        " ".join(it.name for it in named if it.kind is not it.POSITIONAL_ONLY),
        " ".join(it.name for it in named if it.default is it.empty),
    ]


def interface():
    from mesa_reciprocity.agents import list_rules
    from mesa_reciprocity.cli import main

    found = {}
    for path in MODULES.split():
        module = import_module(f"mesa_reciprocity.{path}")
        for name in module.__all__:
            thing = getattr(module, name)
            is_class = inspect.isclass(thing)
            found[f"{path}.{name}"] = (
                call_of(thing) if is_class or inspect.isfunction(thing) else []
            )
            # A built-in rule offers its settings, which are listed below.
            for key, member in _members(thing) if is_class and path != "agents.rules" else ():
                found[f"{path}.{name}.{key}"] = (
                    call_of(member) if inspect.isfunction(member) else []
                )
    for name, rule in list_rules().items():
        found[f"rule {name}"] = ["", " ".join(rule.settings()), ""]
    context = click.Context(main)
    for verb in main.list_commands(context):
        options = main.get_command(context, verb).params
        found[f"reciprocity {verb}"] = [
            " ".join(it.name for it in options if isinstance(it, click.Argument)),
            " ".join(flag for it in options for flag in (*it.opts, *it.secondary_opts)),
            " ".join(it.name for it in options if it.required),
        ]
    return found


def _members(kind):
    own = [it for it in reversed(kind.__mro__) if it.__module__.startswith("mesa_reciprocity")]
    return {k: it for base in own for k, it in vars(base).items() if k[0] != "_"}.items()


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(it)}" for name, it in sorted(interface().items()))
    print("{", ",\n".join(lines), "}", sep="\n")
