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
