"""`reciprocity demo`"""

from pathlib import Path

import click

from . import common


@click.command("demo")
@common.seed
@common.output("demo")
def command(seed: int | None, out: Path, overwrite: bool) -> None:
    """Run the whole loop on a simulated log: fit it, then ask what if."""
    from ..reports.demo import run_demo

    common.deliver(lambda: run_demo(seed=1 if seed is None else seed), out, overwrite)
