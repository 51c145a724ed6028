"""Simulate learners, refit them, and compare with the typical values that made the log."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.inference import fit
from scipy import stats
from scipy.special import expit, logit

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]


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
def test_learning_parameters_are_recovered_or_honestly_wide(rule, decision, identified, simulated):
    def population(name, key):
        # Roth-Erev's experimentation stands in for a lapse.
        rule = {"name": name} | ({"lapse": 0} if name == "roth-erev" else {})
        return rule | {part: LogitNormal(*ends) for part, ends in TYPICAL[key].items()}

    key = rule if rule in TYPICAL else decision
    responder = population(rule, rule if rule in TYPICAL else "accept")
    tables = []
    for seed in range(1, 4):
        played = simulated(population("roth-erev", "propose"), responder, seed)
        result = fit(played.log, rule, decision=decision, seed=seed, cores=1, progress=False)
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
