"""Maximum likelihood with complete pooling, and a bootstrap over participants."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from ...agents.casting import Floats
from ..likelihood.symbolic import Symbols, compiled_once, load_data
from ..model.hierarchy import Hierarchy
from ..model.marginal import Likelihood

# How near an estimate may come to an end of its range, as a share of the range.
MARGIN = 1e-9
# An end is a stationary point of the search, so a search that starts there is moved off it.
NUDGE = 0.05
# Starts whose log-likelihoods are this close have found the same maximum.
SAME = 0.01


class SearchSpace:
    """The variables as one row of unbounded numbers per population.

    A parameter's place in its range is the squared sine of its number, and shares are in
    proportion to squares. On a logit scale, a search that strayed near an end would stay there.
    """

    def __init__(self, model: Hierarchy) -> None:
        self.populations = len(model.populations)
        self.shares = [it.name for it in model.shares.values()]
        self.priors = {str(it.intercept): it.prior for it in model.predictors.values()}
        self.places: dict[str, Any] = {}
        self.size = 0
        for name, axes in model.axes.items():
            lengths = [len(labels) for labels in axes.values()][1:]
            self.places[name] = slice(self.size, self.size + lengths[0]) if lengths else self.size
            self.size += lengths[0] if lengths else 1

    def variables(self, numbers: Any, library: Any = np) -> dict[str, Any]:
        parts = {name: numbers[..., place] for name, place in self.places.items()}
        for name in self.shares:
            squares = parts[name] ** 2 + MARGIN
            parts[name] = squares / squares.sum(axis=-1, keepdims=True)
        for name in self.priors:
            odds = (library.sin(parts[name]) ** 2 + MARGIN) / (
                library.cos(parts[name]) ** 2 + MARGIN
            )
            parts[name] = library.log(odds)
        return parts

    def start(self, rng: np.random.Generator | None = None) -> Floats:
        """The priors' typical values, or a draw from around them."""
        numbers = rng.normal(size=self.size) if rng else np.zeros(self.size)
        for name in self.shares:
            weights = np.exp(numbers[self.places[name]])
            numbers[self.places[name]] = np.sqrt(weights / weights.sum())
        for name, prior in self.priors.items():
            place = expit(prior.location + prior.width * numbers[self.places[name]])
            numbers[self.places[name]] = np.arcsin(np.sqrt(place))
        return numbers

    def nudged(self, numbers: Floats) -> Floats:
        start = numbers.copy()
        for place in map(self.places.get, self.shares):
            start[place] = np.maximum(np.abs(start[place]) / np.linalg.norm(start[place]), NUDGE)
        for place in map(self.places.get, self.priors):
            start[place] = np.clip(np.arcsin(abs(np.sin(start[place]))), NUDGE, np.pi / 2 - NUDGE)
        return start


def maximise(
    model: Hierarchy, settings: Mapping[str, Any], progress: bool
) -> tuple[dict[str, Floats], dict[str, Floats], dict[str, Any]]:
    """The estimates as one draw, the bootstrap's as one chain, and how the search went."""
    space, rng = SearchSpace(model), np.random.default_rng(settings["seed"])
    starts, samples = settings["starts"], settings["bootstrap"]
    best = np.tile(space.start(), (space.populations, 1))
    resampled = np.tile(best, (samples, 1, 1))
    scored = np.bincount(model.sample.person, model.scored) > 0
    agreeing = []
    steps = space.populations * (starts + samples)
    with (
        tqdm(total=steps, desc="Compiling", unit=" searches", disable=not progress) as bar,
        threadpool_limits(1),
    ):
        objective = _objective(model, space)
        bar.set_description("Maximising")
        for number in range(space.populations):
            members = (scored & (model.sample.population == number)).astype(float)
            search = partial(_search, objective, best, number, bar)
            found = [search(space.start(rng if it else None), members) for it in range(starts)]
            lowest = min(found, key=lambda it: it.fun)
            best[number] = lowest.x
            agreeing.append(sum(it.fun - lowest.fun < SAME for it in found))
            for sample in resampled:
                weights = rng.multinomial(int(members.sum()), members / members.sum())
                sample[number] = search(space.nudged(lowest.x), weights.astype(float)).x
        points = (np.tile(space.start(rng), (len(best), 1)) for _ in range(3))
        slopes = [objective(it, scored.astype(float))[1].any(axis=0) for it in points]
    sloping = np.any(slopes, axis=0)
    flat = [
        key for key, it in model.predictors.items() if not sloping[space.places[str(it.intercept)]]
    ]
    estimate = space.variables(best[None])
    at_edge = [
        key for key, it in model.predictors.items() if abs(estimate[str(it.intercept)]).max() > 8
    ]
    drawn = space.variables(resampled[None] if samples else best[None, None])
    return estimate, drawn, {"starts_at_best": int(min(agreeing)), "at_edge": at_edge, "flat": flat}


def _objective(model: Hierarchy, space: SearchSpace) -> Callable[[Floats, Floats], Any]:
    symbols = Symbols()
    numbers = pt.tensor("numbers", shape=(space.populations, space.size))
    weights = pt.dvector("weights")
    variables = space.variables(numbers, pt)
    cost = -(Likelihood(model, model.scored).by_person(variables, symbols) * weights).sum()

    def compile_it() -> Any:
        gradient = pt.grad(cost, numbers, disconnected_inputs="ignore")
        return pytensor.function([numbers, weights], [cost, gradient], trust_input=True)

    function, counterparts = compiled_once([cost], "maximum", compile_it)
    load_data(symbols, counterparts)
    return function


def _search(
    objective: Any, others: Floats, population: int, bar: Any, start: Floats, weights: Floats
) -> Any:
    numbers = others.copy()

    def cost(own: Floats) -> tuple[float, Floats]:
        numbers[population] = own
        value, gradient = objective(numbers, weights)
        return float(value), gradient[population].copy()

    options = {"ftol": 1e-11, "gtol": 1e-5, "maxcor": 30, "maxiter": 1000}
    bar.update()
    return minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
