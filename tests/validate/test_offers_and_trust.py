"""The rules of free offers and trust, in simulation and against people: docs/validation.md."""

import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import check, fit, import_log
from scipy import stats

pytestmark = pytest.mark.validate

FREE = "ultimatum:offers=free,pie=10"
TRUST = "trust:endowment=10,multiplier=3,memory=per-partner"
QUIET = {"seed": 1, "progress": False, "cores": 1}
RESPONDERS = {"name": "cox-responder", "alpha": 0.1, "reference": stats.uniform(20, 30)}
INVESTORS, TRUSTEES = "trust-learner:trust=55,spread=30", "share-returner:repayment=35,spread=20"
# Each rule's game, its partners' rule, and the values to find again. None is a default.
TRUTH = {
    "offer-adjuster": (
        FREE,
        RESPONDERS,
        {"usual": 33, "inertia": 0.3, "rise": 8, "fall": 4, "spread": 14}
        | {"repeat": 0.3, "cap": 0.7, "token": 0.7},
    ),
    "offer-optimiser": (
        FREE,
        RESPONDERS,
        {"threshold": 20, "width": 12, "rate": 6, "sensitivity": 0.3, "lapse": 0.1},
    ),
    "cox-offerer": (
        FREE,
        RESPONDERS,
        {"threshold": 20, "width": 12, "rate": 6, "sensitivity": 0.3, "lapse": 0.1}
        | {"alpha": 0.008, "reference": 45},
    ),
    "trust-learner": (
        TRUST,
        TRUSTEES,
        {"trust": 40, "responsiveness": 60, "general_rate": 0.2, "partner_rate": 0.3}
        | {"ending": 25, "spread": 15},
    ),
    "share-returner": (
        TRUST,
        INVESTORS,
        {"repayment": 35, "generosity": 10, "gratitude": 25, "decline": 15}
        | {"ending": 8, "spread": 12},
    ),
    "cox-trustee": (
        TRUST,
        INVESTORS,
        {"alpha": 0.008, "reference": -20, "sensitivity": 1.5, "lapse": 0.1},
    ),
    "fehr-schmidt-trustee": (
        TRUST,
        INVESTORS,
        {"guilt": 0.6, "sensitivity": 0.15, "lapse": 0.1},
    ),
}


@pytest.mark.parametrize("rule", TRUTH)
def test_a_rule_gives_its_parameters_back(rule):
    game, partners, truth = TRUTH[rule]
    design = Design(game, "well-mixed:size=6", [{"name": rule} | truth, partners], rounds=30)
    log = run(design, replicates=8, seed=1).log
    fitted = fit(log, rule, game=game, pooling="complete", interval=0.99, **QUIET)
    found = fitted.population.set_index("parameter").assign(truth=pd.Series(truth))
    print(found[["truth", "mean", "low", "high"]])
    assert fitted.diagnostics["converged"]
    # Among 39 parameters, a 99% interval would miss one by chance in every third run.
    deviation = (found.high - found.low) / (2 * stats.norm.ppf(0.995))
    assert (abs(found["mean"] - found.truth) < 4 * deviation).all()


def test_the_default_proposer_predicts_people_whom_it_never_saw(data):
    columns = {"match": "block", "action": "accepted"}
    log = import_log(data / "bogdan2023.csv", columns=columns, pie=10).log
    third = log.participant.astype(int) % 3
    log = log.assign(seen=third == 0)[(third < 2) & (log.decision == "offer")]
    unseen = log[~log.seen]

    def predicted(rule):
        fitted = fit(log, rule, score_where="seen", **QUIET)
        print(rule, fitted.diagnostics["converged"], flush=True)
        table = fitted.held_out_log_likelihood("not seen", new_participants=True, seed=1)
        print(table[["decisions", "log_likelihood"]].sum().to_dict(), len(table), flush=True)
        assert fitted.diagnostics["converged"]
        return table.log_likelihood

    default = predicted("offer-adjuster")
    # A fixed offer with noise, and one that also knows that no offer was 0 or above half.
    for rival in ("fixed-amount:lapse=0", "offer-adjuster:inertia=0,rise=0,fall=0,repeat=0"):
        gain = default - predicted(rival)
        print("gain", gain.sum(), gain.sem() * len(gain), flush=True)
        assert gain.mean() > 4 * gain.sem()
    table = check(fit(log[log.seen], "offer-adjuster", **QUIET), log=unseen, seed=1).statistics
    response = table[(table["mode"] == "one step") & (table.statistic == "response")]
    print(response.to_string())
    assert response["mean"].tolist() == pytest.approx(response.people.tolist(), abs=0.1)


@pytest.mark.parametrize("treatment", ["anonymous", "both_known"])
def test_new_people_running_free_send_and_return_as_the_real_ones(data, treatment):
    log = pd.read_csv(data / "dubois2012.csv").query("treatment == @treatment")
    game = TRUST if treatment == "both_known" else TRUST.removesuffix(",memory=per-partner")
    fits = [fit(log, rule, game=game, **QUIET) for rule in ("trust-learner", "share-returner")]
    for fitted, other in (fits, fits[::-1]):
        assert fitted.diagnostics["converged"]
        # With 200 replicates, the mean returned has a Monte Carlo error of 0.06.
        table = check(fitted, other_role=other, players="new", replicates=1500, seed=1).statistics
        free = table[table["mode"] == "free running"].set_index("statistic")[["people", "mean"]]
        fall = free.loc["round"].iloc[:27].mean() - free.loc["round"].iloc[27:].mean()
        print(fitted.decision, free.loc["overall"].to_dict(), free.loc["round"].iloc[-1].to_dict())
        assert free["mean"]["overall"] == pytest.approx(free.people["overall"], abs=0.5)
        assert fall["mean"] > fall["people"] / 2
