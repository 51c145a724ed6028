"""Run the benchmarks, on an otherwise idle machine, and print one table."""

from importlib import import_module

import click

ROWS = {
    "simulation": ("simulation", ["on_a_graph", "replicates"]),
    "everyday": ("everyday", ["sweep", "model_with_log", "own_model", "fermi", "linking"]),
    "commands": ("simulation", ["commands"]),
    "scaling": ("simulation", ["scaling"]),
    "reading": ("reading", ["reading"]),
    "theory": ("theory", ["one_pair", "figure_3"]),
    "fitting": ("fitting", ["waits", "real_responders", "norm_learning"]),
}
COLUMNS = ("work", "ours", "peer", "ratio", "target", "agrees")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)))
def main(names: tuple[str, ...]) -> None:
    click.echo(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for module, functions in (ROWS[name] for name in names or ROWS):
        for function in functions:
            for row in getattr(import_module(f".{module}", __package__), function)():
                click.echo(f"| {' | '.join(str(row[column]) for column in COLUMNS)} |")


main()
