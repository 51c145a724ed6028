import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference.imaging.dyads import intra_dyad_correlation, label_volumes
from scipy import stats

DYADS = 19
# As in Shaw et al.: 60 rounds of 6 volumes in each condition.
CONDITIONS = np.repeat(np.tile(["PR", "PP"], 60), 6)


def coupled(rng, coupling, regions=3):
    """Two signals whose first region correlates by `coupling` in PR and by 0.1 in PP."""
    one, noise = rng.normal(size=(2, len(CONDITIONS), regions))
    r = np.zeros_like(one)
    r[:, 0] = np.where(CONDITIONS == "PR", coupling, 0.1)
    return one, r * one + np.sqrt(1 - r**2) * noise


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    coupling = np.linspace(0.1, 0.7, DYADS)
    first, second = zip(*(coupled(rng, it) for it in coupling), strict=True)
    return coupling, first, second, intra_dyad_correlation(first, second, CONDITIONS)


def test_a_planted_correlation_is_recovered(planted):
    coupling, *_, found = planted
    # Three standard errors of a mean of 19 z scores from 360 volumes each.
    tolerance = 3 / np.sqrt(357 * DYADS)
    assert found.z[:, 0, 0].mean() == pytest.approx(np.arctanh(coupling).mean(), abs=tolerance)
    assert found.z[:, 1, 0].mean() == pytest.approx(np.arctanh(0.1), abs=tolerance)
    assert (found.contrast("PR", "PP").p_fwe < 0.05).tolist() == [True, False, False]
    assert found.correlate(coupling, "PR", "PP").rho[0] > 0.85


def test_every_number_agrees_with_scipy(planted):
    coupling, first, second, found = planted
    kept = CONDITIONS == "PP"
    r = stats.pearsonr(first[4][kept, 1], second[4][kept, 1]).statistic
    row = found.table().query("dyad == 4 and condition == 'PP' and region == 1").iloc[0]
    assert (row.r, row.z) == pytest.approx((r, 0.5 * np.log((1 + r) / (1 - r))))
    paired = stats.ttest_rel(found.z[:, 0], found.z[:, 1])
    contrast = found.contrast("PR", "PP")
    assert contrast.t.to_numpy() == pytest.approx(paired.statistic)
    assert contrast.p.to_numpy() == pytest.approx(paired.pvalue)
    tied = coupling.round(1)
    ranked = stats.spearmanr(tied, found.z[:, 0, 2])
    assert tuple(found.correlate(tied, "PR").loc[2, ["rho", "p"]]) == pytest.approx(tuple(ranked))


def test_family_wise_p_is_that_of_the_largest_t(planted):
    _, first, second, _ = planted
    found = intra_dyad_correlation(first[:8], second[:8], CONDITIONS)
    contrast = found.contrast("PR", "PP")
    differences = found.z[:, 0] - found.z[:, 1]
    signs = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)
    null = np.abs(stats.ttest_1samp(signs[..., None] * differences, 0, axis=1).statistic).max(
        axis=1
    )
    assert contrast.p_fwe.tolist() == [(null >= abs(t) - 1e-9).mean() for t in contrast.t]


def test_draws_of_alpha_are_ranked_one_by_one(planted):
    coupling, *_, found = planted
    draws = coupling + np.random.default_rng(1).normal(0, 0.3, (40, DYADS))
    each = [stats.spearmanr(it, found.z[:, 0, 0]).statistic for it in draws]
    row = found.correlate(draws, "PR").loc[0]
    assert (row.rho, row.low) == pytest.approx((np.mean(each), np.quantile(each, 0.05)))


def test_a_shift_between_runs_is_no_correlation():
    runs = np.repeat([1, 2], 360)
    one, other = np.random.default_rng(2).normal(size=(2, 720)) + 5 * runs
    assert intra_dyad_correlation([one], [other], CONDITIONS).r.min() > 0.8
    assert np.abs(intra_dyad_correlation([one], [other], CONDITIONS, runs=runs).r).max() < 0.16


def test_a_flat_region_is_unknown_and_spoils_no_other(planted):
    _, first, second, whole = planted
    flat = [np.column_stack([it[:, :2], np.full(len(it), 0.1)]) for it in first]
    contrast = intra_dyad_correlation(flat, second, CONDITIONS).contrast("PR", "PP")
    assert contrast.loc[2].drop("region").isna().all()
    assert contrast.t[:2].tolist() == pytest.approx(whole.contrast("PR", "PP").t[:2].tolist())


def test_images_give_the_map_that_arrays_do(planted, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    _, first, second, _ = planted

    def saved(signal, name):
        nibabel.Nifti1Image(signal.T.reshape(3, 1, 1, -1), np.eye(4)).to_filename(tmp_path / name)
        return tmp_path / name

    proposers = [saved(it, f"p{n}.nii") for n, it in enumerate(first[:4])]
    responders = [saved(it, f"r{n}.nii") for n, it in enumerate(second[:4])]
    mask = nibabel.Nifti1Image(np.array([1, 0, 1], np.uint8).reshape(3, 1, 1), np.eye(4))
    found = intra_dyad_correlation(proposers, responders, CONDITIONS, mask=mask)
    t = intra_dyad_correlation(first[:4], second[:4], CONDITIONS).contrast("PR", "PP").t
    image = found.image(found.contrast("PR", "PP").t)
    assert image.get_fdata().ravel() == pytest.approx([t[0], 0, t[2]], rel=1e-4)
    with pytest.raises(InputError, match="mask="):
        intra_dyad_correlation(proposers, responders, CONDITIONS)


def test_volumes_take_the_label_of_their_event():
    events = pd.DataFrame({"onset": [0, 6], "duration": [4, 4], "trial_type": ["PR", "PP"]})
    assert label_volumes(events, 7, 2.0, delay=2) == [None, "PR", "PR", None, "PP", "PP", None]
    with pytest.raises(InputError, match="overlap"):
        label_volumes(events.assign(duration=8), 7, 2.0)


def test_bad_input_is_named(planted):
    coupling, first, second, found = planted
    with pytest.raises(InputError, match="Dyad 1 has signals"):
        intra_dyad_correlation(first[:2], [second[0], second[1][1:]], CONDITIONS)
    with pytest.raises(InputError, match="Did you mean 'PP'"):
        found.contrast("PR", "pp")
    with pytest.raises(InputError, match="each of the 19 dyads"):
        found.correlate(coupling[1:], "PR")


def test_intervals_follow_the_chosen_level():
    rng = np.random.default_rng(0)
    found = intra_dyad_correlation(*rng.normal(size=(2, 12, 40)), ["a", "b"] * 20)
    row = found.contrast("a", "b", interval=0.99).iloc[0]
    reach = stats.t.ppf(0.995, 11) * stats.sem(found.z[:, 0, 0] - found.z[:, 1, 0])
    assert row["high"] - row["difference"] == pytest.approx(reach)
    draws = rng.normal(size=(101, 12))
    each = np.sort([stats.spearmanr(draw, found.z[:, 0, 0]).statistic for draw in draws])
    row = found.correlate(draws, "a", interval=0.5).iloc[0]
    assert [row["low"], row["high"]] == pytest.approx(each[[25, 75]])
