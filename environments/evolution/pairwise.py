"""One rule against a resident: from what share it invades, and how often one mutant takes over."""

import warnings
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import logsumexp

from ...agents.assignment import Floats
from ...runtime.errors import InputError, ResultWarning
from .checking import Strength, Whole, checked
from .results import Fixation
from .rule_sets import matrix_of

MAX_PAIRWISE_RULES = 300
# Exact payoffs that differ by less, relative to their size, are equal.
TIE = 1e-11

Size = Annotated[Whole, Field(ge=2, le=1_000_000)]
Fitness = Literal["exponential", "linear"]


def invasion_threshold(invader: Any, resident: Any, **conditions: Any) -> float:
    """The share above which the invader grows in an infinite population.

    Parameters
    ----------
    invader, resident : str, dict or Rule
    **conditions
        As in `payoff_matrix`.

    Returns
    -------
    float
        0 if any share will do, and 1 if none will.

    Examples
    --------
    >>> invasion_threshold("alld", "allc")
    0.0
    """
    return float(thresholds(_two_by_two(invader, resident, conditions))[0, 1])


@checked
def fixation_probability(
    invader: Any,
    resident: Any,
    *,
    size: Size,
    selection: Strength = 1.0,
    fitness: Fitness = "exponential",
    **conditions: Any,
) -> float:
    """The chance that one invader takes over a well-mixed population, in the Moran process.

    Parameters
    ----------
    invader, resident : str, dict or Rule
    size : int
        Of the population.
    selection, fitness : optional
        Fitness is exp(selection × payoff), which gives the same chance as Fermi imitation. If
        `"linear"`, it is 1 − selection + selection × payoff.
    **conditions
        As in `payoff_matrix`.

    Returns
    -------
    float

    Examples
    --------
    >>> round(fixation_probability("tft", "alld", size=20, selection=0), 3)
    0.05
    """
    payoff = _two_by_two(invader, resident, conditions)
    return float(np.exp(_log_fixation(payoff, size, selection, fitness)[0, 1]))


@checked
def fixation(
    rules: Any,
    *,
    size: Size,
    selection: Strength = 1.0,
    fitness: Fitness = "exponential",
    **conditions: Any,
) -> Fixation:
    """`fixation_probability` and `invasion_threshold` for every pair of rules, or of a matrix."""
    if not 2 <= len(getattr(rules, "payoff", rules)) <= MAX_PAIRWISE_RULES:
        raise InputError(f"Fixation probabilities are found among 2 to {MAX_PAIRWISE_RULES} rules.")
    matrix = matrix_of(rules, conditions)
    names, payoff = matrix.payoff.index, matrix.payoff.to_numpy()
    logs = _log_fixation(payoff, size, selection, fitness)
    invader, resident = np.nonzero(~np.eye(len(names), dtype=bool))
    chances = np.exp(logs[invader, resident])
    pairs = {"invader": names[invader], "resident": names[resident], "probability": chances}
    pairs |= {"times_neutral": chances * size, "threshold": thresholds(payoff)[invader, resident]}
    return Fixation(
        pd.DataFrame(pairs),
        pd.Series(_stationary(logs.T), names.rename("rule"), name="abundance"),
        matrix.payoff,
        dict(matrix.settings) | {"size": size, "selection": selection, "fitness": fitness},
        matrix.warnings,
    )


def thresholds(payoff: Floats) -> Floats:
    """Invaders × residents."""
    own, tie = np.diag(payoff), TIE * abs(payoff).max()
    when_rare, when_common = (
        np.where(abs(gain) <= tie, 0, gain) for gain in (payoff - own, own[:, None] - payoff.T)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        crossing = abs(when_rare) / (when_common - when_rare)
    return np.select([when_rare > 0, when_common > 0], [0.0, crossing], 1.0)


def _two_by_two(invader: Any, resident: Any, conditions: dict[str, Any]) -> Floats:
    matrix = matrix_of({"invader": invader, "resident": resident}, conditions)
    for text in matrix.warnings:
        warnings.warn(text, ResultWarning, stacklevel=3)
    return matrix.payoff.to_numpy()


def _log_fixation(payoff: Floats, size: int, selection: float, fitness: str) -> Floats:
    """Invaders × residents. Nobody plays against themselves."""
    count = np.arange(1, size)
    logs = np.empty_like(payoff)
    for i, j in np.ndindex(payoff.shape):
        invaders = ((count - 1) * payoff[i, i] + (size - count) * payoff[i, j]) / (size - 1)
        residents = (count * payoff[j, i] + (size - count - 1) * payoff[j, j]) / (size - 1)
        if fitness == "exponential":
            losses = selection * (residents - invaders)
        else:
            both = 1 - selection + selection * np.stack([residents, invaders])
            if both.min() <= 0:
                raise InputError(
                    "At this selection some payoffs leave no positive linear fitness. Lower it, "
                    "or use the exponential one."
                )
            losses = np.log(both[0] / both[1])
        logs[i, j] = -np.logaddexp.reduce(np.cumsum(losses), initial=0.0)
    return logs


def _stationary(logs: Floats) -> Floats:
    """Of a chain given by the logarithms of its rates, which may be far too small for floats."""
    logs = logs.copy()
    for last in range(len(logs) - 1, 0, -1):
        logs[:last, last] -= logsumexp(logs[last, :last])
        through = logs[:last, last, None] + logs[last, :last]
        logs[:last, :last] = np.logaddexp(logs[:last, :last], through)
    weights = np.zeros(len(logs))
    for state in range(1, len(logs)):
        weights[state] = logsumexp(weights[:state] + logs[:state, state])
    return np.exp(weights - logsumexp(weights))
