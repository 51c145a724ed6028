"""Writing results: whole or not at all, never over an earlier one unasked, and safe to open."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import pandas as pd

from ...agents.errors import InputError

# Lists what a result consists of, so that overwriting it removes nothing else.
CONTENTS = ".contents"
# A spreadsheet runs text that starts so. A plain number, such as the id -1, is harmless.
_FORMULA = r"'*(?![-+]\d+(?:\.\d+)?$)[=+\-@\t\r]"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse, before the work starts, a place that cannot take the result."""
    path = Path(path)
    taken = path.is_file() or (path.is_dir() and any(path.iterdir()))
    if taken and not overwrite:
        raise InputError(
            f"{path} exists already. Choose another --out, or pass --overwrite to replace it."
        )
    if not next(parent for parent in path.resolve().parents if parent.exists()).is_dir():
        raise InputError(f"{path} lies inside a file. Choose another --out.")


@contextmanager
def result_folder(path: Path | str, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder that becomes `path` once the block has run to its end.

    Files that the user has put beside an earlier result are kept.
    """
    path = Path(path).resolve()
    check_free(path, overwrite)
    if path.is_file():
        raise InputError(f"{path} is a file, and this result is a folder. Choose another --out.")
    with _scratch_beside(path) as scratch:
        (draft := scratch / "new").mkdir()
        yield draft
        written = sorted(
            it.relative_to(draft).as_posix() for it in draft.rglob("*") if it.is_file()
        )
        (draft / CONTENTS).write_text("\n".join(written), encoding="utf-8")
        if not path.exists():
            draft.rename(path)
            return
        listing = path / CONTENTS
        earlier = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
        for stale in set(earlier) - set(written):
            if (path / stale).resolve().is_relative_to(path):
                (path / stale).unlink(missing_ok=True)
        for name in (*written, CONTENTS):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(path / name)


@contextmanager
def result_file(path: Path | str, overwrite: bool = False) -> Iterator[Path]:
    """A scratch file that becomes `path` once the block has run to its end."""
    path = Path(path).resolve()
    if path.is_dir():
        raise InputError(f"{path} is a folder, and this result is a file. Choose another --out.")
    check_free(path, overwrite)
    with _scratch_beside(path) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch)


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
