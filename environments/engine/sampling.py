"""From probabilities to actions, with one uniform number per move."""

import numpy as np
from numpy.typing import NDArray

from ...agents.assignment import Floats
from ...agents.ops import Value
from ...agents.rule import Chooser
from ...runtime.errors import InputError

type Draws = NDArray[np.uint32]

ROUNDING = 1e-6
# Drawing is most of a round's cost, and 32 bits resolve probabilities to 2e-10.
UNIT = 2.0**-32


def draw(rng: np.random.Generator, count: int) -> Draws:
    """Whole numbers that are uniform on [0, 1) once multiplied by `UNIT`."""
    return rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


def yes_or_no(chance: Value, noise: Value, uniform: Value) -> tuple[Value, Value]:
    """The intended and the carried-out move. The outer ends of the unit interval are the flips."""
    intended = uniform < chance
    edge = chance * noise
    flipped = (uniform < edge) | (uniform >= edge + (1 - noise))
    return intended, intended != flipped


def is_probability(chance: Value) -> Value:
    return (chance >= -ROUNDING) & (chance <= 1 + ROUNDING)


def sample_yes_or_no(
    chances: Value, noise: Value, draws: Draws, intended: Floats, own: Floats
) -> bool:
    """Fill in the intended and carried-out moves, and say whether the chances were valid."""
    intended[:], own[:] = yes_or_no(chances, noise, draws * UNIT)
    return bool(is_probability(np.min(chances)) and is_probability(np.max(chances)))


def sample_amounts(chances: Value, draws: Draws, intended: Floats, own: Floats) -> bool:
    cumulative = np.cumsum(chances, axis=0)
    intended[:] = own[:] = np.count_nonzero(cumulative <= draws * UNIT * cumulative[-1], axis=0)
    return bool(is_probability(chances.min()) and np.abs(cumulative[-1] - 1).max() <= ROUNDING)


def not_probabilities(rule: Chooser) -> InputError:
    wanted = "a probability" if rule.options == 2 else f"{rule.options} probabilities that sum to 1"
    return InputError(f"{rule.name}.choose must return {wanted}. Check its formula and values.")
