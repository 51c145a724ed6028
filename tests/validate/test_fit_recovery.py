"""Simulate, mostly 19 pairs × 120 rounds, refit, and compare with the values that made the log."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Group, run
from mesa_reciprocity.inference import fit

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

SAMPLER = {"cores": 1, "progress": False}
LAPSE = 0.02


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
def test_reciprocity_and_reference_points_are_recovered(role, simulated):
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
    covered = [pd.concat(rows)["covered"].mean() for rows in (alphas, references)]
    print(f"\n{role}: r of log α {np.round(correlations, 2)}, mean {np.mean(correlations):.3f}")
    print(f"90% intervals cover {covered[0]:.1%} of α, {covered[1]:.1%} of x0")
    assert np.mean(correlations) >= 0.8
    assert all(0.8 <= share <= 0.97 for share in covered)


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
