"""The default sampler beside PyMC's NUTS, on one model."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from mesa_reciprocity.inference import fit

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ("logit", {"formulas": "sensitivity ~ cue + (1 | session) + (cue | participant)"}),
        (["logit", "always-reject"], {"formulas": "share ~ age", "by": "site"}),
    ],
    ids=["group terms", "a mixture by population"],
)
def test_the_posteriors_agree(rules, options):
    rng = np.random.default_rng(1)
    log = pd.DataFrame(product(range(12), range(1, 21)), columns=["participant", "round"])
    log = log.assign(offer=rng.choice(np.arange(5, 55, 5), len(log)), age=log.participant)
    log = log.assign(cue=np.where(log["round"] % 2, "face", "none"))
    log = log.assign(session=log.participant % 4, site=log.participant % 2)
    chance = np.where(log.participant % 5 == 1, 0.05, 1 / (1 + np.exp(-0.04 * log.offer)))
    log["action"] = (rng.random(len(log)) < chance).astype(float)
    options = options | {"seed": 1, "progress": False, "draws": 500, "chains": 2, "cores": 1}
    ours = fit(log, rules, **options)
    nuts = fit(log, rules, sampler="nuts", target_accept=0.9, tune=200, **options)
    assert max(each.diagnostics["max_r_hat"] for each in (ours, nuts)) < 1.05
    drawn = []
    for result in (ours, nuts):
        values = (result._groups["posterior"][name] for name in ours._model.axes)
        drawn.append(np.concatenate([each.reshape(*each.shape[:2], -1) for each in values], -1))
    # A Cholesky factor has constant entries.
    drawn = [each[..., drawn[0].std(axis=(0, 1)) > 1e-9] for each in drawn]
    for method, summary in (("mean", np.mean), ("sd", np.std)):
        errors = (array_stats.mcse(each, 0, 1, method=method) for each in drawn)
        z = abs(np.subtract(*(summary(each, axis=(0, 1)) for each in drawn)) / np.hypot(*errors))
        print(f"\n{len(z)} quantities: the {method} differs by at most {z.max():.1f} errors")
        assert z.max() < 4
