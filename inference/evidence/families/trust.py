"""The one public study of the trust game."""

from pathlib import Path

import pandas as pd

from ....environments.games.trust import Trust
from .family import Family, Feature, Sample, Study

GAME = "trust:endowment=10,multiplier=3,continuation=0"
# One study cannot show how studies differ, so we assume these standard deviations between them.
BOTH = {"anonymity": 6.0, "ending": 6.0, "spread": 4.0}
INVESTORS = BOTH | {
    "trust": 15.0,
    "responsiveness": 20.0,
    "general_rate": 0.15,
    "partner_rate": 0.15,
}
TRUSTEES = BOTH | {"repayment": 8.0, "generosity": 6.0, "gratitude": 6.0, "decline": 5.0}


def _dubois(folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "dubois2012.csv")
    known = log.treatment == "both_known"
    return [Sample(log[~known], GAME), Sample(log[known], f"{GAME},memory=per-partner")]


FAMILY = Family(
    "trust",
    (Trust,),
    rules={"send": "trust-learner:anonymity=fit", "return": "share-returner:anonymity=fit"},
    levels={"send": tuple(INVESTORS), "return": tuple(TRUSTEES)},
    between=INVESTORS | TRUSTEES,
    # With fewer, the quadrature's error moves `anonymity` along its ridge with the level.
    nodes={"send": 9, "return": 9},
    features=(
        Feature("endowment", None, lambda design: design.endowment, "the endowment"),
        Feature("multiplier", "payoffs", lambda design: design.multiplier, "the multiplier"),
        Feature(
            "trustee_endowment",
            "payoffs",
            lambda design: design.trustee_endowment / design.endowment,
            "the trustee's endowment, as a share of the investor's,",
        ),
        Feature(
            "anonymous",
            "strangers",
            lambda design: design.anonymous,
            "whether partners cannot tell each other apart",
        ),
        Feature(
            "partners",
            "horizon",
            lambda design: design.meet_again > 0,
            "whether partners stay together",
        ),
        Feature(
            "degree",
            "degree",
            lambda design: design.degree,
            "the number of partners to whom an investor sends",
        ),
        Feature(
            "length",
            None,
            lambda design: design.matches * design.rounds,
            "the number of rounds in all",
        ),
    ),
    responses={
        "payoffs": ("others", "payoff", "pot", "multiplier"),
        "strangers": ("anonymous", "new_partners"),
        "horizon": ("new_partners", "meet_again", "meetings_left"),
    },
    statistics={"amount_sent": "endowment", "amount_returned": "endowment", "share_returned": None},
    studies=(
        Study(
            "dubois2012",
            "Dubois, Willinger and Blayac 2012, through the repository "
            "coast-team/trust_influence_analysis",
            _dubois,
        ),
    ),
)
