"""`reciprocity simulate`"""

from typing import Any

import click

from . import common


@click.command("simulate")
@click.argument("scenario", type=common.existing_file)
@click.option("--replicates", type=click.IntRange(1), help="In place of the scenario's.")
@common.interval
@click.option("--log", is_flag=True, help="Also write every decision, and each player's rule.")
@common.seed
@common.allow_code
@common.pool
@common.output("simulate")
def command(**options: Any) -> None:
    """Run a scenario's conditions, and contrast them.

    After an interruption, the same command goes on from the parts that were finished.
    """
    from ..scenarios.sweep import simulate

    common.deliver_scenario(simulate, **options)
