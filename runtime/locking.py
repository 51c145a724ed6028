"""Claiming the place for a result before the work, and moving the result there whole."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError, writing
from .manifest import CONTENTS, Contents

# Tells a scratch folder of ours from a user's folder of the same name.
_MARK = "unfinished-save"
# They make a folder look like a result, so they are the first to go and the last to come.
_SIGNS = ("report.html", "fit.json")


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other runs from `path`, having made sure that there is leave to write there."""
    with ExitStack() as stack:
        try:
            missing = list(takewhile(lambda folder: not folder.exists(), path.parents))
            if not path.parents[len(missing)].is_dir():
                raise InputError(f"{path} lies inside a file. Choose another --out.")
            for folder in reversed(missing):
                folder.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, folder)
            # The longest name that is made from it.
            file = path.with_name(f".{path.name}.claimed")
            stack.enter_context(FileLock(file, blocking=False))
            stack.callback(_remove_lock, file)
            _recover(path)
            _scratch(path).mkdir()
            _scratch(path).rmdir()
        except Timeout:
            raise InputError(
                f"Another run is writing to {path}. Wait for it, or choose another --out."
            ) from None
        except (OSError, IndexError) as error:
            raise _unwritable(path, error) from None
        yield


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """For whoever has reserved `path`. After a kill, the next to reserve it clears this away."""
    with writing(str(path), "Free some space, or choose another --out."):
        (scratch := _scratch(path)).mkdir(mode=0o700)
        try:
            (scratch / _MARK).touch()
            yield scratch
        finally:
            _recover(path)


@dataclass(frozen=True)
class HeldFolder:
    """A folder that only this run may write to."""

    path: Path
    overwrite: bool
    inputs: Collection[Path]
    # Keep a result that turns out not to fit, since its maker is about to exit.
    rescue: bool

    def check(self, kind: str | None, names: Collection[str], inputs: Iterable[Path] = ()) -> None:
        path = self.path
        if path.is_file():
            raise InputError(
                f"{path} is a file, and this result is a folder. Choose another --out."
            )
        try:
            earlier = Contents.read(path)
            earlier.check_inputs([*self.inputs, *inputs])
            earlier.check_kind(kind)
            earlier.check_room(names)
            if not self.overwrite and path.is_dir() and any(path.iterdir()):
                cure = "replace it" if earlier.files else "write beside its files"
                raise InputError(
                    f"{path} exists already. Choose another --out, or pass --overwrite to {cure}."
                )
            for folder in filter(
                Path.is_dir, {(path / name).parent for name in (*names, CONTENTS)}
            ):
                tempfile.TemporaryFile(dir=folder).close()
                if folder.stat().st_dev != path.parent.stat().st_dev:
                    raise InputError(f"{folder} is a disk of its own. Name a folder inside it.")
        except OSError as error:
            raise _unwritable(path, error) from None

    @contextmanager
    def draft(self, kind: str | None, inputs: Iterable[Path] = ()) -> Iterator[Path]:
        """A scratch folder that becomes the result once the block has run to its end."""
        with scratch_beside(self.path) as scratch:
            (draft := scratch / "draft").mkdir()
            yield draft
            try:
                self.check(kind, Contents.record(draft, kind).files, inputs)
            except InputError as error:
                if not self.rescue:
                    raise
                kept = self.set_aside(draft)
                raise InputError(f"{error} The result is kept in {kept}.") from None
            draft.rename(scratch / "ready")
            _put_in_place(scratch, self.path)

    def set_aside(self, draft: Path) -> Path:
        """Keep a draft under a free name beside the folder, so that it replaces nothing."""
        others = (self.path.with_name(f"{self.path.name}-{number}") for number in count(2))
        return draft.rename(next(other for other in others if not os.path.lexists(other)))


@contextmanager
def claim(
    path: Path | str,
    overwrite: bool,
    kind: str | None,
    *,
    names: Collection[str] = (),
    inputs: Iterable[Path] = (),
    rescue: bool = False,
) -> Iterator[HeldFolder]:
    """Hold a folder for a result that has the files `names`, among others."""
    claimed = HeldFolder(Path(os.path.realpath(path)), overwrite, list(inputs), rescue)
    with reserved(claimed.path):
        claimed.check(kind, names)
        yield claimed


def _put_in_place(scratch: Path, path: Path) -> None:
    """Can be cut short at any step, and called again."""
    ready = scratch / "ready"
    earlier, new = Contents.read(path), Contents.read(ready)
    left = {name for name in new.files if (ready / name).exists()}
    # Someone has changed the folder since a kill: their files matter more.
    if not (new.files and all((path / name).exists() for name in new.files - left)):
        return
    try:
        earlier.check_room(left)
    except InputError:
        return
    untouched = left == new.files and not Path.cwd().is_relative_to(path)
    if untouched and path.exists() and earlier.is_all():
        shutil.copymode(path, ready)
        path.rename(scratch / "earlier")
    if not path.exists():
        ready.rename(path)
        return
    for name in [*sorted(earlier.files, key=lambda name: name not in _SIGNS), CONTENTS]:
        (path / name).unlink(missing_ok=True)
    for name in [*sorted(left, key=lambda name: name in _SIGNS), CONTENTS]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(path / name)


def _recover(path: Path) -> None:
    """Finish a save that had all its files written, and delete what is left of any other."""
    scratch = _scratch(path)
    if (scratch / _MARK).exists():
        _put_in_place(scratch, path)
        for inner in scratch.iterdir():
            if inner.is_dir():
                shutil.rmtree(inner)
        shutil.rmtree(scratch)
    _remove_if_empty(scratch)


def _scratch(path: Path) -> Path:
    return path.with_name(f"{path.name}.saving")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_lock(file: Path) -> None:
    # Windows refuses while it is held, and there filelock removes it.
    with suppress(OSError):
        file.unlink()


def _unwritable(path: Path, error: Exception) -> InputError:
    if isinstance(error, FileExistsError):
        return InputError(f"{error.filename} is in the way. Move it, or choose another --out.")
    cause = getattr(error, "strerror", None) or "it has no folder above it"
    return InputError(f"Cannot write to {path} ({cause}). Choose another --out.")
