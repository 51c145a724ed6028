"""Estimating a population from several studies, and the record of its errors."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents.decisions import COOPERATE
from mesa_reciprocity.agents.parameters import Prior, Real
from mesa_reciprocity.agents.rule import Rule
from mesa_reciprocity.environments.games.dilemmas import MatrixGame
from mesa_reciprocity.inference.collecting.building import build
from mesa_reciprocity.inference.collecting.collection import Collection
from mesa_reciprocity.inference.collecting.likelihood import MarginalLikelihood, Site
from mesa_reciprocity.inference.collecting.record import level_record
from mesa_reciprocity.inference.collecting.running import Runs
from mesa_reciprocity.inference.evidence.families.family import Family, Feature, Sample, Study
from mesa_reciprocity.inference.model.specification import Specification
from mesa_reciprocity.runtime.errors import InputError
from scipy.integrate import quad
from scipy.special import expit, logit
from scipy.stats import norm

GAME = "dilemma:R=3,S=0,T=5,P=1"
LEVELS = [-1.5, -0.6, 0.0, 0.4, 1.7]


class Habit(Rule):
    decision = COOPERATE
    chance = Real(0.5, low=0, high=1, prior=Prior(0.5, width=2, spread=1))
    lapse = Real(0.0, low=0, high=1, fitted=False)

    def choose(self, state, situation):
        return self.chance


def habits(level, people=40, rounds=30):
    rng = np.random.default_rng(int(100 * level) + 1000)
    chances = expit(level + 0.8 * norm.ppf((np.arange(people) + 0.5) / people))
    person, turn = np.divmod(np.arange(people * rounds), rounds)
    moves = (rng.random(len(person)) < chances[person]).astype(int)
    log = {"participant": person, "group": person // 2, "round": turn + 1, "action": moves}
    return pd.DataFrame(log).assign(treatment="only")


def family(**changed):
    studies = [
        Study(f"s{n}", "simulated", lambda _, level=level: [Sample(habits(level), GAME)])
        for n, level in enumerate(LEVELS)
    ]
    described = {
        "rules": {"cooperate": Habit()},
        "levels": {"cooperate": ["chance"]},
        "features": [Feature("length", None, lambda design: design.rounds, "the length")],
        "statistics": {"cooperation": None},
        "studies": studies,
    }
    return Family("habits", (MatrixGame,), **described | changed)


def test_personal_effects_are_integrated_out_as_by_plain_quadrature():
    log = habits(0.3, people=6)
    likelihood = MarginalLikelihood(Specification(Habit(), GAME).prepare(log).model)
    points = np.array([[0.3, np.log(0.8)], [0.0, np.log(1.1)]])
    site = Site(likelihood, np.arange(6), np.ones(6), points[0])

    def exact(centre, log_sd):
        def joint(x, yes):
            return expit(x) ** yes * expit(-x) ** (30 - yes) * norm.pdf(x, centre, np.exp(log_sd))

        counts = log.groupby("participant").action.sum()
        return sum(np.log(quad(joint, -8, 8, (yes,), epsabs=0)[0]) for yes in counts)

    found = site.value(points)
    assert found[0] - found[1] == pytest.approx(exact(*points[0]) - exact(*points[1]), abs=0.01)


def test_the_collection_finds_the_studies_and_forecasts_each_without_it(tmp_path):
    contents = build(Collection(family(), tmp_path), replicates=20)
    folds = {tuple(fold["without"]): fold["populations"]["cooperate"] for fold in contents["folds"]}
    whole = folds[()]
    assert whole["mean"][0] == pytest.approx(np.mean(LEVELS), abs=0.1)
    assert np.exp(whole["mean"][1]) == pytest.approx(0.8, abs=0.1)
    assert whole["between"][0] == pytest.approx(np.std(LEVELS, ddof=1), abs=0.2)
    assert folds["s4",]["mean"][0] == pytest.approx(np.mean(LEVELS[:4]), abs=0.1)
    record = pd.DataFrame(**contents["treatments"])
    # The higher a left-out study is, the lower are the others, which alone forecast it.
    assert record["mean"].iloc[0] > 0.5 > record["mean"].iloc[-1]
    assert logit(record["people"]).to_numpy() == pytest.approx(LEVELS, abs=0.3)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="andreoni1993.csv"):
        Collection("dilemma", tmp_path)


def test_the_error_beyond_chance_is_found_despite_one_vague_forecast():
    rng, count = np.random.default_rng(1), 400
    chance = np.r_[3.0, np.full(count - 1, 0.03)]
    agents = 0.5 + chance[:, None] * norm.ppf((np.arange(200) + 0.5) / 200)
    people = np.r_[0.5, rng.normal(0.5, np.hypot(0.03, 0.08), count - 1)]
    names = (np.arange(count) % 20).astype(str)
    table = pd.DataFrame({"study": names, "fold": names, "people": people, "length": 1.0})
    table = table.assign(treatment="only", statistic="cooperation")
    treatments, errors = level_record(family(), Runs(table, agents))
    assert errors["cooperation"]["sd"] == pytest.approx(0.08, abs=0.01)
    held = treatments.people.between(treatments.low, treatments.high).mean()
    assert held == pytest.approx(0.9, abs=0.04)
