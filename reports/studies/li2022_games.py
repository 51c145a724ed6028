"""Li et al. 2022, Fig. 5: the stochastic game and the public goods game."""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from ...agents import COOPERATE, Real, Rule, ops
from ...environments import memory_one_grid, payoff_matrix, payoffs, replicator
from ..page import Plate, Table
from ..reproduction import Claim
from . import li2022_figures as figures
from .li2022_pairs import Findings

NOISE = 0.001
BENEFITS = (1.2, 1.5, 1.8, 2.0, 2.1, 2.4, 3.0)
FACTORS = (1.2, 1.4, 1.5, 1.6, 2.0, 3.0)


class LastMoves(NamedTuple):
    own: Any
    cooperators: Any


class FourPlayerRule(Rule):
    """Cooperate by my last move and the number of my three co-players who cooperated.

    The table is one parameter, read as eight bits, so that all 256 rules are solved at once.
    """

    decision = COOPERATE
    table = Real(0.0, low=0, high=255, fitted=False)

    def start(self, game: Any) -> LastMoves:
        return LastMoves(1.0, 3.0)

    def choose(self, state: LastMoves, situation: Any) -> Any:
        place = 2 ** (4 * state.own + state.cooperators)
        return ops.at_most(place, ops.modulo(self.table, 2 * place))

    def learn(self, state: LastMoves, situation: Any, outcome: Any) -> LastMoves:
        return LastMoves(outcome.own, 3 * outcome.others)


def outcome(payoff: pd.DataFrame, cooperation: Any, generations: int, seed: int) -> dict[str, Any]:
    """Evolve with CURE and without it."""
    evolve = partial(
        replicator, generations=generations, mutation=0.1, fitness="shifted", seed=seed
    )
    found: dict[str, Any] = {}
    for label, rules in (("without", payoff.index.drop("CURE")), ("with", payoff.index)):
        shares = evolve(payoff.loc[rules, rules]).final["share"][rules]
        found[f"cooperation {label} CURE"] = shares @ cooperation.loc[rules, rules] @ shares
    return found | {"CURE": shares["CURE"], "WSLS": shares["WSLS"], "commonest": shares.idxmax()}


def stochastic_game(quick: bool, seed: int) -> Findings:
    rules: dict[str, Any] = memory_one_grid((0, 1)) | {"CURE": "cure"}
    rules["WSLS"] = rules.pop("(1, 0, 0, 1)")
    rows = []
    for formula, benefit in product(("exact", "the authors'"), BENEFITS):
        game, theirs = f"stochastic:b1={benefit},noise={NOISE}", formula != "exact"
        matrix = payoff_matrix(rules, game=game, independent_states=theirs)
        found = outcome(matrix.payoff, matrix.cooperation, 200_000 if quick else 1_000_000, seed)
        rows.append({"payoffs": formula, "b1": benefit} | found)
    table = pd.DataFrame(rows)

    pair = [
        payoffs("cure", "coin", game="stochastic", noise=NOISE, independent_states=theirs).payoff
        for theirs in (False, True)
    ]
    yield Claim(
        "Fig. 5a: CURE enforces equal payoffs in the stochastic game",
        "equal",
        f"{pair[0][0]:.5f} against {pair[0][1]:.5f} for a coin",
        abs(pair[0][0] - pair[0][1]) < 1e-9,
        criterion="within 1e-09",
        note=(
            "The authors' archive takes the state to be independent of the moves. That gives "
            f"{pair[1][0]:.5f} and {pair[1][1]:.5f}."
        ),
    )
    for _, row in table[table["b1"] == 1.5].iterrows():
        without, beside = row["cooperation without CURE"], row["cooperation with CURE"]
        yield Claim(
            f"Fig. 5b, c: at b1 = 1.5, cooperation needs CURE ({row['payoffs']} payoffs)",
            "as stated",
            f"cooperation {without:.3f} without, {beside:.3f} with; CURE's share {row['CURE']:.3f}",
            bool(without < 0.5 < beside),
            criterion="below 0.5, and above",
        )
    exact = table[table["payoffs"] == "exact"].set_index("b1")
    caption = "The paper's Fig. 5b and c, with exact payoffs: 16 pure memory-one rules, and CURE."
    yield Plate(
        "fig5-stochastic", figures.other_game(exact, "Benefit in the good state, b1"), caption
    )
    yield Table("The stochastic game", table.round(4), "The last generation.", "stochastic.csv")


def public_goods(quick: bool, seed: int) -> Findings:
    rules: dict[str, Any] = {f"{table:08b}": FourPlayerRule(table=table) for table in range(256)}
    rules |= {"WSLS": rules.pop("10000001"), "CURE": "cure:tolerance=0.5"}
    game = f"public-goods:n=4,r=1.5,noise={NOISE}"
    matrix = payoff_matrix(rules, game=game, games=2, horizon=5000 if quick else 50_000, seed=seed)
    # No rule reads the payoffs, so the same play gives them for every factor r.
    pot = (matrix.payoff + matrix.cooperation) / 1.5
    generations = 50_000 if quick else 1_000_000
    table = pd.DataFrame(
        {"r": r} | outcome(r * pot - matrix.cooperation, matrix.cooperation, generations, seed)
        for r in FACTORS
    ).set_index("r")

    groups = [
        payoffs(rules["CURE"], rule, game=game).payoff for rule in ("all-or-none", "alld", "coin")
    ]
    claim = "Fig. 5d: CURE earns the mean of the rest of its group: the largest gap in three groups"
    yield Claim.near(claim, 0, max(abs(own - rest) for own, rest in groups), 1e-9)
    note = (
        f"{matrix.warnings[0]} The paper's games were far longer, and the winner is sensitive to "
        "these payoffs, so a miss here is weak evidence against it."
    )
    for kind, factors, published, needed in (
        ("CURE", table.index <= 1.5, "above 0.97 up to r = 1.5", 0.9),
        ("WSLS", table.index >= 1.6, "leads from r = 1.6", 0.5),
    ):
        shares = table.loc[factors, kind]
        yield Claim(
            f"Fig. 5e, f: the share of {kind} in the public goods game",
            published,
            ", ".join(f"{share:.2f} at r = {r:g}" for r, share in shares.items()),
            bool((shares > needed).all()),
            criterion=f"all above {needed}",
            note=note,
        )
    caption = "The paper's Fig. 5e and f: 256 pure rules for groups of four, and CURE."
    yield Plate("fig5-public-goods", figures.other_game(table, "Multiplication factor, r"), caption)
    caption = (
        "The last generation. A rule's digits are its moves (1 is C) after my C with 3, 2, 1 and 0 "
        "other cooperators, and then after my D."
    )
    yield Table("The public goods game", table.round(4).reset_index(), caption, "public_goods.csv")
