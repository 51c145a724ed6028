"""`reciprocity demo`"""

from pathlib import Path

import click

from . import common


@click.command("demo")
@common.seed
@common.output("demo")
def command(seed: int | None, out: Path, overwrite: bool) -> None:
    """Ask a first what-if, beside its evidence, and fit a simulated log."""
    from ..reports.demo import run_demo

    common.deliver(lambda: run_demo(seed=1 if seed is None else seed), out, overwrite)
