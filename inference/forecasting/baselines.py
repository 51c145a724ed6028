"""Two forecasts that need no agents, which a fit must beat to be of use."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats

MEAN, REGRESSION = "mean of the others", "regression"


class Regression(NamedTuple):
    """A least-squares fit to the means of conditions. With no `terms`, it is their mean."""

    terms: tuple[str, ...]
    coefficients: Floats
    # The root mean square of its errors when each mean is left out in turn.
    error: float

    def at(self, settings: pd.DataFrame) -> Floats:
        return _matrix(settings, self.terms) @ self.coefficients


def line_through(
    settings: pd.DataFrame, means: pd.Series, terms: tuple[str, ...] = ()
) -> Regression:
    matrix, values = _matrix(settings, terms), means.to_numpy()
    inverse = np.linalg.pinv(matrix)
    coefficients = inverse @ values
    slack = 1 - np.einsum("ij,ji->i", matrix, inverse)
    if slack.min() < 1e-8:
        # One mean alone decides a coefficient, so nothing tests it.
        return Regression(terms, coefficients, np.inf)
    errors = (values - matrix @ coefficients) / slack
    return Regression(terms, coefficients, float(np.sqrt(np.mean(errors**2))))


def best_line(settings: pd.DataFrame, means: pd.Series) -> Regression:
    """The setting that predicts left-out means best, and then others while they help."""
    varying = [setting for setting in settings if np.ptp(settings[setting]) > 1e-9]
    best = line_through(settings, means)
    while varying:
        lines = [line_through(settings, means, (*best.terms, setting)) for setting in varying]
        found = min(lines, key=lambda regression: round(regression.error, 12))
        if best.terms and not found.error < best.error - 1e-9:
            break
        best = found
        varying.remove(best.terms[-1])
    return best


def _matrix(settings: pd.DataFrame, terms: tuple[str, ...]) -> Any:
    return np.column_stack([np.ones(len(settings)), settings[list(terms)].to_numpy()])
