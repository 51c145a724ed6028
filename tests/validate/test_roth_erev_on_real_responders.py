"""The slowest fit to a real log: a rule that cannot see what people respond to."""

import pytest
from mesa_reciprocity.inference import compare, fit, import_log


@pytest.mark.validate
@pytest.mark.filterwarnings("ignore::mesa_reciprocity.agents.ResultWarning")
def test_it_converges_and_trails_a_rule_that_sees_the_offer(data):
    columns = {"participant": "subject", "round": "trial", "action": "accept"}
    log = import_log(data / "srndna.csv", columns=columns, pie=20).log
    rules = ("fehr-schmidt", "roth-erev")
    fits = {rule: fit(log, rule, cores=1, seed=1, progress=False) for rule in rules}
    ranking = compare(fits)
    print(fits["roth-erev"].diagnostics, ranking, sep="\n")
    assert fits["roth-erev"].diagnostics["converged"]
    assert (ranking.top, ranking.tied) == ("fehr-schmidt", [])
