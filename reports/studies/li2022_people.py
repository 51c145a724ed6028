"""Li et al. 2022, Fig. 6: the experiment, from a log that the user names."""

from typing import Any

import pandas as pd
from scipy.stats import mannwhitneyu

from ...agents import InputError
from ...environments import read_log, tidy_log
from ...inference import score
from ..page import Plate, Table
from ..reproduction import Claim
from . import li2022_figures as figures
from .li2022_pairs import LONGER, Findings

WITHOUT, WITH = TREATMENTS = ("without errors", "with errors")
# As in the authors' table of moves, and in their oTree export.
TREATMENT_COLUMNS = ("treatment", "participant.condition")
RIVALS = ("grim", "tft", "fbf", "wsls", *LONGER)
CURE = "cure:tolerance=3"


def experiment(log: Any) -> pd.DataFrame:
    """The first 20 rounds. The treatment with errors is the one in which moves were flipped."""
    moves = tidy_log(log) if isinstance(log, pd.DataFrame) else read_log(log)
    column = next((column for column in TREATMENT_COLUMNS if column in moves), None)
    if column is None or not {"intended", "group"} <= set(moves):
        raise InputError(
            "Fig. 6 needs a log with `intended`, `group` and `treatment` columns. Convert the "
            "authors' file with `reciprocity import`."
        )
    moves = moves[moves["round"] <= 20]
    flipped = (abs(moves["intended"] - moves["action"]) > 0).groupby(moves[column]).any()
    if sorted(flipped) != [False, True]:
        raise InputError(
            f"`{column}` must name two treatments, of which one has moves that differ from the "
            "intended ones. Check that this is the log of Li et al."
        )
    return moves.assign(treatment=moves[column].map(flipped).map({False: WITHOUT, True: WITH}))


def figure_6(log: Any) -> Findings:
    if log is None:
        why = "It needs the experiment's log: name it with --log."
        yield Claim.not_attempted(
            "Fig. 6a, b: cooperation without and with errors", "73.3%, 62.7%", why
        )
        yield Claim.not_attempted(
            "Fig. 6c: with errors, only CURE predicts many people", "13 of 86", why
        )
        return
    moves = experiment(log)
    pairs = 100 * moves.groupby(["treatment", "session", "group"])["action"].mean()
    for treatment, published in zip(TREATMENTS, (73.3, 62.7), strict=True):
        claim = f"Fig. 6a: per cent cooperation {treatment}"
        yield Claim.near(claim, published, pairs[treatment].mean(), 0.05)
    chance = mannwhitneyu(pairs[WITHOUT], pairs[WITH], use_continuity=False).pvalue
    yield Claim.near(
        "Fig. 6a: P of that difference, by Mann-Whitney on pairs", 0.018, chance, 0.0005
    )
    by_round = 100 * moves.groupby(["treatment", "round", "session", "group"])["action"].mean()
    means = by_round.groupby(["treatment", "round"]).mean().unstack("treatment")
    falls = means.loc[:10].mean() - means.loc[11:].mean()
    yield Claim(
        "Fig. 6b: cooperation falls slightly over the rounds, in both treatments",
        "as stated",
        " and ".join(f"{falls[treatment]:.1f}" for treatment in TREATMENTS)
        + " points, from half to half",
        bool((falls > 0).all()),
        criterion="both fall",
    )

    rules = ["cure:tolerance=2", CURE, *RIVALS, "allc"]
    summary = score(moves, rules, by="treatment").summary
    counts = summary.pivot(index="rule", columns="treatment", values="all_correct")
    counts = counts.loc[rules, list(TREATMENTS)]
    eight = counts.loc[[CURE, *RIVALS]]
    yield Claim(
        "Fig. 6c: without errors, all eight rules predict every move of about as many people",
        "equally well",
        f"{eight[WITHOUT].min()} to {eight[WITHOUT].max()} people",
        bool(eight[WITHOUT].min() >= 0.9 * eight[WITHOUT].max()),
        criterion="the fewest is 90% of the most",
    )
    ours, rival = eight[WITH][CURE], eight[WITH].drop(CURE).max()
    yield Claim(
        "Fig. 6c: with errors, only CURE of the eight predicts every move of many people",
        "CURE 13, firm-but-fair 1",
        f"{ours} against at most {rival}",
        bool(ours >= 5 * max(rival, 1)),
        criterion="five times the best rival",
        note=f"ALLC, which the paper leaves out, predicts {counts[WITH]['allc']}.",
    )
    note = f"The figure matches tolerance 2, which gives {counts[WITHOUT]['cure:tolerance=2']}."
    claim = "Fig. 6c: people whom CURE with the text's tolerance of 3 predicts, without errors"
    yield Claim.near(claim, 36, counts[WITHOUT][CURE], 0, note=note)
    yield Claim.near(
        "Fig. 6c: people whom firm-but-fair predicts, with errors", 1, counts[WITH]["fbf"], 0
    )
    caption = (
        "The paper's Fig. 6, with ALLC and a second tolerance added. Dots are pairs; bars and "
        "bands are standard errors over pairs. Participants saw both running counts of "
        "cooperation, which may favour CURE."
    )
    yield Plate("fig6", figures.people(pairs, by_round, counts), caption)
    caption = "Participants all of whose intended moves a rule predicts."
    yield Table("Rules and people", counts.reset_index(), caption, "predictions.csv")
