"""How to read a file, as given in Python, on the command line or in a TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...environments.logs.tables import name_key, read_text
from ...runtime.errors import InputError, check_known
from ...runtime.storage import result_file


def _texts(values: Any) -> list[str]:
    listed = values if isinstance(values, list | tuple) else [values]
    return [str(value).strip() for value in listed]


def _plain(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


type Texts = Annotated[list[str], BeforeValidator(_texts)]
type Format = Literal["table", "otree", "ztree", "bids", "stratest", "hbayesdm", "qualtrics"]
type Question = Literal["acceptance", "groups", "moves", "roles"]
_PATHS = ("participants", "sessions", "network")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    format: Annotated[Format | None, BeforeValidator(_plain)] = None
    columns: dict[str, str] = {}
    constants: dict[str, str] = {}
    keep: dict[str, Texts] = {}
    keep_columns: Texts = []
    confirm: Annotated[list[Question], BeforeValidator(_texts)] = []
    yes: Texts = []
    no: Texts = []
    missing: Texts = []
    missed_where: dict[str, Texts] = {}
    first_mover: dict[str, Texts] = {}
    include: Annotated[list[Literal["bots", "demos", "absent"]], BeforeValidator(_texts)] = []
    row_per: Annotated[Literal["person", "pair"] | None, BeforeValidator(_plain)] = None
    repeated: Annotated[Literal["first", "last", "none"] | None, BeforeValidator(_plain)] = None
    decision: str | None = None
    pie: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    amounts: Annotated[Literal["responder", "proposer"] | None, BeforeValidator(_plain)] = None
    fraction: bool = False
    sheets: Texts = []
    app: str | None = None
    table: str | None = None
    order: Texts = []
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    participants: Path | None = None
    sessions: Path | None = None
    network: Path | None = None

    @property
    def side_files(self) -> list[Path]:
        return [path for key in _PATHS if (path := getattr(self, key))]

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """Write TOML that `options=` reads. Side files are named relative to it."""
        values = self.model_dump(exclude_defaults=True)
        for key in values.keys() & _PATHS:
            values[key] = Path(os.path.relpath(values[key], Path(path).parent)).as_posix()
        with result_file(path, overwrite) as draft:
            draft.write_text(tomli_w.dumps(values), encoding="utf-8")


def make_options(saved: Path | str | None, given: Mapping[str, Any]) -> Options:
    """Those given are laid over those saved, column by column."""
    values = {}
    if saved is not None:
        try:
            written = tomllib.loads(read_text(Path(saved)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{saved} is not valid TOML: {error}. Correct it.") from None
        values = _checked(written, f" in {saved}").model_dump(exclude_unset=True)
        values |= {key: Path(saved).parent / values[key] for key in values.keys() & _PATHS}
    given = {key: value for key, value in given.items() if value is not None}
    for key, value in _checked(given, "").model_dump(exclude_unset=True).items():
        values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return Options(**values)


def _checked(values: Mapping[str, Any], where: str) -> Options:
    check_known("reading option", values, Options.model_fields, where.strip())
    try:
        options = Options(**values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{key}{where} cannot be {first['input']!r}. {first['msg']}.") from None
    # In TOML, a key written below [columns] belongs to it.
    headed = [key for _, table in options if isinstance(table, dict) for key in table]
    for key in map(name_key, headed):
        if where and key in ("yes", "no", "missing", "amounts", "fraction", "decimal", "row_per"):
            raise InputError(f"'{key}'{where} is under a heading. Move it above the first one.")
    return options
