"""What a family's studies cover, and how wrong forecasts of them have been."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...agents.rules.lab_people import shipped
from ...environments.design.design import Design
from ...environments.games import Game, GameSpec, make_game
from ...environments.logs.replay import Replay
from .families import FAMILIES, family_of
from .families.family import Feature
from .features import Features, change_sizes, design_features, gaps, log_features

# An error grows with the size of a change, and with the distance outside the studies, up to this.
MOST_GROWTH = 2.0
# Rules work in shares of an endowment. We take the studies to span a factor of ten of it.
SPAN_OF_UNITS = np.log(10)


class Evidence:
    """The record of one family's left-out studies. An error is a standard deviation, in the
    statistic's own units, to add in quadrature to the spread between simulated experiments.

    Attributes
    ----------
    studies : DataFrame
        Each study's credit, and its number of fitted people.
    treatments : DataFrame
        Each treatment's features, its people's mean, and its forecast with its study left out.
    record : DataFrame
        For each kind of change, what it did between treatments, and the error of its forecasts.
    """

    def __init__(self, contents: Mapping[str, Any]) -> None:
        self.family = FAMILIES[contents["family"]]
        studies = pd.DataFrame(contents["studies"]).T[["people", "credit"]]
        self.studies = studies.rename_axis("study").reset_index().infer_objects()
        self.treatments = pd.DataFrame(**contents["treatments"]).fillna(np.nan).infer_objects()
        self.record = pd.DataFrame(**contents["changes"])
        self._errors = contents["errors"]
        self.folds: int = min((each["folds"] for each in self._errors.values()), default=1)
        self._changes = {(row.statistic, row.kind): row for row in self.record.itertuples()}

    def summary(self) -> pd.DataFrame:
        """For each statistic, the mean absolute error of the left-out forecasts and of a
        regression, the share of 90% intervals that `held` the people, and their mean `width`."""
        table = self.treatments
        if table.empty:
            return table
        scores = {
            "mae": (table.people - table["mean"]).abs(),
            "regression_mae": (table.people - table.regression).abs(),
            "held": table.people.between(table.low, table.high),
            "width": table.high - table.low,
        }
        groups = pd.DataFrame(scores).groupby(table.statistic, sort=False)
        return pd.concat([groups.size().rename("treatments"), groups.mean()], axis=1).reset_index()

    def features(self, design: Design) -> dict[str, float]:
        return design_features(self.family, design)

    def features_by(self, replay: Replay, groups: pd.Series) -> pd.DataFrame:
        """The mean features of the matches that have rows in each group."""
        table = log_features(self.family, replay)
        match = replay.log.groupby(["session", "participant", "match"]).ngroup()
        pairs = pd.DataFrame({"group": groups, "match": match}).drop_duplicates()
        of_match = table.groupby(match[table.index]).mean()
        return of_match.loc[pairs["match"]].groupby(pairs["group"].to_numpy()).mean()

    def changes(self, first: Features, second: Features) -> set[str]:
        """The kinds of change between two designs."""
        return {kind for kind, size in change_sizes(self.family, first, second).items() if size}

    def outside(self, features: Features) -> list[str]:
        """A sentence for each feature that lies beyond the studies."""
        sentences = []
        for feature, low, high, _ in self._beyond(features):
            value = features[feature.name]
            covered = f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
            text = f"{feature.words} is {value:.3g} here, and was {covered} in the public studies."
            if feature.words.startswith("whether"):
                answer = "yes" if value > low else "no"
                text = f"{feature.words}: {answer} here, unlike every public study."
            sentences.append(text[0].upper() + text[1:])
        return sentences

    def level_error(self, statistic: str, features: Features) -> float | None:
        """The error of `lab-people` in one design, or None if the statistic has no record."""
        if statistic not in self._errors:
            return None
        error = np.hypot(self._errors[statistic]["sd"], self._far(statistic, features))
        return float(error) * self._scale(statistic, features)

    def change_error(self, statistic: str, first: Features, second: Features) -> float | None:
        """The default rules' error in a difference, or None if a change in it has no record."""
        sizes = {k: size for k, size in change_sizes(self.family, first, second).items() if size}
        errors = self._by_kind(statistic, sizes, "sd")
        if errors is None:
            return None
        changed = [name for name in first if gaps(first[name], second[name])]
        far = [
            self._far(statistic, {name: side[name] for name in changed}) for side in (first, second)
        ]
        return float(np.linalg.norm([*errors, max(far)])) * self._scale(statistic, second)

    def error_outside(self, statistic: str, some: Features, design: Features) -> float:
        """What these features of a design add by lying beyond the studies."""
        if statistic not in self._errors:
            return 0.0
        return self._far(statistic, some) * self._scale(statistic, design)

    def cost_of_ignoring(
        self,
        statistic: str,
        kinds: Collection[str],
        features: Features,
        since: Features | None = None,
    ) -> float | None:
        """How much such changes moved real people, or None if one has no record.

        Given the design `since` which they were made, the cost follows their size.
        """
        sizes = change_sizes(self.family, since, features) if since else {}
        errors = self._by_kind(statistic, {kind: sizes.get(kind) for kind in kinds}, "ignored")
        if errors is None:
            return None
        return float(np.linalg.norm(errors)) * self._scale(statistic, features)

    def margin(self, error: float, interval: float = 0.9) -> float:
        """Half of the width that an error gives an interval."""
        return margin_of(error, self.folds, interval)

    def _by_kind(self, statistic: str, sizes: Mapping[str, Any], column: str) -> list[float] | None:
        rows = [self._changes.get((statistic, kind)) for kind in sizes]
        if statistic not in self._errors or any(row is None for row in rows):
            return None
        return [
            getattr(row, column) * (1.0 if size is None else min(size / row.size, MOST_GROWTH))
            for row, size in zip(rows, sizes.values(), strict=True)
            if row is not None
        ]

    def _beyond(self, features: Features) -> Iterator[tuple[Feature, float, float, float]]:
        """With the range of the studies, and the distance from it in multiples of that range."""
        for feature in self.family.features if len(self.treatments) else ():
            value, known = features.get(feature.name, np.nan), self.treatments[feature.name]
            low, high = known.min(), known.max()
            if apart := float(gaps(value, np.clip(value, low, high))):
                span = float(gaps(low, high))
                if feature.name in self.family.statistics.values():
                    span = max(span, SPAN_OF_UNITS)
                yield feature, low, high, apart / span if span else MOST_GROWTH

    def _far(self, statistic: str, features: Features) -> float:
        """As far outside as the studies' range is wide, one more typical miss is allowed for."""
        distance = np.linalg.norm([beyond[-1] for beyond in self._beyond(features)])
        return self._errors[statistic]["typical"] * min(float(distance), MOST_GROWTH)

    def _scale(self, statistic: str, features: Features) -> float:
        feature = self.family.statistics.get(statistic)
        return float(features[feature]) if feature else 1.0


def evidence_for(game: GameSpec, decision: str | None = None) -> Evidence | None:
    """What public studies have shown about forecasts in this game, or None if there are none.

    Parameters
    ----------
    game : str, dict or Game
    decision : str, optional
        A later decision that is of interest by itself, such as `accept`.

    Returns
    -------
    Evidence or None

    Examples
    --------
    >>> evidence_for("dilemma").record
    """
    family = family_of(game if isinstance(game, Game) else make_game(game), decision)
    return Evidence(shipped()[family.name]) if family and family.name in shipped() else None


def margin_of(error: float, folds: int, interval: float) -> float:
    return float(stdtrit(folds, (1 + interval) / 2)) * error


def regression(features: pd.DataFrame, means: pd.Series) -> Callable[[pd.DataFrame], Any]:
    """The baseline: a ridge regression of treatments' means on their features.

    Its penalty is the one that best predicts each mean from the others.
    """
    known = np.arcsinh(features.astype(float))
    centre, spread = known.mean(), known.std(ddof=0).where(lambda sd: sd > 1e-9, np.inf)

    def standard(table: pd.DataFrame) -> Any:
        return (
            ((np.arcsinh(table[features.columns].astype(float)) - centre) / spread)
            .fillna(0)
            .to_numpy()
        )

    matrix, centred = standard(features), (means - means.mean()).to_numpy()

    def solved(penalty: float) -> tuple[float, Any]:
        inverse = np.linalg.solve(matrix.T @ matrix + penalty * np.eye(len(centre)), matrix.T)
        slack = 1 - np.einsum("ij,ji->i", matrix, inverse) - 1 / (len(matrix) + 1)
        return float(
            np.mean(((centred - matrix @ inverse @ centred) / slack) ** 2)
        ), inverse @ centred

    slopes = min(map(solved, np.logspace(-2, 3, 11)), key=lambda found: found[0])[1]
    return lambda table: np.clip(means.mean() + standard(table) @ slopes, means.min(), means.max())
