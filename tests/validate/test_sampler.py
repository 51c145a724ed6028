"""The default sampler against the PyMC model: by simulation-based calibration, and beside NUTS."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.model.marginal import Likelihood
from mesa_reciprocity.inference.posterior.record import pooled
from scipy import stats

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

EXPERIMENTS, DRAWS = 100, 19
# No state here depends on a person's own choices, so moves drawn one step ahead are a whole log.
MODELS = {
    "a static rule": ("cox-responder", ()),
    "a learning rule": ("norm-learning", ()),
    "a formula with a group term": (
        "cox-responder",
        ("reference ~ cue + (1 | session) + (cue | participant)",),
    ),
    "a mixture": (["norm-learning:sensitivity=0.2", "minimum-offer", "logit"], ()),
}


def design():
    log = pd.DataFrame(product(range(12), range(1, 21)), columns=["participant", "round"])
    offers = np.random.default_rng(0).choice(np.arange(5, 55, 5), len(log))
    cue, session = np.where(log["round"] % 2, "face", "none"), log.participant % 4
    return log.assign(offer=offers, cue=cue, session=session, age=log.participant, action=1.0)


def quantities(result, variables):
    """Draws × the first of each variable's values, and the log-likelihood of this fit's log."""
    firsts = [it.reshape(len(it), -1)[:, 0] for it in map(variables.get, result._model.axes)]
    return np.column_stack(
        [*firsts, Likelihood(result._model, result.scored).by_person(variables).sum(axis=1)]
    )


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", MODELS)
def test_the_truth_has_a_uniform_rank_among_the_draws(name):
    rules, formulas = MODELS[name]
    prior = fit(design(), rules, formulas=formulas, prior_only=True, draws=EXPERIMENTS, seed=1)
    truths, ranks = pooled(prior._groups["posterior"]), []
    for number, moves in enumerate(prior.predict(EXPERIMENTS).simulated):
        # Each draw is the last of a chain of its own, so they are independent.
        sizes = {"chains": DRAWS, "tune": 100, "draws": 10, "cores": 1, "progress": False}
        result = fit(prior.log.assign(action=moves), rules, formulas=formulas, seed=number, **sizes)
        drawn = {key: it[:, -1] for key, it in result._groups["posterior"].items()}
        truth = quantities(result, {key: it[[number]] for key, it in truths.items()})
        ranks.append((quantities(result, drawn) < truth).sum(axis=0))
    fifths = [np.bincount(it // 4, minlength=5) for it in np.transpose(ranks)]
    chances = pd.Series(stats.chisquare(fifths, axis=1).pvalue, [*prior._model.axes, "likelihood"])
    print(f"\n{name}: {len(chances)} quantities, lowest p {chances.min():.3f} ({chances.idxmin()})")
    assert chances.min() > 0.01 / len(chances)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ("logit", {"formulas": "sensitivity ~ cue + (1 | session) + (1 | participant:cue)"}),
        (["logit", "always-reject"], {"formulas": "share ~ age", "by": "site"}),
    ],
    ids=["group terms", "a mixture by population"],
)
def test_it_agrees_with_nuts(rules, options):
    log = design().assign(site=lambda it: it.participant % 2)
    chance = np.where(log.participant % 5 == 1, 0.05, 1 / (1 + np.exp(-0.04 * log.offer)))
    log["action"] = (np.random.default_rng(1).random(len(log)) < chance).astype(float)
    options = options | {"seed": 1, "progress": False}
    ours, nuts = (
        fit(log, rules, draws=2500, **options),
        fit(log, rules, target_accept=0.995, **options),
    )
    assert ours.diagnostics["converged"] and nuts.diagnostics["converged"]
    drawn = [
        np.concatenate(
            [it.reshape(*it.shape[:2], -1) for it in map(each.get, ours._model.axes)], -1
        )
        for each in (ours._groups["posterior"], nuts._groups["posterior"])
    ]
    for method, summary in (("mean", np.mean), ("sd", np.std)):
        errors = [array_stats.mcse(it, chain_axis=0, draw_axis=1, method=method) for it in drawn]
        z = np.abs(np.subtract(*(summary(it, axis=(0, 1)) for it in drawn)) / np.hypot(*errors))
        print(f"\n{len(z)} quantities: the {method} differs by at most {z.max():.1f} errors")
        assert z.max() < 4
