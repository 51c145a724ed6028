import inspect
import json

import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.cli import main
from mesa_reciprocity.cli.fit import command
from mesa_reciprocity.inference import fit, load_fit


@pytest.fixture
def reciprocity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        (f"<b>{who}", t + 1, "c" if t % (who + 2) else "d", "c", "xy"[who % 2])
        for who in range(4)
        for t in range(6)
    ]
    pd.DataFrame(rows, columns=["id", "round", "action", "others", "arm"]).to_csv(
        "raw.csv", index=False
    )
    reading = ["fit", "raw.csv", "--column", "participant=id", "--no-progress"]
    return lambda *arguments: CliRunner().invoke(main, [*reading, *arguments])


def test_a_mixture_is_saved_with_its_report(reciprocity, tmp_path):
    rules = ["--rule", "allc", "--rule", "alternator", "--by", "arm"]
    done = reciprocity(*rules, "--method", "ml", "--bootstrap", "5", "--seed", "1", "--out", "fit")
    assert done.exit_code == 0, done.output
    assert "commonest rule" in done.output
    population = pd.read_csv(tmp_path / "fit" / "population.csv")
    assert list(population) == [
        "arm",
        "rule",
        "parameter",
        "level",
        "mean",
        "low",
        "high",
        "ess",
        "r_hat",
    ]
    trials = pd.read_csv(tmp_path / "fit" / "trials.csv")
    assert {"p", "p_observed", "alternator.node"} <= set(trials)
    record = json.loads((tmp_path / "fit" / "fit.json").read_text())
    pointwise = load_fit(tmp_path / "fit").held_out_log_likelihood(
        "round > 0", new_participants=True
    )
    assert record["format"] == 3
    assert record["log_likelihood"] == pytest.approx(pointwise["log_likelihood"].sum())
    assert "AIC" in (tmp_path / "fit" / "report.html").read_text()
    again = reciprocity(*rules, "--out", "fit")
    assert again.exit_code == 2 and "--overwrite" in again.output


def test_the_priors_can_be_checked_first(reciprocity, tmp_path):
    model = ["--rule", "memory-one", "--pooling", "complete", "--pooling", "cc=partial"]
    done = reciprocity(
        *model, "--prior", "cc:typical=0.9", "--prior-only", "--draws", "20", "--out", "p"
    )
    assert done.exit_code == 0, done.output
    assert "the priors expect" in done.output
    result = load_fit(tmp_path / "p")
    assert [it for it in result.population["parameter"] if it.endswith(".sd")] == ["cc.sd"]
    assert result.priors["cc"]["typical"] == 0.9


def test_a_wrong_name_exits_with_one_message(reciprocity, tmp_path):
    done = reciprocity("--rule", "cure", "--formula", "tolerance ~ arn")
    assert done.exit_code == 2 and "Did you mean 'arm'?" in done.output
    assert not (tmp_path / "results").exists()


def test_the_command_has_the_functions_defaults():
    defaults = {name: it.default for name, it in inspect.signature(fit).parameters.items()}
    shared = [it for it in command.params if it.name in defaults and not it.multiple]
    options = {it.name: it.to_info_dict()["default"] for it in shared}
    assert {"method", "draws", "interval"} <= options.keys()
    assert options == {name: defaults[name] for name in options}
