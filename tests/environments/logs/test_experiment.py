"""Each setting of an experiment is stated, read from its log, or unknown."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, Group, Replay, run
from mesa_reciprocity.environments.design.words import describe_design, describe_log
from mesa_reciprocity.environments.logs.experiment import Experiment
from mesa_reciprocity.inference import fit, log_likelihood, score

CENTS = {"R": 32, "S": 12, "T": 50, "P": 25}
DILEMMA = "dilemma:R=32,S=12,T=50,P=25"


def simulated(game, structure="pairs:size=12", players="random", **more):
    return run(Design(game, structure, players, **{"rounds": 8} | more), seed=1).log


@pytest.mark.parametrize(
    ("game", "structure", "named", "read"),
    [
        (DILEMMA, "pairs:size=12", None, CENTS),
        (DILEMMA, "ring:size=12", "dilemma:R=32", {"S": 12, "T": 50, "P": 25}),
        ("donation:b=7,c=2", "pairs:size=12", "donation", {"b": 7, "c": 2}),
        ("public-goods:r=1.7", "groups:size=12", "public-goods", {"r": 1.7}),
        ("public-goods:r=2.2,endowment=1", "groups:size=12", None, {"r": 2.2, "endowment": 1}),
        (
            "public-goods:r=1.6,endowment=5,punishment=2",
            "groups:size=12",
            "public-goods:endowment=5",
            {"r": 1.6, "punishment": 2, "points": 10},
        ),
    ],
)
def test_payoffs_are_read_from_those_recorded(game, structure, named, read):
    log = simulated(game, structure)
    found = Replay(log, log.decision[0], named).experiment
    assert (found.read, found.unknown) == (read, ())
    stored = Experiment.from_table(found.to_table(), found.stated)
    hidden = Replay(log.assign(action=np.nan).drop(columns="payoff"), log.decision[0], stored)
    assert hidden.game.given == found.game.given


def test_payoffs_rounded_to_cents_are_read():
    log = simulated("public-goods:r=1.7,endowment=7", "groups:size=12,members=3")
    found = Replay(log.round({"payoff": 2}), "contribute", "public-goods:endowment=7")
    assert found.experiment.read == {"r": 1.7}


def test_payoffs_are_read_from_columns_only_if_all_are_there():
    log = simulated(DILEMMA).drop(columns="payoff").assign(**CENTS)
    log.loc[log["round"] > 4, "R"] = 48
    replay = Replay(log, "cooperate")
    assert replay.game.label == "dilemma:R=@R,S=12,T=50,P=25"
    assert set(replay.outcome.payoff) == {12, 25, 32, 48, 50}
    assert Replay(log.drop(columns="S"), "cooperate").experiment.unknown == tuple(CENTS)


@pytest.mark.parametrize(
    "log",
    [
        simulated(DILEMMA).drop(columns="payoff"),
        # Nobody met a defector.
        simulated(DILEMMA, players="allc"),
        # Sums over four partners, or means?
        simulated(f"{DILEMMA},moves=one", "lattice:size=16"),
    ],
)
@pytest.mark.parametrize("game", [None, "dilemma", "dilemma:memory=shared"])
def test_default_payoffs_never_stand_in_for_unknown_ones(log, game):
    assert log_likelihood(log, "tft", game=game).p_observed.notna().all()
    with pytest.raises(InputError, match="R, S, T, P, which the log does not show.*--game"):
        log_likelihood(log, "best-response", game=game)


def test_an_endowment_is_read_only_where_contributions_pile_up_at_it():
    log = simulated("public-goods:endowment=30", "groups:size=12").drop(columns="payoff")
    log["action"] = log["intended"] = log.action.clip(upper=24)
    assert Replay(log, "contribute", "public-goods:r=2").decision.options == 25
    log.loc[0, ["action", "intended"]] = 27
    with pytest.raises(InputError, match="endowment=20"):
        Replay(log, "contribute")
    assert Replay(log.assign(endowment=30), "contribute").decision.options == 31


def test_amounts_are_rounded_only_where_little_is_lost():
    log = pd.DataFrame({"participant": "a", "round": [1, 2], "action": [0.4, 1]})
    assert "1 of 2 amounts" in Replay(log, "contribute", "public-goods:endowment=20").notes[0]
    with pytest.raises(InputError, match="smaller unit"):
        Replay(log, "contribute", "public-goods:endowment=2")


@pytest.mark.parametrize("where", ["round > 3", "participant != '1'", "round % 2 == 0"])
def test_rules_remember_the_rows_that_a_filter_leaves_out(where):
    log = simulated("dilemma:noise=0.2", players="grim-trigger")
    found = score(log, "grim-trigger", where=where).summary.iloc[0]
    assert found.correct == found.decisions == len(log.query(where))


@pytest.mark.parametrize("rule", ["tft", "wsls", "grim-trigger"])
@pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")
def test_whoever_misses_a_move_still_sees_the_partners(rule):
    players = {"people": Group(rule, share=0.5, place="alternate"), "others": Group("random")}
    log = Replay(simulated("dilemma", players=players, rounds=30), "cooperate")
    log = log.log.assign(others=log.outcome.others).query("players == 'people'")
    log = log.drop(columns=["intended", "payoff"])
    log.loc[np.random.default_rng(1).random(len(log)) < 0.2, "action"] = np.nan
    assert log_likelihood(log, rule).p_observed.min() == 1
    if rule == "wsls":
        found = fit(log, "memory-one:lapse=0", method="ml", bootstrap=0, seed=1, progress=False)
        means = found.population.set_index("parameter")["mean"][["cc", "cd", "dc", "dd"]]
        assert means.tolist() == pytest.approx([1, 0, 0, 1], abs=0.01)


def test_a_log_and_its_design_are_described_in_words():
    design = Design(f"{DILEMMA},moves=one,continuation=0.9", "lattice:size=9", "coin", rounds=4)
    told = (
        "played the dilemma game (R = 32, S = 12, T = 50, P = 25). They kept their partners "
        "through a match. One match lasted 4 rounds, and they expected another round with a "
        "chance of 0.9. One move counted toward all of their 4 partners."
    )
    assert describe_design(design) == f"9 agents {told}"
    log = run(design, seed=1).log
    found = describe_log(Replay(log, "cooperate", DILEMMA))
    assert found == f"9 people {told} Read from the log: continuation."
    strangers = simulated("dilemma", "well-mixed:size=12").drop(columns="payoff")
    text = describe_log(Replay(strangers, "cooperate"))
    assert "did not recognise" in text and text.endswith("Unknown, and not used: R, S, T, P.")
