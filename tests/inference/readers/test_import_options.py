import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import import_log
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")

NAMES = {"participant": "who", "round": "trial", "action": "choice"}
KEPT = "who,trial,choice,kept\na,1,0,0.5\na,2,1,0.9\na,3,0,0.65\n"
OFFERS = NAMES | {"offer": "kept"}


def choices(*values):
    return "who,trial,choice\n" + "".join(f"a,{at},{it}\n" for at, it in enumerate(values, 1))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (("C", "d", " Defect", "COOPERATE"), {}, [1, 0, 0, 1]),
        (("Accept", "reject", "n/a"), {}, [1, 0, np.nan]),
        ((0, 1, "1.0"), {"yes": 0}, [1, 0, 0]),
        ((1, 2, -99), {"no": 1, "missing": -99}, [0, 1, np.nan]),
        (("all", "None", "half"), {"yes": ["all", "half"], "no": "none"}, [1, 0, 1]),
        ((0, 9.5, 10, 20), {"yes": "10.."}, [0, 0, 1, 1]),
        ((0, 10, 20), {"yes": ">10"}, [0, 0, 1]),
        ((1, 2, 3, 4), {"yes": "1..2"}, [1, 1, 0, 0]),
    ],
)
def test_which_values_mean_yes(load, values, options, expected):
    log = load(choices(*values), columns=NAMES, **options).log
    np.testing.assert_array_equal(log.action, expected)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ((0, 1), {}, "row 2, column 'choice'.*--yes VALUE"),
        (("yes", "no"), {}, "--yes VALUE"),
        (("A", "B"), {}, "--yes VALUE"),
        (("C", "D", "timeout"), {}, "row 4.*'timeout'"),
        ((0, 5, 20), {}, "give the cut"),
        ((0, 5, 20), {"yes": 20}, "neither yes nor no"),
        ((1, 2, 2, -99), {"yes": 1}, "row 5.*'-99' is neither"),
        (("x", "y"), {"yes": "z"}, "neither yes nor no"),
        ((0, 5, 20), {"yes": "10..", "no": "..2"}, "'5' is neither"),
        (("accept", "reject"), {"yes": "reject"}, "reverses the word"),
        (("accept", "defect"), {}, "several decisions"),
    ],
)
def test_doubtful_values_are_asked_about(load, values, options, message):
    with pytest.raises(InputError, match=message):
        load(choices(*values), columns=NAMES, **options)


def test_a_cut_keeps_the_graded_values_and_applies_to_the_partner(load):
    text = "who,trial,choice,their\na,1,3,12\na,2,15,1\n"
    log = load(text, columns=NAMES | {"others": "their"}, yes="10..").log
    assert log[["action", "others", "graded_action"]].to_numpy().tolist() == [[0, 1, 3], [1, 0, 15]]


def test_a_partners_numbers_are_not_assumed_beside_words(load):
    text, columns = "who,trial,choice,cheated\na,1,C,1\na,2,D,0\n", NAMES | {"others": "cheated"}
    with pytest.raises(InputError, match="column 'cheated'"):
        load(text, columns=columns)
    assert list(load(text, columns=columns, yes=["c", 0], no=["d", 1]).log.others) == [0, 1]


def test_a_missing_code_can_be_for_one_column(load):
    text = "who,trial,choice,age\na,1,1,0\na,2,2,0\na,3,0,0\n"
    imported = load(text, columns=NAMES, yes=1, missing="choice=0")
    assert list(imported.log.age) == [0, 0, 0]
    assert "2 decisions and 1 missed trial." in str(imported)


def test_the_proposers_fraction_becomes_the_responders_amount(load):
    log = load(KEPT, columns=OFFERS, yes=0, amounts="proposer", fraction=True, pie=20).log
    assert log[["action", "offer", "pie"]].to_numpy().tolist() == [
        [1, 10, 20],
        [0, 2, 20],
        [1, 7, 20],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Whose amount is 'kept'"),
        ({"amounts": "proposer"}, "What pie"),
        ({"amounts": "proposer", "pie": 20}, "add --fraction"),
        ({"amounts": "responder", "pie": 20}, "add --fraction"),
        ({"amounts": "proposer", "pie": 0.8}, "row 3, column 'kept': 0.9 is not within the pie"),
        ({"amounts": "responder", "pie": 1, "game": "ultimatum:pie=10"}, "contradicts"),
        ({"pies": 20}, "Did you mean 'pie'"),
        ({"pie": -1}, "greater than 0"),
    ],
)
def test_doubtful_amounts_are_asked_about(load, options, message):
    with pytest.raises(InputError, match=message):
        load(KEPT, columns=OFFERS, yes=0, **options)


@pytest.mark.parametrize(("yes", "whose"), [(1, "proposer"), (0, "responder")])
def test_a_reversed_reading_is_refused(load, yes, whose):
    options = {"columns": OFFERS, "yes": yes, "amounts": whose, "fraction": True}
    with pytest.raises(InputError, match="Acceptance falls as the offer rises"):
        load(KEPT, **options)
    assert len(load(KEPT, confirm="acceptance", **options).log) == 3


def test_named_offers_stay_amounts(load):
    log = load(choices(2, 5), columns=NAMES, decision="offer", amounts="proposer", pie=10).log
    assert (list(log.action), set(log.decision)) == ([8, 5], {"offer"})


def test_payoffs_are_checked_against_the_game(load):
    text = "participant,round,group,action,payoff\na,1,1,C,0\nb,1,1,D,5\n"
    assert load(text, game="dilemma:R=3,S=0,T=5,P=1").notes == []
    assert "lacks R, S, P" in load(text, game="dilemma:T=4").notes[0]
    with pytest.raises(InputError, match="1 of 2 recorded payoffs.*row 3, column 'payoff'"):
        load(text, game="dilemma:R=3,S=0,T=4,P=1")


def test_columns_are_joined_extracted_and_set_aside(load):
    text = "arm,pair,seat,trial,choice,group\nR32,1,1,1,c,ill\nR32,1,2,1,d,well\nR48,1,1,1,c,ill\n"
    columns = {"session": "arm", "participant": "pair+seat", "group": "pair", "R": r"arm~R(\d+)"}
    log = load(text, columns=NAMES | columns).log
    assert list(log.participant) == ["1-1", "1-2", "1-1"]
    assert (list(log.R), list(log.original_group)) == ([32, 32, 48], ["ill", "well", "ill"])


def test_a_column_called_decision_is_not_mistaken(load):
    text = "participant,round,decision\na,1,C\n"
    assert list(load(text, columns={"action": "decision"}).log.action) == [1]
    with pytest.raises(InputError, match="is a choice"):
        load("participant,round,decision,action\na,1,C,1\n")


def test_ids_that_restart_in_each_file_are_not_merged(write):
    head = "participant,round,partner,action\n"
    files = [
        write("x.csv", head + "1,1,2,C\n2,1,1,C\n"),
        write("y.csv", head + "1,1,3,D\n3,1,1,D\n"),
    ]
    with pytest.raises(InputError, match=r"y.csv, row 2.*session=@file"):
        import_log(files)
    assert list(import_log(files, columns={"session": "@file"}).log.session) == list("xxyy")
    assert set(import_log(files, constants={"session": 1}).network()["1"]) == {"2", "3"}


def test_groups_that_restart_are_not_merged(write, load):
    head = "participant,round,group,action"
    files = [write("x.csv", f"{head}\na,1,1,C\nb,1,1,C\n"), write("y.csv", f"{head}\nc,1,1,D\n")]
    with pytest.raises(InputError, match="group '1' is in an earlier file"):
        import_log(files)
    with pytest.raises(InputError, match="session=treatment"):
        load(f"{head},treatment\na,1,1,C,x\nb,1,1,C,x\nc,1,1,D,y\nd,1,1,D,y\n")


def test_words_that_differ_only_in_case_are_one_level(load):
    rows = ["1,ill,Aa,1", "2,Ill,aa,2", "3,ill,aa,3", "4,well,AA,?"]
    imported = load(
        "participant,action,round,state,gene,age\n" + "".join(f"a,C,{row}\n" for row in rows)
    )
    assert (imported.log.state.nunique(), imported.log.gene.nunique()) == (2, 3)
    assert "'age' is text" in str(imported)


def test_a_misspelt_column_of_the_log_does_not_become_a_covariate(load):
    with pytest.raises(InputError, match="Did you mean 'session'"):
        load("who,trial,choice,day\na,1,C,1\n", columns=NAMES | {"sesion": "day"})


def test_amounts_in_action_are_kept(load):
    log = load("participant,round,action\na,1,0\na,2,10\na,3,20\n").log
    assert list(log.action) == [0, 10, 20]


def test_sheets_that_differ_are_asked_about(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"who": ["a"], "age": 20}).to_excel(book, sheet_name="People")
        pd.DataFrame({"who": ["a"], "trial": 1, "choice": "C"}).to_excel(book, sheet_name="Data")
        pd.DataFrame({"remark": ["pilot"]}).to_excel(book, sheet_name="Notes")
    with pytest.raises(InputError, match="People, Data. Choose with --sheet"):
        import_log(tmp_path / "a.xlsx", columns=NAMES)
    assert len(import_log(tmp_path / "a.xlsx", columns=NAMES, sheets="data").log) == 1


def test_encoding_and_decimal_mark_can_be_given(tmp_path):
    text = "participant;round;action;payoff\nZoë;1;C;1.250\n"
    (tmp_path / "a.csv").write_text(text, encoding="cp1252")
    for mark, payoff in ((",", 1250), (".", 1.25)):
        log = import_log(tmp_path / "a.csv", encoding="cp1252", decimal=mark).log
        assert (log.participant[0], log.payoff[0]) == ("Zoë", payoff)


def test_side_files_add_scores_and_partners(write, load):
    text = "who,trial,choice\n01,1,C\n02,1,D\n03,1,C\n"
    scores = write("people.tsv", "participant_id\tage\tgroup\nsub-02\t31\till\nsub-01\tn/a\twell\n")
    path = write("path.txt", "01 02\n02 03\n")
    log = load(text, columns=NAMES, participants=scores, network=path).log
    assert list(log.partner) == ["02", "01|03", "02"]
    np.testing.assert_array_equal(log.age, [np.nan, 31, np.nan])
    assert list(log.participant_group[:2]) == ["well", "ill"]
    with pytest.raises(InputError, match="'01' is not in"):
        load(text, columns=NAMES, network=write("other.txt", "1 2\n2 3\n"))
    with pytest.raises(InputError, match="row 3.*two rows"):
        load(text, columns=NAMES, participants=write("twice.csv", "who,age\n01,1\n01,2\n"))


def test_scores_need_the_session_where_ids_restart(write, load):
    text = "session,participant,round,action\nx,1,1,C\ny,1,1,D\n"
    with pytest.raises(InputError, match="several sessions"):
        load(text, participants=write("a.csv", "participant,age\n1,20\n"))
    scores = write("b.csv", "session,participant,age\ny,1,20\nx,1,30\n")
    assert list(load(text, participants=scores).log.age) == [30, 20]


def test_saved_options_repeat_the_reading(tmp_path, write, load):
    scores = write("side/people.csv", "who,age\na,20\n")
    first = load(
        KEPT, columns=OFFERS, yes=0, amounts="proposer", fraction=True, participants=scores
    )
    first.options.save(tmp_path / "saved" / "how.toml")
    assert_frame_equal(load(KEPT, options=tmp_path / "saved" / "how.toml").log, first.log)
    assert list(load(KEPT, options=tmp_path / "saved" / "how.toml", pie=10).log.offer) == [
        5,
        1,
        3.5,
    ]
