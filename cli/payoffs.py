"""`reciprocity payoffs`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from . import common


@click.command("payoffs")
@click.argument("rules", nargs=-1, required=True, metavar="RULE RULE [RULE...]")
@click.option("--game", default="dilemma", show_default=True, help="As name:key=value.")
@click.option("--noise", type=float, help="The chance that a move is flipped.  [default: 0]")
@click.option(
    "--continuation", type=float, default=1.0, help="The chance of another round.  [default: 1]"
)
@click.option(
    "--copies", type=int, help="In a group, how many follow the first rule.  [default: 1]"
)
@click.option(
    "--independent-states",
    is_flag=True,
    help="Take a stochastic game's state to be independent of the moves, as Li et al. did.",
)
@click.option("--rounds", type=int, help="The length of a game.  [default: the long run]")
@click.option("--games", type=int, help="How many to simulate, where no exact answer exists.")
@click.option(
    "--horizon", type=int, help="The rounds that stand for a simulated long run.  [default: 5000]"
)
@common.seed
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--out", type=common.folder, help="Save the round robin in this folder, with a report."
)
@common.overwrite
@common.figures
def command(
    rules: tuple[str, ...], as_json: bool, out: Path | None, overwrite: bool, **options: Any
) -> None:
    """Print what two rules earn against each other per round, or rank more in a round robin."""
    from ..environments.exact import payoff_matrix, payoffs
    from ..runtime.errors import InputError

    options = {key: value for key, value in options.items() if value is not None}
    if len(rules) < 2:
        raise InputError(f"Name two rules. For {rules[0]} against itself, name it twice.")
    if out is None:
        common.refuse_unused("without --out", "overwrite", "figures")
    if len(rules) == 2 and out is None:
        pair = payoffs(*rules, **options)
        if pair.exact:
            common.refuse_unused("on an exact answer", "seed", "games", "horizon")
        click.echo(json.dumps(asdict(pair)) if as_json else pair)
        return
    if "copies" in options:
        raise InputError("A round robin averages over the numbers of copies. Leave --copies out.")

    def round_robin() -> Any:
        matrix = payoff_matrix(rules, **options)
        if "seed" not in matrix.settings:
            common.refuse_unused("on an exact answer", "seed", "games", "horizon")
        for text in matrix.warnings:
            click.echo(f"Warning: {text}", err=True)
        return matrix

    if out is not None:
        if as_json:
            raise InputError("--json prints the result and --out saves it. Choose one.")
        common.deliver(round_robin, out, overwrite)
        return
    matrix = round_robin()
    if as_json:
        tables = {
            name: table.iloc[:, 1:].to_numpy().tolist() for name, table in matrix.tables().items()
        }
        tables["ranking"] = matrix.ranking.reset_index().to_dict("records")
        click.echo(json.dumps({"rules": list(matrix.payoff.index)} | tables))
    else:
        click.echo("The row's payoff per round against the column:")
        click.echo(matrix.payoff.to_string(float_format="{:.6f}".format))
        click.echo("\nRanked by the mean payoff against all, itself included:")
        click.echo(
            matrix.ranking.reset_index().to_string(index=False, float_format="{:.6f}".format)
        )
