"""Shaw et al.'s claims, each beside what the simulated experiment shows."""

import numpy as np
import pandas as pd
from scipy import stats

from ..reproduction import Claim, our_claim, our_number
from .shaw2018_experiment import PROPOSERS, RESPONDERS, ROLES

MEASURES = {PROPOSERS: "Selfish offers are made", RESPONDERS: "Selfish offers are accepted"}
CONDITION_TEST = {PROPOSERS: "p < 0.001", RESPONDERS: "p = 0.033"}
BY_SHARE = {PROPOSERS: -0.53, RESPONDERS: -0.64}
PREDICTED = {PROPOSERS: 73.46, RESPONDERS: 85.57}
BY_ALPHA = {PROPOSERS: {"PR": -0.78, "PP": -0.88}, RESPONDERS: {"PR": -0.15, "PP": -0.07}}
AIC = {
    PROPOSERS: {"reciprocity": 2345.5, "roth-erev": 2866.2},
    RESPONDERS: {"reciprocity": 1272.2, "roth-erev": 1922.74},
}
# How near counts as agreeing, in percentage points and for a rank correlation.
POINTS, RHO = 5, 0.3


def _rho(one: pd.Series, other: pd.Series) -> float:
    return float(one.corr(other, method="spearman"))


def behaviour(rounds: pd.DataFrame) -> list[Claim]:
    """These need no fit, so they are measured on every simulated experiment."""
    claims = []
    for role in ROLES:
        pairs = rounds.pivot_table(role.measure, ["session", "proposer"], "condition").dropna()
        more = (pairs.PR - pairs.PP).groupby("session")
        found = more.agg(
            lambda gains: gains.median() > 0 and stats.wilcoxon(gains).pvalue < 0.05
        ).mean()
        sets = rounds.groupby(["session", "generous", "selfish"])[role.measure].mean().reset_index()
        rhos = [_rho(100 - rows.selfish, rows[role.measure]) for _, rows in sets.groupby("session")]
        claims += [
            our_claim(
                f"{MEASURES[role]} more when the alternative favours the responder (PR against PP)",
                CONDITION_TEST[role],
                f"{pairs.PR.mean():.0%} against {pairs.PP.mean():.0%}; significant in {found:.0%} "
                "of experiments",
                found > 0.5,
                "Wilcoxon's p < 0.05 in most experiments",
                "It depends on the choice sets and their reference points, which are ours.",
            ),
            our_number(
                f"{MEASURES[role]} less the more they keep for the proposer: ρ over choice sets",
                BY_SHARE[role],
                float(np.mean(rhos)),
                RHO,
                "The mean over experiments. It too depends on our reference points.",
            ),
        ]
    return claims


def prediction(people: pd.DataFrame) -> list[Claim]:
    return [
        our_number(
            f"Per cent of the {role.name}' choices that the reciprocity rule predicts",
            PREDICTED[role],
            people.predicted[people.role == role.name].mean(),
            POINTS,
            "Within the fitted sample, as in the paper.",
        )
        for role in ROLES
    ]


def comparison(ranking: pd.DataFrame) -> list[Claim]:
    claims = []
    for role in ROLES:
        rows = ranking[ranking.role == role.name].set_index("fit")
        best = rows.index[0]
        for rule, rival in rows.drop(role.rule).iterrows():
            aic = AIC[role]
            lead = rows.elpd[role.rule] - rival.elpd
            claims.append(
                our_claim(
                    f"Reciprocity fits the {role.name} better than {rule}",
                    f"AIC {aic['reciprocity']} against {aic[rule]}" if rule in aic else "p < 0.001",
                    f"by {lead:.0f} ± {rival.difference_se:.0f} in elpd"
                    if best == role.rule
                    else f"by {lead:.0f} in elpd; {best} is best",
                    best == role.rule and lead > 2 * rival.difference_se,
                    "it is best, and ahead by over 2 standard errors",
                    "The data come from the reciprocity rule, so this tests the design only.",
                )
            )
    return claims


def reciprocity(rounds: pd.DataFrame, players: pd.DataFrame, people: pd.DataFrame) -> list[Claim]:
    """One experiment's ρ swings with its reference points, so this takes the true α in all."""
    claims = []
    for role in ROLES:
        played = rounds.pivot_table(role.measure, ["session", role.singular], "condition")
        played = played.rename_axis(["session", "participant"]).reset_index().merge(players)
        refitted = people[people.role == role.name]
        for condition, published in BY_ALPHA[role].items():
            rhos = [_rho(rows.alpha, rows[condition]) for _, rows in played.groupby("session")]
            low, high = np.quantile(rhos, (0.05, 0.95))
            claims.append(
                our_number(
                    f"The {role.name}' α against how often {MEASURES[role].lower()}: ρ in "
                    f"{condition} rounds",
                    published,
                    float(np.mean(rhos)),
                    RHO,
                    f"The mean over experiments, for the true α; 90% lie from {low:.2f} to "
                    f"{high:.2f}. The refitted experiment's fitted α gives "
                    f"{_rho(refitted.alpha, refitted[condition]):.2f}.",
                )
            )
    return claims


NOT_ATTEMPTED = [
    Claim.not_attempted(
        "Responders have a higher α than proposers",
        "0.41 ± 0.37 against 0.06 ± 0.03",
        "These are inputs: our players' α is drawn to match them.",
    ),
    Claim.not_attempted(
        "Proposers are best fitted with a memory of 73 rounds",
        73,
        "It is an input, and the choices that would test it are not public.",
    ),
    Claim.not_attempted(
        "Proposers are slower than responders, and slower in PR rounds the higher their α",
        "2,007 against 1,107 ms; ρ = 0.58",
        "The response times are not public, and agents have none.",
    ),
    Claim.not_attempted(
        "Brain responses follow expected utility, and align more when the proposer's α is high",
        "ρ = 0.65 in the anterior midcingulate cortex",
        "The images are not public.",
    ),
]
