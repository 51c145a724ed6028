"""Fitting rules to a log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...agents.decisions import Decision
from ...agents.rules.registry import RuleSpec
from ...environments.games import GameSpec
from ...runtime.errors import InputError
from ..likelihood.preparing import Log, RowFilter
from ..model.priors import PriorSpecs
from ..model.specification import Specification
from ..posterior.record import Record
from .estimating import estimate, prepare
from .method import Method
from .results import Fit
from .unread import check_priors

if TYPE_CHECKING:
    import pymc


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit that showed no progress. `fit` is made of the finished draws."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def fit(
    log: "Log | pymc.Model",
    rules: RuleSpec | Sequence[RuleSpec] | None = None,
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    formulas: Sequence[str] | str = (),
    priors: PriorSpecs = None,
    by: str | None = None,
    method: str = "bayes",
    pooling: str | Mapping[str, str] = "partial",
    correlated: bool | Sequence[str] = False,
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

    Parameters
    ----------
    log : DataFrame, path or pymc.Model
        The choices, or a model from `pymc_model`, edited or not. A model already holds the
        arguments from `rules` to `score_where`.
    rules : str, Rule or list of them, optional
        A rule, as in ``"cox-responder:alpha=0.2"``. Several make a mixture. Without one, the
        game's default rule is fitted, with `lab-people` as its prior. To leave a study out of
        that prior, give ``"lab-people:without=li2022"``.
    game : str, dict or Game, optional
        The game, where the log does not show what the rules need of it.
    decision : str, optional
        Which decision to fit, if the log holds several that the rules could make.
    formulas : str or list of str
        What parameters depend on, as in ``"reference ~ cue + (1 | choice_set)"``.
    priors : dict, str or list of str, optional
        By parameter: a PyMC distribution for its typical value, or a dict of keys such as
        ``{"typical": 0.3, "width": 1}``. A text reads ``"alpha:typical=0.3,width=1"``.
    by : str, optional
        A column. Each of its values gets a population of its own.
    method : {"bayes", "ml"}
        A posterior, or maximum likelihood with a bootstrap.
    pooling : {"partial", "complete", "none"} or dict
        Whether people are alike, the same or unrelated. In a dict by parameter, ``"all"`` is the
        default.
    correlated : bool or list of str
        The parameters whose personal values covary. With True, all of a rule's do.
    where : str or mask, optional
        The rows to fit.
    score_where : str or mask, optional
        The rows that count. The rules still learn from all.
    prior_only : bool
        Draw from the priors, for a prior predictive check.
    sampler : {"gibbs", "nuts"}, optional
        By default the package's own, or PyMC's NUTS for an edited model that needs it.
    draws : int, optional
        Of each chain. By default, `gibbs` runs until its checks pass, and `nuts` takes 1,000.
    tune, chains : int, optional
        The steps of warm-up (500), and the number of chains (4).
    target_accept : float, optional
        Of `nuts` (0.85). A higher value makes its steps smaller.
    starts, bootstrap : int, optional
        Of ``method="ml"``: the searches (10), and the resamples (200).
    cluster : str, optional
        Of ``method="ml"``: a column whose values are resampled whole.
    interval : float
        The share of the draws between the tables' `low` and `high`.
    cores : int, optional
        By default, all. The result is the same on any number.
    seed : int, optional
        One seed gives one result.
    progress : bool
        Show a progress bar. Ctrl-C then returns a fit of the finished draws. Without the bar it
        raises KeyboardInterrupt as usual, and the exception holds that fit as ``.fit``.

    Returns
    -------
    Fit
        Its tables begin with `population` and `participants`, and its draws are `posterior`.

    Raises
    ------
    InputError
        If an argument can have no effect, or an edit would make the fit's players wrong.

    See Also
    --------
    pymc_model : The same model, to look at or edit first.

    Examples
    --------
    >>> import mesa_reciprocity as mr
    >>> result = mr.fit("log.csv", "cox-responder", formulas="reference ~ cue", seed=1)
    >>> result.population
    >>> result.save("results/cox")
    """
    what = Specification(
        rules or (), game, decision, formulas, priors, by, pooling, where, score_where, correlated
    )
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
    if hasattr(type(log), "register_rv"):
        result = _fit_model(log, what, how)
    else:
        result = _fit_log(log, what, how)
    if result.diagnostics.get("interrupted") and not progress:
        raise Interrupted(result)
    return result


def _fit_log(log: Any, what: Specification, how: Method) -> Fit:
    how.check_unread()
    prepared, how = prepare(log, what, how)
    check_priors(prepared.model, what.priors, how.way)
    return _fit_of(log, estimate(prepared, how))


def _fit_of(log: Log | None, record: Record) -> Fit:
    return Fit(*record, inputs=[Path(log)] if isinstance(log, str | Path) else []).of_log(log)


def _fit_model(model: Any, what: Specification, how: Method) -> Fit:
    from ..model.edits import Edits

    usual = vars(Specification(()))
    for name, value in vars(what).items():
        if type(value) is not type(usual[name]) or value != usual[name]:
            raise InputError(f"The model already has its `{name}`. Give that to `pymc_model`.")
    if how.way == "ml":
        raise InputError("Maximum likelihood cannot follow a PyMC model. Give `fit` the log.")
    edits = Edits(model)
    return _fit_of(edits.prepared.source, estimate(edits.prepared, how, edits))


def pymc_model(
    log: Log,
    rules: RuleSpec | Sequence[RuleSpec] | None = None,
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    formulas: Sequence[str] | str = (),
    priors: PriorSpecs = None,
    by: str | None = None,
    pooling: str | Mapping[str, str] = "partial",
    correlated: bool | Sequence[str] = False,
    where: RowFilter | None = None,
    score_where: RowFilter | None = None,
) -> "pymc.Model":
    """The PyMC model that `fit` samples, to look at, edit, and then give to `fit`.

    Parameters
    ----------
    log, rules, game, decision, formulas, priors, by, pooling, correlated, where, score_where
        As for `fit`.

    Returns
    -------
    pymc.Model
        ``model[NAME]`` is the typical person's value of a parameter, and ``model["NAME.people"]``
        each participant's, in its own units. The observed variable is `action`.

    Examples
    --------
    >>> import mesa_reciprocity as mr, pymc as pm
    >>> model = mr.pymc_model("log.csv", "cox-responder")
    >>> with model:
    ...     pm.Normal("survey", model["reference"], 2, observed=35)
    >>> mr.fit(model, seed=1).population
    """
    from ..model.building import add_people, build

    what = Specification(
        rules or (), game, decision, formulas, priors, by, pooling, where, score_where, correlated
    )
    prepared, _ = prepare(log, what, Method())
    check_priors(prepared.model, priors, "nuts")
    model = build(prepared._replace(source=log))
    add_people(model, prepared)
    return model
