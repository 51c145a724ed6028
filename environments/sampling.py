"""From probabilities to actions, with one uniform number per move."""

import numpy as np

from ..agents.casting import Floats
from ..agents.errors import InputError
from ..agents.ops import Value
from ..agents.rule import Chooser

ROUNDING = 1e-6


def yes_or_no(chance: Value, noise: Value, uniform: Value) -> tuple[Value, Value]:
    """The intended and the carried-out move. The outer ends of the unit interval are the flips."""
    intended = uniform < chance
    flipped = (uniform < chance * noise) | (uniform >= 1 - (1 - chance) * noise)
    return intended, intended != flipped


def sample(rule: Chooser, chances: Value, noise: Value, uniform: Floats) -> tuple[Value, Value]:
    if rule.decision.yes_or_no:
        if not (np.min(chances) >= -ROUNDING and np.max(chances) <= 1 + ROUNDING):
            raise not_probabilities(rule)
        return yes_or_no(chances, noise, uniform)
    if np.ndim(chances) != 2 or len(chances) != rule.options:
        raise not_probabilities(rule)
    cumulative = np.cumsum(chances, axis=0)
    if not (chances.min() >= -ROUNDING and np.abs(cumulative[-1] - 1).max() <= ROUNDING):
        raise not_probabilities(rule)
    amounts = (cumulative <= uniform * cumulative[-1]).sum(axis=0)
    return amounts, amounts


def not_probabilities(rule: Chooser) -> InputError:
    wanted = "a probability" if rule.options == 2 else f"{rule.options} probabilities that sum to 1"
    return InputError(f"{rule.name}.choose must return {wanted}. Check its formula and values.")
