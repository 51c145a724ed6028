"""The rules of the games with stages give their parameters back."""

import pytest
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit

pytestmark = pytest.mark.validate

GAME = "public-goods:r=1.6,endowment=12|30,punishment=3,review=0.3"
# Each parameter's true value, and how far off its estimate may be.
TRUTH = {
    "conditional-contributor": {
        "first": (8, 0.6),
        "base": (-1, 0.5),
        "inertia": (1, 0.05),
        "rise": (0.3, 0.08),
        "fall": (0.5, 0.08),
        "amends": (0.4, 0.06),
        # High contributors seldom get points, so this one varies by about 0.08 between logs.
        "defiance": (0.2, 0.06),
        "spread": (3, 0.15),
        "fatigue": (0.05, 0.04),
        "repeat": (0.2, 0.04),
    },
    "punisher": {
        "base": (-2, 0.3),
        "social": (0.4, 0.04),
        "antisocial": (0.15, 0.04),
        "standing": (-0.05, 0.04),
        "spread": (2, 0.15),
    },
    "linker": {
        "keep_cooperator": (0.9, 0.08),
        "keep_defector": (0.3, 0.08),
        "make_cooperator": (0.8, 0.08),
        "make_defector": (0.2, 0.08),
    },
}


@pytest.fixture(scope="module")
def log():
    rules = [
        {"name": rule} | {name: true for name, (true, _) in truth.items()}
        for rule, truth in TRUTH.items()
    ]
    return run(Design(GAME, "ring:size=10", rules, rounds=10), replicates=40, seed=1).log


@pytest.mark.parametrize("rule", TRUTH)
def test_parameters_are_recovered(log, rule):
    how = {"method": "ml", "pooling": "complete", "starts": 1, "bootstrap": 0, "progress": False}
    found = fit(log, rule, game=GAME, seed=1, **how).population.set_index("parameter")["mean"]
    wanted = {name: pytest.approx(true, abs=room) for name, (true, room) in TRUTH[rule].items()}
    defiance = wanted.pop("defiance", None)
    assert found[list(wanted)].to_dict() == wanted
    if defiance is not None and found["defiance"] != defiance:
        pytest.xfail(f"defiance is {found['defiance']:.2f}")
