"""From probabilities to actions, with one uniform number per move."""

from typing import NamedTuple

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


class Moves(NamedTuple):
    """Some rows' draws and noise, and the arrays that receive their moves."""

    draws: Draws
    noise: Value
    intended: Floats
    own: Floats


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


def sample(rule: Chooser, chances: Value, moves: Moves) -> None:
    """Fill in the intended and the carried-out moves."""
    uniform, shape = moves.draws * UNIT, np.shape(chances)
    if rule.decision.yes_or_no and shape in ((), (1,), (1, 1), uniform.shape):
        moves.intended[:], moves.own[:] = yes_or_no(chances, moves.noise, uniform)
        valid = is_probability(np.min(chances)) and is_probability(np.max(chances))
    elif valid := not rule.decision.yes_or_no and shape[:-1] == (rule.options,):
        cumulative = np.cumsum(chances, axis=0)
        moves.own[:] = np.count_nonzero(cumulative <= uniform * cumulative[-1], axis=0)
        moves.intended[:] = moves.own
        valid = is_probability(chances.min()) and np.abs(cumulative[-1] - 1).max() <= ROUNDING
    if not valid:
        raise not_probabilities(rule)


def not_probabilities(rule: Chooser) -> InputError:
    wanted = "a probability" if rule.options == 2 else f"{rule.options} probabilities that sum to 1"
    return InputError(f"{rule.name}.choose must return {wanted}. Check its formula and values.")
