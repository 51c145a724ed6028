"""`reciprocity collect`"""

from pathlib import Path

import click

from . import common


@click.command("collect")
@click.argument("folder", type=common.existing_folder)
@click.option("--family", "families", multiple=True, metavar="NAME", help="[default: all of them]")
@click.option(
    "--replicates",
    type=click.IntRange(10, 10_000),
    default=200,
    show_default=True,
    help="Free runs of each left-out study.",
)
@click.option(
    "--out",
    type=common.folder,
    required=True,
    help="The folder for the files. In a checkout, lab-people reads agents/rules/populations.",
)
def command(folder: Path, families: tuple[str, ...], replicates: int, out: Path) -> None:
    """Rebuild lab-people from a folder of the public studies' files."""
    from ..inference.collecting.building import build, write
    from ..inference.collecting.collection import Collection
    from ..inference.evidence.families import FAMILIES

    names = families or [name for name, family in FAMILIES.items() if family.studies]
    for collection in [Collection(name, folder) for name in names]:
        evidence = write(build(collection, replicates, progress=True), out)
        click.echo(f"Wrote {out / collection.family.name}.json")
        for table in (evidence.summary(), evidence.record):
            click.echo(table.round(3).to_string(index=False) if len(table) else "Nothing to score.")
