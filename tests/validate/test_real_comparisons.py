"""Ranking and checking rules on people's logs: the figures in docs/validation.md.

Set RECIPROCITY_FITS to a folder to keep the fits there, and to reuse those that it holds.
"""

import os
from pathlib import Path

import pytest
from mesa_reciprocity.inference import check, compare, fit, import_log, load_fit, score

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]

SAMPLER = {"cores": 1, "seed": 1, "progress": False}


@pytest.fixture
def fitted(tmp_path):
    def fitted(name, log, rules, **settings):
        folder = Path(os.environ.get("RECIPROCITY_FITS", tmp_path)) / name
        if not folder.exists():
            fit(log, rules, **SAMPLER | settings).save(folder, report=False)
        found = load_fit(folder)
        shown = {it: found.diagnostics[it] for it in ("sweeps", "max_r_hat", "min_ess")}
        print(f"\n{name}: {shown}", flush=True)
        assert found.diagnostics["converged"], found.warnings
        return found

    return fitted


def show(*tables):
    for table in tables:
        print(table.to_string(index=False, float_format="{:.3f}".format), flush=True)


def checked(fit, **settings):
    found = check(fit, seed=1, **settings)
    single = found.statistics[found.statistics.level == ""]
    show(single, found.tests[found.tests.misfit])
    assert set(found.tests["mode"]) == {"one step", "free running"}
    return found


@pytest.fixture
def responders(data):
    columns = {"participant": "subject", "round": "trial", "action": "accept"}
    return import_log(data / "srndna.csv", columns=columns, pie=20).log


def test_five_responders_are_ranked(responders, fitted):
    rules = ["cox-responder", "fehr-schmidt", "logit", "norm-learning", "roth-erev"]
    fits = {rule: fitted(f"srndna-{rule}", responders, rule) for rule in rules}
    comparison = compare(fits)
    show(comparison.table)
    print(*comparison.warnings, sep="\n")
    # Acceptance rises steeply with the offer, and these two cannot fall below a half or see it.
    assert set(comparison.table.fit.iloc[-2:]) == {"logit", "roth-erev"}
    checked(fits[comparison.top])


def test_the_reference_point_by_kind_of_proposer(responders, fitted):
    found = fitted(
        "srndna-proposer", responders, "cox-responder", formulas=["reference ~ proposer"]
    )
    show(found.population.query("parameter == 'reference'"), found.contrasts)
    # Acceptance is 0.65 for each kind.
    assert len(found.contrasts) >= 2
    assert ((found.contrasts.low < 0) & (found.contrasts.high > 0)).all()
    checked(found, by="proposer")


def test_three_rules_on_the_lattice(data, fitted):
    log = import_log(data / "lattice.csv").log
    game = "dilemma:R=5,S=0,T=6,P=1"
    rules = ["moody", "cure", "bush-mosteller"]
    fits = {rule: fitted(f"lattice-{rule}", log, rule, game=game) for rule in rules}
    comparison = compare(fits)
    show(comparison.table)
    print(*comparison.warnings, sep="\n")
    assert comparison.table.fit.tolist() == ["moody", "bush-mosteller", "cure"]
    # CURE is all lapse, since at no tolerance does it predict half of the moves.
    tolerances = [f"cure:tolerance={it}" for it in range(11)]
    show(counted := score(log, tolerances).summary)
    assert counted.share_correct.max() < 0.5
    for rule, found in fits.items():
        print(rule)
        assert checked(found).overall.people.tolist() == pytest.approx([0.369] * 2, abs=5e-4)
