"""Widening a what-if's intervals by how wrong such forecasts of people have been."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..agents.rules.lab_people import LabPeople
from ..environments.engine.dynamics import games_of
from ..inference.evidence import evidence_for
from ..inference.evidence.allowances import UNKNOWN, UNSHOWN, Allowance, Allowances
from ..inference.evidence.families import family_of
from ..inference.evidence.features import change_sizes
from .cautions import fitted_players, people_of
from .conditions import Condition
from .intervals import Measured, pairs_of
from .track_records import Tested

# Networks whose features differ by less than this differ only in a shape that no study varied.
SMALLEST_CHANGE = 0.1
_GAPS = {UNKNOWN: "on {}", UNSHOWN: "with this scenario's {} (the fit's log does not show its own)"}
SHARES = ("acceptance", "gini", "isolated", "share")
SIGNED = ("payoff", "efficiency")

# Players and statistic.
type Column = tuple[str, str]


@dataclass
class Margins:
    """Of one condition or one contrast."""

    # The half-widths that the model's error adds, where something has measured them.
    widths: dict[Column, float] = field(default_factory=dict)
    # What no evidence speaks of, each as the end of "nothing has tested these rules …".
    gaps: list[str] = field(default_factory=list)


class ModelError:
    """What public studies and a track record say of the error of a scenario's people."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        measured: Sequence[Measured],
        tested: Tested | None,
        interval: float,
    ) -> None:
        self.tested, self._interval = tested, interval
        self._conditions, self._values = conditions, [each.values for each in measured]
        # By the name of the players, what is known of their response to each kind of change.
        self.responses: dict[str, dict[str, str]] = {}
        self._allowances: dict[Any, Allowances | None] = {}
        self.evidence = [evidence_for(condition.game) for condition in conditions]
        # For each condition, those of its game at the start and after each intervention.
        self._features = [
            [evidence.features(design) for design in _phases(condition)] if evidence else []
            for condition, evidence in zip(conditions, self.evidence, strict=True)
        ]
        self._slopes: dict[int, pd.Series] = {}
        self.levels = [self._margins(number) for number in range(len(conditions))]
        self.changes = {
            (number, key): self._contrasted(number, baseline, key)
            for number, baseline, key in pairs_of(conditions)
        }

    @property
    def outside(self) -> list[str]:
        """How far the scenario lies beyond the public studies."""
        sentences: list[str] = []
        for evidence in {each.family: each for each in self.evidence if each}.values():
            table = pd.DataFrame(
                features
                for own, phases in zip(self.evidence, self._features, strict=True)
                if own and own.family is evidence.family
                for features in phases
            )
            for extreme in (table.min(), table.max()):
                sentences += evidence.outside(extreme.to_dict())
        return list(dict.fromkeys(sentences))

    def widened(self, summary: pd.DataFrame, contrasts: pd.DataFrame) -> list[pd.DataFrame]:
        """Both tables, with the error in `low` and `high`, and its size as `model_error`."""
        keys = list(self._conditions[0].values)
        numbers = {tuple(each.values.values()): n for n, each in enumerate(self._conditions)}
        levels: dict[int, pd.DataFrame] = {}
        for values, rows in summary.groupby(keys, sort=False) if keys else [((), summary)]:
            number = numbers[values]
            limits = self._limits(number, rows)
            levels[number] = _widened(rows, self.levels[number], self._slopes.get(number), limits)
        baselines = {(number, key): base for number, base, key in pairs_of(self._conditions)}
        changes = []
        for (*values, key), rows in contrasts.groupby([*keys, "key"], sort=False):
            number = numbers[tuple(values)]
            base = baselines[number, key]
            before = levels[base].set_index(["players", "statistic"]).loc[_columns(rows)]
            limits = self._limits(number, rows) - before[["high", "low"]].to_numpy()
            slopes = self._slopes.get(number, self._slopes.get(base))
            changes.append(_widened(rows, self.changes[number, key], slopes, limits))
        changes = changes or [contrasts.assign(model_error=np.nan)]
        return [pd.concat(parts).sort_index() for parts in (levels.values(), changes)]

    def _margins(self, number: int, baseline: int | None = None) -> Margins:
        """In one condition, or in its difference from another that has the same people."""
        condition, values = self._conditions[number], self._values[number].dropna(axis=1, how="all")
        present = set(values.columns.get_level_values(0))
        people = [each for each in people_of(condition) if each[0] in present]
        margins = Margins(gaps=_circumstances(condition, present))
        measures = {decision.measure for decision in condition.game.decisions}
        for group, decision, source in people:
            margins.gaps += [f"with a stated {name}" for name in getattr(source, "stated", ())]
            for statistic in values[group]:
                if statistic == decision.measure or statistic not in measures:
                    width = self._width(source, statistic, number, baseline, margins.gaps)
                    if width is not None:
                        column = group, statistic
                        margins.widths[column] = max(width, margins.widths.get(column, 0.0))
        opening = condition.game.decisions[0]
        measured = {statistic for _, statistic in margins.widths}
        if people and not measured:
            margins.gaps.insert(0, f"in the game {condition.game.name}")
        elif opening.measure not in measured and any(each[1] == opening for each in people):
            margins.gaps.append(f"in the decision {opening.name}")
        if margins.widths and baseline is None:
            self._slopes[number] = _slopes(values, _leading(margins.widths))
        if {group for group, *_ in people} >= present - {"all"}:
            for (_, statistic), width in list(margins.widths.items()):
                column = "all", statistic
                margins.widths[column] = max(width, margins.widths.get(column, 0.0))
        return margins

    def _contrasted(self, number: int, baseline: int, key: str) -> Margins:
        here, there = self.levels[number], self.levels[baseline]
        people = (
            [(group, getattr(source, "without", source)) for group, _, source in people_of(each)]
            for each in (self._conditions[number], self._conditions[baseline])
        )
        evidence, other = self.evidence[number], self.evidence[baseline]
        same_family = getattr(evidence, "family", None) is getattr(other, "family", None)
        if not (same_family and set(next(people)) == set(next(people))):
            # Other people err in their own way.
            widths = {
                column: float(np.hypot(here.widths.get(column, 0), there.widths.get(column, 0)))
                for column in here.widths | there.widths
            }
            return Margins(widths, here.gaps + there.gaps)
        margins = self._margins(number, baseline)
        margins.gaps += [gap for gap in there.gaps if gap in _CIRCUMSTANCES]
        least = SMALLEST_CHANGE if key.startswith("structure") else 0
        studied = evidence and any(
            size > least
            for pair in self._paired(number, baseline)
            for size in change_sizes(evidence.family, *pair).values()
        )
        if not (margins.gaps or studied or (self.tested and self.tested.varied(number, baseline))):
            margins.gaps.append(f"when {key} changes")
        return margins

    def _width(
        self, source: Any, statistic: str, number: int, baseline: int | None, gaps: list[str]
    ) -> float | None:
        fit = fitted_players(self._conditions[number]).get(source)
        record = self.tested.records.get(fit) if self.tested and fit else None
        widths = []
        if record and statistic in record.statistics:
            # Two conditions' errors are taken to be independent.
            widths += [record.margin(statistic, self._interval)] * (1 if baseline is None else 2)
        allowances = self._allowances_of(source, number, tested=bool(record))
        if allowances and allowances.level(statistic, self._features[number][0]):
            found: list[Any]
            if baseline is None:
                found = [allowances.level(statistic, phase) for phase in self._features[number]]
            else:
                pairs = self._paired(number, baseline)
                found = [allowances.change(statistic, *pair) for pair in pairs]
            worst: Allowance = max(found, key=lambda allowance: allowance.error)
            widths.append(allowances.evidence.margin(worst.error, self._interval))
            name = f"the fit '{fit}'" if fit else source.label
            self.responses.setdefault(name, {}).update(worst.kinds)
            gaps += [
                _GAPS[known].format(kind) for kind, known in worst.kinds.items() if known in _GAPS
            ]
        return float(np.linalg.norm(widths)) if widths else None

    def _allowances_of(self, source: Any, number: int, tested: bool) -> Allowances | None:
        if (evidence := self.evidence[number]) is None:
            return None
        if isinstance(source, LabPeople):
            return Allowances(evidence)
        if (key := (source, evidence.family)) not in self._allowances:
            from ..inference.posterior.coverage import populations_in_use

            rows = np.any([rows for _, rows in populations_in_use(source)], axis=0)
            alike = family_of(source.fit.game, source.fit.decision) is evidence.family
            self._allowances[key] = (
                Allowances.of_fit(evidence, source, rows, tested) if alike else None
            )
        return self._allowances[key]

    def _paired(self, number: int, baseline: int) -> list[tuple[Any, Any]]:
        before, after = self._features[baseline], self._features[number]
        return [(before[0], after[0]), (before[-1], after[-1])]

    def _limits(self, number: int, rows: pd.DataFrame) -> Any:
        """For each row, the lowest and highest value that its statistic can have."""
        decisions = self._conditions[number].game.decisions
        tops = dict.fromkeys(SHARES, 1) | {each.measure: each.options - 1 for each in decisions}
        values = self._values[number][_columns(rows)]
        highest = rows["statistic"].map(tops).to_numpy(float)
        unsigned = (values.min().to_numpy() >= -1e-9) & ~rows["statistic"].isin(SIGNED)
        highest = np.where(values.max().to_numpy() <= highest, highest, np.inf)
        return np.column_stack([np.where(unsigned, 0.0, -np.inf), highest])


_PROGRAMMED, _CHANGING, _EVOLVING, _OWN_CODE, _UNEQUAL, _WEIGHTED = _CIRCUMSTANCES = (
    "among programmed players",
    "through a change in mid-game",
    "under evolution",
    "under your own dynamics or agents",
    "with unequal endowments",
    "with weighted links",
)


def _circumstances(condition: Condition, present: set[str]) -> list[str]:
    """What the scenario has, and no study or forecast of a log does."""
    scenario, people = condition.scenario, {each[:2] for each in people_of(condition)}
    held = condition.design.rules
    found = {
        _PROGRAMMED: any(
            (group, each) not in people for group in present & {*held} for each in held[group]
        ),
        _CHANGING: scenario.interventions,
        _EVOLVING: scenario.evolution is not None,
        _UNEQUAL: "endowment" in condition.game.columns(),
        _WEIGHTED: condition.game.weighted,
        _OWN_CODE: scenario.dynamics or any(group.agent for group in scenario.players.values()),
    }
    return [words for words, holds in found.items() if holds]


def _phases(condition: Condition) -> Iterable[Any]:
    for game in games_of(condition.design):
        design = copy.copy(condition.design)
        design.game = game
        yield design


def _columns(rows: pd.DataFrame) -> list[Column]:
    return list(zip(rows["players"], rows["statistic"], strict=True))


def _leading(widths: Mapping[Column, float]) -> list[Column]:
    """The first statistic that has a measured error, in each group that has it."""
    first = next(iter(widths))[1]
    return [column for column in widths if column[1] == first]


def _slopes(values: pd.DataFrame, leading: list[Column]) -> pd.Series:
    """How each statistic moves with the people's leading one, from replicate to replicate."""
    lead = values[leading].mean(axis=1)
    gaps = lead - lead.mean()
    return (values - values.mean()).mul(gaps, axis=0).sum() / max((gaps**2).sum(), 1e-12)


def _widened(
    rows: pd.DataFrame, margins: Margins, slopes: pd.Series | None, limits: Any
) -> pd.DataFrame:
    """A statistic without an error of its own takes its part in that of the leading one."""
    if not margins.widths or slopes is None:
        return rows.assign(model_error=np.nan)
    columns, mean = _columns(rows), rows[["mean"]].to_numpy()
    # The distances from the mean to each end, and to the ends of the statistic's range.
    signs = np.array([-1, 1])
    chance, room = ((ends - mean) * signs for ends in (rows[["low", "high"]].to_numpy(), limits))
    widths = np.array([margins.widths.get(column, np.nan) for column in columns])

    def reach(added: Any) -> Any:
        wider = np.where(added > 0, np.hypot(chance.clip(0), added), chance)
        return np.minimum(wider, np.maximum(room, chance))

    leading = [columns.index(each) for each in _leading(margins.widths) if each in columns]
    added, slope = np.repeat(widths[:, None], 2, axis=1), slopes.reindex(columns).to_numpy()
    if leading:
        # What the leading statistic's range cuts off cannot move the others.
        gained = np.sqrt((reach(added) ** 2 - chance**2).clip(0))[leading].mean(axis=0)
        carried = np.abs(slope)[:, None] * np.where(slope[:, None] < 0, gained[::-1], gained)
        added = np.where(np.isnan(added), carried, added)
        widths = np.where(np.isnan(widths), np.abs(slope) * widths[leading].mean(), widths)
    low, high = (mean + reach(added) * signs).T
    return rows.assign(low=low, high=high, model_error=np.nan if margins.gaps else widths)
