"""Priors: a rule's own, with what the user changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat, ValidationError
from pydantic.dataclasses import dataclass
from scipy.special import logit

from ...agents.configurable import parse_spec
from ...agents.ops import Value, logistic
from ...agents.parameters import Prior, Real
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, unknown

type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type PriorSpecs = Mapping[str, Prior | Mapping[str, Any]] | Sequence[str] | str | None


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
    # Where the sampler's first short run starts from; it does not change the model.
    centred: bool = False

    @property
    def location(self) -> float:
        return float(logit((self.typical - self.low) / (self.high - self.low)))

    def value(self, linear: Value) -> Value:
        return self.low + (self.high - self.low) * logistic(linear)


@dataclass(frozen=True)
class SharePrior:
    """A symmetric Dirichlet. A formula's effects add to the log odds against the first option."""

    concentration: Positive = 1.0
    spread: Positive = 1.0
    effect: Positive = 1.0


def read_priors(priors: PriorSpecs) -> dict[str, dict[str, Any]]:
    """By parameter, from a mapping or from texts such as `alpha:typical=0.3,width=1`."""
    if isinstance(priors, Mapping):
        tables = {
            name: asdict(prior) if isinstance(prior, Prior) else prior
            for name, prior in priors.items()
        }
        for name, table in tables.items():
            if not isinstance(table, Mapping):
                raise InputError(f"The prior of {name} must be a table, such as {{'width': 1}}.")
        return {
            name: {key: value for key, value in table.items() if value is not None}
            for name, table in tables.items()
        }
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
    keys = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for key in values.keys() - set(keys):
        raise unknown("key", key, keys, f"in the prior of {name}")
    try:
        return kind(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{problem['loc'][0]} in the prior of {name} cannot be {problem['input']}. "
            f"{problem['msg']}."
        ) from None
