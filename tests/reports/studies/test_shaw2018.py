import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.reports.studies import shaw2018_claims as claims
from mesa_reciprocity.reports.studies import shaw2018_experiment as shaw
from scipy.special import logit


@pytest.fixture(scope="module")
def experiments():
    return shaw.simulate(12, seed=1)


def test_the_design_is_the_papers(experiments):
    rounds = shaw.exchanges(experiments[0])
    per_pair = rounds.groupby(["session", "proposer", "responder", "condition"]).size()
    assert per_pair.tolist() == [60] * (12 * 19 * 2)
    assert (rounds.groupby(["session", "round"]).generous.nunique() == 1).all()


def test_alpha_has_the_published_mean_and_spread(experiments):
    alpha = experiments[1].groupby("players").alpha
    assert alpha.mean().tolist() == pytest.approx([0.06, 0.41], rel=0.15)
    assert alpha.std().tolist() == pytest.approx([0.03, 0.37], rel=0.25)


def test_responders_share_one_reference_point_per_choice_set():
    players = {role.name: Group(role, share=0.5) for role in shaw.ROLES}
    design = Design("ultimatum", "pairs:size=8", players, rounds=40)
    played = run(design, replicates=2, seed=1, probabilities=True)
    rows = played.log.query("decision == 'accept' and 1e-6 < p_simulated < 1 - 1e-6")
    rows = rows.merge(played.players[["session", "participant", "alpha"]])
    # Solve the paper's equations 1 to 3 for the reference point.
    odds = logit(rows.p_simulated) * (2 * rows.action - 1)
    points = rows.offer - (odds - rows.offer / (100 - rows.offer)) / rows.alpha
    by_set = points.groupby([rows.session, rows.generous, rows.selfish])
    assert (by_set.max() - by_set.min()).max() < 1e-6
    offsets = by_set.mean() - by_set.mean().index.get_level_values("selfish")
    assert offsets.round(3).is_unique and 2.5 < np.std(offsets) < 8


def test_only_selfish_offers_count_as_accepted_or_not():
    log = pd.DataFrame(
        [
            ("a", "b", 1, "propose", 0, 60, 40),
            ("b", "a", 1, "accept", 0, 60, 40),
            ("a", "b", 2, "propose", 1, 40, 30),
            ("b", "a", 2, "accept", 1, 40, 30),
        ],
        columns=["participant", "partner", "round", "decision", "action", "generous", "selfish"],
    )
    rounds = shaw.exchanges(log.assign(session="1"))
    assert rounds.condition.tolist() == ["PR", "PP"]
    assert rounds.selfish_offer.tolist() == [1, 0]
    assert rounds.selfish_accepted.fillna(-1).tolist() == [0, -1]


def test_a_rule_must_win_clearly_to_agree():
    ranking = pd.DataFrame(
        [
            ("proposers", "cox-proposer", -100, 0),
            ("proposers", "self-regarding", -105, 4),
            ("proposers", "roth-erev", -150, 4),
            ("responders", "roth-erev", -100, 0),
            ("responders", "cox-responder", -120, 4),
            ("responders", "self-regarding", -200, 4),
        ],
        columns=["role", "fit", "elpd", "difference_se"],
    )
    assert [claim.agrees for claim in claims.comparison(ranking)] == ["no", "yes", "no", "no"]
