"""The settings that rules and games declare, and the values that may stand in for a number."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from ..runtime.errors import InputError, check_known

FIT = "fit"
# The fitted range of a parameter with no natural upper limit. Its top is so far off that the
# logit of a value's place is, in effect, its logarithm, and no estimate feels the end.
UNCAPPED = (0.0, 10_000.0)


@dataclass(frozen=True)
class Column:
    """`@name`: a game's value read from a log's column, or a rule's from a node attribute."""

    name: str

    def __str__(self) -> str:
        return f"@{self.name}"


@dataclass(frozen=True)
class Distribution:
    """A `scipy.stats` distribution, by its name and arguments. `normal` stands for `norm`."""

    name: str
    arguments: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.frozen()

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Distribution":
        if "distribution" not in table:
            raise InputError(
                f"{dict(table)} names no distribution. Write, for example, "
                '{ distribution = "normal", loc = 30, scale = 5 }.'
            )
        arguments = {key: value for key, value in table.items() if key != "distribution"}
        return cls(table["distribution"], arguments)

    def frozen(self) -> Any:
        from scipy import stats

        families = {
            name: family
            for name, family in vars(stats).items()
            if isinstance(family, stats.rv_continuous | stats.rv_discrete)
        } | {"normal": stats.norm}
        check_known("distribution", [self.name], families)
        family = families[self.name]
        takes = [*(family.shapes or "").replace(",", " ").split(), "loc"]
        takes += ["scale"] if isinstance(family, stats.rv_continuous) else []
        check_known("argument", self.arguments, takes, f"of the distribution {self.name}")
        try:
            frozen = family(**self.arguments)
            if not (math.isnan(frozen.support()[0]) or has_flag([*self.arguments.values()])):
                return frozen
        except TypeError:
            pass
        raise InputError(f"{self} is not a distribution. Give valid numbers for {takes}.")

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v}' for k, v in self.arguments.items())})"


@dataclass(frozen=True)
class Prior:
    """A population prior on the logit of the parameter's place in its fitted range.

    The typical person's value is normal there, around `typical` (on the parameter's own scale;
    by default the middle of the range) with standard deviation `width`. The standard deviation
    between people is half-normal with scale `spread`.
    """

    typical: float | None = None
    width: float = 1.5
    spread: float = 1.0


class Setting:
    """Something that a rule or game declares. On an instance it reads as its value."""

    default: Any
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self.default

    def parse(self, value: Any, owner: str) -> Any:
        raise NotImplementedError


@dataclass(eq=False)
class Parameter(Setting):
    """A number in a closed range. It may differ between players."""

    default: float
    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf
    fitted: bool = True
    doc: str = ""

    def parse(self, value: Any, owner: str) -> Any:
        if isinstance(value, str) and value.startswith("@"):
            return Column(value[1:])
        if isinstance(value, Mapping):
            return Distribution.from_table(value)
        if isinstance(value, Column | Distribution) or hasattr(value, "rvs"):
            return value
        if isinstance(value, bool):
            raise InputError(f"{self.name} of {owner} must be a number, not {str(value).lower()}.")
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{self.name} of {owner} must be a number, not '{value}'.") from None
        self.check(number, number, owner)
        return number

    def check(self, lowest: float, highest: float, owner: str) -> None:
        for number in (lowest, highest):
            if not (math.isfinite(number) and self.low <= number <= self.high):
                raise InputError(
                    f"{self.name} of {owner} is {number:g}. "
                    f"Give a finite number from {self.low:g} to {self.high:g}."
                )


@dataclass(eq=False, kw_only=True)
class Real(Parameter):
    """A continuous parameter.

    A fit keeps it inside `fit_over`: by default its range, which must then be finite, or
    `"payoffs"` for the game's lowest to highest payoff. `centred` suits a parameter that each
    person's own choices pin down; others sample better when it is off. `shared` suits one
    about which a person's own choices say little: by default, all in a population then share it.

    With a `unit`, `fit_over` and the prior's typical value count the distance from the lowest
    to the highest payoff as one payoff, so that the currency changes nothing. With `fitted=False`,
    it is fitted only when written `name=fit`.
    """

    fit_over: tuple[float, float] | Literal["payoffs"] | None = None
    prior: Prior = Prior()
    centred: bool = False
    shared: bool = False
    unit: Literal["payoff", "1/payoff"] | None = None

    @property
    def follows_payoffs(self) -> bool:
        return self.fit_over == "payoffs" or self.unit is not None

    def landmarks(self, lowest: float, highest: float) -> tuple[float, float | None, float]:
        """The fitted range's ends with the typical value between them, given the payoffs' ends."""
        span = highest - lowest if highest > lowest else math.nan
        scale = {None: 1.0, "payoff": span, "1/payoff": 1 / span}[self.unit]
        typical = None if self.prior.typical is None else self.prior.typical * scale
        if self.fit_over == "payoffs":
            return lowest, typical, highest
        low, high = self.fit_over or (self.low, self.high)
        return low * scale, typical, high * scale


@dataclass(eq=False, kw_only=True)
class Discrete(Parameter):
    """A parameter that a fit sums out over the values in `fit_over`."""

    fit_over: Sequence[float] = ()


@dataclass(eq=False)
class Option(Setting):
    """A setting that is the same for all who share the rule or game, and is never fitted.

    `kind` is its type. In `name:key=value` text, the items of a tuple are joined by `|`.
    """

    default: Any
    kind: Any
    _: KW_ONLY
    read: Callable[[Any], Any] | None = None
    doc: str = ""

    def parse(self, value: Any, owner: str) -> Any:
        if isinstance(value, str) and "tuple" in str(self.kind):
            value = value.split("|")
        try:
            parsed = TypeAdapter(self.kind).validate_python(
                self.read(value) if self.read else value
            )
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InputError(f"{self.name} of {owner} cannot be {value!r}. {problem}.") from None
        if has_flag(value) and not has_flag(parsed):
            raise InputError(f"{self.name} of {owner} cannot be {value!r}. Give a number.")
        return parsed


def has_flag(value: Any) -> bool:
    """Whether true or false is in a value, where Python would count it as a number."""
    if isinstance(value, list | tuple):
        return any(map(has_flag, value))
    return isinstance(value, bool)
