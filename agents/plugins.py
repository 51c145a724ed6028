"""Finding a class or function by name: built in, from an entry point, or in a user's file."""

import hashlib
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Self

import cloudpickle

from ..runtime.errors import InputError, check_known, unknown


class Origin(str):
    """`path/to/file.py:Name`, with the file's contents as they were run."""

    file: Path
    attribute: str
    source: bytes

    def __new__(cls, file: Path, attribute: str, source: bytes) -> Self:
        origin = super().__new__(cls, f"{file}:{attribute}")
        origin.file, origin.attribute, origin.source = file, attribute, source
        return origin

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.file, self.attribute, self.source)


def names_code(name: str) -> bool:
    """Whether a name has the form `path/to/file.py:Class`, so that finding it runs that file."""
    return ".py:" in name


def installed(kind: str) -> dict[str, Any]:
    return {entry.name: entry for entry in entry_points(group=f"mesa_reciprocity.{kind}s")}


def find(
    kind: str, name: str, built_in: Mapping[str, Any], *, allow_code: bool, folder: Path | None
) -> tuple[Any, str | None]:
    """The rule, game or statistic of that name, and its `file.py:Name` if it came from a file."""
    if name in built_in:
        return built_in[name], None
    if not names_code(name):
        plugins = installed(kind)
        if name not in plugins:
            raise unknown(kind, name, [*built_in, *plugins])
        return plugins[name].load(), None
    if not allow_code:
        raise InputError(
            f"The {kind} '{name}' would run code from a file. If you trust that file, pass "
            "--allow-code (in Python, allow_code=True)."
        )
    file, _, attribute = name.rpartition(":")
    path = ((folder or Path()) / file).resolve()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    source = path.read_bytes()
    defined = {key: value for key, value in vars(_load(path, source)).items() if callable(value)}
    check_known(kind, [attribute], defined, f"in {file}")
    return defined[attribute], Origin(path, attribute, source)


def _load(path: Path, source: bytes) -> Any:
    digest = hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    name = f"reciprocity_plugin_{digest}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # Not through the loader, whose cache can miss an edit within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{path} failed to run: {error!r}. Mend it and retry.") from error
        # Workers cannot import it by this name, so it travels whole.
        cloudpickle.register_pickle_by_value(module)
    return sys.modules[name]
