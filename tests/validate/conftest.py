"""What several long checks share. Each file is meant to take under ten minutes of one core."""

import warnings

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import Assignment, ResultWarning, Varying, make_rule
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import compare, fit
from scipy import stats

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


def ranked(truth, decision, seed):
    rules = {role: PUBLISHED[role][truth if role == decision else "cox"] for role in PUBLISHED}
    players = {
        "proposers": Group(rules["propose"], share=0.5),
        "responders": Group(rules["accept"]),
    }
    log = run(Design("ultimatum", "pairs:size=38", players, rounds=120), seed=seed).log
    candidates = {
        "cox": {"rules": COX[decision], "formulas": "reference ~ (1|choice_set)"},
        "self-regarding": {"rules": "self-regarding"},
        # On a log that it describes badly, it can take many minutes to converge.
        "roth-erev": {"rules": "roth-erev", "draws": None if truth == "roth-erev" else 1000},
    }
    shared = {"decision": decision, "seed": seed, "cores": 1, "progress": False}
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        fits = {name: fit(log, **own, **shared) for name, own in candidates.items()}
        table = compare(fits).table
    converged = [fits[name].diagnostics["converged"] for name in table.fit]
    return table.assign(decision=decision, seed=seed, converged=converged)


@pytest.fixture
def ranks_of():
    """How a rule ranks among Shaw et al.'s three, on five simulated logs of their size a role."""

    def ranks_of(truth, *decisions):
        table = pd.concat(ranked(truth, role, seed) for role in decisions for seed in range(5))
        shown = ["decision", "seed", "fit", "difference", "difference_se", "tied", "converged"]
        print(f"\n{table[shown].round(1).to_string(index=False)}")
        own = table[table.fit == truth]
        print(own.groupby("decision")[["top", "tied", "converged"]].sum())
        return own

    return ranks_of


@pytest.fixture
def simulated():
    """19 pairs × 120 rounds of the ultimatum game, with a lapse of 0.02."""

    def simulated(proposer, responder, seed):
        players = {
            "proposers": Group(
                {"lapse": 0.02, "decision": "propose"} | proposer, share=0.5, place="alternate"
            ),
            "responders": Group({"lapse": 0.02, "decision": "accept"} | responder),
        }
        return run(Design("ultimatum", "pairs:size=38", players, rounds=120), seed=seed)

    return simulated
