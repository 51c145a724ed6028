"""What a user asks to have fitted, and applying that to a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.decisions import Decision
from ...agents.rule import Rule
from ...agents.rules.registry import RuleSpec
from ...environments.games import Game
from ...environments.logs.columns import COLUMNS
from ...environments.logs.experiment import Experiment, Played, shown_game, stated_game
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, check_known
from ..evidence.borrowing import borrow, default_rule, lender, with_borrowed
from ..likelihood.filters import filter_columns
from ..likelihood.preparing import Log, RowFilter, open_log, rules_for, select_rows, with_history
from .formulas import FORMULA_VERSION, columns_in, split_formula
from .hierarchy import Hierarchy
from .priors import PriorSpecs, read_priors

# Columns that carry a row's marks through the replay's sorting, and into a saved fit.
SCORED, POSITION = "_scored", "_position"
# The name of the index of a fit's own tables. Their order is not that of the log it was given.
FIT_ROW = "fit_row"


class Prepared(NamedTuple):
    model: Hierarchy
    # The decision's rows in the model's order, and then those of the other decisions.
    log: pd.DataFrame
    game: Game | None
    # The specification as plain data.
    settings: dict[str, Any]
    # Each row's label in the index of the log that was given, where those tell rows apart.
    labels: pd.Index | None
    # The warnings that the log gave.
    doubts: Sequence[str] = ()
    # For a model that is fitted later: the log as it was given, with the columns not kept here.
    source: Log | None = None


@dataclass(frozen=True)
class Specification:
    """The arguments of `fit` that say what is estimated, as opposed to how."""

    rules: RuleSpec | Sequence[RuleSpec]
    game: Played = None
    decision: Decision | str | None = None
    formulas: Sequence[str] | str = ()
    priors: PriorSpecs = None
    by: str | None = None
    pooling: str | Mapping[str, str] = "partial"
    where: RowFilter | None = None
    score_where: RowFilter | None = None
    correlated: bool | Sequence[str] = False
    formula_version: int = FORMULA_VERSION
    # What an earlier fit of this rule took from `lab-people`, for fitting it again.
    borrowed: Mapping[str, Any] | None = None

    def prepare(self, log: Log, method: str = "bayes", keep: Sequence[str] = ()) -> Prepared:
        """The model of this log. `keep` names further columns that the fit will need."""
        game = stated_game(self.game)
        played = self.game if isinstance(self.game, Experiment) else game
        notes: list[str] = []
        table = open_log(log, played, notes)
        people = lender(self.rules)
        marked, rules = self._marked(table, played, default=people is not None)
        decision = rules[0].decision
        formulas = [self.formulas] if isinstance(self.formulas, str) else list(self.formulas)
        shown = shown_game(marked, decision, played)[0]
        used = {*self._columns(table, shown, decision, formulas, keep), SCORED, POSITION}
        marked = marked[[name for name in marked if name in used]]
        marked = marked.astype({name: "str" for name in marked if marked[name].dtype == object})
        replay = Replay(marked, decision, played)
        kept = replay.log
        if "decision" in marked:
            kept = pd.concat([kept, marked[marked["decision"] != decision.name]], ignore_index=True)
        known = table.index.is_unique and table.index.name != FIT_ROW
        labels = table.index[kept[POSITION]] if known else None
        kept, chosen = kept.drop(columns=[SCORED, POSITION]), replay.log.pop(SCORED).to_numpy()
        del replay.log[POSITION]
        borrowed, lent = borrow(people, replay) if people else (self.borrowed, [])
        if people and borrowed:
            # With their prior, it can fit what one log cannot tell from the other parameters.
            rules = [people.populations[decision.name].rule.serving(decision)]
        if borrowed and method == "ml":
            raise InputError(
                "Maximum likelihood has no priors, so it cannot borrow from public studies. Use "
                f"--method bayes, or fit the log alone with --rule {rules[0].name}."
            )
        settings: dict[str, Any] = {
            "rules": [rule.to_table() for rule in rules],
            "game": game.to_table() if game else None,
            "experiment": replay.experiment.to_table(),
            "log_notes": notes + lent,
            "decision": decision.name,
            "where": _filter_text(self.where),
            "score_where": _filter_text(self.score_where),
            "formulas": formulas,
            "formula_version": self.formula_version,
            "priors": read_priors(self.priors),
            "borrowed": borrowed,
            "correlated": _names(self.correlated),
            "by": self.by,
            "method": method,
            "pooling": self.pooling if isinstance(self.pooling, str) else dict(self.pooling),
        }
        priors = settings["priors"]
        if borrowed:
            priors = with_borrowed(priors, borrowed["priors"], rules[0], self.pooling)
        model = Hierarchy(replay, rules, chosen, settings | {"priors": priors})
        return Prepared(model, kept, game, settings, labels)

    def _marked(
        self, table: pd.DataFrame, played: Played, default: bool
    ) -> tuple[pd.DataFrame, list[Rule]]:
        """The rows that the rules need, marked if they are to be scored, and the rules."""
        scored, asked = (
            np.ones(len(table), dtype=bool) if chosen is None else select_rows(table, chosen, name)
            for chosen, name in ((self.score_where, "--score-where"), (self.where, "--where"))
        )
        if not asked.any():
            raise InputError("--where leaves no row. Check its values against the log.")
        if default:
            rules = [default_rule(table[asked], played, self.decision)]
        else:
            rules = rules_for(table[asked], self.rules, played, self.decision)
        marked = table.assign(**{SCORED: scored & asked, POSITION: range(len(table))})
        marked = with_history(marked, asked, rules, played)[0]
        return marked, rules

    def _columns(
        self,
        table: pd.DataFrame,
        game: Game,
        decision: Decision,
        formulas: list[str],
        keep: Sequence[str],
    ) -> set[str]:
        """The columns that stay with the fit. The others may be private, and are not needed."""
        named = {column for formula in formulas for column in columns_in(split_formula(formula)[1])}
        named |= {*filter(None, [self.by, *keep]), *game.columns().values()}
        derived = [stimulus.name for stimulus in decision.stimuli if stimulus.is_category]
        valid = {
            *table.columns,
            *derived,
            *decision.situation,
            *game.setting_fields(),
        }
        check_known("column", named, valid)
        terms = {name for each in game.decisions for name in game.term_names(each)}
        terms |= {*decision.situation, *game.seen(decision), "endowment", "reputation"}
        terms |= {name for each in game.decisions for name in each.outcome}
        filtered = [*filter_columns(self.where), *filter_columns(self.score_where)]
        return {*COLUMNS, *named, *terms, *filtered}


def _names(given: bool | Sequence[str]) -> bool | list[str]:
    return given if isinstance(given, bool) else [given] if isinstance(given, str) else list(given)


def _filter_text(chosen: RowFilter | None) -> str | None:
    return chosen if chosen is None or isinstance(chosen, str) else "(a mask)"
