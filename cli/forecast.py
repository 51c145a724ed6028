"""`reciprocity forecast`"""

from pathlib import Path
from typing import Any

import click

from . import common
from .check import fit_folders, loaded_roles, other_log, replay_options


def _sources(context: click.Context, argument: click.Parameter, names: tuple[str, ...]) -> Any:
    return [
        name
        if name.split(":")[0] == "lab-people"
        else common.existing_folder.convert(name, argument, context)
        for name in names
    ]


@click.command("forecast")
@click.argument("fits", nargs=-1, required=True, callback=_sources, metavar="FIT...")
@click.option("--leave-out", metavar="COLUMN", help="Refit without each value, and forecast it.")
@click.option(
    "--folds", type=click.IntRange(2), help="Leave out so many sets of values.  [default: each one]"
)
@other_log("Another log to forecast. With --leave-out, the fitted log, for its other columns.")
@click.option("--by", metavar="COLUMN", help="Report each value apart.  [default: --leave-out]")
@replay_options
@common.seed
@common.pool
@common.allow_code
@common.output("forecast")
def command(fits: list[Any], out: Path, overwrite: bool, **settings: Any) -> None:
    """Forecast conditions that a fit never saw, and score the result.

    A FIT is a folder that `fit` wrote, or lab-people.
    """
    from ..inference.forecasting.forecasting import forecast
    from ..runtime.pool import parts_folder

    roles = settings.pop("other_role")

    def compute() -> Any:
        others = loaded_roles(roles, settings["allow_code"])
        return forecast(fits, other_role=others, parts=parts_folder(out), progress=True, **settings)

    common.deliver(compute, out, overwrite, inputs=fit_folders(roles))
