import pytest
from mesa_reciprocity.agents import InputError, make_rule
from mesa_reciprocity.environments import make_game
from mesa_reciprocity.runtime.errors import unknown
from mesa_reciprocity.scenarios import load_scenario

NAMES = ["discount", "session", "tolerance", "cox-responder", "tft", "game.noise", "game.R"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("tolerence", "tolerance"),
        ("Session", "session"),
        ("ttf", "tft"),
        ("cox", "cox-responder"),
        ("game.nose", "game.noise"),
    ],
)
def test_a_slip_is_pointed_to_its_name(name, meant):
    assert f"Did you mean '{meant}'?" in str(unknown("key", name, NAMES))


@pytest.mark.parametrize("name", ["foo", "Action", "game.bar"])
def test_a_far_off_name_gets_the_list_and_no_guess(name):
    message = str(unknown("key", name, NAMES))
    assert "Did you mean" not in message and all(name in message for name in NAMES)


def test_a_list_of_rounds_is_blamed_on_its_item():
    with pytest.raises(InputError, match=r"rounds.2 cannot be 0\. .* greater than or equal to 1"):
        load_scenario({"rounds": [3, 0]})


@pytest.mark.parametrize(
    ("make", "table"),
    [
        (make_game, {"name": "dilemma", "noise": True}),
        (make_game, {"name": "ultimatum", "offers": [True, 20]}),
        (make_rule, {"name": "cure", "tolerance": False}),
        (make_rule, {"name": "gtft", "lapse": {"distribution": "uniform", "scale": True}}),
    ],
)
def test_true_and_false_are_not_numbers(make, table):
    with pytest.raises(InputError, match="number"):
        make(table)
