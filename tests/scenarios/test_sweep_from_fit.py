import subprocess
import sys

import pytest
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import load_scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

EXPERIMENT = {
    "seed": 1,
    "rounds": 20,
    "replicates": 20,
    "game": "dilemma:noise=0.1,T=4",
    "structure": {"name": "pairs", "size": 20},
    "players": {"rules": "tft:lapse=0.3"},
}


@pytest.fixture(scope="module")
def log():
    return simulate(EXPERIMENT, replicates=1, log=True).log


def fitted(log, seed=1):
    sizes = {"method": "ml", "starts": 1, "bootstrap": 200, "cores": 1}
    return fit(log, "tft", game=EXPERIMENT["game"], seed=seed, progress=False, **sizes)


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    fitted(log).save(folder / "fit", report=False)
    return folder


def scenario(folder, **keys):
    return load_scenario(
        EXPERIMENT | {"players": {"rules": [{"fit": "fit"}]}} | keys, folder=folder
    )


def test_the_expected_interval_is_that_of_the_fits_draws(log):
    """Against unconditional cooperators, tit-for-tat defects just when it lapses into that."""
    people = fitted(log)
    players = {"people": {"rules": people, "share": 0.5}, "bots": {"rules": "allc"}}
    players["people"]["place"] = "alternate"
    keys = {"game": "dilemma", "players": players, "replicates": 2000}
    summary = simulate(EXPERIMENT | keys, workers=1).summary.set_index(["players", "statistic"])
    found, lapse = summary.loc["people", "cooperation"], people.population.iloc[0]
    assert found[["expected_low", "expected_high"]].tolist() == pytest.approx(
        [1 - lapse["high"] / 2, 1 - lapse["low"] / 2], abs=3 * found["expected_se"]
    )
    assert found["expected_se"] < 0.004 and found["low"] < found["expected_low"] - 0.01


def test_the_experiment_itself_leaves_nothing(folder):
    result = simulate(scenario(folder))
    assert not result.warnings and "leaves" not in " ".join(result.notes)


@pytest.mark.parametrize(
    ("keys", "noted"),
    [
        ({"rounds": 30}, "matches of 30 rounds (the log: up to 20 rounds)"),
        ({"game": "dilemma:noise=0.2,T=4"}, "noise 0.2 (the log: noise 0.1)"),
        ({"game": "dilemma:noise=0.1"}, "T = 5 (the log: T = 4)"),
        ({"game": "donation:noise=0.1"}, "the game donation"),
        ({"game": "dilemma:noise=0.1,T=4,moves=one"}, "moves = one"),
        ({"structure": "well-mixed:size=20"}, "changing partners"),
        ({"structure": "ring:size=20"}, "up to 4 partners"),
        ({"interventions": {"round": 3, "game": {"noise": 0}}}, "noise 0 (the log"),
    ],
)
def test_leaving_the_log_is_noted(folder, keys, noted):
    assert noted in " ".join(simulate(scenario(folder, replicates=2, **keys)).notes)


def test_a_log_with_flipped_moves_is_not_called_free_of_noise(log):
    people = fit(log, "tft", game="dilemma:T=4", prior_only=True, draws=50, seed=1)
    keys = {"game": "dilemma:T=4", "players": {"rules": people}}
    noted = " ".join(simulate(EXPERIMENT | keys, workers=1).notes)
    assert "noise 0 (the log: flipped moves, at a noise not given to the fit)" in noted


def test_the_kind_of_players_can_vary(folder):
    result = simulate(scenario(folder, vary={"players.all.players": ["new", "fitted"]}), log=True)
    named = result.players.groupby("players.all.players")["fitted_participant"].nunique()
    assert named.to_dict() == {"fitted": 20, "new": 0}


def test_a_changed_fit_does_not_reuse_parts(log, tmp_path):
    found = []
    for seed in (1, 2):
        fitted(log, seed).save(tmp_path / "fit", overwrite=True, report=False)
        found.append(simulate(scenario(tmp_path), parts=tmp_path / "parts").summary)
    assert not found[0].equals(found[1])


@pytest.mark.validate
def test_the_command_runs_a_saved_fit_without_pymc(folder):
    (folder / "s.toml").write_text(scenario(folder, vary={"game.noise": [0.1, 0.3]}).to_toml())
    code = (
        "import sys; from mesa_reciprocity.cli import main; "
        "main(['simulate', 's.toml', '--out', 'out', '--log'], standalone_mode=False); "
        "assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "with the model's error" in done.stdout and "Warning" not in done.stderr
    assert {it.stem for it in (folder / "out").glob("*.csv")} == {
        *("summary", "contrasts", "replicates", "rounds", "log", "players")
    }
