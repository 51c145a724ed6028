"""A scenario, and reading one from a file."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from .conditions import Condition, expand
from .schema import ScenarioKeys

MAX_SCENARIO_BYTES = 10_000_000
_PATH_KEYS = ("fit", "rules", "file", "track_record")
# As in [1,5, 2,25], which TOML would read as four whole numbers.
_DECIMAL_COMMAS = re.compile(r"^[^#\n]*\[[-\d, ]*\d,\d+, +-?\d+,\d[-\d, ]*\]", re.MULTILINE)

type ScenarioSpec = Scenario | Mapping[str, Any] | Path | str


class Scenario(ScenarioKeys):
    """A scenario as written. `load_scenario` makes one, and `conditions()` its designs."""

    def conditions(self) -> list[Condition]:
        """One for each combination in `[vary]`, with its `values` and its `design`."""
        return expand(self)


def load_scenario(
    source: ScenarioSpec, *, allow_code: bool = False, folder: Path | str | None = None
) -> Scenario:
    """Read a TOML file, or a dict with the same keys whose paths are relative to `folder`."""
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Mapping):
        return Scenario.from_table(source, Path(folder or ".").resolve(), allow_code)
    path = Path(source)
    return Scenario.from_table(_read(path), Path(folder or path.parent).resolve(), allow_code)


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no scenario file {path}. Check the path.")
    if path.stat().st_size > MAX_SCENARIO_BYTES:
        raise InputError(
            f"{path} is over {MAX_SCENARIO_BYTES // 10**6} MB, too large for a scenario. Put a "
            "network in a file of its own, and name it under [structure]."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1][:120]
        line = line.replace("\xa0", "<no-break space>").strip()
        raise InputError(
            f"{path} is not valid TOML: {error}. The line is: {line}\nWrite numbers with a decimal "
            'point, text in straight "quotes", paths with /, and # before a title or note.'
        ) from None
    if commas := _DECIMAL_COMMAS.search(text):
        raise InputError(
            f"{path} seems to have decimal commas: {commas[0].strip()}. Write decimal points, or "
            "put a space after every comma if these are whole numbers."
        )
    return table


def paths_in(scenario: Scenario) -> list[Path]:
    """The network files and the fits' folders that a scenario names."""

    def named(value: Any, key: str = "") -> Iterator[Any]:
        if isinstance(value, Mapping):
            for name, item in value.items():
                yield from named(item, str(name))
        elif isinstance(value, list):
            yield from (name for item in value for name in named(item, key))
        elif key.rpartition(".")[2] in _PATH_KEYS or key in ("structure", "structure.name"):
            yield value

    names = named(scenario.to_table())
    paths = (scenario.folder / name for name in names if isinstance(name, str | Path))
    return [path for path in paths if os.path.lexists(path)]
