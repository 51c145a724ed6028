"""The engine's compiled path: a rule's `choose` and `learn` as Numba loops over a cohort's rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...agents.compile.emitter import IMPORTS, Emitter, block
from ...agents.compile.tracer import Term, as_term, variable
from ...agents.decisions import Fields
from ...agents.ops import Value
from ...agents.rule import Reads, Rule, State
from ...runtime.machine_code import compiled_module
from .sampling import ROUNDING, UNIT, is_probability, yes_or_no

# Drawing an amount stops at that amount. One row in so many goes on, to check the sum.
CHECKED_EVERY = 64

_LOOP = """{imports}import numba

@numba.njit(cache=True, error_model="numpy")
def loop(constants, rows, {arguments}):
    spare, invalid = np.empty({spare}), 0
    {loads}
    for row in range(rows):
        {lines}
    return invalid
"""


class RuleLoops:
    """Each method returns a loop that holds the arrays it was given, and may be run many times.

    A rule that cannot be traced raises one of `UNTRACEABLE`.
    """

    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        # By the step, and by which of its inputs vary from row to row.
        self._compiled: dict[Any, Callable[..., int]] = {}

    def retrace(self) -> None:
        """Read the rule's code again before its next step."""
        self._compiled.clear()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def chooser(
        self, rule: Rule, state: State, situation: Fields, noise: Value, **moves: Any
    ) -> Callable[..., int]:
        """Given draws, it fills in `moves`, and returns how many rows had invalid probabilities.

        `moves` has `own`, and may have `intended` and `chances`. A chance is that of yes, or of
        the amount that was drawn.
        """
        seen = {name: situation[name] for name in self._reads.choose}
        given = {"situation": seen, "game": {"noise": noise}}
        return self._bound(_write_choice, len(moves["own"]), rule, state, given, moves)

    def learner(
        self, rule: Rule, state: State, situation: Fields, outcome: Fields
    ) -> Callable[..., int]:
        """It updates the state in place."""
        given = {
            "situation": {name: situation[name] for name in self._reads.learn_situation},
            "outcome": {name: outcome[name] for name in self._reads.learn_outcome},
        }
        return self._bound(_write_learning, state[0].shape[-1], rule, state, given, {})

    def _bound(
        self, write: Any, rows: int, rule: Rule, state: State, given: Any, moves: Any
    ) -> Callable[..., int]:
        given["rule"] = {name: getattr(rule, name) for name in rule.parameters()}
        inputs = {
            (group, name): _for_rows(values[name], rows)
            for group, values in given.items()
            for name in sorted(values)
        }
        inputs |= {("state", name): values for name, values in state._asdict().items()}
        inputs |= {("moves", name): values for name, values in moves.items()}
        key = write, *(getattr(values, "ndim", 0) for values in inputs.values())
        if key not in self._compiled:
            self._compiled[key] = _compile(write, rule, type(state), inputs)
        return partial(self._compiled[key], rows, *inputs.values())


def _for_rows(values: Value, rows: int) -> Value:
    """Compiled loops check no bounds, so each gets one number or one per row."""
    if not getattr(values, "ndim", 0):
        return float(values)
    if values.shape[-1] != rows:
        values = np.broadcast_to(values, (*values.shape[:-1], rows))
    return np.ascontiguousarray(values)


def _compile(write: Any, rule: Rule, kind: Any, inputs: dict[Any, Value]) -> Callable[..., int]:
    terms: dict[str, dict[str, Term]] = {group: {} for group in ("rule", "state", "situation")}
    for number, ((group, name), values) in enumerate(inputs.items()):
        place = ("", "[row]", "[{}, row]")[np.ndim(values)]
        length = len(values) if np.ndim(values) == 2 and len(values) > 1 else 0
        # A loop may be given small integers, which must not wrap around.
        source = f"x{number}{place}"
        source = source if group in ("state", "moves") else f"float({source})"
        terms.setdefault(group, {})[name] = variable(source, length)
    emitter, state = Emitter(), kind(**terms["state"])
    write(emitter, rule.with_values(**terms["rule"]), state, terms)
    arguments = [f"x{number}" for number in range(len(inputs))] + ["draws"] * ("moves" in terms)
    text = _LOOP.format(
        imports=IMPORTS,
        arguments=", ".join(arguments),
        spare=sum(field.length for field in state),
        loads=block(1, emitter.loads),
        lines=block(2, emitter.lines),
    )
    return partial(compiled_module(text).loop, emitter.constants)


def _write_learning(emitter: Emitter, rule: Rule, state: State, terms: Any) -> None:
    after = rule.learn(state, Fields(terms["situation"]), Fields(terms.get("outcome", {})))
    emitter.assign(zip(state, after, strict=True), "spare[{}]")


def _write_choice(emitter: Emitter, rule: Rule, state: State, terms: Any) -> None:
    chances = as_term(rule.probabilities(state, Fields(terms["situation"])))
    if chances.length != (0 if rule.decision.yes_or_no else rule.options):
        raise TypeError("it does not return one probability for each option")
    uniform = variable("draws[row]") * UNIT
    if rule.decision.yes_or_no:
        intended, own = yes_or_no(chances, terms["game"]["noise"], uniform)
        emitter.write(f"invalid += {emitter.value(is_probability(chances))} == 0.0")
    else:
        intended = own = variable("amount")
        chances = _write_draw(emitter, chances, emitter.value(uniform))
    results = {"own": own, "intended": intended, "chances": chances}
    emitter.assign([(target, results[name]) for name, target in terms["moves"].items()], "")


def _write_draw(emitter: Emitter, chances: Term, uniform: str) -> Term:
    """Inverse transform sampling, which computes no probability beyond the amount drawn."""
    emitter.write("below, amount, drawn = 0.0, 0.0, 0.0")
    with emitter.loop(chances, chances.length) as entry:
        chance = emitter.value(chances, entry)
        emitter.write(
            f"invalid += not {chance} >= {-ROUNDING}",
            f"if below <= {uniform} and {chance} > 0.0: amount, drawn = float({entry}), {chance}",
            f"below += {chance}",
            f"if below > {uniform} and row % {CHECKED_EVERY}: break",
        )
    emitter.write(f"else: invalid += not abs(below - 1.0) <= {ROUNDING}")
    return variable("drawn")
