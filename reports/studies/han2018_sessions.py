"""Han et al.'s sessions, played by agents and measured as the paper measured its people."""

from typing import Any

import numpy as np
import pandas as pd

from ...environments import Design, Group, run

PLAYERS, PARTNERS, ROUNDS, LAST = 50, 4, 70, 35
STRUCTURES = ("ring", "well-mixed")

# The paper's people in the second half of a session. Shares are in per cent.
MEASURES = ["offer", "threshold", "rational", "best_response"]
DUAL_ROLE = pd.DataFrame(
    [[19.18, 9.92, 37.53, 39.78], [13.03, 4.90, 55.47, 30.03]], STRUCTURES, MEASURES
)
SINGLE_ROLE = pd.DataFrame(
    [[43.33, 35.83, 3.80, 54.73], [41.80, 33.65, 1.53, 45.93]], STRUCTURES, MEASURES
)


def pool(people: pd.Series) -> str:
    """Thresholds drawn anew each round, with these people's mean and share of 0s and 1s."""
    return f"pooled-threshold:rational={people.rational / 100:.4f},mean={people.threshold}"


def dual_role(structure: str, rules: Any) -> Design:
    network = {"name": structure, "size": PLAYERS, "degree": PARTNERS}
    return Design("dual-ultimatum", network, rules, rounds=ROUNDS)


def single_role(structure: str, proposer: str, responder: str) -> Design:
    name = "bipartite" if structure == "ring" else structure
    network = {"name": name, "size": PLAYERS, "degree": PARTNERS}
    players = {
        "proposers": Group(f"{proposer}:decision=offer", share=0.5),
        "responders": Group(responder),
    }
    return Design("dual-ultimatum", network, players, rounds=60)


def second_half(design: Design, sessions: int, seed: int) -> pd.DataFrame:
    """Each session's statistics over the second half of its rounds."""
    last = int(design.rounds[0]) // 2
    totals = run(design, replicates=sessions, seed=seed, last=last, log=False).totals
    everyone = totals[totals.players == "all"]
    return everyone.pivot(index="replicate", columns="statistic", values="value")


def behaviour(log: pd.DataFrame) -> pd.DataFrame:
    """A dual-role log as one row per player and round, with the paper's classes.

    `best_response` is 100 when no offer would have earned more against the thresholds of the last
    round's partners, and else 0. It is empty in the first round. `rational` marks a threshold of 0
    or 1 likewise.
    """
    keys = ["session", "participant", "round"]
    offers, thresholds = (
        log[log.decision == decision].set_index(keys) for decision in ("offer", "threshold")
    )
    plays = pd.DataFrame(
        {
            "offer": offers.action,
            "threshold": thresholds.action,
            "payoff": offers.payoff + thresholds.payoff,
            "partner": offers.partner,
        }
    ).reset_index()

    partners = plays.pop("partner").str.split("|", expand=True)
    met = np.column_stack(
        [
            thresholds.action.reindex([plays.session, partners[seat], plays["round"]])
            for seat in partners
        ]
    )
    faced = pd.DataFrame(met, pd.MultiIndex.from_frame(plays[keys]))
    before = faced.reindex([plays.session, plays.participant, plays["round"] - 1]).to_numpy()

    def earnings(offer: Any) -> Any:
        return (100 - offer) * (before <= offer[:, None]).sum(axis=1)

    # An offer above a threshold and below the next only gives money away.
    most = np.fmax.reduce([earnings(threshold) for threshold in before.T])
    best = earnings(plays.offer.to_numpy()) >= most
    kinds = {1: "altruistic", 0: "empathic", -1: "selfish"}
    return plays.assign(
        best_response=np.where(np.isnan(most), np.nan, 100.0 * best),
        rational=100.0 * (plays.threshold <= 1),
        kind=np.sign(plays.offer - plays.threshold).map(kinds),
    )


def play(structure: str, rules: Any, sessions: int, seed: int) -> pd.DataFrame:
    return behaviour(run(dual_role(structure, rules), replicates=sessions, seed=seed).log)
