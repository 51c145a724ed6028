"""Simulate, mostly 19 pairs × 120 rounds, refit, and compare with the values that made the log."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import fit
from scipy import stats
from scipy.special import expit, logit

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

SAMPLER = {"progress": False}
LAPSE = 0.02


def simulated(proposer, responder, seed):
    players = {
        "proposers": Group(
            proposer | {"decision": "propose", "lapse": LAPSE}, share=0.5, place="alternate"
        ),
        "responders": Group(responder | {"decision": "accept", "lapse": LAPSE}),
    }
    return run(Design("ultimatum", {"name": "pairs", "size": 38}, players, rounds=120), seed=seed)


def beside_truth(result, played, parameter):
    rows = result.participants.query("parameter == @parameter and level == ''")
    truth = played.players[["session", "participant", parameter]].rename(
        columns={parameter: "true"}
    )
    rows = rows.merge(truth, on=["session", "participant"])
    return rows.assign(covered=rows["true"].between(rows["low"], rows["high"]))


def log_normal(mean, sd):
    variance = np.log(1 + (sd / mean) ** 2)
    return {"distribution": "lognorm", "s": variance**0.5, "scale": mean * np.exp(-variance / 2)}


@pytest.mark.parametrize("role", ["cox-responder", "cox-proposer"])
def test_reciprocity_and_reference_points_are_recovered(role):
    # The means and standard deviations of α are those of Shaw et al.; the rest is ours.
    reference = {"distribution": "normal", "loc": 30, "scale": 5}
    proposer = {"name": "cox-proposer", "alpha": log_normal(0.06, 0.03), "reference": reference}
    responder = {"name": "cox-responder", "alpha": log_normal(0.41, 0.37), "reference": reference}
    alphas, references, correlations = [], [], []
    for seed in range(1, 9):
        played = simulated(proposer, responder, seed)
        result = fit(played.log, role, **SAMPLER, seed=seed)
        alphas.append(beside_truth(result, played, "alpha"))
        references.append(beside_truth(result, played, "reference"))
        correlations.append(np.corrcoef(np.log(alphas[-1][["true", "mean"]]).T)[0, 1])
        assert result.diagnostics["converged"]
    covered = [pd.concat(it)["covered"].mean() for it in (alphas, references)]
    print(f"\n{role}: r of log α {np.round(correlations, 2)}, mean {np.mean(correlations):.3f}")
    print(f"90% intervals cover {covered[0]:.1%} of α, {covered[1]:.1%} of x0")
    assert np.mean(correlations) >= 0.8
    assert all(0.8 <= it <= 0.97 for it in covered)


class LogitNormal:
    def __init__(self, typical, high, sd=0.5):
        self.high, self.normal = high, stats.norm(logit(typical / high), sd)

    def rvs(self, size, random_state):
        return self.ppf(random_state.random(size))

    def cdf(self, value):
        return self.normal.cdf(logit(np.clip(value / self.high, 0, 1)))

    def ppf(self, share):
        return self.high * expit(self.normal.ppf(share))


TYPICAL = {
    "norm-learning": {"envy": (1.5, 1e4), "sensitivity": (0.1, 1e4), "rate": (0.05, 1)},
    "propose": {"retention": (0.93, 1), "experimentation": (0.31, 1), "strength": (3.2, 1e4)},
    "accept": {"retention": (0.27, 1), "experimentation": (0.15, 1), "strength": (3.2, 1e4)},
}


@pytest.mark.parametrize(
    ("rule", "decision", "identified"),
    [
        ("norm-learning", "accept", ["envy", "sensitivity", "rate"]),
        ("roth-erev", "propose", ["retention", "experimentation"]),
        ("roth-erev", "accept", ["experimentation"]),
    ],
)
def test_learning_parameters_are_recovered_or_honestly_wide(rule, decision, identified):
    def population(name, key):
        return {"name": name} | {it: LogitNormal(*ends) for it, ends in TYPICAL[key].items()}

    key = rule if rule in TYPICAL else decision
    responder = population(rule, rule if rule in TYPICAL else "accept")
    tables = []
    for seed in range(1, 4):
        played = simulated(population("roth-erev", "propose"), responder, seed)
        result = fit(played.log, rule, decision=decision, **SAMPLER, seed=seed)
        rows = result.population.set_index("parameter").loc[list(TYPICAL[key])]
        true, high = np.transpose(list(TYPICAL[key].values()))
        # Against the prior's own 90% interval, on the logit scale.
        width = (logit(rows["high"] / high) - logit(rows["low"] / high)) / (2 * 1.645 * 1.5)
        tables.append(rows.assign(true=true, width=width))
        assert result.diagnostics["converged"]
    table = pd.concat(tables).sort_index(kind="stable").drop(columns=["rule", "level"])
    print(f"\n{rule}, {decision}\n{table.round(3).to_string()}")
    # Seven of nine or more has a chance of 95% if the intervals are right.
    assert table["true"].between(table["low"], table["high"]).sum() >= 7
    widths = table.loc[identified, "width"].groupby("parameter").mean()
    print(widths.round(3).to_string())
    assert (widths < 0.4).all()


def test_a_mixture_tells_learners_from_automata():
    game = "dilemma:noise=0.05"
    players = {
        "learners": Group({"name": "bush-mosteller", "lapse": LAPSE}, share=0.5),
        "mirrors": Group({"name": "tft", "lapse": LAPSE}),
    }
    played = run(Design(game, "pairs:size=38", players, rounds=120), seed=1)
    result = fit(played.log, ["bush-mosteller", "tft", "alld"], game=game, **SAMPLER, seed=1)
    rows = result.participants.query("parameter == 'membership'")
    likeliest = rows.loc[rows.groupby("participant")["mean"].idxmax()]
    both = likeliest.merge(played.players, on=["session", "participant"], suffixes=("", "_true"))
    print(f"\n{result.diagnostics}\n{result.population.round(3).to_string()}")
    assert len(both) == 38
    assert (both["rule"] == both["rule_true"]).mean() >= 0.9


def test_amounts_among_101_options_are_recovered():
    amount = {"distribution": "uniform", "loc": 15, "scale": 30}
    offers = {"name": "fixed-amount", "decision": "offer", "amount": amount, "spread": 5}
    players = Group([offers, "pooled-threshold"])
    played = run(Design("dual-ultimatum", "ring:size=38", players, rounds=60), seed=1)
    result = fit(played.log, "fixed-amount:spread=fit", decision="offer", **SAMPLER, seed=1)
    rows = result.participants.query("parameter == 'amount'").set_index("participant")["mean"]
    true = played.players.query("decision == 'offer'").set_index("participant")["amount"]
    error = np.sqrt(((rows - true) ** 2).mean(skipna=False))
    print(f"\n{result.diagnostics}\nerror {error:.3f}")
    # The mean of a person's offers has a standard error of spread / √rounds.
    assert error < 1.5 * 5 / np.sqrt(60)
