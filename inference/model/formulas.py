"""Formulas, as in `reference ~ proposer + (1 | choice_set)`, read by the formulae library."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...environments.logs.cells import stray_text
from ...runtime.errors import InputError, unknown
from ..likelihood.arrays import distinct
from ..likelihood.preparing import PERSON

if TYPE_CHECKING:
    from .syntax import Bracket, Description

# A stored fit keeps the meaning of its version. In version 1, `scale` and its like saw each
# distinct value once, every slope was centred and independent, and none was added by default.
FORMULA_VERSION = 2
_MATHS = {"log": np.log, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
# A saved fit holds its formulas, and opening it must run nothing else.
FUNCTIONS = (
    *("C", "T", "S", "I", "center", "scale", "standardize", "poly", "bs"),
    *_MATHS,
    *(f"np.{name}" for name in _MATHS),
)
MAX_TERMS = 100
# With more default slopes than this, a study has too few people to tell how they correlate.
MAX_CORRELATED = 4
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

    So the intercept is that of the average row, and one prior suits every coefficient. Without
    `intercept`, a category has a column for every level. Without `centred`, 0 stays where it is.
    """

    def __init__(
        self,
        terms: Sequence[Any],
        frame: pd.DataFrame,
        weights: Floats,
        version: int = FORMULA_VERSION,
        intercept: bool = True,
        centred: bool = True,
    ) -> None:
        self.variables = sorted({name for term in terms for name in columns_of(term)})
        self.crossed = [names for term in terms if len(names := sorted(columns_of(term))) > 1]
        # The library's components, such as `age` and `I(age > 50)`, by name.
        self.parts = {part.name: part for term in terms for part in term.components}
        # Numbers that a term treats as categories.
        self.coded = {
            name
            for part in self.parts.values()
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
        rows = frame[self.variables].reset_index(drop=True)
        patterns = rows.drop_duplicates().reset_index(drop=True)
        for part in self.parts.values():
            _check_curve(getattr(part, "call", None), len(patterns))
        model, self._first = Model(*[Intercept()] * intercept, *terms), int(intercept)
        with np.errstate(all="ignore"):
            self._design = DesignMatrices(
                model, rows if version > 1 else patterns, functions
            ).common
            raw = self._raw(frame)
        self.names = list(self._design.as_dataframe().columns[self._first :])
        if not np.isfinite(raw).all():
            raise ValueError("a term is not finite on every row")
        self.centre = np.average(raw, axis=0, weights=weights) * centred
        size = np.sqrt(np.average((raw - self.centre) ** 2, axis=0, weights=weights))
        two_valued = np.array([len(np.unique(column)) == 2 for column in raw.T], dtype=bool)
        step = np.ptp(raw, axis=0) if centred else np.abs(raw).max(axis=0)
        self.unit = np.where(two_valued, step, size)
        apart = raw - raw.mean(axis=0) * intercept
        if not self.names or np.linalg.matrix_rank(apart) < len(self.names):
            raise ValueError("a term never varies, or repeats what the others say")

    def matrix(self, frame: pd.DataFrame) -> Floats:
        if not self.names:
            return np.empty((len(frame), 0))
        return (self._raw(frame) - self.centre) / self.unit

    def _raw(self, frame: pd.DataFrame) -> Floats:
        design = self._design.evaluate_new_data(frame[self.variables].reset_index(drop=True))
        return np.asarray(design.design_matrix, dtype=float)[:, self._first :]


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """An intercept, or the slope of one column of `terms`, for each level of a factor."""

    factor: tuple[str, ...]
    terms: Terms | None = None
    column: int = 0
    # Terms of one formula that have the same block are correlated. With None, it stands alone.
    block: int | None = None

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
    # The personal slopes that were added by default, as they would be written.
    added: str = ""

    @property
    def correlated(self) -> list[tuple[GroupTerm, ...]]:
        """The sets of two or more group terms whose effects covary. Each set has one factor."""
        blocks: dict[int, list[GroupTerm]] = {}
        for group in self.groups:
            if group.block is not None:
                blocks.setdefault(group.block, []).append(group)
        return [tuple(block) for block in blocks.values() if len(block) > 1]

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
    if right == "1":
        return set()
    _, common, brackets = _describe(right, strict=False)
    terms = [*common, *(term for bracket in brackets for term in bracket.terms)]
    factors = (component for bracket in brackets for component in bracket.factor)
    return {*factors}.union(*map(columns_of, terms))


def columns_of(part: Any) -> set[str]:
    """Those that one of the library's terms or components reads."""
    # It lists a literal as a variable without a name.
    return part.var_names - {""}


def make_formula(
    right: str | None,
    frame: pd.DataFrame,
    weights: Floats,
    pooling: str = "complete",
    slopes: bool = False,
    version: int = FORMULA_VERSION,
) -> Formula:
    """A right-hand side, with the personal terms that it gets by default.

    Unless `pooling` is complete or the formula is just `1`, each participant has an intercept.
    With `slopes`, they have a slope for whatever varies within them, unless the formula has a
    personal term of its own.
    """
    if right in (None, "1"):
        own = (GroupTerm(tuple(PERSON)),) if right is None and pooling != "complete" else ()
        return Formula(Terms([], frame, weights), own)
    intercept, common, brackets = _describe(str(right), strict=version > 1)
    if not intercept:
        raise InputError(f"The formula '~ {right}' needs its intercept. Drop the 0 or −1.")
    parts = {part.name for term in common for part in term.components}
    for name in sorted(parts.intersection(frame.select_dtypes("str"))):
        if version > 1 and frame[name].nunique() > 5 and (stray := stray_text(frame[name])):
            raise InputError(
                f"'{name}' holds numbers, but also '{stray}', so each number would be a level. "
                f"Correct it, or import with --missing '{stray}'. For levels, write C({name})."
            )
    brackets = [
        bracket._replace(factor=_grouping(bracket.factor, frame, version)) for bracket in brackets
    ]
    try:
        fixed, added = Terms(common, frame, weights, version), ""
        if version == 1:
            groups = list(_first_version(brackets, frame, weights))
        else:
            groups = _group_terms(brackets, frame, weights)
            if slopes and not any(group.personal for group in groups):
                default, added = _default_slopes(common, frame, weights)
                groups += default
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(
            f"Cannot use the formula '~ {right}': {error}. Change that term."
        ) from None
    if pooling != "complete" and not any(list(group.factor) == PERSON for group in groups):
        groups.append(GroupTerm(tuple(PERSON)))
    if pooling == "none":
        # An intercept that comes from no population can covary with nothing.
        groups = [replace(group, block=None) if group.is_own_level else group for group in groups]
    return Formula(fixed, tuple(sorted(groups, key=lambda group: group.is_own_level)), added)


def _grouping(names: Sequence[str], frame: pd.DataFrame, version: int) -> tuple[str, ...]:
    """A factor's columns. One whose levels are the participants, however written, is `PERSON`."""
    factor = tuple(dict.fromkeys(["session"] * bool(NESTED & set(names)) + list(names)))
    counts = {_levels(frame, columns) for columns in (factor, PERSON, [*factor, *PERSON])}
    return tuple(PERSON) if version > 1 and len(counts) == 1 else factor


def _levels(frame: pd.DataFrame, columns: Sequence[str]) -> int:
    return len(distinct(*(frame[name].to_numpy() for name in columns))[0])


def _group_terms(
    brackets: Sequence["Bracket"], frame: pd.DataFrame, weights: Floats
) -> list[GroupTerm]:
    """As in lme4. A factor has one intercept, with which all slopes written beside it covary."""
    factors = list(dict.fromkeys(bracket.factor for bracket in brackets if bracket.intercept))
    groups = [GroupTerm(factor, block=block) for block, factor in enumerate(factors)]
    for number, (factor, intercept, written, correlated) in enumerate(brackets, len(factors)):
        # Where a slope covaries with an intercept, centring it leaves the model as it is.
        terms = Terms(
            written, frame, weights, intercept=intercept, centred=intercept and correlated
        )
        block = (factors.index(factor) if intercept else number) if correlated else None
        groups += [GroupTerm(factor, terms, column, block) for column in range(len(terms.names))]
    names = [group.name for group in groups]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"it has ({repeated[0]}) twice")
    return groups


def _first_version(
    brackets: Sequence["Bracket"], frame: pd.DataFrame, weights: Floats
) -> Iterator[GroupTerm]:
    slopes: dict[tuple[str, ...], list[Any]] = {}
    for bracket in brackets:
        slopes.setdefault(bracket.factor, []).extend(bracket.terms)
    yield from map(GroupTerm, dict.fromkeys(each.factor for each in brackets if each.intercept))
    for factor, written in slopes.items():
        terms = Terms(written, frame, weights, version=1)
        yield from (GroupTerm(factor, terms, column) for column in range(len(terms.names)))


def _default_slopes(
    common: Sequence[Any], frame: pd.DataFrame, weights: Floats
) -> tuple[list[GroupTerm], str]:
    """Personal terms for the part of each evaluated term that varies within participants."""
    from formulae.terms import Term

    first, person = distinct(*(frame[name].to_numpy() for name in PERSON))
    within: dict[frozenset[str], Any] = {}
    for term in common:
        values = ((part, np.asarray(part.value)) for part in term.components)
        if parts := [part for part, value in values if (value != value[first[person]]).any()]:
            within.setdefault(frozenset(part.name for part in parts), parts)
    if not within or len(first) == 1:
        return [], ""
    written = [Term(*deepcopy(parts)) for parts in sorted(within.values(), key=len)]
    terms = Terms(written, frame, weights)
    block = -1 if len(terms.names) <= MAX_CORRELATED else None
    factor = tuple(PERSON)
    slopes = [GroupTerm(factor, terms, column, block) for column in range(len(terms.names))]
    text = f"({' + '.join(term.name for term in written)} {'|' if block else '||'} participant)"
    return [GroupTerm(factor, block=block), *slopes], text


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


def _describe(right: str, strict: bool) -> "Description":
    from .syntax import describe

    for name in re.findall(r"([\w.]+)\s*\(", right):
        if name not in FUNCTIONS:
            raise unknown("function", name, FUNCTIONS, f"in the formula '~ {right}'")
    try:
        return describe(right, strict)
    # The library's scanner, parser and resolver each have their own class of error.
    except Exception as error:
        raise InputError(
            f"Cannot read the formula '~ {right}' ({error}). Join terms with +, write group "
            "effects as (1 | session), and put `backticks` around unusual column names."
        ) from None
