"""The keys of a scenario, and the values that each may have."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from ..agents.configurable import parse_spec
from ..agents.plugins import names_code
from ..environments.limits import MAX_ROUNDS, MAX_SWEEP_RUNS
from ..runtime.errors import InputError, unknown


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_not_a_flag)]
Count = Annotated[int, Field(ge=1, le=MAX_ROUNDS), BeforeValidator(_not_a_flag)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
Rules = Annotated[list[Any], BeforeValidator(_listed), Field(min_length=1)]
Texts = Annotated[list[str], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                error = unknown("key", key, cls.model_fields)
                if key in ScenarioKeys.model_fields:
                    raise InputError(f"{error} If you mean {key} itself, put it above all tables.")
                raise error
        return table


class Players(Section):
    """`[players.NAME]`"""

    rules: Rules
    share: Share | None = None
    count: Whole | None = None
    place: str = "random"
    nodes: list[Any] | None = None
    # A subclass of `ReciprocityAgent`, or its name.
    agent: Any = None


class Change(Section):
    """`[[interventions]]`"""

    round: Count
    match: Count = 1
    game: dict[str, Any] = {}
    players: str | None = None
    nodes: list[Any] | None = None
    share: Share | None = None
    rules: Rules | None = None


class Rewiring(Section):
    """`[rewiring]`"""

    chance: Share = 1.0
    rewire: bool = True
    players: str | None = None


class Refit(Section):
    """`[recover]`"""

    rules: Rules | None = None
    decision: str | None = None
    players: Texts | None = None
    formulas: Texts = []
    priors: Texts = []
    chains: Count = 2
    draws: Count = 1000
    tune: Count = 500
    target_accept: Annotated[float, Field(ge=0.5, lt=1)] = 0.85


class ScenarioKeys(Section):
    """A whole scenario, checked."""

    format: Literal[1] = 1
    seed: Whole | None = None
    rounds: Count | list[Count] = 100
    matches: Count = 1
    continuation: Annotated[Share, Field(lt=1)] = 0.0
    rematch: bool = False
    # Each command has its own default.
    replicates: Annotated[Whole, Field(ge=1, le=MAX_SWEEP_RUNS)] | None = None
    last: Count | None = None
    statistics: Rules | None = None
    # The folder of a saved forecast, or in Python a `Forecast`.
    track_record: Any = None
    game: Any = {"name": "dilemma"}
    structure: Any = None
    players: dict[str, Players] = {}
    interventions: Annotated[list[Change], BeforeValidator(_listed)] = []
    rewiring: Rewiring | None = None
    dynamics: Annotated[list[Any], BeforeValidator(_listed)] = []
    evolution: dict[str, Any] | None = None
    recover: Refit | None = None
    vary: dict[str, list[Any]] = {}

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _allow_code: bool = False

    @field_validator("game", "structure", mode="before")
    @classmethod
    def _as_table(cls, spec: Any) -> Any:
        return spec_table(spec)

    @field_validator("dynamics", mode="after")
    @classmethod
    def _as_tables(cls, specs: list[Any]) -> list[Any]:
        return list(map(spec_table, specs))

    @field_validator("players", mode="before")
    @classmethod
    def _lone_group(cls, groups: Any) -> Any:
        lone = isinstance(groups, Mapping) and "rules" in groups
        return {"all": groups} if lone else groups

    @field_validator("vary", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        """TOML makes tables of dotted keys that are not quoted."""
        return dict(_flattened(table)) if isinstance(table, Mapping) else table

    @property
    def folder(self) -> Path:
        """What the scenario's paths are relative to."""
        return self._folder

    @property
    def allow_code(self) -> bool:
        return self._allow_code

    def to_table(self) -> dict[str, Any]:
        """The keys that were given, as a new dict."""
        return _copied(self)

    def to_toml(self) -> str:
        import tomli_w

        try:
            return tomli_w.dumps(_written({"format": 1} | self.to_table()))
        except TypeError as error:
            raise InputError(
                f"This scenario holds a Python object ({error}). Name a file in its place."
            ) from None

    def changed(self, **keys: Any) -> Self:
        """This scenario with other top-level keys, checked."""
        return self.from_table(self.to_table() | keys, self._folder, self._allow_code)

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path, allow_code: bool) -> Self:
        try:
            scenario = cls.model_validate(table)
        except ValidationError as error:
            raise _explained(error) from None
        scenario._folder, scenario._allow_code = folder, allow_code
        for name in filter(names_code, texts_in(scenario.to_table())):
            if not allow_code:
                raise InputError(
                    f"The scenario's '{name}' would run code from a file. If you trust that "
                    "file, pass --allow-code (in Python, allow_code=True)."
                )
        return scenario


def _explained(error: ValidationError) -> InputError:
    first, *others = error.errors()
    # For a list of rounds, an item's problem says more than that the list is no number.
    of_rounds = (other for other in others if other["loc"][0] == "rounds")
    problem = next((other for other in of_rounds if isinstance(other["loc"][-1], int)), first)
    # The rest of a location names the branch of a union.
    steps = [step for step in problem["loc"] if not (isinstance(step, str) and "[" in step)]
    key = ".".join(str(step + 1) if isinstance(step, int) else step for step in steps)
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return InputError(f"In {f'[{key}]' if key else 'the scenario'}: {cause}")
    if problem["type"] == "missing":
        return InputError(f"The scenario lacks {key}. Add it.")
    if key == "format" and not isinstance(problem["input"], int):
        return InputError("Write format = 1, without quotes.")
    if key == "format":
        return InputError(
            f"The scenario has format = {problem['input']!r}, and this version reads format 1. "
            "Upgrade mesa-reciprocity."
        )
    cure = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        cure = f"Write it as a table, under [{key}]"
    return InputError(f"{key} cannot be {problem['input']!r}. {cure}.")


def spec_table(spec: Any) -> Any:
    """A game, structure or rule as a table with one key per setting. Objects stay as they are."""
    if isinstance(spec, Path):
        return {"file": str(spec)}
    if isinstance(spec, int | float | list):
        raise InputError(f"{spec!r} is neither a name nor a table. Write one of those.")
    table = {"name": spec} if isinstance(spec, str) else spec
    if not isinstance(table, Mapping) or "name" not in table:
        return table
    name, values = parse_spec(table)
    return ({"file": name} if "." in name and not names_code(name) else {"name": name}) | values


def texts_in(value: Any) -> Iterator[str]:
    """Every text in a nested table."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from texts_in(item)


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _copied(value: Any) -> Any:
    # Not `model_dump`, which would take a dataclass among the rules apart.
    if isinstance(value, Section):
        value = {k: item for k, item in value if k in value.model_fields_set and item is not None}
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _written(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _written(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_written(item) for item in value]
    if isinstance(value, Path):
        return value.as_posix()
    return value.to_table() if hasattr(value, "to_table") else value
