"""`low` and `high` allow for the model's error, by the record of the public studies."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.evidence import evidence_for
from mesa_reciprocity.reports.pages.whatif import page
from mesa_reciprocity.scenarios import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 0, "progress": False}
GAME = "dilemma:R=32,S=12,T=50,P=25"
BASE = {"seed": 1, "rounds": 10, "replicates": 200, "game": GAME, "structure": "pairs:size=20"}
STRANGERS = {"vary": {"structure.name": ["pairs", "well-mixed"]}}
ABOUT_RULES = "This result is about these rules, and not about people"


def logged(game=GAME, chance=0.5):
    return run(Design(game, "pairs:size=40", f"coin:chance={chance}", rounds=10), seed=0).log


@pytest.fixture(scope="module")
def coin():
    return fit(logged(), "coin:lapse=0", **ML)


def played(rules, **keys):
    return simulate(BASE | {"players": {"rules": rules}} | keys, workers=1, progress=False)


def rows(table, statistic="cooperation", players="all"):
    return table.query("statistic == @statistic and players == @players")


def recorded(kind, column):
    """The half-width for a change of the size that the record has, and that size."""
    evidence = evidence_for(GAME)
    row = evidence.record.query("statistic == 'cooperation'").set_index("kind").loc[kind]
    return evidence.margin(row[column]), row["size"]


def test_a_rule_that_cannot_respond_is_as_wrong_as_strangers_have_moved_people(coin):
    result, (margin, _) = played(coin, **STRANGERS), recorded("strangers", "ignored")
    chance = 1.645 * np.sqrt(0.25 / 200)
    pairs, strangers = (row for _, row in rows(result.summary).iterrows())
    change = rows(result.contrasts).iloc[0]
    errors = [pairs.model_error, strangers.model_error, change.model_error]
    assert errors == pytest.approx([0, margin, margin], abs=0.002)
    reaches = [(row.high - row.low) / 2 for row in (pairs, strangers, change)]
    assert reaches == pytest.approx(np.hypot([chance, chance, 2**0.5 * chance], errors), abs=0.015)
    # A coin's payoff is 25 + 12 p − 5 p², whose slope at a half is 7.
    assert rows(result.contrasts, "payoff").model_error.iloc[0] == pytest.approx(
        7 * margin, rel=0.1
    )
    shown = page(result)
    assert "cannot respond as people do to strangers" in shown.verdict
    assert "about these rules" not in shown.finding
    assert not {"separate_low", "forecast_low"} & {*result.contrasts, *result.summary}


def test_a_fit_without_a_bootstrap_claims_no_uncertainty(coin):
    shown = page(result := played(coin, replicates=20))
    assert result.summary[["expected_low", "expected_high"]].isna().all(axis=None)
    assert "no bootstrap" in shown.verdict and "posterior" not in shown.methods


def test_the_cost_of_ignoring_follows_the_size_of_the_change(coin):
    margin, size = recorded("payoffs", "ignored")
    # The gain from cheating and the loss from being cheated, on the scale of the record.
    before, after = np.arcsinh([[18 / 7, 13 / 7], [10 / 15, 13 / 15]])
    found = rows(played(coin, vary={"game.R": [32, 40]}, replicates=20).contrasts).model_error
    assert found.iloc[0] == pytest.approx(margin * (before - after).sum() / size)


def test_a_response_that_the_log_showed_adds_no_error():
    logs = [logged(GAME.replace("32", str(R)), R / 60).assign(session=R, R=R) for R in (30, 40)]
    people = fit(
        pd.concat(logs), "coin:lapse=0", formulas="chance ~ R", game=GAME.replace("32", "@R"), **ML
    )
    result = played(people, vary={"game.R": [32, 38, 48]}, replicates=20)
    assert (rows(result.summary).model_error > 0).tolist() == [False, False, True]
    assert (rows(result.contrasts).model_error > 0).tolist() == [False, True]
    assert "untested response to payoffs" in page(result).verdict


def test_lab_people_err_as_their_forecasts_did_and_more_outside_the_studies():
    change = rows(played("lab-people", replicates=20, **STRANGERS).contrasts).iloc[0]
    assert change.model_error == pytest.approx(recorded("strangers", "sd")[0], abs=0.002)
    keys = {"game": f"{GAME},moves=one", "structure": "ring:size=40", "replicates": 20}
    result = played("lab-people", vary={"structure.degree": [4, 30]}, **keys)
    near, far = rows(result.summary).model_error
    assert far > near + 0.05 and result.summary.query("statistic != 'payoff'").low.min() >= -1e-9
    assert "30 here" in page(result).verdict


def test_where_nothing_speaks_for_people_the_report_says_so_first(coin):
    bots = {"people": {"rules": coin}, "bots": {"rules": "allc", "count": 2}}
    giving = {"game": "public-goods:r=1.6", "structure": "groups:size=20"}
    log = run(Design(*giving.values(), "coin", rounds=5), seed=0).log
    unequal = giving | {"game": "public-goods:r=1.6,endowment=10|30"}
    givers = fit(log, "coin:lapse=0", game=giving["game"], **ML)
    unpaid = fit(logged().drop(columns="payoff"), "coin:lapse=0", **ML)
    for result, words in (
        (played(None, players=bots, replicates=20), "among programmed players"),
        (played(coin, vary={"matches": [1, 2]}, replicates=20), "when matches changes"),
        (played(unpaid, replicates=20), "this scenario's payoffs"),
        (played("lab-people", **unequal, replicates=20), "with unequal endowments"),
        (played(givers, **giving, replicates=20), "in the game public-goods"),
    ):
        finding = page(result).finding
        assert finding.startswith(ABOUT_RULES) and words in finding and words in repr(result)


def test_theory_is_taken_as_given():
    result = played("coin", **STRANGERS)
    change = rows(result.contrasts).iloc[0]
    assert "model_error" not in result.summary and not result.untested
    assert change.high == pytest.approx(1.645 * np.sqrt(0.5 / 200), abs=0.02)


def test_adding_punishment_unlike_any_studied_widens_the_contrast():
    keys = {"game": "public-goods:r=1.6,endowment=20", "structure": "groups:size=8", "rounds": 5}
    result = played("lab-people", vary={"game.punishment": [0, 3, 60]}, replicates=20, **keys)
    usual, harsh = rows(result.contrasts, "contribution").model_error
    assert harsh > usual + 5


def test_a_log_of_strangers_does_not_hide_how_long_partners_stay():
    log = run(Design(GAME, "well-mixed:size=20", "coin", rounds=10), seed=0).log
    result = played(fit(log, "coin:lapse=0", **ML), replicates=20)
    assert not result.untested
    assert rows(result.summary).model_error.item() >= recorded("strangers", "ignored")[0] - 0.002


def test_responders_fitted_without_proposers_have_the_studies_of_responders():
    offers = "ultimatum:offers=20|40"
    responders = fit(logged(offers), "coin:lapse=0", **ML)
    result = played(responders, game=offers, replicates=20)
    assert not result.untested and result.summary.model_error.notna().all()
    result = played([responders, "lab-people"], game="ultimatum:offers=free", replicates=20)
    assert result.untested == ["in the decision offer"]
    assert "never saw" not in " ".join(result.notes)


def test_a_fit_errs_at_an_endowment_beyond_its_log_and_the_studies():
    game, groups = "public-goods:r=1.6,endowment=20", "groups:size=8"
    log = run(Design(game, groups, "conditional-contributor", rounds=10), seed=0).log
    people = fit(log, "conditional-contributor:amends=0,defiance=0", game=game, **ML)
    keys = {"game": game, "structure": groups, "replicates": 20}
    result = played(people, vary={"game.endowment": [20, 100]}, **keys)
    same, richer = rows(result.summary, "contribution").model_error
    assert same == 0 and richer > 10


def test_free_offers_have_no_record_of_their_own():
    result = played("lab-people", game="ultimatum:offers=free,pie=10", replicates=20)
    assert ABOUT_RULES in page(result).finding and "offer" in " ".join(result.untested)
