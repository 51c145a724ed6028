"""Tables in other shapes than a row per decision. Every file here is invented."""

import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import import_log
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")

PAIRS = "round,id_a,id_b,move_a,move_b,pay_a,pay_b\n1,x,y,C,D,0,5\n2,y,x,D,D,1,1\n3,x,y,C,C,3,3\n"
SIDES = {"participant": "id_a", "partner": "id_b", "action": "move_a", "others": "move_b"}


def test_a_row_per_pair_gives_both_peoples_decisions(load):
    with pytest.raises(InputError, match="--row-per pair.*--row-per person"):
        load(PAIRS, columns=SIDES)
    assert len(load(PAIRS, columns=SIDES, row_per="person").log) == 3
    columns = SIDES | {"round": "@order", "payoff": "pay_a", "partner_payoff": "pay_b"}
    log = load(PAIRS, columns=columns, row_per="pair").log.sort_values(["participant", "round"])
    assert list(log.partner) == list("yyyxxx")
    assert_array_equal(log[["action", "payoff"]].T, [[1, 0, 1, 0, 0, 1], [0, 1, 3, 5, 1, 3]])


def test_the_first_persons_payoff_is_not_given_to_the_second(load):
    log = load(PAIRS, columns=SIDES | {"payoff": "pay_a"}, row_per="pair").log
    assert_array_equal(log.payoff, [0, 1, 3, *[np.nan] * 3])


def test_partners_without_rows_are_doubted_unless_they_seem_to_be_programs(load):
    text = "participant,round,action,them,theirs\na,1,C,{},D\nb,1,C,{},C\n"
    columns = {"partner": "them", "others": "theirs"}
    assert len(load(text.format("tft", "tft"), columns=columns).log) == 2
    with pytest.raises(InputError, match="--row-per pair"):
        load(text.format("c", "d"), columns=columns)


def test_a_column_per_round(load):
    text = (
        "id,age,Said 10,Said 9,got_9,got_10\na,20,accept,reject,1,5\nb,30,,accept,4,2\nc,40,,,,\n"
    )
    with pytest.raises(InputError, match=r"one column per round.*\{round\}"):
        load(text, columns={"participant": "id"})
    columns = {"participant": "id", "action": "said_{round}", "offer": "got_{round}"}
    imported = load(text, columns=columns, pie=10, amounts="responder")
    assert_array_equal(
        imported.log[["age", "round", "offer", "action"]],
        [[20, 9, 1, 0], [30, 9, 4, 1], [20, 10, 5, 1], [30, 10, 2, np.nan]],
    )
    assert list(imported.left_out.row) == [4]


def test_columns_may_count_matches_too(load):
    columns = {"action": "g{match}r{round}", "R": "R{match}"}
    log = load("participant,g1r1,g1r2,g2r1,R1,R2\na,C,D,C,32,48\n", columns=columns).log
    expected = [[1, 1, 1, 32], [1, 2, 0, 32], [2, 1, 1, 48]]
    assert_array_equal(log[["match", "round", "action", "R"]], expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"action": "x{round}"}, "No column of .* is like"),
        ({"action": "r1", "others": "r{round}"}, "the action has {round} too"),
        ({"action": "r{round}", "round": "r1"}, "gives the round already"),
    ],
)
def test_a_pattern_that_cannot_hold_is_refused(load, columns, message):
    with pytest.raises(InputError, match=message):
        load("participant,r1,r2\na,C,D\n", columns=columns)


IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{it}""}}"' for it in range(5)) + "\n"


@pytest.mark.parametrize("third_row", [IMPORT_IDS, ""])
def test_qualtrics_headers_and_previews_are_no_responses(load, third_row):
    text = (
        'Status,ResponseId,Q1,Q2,Q3\nResponse Type,Response ID,Consent,"First,\nround",Second\n'
        f"{third_row}Survey Preview,R_0,I agree,D,D\n"
        "IP Address,R_1,I agree,C,D\nIP Address,R_2,I agree,C,C\n"
    )
    with pytest.raises(InputError, match="Are Q2, Q3 one column per round"):
        load(text, columns={"round": "@order", "action": "Q2"})
    columns = {"round": "@order", "action": "Q{round:2..3}"}
    log = load(text, columns=columns).log
    assert list(log.participant) == ["R_1", "R_2"] * 2
    assert_array_equal(log[["round", "action"]].T, [[1, 1, 2, 2], [1, 1, 0, 1]])
    assert len(load(text, columns=columns, include="demos").log) == 6


def test_a_cell_may_hold_lines_of_text(load):
    page = '<p>Hello</p>\n<p style=\'font: a, b, c\'>Read, think, ""choose"".</p>' + "." * 200_000
    log = load(f'participant,stimulus,round,action\na,"{page}",1,C\na,x,2,D\n').log
    assert (list(log.action), log.stimulus[0]) == ([1, 0], page.replace('""', '"'))


@pytest.mark.parametrize("notes", [('"x', "y", "z"), ('"x', "y", 'z"'), ('"x', "y", '"z')])
def test_a_stray_quote_still_cannot_swallow_rows(load, notes):
    with pytest.raises(InputError, match="row 2: a quote opens"):
        load("participant,round,action,note\na,1,C,{}\na,2,C,{}\na,3,C,{}\n".format(*notes))


def test_two_columns_of_one_name_are_told_apart_by_number(load):
    text = "Who,round,who,action,note,note\n11,1,a,C,p,q\n12,2,a,D,r,s\n"
    with pytest.raises(InputError, match="two columns called 'WHO'.*Who and who"):
        load(text, columns={"participant": "WHO"})
    assert list(load(text, columns={"participant": "Who"}).log.participant) == ["11", "12"]
    assert list(load(text, columns={"participant": "who"}).log.Who) == [11, 12]
    log = load(text, columns={"participant": "who#2"}).log
    assert (set(log.participant), list(log["note#2"])) == ({"a"}, ["q", "s"])
    with pytest.raises(InputError, match="--column 'payoff=payoff#2'"):
        load("participant,round,action,payoff,payoff\na,1,C,1,2\n")


def test_hbayesdm_ignores_case_and_underscores(load):
    log = load("Subj_ID\tOFFER\taccept_\n1\t3\t0\n1\t9\t1\n", pie=20, yes=1).log
    assert_array_equal(log[["round", "offer", "action"]], [[1, 3, 0], [2, 9, 1]])


def test_hbayesdm_trials_may_start_again_but_not_be_doubled(load):
    def rounds(*trials):
        rows = "".join(f"1 {it} 9 1\n" for it in trials)
        return list(load(f"subjID trial offer accept\n{rows}Total 9 45 5\n", pie=20).log["round"])

    assert rounds(1, 2, 3, 1, 2) == [1, 2, 3, 4, 5]
    assert rounds(3, 4, 1, 2) == [3, 4, 1, 2]
    with pytest.raises(InputError, match="decided in round 2 already"):
        rounds(1, 2, 2, 3, 4)


@pytest.mark.parametrize("cell", ["1 250,5", "1\u202f250,5", "1'250,5", "1.250,5"])
def test_thousands_may_be_set_apart(load, cell):
    log = load(f"participant;round;action;rt\na;1;1;0,5\na;2;1;{cell}\n").log
    assert list(log.rt) == [0.5, 1250.5]


def test_a_log_may_go_by_the_ids_or_the_names_of_an_igraph_file(load, write):
    nodes = "".join(f'node [ id {at} name "{it}" ]\n' for at, it in enumerate("cab"))
    edges = "edge [ source 0 target 1 ] edge [ source 1 target 2 ]"
    graph = write("a.gml", f'Creator "igraph version 1.0.0"\ngraph [ {nodes} {edges} ]')
    for ids, partners in (("abc", ["b|c", "a", "a"]), ("012", ["1", "0|2", "1"])):
        text = "participant,round,action\n" + "".join(f"{it},1,C\n" for it in ids)
        assert list(load(text, network=graph).log.partner) == partners


def test_a_folder_of_tables_is_read_without_the_analysis_saved_in_it(write, tmp_path):
    write("log.csv", "participant,round,action\na,1,C\n")
    write("model.rds", "not a table")
    assert len(import_log(tmp_path).log) == 1


def test_the_files_of_people_who_quit_are_listed_and_left_out(write, tmp_path):
    head = "kind,round,move\n"
    write("done.csv", head + "hello,,\nchoice,1,C\nchoice,2,D\n")
    write("half.csv", head + "hello,,\nchoice,1,D\n")
    for name, text in {"a": "kind\nhello\n", "b": head + "hello,,\n", "c": head, "d": ""}.items():
        write(f"{name}.csv", text)
    options = {"columns": {"participant": "@file", "action": "move"}, "keep": {"kind": "choice"}}
    imported = import_log(tmp_path, **options)
    assert imported.log.groupby("participant").size().to_dict() == {"done": 2, "half": 1}
    quit = imported.left_out[imported.left_out.reason.str.contains("quit")]
    assert [file[-5] for file in quit.file] == list("abcd")
    write("e.csv", "kind,round,mvoe\nchoice,1,C\n")
    with pytest.raises(InputError, match="'move' in .*e.csv"):
        import_log(tmp_path, **options)


def test_a_wide_table_keeps_its_size_and_names_a_bad_cell(load):
    rounds = range(1, 41)
    head = "id,score_1," + ",".join(f"move_{at},time_{at}" for at in rounds)
    row = ",".join(f"C,{at / 2}" for at in rounds)
    text = f"{head}\na,7,{row}\nb,8,{row}\nMean,7.5,{row.replace('C', '1')}\n"
    columns = {"participant": "id", "action": "move_{round}"}
    log = load(text, columns=columns).log
    assert list(log)[-2:] == ["score_1", "time_round"] and len(log) == 80
    assert_array_equal(log.time_round, log["round"] / 2)
    with pytest.raises(InputError, match="row 2, column 'move_7'"):
        load(text.replace("C,3.5", "X,3.5", 1), columns=columns)


def test_very_many_columns_draw_no_warning_from_pandas(load, recwarn):
    names = ",".join(f"v{at}" for at in range(110))
    text = f"participant,round,Contribution,Endowment,{names}\na,1,5,20{',1' * 110}\n"
    assert load(text, columns={"action": "Contribution"}).log.shape == (1, 117)
    assert not recwarn.list
