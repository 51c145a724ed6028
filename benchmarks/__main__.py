"""Run the benchmarks, on an otherwise idle machine, and print one table."""

from importlib import import_module

import click

from .processes import OPTIONS

ROWS = {
    "ring": ("everyday", ["sweep"]),
    "strangers": ("designs", ["strangers"]),
    "punishment": ("designs", ["punishment"]),
    "lab-people": ("designs", ["lab_people"]),
    "model": ("everyday", ["model_with_log", "linking"]),
    "player": ("everyday", ["own_model"]),
    "fermi": ("everyday", ["fermi"]),
    "engine": ("simulation", ["on_a_graph", "replicates"]),
    "commands": ("simulation", ["commands"]),
    "scaling": ("simulation", ["scaling"]),
    "reading": ("reading", ["reading"]),
    "theory": ("theory", ["one_pair", "figure_3"]),
    "dbf2018": ("fitting", ["dbf2018"]),
    "herrmann2008": ("fitting", ["herrmann2008"]),
    "roth-erev": ("fitting", ["roth_erev"]),
    "norm-learning": ("fitting", ["norm_learning"]),
    "heffner2022": ("fitting", ["heffner2022"]),
    "compare": ("comparing", ["speed", "memory"]),
    "waits": ("fitting", ["waits"]),
    "stan": ("stan", ["norm_learning"]),
}
COLUMNS = ("work", "ours", "peer", "ratio", "target", "agrees")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--peer/--no-peer", default=True, help="Whether to time the last release too.")
@click.option("--limit", default=OPTIONS["limit"], help="Seconds after which it is stopped.")
def main(names: tuple[str, ...], peer: bool, limit: float) -> None:
    """Time the named rows, or else all. Each is printed as it finishes."""
    OPTIONS.update(peer=peer, limit=limit)
    click.echo(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for module, functions in (ROWS[name] for name in names or ROWS):
        for function in functions:
            for row in getattr(import_module(f".{module}", __package__), function)():
                click.echo(f"| {' | '.join(str(row[column]) for column in COLUMNS)} |")


main()
