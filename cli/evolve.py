"""`reciprocity evolve`"""

from typing import Any

import click

from . import common


@click.command("evolve")
@click.argument("scenario", type=common.existing_file)
@click.option("--replicates", type=click.IntRange(1), help="Among agents: in place of the file's.")
@click.option("--log", is_flag=True, help="Among agents: also write every decision.")
@common.seed
@common.allow_code
@common.pool
@common.output("evolve")
def command(**options: Any) -> None:
    """Let a scenario's rules spread, by the process under its [evolution]."""
    from ..scenarios.evolving import evolve

    common.deliver_scenario(evolve, **options)
