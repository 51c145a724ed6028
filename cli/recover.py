"""`reciprocity recover`"""

from pathlib import Path
from typing import Any

import click

from . import common


@click.command("recover")
@click.argument("scenario", type=common.existing_file)
@click.option(
    "--replicates",
    type=click.IntRange(1),
    help="Experiments per condition. Fewer than 40 give no power.  [default: the scenario's, or "
    "10, or 100 with formulas]",
)
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="The share that intervals hold. An effect is detected where its interval excludes 0.",
)
@common.seed
@common.allow_code
@common.pool
@common.output("recover")
def command(scenario: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """Simulate a planned experiment and refit it.

    Shows whether its parameters and rules can be found again, and the power to detect each effect
    in its formulas. After an interruption, the same command goes on from the fits that were
    finished.
    """
    from ..runtime.pool import parts_folder
    from ..scenarios.recovery import recover

    common.deliver(
        lambda: recover(scenario, parts=parts_folder(out), **options),
        out,
        overwrite,
        **common.scenario_files(scenario),
    )
