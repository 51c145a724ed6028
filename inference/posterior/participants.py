"""What a fit says about each participant."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...agents.assignment import Floats, Indices
from ...runtime.errors import InputError
from ..likelihood.arrays import distinct
from ..likelihood.preparing import PERSON
from ..likelihood.scorer import scored_moves
from ..model.formulas import is_numeric
from ..model.hierarchy import Hierarchy
from ..model.marginal import Likelihood, batches, count_draws
from ..model.predictors import Predictor, Variables, level_keys
from .population import prefix_of, tails

# A participant's table lists their value in each condition, if there are no more than this.
MAX_LEVELS = 24


class People:
    """The participants under some draws, given their rows in `mask`."""

    def __init__(self, model: Hierarchy, variables: Variables, mask: Any) -> None:
        self.model, self.variables, self.mask = model, variables, mask
        self.shape = count_draws(variables), len(model.people)

    @cached_property
    def membership(self) -> Any:
        """Draws × components × participants: the probability of following each."""
        model = self.model
        shape = self.shape[0], len(model.components), self.shape[1]
        if not model.shares:
            return np.broadcast_to(1.0, shape)
        joint = Likelihood(model, self.mask).joint if self.mask.any() else model.log_weights
        membership = np.empty(shape, dtype=np.float32)
        for span, some in batches(model, self.variables):
            membership[span] = softmax(joint(some), axis=-2)
        return membership

    def following(self, rules: Any, key: str | None = None, option: int | None = None) -> Floats:
        """The probability of one of these rules, with that option of the shares `key`."""
        chosen = [
            component.rule in rules and (key is None or component.options[key] == option)
            for component in self.model.components
        ]
        return np.minimum(self.membership[:, chosen].sum(axis=1, dtype=float), 1.0)

    def values(self, key: str, rng: np.random.Generator) -> Floats:
        """Each participant's value, were they to follow its rule. A discrete one is sampled."""
        if predictor := self.model.predictors.get(key):
            return predictor.prior.value(predictor.by_person(self.variables))
        options, rules = self.model.shares[key].options, self.model.estimated[key].rules
        weights = np.stack(
            [self.following(rules, key, option) for option in range(len(options))], axis=1
        )
        return np.array(options, dtype=float)[sample_among(weights + 1e-40, rng)]

    def rows(self) -> Iterator[tuple[tuple[str, str, str], Floats, Floats | None]]:
        """The table's rule, parameter and level, with the draws and their weights."""
        model = self.model
        for key, estimated in model.estimated.items():
            if not estimated.rules:
                for number, label in enumerate(model.labels):
                    yield (label, "membership", ""), self.following([number]), None
                continue
            named = model.owner(key), estimated.name
            weights = self.following(estimated.rules) if len(model.rules) > 1 else None
            if key in model.shares:
                for option, level in enumerate(model.shares[key].options):
                    chance = self.following(estimated.rules, key, option)
                    given = chance if weights is None else chance / np.maximum(weights, 1e-300)
                    yield (*named, level), given, weights
                continue
            predictor = model.predictors[key]
            linear = predictor.linear(self.variables)
            for level, averaging, present in _conditions(model, predictor):
                values = np.full(self.shape, np.nan)
                values[:, present] = predictor.prior.value(linear @ averaging)
                yield (*named, level), values, weights


def sample_among(weights: Floats, rng: np.random.Generator) -> Indices:
    """An index into the second of three axes, in proportion to the weights."""
    cumulative = np.cumsum(weights, axis=1, dtype=float)
    point = rng.random(cumulative[:, -1].shape) * cumulative[:, -1]
    return (cumulative[:, :-1] <= point[:, None]).sum(axis=1)


def participant_table(
    drawn: People, estimated: People | None, interval: float = 0.9
) -> pd.DataFrame:
    """`estimated` holds a point estimate, which then stands in place of the mean."""
    people = drawn.model.people.assign(never_varies=never_varies(drawn.model))
    points = estimated.rows() if estimated else None
    tables = []
    for (rule, parameter, level), values, weights in drawn.rows():
        # Where a rule is ruled out in every draw, its draws count alike.
        weights = None if weights is None else weights + 1e-30
        method: Any = "linear" if weights is None else "inverted_cdf"
        low, high = np.quantile(values, tails(interval), axis=0, weights=weights, method=method)
        mean = next(points)[1][0] if points else np.average(values, axis=0, weights=weights)
        named = people.assign(rule=rule, parameter=parameter, level=level)
        tables.append(named.assign(mean=mean, low=low, high=high).dropna(subset="mean"))
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    return table[[*table.columns.drop("never_varies"), "never_varies"]]


def never_varies(model: Hierarchy) -> Any:
    """Whether each participant made the same choice on all of several scored rows."""
    moves = pd.Series(np.where(model.scored, scored_moves(model.replay), np.nan))
    each = moves.groupby(model.sample.person)
    return ((each.nunique() == 1) & (each.count() > 1)).to_numpy()


def _conditions(model: Hierarchy, predictor: Predictor) -> Iterator[tuple[str, Any, Indices]]:
    """Overall and by within-person condition: a matrix that averages cells, and for whom."""
    sample = predictor.sample
    yield "", predictor.averaging(sample.person), np.arange(len(sample.population))
    names = [
        name
        for name in predictor.formula.variables
        if sample.varies_within(name)
        and (not is_numeric(sample.frame[name]) or sample.frame[name].nunique() == 2)
    ]
    if not names:
        return
    first, condition = distinct(*(sample.frame[name].to_numpy() for name in names))
    if len(first) > MAX_LEVELS:
        return
    keys = level_keys(sample.frame.iloc[first], names)
    for number in sorted(range(len(keys)), key=keys.__getitem__):
        rows = condition == number
        present, index = np.unique(sample.person[rows], return_inverse=True)
        parts = zip(names, keys[number], strict=True)
        level = ", ".join(prefix_of(model, name) + part for name, part in parts)
        yield level, predictor.averaging(index, rows), present


def aligned_scores(people: pd.DataFrame, scores: Any) -> Floats:
    if isinstance(scores, Mapping | pd.Series):
        series = pd.Series(scores, name="score")
        scores = series.rename_axis(PERSON[-series.index.nlevels :]).reset_index()
    if not isinstance(scores, pd.DataFrame):
        if np.shape(scores) != (len(people),):
            raise InputError(f"Give {len(people)} scores, one for each row of `people`.")
        return np.asarray(scores, dtype=float)
    ids = [name for name in PERSON if name in scores]
    numbers = scores.drop(columns=ids)
    if "participant" not in ids or numbers.shape[1] != 1 or scores.duplicated(ids).any():
        raise InputError("Give one score per participant, beside the column `participant`.")
    if people.duplicated(ids).any():
        raise InputError("Participants' ids repeat across sessions. Give `session` too.")
    table = scores[ids].astype("str").assign(score=numbers.iloc[:, 0].astype(float))
    return people[PERSON].merge(table, "left", on=ids)["score"].to_numpy()


def weighted_correlation(first: Floats, second: Floats, weights: Floats) -> Floats:
    """Pearson's r along the last axis."""
    weights = weights + 1e-30
    first, second = (
        array - np.average(array, axis=-1, weights=weights, keepdims=True)
        for array in np.broadcast_arrays(first, second)
    )
    variances = (weights * first**2).sum(-1) * (weights * second**2).sum(-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (weights * (first * second)).sum(-1) / np.sqrt(variances)
