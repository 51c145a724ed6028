"""A parameter that a log says nothing of never decides a what-if unseen."""

import networkx as nx
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, ReciprocityModel, run
from mesa_reciprocity.inference import fit, forecast
from mesa_reciprocity.scenarios import load_scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 0, "progress": False}
GOODS = "public-goods:r=1.6,endowment=20"
CONTRIBUTOR = "conditional-contributor:base=0,inertia=1,rise=0,fall=0,fatigue=0,repeat=0,spread=1"
# Everyone gives each co-player one point.
PUNISHER = "fixed-amount:decision=punish,amount=1,spread=0.01"


def played(rules, game, structure="pairs:size=20", **keys):
    scenario = {"seed": 1, "rounds": 2, "replicates": 20, "game": game, "structure": structure}
    return simulate(scenario | {"players": {"rules": rules}} | keys, workers=1, progress=False)


@pytest.fixture(scope="module")
def unpunished():
    return fit(
        run(Design(GOODS, "groups:size=16", CONTRIBUTOR, rounds=4), seed=0).log,
        CONTRIBUTOR,
        game=GOODS,
        **ML,
    )


def test_the_answer_to_punishment_must_be_stated_where_the_log_had_none(unpunished):
    def punished(people):
        return played([people, PUNISHER], f"{GOODS},punishment=3", "groups:size=16")

    played(unpunished, GOODS, "groups:size=16")
    with pytest.raises(InputError, match="says nothing of amends and defiance.*given = "):
        punished(unpunished)
    with pytest.raises(InputError, match="says nothing of defiance,"):
        punished({"fit": unpunished, "given": {"amends": 1}})
    result = punished({"fit": unpunished, "given": {"amends": 1, "defiance": -1}})
    first, second = result.rounds.query("statistic == 'contribution'")["mean"]
    assert second - first == pytest.approx(3, abs=0.2)
    assert "with a stated amends" in result.untested
    with pytest.raises(InputError, match="has a value already"):
        punished({"fit": unpunished, "given": {"first": 1}})


def test_a_forecast_of_another_log_is_refused_alike(unpunished):
    game = f"{GOODS},punishment=3"
    other = run(Design(game, "groups:size=8", [CONTRIBUTOR, PUNISHER], rounds=2), seed=1).log
    with pytest.raises(InputError, match="says nothing of amends"):
        forecast(unpunished, log=other, game=game, other_role=PUNISHER, replicates=20, workers=1)


def test_a_history_that_never_came_up_matters_only_where_it_can(tmp_path):
    """Nobody ever met a cooperator."""
    log = run(Design("dilemma", "pairs:size=20", "coin", rounds=6), seed=0).log
    log = log.drop(columns=["partner", "payoff"]).assign(others=0)
    fit(log, "memory-one:lapse=0", game="dilemma", **ML).save(tmp_path / "fit", report=False)
    scenario = {"rounds": 4, "replicates": 1, "structure": "pairs:size=2"}
    players = {"people": {"rules": "fit"}, "bots": {"rules": "alld", "count": 1}}
    simulate(load_scenario(scenario | {"players": players}, folder=tmp_path), workers=1)
    with pytest.raises(InputError, match="says nothing of cc and dc"):
        ReciprocityModel("dilemma", nx.cycle_graph(4), tmp_path / "fit", rounds=4)


def test_one_treatment_cannot_tell_a_slope_from_its_intercept():
    game, rule = "dilemma:R={},S=12,T=50,P=25,continuation=0.75", "irl-sg:rate=0,retention=1"
    log = run(Design(game.format(32), "pairs:size=60", rule, rounds=4), seed=0).log
    people = fit(log, f"{rule},cc=0.9,cd=0.3,dc=0.3,dd=0.1", game=game.format(32), **ML)
    played(people, game.format(32), "ring:size=10")
    with pytest.raises(InputError, match="cannot tell intercept and slope apart.*slope=NUMBER"):
        played(people, game.format(40))
    with pytest.raises(InputError, match="cannot tell"):
        played(people, game.format(32), interventions={"round": 2, "game": {"R": 40}})
