"""Does `compare` choose the rule that made a log? Simulated responders, at Shaw et al.'s size."""

import warnings

import numpy as np
import pytest
from mesa_reciprocity.agents import ResultWarning, make_rule
from mesa_reciprocity.agents.casting import Casting, Varying
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import compare, fit
from scipy import stats

pytestmark = pytest.mark.validate

SAMPLER = {"chains": 2, "draws": 300, "tune": 300, "cores": 1, "progress": False}
FORMULAS = {"cox-responder": ["reference ~ (1|choice_set)"], "self-regarding": [], "roth-erev": []}


def log_normal(mean, sd):
    variance = np.log(1 + (sd / mean) ** 2)
    return stats.lognorm(variance**0.5, scale=mean * np.exp(-variance / 2))


class PublishedCox:
    """α as published. Each choice set's reference point is its selfish offer, by our choice."""

    def serves(self, decision):
        return decision.name == "accept"

    def cast(self, decision, seats):
        values = {
            "alpha": log_normal(0.41, 0.37).rvs(len(seats), random_state=seats.rng),
            "reference": Varying(lambda _, situation: situation.selfish),
        }
        rule = make_rule("cox-responder").serving(decision)
        return [Casting(rule, np.arange(len(seats)), values)]


RESPONDERS = {
    "cox-responder": PublishedCox(),
    "self-regarding": "self-regarding:decision=accept",
    "roth-erev": "roth-erev:decision=accept,retention=0.27,experimentation=0.15,strength=3.2",
}


MIMICKED = pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="chosen in 4 of 10: it predicts best in all, but the simpler Cox is within two errors",
)


@pytest.mark.parametrize(
    "truth", ["cox-responder", "self-regarding", pytest.param("roth-erev", marks=MIMICKED)]
)
def test_the_generating_rule_is_chosen_in_nine_runs_of_ten(truth):
    proposers = make_rule({"name": "cox-proposer", "alpha": log_normal(0.06, 0.03)})
    players = {"proposers": Group(proposers, share=0.5), "responders": Group(RESPONDERS[truth])}
    design = Design("ultimatum", "pairs:size=38", players, rounds=120)
    chosen = []
    for seed in range(10):
        log = run(design, seed=seed).log
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResultWarning)
            fits = {
                rule: fit(log, rule, decision="accept", formulas=formulas, seed=seed, **SAMPLER)
                for rule, formulas in FORMULAS.items()
            }
        comparison = compare(fits)
        chosen.append(comparison.best)
        gaps = [
            f"{row.fit} {row.difference:.1f} ± {row.difference_se:.1f} "
            f"(R-hat {fits[row.fit].diagnostics['max_r_hat']:.2f}, high k {row.high_k:.0f})"
            for row in comparison.table.itertuples()
        ]
        print(f"{truth}, seed {seed}: chose {chosen[-1]}; {'; '.join(gaps)}", flush=True)
    print(f"{truth}: chosen in {chosen.count(truth)} of 10")
    assert chosen.count(truth) >= 9
