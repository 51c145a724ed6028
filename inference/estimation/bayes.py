"""The PyMC model of a hierarchy, and sampling it with nutpie."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from tqdm.auto import tqdm

from ...agents.assignment import Floats
from ...agents.ops import Value
from ..likelihood.symbolic import Symbols, compiled_once, load_data
from ..model.hierarchy import Hierarchy
from ..model.marginal import Likelihood
from ..model.predictors import Effects, Predictor

# A short run from which the centring of each effect is chosen.
PILOT = {"chains": 2, "tune": 150, "draws": 100}
STATISTICS = ("diverging", "depth", "maxdepth_reached", "energy", "logp", "step_size", "n_steps")


@dataclass
class Graph:
    model: pm.Model
    symbols: Symbols = field(default_factory=Symbols)
    # For each group term, how far each level's effect is centred, from 0 to 1.
    centring: dict[Effects, Any] = field(default_factory=dict)


def build(model: Hierarchy, *, observed: bool = True) -> Graph:
    coords = {dim: labels for axes in model.axes.values() for dim, labels in axes.items()}
    graph = Graph(pm.Model(coords=coords, check_bounds=False))
    variables: dict[str, Value] = {}

    def sized(name: str) -> dict[str, Any]:
        axes = model.axes[name]
        return {"dims": tuple(axes), "shape": tuple(map(len, axes.values()))}

    with graph.model:
        for shares in model.shares.values():
            concentration = np.full(len(shares.options), shares.prior.concentration)
            variables[shares.name] = pm.Dirichlet(shares.name, concentration, **sized(shares.name))
        for predictor in model.linear:
            prior = predictor.prior
            if (name := predictor.intercept) and predictor.pooled:
                variables[name] = pm.Normal(name, prior.location, prior.width, **sized(name))
            elif name:
                variables[name] = _held(name, prior.location, len(model.populations))
            if name := predictor.slopes:
                variables[name] = pm.Normal(name, 0, prior.effect, **sized(name))
            linear = predictor.common(variables, graph.symbols)
            for group in predictor.groups:
                if group.term.is_own_level and not predictor.pooled:
                    sd = _held(group.sd, prior.width, len(model.populations))
                else:
                    sd = pm.HalfNormal(group.sd, prior.spread, **sized(group.sd))
                anchor = _anchor(predictor, group, linear, variables, graph.symbols)
                variables[group.sd] = sd
                variables[group.effect] = _effects(
                    graph, group, sd, anchor, _first_centring(model, predictor, group), sized
                )
                linear = linear + group.at_cells(variables, graph.symbols)
        if observed:
            likelihood = Likelihood(model, model.scored)
            pm.Potential("likelihood", likelihood.total(variables, graph.symbols))
    return graph


def _held(name: str, value: float, populations: int) -> Value:
    return pm.Deterministic(name, pt.constant(np.full(populations, value)), dims="population")


def _anchor(
    predictor: Predictor, group: Effects, linear: Value, variables: Any, symbols: Symbols
) -> Value:
    """For each level, what the data cannot tell apart from its effect."""
    names = predictor.formula.common.names
    if terms := group.term.terms:
        if (name := terms.names[group.term.column]) not in names:
            return 0.0
        return symbols.take(variables[predictor.slopes][:, names.index(name)], group.population)
    if isinstance(linear, float) or (
        group.term.is_own_level and len(group.first) == len(group.level)
    ):
        return linear
    rows = np.bincount(predictor.cell).astype(float)
    weights = rows / np.bincount(group.level, rows)[group.level]
    return symbols.sum_by(linear * symbols.data(weights), group.level, len(group.first))


def _first_centring(model: Hierarchy, predictor: Predictor, group: Effects) -> Floats:
    scored = np.bincount(group.level[predictor.cell], model.scored, len(group.first)) > 0
    centred = getattr(predictor.prior, "centred", False) and group.term.is_own_level
    return np.where(scored, 0.8 if centred else 0.2, 0.0)


def _effects(
    graph: Graph, group: Effects, sd: Value, anchor: Value, first: Floats, sized: Any
) -> Value:
    """Effects that are Normal(0, sd), in a form that is centred on `anchor` to a chosen degree.

    Well-measured levels sample best centred, and the others not. The model is the same.
    """
    centring = graph.centring[group] = graph.symbols.data(first)
    log_sd = graph.symbols.take(pt.log(sd), group.population)
    scale, axes = pt.exp(centring * log_sd), sized(group.effect)
    raw = pm.Normal(f"{group.effect}_raw", centring * anchor, scale, **axes)
    effects = (raw - centring * anchor) * graph.symbols.take(sd, group.population) / scale
    return pm.Deterministic(group.effect, effects, dims=axes["dims"])


def sample_prior(model: Hierarchy, draws: int, seed: int) -> dict[str, Floats]:
    """Each variable's draws, as one chain."""
    pymc_model = build(model, observed=False).model
    variables = [pymc_model[name] for name in model.axes]
    drawn = pm.draw(variables, draws=draws, random_seed=seed, mode="FAST_COMPILE")
    return {name: values[None] for name, values in zip(model.axes, drawn, strict=True)}


def sample_posterior(
    model: Hierarchy, settings: Mapping[str, Any], cores: int | None, progress: bool
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Each variable's draws and the sampler's statistics, as chains × draws × ...."""
    graph = build(model)
    pilot_seed, seed = map(int, np.random.SeedSequence(settings["seed"]).generate_state(2))
    sizes = {name: settings[name] for name in ("chains", "tune", "draws")}
    pilot = {name: min(size, sizes[name]) for name, size in PILOT.items()}
    runs = [pilot, sizes] if graph.centring else [sizes]
    steps = sum(run["chains"] * (run["tune"] + run["draws"]) for run in runs)
    with tqdm(total=steps, desc="Compiling", unit=" draws", disable=not progress) as bar:
        compiled, counterparts = _compile(graph, model)

        def run(size: Mapping[str, int], seed: int, title: str) -> Any:
            load_data(graph.symbols, counterparts)
            names = {key.name for key in compiled.shared_var_keys}
            data = {
                shared.name: shared.get_value()
                for shared in graph.symbols.shared
                if shared.name in names
            }
            bar.set_description(title)
            return _run(compiled.with_data(**data), size, seed, cores, settings, bar)

        if graph.centring:
            trial = run(pilot, pilot_seed, "Adapting").posterior
            for group, centring in graph.centring.items():
                standard = (
                    trial[group.effect].values / trial[group.sd].values[..., group.population]
                )
                # The share of a level's prior variance that the data remove.
                centring.set_value(np.clip(1 - standard.var(axis=1).mean(axis=0), 0, 1))
        trace = run(sizes, seed, "Sampling")
    draws = {name: trace.posterior[name].values for name in model.axes}
    return draws, {name: trace.sample_stats[name].values for name in STATISTICS}


def _compile(graph: Graph, model: Hierarchy) -> tuple[Any, dict]:
    pymc_model = graph.model
    outputs = [*pymc_model.free_RVs, *pymc_model.deterministics, *pymc_model.potentials]
    names = list(model.axes)
    label = (
        [output.name for output in outputs],
        [len(labels) for labels in pymc_model.coords.values()],
    )

    def compile_it() -> Any:
        # nutpie compiles the gradient with Numba whatever the mode. Starting points need no speed.
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return nutpie.compile_pymc_model(pymc_model, var_names=names)

    return compiled_once(outputs, label, compile_it)


def _run(
    compiled: Any,
    size: Mapping[str, int],
    seed: int,
    cores: int | None,
    settings: Mapping[str, Any],
    bar: Any,
) -> Any:
    done = bar.n

    def show(chains: Any) -> None:
        bar.update(done + sum(chain.finished_draws for chain in chains) - bar.n)

    sampler = nutpie.sample(
        compiled,
        **size,
        cores=cores,
        seed=seed,
        target_accept=settings["target_accept"],
        save_warmup=False,
        progress_bar=False,
        progress_callback=None if bar.disable else show,
        progress_rate=500,
        blocking=False,
    )
    # Left to itself, nutpie answers Ctrl-C with a part of the draws, as if it had finished.
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    bar.update(done + size["chains"] * (size["tune"] + size["draws"]) - bar.n)
    return trace
