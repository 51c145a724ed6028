"""A fit's model: its rules, what is estimated, and how that varies over people and rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...agents.parameters import Discrete, Real
from ...agents.rule import Rule
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, check_known, unknown
from ..likelihood.arrays import Cells, distinct
from ..likelihood.preparing import PERSON, check_numbers
from ..likelihood.scorer import Scorer, scored_moves
from .correlations import Block, find_blocks, joint_prior
from .formulas import NESTED, Formula, columns_in, make_formula, split_formula, text_of
from .predictors import Predictor, Sample, Shares, Variables
from .priors import as_table, described, real_prior, share_prior

POOLINGS = ("partial", "complete", "none")
MAX_COMPONENTS = 500


@dataclass(frozen=True, eq=False)
class Component:
    """A rule with one value of each discrete parameter. A participant follows one component."""

    rule: int
    scorer: Scorer
    # The option that it takes in each of the shares that it falls under, by their key.
    options: Mapping[str, int]


@dataclass(frozen=True)
class Estimated:
    """A parameter that is estimated, and the rules that it belongs to."""

    name: str
    rules: tuple[int, ...]


class Hierarchy:
    """`chosen` marks the rows to score, of which those that are answered and complete count.

    `settings` are a fit's. It reads `formulas`, `formula_version`, `priors`, `by`, `pooling`,
    `correlated` and `method`.
    """

    def __init__(
        self, replay: Replay, rules: Sequence[Rule], chosen: Any, settings: Mapping[str, Any]
    ) -> None:
        formulas, priors, pooling = (settings[name] for name in ("formulas", "priors", "pooling"))
        self.replay, self.rules, self.chosen, self.by = replay, list(rules), chosen, settings["by"]
        self.labels = [rule.label for rule in rules]
        self._formula_version = settings["formula_version"]
        if twice := [label for label in self.labels if self.labels.count(label) > 1]:
            raise InputError(f"The rule {twice[0]} is named twice. Name it once.")
        written = dict(map(split_formula, formulas))
        if len(written) < len(formulas):
            raise InputError("A parameter has two formulas. Join their terms with +.")
        each = {} if isinstance(pooling, str) else dict(pooling)
        usual = pooling if isinstance(pooling, str) else each.pop("all", "partial")
        check_known("pooling", {usual, *each.values()}, POOLINGS)
        self.estimated = self._estimated({*written, *priors, *each})
        self.components = list(self._components())
        chooses = np.all([component.scorer.chooses for component in self.components], axis=0)
        self.answered = ~np.isnan(scored_moves(replay)) & chooses
        self.scored = self.answered & chosen
        if not self.scored.any():
            raise InputError("No row is left to score. Check the actions and --score-where.")
        self.covariates = sorted(
            {column for right in written.values() for column in columns_in(right)}
        )
        self.sample = self._sample()
        self.predictors: dict[str, Predictor] = {}
        self.shares: dict[str, Shares] = {}
        rights, changes, poolings = map(self._by_key, (written, priors, each))
        for key in self.estimated:
            # With one fit for each person, they share nothing, not even the lapse.
            name, owners = self.estimated[key].name, self.estimated[key].rules
            declared = rules[owners[0]].parameters()[name] if owners else None
            shared = name == "lapse" or getattr(declared, "shared", False)
            shared = shared and settings["method"] != "ml"
            pooling = poolings.get(key, "complete" if shared else usual)
            # Even a shared parameter's effects differ between people, unless the user says not.
            slopes = poolings.get(key, usual) != "complete"
            self._add(key, rights.get(key), changes.get(key, {}), pooling, slopes)
        self.blocks = self._blocks(settings["correlated"])
        # The parameters whose typical values have one joint prior.
        self.joined, self.prior_correlation = joint_prior(self.predictors, self.find)
        for component in self.components:
            typical = {
                name: Cells(np.array([self.predictors[key].prior.typical]), self.sample.person)
                for name, key in self.keys(component.rule).items()
                if name in component.scorer.varied
            }
            component.scorer.check(typical)

    def keys(self, rule: int) -> dict[str, str]:
        """A rule's estimated parameters, with their keys."""
        return {
            parameter.name: key
            for key, parameter in self.estimated.items()
            if rule in parameter.rules
        }

    def find(self, target: str) -> list[str]:
        """The keys that `parameter` or `rule.parameter` stands for."""
        names = {key: self._names(parameter) for key, parameter in self.estimated.items()}
        if found := [key for key in names if target in names[key]]:
            return found
        owner, _, name = target.rpartition(".")
        for rule in self.rules:
            if name in rule.parameters() and owner in ("", rule.name, rule.label):
                raise InputError(
                    f"{name} of {rule.label} is held at {getattr(rule, name):g}, not fitted. "
                    f"Free it with {rule.name}:{name}=fit."
                )
        valid = {
            value for each in names.values() for value in each if ("." in value) == bool(owner)
        }
        raise unknown("fitted parameter", target, valid)

    def owner(self, key: str) -> str:
        """The `rule` of a key's rows in the tables."""
        rules = self.estimated[key].rules
        return self.labels[rules[0]] if len(rules) == 1 else "all"

    def cells(self, variables: Variables) -> dict[str, Cells]:
        return {key: predictor.values(variables) for key, predictor in self.predictors.items()}

    def parameters(self, component: Component, cells: Mapping[str, Any]) -> tuple[Any, Any]:
        """From what is held by key, a component's parameters by name, and its lapse or None."""
        keys = self.keys(component.rule)
        lapse = cells[keys["lapse"]] if "lapse" in keys else None
        return {name: cells[keys[name]] for name in component.scorer.varied}, lapse

    def log_weights(self, variables: Variables, people: Any = slice(None)) -> Any:
        """Components × participants, after any draws: the log of each one's prior probability."""
        total: Any = 0.0
        for key, shares in self.shares.items():
            option = np.array([component.options.get(key, -1) for component in self.components])
            logs = shares.log_weights(variables, people)[..., np.maximum(option, 0), :]
            total = total + (logs if (option >= 0).all() else logs * (option >= 0)[:, None])
        return total

    @cached_property
    def linear(self) -> list[Predictor]:
        """Every linear predictor: the parameters', then those that shift shares."""
        shifts = (shift for shares in self.shares.values() for shift in shares.shifts)
        return [*self.predictors.values(), *shifts]

    @cached_property
    def axes(self) -> dict[str, dict[str, list[str]]]:
        """Each variable's dimensions, with their labels."""
        population = {"population": self.populations}
        axes = {
            shares.name: population | {f"{shares.name}_of": shares.options}
            for shares in self.shares.values()
        }
        for predictor in self.linear:
            if predictor.intercept:
                axes[predictor.intercept] = population
            if predictor.slopes:
                terms = {f"{predictor.slopes}_of": predictor.formula.common.names}
                axes[predictor.slopes] = population | terms
            for group in predictor.groups:
                labels = [":".join(key) for key in group.keys]
                if self.by and not group.term.personal:
                    within = zip(group.population, labels, strict=True)
                    labels = [f"{self.populations[number]}:{name}" for number, name in within]
                axes[group.sd] = population
                axes[group.effect] = {
                    "participant" if group.of_people else f"{group.effect}_of": labels
                }
        for block in self.blocks:
            both = {f"{block.name}_{side}": block.labels for side in ("of", "with")}
            axes[block.cholesky] = population | both
        return axes

    @property
    def unpooled(self) -> list[str]:
        """The parameters that have no population, so that no new person can be drawn."""
        return [key for key, predictor in self.predictors.items() if not predictor.pooled]

    @property
    def n_parameters(self) -> int:
        """How many numbers describe the populations."""
        sizes = {name: np.prod([*map(len, axis.values())]) for name, axis in self.axes.items()}
        effects = sum(sizes[group.effect] for line in self.linear for group in line.groups)
        implied = len(self.shares) + sum(len(each.groups) ** 2 - each.pairs for each in self.blocks)
        return int(sum(sizes.values()) - effects - implied * len(self.populations))

    def priors(self) -> dict[str, dict[str, Any]]:
        parts: dict[str, Any] = self.predictors | self.shares
        return {key: as_table(parts[key].prior) for key in self.estimated}

    def _blocks(self, correlated: bool | Sequence[str]) -> list[Block]:
        named = [] if isinstance(correlated, bool) else correlated
        asked = [key for name in named for key in self.find(name)]
        by_rule: dict[str, list[Predictor]] = {}
        for key, predictor in self.predictors.items():
            owner = f"{self.owner(key)}.".replace("/", "÷") if len(self.rules) > 1 else ""
            by_rule.setdefault(owner, []).append(predictor)
        blocks = find_blocks(by_rule, [*self.predictors] if correlated is True else asked)
        keys = [{group.key for group in block.groups} for block in blocks]
        across = {key for together in keys if len(together) > 1 for key in together}
        if correlated and not (across and across >= {*asked}):
            raise InputError(
                "--correlated needs two or more parameters of one rule, of which each person has "
                "their own values under partial pooling. Name such parameters, or leave it out."
            )
        return blocks

    def _names(self, estimated: Estimated) -> set[str]:
        owners = (
            [self.rules[number] for number in estimated.rules] if len(estimated.rules) == 1 else []
        )
        return {
            estimated.name,
            *(f"{o}.{estimated.name}" for rule in owners for o in (rule.name, rule.label)),
        }

    def _by_key(self, given: Mapping[str, Any]) -> dict[str, Any]:
        # What names a rule outranks what names only the parameter.
        targets = sorted(given, key=lambda target: "." in target)
        return {key: given[target] for target in targets for key in self.find(target)}

    def _estimated(self, targets: Collection[str]) -> dict[str, Estimated]:
        mixed = len(self.rules) > 1
        estimated = {"share": Estimated("share", ())} if mixed else {}
        sharing = []
        for number, rule in enumerate(self.rules):
            check_numbers(rule)
            # Fits of the first version were stored with these too.
            stored = rule.redundant if self._formula_version == 1 else ()
            for name in [*rule.free_parameters(), *{*stored} - {*rule.given, *rule.freed}]:
                singled_out = any(f"{name}.lapse" in targets for name in (rule.name, rule.label))
                if name == "lapse" and not (mixed and singled_out):
                    sharing.append(number)
                else:
                    key = f"{rule.label}.{name}" if mixed else name
                    estimated[key] = Estimated(name, (number,))
        return estimated | ({"lapse": Estimated("lapse", tuple(sharing))} if sharing else {})

    def _components(self) -> Iterator[Component]:
        for number, rule in enumerate(self.rules):
            keys = self.keys(number)
            declared: Any = rule.parameters()
            grids = {
                n: list(declared[n].fit_over) for n in keys if isinstance(declared[n], Discrete)
            }
            if not 0 < np.prod([len(grid) for grid in grids.values()]) <= MAX_COMPONENTS:
                raise InputError(
                    f"A fit sums over the values in `fit_over` of {', '.join(grids)} of "
                    f"{rule.name}. Give 1 to {MAX_COMPONENTS} combinations, or hold some fixed."
                )
            varied = [name for name in keys if name not in grids and name != "lapse"]
            for chosen in product(*(range(len(grid)) for grid in grids.values())):
                options = dict(zip(grids, chosen, strict=True))
                values = {name: float(grids[name][option]) for name, option in options.items()}
                scorer = Scorer(self.replay, rule.with_values(**values), varied)
                under = {keys[name]: option for name, option in options.items()} | {"share": number}
                yield Component(number, scorer, under)

    def _sample(self) -> Sample:
        log = self.replay.log
        names = [*self.covariates, *filter(None, [self.by])]
        frame = log.assign(**self.replay.covariates(names))
        stimuli = {
            stimulus.name: stimulus
            for stimulus in self.replay.decision.stimuli
            if stimulus.is_category
        }
        for name in names:
            if name in stimuli and name not in frame:
                columns = " and ".join(f"`{field}`" for field in stimuli[name].fields)
                raise InputError(f"`{name}` comes from the columns {columns}. Add them.")
            if name not in frame:
                raise unknown("column", name, frame.columns)
            if name in ("action", "intended"):
                raise InputError(f"`{name}` is what the fit explains. Use another column.")
        frame = frame[list(dict.fromkeys([*PERSON, *names]))].copy()
        person = distinct(*(log[name] for name in PERSON))[1]
        for name in names:
            frame[name] = _complete(frame[name], person, self.scored)
        first = np.unique(person, return_index=True)[1]
        population, self.populations = np.zeros(len(first), dtype=np.intp), ["all"]
        self.people = frame[PERSON].iloc[first].reset_index(drop=True)
        if self.by:
            _check_by(self.by, frame)
            population, values = pd.factorize(frame[self.by].iloc[first], sort=True)
            self.populations = list(map(text_of, values.tolist()))
            if self.by not in PERSON:
                self.people[self.by] = np.array(self.populations)[population]
        sample = Sample(frame, person, population)
        if self.by and sample.varies_within(self.by):
            raise InputError(
                f"--by {self.by} makes a population of each value, but some participants have "
                f"several. If they are the same people, use a formula, such as 'PARAMETER ~ "
                f"{self.by}'. If ids restart, read the log with --column session={self.by}."
            )
        return sample

    def _add(
        self, key: str, right: str | None, changes: Mapping[str, Any], pooling: str, slopes: bool
    ) -> None:
        name, rules = self.estimated[key].name, self.estimated[key].rules
        parameter: Any = self.rules[rules[0]].as_fitted(name) if rules else None
        real = isinstance(parameter, Real)
        pooling, slopes = (pooling, slopes) if real else ("complete", False)
        frame, weights = self.sample.frame, self.sample.weights
        formula = make_formula(right, frame, weights, pooling, slopes, self._formula_version)
        if real:
            prior = described(name, real_prior(name, parameter, changes, self.replay))
            pooled = pooling != "none" or not any(group.is_own_level for group in formula.groups)
            if not pooled and "typical" in prior.distributions:
                raise InputError(
                    f"Without pooling, {key} has no typical value for a distribution to describe. "
                    "Give its prior as `typical` and `width`."
                )
            self.predictors[key] = Predictor(key, formula, prior, self.sample, pooled)
            return
        self._check_between(name, formula)
        options = [text_of(float(value)) for value in parameter.fit_over] if rules else self.labels
        shares = described(name, share_prior(name, changes))
        self.shares[key] = Shares(key, options, formula, shares, self.sample)

    def _check_between(self, name: str, formula: Formula) -> None:
        within = [variable for variable in formula.variables if self.sample.varies_within(variable)]
        if within or any(term.personal for term in formula.groups):
            raise InputError(
                f"Each participant keeps one {'rule' if name == 'share' else name} throughout, so "
                f"the formula of {name} can only compare participants. Drop "
                f"`{within[0] if within else 'participant'}`."
            )


def _check_by(by: str, frame: pd.DataFrame) -> None:
    if by in ("rule", "parameter", "level", "baseline", "mean", "low", "high"):
        raise InputError(f"The fit's tables have a column `{by}` of their own. Rename yours.")
    if by in NESTED and frame.groupby(by)["session"].nunique().max() > 1:
        raise InputError(
            f"--by {by} would join different people, since its ids repeat across sessions. Use a "
            "column whose values are unique."
        )


def _complete(column: pd.Series, person: Any, scored: Any) -> pd.Series:
    """A covariate with the gaps on unscored rows filled from nearby, since rules learn there."""
    if (gaps := column.isna() & scored).any():
        raise InputError(
            f"`{column.name}` is empty on {gaps.sum():,} scored rows. Fill it in, or leave them "
            f"out with --score-where '{column.name}.notna()'."
        )
    column = column.groupby(person).ffill().groupby(person).bfill().ffill().bfill()
    column = column.infer_objects()
    return column.astype("str") if column.dtype == object else column
