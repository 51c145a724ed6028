"""`reciprocity events`"""

from pathlib import Path
from typing import Any

import click

from . import common
from .importing import read_with_options, reading_options


def _seconds_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@click.command("events")
@click.argument("fit", type=common.existing_folder)
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[LOG]...")
@click.option("--task", required=True, metavar="NAME", help="The task's name in the files' names.")
@click.option("--onset", default="onset", show_default=True, metavar="COLUMN", help="In seconds.")
@click.option(
    "--duration",
    type=_seconds_or_column,
    default="duration",
    show_default=True,
    metavar="COLUMN|SECONDS",
    help="Such as the response time, or 0.",
)
@click.option("--run", metavar="COLUMN", help="The scanner run.  [default: run, if the log has it]")
@click.option("--condition", metavar="COLUMN", help="Give each value its own regressors.")
@click.option(
    "--modulator",
    "modulators",
    multiple=True,
    metavar="NAME",
    help="A column of the fit's trials.csv or of the log.  [default: the utility and the state]",
)
@click.option("--wide", is_flag=True, help="One row per trial, with modulators as columns.")
@reading_options
@common.allow_code
@common.output("events")
def command(
    fit: Path, files: tuple[Path, ...], allow_code: bool, out: Path, overwrite: bool, **options: Any
) -> None:
    """Write BIDS and FSL events with a fit's expected utility and state as modulators.

    LOG is the fitted log, with its timing. It can be left out if the fit can still find it.
    """
    from ..inference.estimation.results import load_fit
    from ..inference.imaging.events import bids_events
    from ..inference.readers.files import find_files

    def compute() -> Any:
        loaded = load_fit(fit, allow_code=allow_code)
        if not files:
            reading = [name for name in options if name.startswith("read_")]
            common.refuse_unused("without a log", *reading)
            return bids_events(loaded, **{key: options[key] for key in options.keys() - reading})
        options["decision"] = loaded.decision.name
        log = read_with_options(files, options).log
        del options["decision"]
        return bids_events(loaded, log, **options)

    common.deliver(compute, out, overwrite, inputs=find_files(files) if files else [])
