"""Shaw et al.'s experiment, with simulated people who follow the reciprocity rules."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ...agents import Assignment, Decision, Fields, Seats, Varying, make_rule
from ...environments import CHOICE_SETS, Design, Group, run

PAIRS, ROUNDS = 19, 120
SETS = np.array(CHOICE_SETS, dtype=float)
# How far a choice set's reference point lies from its centre: a standard deviation, in points.
REFERENCE_SPREAD = 5.0


@dataclass(frozen=True)
class Role:
    """A source of players, with their own α, and for each choice set one reference point for all.

    α is log-normal with the published mean and standard deviation, cut at the most that a fit
    allows. The reference points lie about `centres`.
    """

    name: str
    decision: str
    rule: str
    alpha_mean: float
    alpha_sd: float
    centres: tuple[float, ...]

    @property
    def singular(self) -> str:
        return self.name.removesuffix("s")

    @property
    def measure(self) -> str:
        """The column of `exchanges` that holds this role's choice."""
        return "selfish_offer" if self.decision == "propose" else "selfish_accepted"

    def serves(self, decision: Decision) -> bool:
        return decision.name == self.decision

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]:
        variance = np.log1p((self.alpha_sd / self.alpha_mean) ** 2)
        spread = stats.lognorm(np.sqrt(variance), scale=self.alpha_mean * np.exp(-variance / 2))
        alpha = spread.ppf(seats.rng.uniform(0, spread.cdf(2), len(seats)))
        points = seats.rng.normal(self.centres, REFERENCE_SPREAD, (len(seats.draw_keys), len(SETS)))

        def reference(members: np.ndarray, situation: Fields) -> np.ndarray:
            offered = np.column_stack([situation.generous, situation.selfish])
            choice_set = (offered[:, None] == SETS).all(axis=2).argmax(axis=1)
            return points[seats.replicate[members], choice_set].clip(0, 100)

        values = {"alpha": alpha, "reference": Varying(reference)}
        return [Assignment(make_rule(self.rule).serving(decision), np.arange(len(seats)), values)]


PROPOSERS = Role("proposers", "propose", "cox-proposer", 0.06, 0.03, (30,) * len(SETS))
RESPONDERS = Role("responders", "accept", "cox-responder", 0.41, 0.37, tuple(SETS[:, 1]))
ROLES = (PROPOSERS, RESPONDERS)


def simulate(experiments: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The log, in which each experiment is a session, and the players with their true α."""
    players = {role.name: Group(role, share=0.5) for role in ROLES}
    design = Design("ultimatum", f"pairs:size={2 * PAIRS}", players, rounds=ROUNDS)
    played = run(design, replicates=experiments, seed=seed)
    return played.log, played.players


def exchanges(log: pd.DataFrame) -> pd.DataFrame:
    """One row per pair and round, with the paper's two measures.

    `selfish_offer` is its MAX offer, and `selfish_accepted` is empty unless one was made. In a
    `PR` choice set the generous division favours the responder, and in a `PP` set neither does.
    """
    keys = ["session", "proposer", "responder", "round"]
    offers = log[log.decision == "propose"].rename(
        columns={"participant": "proposer", "partner": "responder"}
    )
    answers = log[log.decision == "accept"].rename(
        columns={"participant": "responder", "partner": "proposer", "action": "accepted"}
    )
    rows = offers[[*keys, "generous", "selfish", "action"]].merge(answers[[*keys, "accepted"]])
    selfish = rows.pop("action") == 0
    return rows.assign(
        condition=np.where(rows.generous > 50, "PR", "PP"),
        selfish_offer=selfish.astype(float),
        selfish_accepted=rows.accepted.where(selfish),
    )
