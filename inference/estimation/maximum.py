"""Maximum likelihood: for each population with a bootstrap, or for each person."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit
from tqdm.auto import tqdm

from ...agents.assignment import Floats, Indices
from ..model.compiled import CompiledLikelihood
from ..model.hierarchy import Hierarchy
from .search import Climber, Peak, SearchSpace

# Starts whose log-likelihoods are this close have found the same maximum.
SAME = 0.01
# A maximum that was found from an end of a range is sought again from this many new starts.
CONFIRMATIONS = 3
# While only one start has reached the maximum, up to this many times the starts are tried.
MORE_STARTS = 4
# With less curvature, the log-likelihood changes by under 0.03 over a parameter's whole range.
FLAT = 0.02
# A number is part of a ridge if it has this much of the ridge's direction.
ON_RIDGE = 0.03


class Summit(NamedTuple):
    """The best estimate of a population or person, and how far to trust it."""

    numbers: Floats
    agreeing: int
    starts: int
    # How many directions leave the likelihood as it is, and which numbers change along them.
    lost: int
    on_ridge: Any
    # Directions of about one standard error each.
    axes: Floats


class Maximum(NamedTuple):
    # The estimates as one draw, and the bootstrap's as one chain.
    estimate: dict[str, Floats]
    resampled: dict[str, Floats]
    # One for each population, or for each scored person.
    summits: list[Summit]
    space: SearchSpace


def maximise(
    likelihood: CompiledLikelihood, settings: Mapping[str, Any], clusters: Indices, bar: tqdm
) -> Maximum:
    """`clusters` numbers the sets of participants that the bootstrap draws whole."""
    model, rng = likelihood.model, np.random.default_rng(settings["seed"])
    space = SearchSpace(model)
    scored = np.flatnonzero(np.bincount(model.sample.person, model.scored))
    unit = scored if model.unpooled else model.sample.population[scored]
    weights = np.array(list(_resamples(model, clusters, scored, settings, rng)))
    bar.total = len(np.unique(unit)) * (1 + len(weights))
    bar.set_description("Maximising")
    summits, resampled = [], []
    for number in np.unique(unit):
        climber = Climber(likelihood, space, scored[unit == number])
        summits.append(best := _summit(climber, space, settings["starts"], rng))
        bar.update()
        again = []
        for each in weights:
            again.append(climber.climb(space.nudged(best.numbers), each[unit == number], best.axes))
            bar.update()
        resampled.append([summit.numbers for summit in again] or [best.numbers])
    estimate = space.variables(np.array([summit.numbers for summit in summits])[None])
    if model.unpooled:
        estimate = _as_effects(model, estimate, scored)
        return Maximum(estimate, {k: value[None] for k, value in estimate.items()}, summits, space)
    return Maximum(estimate, space.variables(np.stack(resampled, axis=1)[None]), summits, space)


def _summit(climber: Climber, space: SearchSpace, starts: int, rng: np.random.Generator) -> Summit:
    ones = np.ones(len(climber.people))
    points = [space.start(rng if start else None, wide=start % 3 == 2) for start in range(starts)]
    found = [climber.climb(point, ones) for point in points]
    # A rule is often another rule at an end of a range, with a maximum of its own there.
    for place in space.numbers_of(space.priors) if starts > 1 else ():
        for end in (0, np.pi / 2):
            best = _best(found)
            start = space.nudged(best.numbers)
            start[place] = end
            # The end is a stationary point, so the others settle before this one is let go.
            held = climber.climb(start, ones)
            peak = _best([held, climber.climb(space.nudged(held.numbers), ones)])
            if peak.cost < best.cost - SAME:
                fresh = np.array([space.start(rng) for _ in range(CONFIRMATIONS)])
                fresh[:, place] = end
                found += [peak, *(climber.climb(point, ones) for point in fresh)]
    while 1 < starts <= len(found) < MORE_STARTS * starts and _agreeing(found) == 1:
        found.append(climber.climb(space.start(rng), ones))
    best = _best(found)
    numbers = best.numbers.copy()
    for place in map(space.places.get, space.shares):
        numbers[place] /= np.linalg.norm(numbers[place])
    curvatures, directions = climber.curvatures(numbers, ones)
    flat = curvatures < max(FLAT, 1e-8 * curvatures.max())
    return Summit(
        numbers,
        agreeing=_agreeing(found),
        starts=len(found),
        lost=int(flat.sum()),
        on_ridge=np.linalg.norm(directions[:, flat], axis=1) > ON_RIDGE,
        axes=directions / np.sqrt(np.maximum(curvatures, 10)),
    )


def _best(found: list[Peak]) -> Peak:
    return min(found, key=lambda summit: summit.cost)


def _agreeing(found: list[Peak]) -> int:
    return sum(peak.cost - _best(found).cost < SAME for peak in found)


def _resamples(
    model: Hierarchy,
    clusters: Indices,
    scored: Indices,
    settings: Mapping[str, Any],
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Each scored person's weight in each resample. Each population keeps its total weight.

    Drawing n of n clusters gives intervals that are too narrow where n is small. So fewer are
    drawn: as many as give a mean the width of its t interval.
    """
    cluster = np.unique(clusters[scored], return_inverse=True)[1]
    present = np.zeros((cluster.max() + 1, len(model.populations)), dtype=bool)
    present[cluster, model.sample.population[scored]] = True
    stratum = np.unique(present, axis=0, return_inverse=True)[1]
    sizes, level = np.bincount(stratum), (1 + settings["interval"]) / 2
    taken = np.fmax(np.round((sizes - 1) * (ndtri(level) / stdtrit(sizes - 1, level)) ** 2), 1)
    for _ in range(settings["bootstrap"]):
        drawn = np.zeros(len(stratum))
        for number, (size, count) in enumerate(zip(sizes, taken.astype(int), strict=True)):
            drawn[stratum == number] = (
                rng.multinomial(count, np.full(size, 1 / size)) * size / count
            )
        yield drawn[cluster]


def _as_effects(model: Hierarchy, own: Mapping[str, Floats], scored: Indices) -> dict[str, Floats]:
    """Each person's estimates in the form of a model without pooling."""
    variables, populations = {}, np.ones((1, len(model.populations)))
    for predictor in model.predictors.values():
        name, prior, [group] = str(predictor.intercept), predictor.prior, predictor.groups
        variables[name], variables[group.sd] = (
            prior.location * populations,
            prior.width * populations,
        )
        variables[group.effect] = np.zeros((1, len(model.people)))
        variables[group.effect][:, scored] = own[name] - prior.location
    return variables
