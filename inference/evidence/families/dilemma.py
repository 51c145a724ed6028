"""The public studies of the prisoner's dilemma."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ....agents.decisions import Fields
from ....agents.ops import Value
from ....agents.rules.reciprocator import Reciprocator
from ....environments.games.dilemmas import MatrixGame
from .family import Family, Feature, Sample, Study, Target

FROM_COLUMNS = "dilemma:R=@R,S=@S,T=@T,P=@P,continuation=@continuation"
IN_DBF = "in the collection of Dal Bó and Fréchette 2018, through Heller and Tubul's repository"
IN_NAY = "means by round in the collection of Nay and Vorobeychik 2016"


def _from_dbf(treatments: Sequence[int], folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "dbf2018.csv").drop(columns="design")
    return [Sample(log[log.treatment.isin(treatments)], FROM_COLUMNS)]


def _fudenberg(folder: Path) -> list[Sample]:
    """The treatment without noise is whole in the collection. Of the rest, late matches remain."""
    raw = pd.read_csv(folder / "frd2012.csv").query("error > 0")
    raw = raw.sort_values(["treatment", "id", "game", "period"])
    moves = raw[["choice", "last.choice", "last.other"]].apply(lambda c: c.map({"c": 1, "d": 0}))
    carried_out = moves.groupby([raw.treatment, raw.id, raw.game]).shift(-1)
    # The file names no sessions. People of one session played matches of the same lengths.
    lengths = (raw.game * 1000 + raw.period**2).groupby([raw.treatment, raw.id]).transform("sum")
    log = pd.DataFrame(
        {
            "session": raw.groupby([raw.treatment, lengths]).ngroup(),
            "treatment": raw.bc.map("b/c {:g}".format) + raw.error.map(", noise {:g}".format),
            "participant": raw.id.astype(int),
            "match": raw.game,
            "round": raw.period,
            "intended": moves.choice,
            "action": carried_out["last.choice"],
            "others": carried_out["last.other"],
            "b": raw.bc,
            "error": raw.error,
        }
    )
    # Agents play the missing early matches too, for the expected 8 rounds each.
    first = log.drop_duplicates(["session", "participant"]).reset_index(drop=True)
    early = first.loc[first.index.repeat(8 * (first.match - 1))]
    match, turn = np.divmod(early.groupby(level=0).cumcount(), 8)
    early = early.assign(match=match + 1, round=turn + 1).drop(
        columns=["intended", "action", "others"]
    )
    log = pd.concat([early, log], ignore_index=True)
    game = "donation:b=@b,c=1,noise=@error,continuation=0.875"
    return [*_from_dbf([29], folder), Sample(log, game)]


def _dal_bo(folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "dalbo2005.csv").drop(columns="horizon")
    return [Sample(log.fillna({"continuation": 0}), FROM_COLUMNS)]


def _andreoni(folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "andreoni1993.csv").drop(columns="horizon")
    game = "dilemma:R=7,S=0,T=12,P=4,continuation=0"
    return [Sample(rows, game) for _, rows in log.groupby(log.treatment == "strangers")]


def _lattice(folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "lattice.csv").drop(columns="payoff")
    log = log.assign(action=log.action.map({"C": 1, "D": 0}), treatment="4 neighbours")
    # The file does not say what people knew of the end. Their last rounds are like the others.
    return [Sample(log, "dilemma:R=5,S=0,T=6,P=1,moves=one,continuation=0.98")]


def _li(folder: Path) -> list[Sample]:
    raw = pd.read_csv(folder / "li2022.csv")
    log = raw[["treatment", "round", "intended"]].assign(
        session=raw.treatment,
        participant=2 * raw.pair + raw.player,
        group=raw.pair,
        action=raw.implemented,
        error=0.1 * (raw.treatment == "error"),
    )
    # A match had 20 rounds, and then went on by the toss of a coin: 21 rounds on average.
    return [Sample(log, "dilemma:R=15,S=0,T=25,P=5,noise=@error,continuation=0.95")]


def _from_nay(study: str, folder: Path) -> list[Target]:
    """The numbers of people and matches are unknown. We take 20 people, and about 200 rounds."""
    table, targets = pd.read_csv(folder / "nay2016_rounds.csv"), []
    for treatment, rounds in table[table.study == study].groupby("treatment"):
        first = rounds.iloc[0]
        length = {"rounds": 1, "continuation": first.continuation}
        if pd.notna(first.horizon):
            length = {"rounds": int(first.horizon)}
        game = {"name": "dilemma", **first[list("RSTP")]}
        design = length | {"matches": 20, "rematch": True}
        observed = {"cooperation": np.average(rounds.cooperation, weights=rounds.moves)}
        targets.append(
            Target(str(treatment), game, {"name": "pairs", "size": 20}, design, observed)
        )
    return targets


def _strangers(design: Fields) -> Value:
    return 1.0 * (design.meet_again == 0)


def _rounds_together(design: Fields) -> Value:
    expected = 1 / np.maximum(1 - design.meet_again, 1e-3)
    expected = np.where(design.end_known == 1, design.meetings_left + 1, expected)
    return np.where(_strangers(design), np.nan, expected)


def _end_known(design: Fields) -> Value:
    return np.where(_strangers(design), np.nan, design.end_known)


_STRANGERS = ("strangers", 1.0)
_FUTURE = ("meet_again", "meetings_left", "continuation", "delta", "rounds_left")

FAMILY = Family(
    "dilemma",
    (MatrixGame,),
    rules={"cooperate": "reciprocator"},
    levels={"cooperate": Reciprocator().free_parameters()},
    features=(
        Feature(
            "gain",
            "payoffs",
            lambda design: (design.T - design.R) / (design.R - design.P),
            "the gain from cheating, (T − R)/(R − P)",
        ),
        Feature(
            "loss",
            "payoffs",
            lambda design: (design.P - design.S) / (design.R - design.P),
            "the loss from being cheated, (P − S)/(R − P)",
        ),
        Feature("strangers", "strangers", _strangers, "whether partners change every round"),
        Feature(
            "together",
            "horizon",
            _rounds_together,
            "the rounds expected with one partner",
            _STRANGERS,
        ),
        Feature("end_known", "horizon", _end_known, "whether the end is known", _STRANGERS),
        Feature(
            "coplayers",
            "degree",
            lambda design: design.coplayers,
            "the number of partners who share a move",
        ),
        Feature(
            "moves",
            "degree",
            lambda design: design.degree / design.coplayers,
            "the number of separate moves that a player makes in a round",
        ),
        Feature("noise", "noise", lambda design: design.noise, "the chance that a move is flipped"),
        Feature(
            "rewires",
            "choice of partners",
            lambda design: design.rewires,
            "whether links are made and cut",
        ),
        Feature(
            "length",
            None,
            lambda design: design.matches * design.rounds,
            "the number of rounds in all",
        ),
    ),
    responses={
        "payoffs": ("R", "S", "T", "P", "b", "c", "delta", "payoff", "round_payoff", "foregone"),
        "horizon": _FUTURE,
        "strangers": ("new_partners", "meet_again", "meetings_left"),
        "degree": ("coplayers",),
        "noise": ("others", "payoff"),
        "choice of partners": (),
    },
    statistics={"cooperation": None},
    # df2011.csv repeats late matches of the people of dalbo2011, and is not read.
    studies=(
        Study(
            "andreoni1993",
            "Andreoni and Miller 1993, through the repository doerlbh/dilemmaRL",
            _andreoni,
        ),
        Study(
            "dalbo2005", "Dal Bó 2005, through the repository eladiomontero/DecisionTimes", _dal_bo
        ),
        Study("dreber2008", f"Dreber et al. 2008, {IN_DBF}", partial(_from_dbf, [10, 11])),
        Study(
            "blonski2011",
            f"Blonski, Ockenfels and Spagnolo 2011, {IN_DBF}",
            partial(_from_dbf, [9, 14, 15, 16, 17, 26, 27, 30, 31]),
        ),
        Study(
            "dalbo2011",
            f"Dal Bó and Fréchette 2011, {IN_DBF}",
            partial(_from_dbf, [6, 7, 8, 22, 23, 24]),
        ),
        Study(
            "fudenberg2012",
            f"Fudenberg, Rand and Dreber 2012, through stratEst (CC BY 4.0) and {IN_DBF}",
            _fudenberg,
        ),
        Study(
            "dalbo2019",
            f"Dal Bó and Fréchette 2019, {IN_DBF}",
            partial(_from_dbf, [4, 5, 20, 21, 33, 35]),
        ),
        Study("li2022", "Li et al. 2022 (MIT licence)", _li),
        Study("lattice", "the repository eladiomontero/DDM-Relative-Allocation", _lattice),
        Study("bereby-meyer", f"Bereby-Meyer and Roth, {IN_NAY}", partial(_from_nay, "BR")),
        Study("duffy", f"Duffy and Ochs, {IN_NAY}", partial(_from_nay, "DO")),
        Study("friedman", f"Friedman and Oprea, {IN_NAY}", partial(_from_nay, "FO")),
        Study("kunreuther", f"Kunreuther et al., {IN_NAY}", partial(_from_nay, "KS")),
    ),
    together=[("dreber2008", "blonski2011", "dalbo2011", "fudenberg2012", "dalbo2019")],
)
