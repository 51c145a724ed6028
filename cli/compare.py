"""`reciprocity compare`"""

from pathlib import Path
from typing import Any

import click

from . import common


@click.command("compare")
@click.argument("fits", nargs=-1, required=True, type=common.existing_folder, metavar="FIT...")
@click.option(
    "--leave-out",
    type=click.Choice(["trials", "participants", "rounds"]),
    multiple=True,
    default=["trials"],
    show_default=True,
    help="What to predict: single trials (PSIS-LOO), new participants, or later rounds. The last "
    "two refit. Repeat it for several.",
)
@click.option("--folds", type=click.IntRange(2), help="Of participants.  [default: 5]")
@click.option(
    "--later",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of each participant's rounds to predict.  [default: 0.25]",
)
@click.option(
    "--cluster",
    metavar="COLUMN",
    help="Take folds and standard errors over this column's values.  [default: the sets of people "
    "who met only each other]",
)
@click.option(
    "--log", type=common.existing_file, help="Supplies a --cluster column that the fits lack."
)
@common.interval
@common.seed
@common.pool
@common.allow_code
@common.output("compare")
def command(fits: tuple[Path, ...], out: Path, overwrite: bool, **settings: Any) -> None:
    """Rank fits of the same log by how well they predict."""
    from ..inference.comparison.ranking import compare
    from ..runtime.pool import parts_folder

    common.deliver(
        lambda: compare(fits, parts=parts_folder(out), progress=True, **settings), out, overwrite
    )
