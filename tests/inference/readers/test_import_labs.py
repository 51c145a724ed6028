"""oTree and z-Tree, as they write real studies. Every file here is invented."""

import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import import_log, log_likelihood
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")

ACTION = {"action": "cooperate"}


def otree(people, rounds=2, extra="", payoff=lambda person, number: 1):
    """`people` has each one's code, session, group, moves, and bot, visited and demo flags."""
    head = (
        "participant.code,session.code,group.id_in_subsession,player.cooperate,participant._is_bot,"
        f"participant.visited,session.is_demo,subsession.round_number,player.payoff{extra}\n"
    )
    return head + "".join(
        f"{code},{session},{group},{moves[at].strip()},{flags},{at + 1},{payoff(code, at + 1)}"
        + "".join(f",{it[at]}" for it in more)
        + "\n"
        for at in range(rounds)
        for code, session, group, moves, flags, *more in people
    )


REAL = [("ab", "s", 1, "1011", "0,1,0"), ("cd", "s", 1, "1101", "0,1,0")]
OTHERS = [
    ("ef", "demo", 1, "00", "False,True,True"),
    ("gh", "test", 1, "00", "1,1,0"),
    ("ij", "s", 2, "00", "0,0,0"),
    ("kl", "s", 2, "  ", "0,1,0"),
]


def test_bots_demos_and_no_shows_are_left_out_and_listed(load):
    imported = load(otree(REAL + OTHERS), columns=ACTION)
    assert imported.log.equals(load(otree(REAL), columns=ACTION).log.astype(imported.log.dtypes))
    rows = imported.left_out.groupby(imported.left_out.reason.str.split().str[-3]).row.agg(sorted)
    assert rows.to_dict() == {"demos": [4, 10], "bots": [5, 11], "absent": [6, 7, 12, 13]}


@pytest.mark.parametrize(
    ("kind", "kept"), [("demos", {"ef"}), ("bots", {"gh"}), ("absent", {"ij", "kl"})]
)
def test_each_kind_can_be_kept(load, kind, kept):
    log = load(otree(REAL + OTHERS), columns=ACTION | {"group": ""}, include=kind).log
    assert set(log.participant) == {"ab", "cd", *kept}


def test_a_file_of_demos_alone_says_how_to_keep_them(load):
    with pytest.raises(InputError, match="no decisions.*--include demos"):
        load(otree(OTHERS[:1]), columns=ACTION)


def test_the_wide_export_loses_its_bots_too(load):
    text = "participant.code,participant._is_bot,pd.1.player.cooperate,pd.2.player.cooperate\n"
    imported = load(text + "ab,0,1,0\ncd,1,0,0\nef,0,,\n", columns=ACTION)
    assert (list(imported.log.participant), list(imported.left_out.row)) == (["ab", "ab"], [3, 4])


def tit_for_tat(log):
    return list(log_likelihood(log, "tft").query("participant == 'ab'").p)


def test_someone_who_played_a_bot_keeps_its_moves(load):
    log = load(otree([REAL[0], ("cd", "s", 1, "0101", "1,1,0")], 4), columns=ACTION).log
    assert set(log.participant) == {"ab"}
    assert tit_for_tat(log.drop(columns="payoff")) == [1, 0, 1, 0]


def test_a_payoff_that_was_never_set_is_unknown(load):
    text = otree(REAL, payoff=lambda *_: "0.0")
    assert "payoff" not in load(text, columns=ACTION).log
    assert set(load(text, columns=ACTION | {"payoff": "payoff"}).log.payoff) == {0}
    payment = otree(REAL, 4, payoff=lambda _, number: 9 * (number == 4))
    assert "payoff" not in load(payment, columns=ACTION).log
    two = [*REAL, ("ef", "t", 1, "11", "0,1,0"), ("gh", "t", 1, "11", "0,1,0")]
    log = load(otree(two, payoff=lambda code, _: int(code < "e")), columns=ACTION).log
    assert log.groupby("session").payoff.count().to_dict() == {"s": 4, "t": 0}


@pytest.mark.parametrize("flags", ["0010", ["False", "False", "True", "False"]])
def test_a_timeout_is_missed_though_the_partner_saw_its_default(load, flags):
    text = otree([(*REAL[0], [flags[0]] * 4), (*REAL[1], flags)], 4, ",player.timeout_happened")
    log = load(text, columns=ACTION).log
    assert_array_equal(log.action[log.participant == "cd"], [1, 1, np.nan, 1])
    assert tit_for_tat(log.drop(columns="payoff")) == [1, 1, 1, 0]


def test_a_flag_that_may_not_mark_this_move_is_asked_about(load):
    people = [(*REAL[0], "0000", "0010"), (*REAL[1], "0010", "0000")]
    text = otree(people, 4, ",player.quiz_timeout,player.partner_timed_out")
    with pytest.raises(InputError, match="--missed-where quiz_timeout=1.*--confirm moves"):
        load(text, columns=ACTION)
    assert load(text, columns=ACTION, confirm="moves").log.action.count() == 8
    assert load(text, columns=ACTION, missed_where={"quiz_timeout": 1}).log.action.count() == 7


def test_a_missed_trial_may_hold_a_code_that_is_no_move(load):
    text = "participant,round,action,rt\na,1,1,0.5\na,2,2,1\na,3,0,3.5\n"
    log = load(text, yes=2, missed_where={"rt": ">3"}).log
    assert_array_equal(log.action, [0, 1, np.nan])


def clock(log):
    return log.query("participant == 'ab'")[["match", "round"]].to_numpy().tolist()


@pytest.mark.parametrize("name", ["subsession.supergame", "subsession.sg", "player.cycle_no"])
def test_supergames_are_matches(load, name):
    text = otree([(*person, "1112") for person in REAL], 4, f",{name}")
    log = load(text, columns=ACTION).log
    assert clock(log) == [[1, 1], [1, 2], [1, 3], [2, 1]]
    assert tit_for_tat(log.drop(columns="payoff")) == [1, 1, 1, 1]
    assert clock(load(text, columns=ACTION, constants={"match": 1}).log)[-1] == [1, 4]


def test_a_counter_of_another_name_is_asked_about(load):
    text = otree([(*person, "1122") for person in REAL], 4, ",subsession.phase")
    with pytest.raises(InputError, match="match=subsession.phase.*--set match=1"):
        load(text, columns=ACTION)
    log = load(text, columns=ACTION | {"match": "subsession.phase"}).log
    assert clock(log) == [[1, 1], [1, 2], [2, 1], [2, 2]]


def test_rounds_that_a_group_never_played_are_no_missed_trials(load):
    moves = {"ab": "1 1  ", "cd": "110  ", "ef": "1111 ", "gh": "10   "}
    people = [(code, "s", 1 + (code > "d"), own, "0,1,0") for code, own in moves.items()]
    imported = load(otree(people, 5), columns=ACTION)
    assert imported.log.groupby("participant").size().tolist() == [3, 3, 4, 4]
    assert imported.log.action.isna().sum() == 3
    assert list(imported.left_out.row) == [14, 15, 18, 19, 20, 21]


QUIZ = ["1 subjects Period Subject Group Profit Answer", "1 subjects 1 1 1 0 4"]
SUBJECTS = [
    "2 subjects Period Subject Group Profit", "2 subjects 1 1 7 3", "2 subjects 1 2 7 5",
    "2 subjects 2 1 8 1", "2 subjects 2 2 8 2",
]  # fmt: skip
CONTRACTS = [
    "2 contracts Period Owner Give", "2 contracts 1 2 0", "2 contracts 1 1 1",
    "2 contracts 2 1 0", "2 contracts 2 2 0",
]  # fmt: skip


@pytest.fixture
def ztree(write):
    def read(lines, columns=(), **options):
        path = write("a.xls", "".join(f"240101_0900 {it} \n".replace(" ", "\t") for it in lines))
        return import_log(path, columns={"action": "Give", **dict(columns)}, yes=1, **options)

    return read


@pytest.mark.parametrize("keep", [{}, {"ztree_treatment": 2}])
def test_treatments_without_the_action_are_passed_over(ztree, keep):
    game = [f"{line} {it}" for line, it in zip(SUBJECTS, ["Give", 1, 0, 1, 1], strict=True)]
    survey = [it.replace("1", "3", 1) for it in QUIZ]
    imported = ztree(QUIZ + game + survey, keep=keep)
    assert list(imported.log.action) == [1, 0, 1, 1]
    assert list(imported.left_out.query("reason.str.contains('without Give')").row) == [2, 9]


def test_another_table_takes_groups_and_profits_from_subjects(ztree):
    log = ztree(QUIZ + SUBJECTS + CONTRACTS, {"participant": "Owner"}).log
    assert log[["participant", "round", "group", "action", "payoff"]].to_numpy().tolist() == [
        ["2", 1, "7", 0, 5], ["1", 1, "7", 1, 3], ["1", 2, "8", 0, 1], ["2", 2, "8", 0, 2],
    ]  # fmt: skip


def test_of_two_tables_with_the_action_one_is_asked_for(ztree):
    lines = SUBJECTS + CONTRACTS + [it.replace("contracts", "drafts") for it in CONTRACTS[:3]]
    with pytest.raises(InputError, match="contracts and drafts. Choose with --table"):
        ztree(lines, {"participant": "Owner"})
    assert len(ztree(lines, {"participant": "Owner"}, table="drafts").log) == 2


def test_a_profit_that_was_never_set_is_unknown(ztree):
    log = ztree(["1 subjects Period Subject Profit Give", "1 subjects 1 1 0 1"]).log
    assert "payoff" not in log


@pytest.mark.parametrize("option", [{"table": "x"}, {"include": "bots"}, {"order": "pre"}])
def test_an_option_of_another_layout_is_refused(load, option):
    with pytest.raises(InputError, match=f"Leave --{next(iter(option))} out"):
        load("participant,round,action\na,1,1\n", **option)
