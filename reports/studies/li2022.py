"""Li et al. 2022: cumulative reciprocity (CURE) in pairs, in populations and in people."""

from typing import Any

from ..page import Plate, Table
from ..reproduction import Claim, Reproduction
from . import li2022_games as games
from . import li2022_pairs as pairs
from . import li2022_people as people
from . import li2022_populations as populations

METHODS = (
    "Payoffs are long-run means per round, solved from the Markov chain that the rules' "
    "definitions imply, with CURE's count unbounded. They are simulated only for the majority "
    "rules against CURE and themselves, for discounted CURE, and for groups with two or three "
    "CURE players. Populations follow the replicator map with the paper's mutation scheme, and "
    "each is run once. The paper's supplement was not available to us: where a claim rests on it, "
    "the rules, settings and criterion are ours. Fig. 6 predicts each intended move from both "
    "players' carried-out moves so far."
)


def reproduce(*, quick: bool = False, seed: int = 1, log: Any = None) -> Reproduction:
    # First, so that a log that cannot be used is refused before the long runs.
    experiment = list(people.figure_6(log))
    found = [
        *pairs.figure_1(),
        *pairs.fairness(seed),
        *pairs.near_nash(),
        *pairs.figure_2(quick, seed),
        *populations.three_rules(seed),
        *populations.figures_3_and_4(quick, seed),
        *populations.variants(quick, seed),
        *games.stochastic_game(quick, seed),
        *games.public_goods(quick, seed),
        *experiment,
    ]
    return Reproduction(
        "Li et al. 2022",
        [part for part in found if isinstance(part, Claim)],
        plates=[part for part in found if isinstance(part, Plate)],
        details=[part for part in found if isinstance(part, Table)],
        methods=METHODS,
        quick=quick,
        settings={"seed": seed},
    )
