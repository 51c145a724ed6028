"""One step of a recovery study: simulate an experiment, refit it, and note the truth."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..agents.assignment import Floats, Indices, Varying
from ..agents.decisions import Decision
from ..agents.parameters import Discrete
from ..agents.rule import Rule
from ..environments.design.design import Design
from ..environments.engine.engine import Engine
from ..environments.engine.running import Run, run
from ..inference.posterior.population import tails
from ..runtime.errors import ResultWarning
from .conditions import blaming
from .schema import Refit
from .true_effects import effect_rows
from .true_rules import Holders, find_holders

# So many people, drawn as the experiment's were, stand for their population.
CENSUS = 20_000
ENDS = ["mean", "low", "high"]
ESTIMATES = ["decision", "rule", "parameter", "unit", "participant", "true", *ENDS]


@dataclass(frozen=True)
class Study:
    """A recovery study, as a function of (condition, replicate)."""

    designs: Sequence[Design]
    values: Sequence[Mapping[str, Any]]
    candidates: Mapping[Decision, Sequence[Rule]]
    groups: Sequence[str]
    settings: Refit
    seed: int
    interval: float = 0.9

    def __call__(self, part: tuple[int, int]) -> dict[str, pd.DataFrame]:
        condition, replicate = part
        experiment = self.experiment(condition, replicate)
        rows: dict[str, list[Any]] = {"estimates": [], "effects": [], "choices": [], "fits": []}
        with warnings.catch_warnings(), blaming(self.values[condition]):
            # The diagnostics are counted over all fits instead.
            warnings.simplefilter("ignore", ResultWarning)
            for decision in self.candidates:
                for table, row in self._refit(experiment, decision, replicate):
                    rows[table].append({"decision": decision.name} | row)
        return {name: pd.DataFrame(found) for name, found in rows.items()}

    def experiment(self, condition: int, replicate: int) -> Run:
        seed = np.random.SeedSequence(self.seed, spawn_key=(0, replicate))
        return run(self.designs[condition], seed=seed)

    def plan(self, experiment: Run, decision: Decision) -> tuple[list[list[Rule]], dict[str, Any]]:
        """The rules of each fit, and the arguments that all fits share."""
        candidates, log = list(self.candidates[decision]), experiment.log
        studied = log["players"].isin(self.groups).to_numpy()
        shared = {
            "log": log,
            "game": experiment.engine.game,
            "decision": decision,
            "score_where": None if studied.all() else studied,
        }
        if not (studied & (log["decision"] == decision.name)).any():
            return [], shared
        mixed = self._mixed(experiment.engine.design, decision)
        return ([candidates] if mixed else [[candidate] for candidate in candidates]), shared

    def settings_for(self, rules: Sequence[Rule]) -> dict[str, Any]:
        """The formulas and priors that concern these rules."""
        return {
            name: [text for text in getattr(self.settings, name) if concerns(text, rules)]
            for name in ("formulas", "priors")
        }

    def _mixed(self, design: Design, decision: Decision) -> bool:
        """Whether the people follow several rules. Asked of a census, since a sample may not."""
        census = _census(design, np.array([0.5]), self.seed)
        return len({holder.label for holder in self._holders(census, decision)}) > 1

    def _refit(self, experiment: Run, decision: Decision, replicate: int) -> Iterator[Any]:
        from ..inference.comparison.ranking import compare
        from ..inference.estimation.fitting import fit

        engine = experiment.engine
        rule_sets, shared = self.plan(experiment, decision)
        if not rule_sets:
            return
        sampler = sampler_settings(self.settings) | {"interval": self.interval}
        seed = int(np.random.SeedSequence(self.seed, spawn_key=(1, replicate)).generate_state(1)[0])
        fits = {}
        for rules in rule_sets:
            name = " + ".join(rule.label for rule in rules)
            options: dict[str, Any] = shared | sampler | self.settings_for(rules)
            fits[name] = fit(rules=rules, seed=seed, cores=1, progress=False, **options)
            shown = ("converged", "divergences", "max_r_hat", "min_ess")
            yield "fits", {"fit": name} | {key: fits[name].diagnostics[key] for key in shown}

        holders = list(self._holders(engine, decision))
        census = _census(engine.design, engine.roster.draw_keys, self.seed)
        population = list(self._holders(census, decision))
        ids = np.array([str(label) for label in engine.design.structure.labels])
        for fitted in fits.values():
            for row in (*_people(fitted, holders, ids), *_population(fitted, population)):
                yield "estimates", row | {"reachable": _reachable(fitted, row)}
            for row in effect_rows(fitted, experiment.log, census, population):
                yield "effects", row
        if len(fits) > 1:
            ranked = compare(fits)
            chosen = {"chosen": ranked.top, "tied": "\n".join(ranked.tied)}
            yield "choices", {"unit": "experiment", "generating": holders[0].label} | chosen
        elif len(rule_sets[0]) > 1:
            for row in _classified(fits[name], holders, ids):
                yield "choices", row

    def _holders(self, engine: Engine, decision: Decision) -> Iterator[Holders]:
        return find_holders(engine, decision, self.groups, self.candidates[decision])


def sampler_settings(settings: Refit) -> dict[str, Any]:
    """Those that were written. Without them, a fit samples until its diagnostics pass."""
    names = {"chains", "draws", "tune", "target_accept"}
    written = settings.model_fields_set & names
    if "target_accept" in written:
        return settings.model_dump(include=names) | {"sampler": "nuts"}
    return settings.model_dump(include=written)


def target_of(text: str) -> str:
    """What a formula (`alpha ~ ...`) or a prior (`alpha:...`) is about."""
    return (text.partition("~")[0] if "~" in text else text.rpartition(":")[0] or text).strip()


def concerns(text: str, rules: Sequence[Rule]) -> bool:
    """Whether a formula or prior is about a free parameter of these rules, or their shares."""
    owner, _, name = target_of(text).rpartition(".")
    if name == "share" and len(rules) > 1:
        return True
    return any(
        name in rule.free_parameters() and owner in ("", rule.name, rule.label) for rule in rules
    )


def _census(design: Design, draw_keys: Floats, seed: int) -> Engine:
    copies = -(-CENSUS // design.structure.size)
    return Engine(design, replicates=copies, seed=seed, draw_keys=np.repeat(draw_keys, copies))


def _truths(rule: Rule, holders: Sequence[Holders]) -> Iterator[tuple[str, Indices, Floats]]:
    """Each free parameter with its players and their values, unless it varies by row."""
    own = [holder for holder in holders if holder.label == rule.label and holder.candidate]
    for name in rule.free_parameters() if own else ():
        if not any(isinstance(holder.values[name], Varying) for holder in own):
            values = np.concatenate([holder.each(name) for holder in own])
            yield name, np.concatenate([holder.players for holder in own]), values


def _rows(table: pd.DataFrame, rule: Rule, name: str) -> pd.DataFrame:
    owned = table["rule"].isin([rule.label, "all"])
    return table[owned & (table["parameter"] == name) & (table["level"] == "")]


def _summed_out(table: pd.DataFrame, rule: Rule, name: str, interval: float) -> pd.DataFrame:
    """A discrete parameter's mean and interval, from each person's probabilities of its values."""
    rows = table[(table["rule"] == rule.label) & (table["parameter"] == name)]
    chances = rows.astype({"level": float}).pivot(
        index="participant", columns="level", values="mean"
    )
    below = chances.div(chances.sum(axis=1), axis=0).cumsum(axis=1)
    low, high = ((below >= tail).idxmax(axis=1) for tail in tails(interval))
    mean = chances @ chances.columns.to_numpy() / chances.sum(axis=1)
    return pd.DataFrame({"mean": mean, "low": low, "high": high}).reset_index()


def _people(fit: Any, holders: Sequence[Holders], ids: Any) -> Iterator[dict[str, Any]]:
    for rule in fit.rules:
        for name, players, truth in _truths(rule, holders):
            if name == "lapse" and not np.ptp(truth):
                continue
            discrete = isinstance(rule.parameters()[name], Discrete)
            found = _rows(fit.participants, rule, name)
            if discrete:
                found = _summed_out(fit.participants, rule, name, fit.settings["interval"])
            true = pd.Series(truth, ids[players], name="true")
            found = found.join(true, on="participant", how="inner")
            for row in found[["participant", "true", *ENDS]].to_dict("records"):
                yield {"rule": rule.label, "parameter": name, "unit": "participant"} | row


def _population(fit: Any, census: Sequence[Holders]) -> Iterator[dict[str, Any]]:
    everyone = sum(len(holder.players) for holder in census)
    for rule in fit.rules:
        true = {name: float(np.median(values)) for name, _, values in _truths(rule, census)}
        if len(fit.rules) > 1:
            following = sum(len(holder.players) for holder in census if holder.label == rule.label)
            true["share"] = following / everyone
        for name, value in true.items():
            # No interval can cover the very end of a range.
            if value != 0 or name not in ("lapse", "share"):
                for row in _rows(fit.population, rule, name)[ENDS].to_dict("records"):
                    names = {"rule": rule.label, "parameter": name, "unit": "population"}
                    yield names | {"participant": "", "true": value} | row


def _classified(fit: Any, holders: Sequence[Holders], ids: Any) -> Iterator[dict[str, Any]]:
    memberships = fit.participants.query("parameter == 'membership'")
    likeliest = memberships.pivot(index="participant", columns="rule", values="mean").idxmax(axis=1)
    for own in holders:
        for chosen in likeliest.reindex(ids[own.players]).dropna():
            yield {"unit": "participant", "generating": own.label, "chosen": chosen, "tied": ""}


def _reachable(fit: Any, row: Mapping[str, Any]) -> bool:
    """Whether a true value is among those that the fit can give."""
    model = fit._model
    key = model.keys(model.labels.index(row["rule"])).get(row["parameter"])
    if key in model.predictors:
        prior = model.predictors[key].prior
        return bool(prior.low < row["true"] < prior.high)
    if key in model.shares:
        values = [*map(float, model.shares[key].options)]
        return bool(min(values) <= row["true"] <= max(values))
    return True
