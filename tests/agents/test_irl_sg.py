import math

import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, run

RULE = "irl-sg:intercept=-0.4,slope=3,rate=0.1,retention=0.8,cc=0.9,cd=0.3,dc=0.4,dd=0.1,lapse=0"
MATCHES = {"rounds": 1, "continuation": 0.75, "matches": 6, "rematch": True}


def by_the_equations(rows, R, S, T, P):
    """Each move's chance, for one person with the same number of partners throughout."""
    gain, loss = (T - R) / (R - P), (P - S) / (R - P)
    delta, experience, chances = 0.75 - (gain + loss) / (1 + gain + loss), 0.0, {}
    for _, match in rows.groupby("match"):
        lessons = []
        for _, moves in match.groupby("partner"):
            chance = 1 / (1 + math.exp(0.4 - 3 * delta - experience))
            for row in moves.itertuples():
                chances[row.Index] = chance
                chance = {R: 0.9, S: 0.3, T: 0.4, P: 0.1}[row.payoff]
            lessons.append((2 * moves.action.iloc[0] - 1) * ((moves.payoff - P) / (R - P)).sum())
        experience = 0.8 * experience + 0.1 * sum(lessons) / len(lessons)
    return [chances[row] for row in rows.index]


@pytest.mark.parametrize("structure", ["pairs:size=4", "ring:size=5,degree=2"])
def test_it_follows_its_equations_in_any_units(structure):
    design = Design("dilemma:R=40,S=12,T=50,P=25", structure, RULE, **MATCHES)
    log = run(design, seed=0, probabilities=True).log
    assert 0.2 < log.action.mean() < 0.8
    for _, rows in log.groupby("participant"):
        chances = rows.p_simulated.where(rows.action == 1, 1 - rows.p_simulated)
        assert chances.tolist() == pytest.approx(by_the_equations(rows, 40, 12, 50, 25))


@pytest.mark.parametrize(
    ("game", "more", "message"),
    [
        ("dilemma", {}, "continuation"),
        ("dilemma", {"continuation": 0.5}, "continuation"),
        ("dilemma:R=1", MATCHES, "R is above P"),
    ],
)
def test_it_refuses_a_game_that_it_cannot_read(game, more, message):
    with pytest.raises(InputError, match=message):
        run(Design(game, "pairs", "irl-sg", **more))
