"""The command's entry point, and how it ends on bad input."""

import errno
import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from ..runtime.errors import InputError, MachineError, ResultWarning, unknown

# Each verb's module holds a click command called `command`.
VERBS = {
    "demo": "demo",
    "rules": "rules",
    "import": "importing",
    "simulate": "simulate",
    "fit": "fit",
    "score": "score",
    "compare": "compare",
    "check": "check",
    "forecast": "forecast",
    "collect": "collect",
    "events": "events",
    "recover": "recover",
    "payoffs": "payoffs",
    "evolve": "evolve",
    "reproduce": "reproduce",
    "explore": "explore",
}
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class BadInput(click.ClickException):
    exit_code = 2


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in VERBS:
            raise BadInput(str(unknown("command", cmd_name, VERBS)))
        return import_module(f".{VERBS[cmd_name]}", __package__).command

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _plain_warnings(warnings.showwarning)
            try:
                return super().invoke(ctx)
            except InputError as error:
                raise BadInput(str(error)) from None
            except MachineError as error:
                raise click.ClickException(str(error)) from None
            except MemoryError as error:
                raise click.ClickException(
                    f"This computer has too little memory for the work. {error}".rstrip(". ")
                    + ". Make it smaller, or use fewer --workers."
                ) from None
            except OSError as error:
                if error.errno in NO_ROOM:
                    raise click.ClickException(
                        f"Cannot write {error.filename or 'a temporary file or cache'} "
                        f"({os.strerror(error.errno)}). Free some space, and run the command again."
                    ) from None
                if error.filename is None:
                    raise
                raise BadInput(f"{error.strerror}: {error.filename}. Check the path.") from None

    def main(self, *arguments: Any, **options: Any) -> Any:
        # A Windows code page lacks Greek letters and the minus sign.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="namereplace")
        return super().main(*arguments, **options)


def _plain_warnings(usual: Any) -> Any:
    shown: set[str] = set()

    def show(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, ResultWarning):
            usual(message, category, *place, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Warning: {message}", err=True)

    return show


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mesa-reciprocity")
def main() -> None:
    """Fit decision rules to people in repeated games, then run those people as agents."""
