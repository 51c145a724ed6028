"""Formulas, as in `reference ~ proposer + (1 | choice_set)`, read by the formulae library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...runtime.errors import InputError, unknown
from ..likelihood.preparing import PERSON

_MATHS = {"log": np.log, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
# A saved fit holds its formulas, and opening it must run nothing else.
FUNCTIONS = (
    *("C", "T", "S", "I", "center", "scale", "standardize", "poly", "bs"),
    *_MATHS,
    *(f"np.{name}" for name in _MATHS),
)
MAX_TERMS = 100
# Ids that are unique only within a session.
NESTED = {"participant", "partner", "group"}


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column)


def text_of(value: Any) -> str:
    return (
        f"{value:.6g}" if isinstance(value, float) and value % 1 else str(value).removesuffix(".0")
    )


class Terms:
    """The columns that some terms make: centred, and unless two-valued, scaled to an SD of 1.

    So the intercept is that of the average row, and one prior suits every coefficient.
    """

    def __init__(self, terms: Sequence[Any], frame: pd.DataFrame, weights: Floats) -> None:
        self.variables = sorted({name for term in terms for name in _columns(term)})
        self.crossed = [names for term in terms if len(names := sorted(_columns(term))) > 1]
        # Numbers that a term treats as categories.
        self.coded = {
            name
            for term in terms
            for part in term.components
            if re.match(r"[CTS]\(", str(part.name))
            for name in part.var_names
        }
        self.names: list[str] = []
        if not terms:
            return
        from formulae.environment import Environment
        from formulae.matrices import DesignMatrices
        from formulae.terms import Intercept, Model

        functions = Environment([_MATHS | {"np": SimpleNamespace(**_MATHS)}])
        patterns = frame[self.variables].drop_duplicates().reset_index(drop=True)
        for part in (part for term in terms for part in term.components):
            _check_curve(getattr(part, "call", None), len(patterns))
        with np.errstate(all="ignore"):
            self._design = DesignMatrices(Model(Intercept(), *terms), patterns, functions).common
            raw = self._raw(frame)
        self.names = list(self._design.as_dataframe().columns[1:])
        if not np.isfinite(raw).all():
            raise ValueError("a term is not finite on every row")
        self.centre = np.average(raw, axis=0, weights=weights)
        sd = np.sqrt(np.average((raw - self.centre) ** 2, axis=0, weights=weights))
        two_valued = np.array([len(np.unique(column)) == 2 for column in raw.T], dtype=bool)
        self.unit = np.where(two_valued, np.ptp(raw, axis=0), sd)
        if not self.names or np.linalg.matrix_rank(raw - self.centre) < len(self.names):
            raise ValueError("a term never varies, or repeats what the others say")

    def matrix(self, frame: pd.DataFrame) -> Floats:
        if not self.names:
            return np.empty((len(frame), 0))
        return (self._raw(frame) - self.centre) / self.unit

    def _raw(self, frame: pd.DataFrame) -> Floats:
        design = self._design.evaluate_new_data(frame[self.variables].reset_index(drop=True))
        return np.asarray(design.design_matrix, dtype=float)[:, 1:]


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """An intercept, or the slope of one column of `terms`, for each level of a factor."""

    factor: tuple[str, ...]
    terms: Terms | None = None
    column: int = 0

    @property
    def name(self) -> str:
        nested = not NESTED.isdisjoint(self.factor)
        shown = [column for column in self.factor if not (nested and column == "session")]
        return f"{self.terms.names[self.column] if self.terms else 1}|{':'.join(shown)}"

    @property
    def personal(self) -> bool:
        return "participant" in self.factor

    @property
    def is_own_level(self) -> bool:
        """Whether it is each participant's intercept."""
        return self.terms is None and list(self.factor) == PERSON

    @property
    def variables(self) -> list[str]:
        return [*self.factor, *(self.terms.variables if self.terms else ())]

    def loading(self, frame: pd.DataFrame) -> Floats:
        return self.terms.matrix(frame)[:, self.column] if self.terms else np.ones(len(frame))


@dataclass(frozen=True, eq=False)
class Formula:
    """A right-hand side. Each participant's intercept, if there is one, is the last group term."""

    common: Terms
    groups: tuple[GroupTerm, ...]

    @property
    def variables(self) -> list[str]:
        names = [
            *self.common.variables,
            *(name for group in self.groups for name in group.variables),
        ]
        return list(dict.fromkeys(names))


def split_formula(formula: str) -> tuple[str, str]:
    target, tilde, right = map(str.strip, formula.partition("~"))
    if not (target and tilde and right):
        raise InputError(
            f"Cannot read the formula '{formula}'. Write PARAMETER ~ TERMS, as in "
            "'reference ~ proposer + (1 | choice_set)'."
        )
    return target, right


def columns_in(right: str) -> set[str]:
    return set() if right == "1" else _columns(_describe(right))


def make_formula(right: str | None, frame: pd.DataFrame, weights: Floats, own: bool) -> Formula:
    """With `own`, each participant has an intercept, unless the formula is just `1`."""
    common, slopes, groups = [], {}, []  # type: ignore[var-annotated]
    if right not in (None, "1"):
        description = _describe(right)
        common = [term for term in description.common_terms if term.var_names]
        if len(common) == len(description.common_terms):
            raise InputError(f"The formula '~ {right}' needs its intercept. Drop the 0 or −1.")
        for term in description.group_terms:
            names = [component.name for component in term.factor.components]
            for name in set(names) - set(frame):
                raise unknown("column", name, frame.columns, f"after | in '~ {right}'")
            factor = tuple(dict.fromkeys(["session"] * bool(NESTED & set(names)) + names))
            if term.expr.var_names:
                slopes.setdefault(factor, []).append(term.expr)
            else:
                groups.append(GroupTerm(factor))
    try:
        for factor, expressions in slopes.items():
            terms = Terms(expressions, frame, weights)
            groups += [GroupTerm(factor, terms, column) for column in range(len(terms.names))]
        fixed = Terms(common, frame, weights)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(
            f"Cannot use the formula '~ {right}': {error}. Change that term."
        ) from None
    if own and right != "1" and not any(list(group.factor) == PERSON for group in groups):
        groups.append(GroupTerm(tuple(PERSON)))
    return Formula(fixed, tuple(sorted(groups, key=lambda group: group.is_own_level)))


def _check_curve(call: Any, patterns: int) -> None:
    """Refuse a spline or polynomial with more terms than values, before it is built."""
    arguments = [*getattr(call, "args", ()), *getattr(call, "kwargs", {}).values()]
    for argument in arguments:
        _check_curve(argument, patterns)
    if getattr(call, "callee", "") not in ("bs", "poly"):
        return
    for size in (
        *call.args[1:],
        *(call.kwargs[keyword] for keyword in {"df", "degree"} & {*call.kwargs}),
    ):
        number = getattr(size, "value", np.inf)
        if not isinstance(number, int | float | None) or (number or 0) > min(patterns, MAX_TERMS):
            raise ValueError(f"{call.callee} takes a plain number up to {min(patterns, MAX_TERMS)}")


def _columns(part: Any) -> set[str]:
    # The library lists a literal as a variable without a name.
    return part.var_names - {""}


def _describe(right: Any) -> Any:
    from formulae import model_description

    for name in re.findall(r"([\w.]+)\s*\(", right):
        if name not in FUNCTIONS:
            raise unknown("function", name, FUNCTIONS, f"in the formula '~ {right}'")
    try:
        return model_description(right)
    # The library's scanner, parser and resolver each have their own class of error.
    except Exception as error:
        raise InputError(
            f"Cannot read the formula '~ {right}' ({error}). Join terms with +, write group "
            "effects as (1 | session), and put `backticks` around unusual column names."
        ) from None
