"""`reciprocity reproduce`"""

from pathlib import Path

import click

from . import common


@click.command("reproduce")
@click.argument("study")
@click.option("--quick", is_flag=True, help="Run at a smaller size, in about a minute.")
@click.option("--log", type=common.existing_file, help="li2022: the experiment's log, for Fig. 6.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="Of the draws.")
@click.option(
    "--out", type=common.folder, help="The folder for the result.  [default: results/STUDY]"
)
@common.overwrite
@common.figures
def command(
    study: str, quick: bool, log: Path | None, seed: int, out: Path | None, overwrite: bool
) -> None:
    """Redraw a published study and test its claims: li2022, han2018 or shaw2018."""
    from ..reports.studies import reproduce

    common.deliver(
        lambda: reproduce(study, quick=quick, seed=seed, log=log),
        out or Path("results") / study,
        overwrite,
    )
