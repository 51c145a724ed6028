"""Forecasts of the decay, and of designs' efficiency, by rules that never saw those people."""

import mesa_reciprocity as mr
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference.evidence.errors import evidence_for

pytestmark = pytest.mark.validate

LABORATORY = "public-goods:r=1.6,endowment=20"


@pytest.mark.parametrize("fitted", [False, True])
def test_contributions_decay_among_strangers(data, fitted):
    columns = {"session": "idsess", "participant": "idsubj", "round": "period"}
    log = mr.import_log(data / "fg2010.csv", columns=columns | {"action": "contribution"}).log
    players = "lab-people:without=fg2010"
    if fitted:
        result = mr.fit(log, game=LABORATORY, seed=1, progress=False)
        assert result.diagnostics["converged"]
        assert result.settings["borrowed"]["without"] == ["fg2010"]
        players = result.players("new")
    agents = by_round(players, "well-mixed:size=24,degree=3", 10)
    people = log.groupby("round").action.mean()
    print(f"\n{pd.DataFrame({'people': people, 'agents': agents}).round(2).T}")
    assert (agents - people).abs().mean() <= 1 and agents[10] < agents[1] / 2
    if fitted:
        assert abs(agents[10] - people[10]) <= 1


def by_round(players, structure, rounds):
    design = Design(LABORATORY, structure, players, rounds=rounds)
    played = run(design, replicates=1000, seed=1, log=False).rounds
    return played.query("statistic == 'contribution'").groupby("round").value.mean()


def ridge(design, efficiency, unseen):
    """Its penalty is the one that best predicts each game from the others."""
    centre, scale = design.mean(), design.std()
    x, y = ((design - centre) / scale).to_numpy(), (efficiency - efficiency.mean()).to_numpy()
    found = []
    for penalty in np.logspace(-1, 3, 17):
        inverse = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T)
        misses = (y - x @ inverse @ y) / (1 - np.diag(x @ inverse))
        found.append((np.mean(misses**2), list(inverse @ y)))
    return efficiency.mean() + ((unseen - centre) / scale) @ min(found)[1]


def test_left_out_designs_against_a_ridge_regression(data):
    games = pd.read_csv(data / "alsobay2025_games.csv", index_col="game").query("valid_start == 1")
    design, fold = (
        games.loc[:, "players":"rewarder_shown"].drop(columns="endowment"),
        games.design % 5,
    )
    for number in range(5):
        seen = fold != number
        games.loc[~seen, "ridge"] = ridge(design[seen], games.efficiency[seen], design[~seen])
    record = evidence_for(LABORATORY).treatments
    record = record.query("study == 'alsobay2025' and statistic == 'efficiency'")
    record = record.set_index(record.treatment.str.extract(r"game (\d+)")[0].astype(int))
    misses = games[["ridge"]].assign(agents=record["mean"]).sub(games.efficiency, axis=0)
    errors = (misses**2).mean(skipna=False) ** 0.5
    print(f"\n{errors}\n{(misses**2).groupby(games.punishment).mean() ** 0.5}")
    means = games.assign(agents=record["mean"]).groupby(["punishment", "design"])
    means = means[["efficiency", "agents"]].mean()
    effects = (means.loc[1] - means.loc[0]).dropna().assign(none=0.0)
    print("Effects of punishment:", (effects.sub(effects.efficiency, axis=0) ** 2).mean() ** 0.5)
    assert errors.agents <= errors.ridge


def test_the_intervals_hold_left_out_treatments():
    summary = evidence_for(LABORATORY).summary()
    print(f"\n{summary}")
    assert (summary.held >= 0.85).all()
