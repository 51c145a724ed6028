"""Most fits here are draws from a narrow prior, which need no sampler and whose truth is known."""

import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import check, fit, load_fit
from mesa_reciprocity.reports.saving import report_html

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ROLES = {
    "proposers": Group("always-selfish:lapse=0.2", share=0.5),
    "responders": Group("minimum-offer:lapse=0.2"),
}


def believed(log, rule, lapse=0.2, **settings):
    priors = [f"lapse:typical={lapse},width=0.001"]
    return fit(log, rule, priors=priors, prior_only=True, draws=50, seed=0, **settings)


def simulated(rule, game="dilemma", structure="pairs:size=40", **more):
    return run(Design(game, structure, rule, **{"rounds": 20} | more), seed=0).log


def overall(found):
    return found.overall.set_index("mode")


def test_tit_for_tat_drifts_to_a_half_running_free_and_not_one_step_ahead():
    found = check(believed(simulated("allc"), "tft"), replicates=100, seed=0)
    course = found.statistics.query("statistic == 'round'").set_index(["mode", "level"])["mean"]
    assert course["one step"].tolist() == pytest.approx([0.9] * 20, abs=0.02)
    closed_form = [0.5 + 0.5 * 0.8**turn for turn in range(1, 21)]
    assert course["free running"].tolist() == pytest.approx(closed_form, abs=0.025)
    assert found.tests.query("statistic == 'overall'").misfit.all()


@pytest.mark.validate
def test_the_true_rule_passes_and_another_is_caught_by_its_responses():
    log = simulated("wsls:lapse=0.2")
    right, wrong = (check(believed(log, it), replicates=100, seed=0) for it in ("wsls", "tft"))
    assert right.tests.p.median() > 0.1
    assert not right.tests.query("statistic == 'response'").misfit.any()
    assert wrong.tests.query("statistic == 'response'").misfit.all()
    assert "response to the last round" in report_html(wrong).split("<figure>")[0]


def test_each_treatment_gets_its_own_noise():
    logs = [simulated("allc", f"dilemma:noise={it}").assign(session=it, e=it) for it in (0, 0.3)]
    found = check(believed(pd.concat(logs), "allc", 0.001, by="e"), replicates=20, seed=0).overall
    assert found.e.tolist() == [0, 0, 0.3, 0.3]
    assert found["mean"].tolist() == pytest.approx(found.people.tolist(), abs=0.002)
    assert found.people.iloc[-1] == pytest.approx(0.7, abs=0.04)


def test_a_noise_that_the_log_contradicts_is_reported():
    fitted = believed(simulated("allc"), "allc", game="dilemma:noise=0.1")
    assert "0.0% of the moves were flipped" in check(fitted, replicates=20).warnings[0]


def test_only_the_scored_moves_are_compared():
    log = simulated("tft:lapse=0.2")
    log.loc[:9, ["action", "intended"]] = None
    found = check(believed(log, "tft", score_where="round <= 5"), replicates=20, seed=0)
    assert found.overall.n.tolist() == [190, 190]
    assert found.overall.people.tolist() == [log.query("round <= 5").action.mean()] * 2


@pytest.mark.validate
def test_one_seed_gives_one_result():
    fitted = believed(simulated("tft"), "tft")
    first, again, other = (check(fitted, replicates=20, seed=it).statistics for it in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("game", "structure", "rules", "decision"),
    [
        ("dilemma:moves=one", "lattice:size=25", ["cure:tolerance=1"], "cooperate"),
        ("dilemma", "ring:size=12", ["tft"], "cooperate"),
        ("public-goods", "groups:size=24", ["all-or-none"], "cooperate"),
        ("ultimatum:offers=10|30|50", "pairs:size=24", ["minimum-offer:minimum=30"], "accept"),
        ("dual-ultimatum", "ring:size=24", ["best-response", "pooled-threshold"], "offer"),
        (
            "dual-ultimatum",
            "ring:size=24",
            ["fixed-amount:amount=9,spread=3", "imitate"],
            "threshold",
        ),
    ],
)
@pytest.mark.validate
def test_every_kind_of_log_is_checked(game, structure, rules, decision):
    rule = f"{rules[0]}{',' if ':' in rules[0] else ':'}decision={decision}"
    log = simulated(Group([f"{rule},lapse=0.2", *rules[1:]]), game, structure)
    found = check(believed(log, rule, game=game), replicates=40, seed=0)
    assert not found.warnings
    assert set(found.tests.query("statistic == 'response'")["mode"]) == {"one step", "free running"}
    # A 90% interval is 3.3 standard deviations wide.
    assert (abs(found.overall.eval("(people - mean) / (high - low)")) < 1).all()


@pytest.mark.validate
def test_proposers_run_free_once_someone_answers():
    log = simulated(ROLES, "ultimatum")
    proposers = believed(log, "always-selfish")
    alone = check(proposers, replicates=20)
    assert set(alone.tests["mode"]) == {"one step"}
    assert "--other-role" in alone.warnings[0]
    responders = believed(log, "minimum-offer:minimum=30")
    together = check(proposers, other_role=responders, replicates=40, seed=0)
    assert overall(together)["mean"]["free running"] == pytest.approx(0.1, abs=0.015)
    assert "choice set" in report_html(together)
    spoilt = check(responders, other_role="always-generous", replicates=40, seed=0)
    assert overall(spoilt)["mean"]["free running"] == pytest.approx(0.9, abs=0.015)
    with pytest.raises(InputError, match="other role decides 'accept'"):
        check(proposers, other_role=proposers)


def test_a_covariate_of_the_row_reaches_the_agents():
    log = simulated("coin", "ultimatum:offers=20", "pairs:size=20")
    log["kind"] = (log["round"] + log.participant.astype(int)) % 3 == 0
    log["action"] = log["intended"] = log.kind.where(log.index % 10 > 0, ~log.kind).astype(int)
    settings = {"method": "ml", "bootstrap": 0, "starts": 2, "progress": False}
    fitted = fit(log, "coin:lapse=0", formulas="chance ~ kind", **settings)
    found = check(fitted, by="kind", replicates=60, seed=0).overall
    assert found["mean"].tolist() == pytest.approx(found.people.tolist(), abs=0.015)
    assert found.people.iloc[0] < 0.2 < 0.8 < found.people.iloc[-1]


@pytest.mark.validate
def test_a_log_without_partners_takes_its_design_from_a_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    believed(simulated("allc").drop(columns="partner").assign(others=1), "tft").save(
        "fit", report=False
    )
    assert "--scenario" in check(load_fit("fit"), replicates=20).warnings[0]
    (tmp_path / "design.toml").write_text('rounds = 20\nstructure = "pairs:size=40"\nseed = 0')
    done = CliRunner().invoke(main, "check fit --scenario design.toml --replicates 100 --out told")
    assert "running free" in done.output
    expected = 0.5 + sum(0.5 * 0.8**turn for turn in range(1, 21)) / 20
    assert pd.read_csv("told/overall.csv")["mean"][1] == pytest.approx(expected, abs=0.015)


def test_only_the_fits_players_in_a_design_are_compared():
    fitted = believed(simulated("allc"), "allc")
    players = {"people": Group(fitted.players(), share=0.5), "bots": Group("alld")}
    found = check(fitted, design=Design("dilemma", "pairs:size=20", players), replicates=20, seed=0)
    assert overall(found)["mean"]["free running"] == pytest.approx(0.9, abs=0.01)
    assert "another size" in found.warnings[0]
    assert found.statistics.query("level == '20'").eval("high - low").iloc[-1] > 0.1
    with pytest.raises(InputError, match="from this fit"):
        check(fitted, design=Design("dilemma", "pairs", "tft"))


def test_two_fits_of_one_rule_are_told_apart(tmp_path):
    log = simulated("allc")
    keen, idle = believed(log, "allc", 0.2), believed(log, "allc", 0.9)
    keen.save(tmp_path / "keen", report=False)
    players = {"a": Group(load_fit(tmp_path / "keen"), share=0.5), "b": Group(idle.players())}
    design = Design("dilemma", "pairs:size=40", players, rounds=20)
    found = [check(it, design=design, replicates=20, seed=0) for it in (keen, idle)]
    means = [overall(it)["mean"]["free running"] for it in found]
    assert means == pytest.approx([0.9, 0.55], abs=0.02)


def test_a_mask_finds_its_rows_by_their_index():
    log = simulated("tft:lapse=0.4").sample(frac=1, random_state=0)
    fitted, early = believed(log, "tft"), log["round"] <= 3
    for other in (None, log):
        found = check(fitted, log=other, where=early[::-1], replicates=20, seed=0)
        assert found.overall.people.tolist() == pytest.approx([log.action[early].mean()] * 2)


def test_other_people_are_predicted_from_their_own_history():
    fitted = believed(simulated("allc"), "tft")
    found = check(fitted, log=simulated("alld"), replicates=60, interval=0.5, seed=0)
    ahead, free = (overall(found).loc[it] for it in ("one step", "free running"))
    assert ahead["mean"] == pytest.approx((0.9 + 19 * 0.1) / 20, abs=0.01)
    assert ahead.high - ahead.low == pytest.approx(1.35 * (0.09 / 800) ** 0.5, abs=0.005)
    assert free["mean"] == pytest.approx(0.5 + 2 * (1 - 0.8**20) / 20, abs=0.02)
    assert "50% interval" in report_html(found)


def test_a_statistic_has_one_p_value_in_each_group():
    log = simulated("tft:lapse=0.2").assign(half=lambda log: log["round"] > 10)
    found = check(believed(log, "tft"), by="half", replicates=20, seed=0)
    both = found.statistics.query("level == ''").merge(
        found.tests, on=["half", "mode", "statistic"]
    )
    assert len(both) == 16 and both.p_x.tolist() == both.p_y.tolist()
