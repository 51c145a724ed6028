import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from click.testing import CliRunner
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import compare, fit
from mesa_reciprocity.inference.comparison import caveats, ranking, scores
from mesa_reciprocity.inference.comparison.folds import (
    later_rounds,
    participant_folds,
)
from mesa_reciprocity.inference.comparison.psis import leave_one_out
from mesa_reciprocity.inference.comparison.scores import Score
from mesa_reciprocity.inference.posterior import held_out
from mesa_reciprocity.reports.pages.comparison import _methods as methods
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")

ML = {"method": "ml", "bootstrap": 0, "starts": 1, "cores": 1, "seed": 0, "progress": False}
# With its lapse fitted it is a coin, as long as most moves are C. It compiles as tft does.
COIN = "allc"
RULES = (COIN, "tft")


@pytest.fixture(scope="module")
def log():
    log = run(
        Design("dilemma", "pairs:size=12", "memory-one:cc=0.95,cd=0.2,dc=0.95,dd=0.2", rounds=20),
        seed=0,
    ).log
    return log.assign(side=log.participant.astype(int) % 2)


@pytest.fixture(scope="module")
def fits(log):
    return {"coin": fit(log, COIN, **ML), "tft": fit(log, "tft", **ML)}


def coin_density(seen, unseen):
    return stats.bernoulli(seen.action.mean()).logpmf(unseen.action).sum()


def test_loo_is_that_of_a_beta_and_a_coin():
    moves = np.array([1] * 14 + [0] * 6)
    chance = np.random.default_rng(0).beta(15, 7, 8000)
    certain = np.full(8000, np.exp(-0.5))
    loo = leave_one_out(1 / np.vstack([stats.bernoulli(chance).pmf(moves[:, None]), certain]))
    assert np.exp(loo.elpd[:-1]) == pytest.approx(np.where(moves, 14 / 21, 6 / 21), abs=0.005)
    assert loo.elpd[-1] == pytest.approx(-0.5)
    assert not (loo.pareto_k > loo.limit).any()


@pytest.mark.parametrize("efficiency", [1, 0.2, 0.05])
def test_smoothing_is_that_of_arviz_for_any_tail(efficiency):
    rng = np.random.default_rng(0)
    logs = -rng.exponential(np.geomspace(1e-4, 60, 40)[:, None], (40, 2000)).clip(max=600)
    # A chain that stays put repeats its draws.
    logs[::3, 1::2] = logs[::3, ::2]
    elpd, pareto_k, p_loo = array_stats.loo(logs[:, None], r_eff=efficiency)
    ours = leave_one_out(np.exp(-logs), efficiency)
    np.testing.assert_allclose(ours.pareto_k, pareto_k, atol=1e-6)
    np.testing.assert_allclose([ours.elpd, ours.fitted - ours.elpd], [elpd, p_loo], atol=1e-6)


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_posteriors_are_ranked_as_arviz_ranks_them(log):
    az = pytest.importorskip("arviz")
    short = {"chains": 2, "tune": 50, "draws": 400, "seed": 0, "cores": 1, "progress": False}
    fits = {rule: fit(log, rule, formulas="lapse ~ (1 | participant)", **short) for rule in RULES}
    loos = {name: az.loo(each.to_arviz(), pointwise=True) for name, each in fits.items()}
    ours = compare(fits).table.set_index("fit")
    for name, loo in loos.items():
        assert ours.loc[name, ["elpd", "p_loo"]].tolist() == pytest.approx([loo.elpd, loo.p])
        assert ours.high_k[name] == (loo.pareto_k > loo.good_k).sum()
    rows = fits["tft"].trials
    pair = np.minimum(rows.participant.astype(int), rows.partner.astype(int))
    gaps = pd.Series(loos["tft"].elpd_i - loos[COIN].elpd_i).groupby(pair).sum()
    assert ours.difference_se[COIN] == pytest.approx(6**0.5 * gaps.std())


def test_a_high_pareto_k_is_a_warning_only_where_it_could_matter():
    rows = {"method": "trials", "fit": ["a", "b"], "decisions": 90, "top": [True, False]}
    table = pd.DataFrame(rows | {"difference": [0, -30], "margin": [0, 20]})
    for counts, said in (([0, 0], [0, 0]), ([2, 3], [0, 1]), ([8, 3], [1, 0])):
        assert list(map(len, caveats.about_pareto_k(table.assign(high_k=counts)))) == said


def test_maximum_likelihood_is_ranked_by_aic(log, fits):
    found = compare(list(fits.values()))
    coin = found.table.iloc[1]
    assert (found.top, coin.method, coin.fit) == ("tft", "aic", COIN)
    assert coin.elpd == pytest.approx(coin_density(log, log) - 1, abs=1e-3)
    assert coin.elpd == pytest.approx(-coin.aic / 2)


def test_held_out_moves_are_predicted_from_the_rest_alone(log, fits):
    found = compare(
        fits, leave_out=["participants", "rounds"], folds=12, cluster="participant", workers=1
    )
    coin = found.table[found.table.fit == "coin"].set_index("method")
    each = [
        coin_density(log[log.participant != who], own) for who, own in log.groupby("participant")
    ]
    assert coin.elpd["participants"] == pytest.approx(sum(each), abs=0.01)
    assert coin.se["participants"] == pytest.approx(12**0.5 * np.std(each, ddof=1), abs=0.01)
    early = log["round"] <= 15
    assert coin.elpd["rounds"] == pytest.approx(coin_density(log[early], log[~early]), abs=0.01)
    assert found.table.fit[found.table.top].tolist() == ["tft", "tft"]


def test_the_top_fit_is_named_with_its_ties_however_many_parameters_it_has(log, fits):
    fits = fits | {"split": fit(log, "tft", by="side", **ML)}
    people = pd.DataFrame({"session": "1", "participant": range(100), "decisions": 1})
    numbers = people.assign(cluster=range(100))
    for lead, tied in ((20, ["tft"]), (21, [])):
        # The difference has a standard error of 10.05.
        terms = {"tft": 0.0, "split": np.tile([1.0, -1.0], 50) + lead / 100}
        scored = {name: Score(people.assign(elpd=own)) for name, own in terms.items()}
        found = ranking.Comparison(ranking._ranked("rounds", scored, fits, numbers), people, {})
        assert (found.top, found.best, found.tied) == ("split", "split", tied)
        high = found.table.difference_high.iloc[1]
        assert high == pytest.approx(-lead + 1.6604 * 10.05, abs=0.01)


def test_clusters_are_left_out_whole_and_give_the_standard_errors(log, fits):
    pair = np.minimum(log.participant.astype(int), log.partner.astype(int))
    found = compare(fits, leave_out="participants", folds=12, workers=1)
    each = [coin_density(log[pair != one], own) for one, own in log.groupby(pair)]
    coin = found.table.set_index("fit").loc["coin"]
    assert coin.elpd == pytest.approx(sum(each), abs=0.01)
    assert coin.se == pytest.approx(6**0.5 * np.std(each, ddof=1), abs=0.01)
    assert "only 6 sets" in " ".join(found.notes) and not found.warnings
    assert "errors were over 6 sets of participants" in methods(found)

    with pytest.raises(InputError, match="Unknown column"):
        compare(fits, cluster="pair")
    named = compare(fits, cluster="pair", log=log.assign(pair=pair)).table
    each = [coin_density(log, own) for _, own in log.groupby(pair)]
    assert named.se[1] == pytest.approx(6**0.5 * np.std(each, ddof=1), abs=0.01)
    with pytest.raises(InputError, match="in one cluster"):
        compare(fits, cluster="session")


def test_real_pairs_give_the_standard_error_of_their_sums(data):
    rows = pd.read_csv(data / "li2022.csv").query("treatment == 'no_error'")
    seat = 2 * rows.pair + rows.player - 1
    log = rows[["round"]].assign(participant=seat, partner=seat ^ 1, action=rows.implemented)
    table = compare([fit(log, rule, **ML) for rule in ("tft", "wsls")]).table
    moves = rows.pivot(index=["pair", "round"], columns="player", values="implemented")
    own = moves.to_numpy().reshape(43, -1, 2)
    before = np.concatenate([np.ones_like(own[:, :1]), own[:, :-1]], axis=1)
    hits = own == before[..., ::-1], own == (before == before[..., ::-1])
    tft, wsls = (np.log(np.where(hit, hit.mean(), 1 - hit.mean())).sum((1, 2)) for hit in hits)
    assert table.difference_se[1] == pytest.approx(43**0.5 * (tft - wsls).std(ddof=1), abs=0.01)


def test_fits_with_one_label_are_told_apart(log, fits):
    noisy = fit(log, "tft", game="dilemma:noise=0.1", **ML)
    assert compare([fits["tft"], noisy]).table.fit.nunique() == 2
    again = fit(log, "tft", **ML | {"seed": 1})
    assert set(compare([fits["tft"], again]).table.fit) == {
        f"tft (pooling complete) #{number}" for number in (1, 2)
    }


def test_one_fit_for_each_person_is_ranked_by_aic(log, fits):
    own = fit(log, "coin:lapse=0", pooling="none", **ML)
    found = compare({"own": own, "tft": fits["tft"]}).table.set_index("fit")
    logs = sum(coin_density(own, own) for _, own in log.groupby("participant"))
    assert found.elpd["own"] == pytest.approx(logs - 12, abs=0.05)


def test_rough_densities_of_a_refit_reach_the_comparison(fits, monkeypatch):
    monkeypatch.setattr(held_out, "ROUGH", -1)
    found = compare(fits, leave_out="rounds", workers=1)
    assert "rounds under tft are rough: for 12 of 12 participants" in " ".join(found.warnings)


def test_folds_are_even_and_later_rounds_run_across_matches():
    design = Design("dilemma", "pairs:size=12", "tft:lapse=0.3", rounds=[9, 1, 2])
    log = run(design, seed=0).log.eval("side = participant < '4'", engine="python")
    prior = fit(log, "tft", by="side", prior_only=True, draws=50, score_where="round < 9")
    folds = participant_folds([prior], 3, np.random.default_rng(0), np.arange(12))
    assert (np.sum(folds, axis=0) == prior.scored).all()
    assert {tuple(prior.trials[fold].groupby("side").participant.nunique()) for fold in folds} == {
        (2, 2)
    }
    held_out = prior.trials[later_rounds(prior, 0.4)]
    assert set(zip(held_out.match, held_out["round"], strict=True)) == {
        (1, 8),
        (2, 1),
        (3, 1),
        (3, 2),
    }


def test_fits_of_different_data_are_refused(log, fits):
    flipped = log.assign(intended=log.intended.where(log.index != 5, 1 - log.intended))
    for other, message in (
        (fit(flipped, "tft", **ML), "their moves differ"),
        (fit(log, "tft", score_where="round > 1", **ML), "240 and 228 moves"),
        (fit(log, "tft", prior_only=True, draws=50), "prior alone"),
    ):
        with pytest.raises(InputError, match=message):
            compare([fits["coin"], other])
    for unused in ({"folds": 3}, {"later": 0.5}, {"workers": 2}, {"log": log}):
        with pytest.raises(InputError, match="has no effect"):
            compare(fits, **unused)
    with pytest.raises(InputError, match="two fits or more"):
        compare([fits["coin"]])
    with pytest.raises(InputError, match="both 'tft"):
        compare([fits["tft"], fits["tft"]])


@pytest.mark.parametrize("pooling", ["none", {"all": "none"}, {"cc": "none"}])
def test_a_parameter_without_pooling_predicts_no_new_participant(log, pooling):
    unpooled = fit(log, "memory-one", pooling=pooling, prior_only=True, draws=20, seed=0)
    with pytest.raises(InputError, match=r"no pooling for .*cc"):
        unpooled.held_out_log_likelihood("round > 10", new_participants=True)
    unpooled.settings["prior_only"] = False
    with pytest.raises(InputError, match=r"first has no pooling for .*cc"):
        compare({"first": unpooled, "second": unpooled}, leave_out="participants")


def test_the_command_resumes_and_reports(fits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, found in fits.items():
        found.save(name, report=False)
    refit, calls = scores.refit_and_predict, []

    def interrupted(part):
        calls.append(part)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return refit(part)

    monkeypatch.setattr(scores, "refit_and_predict", interrupted)
    command = "compare coin tft --leave-out participants --folds 2 --workers 1 --out ranked"
    assert CliRunner().invoke(main, command).exit_code == 1
    done = CliRunner().invoke(main, command)
    assert "tft does best" in done.output
    assert len(calls) == 5
    assert pd.read_csv("ranked/comparison.csv").decisions.tolist() == [240, 240]
    assert "predict a new person" in (tmp_path / "ranked/report.html").read_text()
    assert not (tmp_path / "ranked.parts").exists()
