"""What qualifies a ranking."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ...runtime.wording import joined
from ..estimation.results import Fit
from ..posterior.held_out import rough_densities
from .scores import Score

# A trial with a high Pareto k may be off by about this much in its log density.
DOUBT_PER_TRIAL = 1.0


def warnings_about(
    fits: Mapping[str, Fit], scores: Mapping[str, Mapping[str, Score]]
) -> Iterator[str]:
    if unsure := [name for name, fit in fits.items() if not fit.diagnostics["converged"]]:
        yield f"These fits fail their own diagnostics, and may rank wrongly: {joined(unsure)}."
    for method, scored in scores.items():
        failed = [f"{own.unconverged} of {name}" for name, own in scored.items() if own.unconverged]
        if failed:
            yield (
                f"Some refits without {method} fail their diagnostics: {joined(failed)}. They use "
                "the fit's own settings, so fit it with more draws."
            )
        for name, own in scored.items():
            if text := rough_densities(own.errors):
                yield f"The densities of left-out {method} under {name} are rough: {text}."


def about_pareto_k(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """A warning if the trials with a high k could move a fit into or out of a tie, else a note."""
    rows = table[table.method == "trials"]
    if rows.empty or not rows.high_k.any():
        return [], []
    counts = [f"{row.high_k:,.0f} under {row.fit}" for row in rows.itertuples() if row.high_k]
    text = f"Of {rows.decisions.iloc[0]:,} trials, Pareto k is high for {joined(counts)}."
    doubt = DOUBT_PER_TRIAL * (rows.high_k + rows.high_k.iloc[0])
    if ((rows.difference + rows.margin).abs() < doubt)[~rows.top].any():
        return [f"{text} That may change the ranking: confirm it with --leave-out rounds."], []
    return [], [f"{text} The ranking would stand if each were off by {DOUBT_PER_TRIAL:g}."]
