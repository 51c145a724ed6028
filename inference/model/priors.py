"""Priors: a rule's own, with what the user changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, field, fields, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat, ValidationError
from pydantic.dataclasses import dataclass
from scipy.special import logit

from ...agents.configurable import parse_spec
from ...agents.ops import Value, logistic
from ...agents.parameters import Prior, Real
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, check_known
from .distributions import Distribution, within

type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type Correlation = Annotated[float, Field(gt=-1, lt=1)]
# A mapping's values are a `Prior`, a table of keys, or a PyMC distribution.
type PriorSpecs = Mapping[str, Any] | Sequence[str] | str | None
# The keys that may be a PyMC distribution, and the key that each then makes needless.
DISTRIBUTED = {"typical": "width", "spread": "spread_width", "effect": ""}


@dataclass(frozen=True)
class RealPrior:
    """All but `low`, `high` and `typical` are on the logit of the place between those bounds."""

    low: FiniteFloat
    high: FiniteFloat
    typical: FiniteFloat
    width: Positive
    spread: Positive
    # The standard deviation of a covariate's coefficient.
    effect: Positive = 1.0
    # Whether NUTS moves people's effects as they are. It does not change the model.
    centred: bool = False
    # With it, a standard deviation is log-normal: `spread` is its median, and this is of its log.
    spread_width: Positive | None = None
    # Of the typical value with other parameters', on the logit scale.
    correlations: dict[str, Correlation] = field(default_factory=dict)
    # By key of `DISTRIBUTED`. The numbers above then merely describe it.
    distributions: Any = field(default_factory=dict)

    @property
    def location(self) -> float:
        return float(logit((self.typical - self.low) / (self.high - self.low)))

    def value(self, linear: Value) -> Value:
        return self.low + (self.high - self.low) * logistic(linear)

    def linear(self, value: Value) -> Value:
        return logit(np.clip((value - self.low) / (self.high - self.low), 1e-300, 1 - 1e-16))


@dataclass(frozen=True)
class SharePrior:
    """A symmetric Dirichlet. A formula's effects add to the log odds against the first option."""

    concentration: Positive = 1.0
    spread: Positive = 1.0
    effect: Positive = 1.0
    distributions: Any = field(default_factory=dict)


def as_table(prior: RealPrior | SharePrior) -> dict[str, Any]:
    return {key: value for key, value in vars(prior).items() if value not in (None, {})}


def described[P: (RealPrior, SharePrior)](name: str, prior: P) -> P:
    """With numbers that describe its distributions, for starting values and diagnostics."""
    numbers: dict[str, Any] = {}
    for key, table in prior.distributions.items():
        if not hasattr(prior, key):
            raise InputError(f"{name} is fitted as shares, whose prior takes `concentration`.")
        if not isinstance(table, Distribution):
            continue
        if isinstance(prior, RealPrior) and key == "typical":
            draws = prior.linear(within(table, prior.low, prior.high, name)[1])
            low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975])
            numbers |= {"typical": float(prior.value(middle)), "width": float(high - low) / 3.92}
        else:
            draws = within(table, 0 if key == "spread" else -np.inf, np.inf, name)[1]
            numbers[key] = float(np.quantile(abs(draws), 0.95)) / 1.96
    return replace(prior, **numbers)


def read_priors(priors: PriorSpecs) -> dict[str, dict[str, Any]]:
    """By parameter, from a mapping or from texts such as `alpha:typical=0.3,width=1`."""
    if isinstance(priors, Mapping):
        return {name: _table(name, prior) for name, prior in priors.items()}
    read: dict[str, dict[str, Any]] = {}
    for text in [priors] if isinstance(priors, str) else priors or ():
        # A rule's label may hold a colon of its own.
        target, _, values = text.rpartition(":")
        if not target or not values:
            raise InputError(
                f"Cannot read the prior '{text}'. Write PARAMETER:key=value,key=value, as in "
                "alpha:typical=0.3,width=1,spread=0.5."
            )
        read.setdefault(target.strip(), {}).update(parse_spec(f"prior:{values}")[1])
    return read


def _table(name: str, prior: Any) -> dict[str, Any]:
    table = asdict(prior) if isinstance(prior, Prior) else prior
    table = {"typical": prior} if hasattr(prior, "owner") else table
    if not isinstance(table, Mapping):
        raise InputError(
            f"The prior of {name} must be a table, such as {{'width': 1}}, or a PyMC distribution, "
            "such as pm.Beta.dist(2, 5)."
        )
    table = {key: value for key, value in table.items() if value is not None}
    for key, needless in DISTRIBUTED.items():
        if hasattr(table.get(key), "owner"):
            if needless in table:
                raise InputError(f"`{key}` of {name} is a distribution, so drop its `{needless}`.")
            given = {key: Distribution(table.pop(key))}
            table["distributions"] = table.get("distributions", {}) | given
    return table


def real_prior(name: str, parameter: Real, changes: Mapping[str, Any], replay: Replay) -> RealPrior:
    payoffs = _payoff_range(replay) if parameter.follows_payoffs else (np.nan, np.nan)
    marks = dict(zip(("low", "typical", "high"), parameter.landmarks(*payoffs), strict=True))
    values = asdict(parameter.prior) | marks | {"centred": parameter.centred} | dict(changes)
    if not np.isfinite([marks[key] or 0 for key in marks.keys() - changes.keys()]).all():
        cure = "Give --game with its payoffs, or" if parameter.follows_payoffs else "Give"
        raise InputError(
            f"A fit needs a finite range for {name}. {cure} --prior {name}:low=…,typical=…,high=…."
        )
    if values["typical"] is None:
        ends = _checked(RealPrior, name, values | {"typical": 0})
        values["typical"] = (ends.low + ends.high) / 2
    prior = _checked(RealPrior, name, values)
    if not parameter.low <= prior.low < prior.typical < prior.high <= parameter.high:
        raise InputError(
            f"The prior of {name} has low={prior.low:g}, typical={prior.typical:g} and "
            f"high={prior.high:g}. Give them in rising order, from {parameter.low:g} to "
            f"{parameter.high:g}."
        )
    return prior


def _payoff_range(replay: Replay) -> tuple[float, float]:
    """The game's lowest and highest payoff, or where those are unknown, the log's."""
    ends = np.hstack([replay.situation.lowest_payoff, replay.situation.highest_payoff])
    payoffs = ends if np.isfinite(ends).any() else replay.outcome.payoff
    return float(np.fmin.reduce(payoffs)), float(np.fmax.reduce(payoffs))


def share_prior(name: str, changes: Mapping[str, Any]) -> SharePrior:
    return _checked(SharePrior, name, changes)


def _checked[P](kind: type[P], name: str, values: Mapping[str, Any]) -> P:
    keys = [each.name for each in fields(kind)]  # type: ignore[arg-type]
    check_known("key", values, keys, f"in the prior of {name}")
    try:
        return kind(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{problem['loc'][0]} in the prior of {name} cannot be {problem['input']}. "
            f"{problem['msg']}."
        ) from None
