"""The public studies of the ultimatum game: one of free offers, and three of responders."""

from pathlib import Path

import pandas as pd

from ....environments.games import Ultimatum
from .family import Family, Feature, Sample, Study

# Where a program made the offers, those of the log take the place of this script.
SCRIPTED = "ultimatum:offers=0"
# One study cannot show how proposers differ between studies, so we assume these standard
# deviations. That study allowed no offer of nothing or above half, which pins `token` and `cap`.
PROPOSERS = {"usual": 6.0, "rise": 2.0, "fall": 2.0, "spread": 3.0}
PROPOSERS |= {"inertia": 0.1, "repeat": 0.1, "cap": 0.6, "token": 0.6}


def _bogdan(folder: Path) -> list[Sample]:
    """People alternated roles against a program. Its answers cannot be played again."""
    raw = pd.read_csv(folder / "bogdan2023.csv").rename(columns={"block": "match"}).assign(pie=10)
    offers, answers = (raw[raw.role == role] for role in ("proposer", "responder"))
    offers = offers.rename(columns={"offer": "action", "accepted": "others"})
    answers = answers.rename(columns={"accepted": "action"})
    return [
        Sample(offers.assign(decision="offer"), "ultimatum:offers=free,pie=10", forecast=False),
        Sample(answers, f"{SCRIPTED},pie=10"),
    ]


def _heffner(folder: Path) -> list[Sample]:
    raw = pd.read_csv(folder / "heffner2022.csv")
    log = pd.DataFrame(
        {
            "treatment": "all",
            "participant": raw["sub"],
            "round": raw.trial,
            "offer": (100 * (1 - raw.unfairness)).round(6),
            "action": 1 - raw.choice,
            "pie": 100,
        }
    )
    return [Sample(log, SCRIPTED)]


def _smith(folder: Path) -> list[Sample]:
    raw = pd.read_csv(folder / "srndna.csv").sort_values(["subject", "run", "trial"])
    log = raw[["offer"]].assign(
        treatment="all",
        participant=raw.subject,
        round=raw.groupby("subject").cumcount() + 1,
        action=raw.accept,
        pie=20,
    )
    return [Sample(log, f"{SCRIPTED},pie=20")]


FAMILY = Family(
    "ultimatum",
    (Ultimatum,),
    rules={"offer": "offer-adjuster", "accept": "cox-responder"},
    levels={"offer": tuple(PROPOSERS), "accept": ("reference", "alpha")},
    between=PROPOSERS,
    features=(
        Feature(
            "strangers",
            "strangers",
            lambda design: design.meet_again == 0,
            "whether partners change every round",
        ),
        Feature(
            "length",
            None,
            lambda design: design.matches * design.rounds,
            "the number of rounds in all",
        ),
    ),
    statistics={"acceptance": None},
    studies=(
        Study(
            "bogdan2023",
            "Bogdan et al. 2023, through the repository paulcbogdan/SocExp_UG_PG_TG",
            _bogdan,
        ),
        Study("heffner2022", "Heffner and FeldmanHall 2022 (MIT licence)", _heffner),
        Study("smith2024", "Smith et al. 2024, OpenNeuro ds003745 (CC0)", _smith),
    ),
)
