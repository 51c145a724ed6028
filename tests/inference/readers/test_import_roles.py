"""Trust and ultimatum games give the same log, however their two roles were written down."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Replay
from mesa_reciprocity.inference import fit, import_log

# The two change roles in round 3.
PAIRS = pd.DataFrame(
    {"round": [1, 2, 3], "one": list("aab"), "two": list("bba"), "x": [4, 1, 5], "y": [1, 0, 1]}
)
GAMES = {
    "trust": (
        {"columns": {"send": "x", "return": "y"}},
        "trust:endowment=10,multiplier=3",
        {"send": [7, 9, 6], "return": [11, 3, 14]},
    ),
    "ultimatum": (
        {"columns": {"offer": "x", "accept": "y"}, "pie": 10, "amounts": "responder"},
        "ultimatum:offers=free,pie=10",
        {"offer": [60, 0, 50], "accept": [40, 0, 50]},
    ),
}
games = pytest.mark.parametrize("game", GAMES)


def by_person(first=None, second=None):
    """A row for each member, with these values in place of the other role's move."""
    ones = PAIRS.assign(participant=PAIRS.one, seat=1, **({} if first is None else {"y": first}))
    twos = PAIRS.assign(participant=PAIRS.two, seat=2, **({} if second is None else {"x": second}))
    return pd.concat([ones, twos]).drop(columns=["one", "two"]).assign(group=1)


def check(game, table, columns=(), **more):
    options, spec, payoffs = GAMES[game]
    options = options | more | {"columns": options["columns"] | dict(columns)}
    log = import_log(table, **options).log.sort_values("round")
    for (decision, earned), who, move in zip(payoffs.items(), ("one", "two"), "xy", strict=True):
        rows = log[log.decision == decision]
        assert list(rows.participant) == list(PAIRS[who]) and list(rows.action) == list(PAIRS[move])
        replay = Replay(log, decision, spec)
        assert list(replay.outcome.payoff[np.argsort(replay.log["round"].to_numpy())]) == earned


@games
@pytest.mark.parametrize("unset", [None, 0])
def test_copies_and_zeros_of_the_other_role_are_no_moves(game, unset):
    table = by_person(unset, unset)
    with pytest.raises(InputError, match="--first-mover"):
        check(game, table)
    check(game, table, first_mover={"seat": 1})


@games
@pytest.mark.parametrize("copy", [None, np.nan])
def test_empty_cells_show_the_roles(game, copy):
    check(game, by_person(np.nan, copy))


@games
def test_a_row_per_pair(game):
    check(game, PAIRS, {"participant": "one", "partner": "two"}, row_per="pair")
    named = PAIRS.rename(columns={"two": "responder_id"})
    check(game, named, {"participant": "responder_id", "partner": "one"}, row_per="pair")


@games
def test_otree_wide_with_fields_of_the_group(game):
    table = by_person().assign(role=lambda rows: rows.seat.map({1: "Sender", 2: "Receiver"}))
    names = {"x": "group.x", "y": "group.y", "group": "group.id_in_subsession"}
    wide = table.rename(columns=names | {"role": "player.role"}).drop(columns="seat")
    wide = wide.pivot(index="participant", columns="round").rename_axis("participant.code")
    wide.columns = [f"game.{number}.{name}" for name, number in wide]
    check(game, wide, {name: f"group.{own}" for name, own in GAMES[game][0]["columns"].items()})


def test_otrees_sample_ultimatum_needs_only_its_roles_and_pie():
    names = {
        "x": "group.amount_offered",
        "y": "group.offer_accepted",
        "group": "group.id_in_subsession",
    }
    names |= {"participant": "participant.code", "round": "subsession.round_number"}
    table = by_person().assign(payoff=[6, 0, 5, 4, 0, 5]).rename(columns=names)
    columns = {"offer": names["x"], "accept": names["y"]}
    for game in (None, "ultimatum:offers=free"):
        imported = import_log(table, columns=columns, first_mover={"seat": 1}, pie=10, game=game)
        assert list(imported.log.action) == [4, 1, 5, 1, 0, 1] and not imported.notes


@pytest.mark.parametrize("who", [{"group": 1}, {"role": ["proposer"] * 3 + ["responder"] * 3}])
def test_a_fit_does_not_take_proposers_for_responders(who):
    table = by_person().drop(columns="group").rename(columns={"x": "offer", "y": "action"})
    with pytest.raises(InputError, match="proposers' rows"):
        fit(table.assign(pie=10, **who), "cox-responder")


@pytest.mark.parametrize("fitted", [None, "return"])
def test_one_column_of_amounts_and_one_of_roles(fitted):
    table = PAIRS.assign(participant=PAIRS.one, role=["Investor", "trustee", "Investor"])
    log = import_log(table, columns={"action": "x"}, decision=fitted).log
    assert (list(log.decision), list(log.action)) == (["send", "return", "send"], [4, 1, 5])


def test_everyone_may_play_both_roles():
    log = import_log(by_person(), confirm="roles", **GAMES["trust"][0]).log
    assert log.decision.value_counts().to_dict() == {"send": 6, "return": 6}


def test_a_missed_move_keeps_a_fixed_role():
    table = by_person(np.nan, np.nan).query("round < 3")
    table.loc[1, ["x", "y"]] = np.nan
    log = import_log(table, **GAMES["trust"][0]).log
    assert log[log.action.isna()].set_index("participant").decision.to_dict() == {
        "a": "send",
        "b": "return",
    }


@pytest.mark.parametrize(("seat", "message"), [(3, "must fit some rows"), (1, "both roles")])
def test_a_first_mover_without_effect_is_refused(seat, message):
    with pytest.raises(InputError, match=message):
        import_log(by_person(), columns={"action": "y"}, yes=1, first_mover={"seat": seat})


EXPORT = (
    "participant,seat,group,sent,back,round\na,1,1,4,5,1\nb,2,1,4,5,1\na,1,1,6,7,2\nb,2,1,6,7,2\n"
)
SEATED = {"columns": {"send": "sent", "return": "back"}, "first_mover": {"seat": "1"}}


def test_totals_below_both_roles_are_nobody(load):
    log = load(EXPORT + "Total,6,4,20,24,6\n", **SEATED).log
    assert list(log.participant) == list("aabb") and list(log.action) == [4, 6, 5, 7]


@pytest.mark.parametrize(
    ("row", "problem"), [("a,,1,4,5,1", "row 2.* the same role"), ("a,1,1,$4,5,1", "not a number")]
)
def test_a_spoilt_cell_of_a_first_mover_is_named(load, row, problem):
    with pytest.raises(InputError, match=problem):
        load(EXPORT.replace("a,1,1,4,5,1", row), **SEATED)
