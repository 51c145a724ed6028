"""The dilemma's default rule, and `lab-people` in simulations, fits and forecasts."""

import math

import mesa_reciprocity as mr
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents.assignment import Seats
from mesa_reciprocity.agents.decisions import COOPERATE
from mesa_reciprocity.agents.rules.lab_people import LabPeople
from mesa_reciprocity.agents.rules.registry import make_rule
from mesa_reciprocity.environments.design.design import Design
from mesa_reciprocity.environments.engine.running import run
from mesa_reciprocity.environments.logs.replay import Replay
from mesa_reciprocity.inference import evidence_for, log_likelihood
from mesa_reciprocity.inference.evidence.borrowing import studies_seen
from mesa_reciprocity.inference.evidence.recognising import marks_of, studies_in
from mesa_reciprocity.reports.explorer.opening import opening_setup
from mesa_reciprocity.runtime.errors import InputError
from scipy.special import logit

GAME = "dilemma:R=6,S=1,T=9,P=2"
PAIRS = {"name": "pairs", "size": 20}


def played(game, structure, players, **design):
    log = run(Design(game, structure, players, **design), seed=1, log=True).log
    return log.drop(columns=["replicate", "players"], errors="ignore")


def cooperation(game, structure, **design):
    design = Design(game, structure, "lab-people", **design)
    totals = run(design, replicates=20, seed=1, draw_keys=np.linspace(0.025, 0.975, 20)).totals
    return totals.query("statistic == 'cooperation' and players == 'all'").value.mean()


@pytest.fixture(scope="module")
def log():
    return played(GAME, PAIRS, "lab-people", rounds=6, matches=8, rematch=True)


def plain_chances(rows, others, rule, rounds, sharing):
    """One person's chances, as the manual states the rule, where the end is known."""
    gains = welcome = 0.0
    ahead = sum((0.95 / sharing) ** later for later in range(rounds))
    outlook, shared = math.log((6 - 2) / (9 - 1) * ahead), 1 - 1 / sharing
    mine = theirs = opening = 0.0
    for turn, own, other in zip(rows["round"], rows["action"], others, strict=True):
        if turn == 1:
            odds = rule.disposition + rule.first_outlook * outlook + rule.belief * welcome
            odds += rule.experience * 15 * math.tanh(gains / 15) * (1 - 1 / ahead)
            odds += rule.first_sharing * shared
            gains, opening = 0.9 * gains, 2 * own - 1
            welcome += 0.3 * (2 * other - 1 - welcome)
        else:
            low, high = (rule.after_cd, rule.after_cc) if mine else (rule.after_dd, rule.after_dc)
            odds = 0.4 * rule.disposition + low + theirs * (high - low)
            odds += rule.later_outlook * outlook
            odds += (rule.ending + rule.ending_cc * mine * theirs) * math.exp(turn - rounds)
            odds += shared * (rule.sharing + rule.sharing_answer * (2 * theirs - 1))
            odds += shared * rule.sharing_habit * (2 * mine - 1)
        yield 1 / (1 + math.exp(-odds))
        gains += opening * ((1 + 5 * other if own else 2 + 7 * other) - 2) / (6 - 2)
        mine, theirs = own, other


@pytest.mark.parametrize(
    ("game", "structure", "sharing"),
    [(GAME, PAIRS, 1), (f"{GAME},moves=one", {"name": "lattice", "size": 16}, 4)],
)
def test_the_rule_is_the_one_that_the_manual_states(game, structure, sharing):
    rule = make_rule("reciprocator:disposition=0.7")
    log = played(game, structure, rule, rounds=5, matches=4, rematch=True)
    scored = log_likelihood(log, rule, game=game)
    replay = Replay(log, "cooperate", game)
    for _, rows in replay.log.assign(p=scored["p"].to_numpy()).groupby("participant"):
        expected = plain_chances(rows, replay.outcome.others[rows.index], rule, 5, sharing)
        np.testing.assert_allclose(rows["p"], list(expected), rtol=1e-6)


def test_people_respond_to_the_structure_and_to_the_payoffs():
    structures = ({"name": name, "size": 36} for name in ("pairs", "lattice", "well-mixed"))
    pairs, lattice, strangers = (cooperation("dilemma:moves=one", s, rounds=30) for s in structures)
    # In the studies, strangers and a lattice cooperate about half as much as pairs, or less.
    assert max(lattice, strangers) < pairs / 2
    assert cooperation("dilemma:T=12,S=-5", PAIRS, rounds=30) < pairs - 0.2


def test_a_distant_known_end_is_like_one_that_is_not_known():
    known = cooperation("dilemma", PAIRS, rounds=150)
    assert known == pytest.approx(
        cooperation("dilemma:continuation=0.999", PAIRS, rounds=150), 0.03
    )


def test_studies_and_people_are_drawn_as_the_population_says():
    population = make_rule("lab-people").populations["cooperate"]
    rng, studies, size = np.random.default_rng(1), 2000, 30
    seats = Seats(np.repeat(np.arange(studies), size), rng.random(studies), rng, str)
    values = np.array(list(population.draw(seats, 1).values())).T
    linear = logit((values - population.low) / (population.high - population.low))
    linear = linear.reshape(studies, size, -1)
    shared = slice(1, len(population.parameters))
    assert not np.ptp(linear[..., shared], axis=1).any()
    np.testing.assert_allclose(linear[:, 0, shared].mean(0), population.mean[shared], atol=0.03)
    between = np.sqrt(np.diag(population.covariance) + population.between**2)
    np.testing.assert_allclose(linear[:, 0, shared].std(0), between[shared], rtol=0.06)
    within = np.log(linear[..., 0].std(axis=1, ddof=1))
    assert within.mean() == pytest.approx(population.mean[-1], abs=0.04)


def test_it_makes_the_decisions_that_have_no_other_rule():
    held = Design("trust", PAIRS, ["lab-people", "share-returner"]).rules["all"]
    assert {str(decision): source.name for decision, source in held.items()} == {
        "send": "lab-people",
        "return": "share-returner",
    }
    with pytest.raises(InputError, match="lab-people is a second"):
        Design("dilemma", PAIRS, ["lab-people", "tft"])


def test_it_stands_in_a_mesa_model_and_in_the_explorer():
    model = mr.ReciprocityModel("dilemma:moves=one", nx.wheel_graph(34), "lab-people", rounds=3)
    model.step()
    assert len(model.agents) == 34
    for game in (None, "trust"):
        design, _ = opening_setup(game=game, rules=["lab-people:without=li2022"]).rehearsed
        (held,) = design.rules.values()
        assert {source.label for source in held.values()} == {"lab-people:without=li2022"}


@pytest.mark.parametrize(
    ("game", "players", "message"),
    [
        ("dilemma", "lab-people:without=li2021", "li2022"),
        ("dilemma", "lab-people:without=li2022|lattice", "no estimates without"),
        ("dilemma", "lab-people:lapse=0.1", "without"),
        ("dilemma:R=1,P=2", "lab-people", "R is above P"),
        ("public-goods", "lab-people", "Give the game an endowment"),
        ("stochastic", "lab-people", "of stochastic, in reciprocator"),
    ],
)
def test_what_cannot_be_played_is_refused(game, players, message):
    with pytest.raises(InputError, match=message):
        played(game, PAIRS, players, rounds=2)


def test_outside_the_studies_it_says_how_far_and_the_error_grows():
    evidence = evidence_for("dilemma")
    near, far = (
        evidence.features(
            Design(
                "dilemma:moves=one",
                {"name": "ring", "size": 40, "degree": k},
                "lab-people",
                rounds=20,
            )
        )
        for k in (4, 20)
    )
    assert evidence.outside(near) == []
    assert "is 20 here, and was 1 to 4" in evidence.outside(far)[0]
    assert (
        evidence.level_error("cooperation", far) > evidence.level_error("cooperation", near) + 0.05
    )


def test_a_fit_without_a_rule_borrows_what_the_log_cannot_tell(tmp_path):
    stubborn = "reciprocator:after_cc=-1,sharing=-4"
    log = played(GAME, PAIRS, stubborn, rounds=10, matches=5, rematch=True)
    quick = {"chains": 2, "draws": 150, "tune": 100, "seed": 1, "cores": 1, "progress": False}
    with pytest.warns(match="draws"):
        mr.fit(log, game=GAME, **quick).save(tmp_path / "fit", report=False)
    fit = mr.load_fit(tmp_path / "fit")
    table = fit.borrowing.set_index("parameter")
    assert table.source["after_cc"] == "log"
    assert abs(table["mean"]["after_cc"] + 1) < abs(table.collection["after_cc"] + 1) / 2
    # Nobody shared a move, so these people's own value cannot show.
    assert table.source["sharing"] == "borrowed"
    assert table["mean"]["sharing"] == pytest.approx(table.collection["sharing"], abs=0.25)
    again = fit.refit(prior_only=True, priors={"belief": {"typical": -2}})
    assert again.priors["after_dd"]["typical"] == fit.priors["after_dd"]["typical"]
    assert again.priors["belief"]["typical"] == -2
    assert "belief" not in set(again.borrowing.parameter)


def test_a_default_fit_leaves_the_stages_that_its_log_lacks_to_lab_people():
    game = "public-goods:n=4,r=1.6,endowment=20"
    log = played(game, "groups:size=8,members=4", "lab-people", rounds=3)
    fit = mr.fit(log, game=game, prior_only=True, draws=20, seed=1, progress=False)
    alone, named = (
        played(f"{game},punishment=3", "groups:size=8,members=4", players, rounds=3)
        for players in (fit, [fit, "lab-people"])
    )
    assert (alone.decision == "punish").any() and alone.equals(named)
    settings = {"log": named, "game": f"{game},punishment=3", "replicates": 20, "seed": 1}
    alone, named = (mr.check(fit, other_role=role, **settings) for role in (None, "lab-people"))
    assert "free running" in set(alone.tests["mode"]) and alone.tests.equals(named.tests)
    assert "The decision 'punish' is made by lab-people." in alone.notes


def test_a_default_fit_of_trustees_borrows_what_being_unknown_changes():
    game = "trust:endowment=10,multiplier=3"
    log = played(game, "well-mixed:size=6", "lab-people", rounds=4)
    fit = mr.fit(log, game=game, decision="return", prior_only=True, draws=200, seed=1)
    anonymity = fit.draws("share-returner", "anonymity")
    assert 2 < anonymity.std() < 20 and anonymity.mean() == pytest.approx(5.5, abs=3)


def test_the_prior_is_that_of_the_people_who_are_simulated(log):
    people = "lab-people:without=lattice"
    prior = mr.fit(log, people, game=GAME, prior_only=True, draws=2000, seed=1, progress=False)
    rng = np.random.default_rng(1)
    seats = Seats(np.arange(2000), rng.random(2000), rng, str)
    (drawn,) = make_rule(people).assign(COOPERATE, seats)
    for name in ("disposition", "after_cc", "sharing"):
        mine, theirs = prior.draws("reciprocator", name)[:, 0], drawn.values[name]
        assert mine.mean() == pytest.approx(theirs.mean(), abs=0.15 * theirs.std())
        assert mine.std() == pytest.approx(theirs.std(), rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": GAME, "method": "ml"}, "cannot borrow"),
        ({"game": GAME, "rules": ["lab-people", "tft"]}, "mixture"),
        ({"game": "stochastic"}, "no default rule"),
        ({}, "--game"),
    ],
)
def test_a_fit_that_cannot_borrow_is_refused(log, arguments, message):
    with pytest.raises(InputError, match=message):
        mr.fit(log.drop(columns="payoff"), **arguments)


def test_it_forecasts_a_log_without_reading_its_moves(log):
    asked = {"game": GAME, "by": "treatment", "replicates": 20, "seed": 1, "workers": 1}
    log = log.drop(columns=["payoff", "others", "intended"], errors="ignore").assign(
        treatment="new"
    )
    first, second = (
        mr.forecast("lab-people", log=each, **asked).forecasts.set_index("fit").loc["lab-people"]
        for each in (log, log.assign(action=1 - log.action))
    )
    assert first.people == pytest.approx(1 - second.people)
    assert first["mean"] == second["mean"]
    direct = cooperation(GAME, PAIRS, rounds=6, matches=8, rematch=True)
    assert first["mean"] == pytest.approx(direct, abs=0.08)
    assert first.interval == "chance and error"


def test_people_are_recognised_under_other_ids_and_nobody_else_is(log):
    replay = Replay(played(GAME, PAIRS, "random", rounds=40), "cooperate", GAME)
    studies = {"ours": {"marks": {"cooperate": marks_of(replay)}}}
    renamed = replay.log.assign(session="x", participant="p" + replay.log.participant)
    renamed = renamed.assign(partner="p" + renamed.partner).sample(frac=1, random_state=1)
    assert studies_in(Replay(renamed, "cooperate", GAME), studies) == ["ours"]
    assert studies_in(Replay(log, "cooperate", GAME), studies) == []
    assert studies_seen(replay) == []


def test_the_late_matches_in_another_file_are_known_as_their_study(data):
    raw = pd.read_csv(data / "df2011.csv")
    log = pd.DataFrame({"session": raw.treatment, "participant": raw.id, "match": raw.game})
    log = log.assign(round=raw.period, action=raw.choice == "c", others=raw["other.choice"] == "c")
    replay = Replay(log.astype({"action": int, "others": int}), "cooperate", None)
    assert studies_seen(replay) == ["dalbo2011"]


def test_a_fit_that_borrowed_from_a_collection_of_ones_own_plays(log):
    people = LabPeople(make_rule("lab-people").populations, ["group in ['1', '2']"])
    fit = mr.fit(log, people, game=GAME, prior_only=True, draws=20, seed=1, progress=False)
    assert len(played(GAME, PAIRS, fit, rounds=2)) == 40
