"""Recovery studies: would a planned experiment find the parameters and rules that made it?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..agents.decisions import Decision, find_decision
from ..agents.rule import Chooser, Rule
from ..environments.limits import MAX_LOG_ROWS
from ..runtime.errors import (
    InputError,
    check_interval,
    check_known,
    unknown,
    warn_of,
)
from ..runtime.pool import Checkpoint, map_parts
from ..runtime.result import Result
from .batches import noting, rehearse
from .conditions import Condition, blaming
from .power import CONTRAST, effects_table, sizes_table
from .refitting import ESTIMATES, Study, concerns, target_of
from .scenario import Scenario, ScenarioSpec, load_scenario
from .schema import Refit
from .unused import refuse_unread_keys

REPLICATES, REPLICATES_FOR_POWER, MAX_EXPERIMENTS = 10, 100, 100_000
PARAMETER = ["decision", "rule", "parameter", "unit"]
MEASURES = ["correlation", "rank_correlation", "bias", "rmse", "coverage", "width", "estimates"]
CHOICE = ["decision", "unit", "generating"]


@dataclass(repr=False)
class Recovery(Result):
    """What `recover` found. `scenario` has the seed and the number of replicates filled in."""

    kind = "recovery"

    scenario: Scenario
    parameters: pd.DataFrame
    confusion: pd.DataFrame
    estimates: pd.DataFrame
    fits: pd.DataFrame
    _checkpoint: Checkpoint
    warnings: Sequence[str] = ()
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    sizes: pd.DataFrame = field(default_factory=pd.DataFrame)
    interval: float = 0.9
    notes: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        names = ("parameters", "confusion", "estimates", "fits", "effects", "sizes")
        return {name: getattr(self, name) for name in names}

    def saved(self) -> None:
        self._checkpoint.clear()


def recover(
    scenario: ScenarioSpec,
    *,
    seed: int | None = None,
    replicates: int | None = None,
    interval: float = 0.9,
    allow_code: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    parts: Path | str | None = None,
    progress: bool = True,
) -> Recovery:
    """Simulate a planned experiment many times, fit each log, and compare with the truth.

    Parameters
    ----------
    scenario : path, dict or Scenario
        The experiment. Its `[recover]` table says what is fitted.
    seed : int, optional
        Replaces the scenario's.
    replicates : int, optional
        Experiments for each condition: by default the scenario's, or else 10, or 100 if
        `[recover]` has formulas. Fewer than 40 give no power.
    interval : float
        The share that intervals hold. An effect is detected where its interval excludes 0.
    allow_code : bool
        Whether the scenario may run the Python files that it names.
    workers, scheduler : optional
        How many processes fit, or the address of a Dask cluster that does.
    parts : path, optional
        A folder for finished experiments, so that an interrupted study resumes.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Recovery
        With the tables `parameters`, `estimates`, `confusion`, `effects`, `sizes` and `fits`.

    Examples
    --------
    >>> study = recover("plan.toml", interval=0.95)
    >>> study.effects[["participants", "power"]]
    """
    check_interval(interval)
    scenario = load_scenario(scenario, allow_code=allow_code)
    settings = scenario.recover or Refit()
    usual = REPLICATES_FOR_POWER if settings.formulas else REPLICATES
    replicates = (scenario.replicates or usual) if replicates is None else replicates
    scenario = scenario.changed(replicates=replicates, seed=scenario.seed if seed is None else seed)
    _check_scenario(scenario, replicates)
    doubts: list[str] = []
    with noting(doubts):
        refuse_unread_keys(scenario, "statistics", "track_record")
        conditions = scenario.conditions()
        if max(rehearse(condition).log_rows for condition in conditions) > MAX_LOG_ROWS:
            raise InputError(f"A log would have over {MAX_LOG_ROWS:,} rows. Lower size or rounds.")
    groups = _studied_groups(conditions, settings)
    candidates = _candidates(conditions, settings, groups)
    designs = [condition.design for condition in conditions]
    values = [condition.values for condition in conditions]
    _check_fits(Study(designs, values, candidates, groups, settings, 0))

    work, files = ["recover", scenario.to_table(), interval], conditions[0].sources.files
    checkpoint = Checkpoint(parts, work, files=files, seed=scenario.seed)
    experiments = list(product(range(len(conditions)), range(replicates)))
    found = map_parts(
        Study(designs, values, candidates, groups, settings, checkpoint.seed, interval),
        experiments,
        workers=workers,
        scheduler=scheduler,
        checkpoint=checkpoint,
        label="Refitting" if progress else None,
    )

    def joined(name: str, columns: Sequence[str] = ()) -> pd.DataFrame:
        rows = [
            {**values[number], "replicate": replicate + 1} | row
            for (number, replicate), tables in zip(experiments, found, strict=True)
            for row in tables[name].to_dict("records")
        ]
        return pd.DataFrame(rows, columns=None if rows else [*keys, "replicate", *columns])

    keys = list(scenario.vary)
    estimates, fits = joined("estimates", [*ESTIMATES, "reachable"]), joined("fits")
    parameters = _parameters(estimates, keys)
    confusion = _confusion(joined("choices", [*CHOICE, "chosen"]), keys, candidates)
    effects = effects_table(joined("effects", CONTRAST), keys, interval)
    notes = []
    if replicates < REPLICATES:
        notes.append(f"With {replicates} experiments a condition, these figures are rough.")
    doubts = list(dict.fromkeys([*doubts, *_doubts(estimates, fits)]))
    warn_of(doubts)
    scenario = scenario.changed(seed=checkpoint.seed)
    tables = parameters, confusion, estimates.drop(columns="reachable"), fits
    sizes = sizes_table(effects, keys)
    return Recovery(scenario, *tables, checkpoint, doubts, effects, sizes, interval, notes)


def _check_scenario(scenario: Scenario, replicates: int) -> None:
    used = {*scenario.to_table(), *(key.partition(".")[0] for key in scenario.vary)}
    if key := min(used & {"interventions", "evolution"}, default=None):
        raise InputError(f"A fit takes the game and each person's rule as fixed. Drop {key}.")
    if "last" in used:
        raise InputError("A recovery study fits every round. Drop last.")
    count = replicates * np.prod([len(values) for values in scenario.vary.values()], dtype=float)
    if count > MAX_EXPERIMENTS:
        raise InputError(
            f"The study has {count:,.0f} experiments to fit, and the limit is "
            f"{MAX_EXPERIMENTS:,}. Lower replicates, or vary less."
        )


def _held(conditions: Sequence[Condition], group: str) -> Iterator[tuple[Decision, Any]]:
    """Every rule that the group's players may hold, a fit's too."""
    for condition in conditions:
        for decision, source in condition.design.rules[group].items():
            for rule in [source] if isinstance(source, Chooser) else source.rules:  # type: ignore[attr-defined]
                yield decision, rule


def _studied_groups(conditions: Sequence[Condition], settings: Refit) -> list[str]:
    names = list(conditions[0].groups)
    check_known("group of players", settings.players or (), names, "in [recover]")
    return settings.players or names


def _candidates(
    conditions: Sequence[Condition], settings: Refit, groups: Sequence[str]
) -> dict[Decision, list[Rule]]:
    """By decision: the rules named in `[recover]`, or else the generating ones, set free."""
    held = [pair for group in groups for pair in _held(conditions, group)]
    decisions = list(dict.fromkeys(decision for decision, _ in held))
    if settings.decision:
        decisions = [find_decision(settings.decision, decisions)]
    named = [conditions[0].sources.rule(spec) for spec in settings.rules or ()]
    for rule in named or [rule for decision, rule in held if decision in decisions]:
        if not isinstance(rule, Rule):
            raise InputError(
                f"{rule.label} cannot be fitted. In [recover], name the `rules` to fit, or the "
                "`players` to study."
            )
        if not any(map(rule.serves, decisions)):
            raise InputError(
                f"{rule.label} in [recover] decides none of {', '.join(map(str, decisions))}. "
                "`reciprocity rules` lists those that do."
            )
    candidates = {}
    for decision in decisions:
        rules = named or [_freed(rule) for served, rule in held if served == decision]
        by_label: dict[str, Rule] = {}
        for rule in (rule.serving(decision) for rule in rules if rule.serves(decision)):
            first = by_label.setdefault(rule.label, rule)
            if type(first) is not type(rule) or first.to_table() != rule.to_table():
                raise InputError(
                    f"Two different rules are both called {rule.label}, and the tables could not "
                    "tell them apart. Give one of the classes another name."
                )
        if by_label:
            candidates[decision] = list(by_label.values())
    return candidates


def _freed(rule: Rule) -> Rule:
    """The rule with its fitted parameters unknown, and any others that differ between people."""
    parameters = rule.parameters()
    kept: dict[str, Any] = {}
    for name, value in rule.to_table().items():
        if name in parameters and not parameters[name].fitted:
            kept[name] = value if isinstance(value, float) else "fit"
        elif name not in (*parameters, "name", "decision"):
            kept[name] = value
    freed = type(rule)(**kept)
    freed.origin = rule.origin
    return freed


def _check_fits(study: Study) -> None:
    """Set up each kind of fit without sampling, so that what is wrong with one shows at once."""
    from ..inference.estimation.fitting import fit

    planned = []
    for number, values in enumerate(study.values):
        experiment = study.experiment(number, 0)
        for decision in study.candidates:
            rule_sets, shared = study.plan(experiment, decision)
            for rules in (rule_set for rule_set in rule_sets if rule_set not in planned):
                planned.append(rules)
                with noting([]), blaming(values):
                    options = shared | study.settings_for(rules)
                    fit(rules=rules, prior_only=True, draws=10, progress=False, **options)
    if not planned:
        raise InputError(
            "None of the studied players makes a move. Check [recover] and the shares."
        )
    for text in (*study.settings.formulas, *study.settings.priors):
        if not any(concerns(text, rules) for rules in planned):
            free = {name for rules in planned for rule in rules for name in rule.free_parameters()}
            raise unknown("parameter", target_of(text), free, "in [recover]")


def _parameters(estimates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = []
    for names, own in estimates.groupby([*keys, *PARAMETER], sort=False):
        error = own["mean"] - own["true"]
        correlations = _correlation(own, "pearson"), _correlation(own, "spearman")
        bias, rmse = error.mean(), np.sqrt((error**2).mean())
        coverage = own["true"].between(own["low"], own["high"]).mean()
        width = (own["high"] - own["low"]).mean()
        rows.append((*names, *correlations, bias, rmse, coverage, width, len(own)))
    return pd.DataFrame(rows, columns=[*keys, *PARAMETER, *MEASURES])


def _correlation(estimates: pd.DataFrame, method: str) -> float:
    """Within each experiment, averaged: differences between experiments would flatter it."""
    found = [
        own[["true", "mean"]].corr(method).iloc[0, 1] if own["mean"].nunique() > 1 else 0.0
        for _, own in estimates.groupby("replicate")
        if len(own) > 2 and own["true"].nunique() > 1
    ]
    return float(np.mean(found)) if found else np.nan


def _confusion(
    choices: pd.DataFrame, keys: list[str], candidates: Mapping[Decision, Sequence[Rule]]
) -> pd.DataFrame:
    labels = {name.name: [rule.label for rule in rules] for name, rules in candidates.items()}
    rows = []
    for names, own in choices.groupby([*keys, *CHOICE], sort=False):
        for label in labels[own["decision"].iloc[0]]:
            top = own["chosen"] == label
            tied = sum(label in ties.split("\n") for ties in own["tied"])
            rows.append((*names, label, top.sum(), top.mean(), tied))
    return pd.DataFrame(rows, columns=[*keys, *CHOICE, "chosen", "count", "share", "tied"])


def _doubts(estimates: pd.DataFrame, fits: pd.DataFrame) -> Iterator[str]:
    if failed := int((~fits["converged"]).sum()):
        yield (
            f"{failed} of {len(fits)} fits missed the convergence checks (the largest R-hat is "
            f"{fits['max_r_hat'].max():.2f}), and are counted all the same. fits.csv lists them. "
            "Without chains, draws and target_accept in [recover], a fit samples until it passes."
        )
    for (rule, name), own in estimates.groupby(["rule", "parameter"], sort=False):
        if outside := 1 - own["reachable"].mean():
            yield (
                f"{outside:.1%} of the true values of {name} of {rule} are not inside the range "
                "where the fit looks, so its intervals cannot cover them. Change the values, or "
                "the range, with `priors` in [recover]."
            )
