"""Finding a class or function by name: built in, from an entry point, or in a user's file."""

import hashlib
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import cloudpickle

from ..runtime.errors import InputError, unknown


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
    defined = {key: value for key, value in vars(_load(path)).items() if callable(value)}
    if attribute not in defined:
        raise unknown(kind, attribute, defined, f"in {file}")
    return defined[attribute], f"{path}:{attribute}"


def _load(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    digest = hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]
    name = f"reciprocity_plugin_{digest}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{path} failed to run: {error!r}. Mend it and retry.") from error
        # Workers cannot import it by this name, so it travels whole.
        cloudpickle.register_pickle_by_value(module)
    return sys.modules[name]
