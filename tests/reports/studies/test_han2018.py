import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import run
from mesa_reciprocity.reports.studies import han2018_sessions as han


def star_log(thresholds, offers):
    """Player 0 meets four others in round 1, and strangers who accept anything in round 2."""
    rows = []
    for number, (offer, partners) in enumerate(zip(offers, ("1|2|3|4", "5|5|5|5"), strict=True), 1):
        for who, threshold in enumerate([7, *thresholds, 0]):
            for decision, action in (("offer", offer), ("threshold", threshold)):
                rows.append(("s", str(who), number, decision, partners, action, 0.0))
    columns = ["session", "participant", "round", "decision", "partner", "action", "payoff"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize(
    ("thresholds", "best"),
    [((0, 0, 10, 20), {20}), ((0, 0, 0, 30), {0}), ((0, 0, 0, 25), {0, 25})],
)
def test_any_maximiser_against_the_last_partners_is_a_best_response(thresholds, best):
    for offer in (0, 1, 10, 20, 25, 30):
        plays = han.behaviour(star_log(thresholds, (50, offer)))
        first, second = plays[plays.participant == "0"].best_response
        assert np.isnan(first) and second == 100 * (offer in best)


def test_classes_compare_the_offer_with_ones_own_threshold():
    plays = han.behaviour(star_log((0, 1, 10, 20), (10, 10))).query("round == 1")
    assert list(plays.kind[1:5]) == ["altruistic", "altruistic", "empathic", "selfish"]
    assert list(plays.rational[1:5]) == [100, 100, 0, 0]


@pytest.mark.parametrize("structure", han.STRUCTURES)
def test_the_classifier_and_the_rule_agree_on_best_responses(structure):
    plays = han.play(structure, ["best-response", han.pool(han.DUAL_ROLE.loc[structure])], 1, 1)
    assert plays.best_response.dropna().tolist() == [100] * 50 * 69


@pytest.mark.parametrize("proposer", ["trial-and-error", "best-response"])
@pytest.mark.parametrize(("structure", "published"), [("ring", 19.18), ("well-mixed", 13.03)])
def test_offers_fall_from_50_to_near_the_papers(proposer, structure, published):
    design = han.dual_role(structure, [proposer, han.pool(han.DUAL_ROLE.loc[structure])])
    rounds = run(design, replicates=20, seed=1, log=False).rounds
    offers = rounds[rounds.statistic == "offer"].groupby("round").value.mean()
    assert offers[1] == pytest.approx(50, abs=1)
    assert offers.loc[36:].mean() == pytest.approx(published, abs=4)


@pytest.mark.parametrize("structure", han.STRUCTURES)
def test_single_role_players_hold_one_role_and_meet_four_of_the_other(structure):
    design = han.single_role(structure, "best-response", han.pool(han.SINGLE_ROLE.loc[structure]))
    log = run(design, seed=1).log
    assert (log.groupby("participant").decision.nunique() == 1).all()
    assert log.decision.value_counts().to_dict() == {"offer": 25 * 60, "threshold": 25 * 60}
    assert (log.partner.str.count(r"\|") == 3).all()
