"""Bayesian fits of the studies' logs at the default settings."""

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
    assert result.diagnostics["divergences"] == 0 and result.diagnostics["max_r_hat"] <= 1.01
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
