"""From a user's log, rules and row filters to what a likelihood needs."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import DECISIONS, Decision, find_decision
from ...agents.errors import InputError, unknown
from ...agents.registry import RuleSpec, make_rule
from ...agents.rule import Rule
from ...environments.games import GameSpec, make_game
from ...environments.logs.columns import COLUMNS
from ...environments.logs.log import tidy_log
from ...environments.logs.partners import with_partners

type Log = pd.DataFrame | Path | str
# A pandas query, or a truth value per row.
type RowFilter = str | Sequence[bool] | np.ndarray | pd.Series

PERSON = ["session", "participant"]


def open_log(log: Log) -> pd.DataFrame:
    """The log with its partners written out, so that dropping rows cannot shrink a group."""
    if isinstance(log, str | Path):
        from ..readers import import_log

        log = import_log(log).log
    return with_partners(tidy_log(log))


def rules_for(
    log: pd.DataFrame,
    specs: RuleSpec | Sequence[RuleSpec],
    game: GameSpec | None,
    decision: Decision | str | None,
) -> list[Rule]:
    """The rules, each serving the one decision that they, the log and the game point to."""
    listed: Any = specs if isinstance(specs, list | tuple) else [specs]
    rules = [make_rule(it) for it in listed]
    if not rules:
        raise InputError("Name at least one rule. `reciprocity rules` lists them.")
    for rule in rules:
        if not isinstance(rule, Rule):
            raise InputError(
                f"{rule.label} is ordinary Python, which has no likelihood. Write it as a Rule."
            )
    known = make_game(game).decisions if game is not None else tuple(DECISIONS.values())
    chosen = find_decision(decision, known) if decision else _decision(log, rules, known)
    return [rule.serving(chosen) for rule in rules]


def _decision(log: pd.DataFrame, rules: list[Rule], known: Sequence[Decision]) -> Decision:
    served = [it for it in known if all(rule.serves(it) for rule in rules)]
    if not served:
        raise InputError(
            f"No decision among {', '.join(map(str, known))} is made by "
            f"{' and '.join(rule.label for rule in rules)}. Fit one decision at a time, with "
            "--game if it is your own; `reciprocity rules` lists the rules for each."
        )
    if "decision" in log:
        served = [it for it in served if it.name in set(log["decision"])] or served[:1]
    elif len(served) > 1 and log["action"].dropna().isin([0, 1]).all():
        shown = "accept" if "offer" in log else "propose" if "generous" in log else "cooperate"
        served = [it for it in served if it.name == shown] or served
    if len(served) > 1:
        raise InputError(
            f"{rules[0].label} could be fitted to {' or '.join(map(str, served))}. "
            "Say which with --decision."
        )
    return served[0]


def check_numbers(rule: Rule, but: Collection[str] = ()) -> None:
    for name, value in rule.given.items():
        if name in rule.parameters() and name not in but and not isinstance(value, float):
            raise InputError(
                f"{name} of {rule.name} is {value}, and a likelihood needs a number. Give one, "
                "or leave it out to fit it."
            )


def select_rows(table: pd.DataFrame, chosen: RowFilter, option: str) -> Any:
    """A filter as one truth value per row of the table."""
    if isinstance(chosen, str):
        chosen = _evaluate(table, chosen, option)
    if isinstance(chosen, pd.Series):
        labelled = chosen.index.is_unique and table.index.is_unique
        if labelled and len(chosen) == len(table) and table.index.isin(chosen.index).all():
            chosen = chosen.loc[table.index]
        chosen = chosen.fillna(False).astype(bool) if chosen.dtype == "boolean" else chosen
    mask = np.asarray(chosen)
    if mask.dtype != bool or mask.shape != (len(table),):
        raise InputError(
            f"{option} must be true or false for each of the log's {len(table):,} rows. "
            "Write a comparison, such as 'round > 5'."
        )
    return mask


def _evaluate(table: pd.DataFrame, query: str, option: str) -> Any:
    # Ids are text, so `session != 3` would hold for every row.
    for name in table.select_dtypes(["str", "object"]):
        compared = (
            rf"(?<![\w.]){re.escape(str(name))}`?\s*(==|!=|<=?|>=?|(not\s+)?in\s*[\[(])\s*-?\d"
        )
        if re.search(compared, query):
            raise InputError(
                f"{option} compares `{name}` with a number, but it holds text. Quote the value, "
                f"as in {name} == '{table[name].dropna().iloc[0]}'."
            )
    try:
        return table.eval(query, engine="python", local_dict={}, global_dict={})
    except pd.errors.UndefinedVariableError as error:
        missing = str(error).split("'")[1]
        raise unknown("column", missing, table.columns, f"in {option}") from None
    except (SyntaxError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
        raise InputError(
            f"Cannot read {option} '{query}' ({error}). Write a pandas query, such as "
            "\"round > 5 and treatment == 'error'\"."
        ) from None


def state_columns(state: Mapping[str, Any], taken: Collection[str]) -> dict[str, Any]:
    """A state's fields as columns. One that a log could have too gains the prefix `state_`."""
    reserved = {*COLUMNS, *taken, "p", "p_observed", "p_likeliest", "expected", "log_likelihood"}
    return {f"state_{name}" if name in reserved else name: it for name, it in state.items()}
