"""The report on `score`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...inference.likelihood.accuracy import Scores
from ..page import Page, Plate, Table
from ..style import AGENTS, PEOPLE, panels, styled

MOST_GROUPS = 12


def _groups(scores: Scores, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    by = scores.settings["by"]
    return [(f"{by} = {name}", rows) for name, rows in table.groupby(by)] if by else [("", table)]


@styled
def plot_scores(scores: Scores) -> Figure:
    """Each participant's share of moves predicted, by rule, and the share of all moves."""
    groups = _groups(scores, scores.scores)[:MOST_GROUPS]
    totals = scores.scores.groupby("rule", sort=False)[["correct", "decisions"]].sum()
    rules = (totals.correct / totals.decisions).sort_values(ascending=False, kind="stable").index
    size = (6.5 if len(groups) == 1 else 4.3, 1.2 + 0.32 * len(rules))
    figure, axes = panels(len(groups), columns=2, size=size, sharex=True, sharey=True)
    jitter = np.random.default_rng(0)
    for axis, (title, table) in zip(axes, groups, strict=True):
        place = rules.get_indexer(table.rule) + jitter.uniform(-0.28, 0.28, len(table))
        share = table.correct / table.decisions
        axis.plot(share, place, ".", color=AGENTS, alpha=0.35, label="a participant")
        sums = table.groupby("rule")[["correct", "decisions"]].sum().reindex(rules)
        overall = sums.correct / sums.decisions
        axis.plot(overall, range(len(rules)), "|", color=PEOPLE, ms=15, mew=2, label="all moves")
        axis.set(title=title, xlabel="share of moves predicted", xlim=(-0.02, 1.02))
        axis.set_yticks(range(len(rules)), rules)
    axes[0].set_ylim(len(rules) - 0.5, -0.5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def page(scores: Scores) -> Page:
    summary, settings = scores.summary, scores.settings
    groups = _groups(scores, summary)
    findings = []
    for title, table in groups[:3]:
        best = table.iloc[0]
        findings.append(
            f"{f'With {title}, ' if title else ''}{best.rule} predicts {best.share_correct:.1%} of "
            f"{best.decisions:,} moves{', which no other beats,' if len(table) > 1 else ''} and "
            f"every move of {best.all_correct} of {best.participants} participants."
        )
    if len(groups) > 3:
        findings.append(f"The table has the other {len(groups) - 3} groups.")
    shown = f" The first {MOST_GROUPS} groups are shown." if len(groups) > MOST_GROUPS else ""
    return Page(
        title="Moves that fixed rules predict",
        finding=" ".join(findings),
        verdict="Counts do not say who follows which rule: where rules agree, as after mutual "
        "cooperation, one move counts for all of them. To tell rules apart, fit a mixture.",
        experiment=scores.experiment,
        plates=[Plate("scores", plot_scores(scores), f"Moves predicted by each rule.{shown}")],
        tables=[
            Table(
                "By rule",
                summary,
                "all_correct counts the participants whose every move was predicted. expected is "
                "the sum of the moves' probabilities. scores.csv has each participant.",
                "summary.csv",
            )
        ],
        repeat={name: value for name, value in settings.items() if value},
        methods=f"Each rule was run along each participant's own history of carried-out moves, "
        f"with its parameters fixed. A '{settings['decision']}' move counted as predicted if it "
        "was the rule's single likeliest option. The intended move was scored where the log has "
        "it, and missed moves were left out.",
    )
