"""Generated source as a module, whose compiled loops are kept on disk."""

import hashlib
import sys
from contextlib import AbstractContextManager
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from .errors import writing


def writing_cache() -> AbstractContextManager[None]:
    """For steps that keep compiled code, ours or a library's, in the user's home folder."""
    return writing(
        f"the cache of compiled code under {Path.home()}",
        "Free some space there, or set HOME (on Windows, USERPROFILE and LOCALAPPDATA) to a folder "
        "that you can write to, and unset XDG_CACHE_HOME.",
    )


@cache
def compiled_module(text: str) -> Any:
    """Numba keeps machine code beside a source file, so the text becomes one, named by its hash."""
    name = f"reciprocity_loop_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
    with writing_cache():
        file = user_cache_path("mesa-reciprocity", ensure_exists=True) / f"{name}.py"
        with FileLock(file.with_name("lock")):
            if not file.is_file() or file.read_text(encoding="utf-8") != text:
                file.write_text(text, encoding="utf-8")
    spec = spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
