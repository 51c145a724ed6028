"""Bayesian fits of the studies' logs at the default settings."""

import numpy as np
import pytest
from mesa_reciprocity.inference import fit, import_log

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

STRATEGIES = {
    "df2011": ("treatment", "alld allc grim-trigger tft wsls t2"),
    "frd2012": ("bc", "allc tft tf2t tf3t 2tft 2tf2t grim-trigger grim2 grim3 alld dtft"),
}


def test_heffner_responders(data):
    columns = {"participant": "sub", "round": "trial", "action": "choice", "offer": "unfairness"}
    options = {"yes": ["0"], "amounts": "proposer", "fraction": True}
    log = import_log(data / "heffner2022.csv", columns=columns, **options).log
    result = fit(log, "cox-responder", seed=1, progress=False)
    by_offer = result.trials.groupby("offer")[["action", "p"]].mean()
    miss = (by_offer["p"] - by_offer["action"]).abs().max()
    print(f"\n{result}\n{result.diagnostics}\nlargest miss at an offer: {miss:.3f}")
    assert result.diagnostics["converged"]
    assert len(by_offer) == 10 and miss <= 0.03


@pytest.mark.parametrize("study", STRATEGIES)
def test_mixtures_of_automata_converge(data, study):
    by, rules = STRATEGIES[study]
    result = fit(data / f"{study}.csv", rules.split(), by=by, seed=1, progress=False)
    print(f"\n{study}: {result.diagnostics}")
    assert result.diagnostics["converged"]


def test_reference_points_by_kind_of_proposer(data):
    columns = {"participant": "subject", "round": "trial", "action": "accept"}
    log = import_log(data / "srndna.csv", columns=columns, pie=20).log
    result = fit(log, "cox-responder", formulas="reference ~ proposer", seed=1, progress=False)
    print(f"\n{result}\n{result.contrasts.to_string()}\n{result.diagnostics}")
    assert result.diagnostics["converged"] and len(result.contrasts) == 3


def test_the_range_of_alpha_shapes_nobodys_estimate(data):
    columns = {"participant": "subject", "round": "trial", "action": "accept"}
    log = import_log(data / "srndna.csv", columns=columns, pie=20).log
    medians = []
    for priors in (None, {"alpha": {"high": 1e6}}):
        result = fit(log, "cox-responder", priors=priors, seed=1, progress=False)
        medians.append(np.median(result.draws("cox-responder", "alpha"), axis=0))
        assert result.diagnostics["converged"]
    assert medians[0].max() > 2
    assert medians[0] == pytest.approx(medians[1], rel=0.2)


def test_norm_learning_matches_a_separate_implementation(data):
    columns = {"participant": "subject", "round": "trial", "action": "accept"}
    log = import_log(data / "srndna.csv", columns=columns, pie=20).log
    # The ranges that the other implementation had.
    ranges = {"envy": {"high": 20}, "sensitivity": {"high": 2}}
    result = fit(log, "norm-learning", priors=ranges, seed=1, progress=False)
    drawn = result.posterior["posterior"]
    # Each with half of the last digit that the reference gives.
    reference = {"envy": (0.57, 5e-3), "sensitivity": (0.309, 5e-4), "rate": (0.0009, 5e-5)}
    reference |= {"lapse": (0.0125, 5e-5)}
    spreads = {"envy": 1.99, "sensitivity": 1.90, "rate": 2.70}
    reference |= {f"{name}.sd[1|participant]": (it, 5e-3) for name, it in spreads.items()}
    assert result.diagnostics["converged"]
    for name, (value, rounding) in reference.items():
        ours = drawn[name].values
        print(f"{name}: {ours.mean():.4g} against {value}")
        # The reference has at least about 400 effective draws, and so do we.
        assert abs(ours.mean() - value) < 3 * ours.std() * (2 / 400) ** 0.5 + rounding
