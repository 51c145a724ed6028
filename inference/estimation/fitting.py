"""Fitting rules to a log."""

import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...agents.decisions import Decision
from ...agents.errors import InputError, ResultWarning, unknown
from ...agents.registry import RuleSpec
from ...environments.games import Game, GameSpec, make_game
from ...environments.jobs.storage import versions
from ...environments.logs.columns import COLUMNS
from ...environments.logs.replay import Replay
from ..likelihood.preparing import Log, RowFilter, open_log, rules_for, select_rows
from ..model.formulas import columns_in, split_formula
from ..model.hierarchy import Hierarchy
from ..model.priors import PriorSpecs, read_priors
from ..posterior.results import SCORED, Fit
from . import diagnostics

if TYPE_CHECKING:
    import pymc

METHODS = ("bayes", "ml")
# The most numbers that a posterior may hold: 4 GB.
MAX_NUMBERS = 5e8


def fit(
    log: Log,
    rules: RuleSpec | Sequence[RuleSpec],
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    formulas: Sequence[str] | str = (),
    priors: PriorSpecs = None,
    by: str | None = None,
    method: str = "bayes",
    pooling: str | Mapping[str, str] = "partial",
    where: RowFilter | None = None,
    score_where: RowFilter | None = None,
    prior_only: bool = False,
    draws: int = 2500,
    tune: int = 500,
    chains: int = 4,
    target_accept: float = 0.85,
    starts: int = 10,
    bootstrap: int = 200,
    cores: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Estimate a rule's parameters, or with several rules, who follows which.

    `formulas` and `priors` are as on the command line, and `priors` may also be a dict of dicts.
    `pooling` is `partial`, `complete` or `none`, or a dict by parameter in which `all` is the
    default. `where` drops rows; with `score_where` rules learn from all rows and only these count.
    `prior_only` draws from the priors, for a prior predictive check. `starts` and `bootstrap`
    belong to `method="ml"`, which pools completely.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if method == "ml":
        if prior_only or pooling not in ("partial", "complete"):
            raise InputError("--method ml pools completely and has no priors. Use --method bayes.")
        pooling = "complete"
    sizes = {
        "draws": draws,
        "tune": tune,
        "chains": chains,
        "starts": starts,
        "bootstrap": bootstrap,
    }
    seed = secrets.randbelow(2**32) if seed is None else seed
    _check_sizes(sizes | {"seed": seed, "cores": 1 if cores is None else cores}, target_accept)
    # Doubts about the log belong in the report too.
    with warnings.catch_warnings(record=True, action="always", category=ResultWarning) as raised:
        model, kept, named, settings, chosen = _prepare(
            log, rules, game, decision, formulas, priors, by, pooling, where, score_where
        )
    settings |= {"method": method, "prior_only": prior_only, "seed": int(seed)}
    settings |= {name: int(it) for name, it in sizes.items()} | {"target_accept": target_accept}
    _check_model(model, settings)
    doubts = list(dict.fromkeys(str(it.message) for it in raised if it.category is ResultWarning))
    doubts += [] if prior_only else diagnostics.data_warnings(model, chosen)
    # Now, while stopping still saves the wait.
    for text in doubts:
        warnings.warn(text, ResultWarning, stacklevel=2)
    if method == "ml":
        from .maximum import maximise

        estimate, resampled, search = maximise(model, settings, progress)
        groups = {"posterior": resampled, "estimate": {k: it[None] for k, it in estimate.items()}}
        result = Fit(model, kept, named, settings, groups)
        result.diagnostics, problems = diagnostics.maximum_diagnostics(
            model, estimate, search, starts
        )
    elif prior_only:
        from .bayes import sample_prior

        result = Fit(model, kept, named, settings, {"posterior": sample_prior(model, draws, seed)})
        result.diagnostics, problems = {"converged": True}, []
    else:
        from .bayes import sample_posterior

        drawn, statistics = sample_posterior(model, settings, cores, progress)
        result = Fit(model, kept, named, settings, {"posterior": drawn, "sample_stats": statistics})
        result.diagnostics, problems = diagnostics.sampler_diagnostics(
            result._drawn, result.population, statistics
        )
    result.versions = versions("pandas", "scipy", "pymc", "pytensor", "nutpie", "formulae")
    result.warnings = problems + doubts
    for text in problems:
        warnings.warn(text, ResultWarning, stacklevel=2)
    return result


def pymc_model(
    log: Log,
    rules: RuleSpec | Sequence[RuleSpec],
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    formulas: Sequence[str] | str = (),
    priors: PriorSpecs = None,
    by: str | None = None,
    pooling: str | Mapping[str, str] = "partial",
    where: RowFilter | None = None,
    score_where: RowFilter | None = None,
) -> "pymc.Model":
    """The model that `fit` samples. Its likelihood is the potential `likelihood`."""
    model = _prepare(log, rules, game, decision, formulas, priors, by, pooling, where, score_where)[
        0
    ]

    from .bayes import build

    return build(model).model


def _prepare(
    log: Log,
    specs: RuleSpec | Sequence[RuleSpec],
    game: GameSpec | None,
    decision: Decision | str | None,
    formulas: Sequence[str] | str,
    priors: PriorSpecs,
    by: str | None,
    pooling: str | Mapping[str, str],
    where: RowFilter | None,
    score_where: RowFilter | None,
) -> tuple[Hierarchy, pd.DataFrame, Game | None, dict[str, Any], Any]:
    """The model, the log that is kept with it, the game, the settings, and the rows to score."""
    table, named = open_log(log), None if game is None else make_game(game)
    formulas = [formulas] if isinstance(formulas, str) else list(formulas)
    marks = True if score_where is None else select_rows(table, score_where, "--score-where")
    marked = table.assign(**{SCORED: marks})
    if where is not None:
        marked = marked[select_rows(table, where, "--where")]
        if marked.empty:
            raise InputError("--where leaves no row. Check its values against the log.")
    rules = rules_for(marked, specs, named, decision)
    covariates = {it for formula in formulas for it in columns_in(split_formula(formula)[1])}
    covariates |= {*filter(None, [by]), *(named.columns().values() if named else ())}
    for name in sorted(covariates - {*table.columns, "choice_set"}):
        raise unknown("column", name, table.columns)
    chosen_decision = rules[0].decision
    terms = {it for each in named.decisions for it in named.term_names(each)} if named else set()
    used = {*COLUMNS, *covariates, *terms, SCORED}
    marked = marked[[name for name in marked if name in used]]
    mixed = [name for name in marked if marked[name].dtype == object]
    replay = Replay(marked.astype(dict.fromkeys(mixed, "str")), chosen_decision, named)
    chosen = replay.log.pop(SCORED).to_numpy()
    kept = replay.log
    if "decision" in marked:
        others = marked[marked["decision"] != chosen_decision.name].drop(columns=SCORED)
        kept = pd.concat([kept, others.astype(dict.fromkeys(mixed, "str"))], ignore_index=True)
    described: dict[str, Any] = {"formulas": formulas, "priors": read_priors(priors), "by": by}
    described["pooling"] = pooling if isinstance(pooling, str) else dict(pooling)
    settings = {
        "rules": [rule.to_table() for rule in rules],
        "game": named.to_table() if named else None,
        "decision": chosen_decision.name,
        "where": _filter_text(where),
        "score_where": _filter_text(score_where),
    }
    return Hierarchy(replay, rules, chosen, **described), kept, named, settings | described, chosen


def _filter_text(chosen: RowFilter | None) -> str | None:
    return chosen if chosen is None or isinstance(chosen, str) else "(a mask)"


def _check_sizes(sizes: Mapping[str, Any], target_accept: float) -> None:
    least = {"draws": 10, "tune": 10, "bootstrap": 0, "seed": 0}
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < least.get(name, 1):
            raise InputError(f"{name} is {size}. Give a whole number from {least.get(name, 1)}.")
    if not 0.5 <= target_accept < 1:
        raise InputError(f"target_accept is {target_accept}. Give 0.5 or more, and less than 1.")


def _check_model(model: Hierarchy, settings: Mapping[str, Any]) -> None:
    if not model.axes:
        raise InputError(
            f"{model.labels[0]} has nothing left to fit. Free a parameter with key=fit, or use "
            "`reciprocity score`."
        )
    groups = [group.term.name for it in model.linear for group in it.groups]
    if groups and settings["method"] == "ml":
        raise InputError(
            f"--method ml pools completely, so it cannot fit ({groups[0]}). Write the factor as a "
            "plain term, or use --method bayes."
        )
    counts = np.bincount(model.sample.population[model.sample.person], model.scored)
    if not counts.all() and settings["method"] == "ml":
        raise InputError(
            f"No row with {model.by} {model.populations[counts.argmin()]} is scored, so it has no "
            "estimate. Leave it out with --where."
        )
    if people := diagnostics.impossible_participants(model):
        raise InputError(
            f"With lapse=0, no rule allows all the moves of {len(people)} participants, such as "
            f"{people[0]}. Leave the lapse free."
        )
    numbers = sum(np.prod([*map(len, axes.values())], dtype=float) for axes in model.axes.values())
    numbers += len(model.components) * len(model.people) * bool(model.shares)
    count = (
        settings["bootstrap"]
        if settings["method"] == "ml"
        else settings["chains"] * settings["draws"]
    )
    if numbers * count > MAX_NUMBERS:
        raise InputError(
            f"{count:,} draws of this model would take over {MAX_NUMBERS * 8e-9:.0f} GB. Ask for "
            "fewer, or fit fewer participants at a time with --where."
        )
