"""Han et al. 2018: the dual-role ultimatum game, on a ring and with strangers.

Their people's thresholds are our input, as pools. What the rules then offer is the result.
"""

from itertools import product

import pandas as pd

from ..page import Table
from ..reproduction import Claim, Reproduction, our_claim, our_number
from . import han2018_figures as figures
from .han2018_figures import Plays
from .han2018_sessions import (
    DUAL_ROLE,
    LAST,
    ROUNDS,
    SINGLE_ROLE,
    STRUCTURES,
    dual_role,
    play,
    pool,
    second_half,
    single_role,
)

PROPOSER_RULES = ("trial-and-error", "best-response")
TRACKERS = [f"track-lowest:rate={up},retreat={down}" for up in (0.1, 1) for down in (1, 0.1)]
# How near counts as agreeing: in points of the pie, and in percentage points of choices.
POINTS, PERCENTAGE_POINTS = 4, 10
GAP = DUAL_ROLE.offer["ring"] - DUAL_ROLE.offer["well-mixed"]
ALTRUISTIC = {"ring": 76.37, "well-mixed": 83.84}
PAYOFF = {"ring": 90.47, "well-mixed": 92.14}


def reproduce(*, quick: bool = False, seed: int = 1) -> Reproduction:
    sessions = 20 if quick else 50
    plays = {}
    for structure in STRUCTURES:
        thresholds = pool(DUAL_ROLE.loc[structure])
        for proposer in PROPOSER_RULES:
            plays[proposer, structure] = play(structure, [proposer, thresholds], sessions, seed)
        plays["imitate", structure] = play(structure, "imitate", sessions, seed)
    measures = _measures(plays)
    gaps = _gaps(plays, sessions, seed)
    roles = _roles(measures, sessions, seed)

    return Reproduction(
        "Han et al. 2018",
        [
            *_offer_claims(measures, plays),
            *_behaviour_claims(measures, plays),
            *_structure_claims(gaps),
            *_role_claims(roles),
            *NOT_ATTEMPTED,
        ],
        plates=figures.plates(plays, gaps, roles),
        details=[
            Table("Each rule's play", measures.reset_index(), MEASURES_CAPTION, "measures.csv"),
            Table(
                "Ring against well mixed", gaps, "Mean offers in the last 35 rounds.", "gaps.csv"
            ),
            Table("Dual against single role", roles, "Mean offers, second half.", "roles.csv"),
        ],
        methods=METHODS.format(sessions=sessions),
        quick=quick,
        settings={"seed": seed, "sessions per condition": sessions},
        warnings=[
            "These are simulated agents, given the people's thresholds. A miss means that our "
            "rules do not behave as the people did; it does not dispute what the people did."
        ],
    )


def _late(plays: pd.DataFrame) -> pd.DataFrame:
    return plays[plays["round"] > ROUNDS - LAST]


def _late_offers(plays: pd.DataFrame) -> pd.Series:
    return _late(plays).groupby("session").offer.mean()


def _measures(plays: Plays) -> pd.DataFrame:
    rows = {
        key: {
            "first_offer": table.offer[table["round"] == 1].mean(),
            "offer": _late(table).offer.mean(),
            "offer_se": _late_offers(table).sem(),
            **_late(table)[["threshold", "rational", "best_response"]].mean(),
            "altruistic": 100 * (table.kind == "altruistic").mean(),
            "payoff": table.payoff.mean(),
        }
        for key, table in plays.items()
    }
    return pd.DataFrame(rows).T.rename_axis(["rule", "structure"]).sort_index()


def _gaps(plays: Plays, sessions: int, seed: int) -> pd.DataFrame:
    """Ring against well mixed, with each structure's own pool, with one pool, and with none."""
    rows = []
    responders = {"the ring's pool for both": pool(DUAL_ROLE.loc["ring"])}
    responders |= {tracker: tracker for tracker in TRACKERS}
    for proposer in PROPOSER_RULES:
        own = [_late_offers(plays[proposer, structure]) for structure in STRUCTURES]
        rows.append(_gap(proposer, "each structure's own pool", *own))
        for name, responder in responders.items():
            designs = [dual_role(structure, [proposer, responder]) for structure in STRUCTURES]
            offers = [second_half(design, sessions, seed).offer for design in designs]
            rows.append(_gap(proposer, name, *offers))
    imitated = [_late_offers(plays["imitate", structure]) for structure in STRUCTURES]
    return pd.DataFrame([*rows, _gap("imitate", "imitate", *imitated)])


def _gap(proposer: str, responder: str, ring: pd.Series, mixed: pd.Series) -> dict[str, object]:
    # The two structures share a seed, so their sessions are paired.
    gap = ring - mixed
    return {
        "proposer": proposer,
        "responder": responder,
        "ring": ring.mean(),
        "well_mixed": mixed.mean(),
        "gap": gap.mean(),
        "se": gap.sem(),
    }


def _roles(measures: pd.DataFrame, sessions: int, seed: int) -> pd.DataFrame:
    rows = []
    for proposer, structure in product(PROPOSER_RULES, STRUCTURES):
        row = {"proposer": proposer, "structure": structure}
        row["dual"] = measures.offer[proposer, structure]
        for name, people in (("single", SINGLE_ROLE), ("single_with_dual_pool", DUAL_ROLE)):
            design = single_role(structure, proposer, pool(people.loc[structure]))
            row[name] = second_half(design, sessions, seed).offer.mean()
        rows.append(row)
    return pd.DataFrame(rows)


def _both(values: list[float]) -> str:
    return f"{values[0]:.1f} (ring) and {values[1]:.1f} (well mixed)"


def _offer_claims(measures: pd.DataFrame, plays: Plays) -> list[Claim]:
    claims = [
        our_number(
            f"Mean offer in the last 35 rounds, {structure}: {proposer}",
            DUAL_ROLE.offer[structure],
            measures.offer[proposer, structure],
            POINTS,
            "Given this structure's threshold pool.",
        )
        for proposer, structure in product(PROPOSER_RULES, STRUCTURES)
    ]
    courses = [
        plays["trial-and-error", structure].groupby("round").offer.mean()
        for structure in STRUCTURES
    ]
    early = [course[1] - course[20] for course in courses]
    late = [course[ROUNDS - 19] - course[ROUNDS] for course in courses]
    imitated = [measures.offer["imitate", structure] for structure in STRUCTURES]
    return [
        *claims,
        our_claim(
            "Trial-and-error offers fall fast in the first 20 rounds, and hardly in the last 20",
            "in both structures",
            f"they fall by {_both(early)}; then by {_both(late)}",
            min(early) > 20 and max(map(abs, late)) < 2,
            "by over 20 points, then by under 2",
        ),
        our_claim(
            "Imitation gives higher offers than people made",
            f"people: {_both(list(DUAL_ROLE.offer))}",
            _both(imitated),
            (imitated - DUAL_ROLE.offer > POINTS).all(),
            f"higher by over {POINTS} in both",
            "Imitators' offers are still falling in round 70, so this is no equilibrium.",
        ),
    ]


def _behaviour_claims(measures: pd.DataFrame, plays: Plays) -> list[Claim]:
    """Measured on trial-and-error, the model that the paper itself simulates."""
    claims, ours = [], measures.loc["trial-and-error"]
    for structure in STRUCTURES:
        claims += [
            our_number(
                f"Per cent of offers that are best responses, {structure}: trial-and-error",
                DUAL_ROLE.best_response[structure],
                ours.best_response[structure],
                PERCENTAGE_POINTS,
                "Best-response agents give 100, so people lie between the two rules.",
            ),
            our_number(
                f"Per cent of play that is altruistic (p > q), {structure}: trial-and-error",
                ALTRUISTIC[structure],
                ours.altruistic[structure],
                PERCENTAGE_POINTS,
            ),
            our_number(
                f"Mean payoff over all rounds, {structure}: trial-and-error",
                PAYOFF[structure],
                ours.payoff[structure],
                POINTS,
                "Thresholds drawn anew each round cannot be learnt, so more deals fail.",
            ),
        ]
    tables = [plays["trial-and-error", structure] for structure in STRUCTURES]
    by_kind = [table.groupby("kind").payoff.mean() for table in tables]
    trends = [table.payoff.corr(table["round"]) for table in tables]
    return [
        *claims,
        our_claim(
            "Selfish play (p < q) earns least: trial-and-error",
            "in both structures",
            f"selfish: {_both([payoffs.selfish for payoffs in by_kind])}; "
            f"altruistic: {_both([payoffs.altruistic for payoffs in by_kind])}",
            all(payoffs.idxmin() == "selfish" for payoffs in by_kind),
            "lowest of the three classes in both",
        ),
        our_claim(
            "Payoffs rise over the rounds: trial-and-error",
            "in both structures",
            f"correlation with the round: ring {trends[0]:.2f}, well mixed {trends[1]:.2f}",
            min(trends) > 0,
            "positive in both",
        ),
    ]


def _structure_claims(gaps: pd.DataFrame) -> list[Claim]:
    def claim(text: str, responders: str, note: str) -> Claim:
        rows = gaps[gaps.responder.str.startswith(responders)]
        found = (rows.gap > 2 * rows.se) & ((rows.gap - GAP).abs() <= POINTS)
        return our_claim(
            f"Offers are higher on the ring than when well mixed: {text}",
            f"by {GAP:.2f}",
            f"by {rows.gap.min():.2f} to {rows.gap.max():.2f}",
            found.any(),
            f"some rule's gap is over 2 standard errors, and within {POINTS}",
            note,
        )

    return [
        claim(
            "each with its own threshold pool",
            "each structure",
            "The pools differ because the paper's people did. This does not credit the network.",
        ),
        claim("both with one pool", "the ring's pool", "What the network alone does to offers."),
        claim(
            "responders track the lowest offer, with no pool",
            "track-lowest",
            "The paper's suggested cause, in our rule at four settings. Unlike the people whom it "
            "describes, the rule tracks strangers too.",
        ),
    ]


def _role_claims(roles: pd.DataFrame) -> list[Claim]:
    claims = [
        our_number(
            f"Mean offer with a single role, {row.structure}: {row.proposer}",
            SINGLE_ROLE.offer[row.structure],
            row.single,
            POINTS,
            "Our pool's spread follows from its mean, and is wide. The paper gives none.",
        )
        for row in roles.itertuples()
    ]
    rise = roles.single - roles.dual
    higher = our_claim(
        "Offers are higher with a single role than with both",
        f"by {_both(list(SINGLE_ROLE.offer - DUAL_ROLE.offer))}",
        f"by {rise.min():.1f} to {rise.max():.1f}",
        rise.min() > POINTS,
        f"by over {POINTS}, for both rules and structures",
        "The pools cause it: given the dual role's, single-role offers differ by at most "
        f"{(roles.single_with_dual_pool - roles.dual).abs().max():.1f}.",
    )
    return [*claims, higher]


NOT_ATTEMPTED = [
    Claim.not_attempted(
        "Mean thresholds, and the share of rational responders, by structure and role",
        "9.92 and 37.53% on the ring; 4.90 and 55.47% well mixed",
        "These are inputs: our pools are matched to them.",
    ),
    Claim.not_attempted(
        "Thresholds fall when well mixed, and rational responders grow rarer on the ring",
        "mean threshold from 10 to 5",
        "It needs each round's thresholds, which are not public. Our pools are constant.",
    ),
    Claim.not_attempted(
        "Longer decision times go with more best responses",
        "r = 0.95",
        "The decision times are not public, and agents have none.",
    ),
    Claim.not_attempted(
        "The size of a session does not change behaviour",
        "no significant difference",
        "It needs each session's choices, which are not public.",
    ),
]

MEASURES_CAPTION = (
    "Offers, thresholds, rational responders and best responses cover the last 35 rounds; "
    "altruistic play and payoffs cover all 70. Shares are in per cent."
)
METHODS = (
    "All data are simulated. In each of {sessions} sessions per condition, 50 agents play 70 "
    "rounds of the dual-role ultimatum game, on a ring of degree 4 or with four new partners each "
    "round. Single-role sessions have 25 proposers, 25 responders and 60 rounds. The paper's "
    "supplement and data were not available, so the number of players, the steps of "
    "trial-and-error (1 to 5), the imitation rule and track-lowest are our reconstructions. So are "
    "the pools: a threshold is 0 or 1 with the published share of rational responders, and else 2 "
    "plus a Gamma variable with shape 2, matched to the published mean. Offers open near 50 by "
    "construction. An offer is a best response if none would have earned more against the "
    "thresholds of the last round's partners. The criteria for agreement are ours. Standard "
    "errors are over sessions."
)
