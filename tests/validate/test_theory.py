import numpy as np
import pytest
from mesa_reciprocity.environments import Design, payoff_matrix, replicator
from mesa_reciprocity.environments.engine.engine import Engine
from mesa_reciprocity.environments.evolution import DeathBirth, memory_one_grid

pytestmark = pytest.mark.validate


def test_death_birth_favours_cooperation_where_benefit_over_cost_exceeds_the_degree():
    size, degree, replicates = 50, 4, 250
    ratios, shares = (3, 4.5, 6), []
    for ratio in ratios:
        structure = f"random-regular:size={size},degree={degree}"
        players, process = {"allc": 0.5, "alld": 0.5}, DeathBirth(selection=0.1)
        design = Design(f"donation:b={ratio}", structure, players, rounds=4000, dynamics=[process])
        engine = Engine(design, replicates=replicates, seed=1)
        for _ in engine:
            pass
        shares.append(float((engine.roster.group == 0).mean()))
    slope, intercept = np.polyfit(ratios, shares, 1)
    crossing = (0.5 - intercept) / slope
    # Ohtsuki et al.'s rule at a finite size (Taylor, Day and Wild 2007).
    expected = (size - 2) / (size / degree - 2)
    print(f"\nCooperators' shares at b/c = {ratios}: {np.round(shares, 3)}.")
    print(f"They cross one half at {crossing:.2f}; theory says {expected:.2f}.")
    assert shares[0] < 0.5 < shares[-1]
    assert crossing == pytest.approx(expected, abs=0.6)


@pytest.mark.parametrize("mutation", [0, 0.1])
def test_the_shortcut_over_a_million_generations(mutation):
    grid = memory_one_grid((0.01, 0.1, 0.3, 0.6, 0.99))
    matrix = payoff_matrix(grid | {"cure": "cure:lapse=0.02"})
    settings = {"generations": 10**6, "mutation": mutation, "mutation_from": 2000}
    short, plain = (replicator(matrix, shortcut=it, **settings) for it in (True, False))
    gap = abs(short.shares - plain.shares).max(axis=None)
    print(f"\nWith mutation {mutation}, shares differ from the plain update by at most {gap:.1g}.")
    assert gap < 1e-3


def test_figure_3_at_full_size():
    rules = memory_one_grid() | {"cure": "cure:lapse=0.02"}
    run = replicator(rules, generations=10**6, mutation=0.1, mutation_from=2000)
    print(f"\nAmong {len(rules):,} rules, CURE ends at {run.final.share['cure']:.3f}.")
    assert run.mean_payoff[[0, 1]].tolist() == pytest.approx([2.249995, 2.207276], abs=1e-6)
    assert run.final.share["cure"] > 0.6
