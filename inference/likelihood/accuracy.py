"""Counting the moves that rules with fixed parameters predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import Decision
from ...agents.rule import Rule, with_lapse
from ...agents.rules.registry import RuleSpec
from ...environments.design.words import describe_log
from ...environments.games import GameSpec
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, unknown
from ...runtime.result import Result
from ...runtime.storage import versions
from .preparing import (
    PERSON,
    Log,
    RowFilter,
    check_numbers,
    filter_text,
    open_log,
    rules_for,
    select_rows,
    with_history,
)
from .scorer import Scorer, scored_moves

TALLIES = ["correct", "decisions", "expected"]


@dataclass(repr=False)
class Scores(Result):
    """`scores` has a row per participant and rule, and `summary` one per rule."""

    kind = "scores"
    scores: pd.DataFrame
    settings: dict[str, Any]
    _inputs: Sequence[Path] = ()
    notes: Sequence[str] = ()
    # What the players knew and did, in words.
    experiment: str = ""

    @property
    def summary(self) -> pd.DataFrame:
        by = [self.settings["by"]] if self.settings["by"] else []
        table = self.scores.assign(
            participants=1, all_correct=self.scores.correct == self.scores.decisions
        )
        sums = table.groupby([*by, "rule"], sort=False)[["participants", "all_correct", *TALLIES]]
        summary = sums.sum().reset_index()
        summary["share_correct"] = summary.correct / summary.decisions
        order = {"ascending": [*(True for _ in by), False], "kind": "stable", "ignore_index": True}
        return summary.sort_values([*by, "share_correct"], **order)

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"summary": self.summary, "scores": self.scores}


def score(
    log: Log,
    rules: RuleSpec | Sequence[RuleSpec],
    *,
    game: GameSpec | None = None,
    decision: Decision | str | None = None,
    by: str | None = None,
    where: RowFilter | None = None,
    score_where: RowFilter | None = None,
) -> Scores:
    """Count, for each participant, the moves that each rule predicts from the history so far.

    A move is `correct` if it was the rule's one likeliest option. `expected` adds up the
    probabilities of the moves, which is fairer to a rule that randomises.
    """
    notes: list[str] = []
    table = open_log(log, game, notes)
    chosen = rules_for(table, rules, game, decision)
    _check_rules(chosen)
    if by is not None and by not in table:
        raise unknown("column", by, table.columns, "in --by")
    if by in ("rule", "participants", *TALLIES):
        raise InputError(f"The scores have a column `{by}` of their own. Rename the log's.")
    # Carried as a column, since the replay sorts the rows.
    wanted = "scored row"
    scored = True if score_where is None else select_rows(table, score_where, "--score-where")
    table = table.assign(**{wanted: scored})
    if where is not None:
        table, asked = with_history(table, select_rows(table, where, "--where"), chosen, game)
        table = table.assign(**{wanted: table[wanted] & asked})
    replay = Replay(table, chosen[0].decision, game)
    counted = replay.log[wanted].to_numpy() & ~np.isnan(scored_moves(replay))
    keys = list(dict.fromkeys([by, *PERSON] if by else PERSON))
    if by and replay.log[by][counted].isna().any():
        raise InputError(f"`{by}` is empty in some rows. Fill it in, or drop them with --where.")
    tables = []
    for rule in chosen:
        moves = _predicted(replay, rule)
        known = counted & moves.decisions
        if not known.any():
            raise InputError(f"No move is left for {rule.label} to predict. Check the filters.")
        if unscored := int((counted & ~known).sum()):
            notes.append(f"{rule.label} lacks what it needs for {unscored:,} moves: not counted.")
        counts = moves.join(replay.log[keys])[known].groupby(keys, sort=False)[TALLIES].sum()
        tables.append(counts.reset_index().assign(rule=rule.label)[[*keys, "rule", *TALLIES]])
    settings = {
        "decision": replay.decision.name,
        "game": None if game is None else replay.game.label,
        "by": by,
        "where": filter_text(where),
        "score_where": filter_text(score_where),
        "values": {rule.label: _values(rule) for rule in chosen},
        "versions": versions("pandas"),
    }
    inputs = [Path(log).absolute()] if isinstance(log, str | Path) else []
    scores = pd.concat(tables, ignore_index=True)
    return Scores(scores, settings, inputs, notes + replay.notes, describe_log(replay))


def _check_rules(rules: list[Rule]) -> None:
    labels = [rule.label for rule in rules]
    for rule in rules:
        check_numbers(rule)
        if name := min(rule.freed, default=None):
            raise InputError(f"{name} of {rule.name} has no value. Give one, or use `fit`.")
        if labels.count(rule.label) > 1:
            raise InputError(f"{rule.label} is listed twice. Name each rule once.")


def _predicted(replay: Replay, rule: Rule) -> pd.DataFrame:
    scorer = Scorer(replay, rule)
    scorer.check({})
    rows = np.arange(scorer.size)
    chances = scorer.chances(scorer.state({}, rows), {}, rows)
    observed = scorer.observed(chances, rows) + np.zeros(len(rows))
    if rule.decision.yes_or_no:
        correct = observed > 0.5 + 1e-9
    else:
        # Only the move itself is as likely as the move.
        correct = (chances >= observed - 1e-9).sum(axis=0) == 1
    expected = with_lapse(observed, rule.lapse, scorer.options(rows))
    return pd.DataFrame({"correct": correct, "decisions": scorer.chooses, "expected": expected})


def _values(rule: Rule) -> str:
    return ", ".join(f"{name}={getattr(rule, name):g}" for name in rule.parameters())
