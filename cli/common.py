"""Options and steps that several verbs share."""

import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..runtime.errors import InputError

type Decorator = Callable[[Any], Any]

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
existing_folder = click.Path(exists=True, file_okay=False, path_type=Path)
folder = click.Path(file_okay=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier result of this command."
)
figures = click.option(
    "--figures",
    type=click.Choice(["png", "pdf", "svg"], case_sensitive=False),
    multiple=True,
    expose_value=False,
    callback=lambda context, option, kinds: context.meta.update(figures=kinds),
    help="Also write each figure in this format. Repeat it for several.  [default: png]",
)
seed = click.option("--seed", type=click.IntRange(0), help="Makes the run repeatable.")
interval = click.option(
    "--interval", type=float, default=0.9, show_default=True, help="The share that intervals hold."
)
allow_code = click.option(
    "--allow-code", is_flag=True, help="Let a scenario or saved fit run the Python files it names."
)
pool = together(
    click.option(
        "--workers", type=click.IntRange(1), help="Local processes.  [default: all cores]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
)


def output(default: str) -> Decorator:
    """`--out`, `--overwrite`, and `--figures`, which `deliver` reads by itself."""
    return together(
        click.option(
            "--out",
            type=folder,
            default=f"results/{default}",
            show_default=True,
            help="The folder for the result.",
        ),
        overwrite,
        figures,
    )


def deliver(
    compute: Callable[[], Any],
    out: Path,
    overwrite: bool,
    *,
    inputs: Iterable[Path] = (),
    writes: Iterable[str] = (),
) -> None:
    """Claim the folder, compute, save the result with its report, and say what was found.

    Every path on the command line counts among the `inputs`, which are never replaced. `writes`
    names files that an option adds.
    """
    from ..runtime.locking import claim
    from ..runtime.manifest import usual_files

    context = click.get_current_context()
    kind = str(context.command.name)
    names, inputs = [*usual_files(kind), *writes], [*inputs, *_paths_given(context)]
    with claim(out, overwrite, kind, names=names, inputs=inputs, rescue=True) as claimed:
        result = compute()

        from ..reports.saving import save_claimed

        with _exit_when_terminated():
            command = shlex.join(["reciprocity", *sys.argv[1:]])
            page = save_claimed(result, claimed, command, context.meta.get("figures", ()))
    if not page.sound:
        click.echo(page.verdict)
    click.echo(page.finding)
    click.echo(f"Report: {out / 'report.html'}")


def scenario_inputs(file: Path) -> list[Path]:
    from ..scenarios.scenario import load_scenario, paths_in

    # Reading a scenario runs none of its code.
    return paths_in(load_scenario(file, allow_code=True))


def deliver_scenario(
    run: Callable[..., Any], scenario: Path, out: Path, overwrite: bool, **options: Any
) -> None:
    """`deliver` for a function that runs a scenario in parts, which it keeps beside `out`."""
    from ..runtime.pool import parts_folder

    compute = partial(run, scenario, parts=parts_folder(out), **options)
    writes = ["log.csv", "players.csv"] if options.get("log") else []
    deliver(compute, out, overwrite, inputs=scenario_inputs(scenario), writes=writes)


def _paths_given(context: click.Context) -> Iterator[Path]:
    for name, value in context.params.items():
        if name != "out":
            values = value if isinstance(value, tuple) else [value]
            yield from (value for value in values if isinstance(value, Path))


@contextmanager
def _exit_when_terminated() -> Iterator[None]:
    """Let a batch system's SIGTERM clear a half-written result away, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def given(name: str) -> bool:
    """Whether the user wrote the option with this Python name, if only to repeat its default."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def refuse_unused(reason: str, *names: str) -> None:
    """Refuse any of these options that was given, as in `refuse_unused("without --out", ...)`."""
    for option in click.get_current_context().command.params:
        if option.name in names and given(option.name):
            raise InputError(f"{option.opts[0]} has no effect {reason}. Leave it out.")
