"""Whole studies from a known hierarchy: does each of a what-if's intervals hold what it claims?"""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import simulate
from scipy.special import expit

pytestmark = [
    pytest.mark.validate,
    pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning"),
]

STUDIES, SESSIONS, PEOPLE, ROUNDS = 30, 16, 10, 10
# On the logit scale: the mean at each reward, and the spreads of sessions and of people.
MEANS, SESSION_SD, PERSON_SD = {32: -0.5, 48: 0.5}, 0.6, 0.6
GAME = "dilemma:R={},S=12,T=50,P=25"


def moves(rng, reward, sessions):
    """Sessions × people × rounds, with no part of the package involved."""
    linear = rng.normal(MEANS[reward], SESSION_SD, (sessions, 1, 1))
    linear = linear + rng.normal(0, PERSON_SD, (sessions, PEOPLE, 1))
    return rng.random((sessions, PEOPLE, ROUNDS)) < expit(linear)


def study(number):
    rng = np.random.default_rng([1, number])
    actions = np.concatenate([moves(rng, it, SESSIONS // 2) for it in MEANS])
    session, person, turn = np.indices(actions.shape).reshape(3, -1)
    log = pd.DataFrame(
        {"session": session, "participant": person, "partner": person ^ 1, "round": turn + 1}
    ).assign(action=actions.ravel().astype(int), R=np.where(session < SESSIONS // 2, *MEANS))
    people = fit(
        log,
        "coin:chance=fit,lapse=0",
        game=GAME.format("@R"),
        formulas=["chance ~ R + (1 | session)"],
        seed=number,
        chains=2,
        draws=400,
        tune=200,
        cores=1,
        progress=False,
    )
    scenario = {
        "rounds": ROUNDS,
        "game": GAME.format(32),
        "structure": f"pairs:size={PEOPLE}",
        "players": {"rules": people},
        "vary": {"game.R": list(MEANS)},
    }
    results = {
        count: simulate(scenario, seed=number, replicates=count, workers=1, progress=False)
        for count in (200, 40)
    }
    return people.population["r_hat"].max(), results


def test_each_interval_holds_its_share():
    rng = np.random.default_rng(0)
    low, high = (moves(rng, it, 50_000).mean(axis=(1, 2)) for it in MEANS)
    kinds = {
        "expected level": ("summary", "expected_", low.mean()),
        "expected change": ("contrasts", "expected_", high.mean() - low.mean()),
        "one experiment's level": ("summary", "", low),
        "one experiment's change": ("contrasts", "", high - low),
    }
    rows, r_hats = [], []
    for r_hat, results in map(study, range(STUDIES)):
        r_hats.append(r_hat)
        for count, result in results.items():
            for kind, (table, prefix, truth) in kinds.items():
                row = getattr(result, table).query("statistic == 'cooperation'").iloc[0]
                ends = row[f"{prefix}low"], row[f"{prefix}high"]
                held = np.mean((ends[0] <= truth) & (truth <= ends[1]))
                rows.append((count, kind, held, ends[1] - ends[0]))
    table = pd.DataFrame(rows, columns=["replicates", "kind", "held", "width"])
    found = table.groupby(["replicates", "kind"]).agg(
        held=("held", "mean"), se=("held", "sem"), width=("width", "mean")
    )
    print(found.round(3), f"Each fit's largest R-hat: {np.sort(r_hats).round(3)}", sep="\n")
    # Within three standard errors. An expected value is held or not, so its error is binomial.
    expected = found.index.get_level_values("kind").str.startswith("expected")
    assert (found["held"][expected] > 0.9 - 3 * (0.09 / STUDIES) ** 0.5).all()
    assert ((found["held"] - 0.9).abs() < 3 * found["se"])[~expected].all()
