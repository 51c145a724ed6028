"""A log's likelihood under a rule with fixed parameters, row by row."""

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...agents.ops import Value
from ...agents.rule import Rule, with_lapse
from ...agents.rules.registry import RuleSpec
from ...environments.games import GameSpec
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from .arrays import Cells, distinct
from .preparing import PERSON, Log, check_numbers, open_log, rules_for, state_columns
from .scorer import Scorer, scored_moves


def log_likelihood(
    log: Log,
    rule: RuleSpec,
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    values: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The decision's rows with `p_observed`, `p` (or `expected`), `log_likelihood` and the state.

    `p` is the probability of yes, and `p_likeliest` that of the rule's likeliest move.
    `values` gives participants their own parameters: a table with `participant`, `session` if the
    log has several, and a column per parameter, such as `Run.players`. Rows that are missed, or
    whose participant it lacks, have no `p_observed` or `log_likelihood`.
    """
    table = open_log(log, game)
    [served] = rules_for(table, [rule], game, decision)
    return scored_rows(Replay(table, served.decision, game), served, values)


def scored_rows(replay: Replay, rule: Rule, values: pd.DataFrame | None) -> pd.DataFrame:
    bound, own, listed = bind_values(replay, rule, values)
    lapse = own.pop("lapse").values[people_of(replay)] if "lapse" in own else bound.lapse
    scorer = Scorer(replay, bound, own)
    scorer.check(own)
    rows = np.arange(scorer.size)
    state = scorer.state(own, rows)
    chances = scorer.chances(state, own, rows)
    known = scorer.chooses & listed
    observed = with_lapse(scorer.observed(chances, rows), lapse, scorer.options(rows))
    observed = np.where(known & ~np.isnan(scored_moves(replay)), observed.clip(0, 1), np.nan)
    expected = expected_with_lapse(scorer, chances, rows, lapse)
    likeliest = with_lapse(scorer.likeliest(chances, rows), lapse, scorer.options(rows))
    traces = scorer.traces(state, own, rows)
    states = {name: np.where(listed, trace, np.nan) for name, trace in traces.items()}
    with np.errstate(divide="ignore"):
        columns = prediction_columns(bound.decision, observed, np.where(known, expected, np.nan))
        columns["p_likeliest"] = np.where(known, likeliest, np.nan)
        columns["log_likelihood"] = np.log(observed)
    return replay.log.assign(**columns, **state_columns(states, replay.log.columns))


def expected_with_lapse(scorer: Scorer, chances: Value, rows: Indices, lapse: Value) -> Value:
    middle = (scorer.options(rows) - 1) * scorer.step(rows) / 2
    return (1 - lapse) * scorer.expected(chances, rows) + lapse * middle


def prediction_columns(decision: Decision, observed: Floats, expected: Floats) -> dict[str, Floats]:
    if decision.yes_or_no:
        return {"p_observed": observed, "p": expected}
    return {"p_observed": observed, "p": np.full(len(observed), np.nan), "expected": expected}


def people_of(replay: Replay) -> np.ndarray:
    return distinct(*(replay.log[name] for name in PERSON))[1]


def bind_values(
    replay: Replay, rule: Rule, values: pd.DataFrame | None
) -> tuple[Rule, dict[str, Cells], np.ndarray]:
    """The rule, the parameters that `values` gives, and the rows that it covers."""
    person = people_of(replay)
    cells, listed = {}, np.ones(len(person), dtype=bool)
    if values is not None:
        own = _own_values(replay, rule, values)
        listed = own.notna().all(axis=1).to_numpy()[person]
        for name, column in own.items():
            parameter = rule.parameters()[name]
            parameter.check(column.min(), column.max(), rule.name)
            cells[name] = Cells(column.fillna(parameter.default).to_numpy(dtype=float), person)
    check_numbers(rule, but=cells)
    if name := min(set(rule.freed) - cells.keys(), default=None):
        raise InputError(f"{name} of {rule.name} has no value. Give one, or use `fit`.")
    defaults = {name: float(rule.parameters()[name].default) for name in cells}
    return rule.with_values(**defaults), cells, listed


def _own_values(replay: Replay, rule: Rule, values: pd.DataFrame) -> pd.DataFrame:
    """One row per participant of the log, and a column per parameter that the table gives."""
    if "decision" in values:
        values = values[values["decision"] == rule.decision.name]
    if "rule" in values:
        values = values[values["rule"].isin([rule.name, rule.label])]
    ids = [name for name in PERSON if name in values]
    names = [name for name in rule.parameters() if name in values and values[name].notna().any()]
    if "participant" not in ids or values.duplicated(ids).any() or not len(values):
        raise InputError(
            f"`values` needs a `participant` column, and one row for each who holds {rule.name}."
        )
    if not names and rule.parameters():
        raise InputError(
            f"`values` has no column for a parameter of {rule.name}: "
            f"{', '.join(rule.parameters())}."
        )
    people = replay.log[PERSON].drop_duplicates()
    own = people.merge(values[ids + names].astype(dict.fromkeys(ids, "str")), "left", on=ids)[names]
    if names and own.isna().all(axis=None):
        raise InputError("No participant in `values` is in the log. Check the ids and sessions.")
    return own
