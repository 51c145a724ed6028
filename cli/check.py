"""`reciprocity check`"""

from pathlib import Path
from typing import Any

import click

from .common import (
    allow_code,
    deliver,
    existing_file,
    existing_folder,
    output,
    scenario_files,
    seed,
    warn_unused,
)


@click.command("check")
@click.argument("fit", type=existing_folder)
@click.option(
    "--scenario", type=existing_file, help="The experiment's design, where the log lacks it."
)
@click.option(
    "--other-role",
    metavar="FIT|RULE",
    help="Who makes the game's other decision.  [default: the recorded moves]",
)
@click.option(
    "--players",
    type=click.Choice(["fitted", "new"]),
    default="fitted",
    show_default=True,
    help="Each participant in their own seat, or new people from the fitted population.",
)
@click.option("--by", metavar="COLUMN", help="Check each value apart.  [default: the fit's --by]")
@click.option("--where", metavar="QUERY", help="Compare only these of the people's moves.")
@click.option(
    "--replicates",
    type=click.IntRange(20),
    default=200,
    show_default=True,
    help="How often the experiment is repeated.",
)
@seed
@allow_code
@output("check")
def command(
    fit: Path,
    scenario: Path | None,
    other_role: str | None,
    allow_code: bool,
    out: Path,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Set a fit's agents beside the people, one step ahead and running free."""
    from ..inference.checks.checking import check
    from ..inference.posterior.results import load_fit

    other_fit = other_role is not None and Path(other_role).is_dir()

    def compute() -> Any:
        other: Any = other_role
        if other_role and other_fit:
            other = load_fit(other_role, allow_code=allow_code)
        loaded, design = load_fit(fit, allow_code=allow_code), None
        if scenario:
            design, scenario_seed = _design(scenario, fit, settings["players"], allow_code)
            if settings["seed"] is None:
                settings["seed"] = scenario_seed
        return check(loaded, design=design, other_role=other, **settings)

    inputs = scenario_files(scenario)["inputs"] if scenario else []
    inputs += [Path(other_role)] if other_role and other_fit else []
    deliver(compute, out, overwrite, inputs=inputs)


def _design(file: Path, fit: Path, players: str, allow_code: bool) -> tuple[Any, int | None]:
    from ..agents.errors import InputError
    from ..scenarios.scenario import load_scenario
    from ..scenarios.unused import warn_of_unread_keys

    scenario = load_scenario(file, allow_code=allow_code)
    if scenario.vary:
        raise InputError(f"A check replays one design, and {file} varies it. Remove [vary].")
    warn_of_unread_keys(scenario, "replicates", "last", "statistics", "recover")
    if scenario.players:
        warn_unused("beside a scenario that names its players", "players")
    else:
        rule = {"fit": str(fit.resolve()), "players": players}
        scenario = scenario.changed(players={"all": {"rules": [rule]}})
    [condition] = scenario.conditions()
    return condition.design, scenario.seed
