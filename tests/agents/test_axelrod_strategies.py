"""Strategies of the Axelrod library play here as they do in its own matches."""

import pytest
from mesa_reciprocity.agents import InputError, make_rule
from mesa_reciprocity.environments import payoff_matrix, payoffs

axl = pytest.importorskip("axelrod")


def test_a_strategy_is_told_the_length_only_if_it_is_known():
    rules = "axelrod:strategy=BackStabber", "allc"
    assert payoffs(*rules, rounds=50, games=2).payoff == pytest.approx((154 / 50, 144 / 50))
    assert payoffs(*rules, horizon=20, games=2).payoff == pytest.approx((3, 3))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("axelrod:strategy=Cycler,cycle=CDD", axl.Cycler("CDD")),
        ("axelrod:strategy=GoByMajority,memory_depth=2,soft=false", axl.GoByMajority(2, False)),
        (axl.Cycler("DDC"), axl.Cycler("DDC")),
        (axl.Grudger, axl.Grudger()),
        # It picks the move that has paid more, so it needs the game's own payoffs.
        (axl.Adaptive(), axl.Adaptive()),
    ],
    ids=str,
)
def test_parameters_instances_and_payoffs(ours, theirs):
    match = axl.Match((theirs, axl.TitForTat()), turns=30, game=axl.Game(r=-2, s=-3, t=1, p=0))
    match.play()
    pair = payoffs(ours, "tft", game="donation:b=1,c=3", rounds=30, games=2)
    assert pair.payoff == pytest.approx(match.final_score_per_turn())


def test_instances_are_told_apart_and_arguments_are_kept():
    matrix = payoff_matrix([axl.Cycler("CD"), axl.Cycler("CCD")], rounds=6, games=2)
    assert matrix.cooperation.mean(axis=1).tolist() == pytest.approx([1 / 2, 2 / 3])
    rule = make_rule("axelrod:strategy=Random,p=0.25")
    assert make_rule(rule.to_table()).label == "axelrod:strategy=Random,p=0.25"
    with pytest.raises(InputError, match="'memory_depth'"):
        make_rule("axelrod:strategy=GoByMajority,memory=2")
