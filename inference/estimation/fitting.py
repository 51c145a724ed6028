"""Fitting rules to a log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...agents.decisions import Decision
from ...agents.registry import RuleSpec
from ...environments.games import GameSpec
from ..likelihood.preparing import Log, RowFilter
from ..model.priors import PriorSpecs
from ..model.specification import Specification
from .estimating import estimate
from .method import Method
from .results import Fit

if TYPE_CHECKING:
    import pymc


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
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    target_accept: float | None = None,
    starts: int | None = None,
    bootstrap: int | None = None,
    cluster: str | None = None,
    interval: float = 0.9,
    cores: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Estimate a rule's parameters, or with several rules, who follows which.

    `formulas` and `priors` are as on the command line, and `priors` may also be a dict of dicts.
    `pooling` is `partial`, `complete` or `none`, or a dict by parameter in which `all` is the
    default. `where` drops rows; with `score_where` rules learn from all rows and only these count.
    `prior_only` draws from the priors, for a prior predictive check. Without `draws`, sampling goes
    on until the diagnostics pass. `starts`, `bootstrap` and `cluster` belong to `method="ml"`.
    """
    what = Specification(rules, game, decision, formulas, priors, by, pooling, where, score_where)
    how = Method(
        method=method,
        sampler=sampler,
        prior_only=prior_only,
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        starts=starts,
        bootstrap=bootstrap,
        cluster=cluster,
        interval=interval,
        seed=seed,
        cores=cores,
        progress=progress,
    )
    inputs = [Path(log)] if isinstance(log, str | Path) else []
    return Fit(*estimate(log, what, how), inputs=inputs).of_log(log)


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
    what = Specification(rules, game, decision, formulas, priors, by, pooling, where, score_where)
    model = what.prepare(log).model

    from .bayes import build

    return build(model).model
