"""Sets of rules to select among, and their payoffs."""

from collections.abc import Mapping, Sequence
from inspect import signature
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rules import MemoryOne
from ...runtime.errors import InputError, check_known
from ..exact.matrix import MAX_RULES, PayoffMatrix, payoff_matrix

LI_GRID = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)


def memory_one_grid(chances: Sequence[float] = LI_GRID) -> dict[str, MemoryOne]:
    """Every memory-one rule made of these chances, named `(cc, cd, dc, dd)`. All open with C.

    The default is the 14,641 of Li et al., whose chances include a noise of 0.01.
    """
    if not 1 <= len(set(chances)) ** 4 <= MAX_RULES:
        raise InputError(f"A grid of memory-one rules takes 1 to {int(MAX_RULES**0.25)} chances.")
    return {
        f"({cc:g}, {cd:g}, {dc:g}, {dd:g})": MemoryOne(cc=cc, cd=cd, dc=dc, dd=dd)
        for cc, cd, dc, dd in product(chances, repeat=4)
    }


def matrix_of(rules: Any, conditions: Mapping[str, Any], seed: int = 1) -> PayoffMatrix:
    """The payoffs of these rules under the `conditions`, or payoffs that are given."""
    valid = signature(payoff_matrix).parameters.keys() - {"rules"}
    check_known("argument", conditions, valid, "for payoffs")
    if not isinstance(rules, PayoffMatrix | pd.DataFrame):
        return payoff_matrix(rules, **{"seed": seed, **conditions})
    if key := min(conditions, default=None):
        raise InputError(f"These payoffs are given, so {key} cannot change them. Leave it out.")
    if isinstance(rules, PayoffMatrix):
        return rules
    if not (len(rules) and rules.index.is_unique and rules.index.equals(rules.columns)):
        raise InputError("A table of payoffs needs the same rules, once each, as rows and columns.")
    values = rules.to_numpy()
    if values.dtype.kind not in "iuf" or not np.isfinite([values.min(), values.max()]).all():
        raise InputError("A table of payoffs must hold finite numbers. Fill in the gaps.")
    return PayoffMatrix(rules.astype(float).rename(index=str, columns=str), None, None, {})
