"""Row filters: comparisons, logic and a few functions on a log's columns.

A filter is parsed as Python and never run as Python. Saved fits hold filters, and are shared.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype

from ...runtime.errors import InputError, unknown

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_FUNCTIONS = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "floor": np.floor,
    "ceil": np.ceil,
}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean")
# Text in quotes, a column's name in backticks, or one of pandas' signs for logic.
_PIECES = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[&|]""")
_ALLOWED = (
    "A filter has columns, numbers, quoted text, comparisons, in, and, or, not, arithmetic, "
    f"{'(), '.join(_FUNCTIONS)}(), and on a column .isna(), .notna(), .isin(), .between(), "
    ".str.startswith(), .str.endswith() and .str.contains()"
)


def filter_columns(query: object) -> list[str]:
    """The columns that a filter reads. A mask, or no filter, reads none."""
    if not isinstance(query, str):
        return []
    tree, quoted = _parse(query, "the filter")
    functions = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = {node for node in ast.walk(tree) if isinstance(node, ast.Name)} - functions
    return sorted({quoted.get(name.id, name.id) for name in names})


def evaluate_filter(table: pd.DataFrame, query: str, option: str) -> Any:
    tree, quoted = _parse(query, option)
    try:
        with np.errstate(all="ignore"):
            return _Evaluation(table, quoted, option).value(tree)
    except InputError:
        raise
    except (TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise _unreadable(query, option, error) from None


def _parse(query: str, option: str) -> tuple[ast.expr, dict[str, str]]:
    """The tree, and the names in backticks by the identifiers that stand for them."""
    quoted: dict[str, str] = {}

    def as_python(piece: re.Match[str]) -> str:
        if piece[0].startswith("`"):
            quoted[name := f"_quoted_{len(quoted)}_"] = piece[0][1:-1]
            return f" {name} "
        # As in pandas, these bind less tightly than a comparison.
        return {"&": " and ", "|": " or "}.get(piece[0], piece[0])

    try:
        return ast.parse(_PIECES.sub(as_python, query).strip(), mode="eval").body, quoted
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _unreadable(query, option, getattr(error, "msg", error)) from None


def _unreadable(query: str, option: str, cause: object) -> InputError:
    return InputError(
        f"Cannot read {option} '{query[:200]}' ({cause}). Write comparisons, such as "
        "\"round > 5 and treatment == 'error'\"."
    )


def _holds(value: Any) -> str:
    """`text`, `numbers`, or what pandas calls any other kind of value."""
    values = pd.Series(value).dropna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    kind = infer_dtype(values) if len(values) else "empty"
    return "text" if kind == "string" else "numbers" if kind in _NUMBERS else kind


class _Evaluation:
    def __init__(self, table: pd.DataFrame, quoted: dict[str, str], option: str) -> None:
        self.table, self.quoted, self.option = table, quoted, option

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str() | int() | float() as constant):
                return constant
            case ast.Name(name):
                if (name := self.quoted.get(name, name)) not in self.table:
                    raise unknown("column", name, self.table.columns, f"in {self.option}")
                return self.table[name]
            case ast.BoolOp(op, parts):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return reduce(join, map(self._truth, parts))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return ~self._truth(operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._number(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                result = _ARITHMETIC[type(op)](self._number(left), self._number(right))
                return self._finite(result, node)
            case ast.Compare(left, ops, rights):
                links = map(self._compare, [left, *rights], ops, rights)
                return reduce(operator.and_, links)
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return self._finite(_FUNCTIONS[name](self._number(argument)), node)
            case ast.Call(ast.Attribute(ast.Attribute(owner, "str"), name), [part], []):
                return self._search(node, owner, name, part)
            case ast.Call(ast.Attribute(owner, name), arguments, []):
                return self._method(node, owner, name, arguments)
        raise self._refusal(node)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            items = right.elts
        elif isinstance(op, ast.In | ast.NotIn):
            items = [right]
        elif type(op) in _COMPARISONS:
            first, second = self.value(left), self.value(right)
            self._check_alike(left, first, second)
            self._check_alike(right, second, first)
            return _COMPARISONS[type(op)](first, second)
        else:
            raise self._refusal(ast.Compare(left, [op], [right]))
        column, values = self.value(left), [self.value(item) for item in items]
        sought = [distinct for value in values for distinct in pd.Series(value).drop_duplicates()]
        if not isinstance(op, ast.In | ast.NotIn | ast.Eq | ast.NotEq) or np.isscalar(column):
            raise self._refusal(ast.Compare(left, [op], [right]))
        for example in {type(value): value for value in sought}.values():
            self._check_alike(left, column, example)
        return column.isin(sought) == isinstance(op, ast.In | ast.Eq)

    def _method(self, call: ast.Call, owner: ast.expr, name: str, arguments: list[ast.expr]) -> Any:
        match name, arguments:
            case "isna" | "isnull", []:
                return pd.isna(self.value(owner))
            case "notna" | "notnull", []:
                return pd.notna(self.value(owner))
            case "abs", []:
                return abs(self._number(owner))
            case "isin", [items]:
                return self._compare(owner, ast.In(), items)
            case "between", [low, high]:
                return self._compare(owner, ast.GtE(), low) & self._compare(owner, ast.LtE(), high)
        raise self._refusal(call)

    def _search(self, call: ast.Call, owner: ast.expr, name: str, part: ast.expr) -> Any:
        if name not in ("startswith", "endswith", "contains"):
            raise self._refusal(call)
        column, text = self.value(owner), self.value(part)
        if np.isscalar(column) or _holds(column) != "text" or not isinstance(text, str):
            raise self._error(call, "needs a column of text, and quoted text to look for")
        if name != "contains":
            return getattr(column.str, name)(text, na=False)
        # pandas reads a pattern here, and a search for some patterns never ends.
        if set(text) & set(r".^$*+?{}[]\()"):
            raise self._error(call, "holds a pattern. Give plain text, with | between alternatives")
        return column.str.contains(text, na=False)

    def _truth(self, node: ast.expr) -> Any:
        value = self.value(node)
        if isinstance(value, bool | np.bool_):
            return np.bool_(value)
        if np.isscalar(value) or not is_bool_dtype(value):
            raise self._error(node, "is not true or false. Compare it with a value")
        return value

    def _number(self, node: ast.expr) -> Any:
        # As floats, which neither wrap around nor grow without end.
        value = self.value(node)
        if _holds(value) not in ("numbers", "empty"):
            raise self._error(node, "is not a number. Use arithmetic on numbers only")
        return value.astype(float) if isinstance(value, pd.Series) else np.float64(value)

    def _finite(self, value: Any, node: ast.expr) -> Any:
        if not isinstance(value, pd.Series) and not np.isfinite(value):
            raise self._error(node, "is no finite number. Check the arithmetic")
        return value

    def _check_alike(self, node: ast.expr, column: Any, other: Any) -> None:
        # Ids are text, so `session != 3` would hold for every row.
        if np.isscalar(column) or {_holds(column), _holds(other)} != {"text", "numbers"}:
            return
        name, example = self._text(node), column.dropna().iloc[0]
        if isinstance(example, str):
            raise InputError(
                f"{self.option} compares `{name}` with a number, but it holds text. Quote the "
                f"value, as in {name} == '{example}'."
            )
        raise InputError(
            f"{self.option} compares `{name}` with text, but it holds numbers. Leave the quotes "
            f"out, as in {name} == {example}."
        )

    def _text(self, node: ast.expr) -> str:
        text = ast.unparse(node)
        return re.sub(r"_quoted_\d+_", lambda match: f"`{self.quoted.get(match[0])}`", text)[:200]

    def _error(self, node: ast.expr, problem: str) -> InputError:
        return InputError(f"In {self.option}, {self._text(node)} {problem}.")

    def _refusal(self, node: ast.expr) -> InputError:
        return self._error(node, f"is not allowed. {_ALLOWED}")
