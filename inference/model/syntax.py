"""A formula's right-hand side as text, read by the formulae library with lme4's `^` and `||`."""

from copy import deepcopy
from typing import Any, NamedTuple

from formulae.expr import Unary
from formulae.parser import Parser
from formulae.resolver import Resolver
from formulae.scanner import Scanner
from formulae.terms import Model
from formulae.token import Token


class Bracket(NamedTuple):
    """What a pair of brackets, such as `(cue | participant)`, gives one grouping factor."""

    factor: tuple[str, ...]
    intercept: bool
    # The library's terms, which become slopes.
    terms: list[Any]
    correlated: bool


class Description(NamedTuple):
    intercept: bool
    common: list[Any]
    brackets: list[Bracket]


def describe(right: str, strict: bool) -> Description:
    """Without `strict`, the library's own reading stands, as in the fits of formula version 1."""
    parser = (_Parser if strict else Parser)(_Scanner(right).scan())
    resolver = _Resolver(parser.parse(), strict)
    if strict and not parser.at_end():
        raise ValueError(f"'{parser.peek().lexeme}' is not joined to what comes before it")
    model = _as_model(resolver.resolve())
    # The library lets `a` and `a:b` share a component, though each must code it in its own way.
    own = deepcopy if strict else lambda term: term
    brackets: dict[Any, Bracket] = {}
    for term in model.group_terms:
        operator, intercept = resolver.written[id(term)][1:]
        factor = tuple(component.name for component in term.factor.components)
        empty = Bracket(factor, intercept, [], correlated=operator.lexeme == "|")
        bracket = brackets.setdefault((id(operator), factor), empty)
        if term.expr.var_names:
            bracket.terms.append(own(term.expr))
    common = [own(term) for term in model.common_terms if term.var_names]
    return Description(len(common) < len(model.common_terms), common, list(brackets.values()))


def _as_model(resolved: Any) -> Any:
    return resolved if isinstance(resolved, Model) else Model(resolved)


class _Scanner(Scanner):
    def scan_token(self) -> None:
        if self.match("^"):
            self.tokens.append(Token("STAR_STAR", "**"))
        elif self.code.startswith("||", self.current):
            self.current += 2
            self.add_token("PIPE")
        else:
            super().scan_token()


class _Parser(Parser):
    def unary(self) -> Any:
        """`-x^2` is `-(x^2)`, as in R and Python."""
        if self.match(["PLUS", "MINUS"]):
            return Unary(self.previous(), self.multiple_interaction())
        return self.call()


class _Resolver(Resolver):
    """Notes in which brackets each group term was written."""

    def __init__(self, expression: Any, strict: bool) -> None:
        super().__init__(expression)
        self.strict = strict
        # By a term's id: the term, its bar, and whether its brackets have an intercept.
        self.written: dict[int, tuple[Any, Any, bool]] = {}

    def visitBinaryExpr(self, expr: Any) -> Any:
        if expr.operator.kind == "STAR_STAR":
            crossed, order = _as_model(expr.left.accept(self)), getattr(expr.right, "value", None)
            if order not in range(2, 10) or (self.strict and len(crossed.terms) < 2):
                raise ValueError("^ crosses terms, as in (a + b + c)^2; a square is I(x^2)")
        resolved = super().visitBinaryExpr(expr)
        if expr.operator.kind == "PIPE":
            terms = _as_model(resolved).group_terms
            intercept = any(not term.expr.var_names for term in terms)
            self.written |= {id(term): (term, expr.operator, intercept) for term in terms}
        return resolved
