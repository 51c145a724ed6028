"""Importing contributions, punishment and link decisions."""

import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Replay
from mesa_reciprocity.inference import import_log

GIFTS = "participant,round,group,Contribution,Endowment\na,1,1,7,10\nb,1,1,{},20\n"
LINKS = (
    "participant,round,partner,tie,linked,shown\n"
    "a,1,b,1,TRUE,C\nb,1,c,0,FALSE,D\nb,1,c,1,FALSE,D\nc,1,a,1,TRUE,C\n"
)
OF_LINKS = {"decision": "link", "yes": 1, "columns": {"action": "tie", "reputation": "shown"}}


@pytest.fixture
def file(tmp_path):
    def written(text):
        (tmp_path / "raw.csv").write_text(text)
        return tmp_path / "raw.csv"

    return written


def test_contributions_stay_in_tokens(file):
    log = import_log(file(GIFTS.format(18)), columns={"action": "Contribution"}).log
    assert list(log.decision) == ["contribute"] * 2 and list(log.action) == [7, 18]
    replay = Replay(log, "contribute", "public-goods:r=1.6,endowment=@endowment")
    assert list(replay.outcome.payoff) == pytest.approx([10 - 7 + 20, 20 - 18 + 20])


@pytest.mark.parametrize(("gift", "problem"), [(20.5, "more than the endowment"), (-9, "below 0")])
def test_a_contribution_out_of_range_is_quoted_with_its_cell(file, gift, problem):
    with pytest.raises(InputError, match=f"row 3, column 'Contribution': {gift} is {problem}"):
        import_log(file(GIFTS.format(gift)), columns={"action": "Contribution"})


def test_the_others_mean_serves_where_they_have_no_rows(file):
    path = file("participant,round,action,others\na,1,5,12.5\n")
    log = import_log(path, decision="contribute").log
    payoff = Replay(log, "contribute", "public-goods:n=3,r=1.5,endowment=20").outcome.payoff
    assert payoff == pytest.approx([15 + 1.5 * 30 / 3])


@pytest.mark.parametrize(
    ("repeated", "actions", "left_out"),
    [("first", [1, 0, 1], [4]), ("last", [1, 1, 1], [3]), ("none", [1, 1], [3, 4])],
)
def test_a_doubled_row_is_left_out_as_told(file, repeated, actions, left_out):
    imported = import_log(file(LINKS), repeated=repeated, **OF_LINKS)
    assert list(imported.log.action) == actions and list(imported.left_out.row) == left_out


def test_links_need_no_row_at_the_other_end(file):
    with pytest.raises(InputError, match="--repeated"):
        import_log(file(LINKS), **OF_LINKS)
    imported = import_log(file(LINKS), repeated="first", **OF_LINKS)
    situation = Replay(imported.log, "link").situation
    assert not imported.warnings
    assert list(situation.linked) == list(situation.reputation) == [1, 0, 1]


def test_a_column_called_endowment_can_be_set_aside(file):
    path = file("participant,round,endowment,contribution\na,1,Poor,4\nb,1,Rich,21\n")
    with pytest.raises(InputError, match="'Poor' is no number of tokens.*--column endowment="):
        import_log(path, columns={"action": "contribution"})
    log = import_log(path, columns={"action": "contribution", "endowment": ""}).log
    assert (list(log.action), list(log.original_endowment)) == ([4, 21], ["Poor", "Rich"])


SEATS = (
    "participant,round,group,seat,gave,payoff,to1,to2,to3\n"
    "x,1,1,2,9,7,4,0,1\ny,1,1,1,0,8,,0,0\nz,1,1,3,5,9,2,0,0\nv,1,2,1,1,1,0,3,\nw,1,2,2,1,1,0,0,\n"
)


def test_a_column_of_points_for_each_seat(file):
    log = import_log(file(SEATS), decision="punish", columns={"action": "to{partner}"}).log
    points = log.set_index(["participant", "partner"]).action
    assert len(points) == 8
    assert points[points > 0].to_dict() == {
        ("x", "y"): 4,
        ("x", "z"): 1,
        ("z", "y"): 2,
        ("v", "w"): 3,
    }
    both = import_log(file(SEATS), columns={"contribute": "gave", "punish": "to{partner}"}).log
    assert both.groupby("decision")[["action", "payoff"]].sum().to_numpy().tolist() == [
        [16, 26],
        [10, 0],
    ]
    assert list(
        Replay(both, "contribute", "public-goods:r=1.6,endowment=9,punishment=1").outcome.received
    ) == [
        0,
        3,
        0,
        6,
        1,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x,1,1,2,9,7,4,0", "x,1,1,2,9,7,4,5", "row 2, column 'to2'.*own seat"),
        ("to3", "other", "row 4.*no column of moves is for seat '3'"),
        ("z,1,1,3", "z,1,1,2", "two of one group have the seat '2'"),
        ("seat", "chair", "--column seat=NAME"),
    ],
)
def test_seats_that_do_not_fit_are_refused(file, old, new, message):
    with pytest.raises(InputError, match=message):
        import_log(
            file(SEATS.replace(old, new)), decision="punish", columns={"action": "to{partner}"}
        )


def test_a_table_of_sessions_gives_their_settings(file, write):
    sessions = write("games.csv", "game,r\n2,1.6\n1,3\n")
    path = file("game,participant,round,action\n1,a,1,C\n2,a,1,D\n")
    assert list(import_log(path, columns={"session": "game"}, sessions=sessions).log.r) == [3, 1.6]
