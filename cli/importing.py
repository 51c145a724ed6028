"""`reciprocity import`, and the reading options that `fit` and `score` share with it."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import existing_file, overwrite, refuse_unused, together

if TYPE_CHECKING:
    from ..inference.readers import Imported

_new_file = click.Path(dir_okay=False, path_type=Path)
_SIDE_FILES = ("participants", "sessions", "network")


def _pairs(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> Any:
    pairs: dict[str, list[str]] = {}
    for item in items:
        name, equals, value = item.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"write {option.metavar}, not '{item}'.")
        pairs.setdefault(name.strip(), []).append(value)
    if option.name == "read_keep":
        return pairs
    for name, values in pairs.items():
        if len(values) > 1:
            raise click.BadParameter(f"{name} is given twice. Join columns as in {name}=a+b.")
    return {name: values[0] for name, values in pairs.items()}


def _conditions(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> Any:
    """Each column's values and bounds. A column named alone is a flag."""
    found: dict[str, list[str]] = {}
    for item in items:
        parts = re.fullmatch(r"([^<>=!]+?)\s*(?:(?:==?|([<>]=?))\s*([^<>=!]*))?", item.strip())
        if not parts:
            raise click.BadParameter(f"write {option.metavar} or 'COLUMN>NUMBER', not '{item}'.")
        value = "1" if parts[3] is None else parts[3].strip("'\"")
        found.setdefault(parts[1], []).append((parts[2] or "") + value)
    return found


def _option(flag: str, key: str, text: str, **settings: Any) -> Any:
    """The prefix keeps these apart from the options of the verb that takes them."""
    return click.option(flag, f"read_{key}", help=text, **settings)


def _repeated(flag: str, key: str, metavar: str, text: str) -> Any:
    callback = _pairs if "=" in metavar else None
    return _option(flag, key, text, metavar=metavar, multiple=True, callback=callback)


reading_options = together(
    _repeated(
        "--column",
        "columns",
        "NAME=SOURCE",
        "Where a column of the log is, as in participant=pair+player or 'action=choice{round}'.",
    ),
    _repeated(
        "--yes", "yes", "VALUE", "A value, or a range such as 10.., that means cooperate or accept."
    ),
    _repeated("--no", "no", "VALUE", "A value or range that means defect or reject."),
    _repeated("--missing", "missing", "VALUE", "A value that means unknown, such as -99."),
    _option(
        "--missed-where",
        "missed_where",
        "Take these rows as missed trials, as in timed_out=1 or 'rt>3'.",
        metavar="COLUMN=VALUE",
        multiple=True,
        callback=_conditions,
    ),
    _option(
        "--first-mover",
        "first_mover",
        "The rows of proposers or investors, as in id_in_group=1.",
        metavar="COLUMN=VALUE",
        multiple=True,
        callback=_conditions,
    ),
    _option("--pie", "pie", "The amount that is divided.", type=float),
    _option(
        "--amounts",
        "amounts",
        "Whose amounts the file holds.",
        type=click.Choice(["responder", "proposer"]),
    ),
    _option("--fraction", "fraction", "Amounts are shares of the pie, from 0 to 1.", is_flag=True),
    _repeated("--keep", "keep", "COLUMN=VALUE", "Read only the rows with this value."),
    _repeated(
        "--keep-column", "keep_columns", "NAME", "Keep a column or an id that may identify people."
    ),
    _option(
        "--confirm",
        "confirm",
        "Say that this is as the file has it, where a message asks.",
        type=click.Choice(["acceptance", "groups", "moves", "roles"]),
        multiple=True,
    ),
    _repeated("--set", "constants", "NAME=VALUE", "Give a column one value in every row."),
    _option(
        "--format",
        "format",
        "table, otree, ztree, bids, qualtrics, stratest or hbayesdm.  [default: by the header]",
        metavar="NAME",
    ),
    _repeated("--sheet", "sheets", "NAME", "A sheet to read.  [default: all, if they are alike]"),
    _option("--app", "app", "The app to read from oTree's wide export.", metavar="NAME"),
    _option(
        "--include",
        "include",
        "Keep oTree's bots, demo sessions, or people who never played.",
        type=click.Choice(["bots", "demos", "absent"]),
        multiple=True,
    ),
    _option("--table", "table", "z-Tree's table.  [default: the action's]", metavar="NAME"),
    _repeated("--order", "order", "LABELS", "BIDS labels from first to last, as in pre,post."),
    _option(
        "--row-per",
        "row_per",
        "Whether a row holds one person's decision or both of a pair's.",
        type=click.Choice(["person", "pair"]),
    ),
    _option(
        "--repeated",
        "repeated",
        "Which row to keep of a decision that is recorded twice.  [default: refuse the file]",
        type=click.Choice(["first", "last", "none"]),
    ),
    _option("--encoding", "encoding", "Of text files.  [default: utf-8]", metavar="NAME"),
    _option(
        "--decimal",
        "decimal",
        "The decimal mark, where 1,234 leaves it in doubt.",
        type=click.Choice([".", ","]),
    ),
    _option(
        "--participants",
        "participants",
        "A table of scores, with a row per participant.",
        type=existing_file,
    ),
    _option(
        "--sessions", "sessions", "A table of settings, with a row per session.", type=existing_file
    ),
    _option("--network", "network", "The graph that was played on.", type=existing_file),
    _option("--options", "options", "Reading options that `import` has saved.", type=existing_file),
)


def read_with_options(
    files: Iterable[Path], options: dict[str, Any], *, always_tell: bool = False
) -> "Imported":
    """Take the reading options out of `options`, and read the files.

    It says what was understood, unless the file is a log already.
    """
    from ..inference.readers import import_log

    keys = [key for key in options if key.startswith("read_")]
    given = {key.removeprefix("read_"): options.pop(key) for key in keys}
    given = {key: value for key, value in given.items() if value or isinstance(value, float)}
    # Warnings come after the account, where they are seen.
    with warnings.catch_warnings(record=True) as doubts:
        imported = import_log(
            files, game=options.get("game"), decision=options.get("decision"), **given
        )
    changed = len(imported.left_out) or imported.personal or imported.notes
    if always_tell or given or imported.layout != "table" or changed:
        click.echo(imported)
    for doubt in doubts:
        warnings.warn(doubt.message, stacklevel=2)
    return imported


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=_new_file,
    help="The log to write, .csv or .parquet. Without it, nothing is written.",
)
@click.option("--decision", metavar="NAME", help="Such as cooperate, accept, contribute or link.")
@click.option("--game", metavar="GAME", help="Check the recorded payoffs against this game.")
@reading_options
@click.option("--save-options", type=_new_file, help="Save the reading options, as TOML.")
@click.option("--left-out", type=_new_file, help="List the rows left out and why, as CSV.")
@overwrite
def command(
    files: tuple[Path, ...],
    out: Path | None,
    save_options: Path | None,
    left_out: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Read an experiment's files as one log, and say what was understood."""
    from ..environments.logs.log import check_log_name
    from ..inference.readers.account import key_path
    from ..inference.readers.files import find_files
    from ..inference.readers.options import make_options
    from ..runtime.errors import InputError
    from ..runtime.storage import check_free, result_file, write_table

    if out:
        check_log_name(out)
    inputs = [*find_files(files), *(options[f"read_{name}"] for name in _SIDE_FILES)]
    if saved := options["read_options"]:
        inputs += make_options(saved, {}).side_files
        # Saved options may be saved again, with those given beside them.
        if not (save_options and save_options.resolve() == saved.resolve()):
            inputs.append(saved)
    if not (out or save_options or left_out):
        refuse_unused("without a file to write", "overwrite")
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, (out, save_options, left_out)):
        if path.resolve() in taken:
            raise InputError(f"{path} is read or written already. Write to another file.")
        taken.add(path.resolve())
        check_free(path, overwrite)
    imported = read_with_options(files, options, always_tell=True)
    if out and len(imported.key):
        if key_path(out).resolve() in taken:
            raise InputError(f"{key_path(out)} is for the key to the ids. Choose another --out.")
        check_free(key_path(out), overwrite)
    if save_options:
        imported.options.save(save_options, overwrite)
        click.echo(f"Options: {save_options}")
    if left_out:
        with result_file(left_out, overwrite) as draft:
            write_table(imported.left_out, draft)
        click.echo(f"Rows left out: {left_out}")
    if out:
        imported.save(out, overwrite)
        click.echo(f"Log: {out}")
    if len(imported.key):
        where = f"{key_path(out)}. Do not share it" if out else "written with --out"
        click.echo(f"Key to the replaced ids: {where}.")
