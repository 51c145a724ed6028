"""Li et al. 2022: CURE among many rules. Figs 3 and 4, and the variants of the supplement."""

from functools import partial
from typing import Any

import pandas as pd
from tqdm import tqdm

from ...environments import (
    Evolution,
    invasion_threshold,
    memory_one_grid,
    payoff_matrix,
    payoffs,
    replicator,
)
from ..page import Plate, Table
from ..pages.evolution import plot_simplex
from ..reproduction import Claim
from . import li2022_figures as figures
from .li2022_pairs import LONGER, Findings

# The grid's chances include a noise of 0.01. This lapse flips as many of CURE's moves.
CURE = "cure:lapse=0.02"
COARSE = (0.01, 0.3, 0.6, 0.9, 0.99)
REWARDS = (2.6, 3.55, 3.6, 3.625, 3.65, 3.675, 3.7, 4.5)
SUPPLEMENT = "The paper says only that its results are robust to this."


def three_rules(seed: int) -> Findings:
    matrix = payoff_matrix(["cure", "allc", "alld"], noise=0.05)
    starts = ({"cure": 0.05}, {"cure": 0.3, "alld": 0.65}, {"cure": 0.1, "allc": 0.88})
    for mutation, case in ((0.0, "without"), (0.1, "with")):
        evolve = partial(replicator, generations=1_000_000, mutation=mutation, mutation_from=2000)
        runs = [evolve(matrix, start=start, seed=seed) for start in starts]
        ends = pd.DataFrame([run.final["share"] for run in runs])
        yield Claim(
            f"ALLC, ALLD and CURE coexist stably, {case} mutation",
            "as stated",
            ", ".join(
                f"{rule} {shares.min():.3f} to {shares.max():.3f}" for rule, shares in ends.items()
            ),
            bool(ends.min().min() > 1e-4 and (ends.max() - ends.min()).max() < 0.01),
            criterion="three starts end within 0.01, with all three above 0.0001",
            reconstruction=True,
            note="At noise 0.05. The paper does not say whether this contest has mutation.",
        )
    caption = "ALLC, ALLD and CURE at noise 0.05, with mutation, from three starts."
    yield Plate("simplex", plot_simplex(*runs), caption)


def kinds(run: Evolution) -> dict[str, float]:
    """The final shares of CURE, of WSLS, and of the GTFT-like rules (0.99, ·, 0.99, ·)."""
    shares = run.final["share"]
    return {
        "CURE": shares[shares.index.str.startswith("CURE")].sum(),
        "GTFT-like": shares[shares.index.str.match(r"\(0.99, [\d.]+, 0.99,")].sum(),
        "WSLS": shares["(0.99, 0.01, 0.01, 0.99)"],
    }


def figures_3_and_4(quick: bool, seed: int) -> Findings:
    grid: dict[str, Any] = memory_one_grid(COARSE) if quick else memory_one_grid()
    evolve = partial(replicator, generations=200_000 if quick else 1_000_000, seed=seed)
    mutating = partial(evolve, mutation=0.1, mutation_from=2000)
    with_cure = grid | {"CURE": CURE}
    plans = {
        "a: without CURE": partial(mutating, grid),
        "b: tolerance 1": partial(mutating, with_cure),
        "c: tolerance 2": partial(mutating, grid | {"CURE": f"{CURE},tolerance=2"}),
        "e: no mutation": partial(evolve, with_cure),
        "f: CURE never arises by mutation": partial(mutating, with_cure, mutants=list(grid)),
    }
    runs = {name: plan() for name, plan in tqdm(plans.items(), "Fig. 3", disable=None)}
    size = f"{len(grid) + 1:,} rules." if quick else ""
    for name, run in runs.items():
        winner = "GTFT-like" if name.startswith("a") else "CURE"
        share = kinds(run)[winner]
        claim = f"Fig. 3{name}. The final share of {winner}{' rules' * (winner != 'CURE')}"
        yield Claim(claim, "a majority", share, share > 0.5, criterion="above 0.5", note=size)
    without, beside = (runs[name].mean_payoff.iloc[-20:].mean() for name in list(runs)[:2])
    yield Claim(
        "Fig. 3d: with CURE, the mean payoff is near the maximum of 3, and above that without",
        "as stated",
        f"{beside:.4f} against {without:.4f}",
        bool(without < beside and beside > 2.95),
        criterion="above 2.95, and higher",
        note=size,
    )
    caption = (
        f"The paper's Fig. 3, with {len(grid):,} memory-one rules, named by their chances of "
        "cooperating after CC, CD, DC and DD. Grey rules reach a share of 0.01."
    )
    yield Plate("fig3", figures.many_rules(runs), caption)

    ends = {3.0: kinds(runs["b: tolerance 1"])}
    for reward in tqdm(REWARDS[::2] if quick else REWARDS, "Fig. 4", disable=None):
        ends[reward] = kinds(mutating(with_cure, game=f"dilemma:R={reward}"))
    table = pd.DataFrame(ends).T.sort_index().rename_axis("R")
    if quick:
        why = "The borders depend on the grid, so they need the full run."
        yield Claim.not_attempted("Fig. 4: CURE, GTFT and WSLS lead in turn", "3.625, 3.675", why)
    else:
        yield from _regimes(table)
    caption = (
        f"The paper's Fig. 4, with {len(grid):,} memory-one rules: final shares by the reward. "
        "Dotted lines are its borders, with 14,641."
    )
    yield Plate("fig4", figures.regimes(table), caption)
    yield Table("Final shares by reward", table.round(4).reset_index(), file="rewards.csv")


def _regimes(ends: pd.DataFrame) -> Findings:
    leaders = ends.idxmax(axis=1)
    regimes = leaders[leaders != leaders.shift()].tolist()
    yield Claim(
        "Fig. 4: as the reward R grows, three kinds of rule lead in turn",
        "CURE, GTFT-like, WSLS",
        ", ".join(regimes),
        regimes == list(ends.columns),
        criterion="the same order",
    )
    lasts = ends.index[ends["CURE"] > 0.25].max()
    note = f"GTFT-like rules are counted together. CURE keeps over a quarter up to R = {lasts:g}."
    for kind, published in (("CURE", 3.625), ("WSLS", 3.675)):
        after = leaders != kind if kind == "CURE" else leaders == kind
        low, high = leaders.index[~after].max(), leaders.index[after].min()
        yield Claim(
            f"Fig. 4: the reward at which {kind} {'loses' if kind == 'CURE' else 'takes'} the lead",
            published,
            f"between {low:g} and {high:g}",
            bool(low <= published <= high),
            criterion="the interval holds it, ends included",
            note=note if kind == "CURE" else "",
        )


def variants(quick: bool, seed: int) -> Findings:
    evolve = partial(replicator, generations=200_000, mutation=0.1, mutation_from=2000, seed=seed)
    tolerances = {
        f"CURE {tolerance}": f"{CURE},tolerance={tolerance}" for tolerance in (1, 2, 3, 4, 5)
    }
    selected = {rule: rule for rule in ("allc", "alld", "tft", "gtft", "wsls", "extort2")}
    discounted = selected | {"CURE, discount 0.99": "cure:discount=0.99"}
    runs = {
        "other tolerances": evolve(memory_one_grid(COARSE) | tolerances),
        "longer memories": evolve({"CURE": "cure"} | {rule: rule for rule in LONGER}, noise=0.01),
        "discounting": evolve(discounted, noise=0.01, games=400, horizon=2000 if quick else 20_000),
    }
    for name, run in runs.items():
        shares = run.final["share"]
        share = shares[shares.index.str.startswith("CURE")].sum()
        yield Claim(
            f"CURE still prevails with {name}",
            "robust",
            f"{share:.3f}; the commonest is {shares.idxmax()}",
            share > 0.5,
            criterion="above 0.5, from equal shares at noise 0.01",
            reconstruction=True,
            note=f"{SUPPLEMENT} {' '.join(run.warnings)}".strip(),
        )
    caption = (
        "Our versions of the supplement's contests, at noise 0.01 and with mutation: tolerances 1 "
        "to 5 among 625 memory-one rules; CURE among three rules with longer memories; and "
        "discounted CURE among six memory-one rules."
    )
    yield Plate("variants", figures.contests(runs), caption)
    rivals = ("cure:tolerance=0", "cure:tolerance=2", "cure:tolerance=5", *LONGER)
    table = pd.DataFrame(
        {"rival": rival, "CURE against it": payoffs("cure", rival, noise=0.01).payoff[0]}
        | {"it against itself": payoffs(rival, rival, noise=0.01).payoff[0]}
        | {"CURE invades from": invasion_threshold("cure", rival, noise=0.01)}
        | {"it invades from": invasion_threshold(rival, "cure", noise=0.01)}
        for rival in rivals
    )
    caption = "CURE has tolerance 1, and the noise is 0.01. From a share of 1 means never."
    yield Table("Other tolerances and longer memories", table, caption, "rivals.csv")
