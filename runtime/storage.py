"""Writing results: whole or not at all, never over an earlier one unasked, and safe to open."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import pandas as pd

from .errors import InputError
from .locking import claim, reserved, scratch_beside

# A spreadsheet runs text that starts so. A plain number, such as the id -1, is harmless.
_FORMULA = r"'*(?![-+]\d+(?:\.\d+)?$)[=+\-@\t\r]"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse, before the work starts, a place that cannot take a result that is one file."""
    with _claimed_file(path, overwrite):
        pass


@contextmanager
def result_folder(
    path: Path | str, overwrite: bool = False, kind: str | None = None, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """A scratch folder that becomes `path` once the block has run to its end.

    It replaces only an earlier result of its `kind`, and none of the `inputs`. Files that the user
    has put beside that result are kept.
    """
    with claim(path, overwrite, kind, inputs=inputs) as claimed, claimed.draft(kind) as folder:
        yield folder


@contextmanager
def result_file(path: Path | str, overwrite: bool = False) -> Iterator[Path]:
    """A scratch file that becomes `path` once the block has run to its end."""
    with _claimed_file(path, overwrite) as file, scratch_beside(file) as scratch:
        (draft := scratch / "draft").mkdir()
        yield draft / file.name
        (draft / file.name).replace(file)


@contextmanager
def _claimed_file(given: Path | str, overwrite: bool) -> Iterator[Path]:
    path = Path(os.path.realpath(given))
    with reserved(path):
        if path.is_dir():
            raise InputError(
                f"{given} is a folder, and this result is a file. Choose another --out."
            )
        if path.exists() and not overwrite:
            raise InputError(
                f"{given} exists already. Choose another --out, or pass --overwrite to replace it."
            )
        yield path


def write_table(table: pd.DataFrame, path: Path, *, append: bool = False) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    safe = _map_text(table, f"^({_FORMULA})", r"'\1")
    safe.to_csv(path, index=False, mode="a" if append else "w", header=not append)


def restore_text(table: pd.DataFrame) -> pd.DataFrame:
    """Take off the apostrophes that `write_table` added."""
    return _map_text(table, f"^'({_FORMULA})", r"\1")


def _map_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    def changed(value: object) -> object:
        return re.sub(pattern, replacement, value) if isinstance(value, str) else value

    table = table.rename(columns=changed)
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        changes = {
            old: new for old in table[name].dropna().unique() if (new := changed(old)) != old
        }
        if changes:
            table[name] = table[name].map(lambda old, changes=changes: changes.get(old, old))
    return table


def versions(*packages: str) -> dict[str, str]:
    """The versions behind a result: Python's, this package's, NumPy's, and those named."""
    names = ("mesa-reciprocity", "numpy", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}
