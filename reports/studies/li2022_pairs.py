"""Li et al. 2022: CURE against one rule at a time. Figs 1 and 2, and equations 1 to 3."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from ...agents import Player
from ...agents.rules import MemoryOne
from ...environments import invasion_threshold, memory_one_grid, payoff_matrix, payoffs, replicator
from ..page import Plate, Table
from ..reproduction import Claim
from . import li2022_figures as figures

type Findings = Iterator[Claim | Plate | Table]

NOISES = (0.01, 0.05, 0.1)
LONGER = ("aon2", "tft-atft", "capri")
# Whether the paper finds that CURE invades them from a share of 0.001.
RESIDENTS = {
    "alld": True, "hard-majority": True, "extort2": True,
    "tft": True, "gtft": True, "contrite-tft": True,
    "wsls": False, "allc": False, "soft-majority": False,
}  # fmt: skip
WSLS_THRESHOLDS = (0.488, 0.437, 0.368)
NOTES = {
    "extort2": "The authors' archive starts this contest from 0.004.",
    "contrite-tft": "Ours is the standard rule, by standing. The authors' archive has another.",
    "hard-majority": "Simulated, in shorter games than the paper's.",
    "soft-majority": "Simulated. Two such players may lock into defection, which lets CURE in.",
}


def equation_1(tolerance: float, e: float) -> float:
    slack = 2 * tolerance * (1 - 2 * e)
    return 1 - e * (2 - 3 * e + slack) / (1 - 2 * e**2 + slack)


def equation_2(tolerance: float, e: float) -> float:
    slack = 2 * tolerance * (1 - 2 * e)
    both = (1 - e) ** 2 * (1 - 2 * (1 - e) * e + slack)
    one = 2 * e * (1 - e) * ((1 - e) ** 2 + slack / 2)
    neither = e**2 * (3 - 2 * (3 - e) * e + slack)
    return (3 * both + 5 * one + neither) / (1 - 2 * e**2 + slack)


def moves_with_errors(rule: str, errors: set[int], rounds: int = 12) -> pd.DataFrame:
    """Two players of a rule. In the given rounds, Bob defects by mistake."""
    alice, bob, rows = Player(rule), Player(rule), []
    for number in range(1, rounds + 1):
        hers, his = alice.choose(), bob.choose() * (number not in errors)
        alice.learn(others=his)
        bob.learn(own=his, others=hers)
        rows.append({"round": number, "Alice": hers, "Bob": his, "error": number in errors})
    return pd.DataFrame(rows).set_index("round")


def figure_1() -> Findings:
    tft, cure = moves_with_errors("tft", {3}), moves_with_errors("cure:tolerance=2", {3, 5, 8})
    together = [int((play["Alice"] & play["Bob"]).loc[10:].sum()) for play in (tft, cure)]
    yield Claim(
        "Fig. 1c: one error ends cooperation between TFT players, and three do not between CUREs",
        "as stated",
        f"both cooperate in {together[0]} and in {together[1]} of the last 3 rounds",
        together == [0, 3],
        criterion="in none, and in all",
    )
    rows = []
    for tolerance, e in product((1, 2, 3, 10), (0.001, *NOISES, 0.2, 0.3, 0.4)):
        pair = payoffs(*[f"cure:tolerance={tolerance}"] * 2, noise=e)
        rows.append(
            {"tolerance": tolerance, "noise": e}
            | {"cooperation": pair.cooperation[0], "equation 1": equation_1(tolerance, e)}
            | {"payoff": pair.payoff[0], "equation 2": equation_2(tolerance, e)}
        )
    table = pd.DataFrame(rows)
    for number, name in enumerate(("cooperation", "payoff"), start=1):
        error = abs(table[name] - table[f"equation {number}"]).max()
        claim = f"Equation {number}, CURE's {name} with itself: the largest error in 28 settings"
        yield Claim.near(claim, 0, error, 1e-9)
    caption = (
        "The paper's Fig. 1c, with errors in rounds of our choice (ringed), and its equation 1 "
        "(lines) beside our chain (dots)."
    )
    plays = {"TFT": tft, "CURE, tolerance 2": cure}
    yield Plate("fig1", figures.errors_and_noise(plays, table, equation_1), caption)


def fairness(seed: int) -> Findings:
    chances = np.random.default_rng(seed).random((100, 4))
    others = [MemoryOne(cc=cc, cd=cd, dc=dc, dd=dd) for cc, cd, dc, dd in chances]
    payoff = payoff_matrix(["cure", *LONGER, *others], noise=0.05).payoff
    gap = abs(payoff["cure"] - payoff.loc["cure"]).max()
    claim = "Equation 3, CURE and its opponent earn the same: the largest gap over 103 opponents"
    yield Claim.near(claim, 0, gap, 1e-9)
    rate = payoffs("cure", "alld", noise=0.05).cooperation[0]
    yield Claim.near("Against ALLD, CURE cooperates only by error (noise 0.05)", 0.05, rate, 1e-9)
    rarest = min(payoffs("cure", "wsls", noise=0.05).outcomes.values())
    yield Claim.near("Against WSLS, all four outcomes are equally common", 0.25, rarest, 1e-9)


def near_nash() -> Findings:
    deviations = {
        rule: rule for rule in ("cure", "allc", *LONGER, "contrite-tft", "cure:tolerance=5")
    }
    rows = []
    for e in (0.1, 0.01, 0.001, 0.0001, 0):
        payoff = payoff_matrix(deviations | memory_one_grid((0, 0.5, 1)), noise=e).payoff["cure"]
        gains = (payoff - payoff["cure"]).round(12)
        rows.append({"noise": e, "best deviation": gains.idxmax(), "gain": gains.max()})
    table = pd.DataFrame(rows)
    gains, among = table["gain"].to_numpy(), f"Among {len(payoff) - 1} deviations, so not a proof."
    claim = "Without errors, no deviation from CURE gains anything"
    yield Claim.near(claim, 0, gains[-1], 1e-9, note=among)
    yield Claim(
        "CURE is nearly a Nash equilibrium: the gain from deviating vanishes with the noise",
        "positive, and tends to 0",
        ", ".join(
            f"{gain:.2g} at {e:g}" for e, gain in zip(table["noise"][:-1], gains, strict=False)
        ),
        bool((gains[:-1] > 0).all() and (gains[:-1] < table["noise"][:-1]).all()),
        criterion="positive, and below the noise",
        note=among,
    )
    yield Table("Deviating from CURE", table, "The largest gain per round.", "deviations.csv")


def contest(resident: str, e: float, quick: bool, seed: int) -> tuple[pd.DataFrame, float]:
    """The payoffs of CURE and a resident, and their largest standard error."""
    # A majority rule locks in early with itself, so that takes many short games. Against CURE it
    # takes long ones, and the mean of the two payoffs, which are equal only in the limit.
    scale = 1 if quick else 10
    own = payoffs(resident, resident, noise=e, games=5000 * scale, horizon=300, seed=seed)
    met = payoffs("cure", resident, noise=e, games=200, horizon=3000 * scale, seed=seed)
    cure, shared = payoffs("cure", "cure", noise=e).payoff[0], sum(met.payoff) / 2
    names = ["cure", resident]
    payoff = pd.DataFrame([[cure, shared], [shared, sum(own.payoff) / 2]], names, names)
    return payoff, max(*own.payoff_se, *met.payoff_se)


def figure_2(quick: bool, seed: int) -> Findings:
    courses, rows = {}, []
    for resident, e in product(RESIDENTS, NOISES):
        payoff, error = contest(resident, e, quick, seed)
        run = replicator(payoff, start={"cure": 0.001}, generations=1_000_000)
        courses[resident, e] = run.shares["cure"]
        rows.append(
            {"resident": resident, "noise": e, "CURE against it": payoff.loc["cure", resident]}
            | {"it against itself": payoff.loc[resident, resident], "largest se": error}
            | {"final share of CURE": run.final["share"]["cure"]}
        )
    table = pd.DataFrame(rows)
    for resident, invades in RESIDENTS.items():
        shares = table.loc[table["resident"] == resident, "final share of CURE"]
        yield Claim(
            f"Fig. 2: from 0.001, CURE {'invades' if invades else 'does not invade'} {resident}",
            "at noise 0.01, 0.05 and 0.1",
            "final shares " + ", ".join(f"{share:.3f}" for share in shares),
            bool((shares > 0.5 if invades else shares < 0.01).all()),
            criterion="all above 0.5" if invades else "all below 0.01",
            reconstruction=resident == "contrite-tft",
            note=NOTES.get(resident, ""),
        )
    for e, published in zip(NOISES, WSLS_THRESHOLDS, strict=True):
        claim = f"Fig. 2g: the share from which CURE invades WSLS, at noise {e:g}"
        yield Claim.near(claim, published, invasion_threshold("cure", "wsls", noise=e), 0.001)
    caption = "The paper's Fig. 2: CURE's share among nine residents, from a start of 0.001."
    yield Plate("fig2", figures.invasions(courses), caption)
    caption = "Payoffs per round. A standard error of 0 marks exact ones."
    yield Table("CURE among nine residents", table.round(5), caption, "invasions.csv")
