"""The default sampler against the PyMC model, by simulation-based calibration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.model.marginal import Likelihood
from mesa_reciprocity.inference.posterior.record import pooled
from scipy import stats

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

EXPERIMENTS, DRAWS = 100, 19
# No state here depends on a person's own choices, so moves drawn one step ahead are a whole log.
MODELS = {
    "a learning rule with correlated parameters": ("norm-learning", {"correlated": True}),
    "a group term and a correlated slope": (
        "cox-responder",
        {"formulas": "reference ~ cue + (1 | session) + (cue | participant)"},
    ),
    "a mixture": (["norm-learning:sensitivity=0.2", "minimum-offer", "logit"], {}),
}


def design():
    log = pd.DataFrame(product(range(12), range(1, 21)), columns=["participant", "round"])
    offers = np.random.default_rng(0).choice(np.arange(5, 55, 5), len(log))
    cue, session = np.where(log["round"] % 2, "face", "none"), log.participant % 4
    return log.assign(offer=offers, cue=cue, session=session, action=1.0)


def quantities(result, variables):
    """The first of each variable's values, each correlation, and the log-likelihood."""
    model = result._model
    found = {name: variables[name].reshape(len(variables[name]), -1)[:, 0] for name in model.axes}
    for block in model.blocks:
        root = variables[block.cholesky][:, 0]
        del found[block.cholesky]
        for i, j in zip(*np.tril_indices(len(block.groups), -1), strict=True):
            found[f"{block.name}[{i}, {j}]"] = (root[:, i] * root[:, j]).sum(axis=1)
    found["likelihood"] = Likelihood(model, result.scored).by_person(variables).sum(axis=1)
    return pd.DataFrame(found)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", MODELS)
def test_the_truth_has_a_uniform_rank_among_the_draws(name):
    rules, options = MODELS[name]
    prior = fit(design(), rules, **options, prior_only=True, draws=EXPERIMENTS, seed=1)
    truths, ranks = pooled(prior._groups["posterior"]), []
    # Each draw is the last of a chain of its own, so they are independent.
    sizes = {"chains": DRAWS, "tune": 70, "draws": 10, "cores": 1, "progress": False}
    for number, moves in enumerate(prior.predict(EXPERIMENTS).simulated):
        result = prior.refit(
            log=prior.log.assign(action=moves), prior_only=False, seed=number, **sizes
        )
        drawn = {key: values[:, -1] for key, values in result._groups["posterior"].items()}
        truth = quantities(result, {key: values[[number]] for key, values in truths.items()})
        ranks.append((quantities(result, drawn) < truth.iloc[0]).sum())
    fifths = pd.DataFrame(ranks).apply(lambda each: np.bincount(each // 4, minlength=5))
    chances = pd.Series(stats.chisquare(fifths).pvalue, fifths.columns)
    print(f"\n{name}: {len(chances)} quantities, lowest p {chances.min():.3f} ({chances.idxmin()})")
    assert chances.min() > 0.01 / len(chances)
