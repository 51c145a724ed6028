"""`reciprocity recover`"""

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
@common.interval
@common.seed
@common.allow_code
@common.pool
@common.output("recover")
def command(**options: Any) -> None:
    """Simulate a planned experiment and refit it.

    Shows whether its parameters and rules can be found again, and the power to detect each effect
    in its formulas, which is detected where its interval excludes 0. After an interruption, the
    same command goes on from the fits that were finished.
    """
    from ..scenarios.recovery import recover

    common.deliver_scenario(recover, **options)
