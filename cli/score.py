"""`reciprocity score`"""

from pathlib import Path
from typing import Any

import click

from . import common
from .importing import read_with_options, reading_options


@click.command("score")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="LOG...")
@click.option(
    "--rule",
    "rules",
    multiple=True,
    required=True,
    metavar="RULE",
    help="A rule, as in cure:tolerance=2. Repeat it for several.",
)
@click.option("--game", metavar="GAME", help="As in dilemma:R=3,S=0,T=5,P=1.")
@click.option("--decision", metavar="NAME", help="Which decision, if the rules serve several.")
@click.option("--by", metavar="COLUMN", help="Count separately for each value of this column.")
@click.option("--where", metavar="QUERY", help="Keep only these rows, as in 'round <= 10'.")
@click.option("--score-where", metavar="QUERY", help="Learn from all rows, and count only these.")
@reading_options
@common.output("score")
def command(files: tuple[Path, ...], out: Path, overwrite: bool, **options: Any) -> None:
    """Count the moves that rules with fixed parameters predict."""
    from ..inference.likelihood.accuracy import score

    def compute() -> Any:
        log = read_with_options(files, options).log
        return score(log, **options)

    common.deliver(compute, out, overwrite)
