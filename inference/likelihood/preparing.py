"""From a user's log, rules and row filters to what a likelihood needs."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import CONTRIBUTE, COOPERATE, DECISIONS, Decision, find_decision
from ...agents.rule import Rule
from ...agents.rules.registry import RuleSpec, make_rule
from ...environments.games import usual_game
from ...environments.logs.columns import COLUMNS
from ...environments.logs.experiment import END_FIELDS, Experiment, Played, shown_game, stated_game
from ...environments.logs.log import tidy_log
from ...environments.logs.partners import links, with_partners
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..readers.guards import guard_log
from ..readers.importing import import_log
from .filters import evaluate_filter

type Log = pd.DataFrame | Path | str
# A query, or a truth value per row: by its index if it has one, else by position.
type RowFilter = str | Sequence[bool] | np.ndarray | pd.Series

PERSON = ["session", "participant"]


def open_log(log: Log, game: Played = None, notes: list[str] | None = None) -> pd.DataFrame:
    """The log with its partners written out, so that dropping rows cannot shrink a group.

    A table gets the guards of a file, unless its experiment has been resolved already. What they
    changed or noticed is added to `notes`.
    """
    if isinstance(game, Experiment) and isinstance(log, pd.DataFrame):
        return with_partners(tidy_log(log))
    stated = stated_game(game)
    if not isinstance(log, str | Path):
        return with_partners(guard_log(log, stated, notes))
    imported = import_log(log, game=stated)
    if notes is not None:
        notes += imported.notes
    return with_partners(imported.log)


def rules_for(
    log: pd.DataFrame,
    specs: RuleSpec | Sequence[RuleSpec],
    game: Played,
    decision: Decision | str | None,
) -> list[Rule]:
    """The rules, each serving the one decision that they, the log and the game point to."""
    listed: Any = specs if isinstance(specs, list | tuple) else [specs]
    rules = [make_rule(item) for item in listed]
    if not rules:
        raise InputError("Name at least one rule. `reciprocity rules` lists them.")
    for rule in rules:
        if not isinstance(rule, Rule):
            raise InputError(
                f"{rule.label} is ordinary Python, which has no likelihood. Write it as a Rule."
            )
    chosen = decision_for(log, rules, game, decision)
    return [rule.serving(chosen) for rule in rules]


def decision_for(
    log: pd.DataFrame, rules: Sequence[Any], game: Played, decision: Decision | str | None
) -> Decision:
    if game is None:
        known = tuple(DECISIONS.values())
    else:
        amounts = "decision" not in log and not log["action"].dropna().isin([0, 1]).all()
        # Which game it is is known, but whether it has an endowment may be for the log to say.
        known = shown_game(log, decision or (CONTRIBUTE if amounts else ""), game)[0].decisions
    chosen = find_decision(decision, known) if decision else _decision(log, rules, known)
    if game is None and chosen in known:
        # The log says how many options there are.
        chosen = find_decision(chosen.name, usual_game(chosen, log).decisions)
    return chosen


def _decision(log: pd.DataFrame, rules: Sequence[Any], known: Sequence[Decision]) -> Decision:
    served = [each for each in known if all(rule.serves(each) for rule in rules)]
    if not served:
        raise InputError(
            f"No decision among {', '.join(map(str, known))} is made by "
            f"{' and '.join(rule.label for rule in rules)}. Fit one decision at a time, with "
            "--game if it is your own; `reciprocity rules` lists the rules for each."
        )
    if "decision" in log:
        served = [each for each in served if each.name in set(log["decision"])] or served[:1]
    elif len(served) > 1 and log["action"].dropna().isin([0, 1]).all():
        shown = [each for each in served if each.stimuli and each.stimuli[0].fields[0] in log]
        served = shown[:1] or [decision for decision in served if decision == COOPERATE] or served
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
        chosen = evaluate_filter(table, chosen, option)
    if isinstance(chosen, pd.Series):
        chosen = _aligned(chosen, table.index, option)
        chosen = chosen.fillna(False).astype(bool) if chosen.dtype == "boolean" else chosen
    mask = np.asarray(chosen)
    if mask.dtype != bool or mask.shape != (len(table),):
        raise InputError(
            f"{option} must be true or false for each of the log's {len(table):,} rows. "
            "Write a comparison, such as 'round > 5'."
        )
    return mask


def filter_text(chosen: RowFilter | None) -> str | None:
    """A filter as a result's settings record it."""
    return chosen if isinstance(chosen, str | None) else "rows chosen in Python"


def with_history(
    table: pd.DataFrame, wanted: Any, rules: Sequence[Rule], game: Played
) -> tuple[pd.DataFrame, Any]:
    """The `wanted` rows with those that the rules learn from, and which of them were wanted.

    Leaving a row out of an analysis does not make people forget what happened in it.
    """
    kept = np.array(wanted)
    if kept.all():
        return table, kept
    needs = (rule.reads() for rule in rules)
    if any(reads.learn_outcome or reads.all & {*END_FIELDS, "new_partners"} for reads in needs):
        rows = table.reset_index(drop=True)
        person, chosen = [rows[name] for name in PERSON], pd.Series(kept)
        kept = chosen.groupby([*person, rows["match"]]).transform("any").to_numpy()
        # Where every match has one round, a rule's memory runs through them.
        single = rows["round"].groupby(rows["session"]).transform("nunique") == 1
        earlier = rows["match"] <= rows["match"].where(chosen).groupby(person).transform("max")
        kept = kept | (earlier & (single | any(rule.spans_matches for rule in rules))).to_numpy()
        table = _with_others(table, kept, rules[0].decision, game)
    return table[kept], np.asarray(wanted)[kept]


def _with_others(table: pd.DataFrame, kept: Any, decision: Decision, game: Played) -> pd.DataFrame:
    """With what partners did written into `others`, if some of them are about to be dropped."""
    if decision.name not in (COOPERATE.name, CONTRIBUTE.name) or "partner" not in table:
        return table
    met = links(table[kept])
    partners = table[kept][["session", "match"]].iloc[met.row].assign(participant=met.partner.array)
    if partners.drop_duplicates().merge(table[~kept][[*partners]].drop_duplicates()).empty:
        return table
    replay = Replay(table.assign(_place=np.arange(len(table))), decision.name, game)
    others = np.full(len(table), np.nan)
    others[replay.log["_place"]] = replay.outcome.others
    return table.assign(others=others)


def _aligned(mask: pd.Series, index: pd.Index, option: str) -> pd.Series:
    if mask.index.equals(index):
        return mask
    labelled = mask.index.is_unique and index.is_unique
    if not (labelled and index.isin(mask.index).all()):
        raise InputError(
            f"The index of {option} does not match that of the log's {len(index):,} rows. Make "
            "the mask from the same table, or write a query, such as 'round > 5'."
        )
    return mask.loc[index]


def state_columns(state: Mapping[str, Any], taken: Collection[str]) -> dict[str, Any]:
    """A state's fields as columns. One that a log could have too gains the prefix `state_`."""
    reserved = {*COLUMNS, *taken, "p", "p_observed", "p_likeliest", "expected", "log_likelihood"}
    return {f"state_{name}" if name in reserved else name: value for name, value in state.items()}
