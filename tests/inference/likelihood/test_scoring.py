import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import score

# Li et al. 2022, Fig. 6: of 86 people, those with all 20 moves predicted, without and with errors.
FIGURE_6 = {
    "cure:tolerance=2": (36, 13),
    "cure:tolerance=3": (37, 13),
    "grim": (34, 0),
    "tft": (36, 1),
    "fbf": (36, 2),
    "wsls": (34, 0),
    "aon2": (34, 0),
    "tft-atft": (36, 0),
    "capri": (36, 0),
    "allc": (36, 15),
}


def pair(first, second):
    rows = [
        (who, other, number, int(move == "C") if move != "-" else None)
        for who, other, moves in (("a", "b", first), ("b", "a", second))
        for number, move in enumerate(moves, 1)
    ]
    return pd.DataFrame(rows, columns=["participant", "partner", "round", "action"])


def test_counts_match_those_made_by_eye():
    scores = score(pair("CCDDC", "CDDCC"), ["tft", "alld", "random"]).scores
    assert scores.correct.tolist() == [5, 1, 2, 2, 0, 0]
    assert scores.expected.tolist() == [5, 1, 2, 2, 2.5, 2.5]
    assert set(scores.decisions) == {5}


def test_missed_and_unwanted_moves_are_not_counted():
    scores = score(pair("CC-DC", "CDDCC"), "allc", score_where="round > 1").scores
    assert scores[["correct", "decisions"]].to_numpy().tolist() == [[2, 3], [2, 4]]


def test_filtering_what_is_scored_keeps_the_history():
    log = pair("CDD", "DDD")
    assert score(log, "tft", score_where="round > 1").scores.correct.tolist() == [2, 1]
    assert score(log, "tft", where="round > 1").scores.correct.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("game", "structure", "rules", "decision"),
    [
        ("dilemma:noise=0.2", "pairs:size=4", ["cure:tolerance=2"], "cooperate"),
        ("dilemma:noise=0.2,moves=one", "lattice:size=9", ["cure:tolerance=1"], "cooperate"),
        ("dual-ultimatum", "ring:size=8", ["best-response", "pooled-threshold"], "offer"),
        ("dual-ultimatum", "ring:size=8", ["track-lowest:rate=1", "trial-and-error"], "threshold"),
        ("ultimatum:offers=10|50|30", "pairs", ["minimum-offer"], "accept"),
    ],
)
def test_a_rule_predicts_all_its_own_moves(game, structure, rules, decision):
    log = run(Design(game, structure, Group(rules), rounds=15), seed=0).log
    summary = score(log, [rules[0], "random"], game=game, decision=decision).summary
    assert summary.share_correct.tolist() == [1, 0]


def test_bad_input_is_named():
    log = pair("CC", "CD")
    with pytest.raises(InputError, match="has no value"):
        score(log, "cure:tolerance=fit")
    with pytest.raises(InputError, match="Did you mean 'partner'"):
        score(log, "tft", by="partners")
    with pytest.raises(InputError, match="No move is left"):
        score(log, "tft", score_where="round > 2")


def test_the_counts_of_li_et_al(data):
    raw = pd.read_csv(data / "li2022.csv")
    log = raw.rename(columns={"implemented": "action", "pair": "group"}).assign(
        session=raw.treatment, participant=raw.pair * 10 + raw.player
    )
    summary = score(log, list(FIGURE_6), by="treatment").summary
    counts = summary.pivot(index="rule", columns="treatment", values="all_correct")
    assert {rule: tuple(counts.loc[rule, ["no_error", "error"]]) for rule in FIGURE_6} == FIGURE_6
    assert set(summary.participants) == {86}
