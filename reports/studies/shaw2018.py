"""Shaw et al. 2018: reciprocity in an iterated ultimatum game, simulated and then refitted."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...agents import ResultWarning
from ...inference import Comparison, Fit, compare, fit
from ..page import Table
from ..reproduction import Reproduction
from . import shaw2018_claims as claims
from . import shaw2018_figures as figures
from .shaw2018_experiment import ROLES, Role, exchanges, simulate

RIVALS = ("self-regarding", "roth-erev")


def reproduce(*, quick: bool = False, seed: int = 1) -> Reproduction:
    experiments = 40 if quick else 200
    log, players = simulate(experiments, seed)
    rounds = exchanges(log)
    # Behaviour is measured on every experiment, and the first is refitted.
    refits = [refit(log[log.session == "1"], role, quick, seed) for role in ROLES]
    first = rounds[rounds.session == "1"]
    people = pd.concat([refit.people(players, first) for refit in refits], ignore_index=True)
    ranking = pd.concat([refit.ranking() for refit in refits], ignore_index=True)
    trials = {refit.role.name: refit.reciprocity.trials for refit in refits}

    return Reproduction(
        "Shaw et al. 2018",
        [
            *claims.behaviour(rounds),
            *claims.prediction(people),
            *claims.comparison(ranking),
            *claims.reciprocity(rounds, players, people),
            *claims.NOT_ATTEMPTED,
        ],
        plates=figures.plates(first, trials, people, ranking),
        details=[
            Table("The rules, ranked", ranking, "Each against its role's best.", "ranking.csv"),
            Table("The refitted players", people, PEOPLE_CAPTION, "players.csv"),
        ],
        methods=METHODS.format(experiments=experiments, fitting=BY_ML if quick else BY_BAYES),
        quick=quick,
        settings={"seed": seed, "experiments": experiments, "method": "ml" if quick else "bayes"},
        warnings=[CAUTION, *(text for refit in refits for text in refit.doubts())],
    )


@dataclass(frozen=True)
class RoleFits:
    role: Role
    fits: dict[str, Fit]
    comparison: Comparison

    @property
    def reciprocity(self) -> Fit:
        return self.fits[self.role.rule]

    def people(self, players: pd.DataFrame, rounds: pd.DataFrame) -> pd.DataFrame:
        """Each player's true and fitted α, how well they are predicted, and what they did."""
        fitted = self.reciprocity.participants.query("parameter == 'alpha' and level == ''")
        table = fitted.merge(players[["session", "participant", "alpha"]]).set_index("participant")
        trials = self.reciprocity.trials
        selfish = rounds.pivot_table(self.role.measure, self.role.singular, "condition")
        columns = {
            "role": self.role.name,
            "true_alpha": table.alpha,
            "alpha": table["mean"],
            "low": table.low,
            "high": table.high,
            "predicted": 100 * (trials.p_observed > 0.5).groupby(trials.participant).mean(),
            "PR": selfish.PR,
            "PP": selfish.PP,
        }
        return pd.DataFrame(columns, table.index).reset_index()

    def ranking(self) -> pd.DataFrame:
        columns = ["method", "fit", "parameters", "elpd", "difference", "difference_se"]
        return self.comparison.table.assign(role=self.role.name)[["role", *columns]]

    def doubts(self) -> list[str]:
        own = [f"{rule}: {text}" for rule, fit in self.fits.items() for text in fit.warnings]
        return [f"For the {self.role.name}, {text}" for text in (*own, *self.comparison.warnings)]


def refit(log: pd.DataFrame, role: Role, quick: bool, seed: int) -> RoleFits:
    """The paper's model, with an α per player and a reference point per choice set, and rivals."""
    settings: dict[str, Any]
    model: dict[str, Any]
    if quick:
        settings = {"method": "ml", "bootstrap": 0}
        formulas = ["alpha ~ participant", "reference ~ choice_set"]
        model = {"rules": f"{role.rule}:lapse=0", "formulas": formulas, "starts": 2}
    else:
        settings = {}
        formulas = ["reference ~ (1 | choice_set)"]
        model = {"rules": role.rule, "formulas": formulas, "pooling": {"reference": "complete"}}
    settings |= {"decision": role.decision, "seed": seed, "progress": False}
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        fits = {role.rule: fit(log, **model, **settings)}
        fits |= {rule: fit(log, rule, **settings) for rule in RIVALS}
        return RoleFits(role, fits, compare(fits))


CAUTION = (
    "The players are simulated from the reciprocity rules themselves. That those rules then win "
    "shows that this design can tell the rules apart, and not that people follow them."
)
PEOPLE_CAPTION = (
    "`predicted` is the per cent of a player's choices that the fit makes more likely than not. "
    "PR and PP hold the share of selfish offers that a proposer made, or a responder accepted."
)
BY_ML = (
    "by maximum likelihood, as in the paper, with one set of parameters for each rival, and "
    "ranked by AIC. These estimates of α have no intervals and no shrinkage"
)
BY_BAYES = (
    "as hierarchical Bayesian models at the default priors and settings, in which "
    "each rule has a lapse and the rivals' parameters vary by player too, and "
    "ranked by PSIS-LOO. Intervals are 90%"
)
METHODS = (
    "All data are simulated: {experiments} experiments, each of 19 pairs who play 120 rounds of "
    "the two-choice ultimatum game by cox-proposer and cox-responder. Each player's α is "
    "log-normal with the published mean and standard deviation, cut at 2. The paper's supplement "
    "and data were not available, so these are our reconstructions: the ten choice sets; the "
    "proposer's beliefs and what moves their regard; and the reference points, drawn for each "
    "experiment and choice set with a standard deviation of 5 about 30 for proposers, and about "
    "the selfish offer for responders. Claims about behaviour use every experiment. The first is "
    "refitted, with an α per player and a reference point per choice set, beside "
    "self-regarding and roth-erev. All are fitted {fitting}. The criteria for agreement are ours."
)
