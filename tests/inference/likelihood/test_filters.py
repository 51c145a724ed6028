import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import score
from mesa_reciprocity.inference.likelihood.filters import filter_columns
from mesa_reciprocity.inference.likelihood.preparing import select_rows

TABLE = pd.DataFrame(
    {
        "round": [1, 2, 3, 4, 5, 6],
        "session": ["1", "1", "3", "3", "10", "10"],
        "arm": pd.Categorical(["a&b", "bot", "bot", "c`", "robot", "c`"]),
        "response time": [0.2, np.nan, 1.5, 3.0, 0.4, -1.0],
        "offer": [10.0, 50.0, np.nan, 30.0, 20.0, 5.0],
        "late": [False, True, False, True, False, False],
        "log": [1, 0, 1, 0, 0, 1],
    },
    index=[7, 3, 9, 1, 0, 4],
)


@pytest.mark.parametrize(
    "query",
    [
        "round > 3",
        " session != '3' ",
        "round > 1 and arm == 'bot' or late",
        "round > 1 & arm == 'a&b' | ~late & offer < 25",
        "not (session == '1' and round > 1)",
        "1 < round <= 4",
        "session in ['1', '10']",
        "session not in ('1',)",
        "session in ('3')",
        "round == [1, 4]",
        "round != [1, -4]",
        "arm == 'c`'",
        "`response time` > 0.3 and `response time` < 2",
        "offer.notna()",
        "offer.isnull() | `response time`.isna()",
        "offer != offer",
        "round.isin([2, 3])",
        "offer.between(10, 30)",
        "round % 2 == 0",
        "round // 2 + 1 > offer / 10 - 2 ** -1",
        "abs(offer - 25) < 10",
        "(offer - 25).abs() < 10",
        "sqrt(offer) > floor(exp(1)) * 2",
        "late == True",
        "late",
        "arm.str.startswith('bo')",
        "session.str.endswith('0')",
        "arm.str.contains('bot|c')",
    ],
)
def test_a_filter_chooses_the_rows_that_pandas_does(query):
    expected = TABLE.eval(query, engine="python")
    assert select_rows(TABLE, query, "--where").tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("offer.to_csv('x')", "not allowed"),
        ("offer.to_csv('x').isna()", "not allowed"),
        ("offer.__class__ == 1", "not allowed"),
        ("session.str.repeat(9) == 'a'", "not allowed"),
        ("open('x', 'w')", "not allowed"),
        ("round in [it for it in offer]", "not allowed"),
        ("round[0] == 1", "not allowed"),
        ("offer is None", "not allowed"),
        ("f'{offer}' == session", "not allowed"),
        ("round > 1 << 99", "not allowed"),
        ("round > 9**9**9", "no finite number"),
        ("offer > 1/0", "no finite number"),
        ("session * 1000 == 'a'", "not a number"),
        ("session.str.contains('(1+)+$')", "plain text"),
        ("round.str.contains('1')", "column of text"),
        ("3 != session", "holds text"),
        ("session.isin([3])", "holds text"),
        ("round == '3'", "holds numbers"),
        ("round and late", "true or false"),
        ("round + 1", "true or false"),
        ("1 == 1", "true or false"),
        ("Round > 1", "Did you mean 'round'"),
        ("round = 3", "Cannot read"),
        ("round > @limit", "Cannot read"),
        ("", "Cannot read"),
        pytest.param("round > " + "1+" * 5000 + "1", "Cannot read", id="deep"),
    ],
)
def test_anything_else_is_refused(tmp_path, monkeypatch, query, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        select_rows(TABLE, query, "--where")
    assert not list(tmp_path.iterdir())


def test_the_columns_of_a_filter_are_listed():
    query = "abs(`response time`) > log(log) and arm.str.contains('round') & offer.notna()"
    assert filter_columns(query) == ["arm", "log", "offer", "response time"]
    assert filter_columns(None) == filter_columns(TABLE.late) == []


def test_a_mask_follows_its_index_or_is_refused():
    assert select_rows(TABLE, TABLE.late.sort_index(), "where").tolist() == TABLE.late.tolist()
    for mask in (TABLE.late.reset_index(drop=True), TABLE.late[:5], TABLE.late.set_axis([0] * 6)):
        with pytest.raises(InputError, match="index"):
            select_rows(TABLE, mask, "where")


@pytest.mark.parametrize("option", ["where", "score_where"])
def test_a_mask_on_a_shuffled_log_means_the_rows_that_it_was_made_from(option):
    rows = [(p, q, r, int(r < 3)) for p, q in ("ab", "ba") for r in range(1, 6)]
    log = pd.DataFrame(rows, columns=["participant", "partner", "round", "action"])
    log = log.assign(session="1").sample(frac=1, random_state=0)
    early = log["round"] < 4
    for mask in (early, early.sort_index(), early.to_numpy()):
        scores = score(log, "allc", **{option: mask}).scores
        assert scores[["correct", "decisions"]].to_numpy().tolist() == [[2, 3]] * 2
