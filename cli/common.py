"""Options and steps that several verbs share."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Any], Any]

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
existing_folder = click.Path(exists=True, file_okay=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
seed = click.option("--seed", type=click.IntRange(0), help="Makes the run repeatable.")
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
    """`--out` and `--overwrite`."""
    return together(
        click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=f"results/{default}",
            show_default=True,
            help="The folder for the result.",
        ),
        overwrite,
    )


def deliver(compute: Callable[[], Any], out: Path, overwrite: bool) -> Any:
    """Check the folder, compute, save the result with its report, and say what was found."""
    from ..environments.jobs.storage import check_free

    check_free(out, overwrite)
    result = compute()

    from ..reports.saving import save

    page = save(
        result, out, overwrite=overwrite, command=shlex.join(["reciprocity", *sys.argv[1:]])
    )
    click.echo(page.finding)
    click.echo(f"Report: {out / 'report.html'}")
    return result
