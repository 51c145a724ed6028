from importlib.metadata import EntryPoint
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity import scenarios
from mesa_reciprocity.agents import COOPERATE, InputError, make_rule
from mesa_reciprocity.agents.assignment import Assignment
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.reports import report_html
from mesa_reciprocity.scenarios import batches, load_scenario, simulate, sweep
from mesa_reciprocity.scenarios.intervals import estimate
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

BASE = {
    "seed": 1,
    "rounds": 10,
    "replicates": 20,
    "game": "dilemma:noise=0.1",
    "structure": "ring:size=10,degree=2",
    "players": {"rules": "tft"},
}


def row(table, statistic="cooperation", players="all"):
    rows = table[(table["statistic"] == statistic) & (table["players"] == players)]
    return rows.iloc[-1]


class UncertainCoin:
    """Stands for a fit: all cooperate with one chance, whose posterior is uniform on 0.3 to 0.7."""

    def serves(self, decision):
        return decision == COOPERATE

    def assign(self, decision, seats):
        lapse = 2 * (0.3 + 0.4 * seats.draw_keys[seats.replicate])
        # Lapsing from always defecting gives up to a half, and from always cooperating the rest.
        return [
            Assignment(
                make_rule(name).serving(decision), np.flatnonzero(held), {"lapse": value[held]}
            )
            for name, held, value in (("alld", lapse < 1, lapse), ("allc", lapse >= 1, 2 - lapse))
        ]


def test_intervals_match_a_beta_binomial_closed_form():
    players = {"rules": [UncertainCoin()]}
    scenario = BASE | {"game": "dilemma", "rounds": 2, "replicates": 8000, "players": players}
    found = row(simulate(scenario, workers=1).summary)
    chances = np.linspace(0.3, 0.7, 401)[:, None]
    below = stats.binom.cdf(np.arange(41), 40, chances).mean(axis=0)
    assert found[["low", "high"]].tolist() == pytest.approx(
        np.searchsorted(below, [0.05, 0.95]) / 40, abs=0.026
    )
    assert found[["expected_low", "expected_high"]].tolist() == pytest.approx(
        [0.32, 0.68], abs=0.015
    )
    between, within = 0.4**2 / 12, (chances * (1 - chances)).mean() / 40
    assert found["se"] == pytest.approx(np.sqrt(between / 2000 + within / 8000), rel=0.05)


@pytest.mark.parametrize("spread", [0.0, 0.5, 2.0])
def test_monte_carlo_errors_are_the_spread_over_repeats(spread):
    rng = np.random.default_rng(0)
    found = pd.DataFrame(
        estimate(np.repeat(rng.normal(0, spread, 50), 4) + rng.normal(size=200), 4)
        for _ in range(400)
    )
    assert found["se"].mean() == pytest.approx(found["mean"].std(), rel=0.12)
    error = found["expected_high"] - 1.645 * spread
    assert (error.abs() < 2 * found["expected_se"]).mean() > 0.9
    assert (found["expected_low"] < found["expected_high"]).all()
    if spread:
        assert found["expected_high"].mean() == pytest.approx(1.645 * spread, rel=0.05)


def test_without_a_fit_the_expected_value_is_certain():
    found = row(simulate(BASE).summary)
    assert found["low"] < found["expected_low"] == found["mean"] == found["expected_high"]


def test_a_contrasts_mean_is_paired_and_its_interval_is_for_separate_people():
    scenario = BASE | {"players": {"rules": "allc"}, "replicates": 4000}
    found = row(simulate(scenario | {"vary": {"game.noise": [0.3, 0.31]}}).contrasts)
    assert (found["key"], found["baseline"], found["game.noise"]) == ("game.noise", 0.3, 0.31)
    assert found["mean"] == pytest.approx(-0.01, abs=4 * found["se"])
    assert found["se"] == pytest.approx(np.sqrt(0.01 * 0.99 / 200 / 4000), rel=0.1)
    apart = 1.645 * np.sqrt((0.3 * 0.7 + 0.31 * 0.69) / 200)
    assert found[["low", "high"]].tolist() == pytest.approx(
        [-0.01 - apart, -0.01 + apart], abs=0.008
    )


def test_conditions_share_posterior_draws_across_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_MOVES", 140)
    vary = {"structure.name": ["ring", "well-mixed"]}
    scenario = BASE | {"players": {"rules": [UncertainCoin()]}, "vary": vary}
    lapses = simulate(scenario, log=True).players.groupby(["structure.name", "replicate"])["lapse"]
    assert (lapses.nunique() == 1).all()
    ring, mixed = lapses.first().unstack().to_numpy()
    assert (ring == mixed).all() and (ring[::2] == ring[1::2]).all() and len(set(ring)) == 10


def test_each_contrast_holds_the_other_keys_equal():
    result = simulate(BASE | {"vary": {"game.noise": [0.1, 0.2, 0.3], "rounds": [4, 8]}})
    means = result.summary.query("statistic == 'payoff'").set_index(["game.noise", "rounds"])[
        "mean"
    ]
    rows = result.contrasts.query("statistic == 'payoff'").to_dict("records")
    assert len(rows) == 2 * 2 + 3
    for it in rows:
        base = it | {it["key"]: it["baseline"]}
        change = means[it["game.noise"], it["rounds"]] - means[base["game.noise"], base["rounds"]]
        assert it["mean"] == pytest.approx(change)


def test_the_tables_follow_from_the_log(monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "BATCH_MOVES", 140)
    monkeypatch.setattr(batches, "LOG_CHUNK_ROWS", 500)
    scenario = BASE | {"last": 4, "vary": {"game.name": ["dilemma", "stochastic"]}}
    result = simulate(scenario, log=True)
    assert result.summary.equals(simulate(scenario).summary)
    result.save(tmp_path / "out", report=False)
    log = read_log(tmp_path / "out" / "log.csv")
    assert len(log) == 2 * 20 * 20 * 10 and log["session"].nunique() == 40
    assert (log["benefit"].notna() == (log["game.name"] == "stochastic")).all()
    late = result.log.query("round > 6").groupby(["game.name", "replicate"])["action"].mean()
    assert result.replicates.query("statistic == 'cooperation'")["value"].tolist() == pytest.approx(
        late.tolist()
    )
    by_round = result.log.groupby(["game.name", "round", "session"])["action"].mean()
    expected = by_round.groupby(level=[0, 1]).agg(["mean", "std"]).to_numpy()
    found = result.rounds.query("statistic == 'cooperation'")[["mean", "sd"]].to_numpy()
    assert found == pytest.approx(expected)


def test_a_long_log_is_parquet(monkeypatch, tmp_path):
    monkeypatch.setattr(sweep, "CSV_ROWS", 1000)
    result = simulate(BASE, log=True, parts=tmp_path / "parts")
    log = result.log
    result.save(tmp_path / "out", report=False)
    assert pd.read_parquet(tmp_path / "out" / "log.parquet").equals(log)
    assert (tmp_path / "out" / "players.csv").exists() and not (tmp_path / "parts").exists()


def test_a_log_past_the_limit_is_refused():
    with pytest.raises(InputError, match="Drop --log"):
        simulate(BASE | {"rounds": 100_000, "replicates": 1000}, log=True)


def test_interventions_and_their_keys_vary():
    scenario = BASE | {
        "game": "dilemma",
        "players": {"rules": "allc"},
        "interventions": [{"round": 6, "share": 0.5, "rules": "alld"}],
        "vary": {"interventions.1.round": [3, 9]},
    }
    assert simulate(scenario).summary.query("statistic == 'cooperation'")["mean"].tolist() == (
        pytest.approx([0.6, 0.9])
    )


def test_rewiring_shuts_defectors_out():
    players = {"good": {"rules": "allc"}, "bad": {"rules": "alld", "count": 2}}
    scenario = BASE | {"game": "dilemma", "players": players, "last": 5}
    result = simulate(
        scenario | {"rewiring": {"rewire": False}, "vary": {"rewiring.chance": [0, 1]}}
    )
    assert row(result.summary, "payoff", "good")["mean"] == 3
    assert row(result.contrasts, "payoff", "good")["mean"] > 0.3


def test_attributes_place_players_and_set_parameters():
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {node: node % 3 for node in graph}, "patience")
    drawn = {"name": "cure", "tolerance": {"distribution": "randint", "low": 5, "high": 8}}
    players = {
        "Officer": {"rules": "cure:tolerance=@patience", "place": "club"},
        "rest": {"rules": [drawn]},
    }
    result = simulate(BASE | {"structure": graph, "players": players}, log=True)
    officers = result.players.query("players == 'Officer'")
    assert (officers["tolerance"] == officers["participant"].astype(int) % 3).all()
    assert set(result.players.query("players == 'rest'")["tolerance"]) == {5, 6, 7}
    assert any("weights" in note for note in result.warnings)


STATISTICS = """
def rounds_seen(log):
    return log["round"].nunique()

def both(log):
    return {"mine": log["action"].mean(), "sessions": log["session"].nunique()}

def payoff(log):
    return 0

def broken(log):
    return log["nothing"]

def table(log):
    return log
"""


def with_statistics(folder, *names, **keys):
    (folder / "mine.py").write_text(STATISTICS)
    table = BASE | {"statistics": [f"mine.py:{name}" for name in names]} | keys
    return load_scenario(table, folder=folder, allow_code=True)


def test_users_statistics_see_one_replicates_last_rounds(tmp_path):
    scenario = with_statistics(tmp_path, "rounds_seen", "both", last=3, continuation=0.5, matches=2)
    values = simulate(scenario).replicates.pivot(index="replicate", columns="statistic")["value"]
    assert (values["rounds_seen"] <= 3).all() and (values["sessions"] == 1).all()
    assert values["mine"].tolist() == pytest.approx(values["cooperation"].tolist())


@pytest.mark.parametrize(
    ("name", "message"),
    [("payoff", "Two statistics"), ("broken", "failed with KeyError"), ("table", "a number")],
)
def test_a_faulty_statistic_is_named(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        simulate(with_statistics(tmp_path, name))


def test_a_statistic_comes_from_an_entry_point(monkeypatch):
    entry = EntryPoint("rows", "builtins:len", "mesa_reciprocity.statistics")
    monkeypatch.setattr("mesa_reciprocity.agents.plugins.entry_points", lambda group: [entry])
    assert row(simulate(BASE | {"statistics": "rows"}).summary, "len")["mean"] == 200


@pytest.mark.parametrize(
    ("keys", "noted"),
    [
        ({"vary": {"game.T": [4, 5]}}, "game.T changed no move"),
        ({"vary": {"game.T": [4, 5]}, "players": {"rules": "roth-erev"}}, None),
        ({"vary": {"game.noise": [0, 0.1]}}, None),
        ({"game": "donation:b=1.3,noise=0.3"}, "gini also needs mean payoffs"),
    ],
)
def test_notes(keys, noted):
    result = simulate(BASE | keys)
    assert not result.warnings
    assert [noted in note for note in result.notes] == ([True] if noted else [])


def test_the_report_keeps_text_as_text_and_states_the_contrast():
    players = {"<b>$x$": {"rules": "allc"}, "_bots": {"rules": "alld", "share": 0.2}}
    vary = {"players._bots.share": [0.2, 0.5]}
    html = report_html(simulate(BASE | {"game": "dilemma", "players": players, "vary": vary}))
    assert "cooperation goes from 0.800 to 0.500: a change of −0.300" in html
    assert "<b>" not in html and "&lt;b&gt;$x$" in html


def test_a_single_round_of_a_single_replicate_has_a_report():
    assert "too few replicates" in report_html(simulate(BASE | {"rounds": 1, "replicates": 1}))


EXAMPLES = Path(scenarios.__file__).parent / "examples"


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("simulate-*.toml")), ids=lambda it: it.stem)
def test_examples_run_and_find_a_difference(file):
    assert simulate(file, replicates=2, workers=1).contrasts["mean"].abs().max() > 0
