"""Maximum likelihood with complete pooling, and a bootstrap over participants."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy.optimize import minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from ..agents.casting import Floats
from .hierarchy import Hierarchy
from .mixture import Likelihood
from .symbolic import Symbols, compiled_once, load_data

# Logits stay within this, so an estimate on the edge of its range ends within 1e-6 of it.
EDGE = 14.0
# At the edge the gradient vanishes, so a bootstrap sample's search starts no further out.
RESTART = 4.0
# Starts whose log-likelihoods are this close have found the same maximum.
SAME = 0.01


class Layout:
    """The variables as one row of unbounded numbers per population."""

    def __init__(self, model: Hierarchy) -> None:
        self.populations = len(model.populations)
        self.shares = {it.name for it in model.shares.values()}
        self.places: dict[str, Any] = {}
        self.size = 0
        for name, axes in model.axes.items():
            lengths = [len(labels) for labels in axes.values()][1:]
            self.places[name] = slice(self.size, self.size + lengths[0]) if lengths else self.size
            self.size += lengths[0] if lengths else 1
        self.centre, self.width = np.zeros(self.size), np.ones(self.size)
        for it in model.predictors.values():
            place = self.places[str(it.intercept)]
            self.centre[place], self.width[place] = it.prior.location, it.prior.width

    def variables(self, numbers: Any, normalise: Callable[..., Any]) -> dict[str, Any]:
        parts = {name: numbers[..., place] for name, place in self.places.items()}
        return parts | {name: normalise(parts[name], axis=-1) for name in self.shares}

    def restart(self, numbers: Floats) -> Floats:
        start = numbers.copy()
        for name, place in self.places.items():
            if name in self.shares:
                start[place] = np.maximum(start[place] - start[place].max(), -RESTART)
            else:
                start[place] = np.clip(start[place], -RESTART, RESTART)
        return start


def maximise(
    model: Hierarchy, settings: Mapping[str, Any], progress: bool
) -> tuple[dict[str, Floats], dict[str, Floats], dict[str, Any]]:
    """The estimates as one draw, the bootstrap's as one chain, and how the search went."""
    layout, rng = Layout(model), np.random.default_rng(settings["seed"])
    starts, samples = settings["starts"], settings["bootstrap"]
    estimates = np.tile(layout.centre, (1, layout.populations, 1))
    resampled = np.repeat(estimates, samples, axis=0)
    scored = np.bincount(model.sample.person, model.scored) > 0
    agreeing, at_edge = [], []
    steps = layout.populations * (starts + samples)
    with (
        tqdm(total=steps, desc="Compiling", unit=" searches", disable=not progress) as bar,
        threadpool_limits(1),
    ):
        objective = _objective(model, layout)
        bar.set_description("Maximising")
        for number in range(layout.populations):
            members = (scored & (model.sample.population == number)).astype(float)

            def search(start: Floats, weights: Floats, number: int = number) -> Any:
                bar.update()
                return _search(objective, estimates[0], number, start, weights)

            jitter = rng.normal(size=(starts, layout.size)) * (np.arange(starts) > 0)[:, None]
            found = [search(layout.centre + layout.width * it, members) for it in jitter]
            best = min(found, key=lambda it: it.fun)
            best = min(
                best,
                _search(objective, estimates[0], number, layout.restart(best.x), members),
                key=lambda it: it.fun,
            )
            estimates[0, number] = best.x
            agreeing.append(sum(it.fun - best.fun < SAME for it in found))
            at_edge += [
                key
                for key, it in model.predictors.items()
                if abs(best.x[layout.places[str(it.intercept)]]) > 7
            ]
            for sample in resampled:
                weights = rng.multinomial(int(members.sum()), members / members.sum())
                sample[number] = search(layout.restart(best.x), weights.astype(float)).x
    drawn = layout.variables(resampled[None] if samples else estimates[None], softmax)
    report = {"starts_at_best": int(min(agreeing)), "at_edge": list(dict.fromkeys(at_edge))}
    return layout.variables(estimates, softmax), drawn, report


def _objective(model: Hierarchy, layout: Layout) -> Callable[[Floats, Floats], Any]:
    symbols = Symbols()
    numbers = pt.tensor("numbers", shape=(layout.populations, layout.size))
    weights = pt.dvector("weights")
    variables = layout.variables(numbers, pt.special.softmax)
    cost = -(Likelihood(model, model.scored).by_person(variables, symbols) * weights).sum()

    def compile_it() -> Any:
        gradient = pt.grad(cost, numbers, disconnected_inputs="ignore")
        return pytensor.function([numbers, weights], [cost, gradient], trust_input=True)

    function, counterparts = compiled_once([cost], "maximum", compile_it)
    load_data(symbols, counterparts)
    return function


def _search(objective: Any, others: Floats, population: int, start: Floats, weights: Floats) -> Any:
    numbers = others.copy()

    def cost(own: Floats) -> tuple[float, Floats]:
        numbers[population] = own
        value, gradient = objective(numbers, weights)
        return float(value), gradient[population].copy()

    options = {"ftol": 1e-11, "gtol": 1e-5, "maxcor": 30, "maxiter": 1000}
    bounds = [(-EDGE, EDGE)] * len(start)
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
