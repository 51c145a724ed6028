"""`reciprocity simulate`"""

from pathlib import Path
from typing import Any

import click

from . import common


@click.command("simulate")
@click.argument("scenario", type=common.existing_file)
@click.option("--replicates", type=click.IntRange(1), help="In place of the scenario's.")
@click.option(
    "--interval", type=float, default=0.9, show_default=True, help="The share that intervals hold."
)
@click.option("--log", is_flag=True, help="Also write every decision, and each player's rule.")
@common.seed
@common.allow_code
@common.pool
@common.output("simulate")
def command(scenario: Path, out: Path, overwrite: bool, **options: Any) -> None:
    """Run a scenario's conditions, and contrast them.

    After an interruption, the same command goes on from the parts that were finished.
    """
    from ..runtime.pool import parts_folder
    from ..scenarios.sweep import simulate

    common.deliver(
        lambda: simulate(scenario, parts=parts_folder(out), **options),
        out,
        overwrite,
        **common.scenario_files(scenario, options["log"]),
    )
