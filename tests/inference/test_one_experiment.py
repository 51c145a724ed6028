"""fit, check, forecast and simulate play one experiment, whatever the log leaves unsaid."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, make_rule
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.environments.games import BUILT_IN
from mesa_reciprocity.inference import check, fit, forecast, score
from mesa_reciprocity.scenarios import simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

LEARNER = "q-learning:rate=0.5,sensitivity=0.15"
# The game that is played, what the fit is told of it, who meets whom, and a rule for each
# decision. No setting is the default, and the first rule would play otherwise if it were.
EXPERIMENTS = [
    ("dilemma:R=30,S=0,T=50,P=10", None, "well-mixed", [LEARNER]),
    ("dilemma:noise=0.2", None, "pairs", ["grim-trigger:across_matches=false"]),
    ("donation:b=40,c=15,moves=one", "donation:b=40,moves=one", "ring", [LEARNER]),
    ("snowdrift:b=40,c=60", "snowdrift", "pairs", [LEARNER]),
    ("stag-hunt:R=30,S=-40,T=20,P=10", "stag-hunt", "pairs", [LEARNER]),
    ("stochastic:b1=40,b2=12,c=10", "stochastic:b1=40,b2=12,c=10", "pairs", [LEARNER]),
    ("public-goods:r=3.6,endowment=8", None, "groups", ["q-learning:rate=0.5,sensitivity=1"]),
    ("ultimatum:offers=2|5|8,pie=20", None, "pairs", ["cox-responder:alpha=1,reference=40"]),
    (
        "public-goods:r=1.6,endowment=6,punishment=2,punishment_cost=0.5,reward=1,chat=true",
        "public-goods:endowment=6,punishment=2,punishment_cost=0.5,reward=1,chat=true",
        "groups",
        ["responsive-contributor:generosity=-1", "peer-punisher", "peer-rewarder"],
    ),
    (
        "ultimatum:offers=free,pie=10",
        "ultimatum:offers=free",
        "pairs",
        ["cox-responder:alpha=1,reference=40", "offer-adjuster"],
    ),
    (
        "trust:endowment=6,multiplier=4",
        "trust:endowment=6,multiplier=4",
        "well-mixed",
        ["trust-learner:spread=2", "share-returner"],
    ),
    (
        "dual-ultimatum",
        "dual-ultimatum",
        "ring",
        ["best-response:decision=offer", "fixed-amount:decision=threshold,amount=30,spread=3"],
    ),
]


def believed(log, rule, **more):
    """Draws from a narrow prior stand in for a fit, so that the truth is known."""
    held = make_rule(rule)
    values = {name: getattr(held, name) for name in held.parameters()}
    rule = held.to_table() | values | {"lapse": "fit"}
    priors = ["lapse:typical=0.1,width=0.001"]
    return fit(log, rule, priors=priors, prior_only=True, draws=20, seed=0, **more)


def test_every_built_in_game_has_an_experiment():
    assert {game.partition(":")[0] for game, *_ in EXPERIMENTS} == set(BUILT_IN)


@pytest.mark.parametrize(("game", "told", "structure", "rules"), EXPERIMENTS)
def test_all_commands_play_the_same_experiment(game, told, structure, rules):
    (rule, *others), structure = rules, f"{structure}:size=40"
    truth = Design(game, structure, [f"{rule},lapse=0.1", *others], rounds=10)
    log, unseen = (run(truth, seed=seed).log for seed in (0, 1))
    people = believed(log, rule, game=told)
    people.settings["prior_only"], people.diagnostics["converged"] = False, True
    decision = people.decision
    expected = run(truth, replicates=40, seed=2).log.query("decision == @decision.name").action
    common = {"other_role": others, "replicates": 40, "seed": 0}
    checked = check(people, **common).overall.set_index("mode")["mean"]
    blank = unseen.drop(columns=["payoff", "intended"]).assign(action=np.nan)
    forecasts = forecast({"fit": people}, log=blank, workers=1, **common).forecasts
    scenario = {"game": game, "structure": structure, "players": {"rules": [people, *others]}}
    whatif = simulate(scenario | {"rounds": 10}, replicates=40, seed=0, workers=1).summary
    found = [
        checked["free running"],
        forecasts.query("fit == 'fit'")["mean"].iloc[0],
        whatif.set_index("statistic")["mean"][decision.measure],
    ]
    assert found == pytest.approx([expected.mean()] * 3, abs=0.025 * (decision.options - 1))


def test_a_table_gets_the_guards_of_a_file():
    log = run(Design("ultimatum:offers=2|5|8,pie=20", "pairs:size=8", "coin", rounds=6), seed=0).log
    people, bare = believed(log, "minimum-offer"), log.drop(columns=["pie", "payoff"])
    people.settings["prior_only"] = False
    for command in (
        lambda: believed(bare, "minimum-offer"),
        lambda: score(bare, "minimum-offer"),
        lambda: check(people, log=bare),
        lambda: forecast(people, log=bare),
    ):
        with pytest.raises(InputError, match="What pie"):
            command()
    told = score(bare, "minimum-offer:minimum=30", game="ultimatum:pie=20").summary.iloc[0]
    assert told.correct == ((log.offer >= 6) == log.action).sum()


def test_a_saved_fit_holds_only_the_columns_that_it_names(tmp_path):
    log = run(Design("dilemma", "pairs:size=8", "coin", rounds=4), seed=0).log
    log = log.assign(age=log.participant.astype(int) + 20, diary="a private remark")
    believed(log, "tft", formulas="lapse ~ age").save(tmp_path / "fit")
    for name in ("trials.csv", "log.parquet"):
        table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / "fit" / name)
        assert "age" in table and "diary" not in table
    files = [file for file in (tmp_path / "fit").rglob("*") if file.is_file()]
    assert not [file for file in files if b"private remark" in file.read_bytes()]
    assert "8 people played the dilemma game" in (tmp_path / "fit" / "report.html").read_text()


def test_too_many_replicates_are_refused_by_name():
    people = believed(run(Design("dilemma", "pairs:size=4", "coin", rounds=2), seed=0).log, "tft")
    with pytest.raises(InputError, match="replicates is 1,000,000,000,000"):
        check(people, replicates=10**12)
