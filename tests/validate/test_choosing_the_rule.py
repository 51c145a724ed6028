"""Does `compare` choose the rule that made a log? Simulated people, at Shaw et al.'s size."""

import warnings

import numpy as np
import pytest
from mesa_reciprocity.agents import Assignment, ResultWarning, Varying, make_rule
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import compare, fit
from scipy import stats

pytestmark = pytest.mark.validate

SAMPLER = {"cores": 1, "progress": False}
RUNS = 10
COX = {"accept": "cox-responder", "propose": "cox-proposer"}


def log_normal(mean, sd):
    variance = np.log(1 + (sd / mean) ** 2)
    return stats.lognorm(variance**0.5, scale=mean * np.exp(-variance / 2))


class PublishedCox:
    """α as published. Each choice set's reference point is its selfish offer, by our choice."""

    def serves(self, decision):
        return decision.name == "accept"

    def assign(self, decision, seats):
        values = {
            "alpha": log_normal(0.41, 0.37).rvs(len(seats), random_state=seats.rng),
            "reference": Varying(lambda _, situation: situation.selfish),
        }
        rule = make_rule("cox-responder").serving(decision)
        return [Assignment(rule, np.arange(len(seats)), values)]


PUBLISHED = {
    "accept": {
        "cox": PublishedCox(),
        "self-regarding": "self-regarding:decision=accept",
        "roth-erev": "roth-erev:decision=accept,retention=0.27,experimentation=0.15,strength=3.2",
    },
    "propose": {
        "cox": make_rule({"name": "cox-proposer", "alpha": log_normal(0.06, 0.03)}),
        "self-regarding": "self-regarding:decision=propose",
        "roth-erev": "roth-erev:decision=propose,retention=0.93,experimentation=0.31,strength=3.2",
    },
}

CASES = [(decision, truth) for decision, truths in PUBLISHED.items() for truth in truths]


# Roth-Erev describes these logs badly, and a default fit of each can take ten minutes or more.
DRAWS = {("accept", "self-regarding", "roth-erev"): 1000, ("propose", "cox", "roth-erev"): 1000}


def candidates(log, decision, truth, seed):
    rules = {"cox": COX[decision], "self-regarding": "self-regarding", "roth-erev": "roth-erev"}
    formulas = {"cox": ["reference ~ (1|choice_set)"]}
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        return {
            name: fit(
                log,
                rule,
                decision=decision,
                formulas=formulas.get(name, []),
                draws=DRAWS.get((decision, truth, name)),
                seed=seed,
                **SAMPLER,
            )
            for name, rule in rules.items()
        }


@pytest.mark.parametrize(("decision", "truth"), CASES)
def test_the_generating_rule_is_top_or_tied_in_nine_runs_of_ten(decision, truth):
    rules = {it: PUBLISHED[it]["cox"] for it in PUBLISHED} | {decision: PUBLISHED[decision][truth]}
    players = {
        "proposers": Group(rules["propose"], share=0.5),
        "responders": Group(rules["accept"]),
    }
    design = Design("ultimatum", "pairs:size=38", players, rounds=120)
    chosen, top, level = [], 0, 0
    for seed in range(RUNS):
        fits = candidates(run(design, seed=seed).log, decision, truth, seed)
        comparison = compare(fits)
        chosen.append(comparison.best)
        top += comparison.top == truth
        level += truth in (comparison.top, *comparison.tied)
        gaps = [
            f"{row.fit} {row.difference:.1f} ± {row.difference_se:.1f} "
            f"(converged {fits[row.fit].diagnostics['converged']}, "
            f"R-hat {fits[row.fit].diagnostics['max_r_hat']:.2f}, high k {row.high_k:.0f})"
            for row in comparison.table.itertuples()
        ]
        print(
            f"{decision}, {truth}, seed {seed}: chose {chosen[-1]}; {'; '.join(gaps)}", flush=True
        )
    print(f"{decision}, {truth}, of {RUNS}: top {top}, top or tied {level}, ", end="")
    print(f"chosen {chosen.count(truth)}")
    assert level >= 0.9 * RUNS
