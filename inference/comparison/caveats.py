"""What qualifies a ranking."""

from collections.abc import Mapping

import pandas as pd

from ..estimation.results import Fit
from ..posterior.held_out import rough_densities
from .candidates import is_ml
from .scores import Score, standard_error

FEW_PARTICIPANTS = 10


def caveats_about(
    fits: Mapping[str, Fit], table: pd.DataFrame, scores: Mapping[str, Mapping[str, Score]]
) -> list[str]:
    doubts = []
    if unsure := [name for name, fit in fits.items() if not fit.diagnostics["converged"]]:
        doubts.append(
            f"These fits fail their own diagnostics, and may rank wrongly: {listed(unsure)}."
        )
    for method, scored in scores.items():
        if failed := [
            f"{scores.unconverged} of {name}"
            for name, scores in scored.items()
            if scores.unconverged
        ]:
            doubts.append(
                f"Some refits without {method} fail their diagnostics: {listed(failed)}. They use "
                "the fit's own settings, so fit it with more draws."
            )
        doubts += [
            f"The densities of left-out {method} under {name} are rough: {text}."
            for name, scores in scored.items()
            if (text := rough_densities(scores.errors))
        ]
        rows = table[table.method == method]
        doubts += _caveats_about_ties(rows, fits)
        if method == "trials":
            doubts += _caveats_about_trials(rows, scored)
        elif (count := len(scored[rows.fit.iloc[0]].people)) < FEW_PARTICIPANTS:
            doubts.append(f"Standard errors from only {count} participants are rough.")
    return list(dict.fromkeys(doubts))


def _caveats_about_ties(rows: pd.DataFrame, fits: Mapping[str, Fit]) -> list[str]:
    chosen, close = rows[rows.chosen].iloc[0], rows[rows.top | rows.tied]
    unpooled = fits[chosen.fit]._model.unpooled
    if not unpooled or is_ml(fits[chosen.fit]) or chosen.parameters == close.parameters.max():
        return []
    return [
        f"{chosen.fit} wins a tie as the simpler fit, but it has no pooling for "
        f"{listed(unpooled)}, and its count of parameters leaves out each person's own values. "
        f"It is not simpler than {close.fit[close.parameters.idxmax()]}: report the tie."
    ]


def _caveats_about_trials(rows: pd.DataFrame, scores: Mapping[str, Score]) -> list[str]:
    doubts, leader = [], rows.fit.iloc[0]
    if high := [f"{row.high_k:,.0f} under {row.fit}" for row in rows.itertuples() if row.high_k]:
        doubts.append(
            f"Of {rows.decisions.iloc[0]:,} trials, a high Pareto k makes LOO unreliable for "
            f"{listed(high)}. Confirm a close result with --leave-out rounds."
        )
    for row in rows[rows.difference < -2 * rows.difference_se].itertuples():
        gaps = scores[row.fit].people.elpd - scores[leader].people.elpd
        error = standard_error(gaps.to_numpy())
        if len(gaps) >= FEW_PARTICIPANTS and -row.difference < 2 * error:
            doubts.append(
                f"The lead of {leader} over {row.fit} varies by person, and may not hold for "
                f"others: over participants, it is {-row.difference:.1f} ± {error:.1f}."
            )
    return doubts


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
