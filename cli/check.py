"""`reciprocity check`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from . import common

replay_options = common.together(
    click.option(
        "--other-role",
        metavar="FIT|RULE",
        multiple=True,
        help="Who makes another of the game's decisions. Repeat it for several.",
    ),
    click.option(
        "--replicates",
        type=click.IntRange(20),
        default=200,
        show_default=True,
        help="How often the experiment is repeated.",
    ),
    common.interval,
)


def other_log(text: str) -> common.Decorator:
    return common.together(
        click.option("--log", type=click.Path(exists=True, path_type=Path), help=text),
        click.option("--game", metavar="GAME", help="The game of --log.  [default: the fit's]"),
    )


def fit_folders(roles: Sequence[str]) -> list[Path]:
    return [Path(role) for role in roles if Path(role).is_dir()]


def loaded_roles(roles: Sequence[str], allow_code: bool) -> list[Any]:
    from ..inference.estimation.results import load_fit

    return [
        load_fit(role, allow_code=allow_code) if Path(role).is_dir() else role for role in roles
    ]


@click.command("check")
@click.argument("fit", type=common.existing_folder)
@click.option(
    "--scenario", type=common.existing_file, help="The experiment's design, where the log lacks it."
)
@other_log("Compare the agents with this log's people, whom the fit never saw.")
@click.option(
    "--players",
    type=click.Choice(["fitted", "new"]),
    default="fitted",
    show_default=True,
    help="Each participant in their own seat, or new people from the fitted population.",
)
@click.option("--by", metavar="COLUMN", help="Check each value apart.  [default: the fit's --by]")
@click.option("--where", metavar="QUERY", help="Compare only these of the people's moves.")
@replay_options
@common.seed
@common.allow_code
@common.output("check")
def command(
    fit: Path,
    scenario: Path | None,
    other_role: tuple[str, ...],
    allow_code: bool,
    out: Path,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Set a fit's agents beside the people, one step ahead and running free."""
    from ..inference.checks.checking import check
    from ..inference.estimation.results import load_fit

    def compute() -> Any:
        other = loaded_roles(other_role, allow_code)
        players = settings["players"] = settings["players"] if common.given("players") else None
        loaded, design = load_fit(fit, allow_code=allow_code), None
        if scenario:
            usual = "new" if settings["log"] else "fitted"
            design, scenario_seed = _design(scenario, fit, players or usual, allow_code)
            if settings["seed"] is None:
                settings["seed"] = scenario_seed
        return check(loaded, design=design, other_role=other, **settings)

    inputs = common.scenario_inputs(scenario) if scenario else []
    inputs += fit_folders(other_role)
    common.deliver(compute, out, overwrite, inputs=inputs)


def _design(file: Path, fit: Path, players: str, allow_code: bool) -> tuple[Any, int | None]:
    from ..runtime.errors import InputError
    from ..scenarios.scenario import load_scenario
    from ..scenarios.unused import refuse_unread_keys

    scenario = load_scenario(file, allow_code=allow_code)
    if scenario.vary:
        raise InputError(f"A check replays one design, and {file} varies it. Remove [vary].")
    refuse_unread_keys(scenario, "replicates", "last", "statistics", "recover", "track_record")
    if scenario.players:
        common.refuse_unused("beside a scenario that names its players", "players")
    else:
        rule = {"fit": str(fit.resolve()), "players": players}
        scenario = scenario.changed(players={"all": {"rules": [rule]}})
    [condition] = scenario.conditions()
    return condition.design, scenario.seed
