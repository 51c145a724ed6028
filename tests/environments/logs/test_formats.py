"""Stata, SPSS and R: a label decorates a number."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.inference import import_log
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.io import savemat

pyreadstat, rdata = map(pytest.importorskip, ("pyreadstat", "rdata"))


def in_r(values, **attributes):
    """A vector, a list or a factor's codes, in R's ASCII serialisation."""
    if isinstance(values[0], str):
        kind, cells = 16, [f"262153\n{len(value)}\n{value}" for value in values]
    elif isinstance(values[0], bytes):
        kind, cells = 19, [value.decode() for value in values]
    else:
        kind = 13 if "levels" in attributes or attributes.pop("whole", False) else 14
        cells = ["NA" if pd.isna(value) else repr(value) for value in values]
    pairs = [
        f"1026\n1\n262153\n{len(name)}\n{name}\n{value.decode()}"
        for name, value in attributes.items()
    ]
    flags = kind + 512 * bool(pairs) + 256 * ("class" in attributes)
    return "\n".join(map(str, [flags, len(cells), *cells, *pairs, *[254] * bool(pairs)])).encode()


def write_r(path, frame, labels=(), **columns):
    for name, named in dict(labels).items():
        attributes = {"labels": in_r(list(named), names=in_r(list(named.values())))}
        attributes["class"] = in_r(["haven_labelled", "vctrs_vctr", "double"])
        columns[name] = in_r(frame[name].tolist(), **attributes)
    columns = {name: in_r(frame[name].tolist()) for name in frame} | columns
    rows = in_r([None, -len(frame)], whole=True)
    attributes = {"names": in_r(list(columns)), "class": in_r(["data.frame"]), "row.names": rows}
    path.write_bytes(b"A\n2\n262400\n131840\n" + in_r(list(columns.values()), **attributes) + b"\n")


WRITERS = {
    ".dta": lambda path, frame, labels: frame.to_stata(
        path, write_index=False, value_labels=labels
    ),
    ".sav": lambda path, frame, labels: pyreadstat.write_sav(
        frame, path, variable_value_labels=labels
    ),
    ".rds": write_r,
}


@pytest.fixture(params=WRITERS)
def labelled(request, tmp_path):
    def write(labels, **columns):
        frame = pd.DataFrame({"participant": "a", "round": [1, 2, 3], **columns})
        WRITERS[request.param](path := tmp_path / f"a{request.param}", frame, labels)
        return path

    return write


def test_one_table_gives_one_log_in_every_format(tmp_path):
    numbers = pd.DataFrame(
        {
            "participant": ["007", "007", "NA", "NA"],
            "session": 20240101001.0,
            "round": [1, 2, 1, 2],
            "action": [0, 1, np.nan, 0],
            "others": [1, 1, 0, 0],
            "arm": [1, 1, 2, 2],
            "trust": [1, 4, 7, 7],
            "rt": [0.1, 1.234, np.nan, 7.1],
        }
    )
    moves = {0: "cooperate", 1: "defect"}
    labels = {"action": moves, "arm": {1: "high", 2: "low"}, "trust": {1: "none", 7: "full"}}
    labels["round"] = {1: "first", 2: "last"}
    for suffix, write in WRITERS.items():
        write(tmp_path / f"a{suffix}", numbers, labels)
    words = numbers.assign(arm=numbers.arm.map(labels["arm"]).astype("category"))
    words = words.assign(action=numbers.action.map(moves), others=numbers.others.map(moves))
    words.to_csv(tmp_path / "a.csv", index=False)
    words.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    words.astype({"rt": "float32"}).set_index("participant").to_parquet(tmp_path / "a.parquet")
    expected = numbers.assign(session="20240101001", match=1, decision="cooperate")
    expected = expected.assign(action=1.0 - numbers.action, others=1.0 - numbers.others)
    expected["arm"] = ["high", "high", "low", "low"]
    for source in (*tmp_path.iterdir(), words.astype({"arm": "str"})):
        assert_frame_equal(import_log(source).log, expected, check_like=True, obj=str(source))
    for suffix in WRITERS:
        log = read_log(tmp_path / f"a{suffix}")
        assert_frame_equal(log, expected.drop(columns="decision"), check_like=True)


def test_amounts_stay_numbers_whatever_their_labels(labelled):
    labels = {"contribution": {0: "none", 10: "all"}, "endowment": {10: "poor", 30: "rich"}}
    path = labelled(labels, contribution=[0, 10, 0], endowment=[10, 10, 30])
    log = import_log(path, columns={"action": "contribution"}).log
    assert_array_equal(log[["action", "endowment"]].T, [[0, 10, 0], [10, 10, 30]])


def test_options_take_numbers_or_labels(labelled):
    labels = {
        "action": {0: "Share", 1: "Steal"},
        "age": {-9: "refused"},
        "arm": {1: "R32", 2: "R48"},
    }
    labels["half"] = {1: "low", 2: "low", 3: "high"}
    path = labelled(labels, action=[0, 1, 1], age=[20, -9, 30], arm=[1, 1, 2], half=[1, 2, 3])
    with pytest.raises(InputError, match="share, steal.*--yes"):
        import_log(path)
    for yes, missing, arm in (("Share", "refused", "R32"), (0, -9, 1)):
        log = import_log(path, yes=yes, missing=missing, keep={"arm": arm}).log
        assert_array_equal(log[["action", "age"]].T, [[1, 0], [20, np.nan]])
    imported = import_log(path, yes=0, columns={"R": r"arm~R(\d+)", "code": "arm#number"})
    assert_array_equal(imported.log[["R", "code", "half"]].T, [[32, 32, 48], [1, 1, 2], [1, 2, 3]])
    assert "-9 is 'refused'" in str(imported)


def test_a_label_cannot_be_contradicted(labelled):
    path = labelled({"action": {1: "defect"}}, action=[0, 1, 1])
    with pytest.raises(InputError, match="row 2.*labelled 'defect'.*--yes"):
        import_log(path)
    assert list(import_log(path, yes=0).log.action) == [1, 0, 0]


def test_each_rounds_column_has_its_own_labels(labelled):
    labels = {"q1": {1: "cooperate", 2: "defect"}, "q2": {1: "defect", 2: "cooperate"}}
    path = labelled(labels, participant=list("abc"), q1=[1, 2, 2], q2=[1, 2, 2])
    assert list(import_log(path, columns={"action": "q{round}"}).log.action) == [1, 0, 0, 0, 1, 1]


FRAME = pd.DataFrame({"participant": "a", "round": [1, 2, 3], "action": [1, 0, 1]})


def test_spss_codes_for_missing(tmp_path):
    pyreadstat.write_sav(
        FRAME.assign(age=[20, 99, 30]), tmp_path / "a.sav", missing_ranges={"age": [99]}
    )
    assert_array_equal(read_log(tmp_path / "a.sav").age, [20, np.nan, 30])


def test_r_factors_long_integers_and_codes_for_missing(tmp_path):
    ids = np.array([20240101001, 20240101002, 20240101003]).view(float).tolist()
    write_r(
        tmp_path / "a.rds",
        FRAME,
        participant=in_r(ids, **{"class": in_r(["integer64"])}),
        action=in_r([2, None, 1], levels=in_r(["C", "D"]), **{"class": in_r(["factor"])}),
        age=in_r([-99, 20, 999], na_values=in_r([-99]), na_range=in_r([900, 1000])),
        day=in_r([19723] * 3, **{"class": in_r(["Date"])}),
    )
    log = read_log(tmp_path / "a.rds")
    assert (log.participant[2], log.day[0]) == ("20240101003", "2024-01-01")
    assert_array_equal(log[["action", "age"]].T, [[0, np.nan, 1], [np.nan, 20, np.nan]])


def test_r_with_several_objects(tmp_path):
    frame = FRAME.astype({"participant": pd.StringDtype("python")})
    frame["action"] = pd.array([False, None, True], dtype="boolean")
    frame.columns = frame.columns.astype(object)
    rdata.write_rda(tmp_path / "a.RData", {"n": 3, "pilot": frame[:1], "main": frame})
    assert_array_equal(import_log(tmp_path / "a.RData", sheets="main").log.action, [0, np.nan, 1])
    rdata.write_rds(tmp_path / "b.rds", np.arange(3.0))
    with pytest.raises(InputError, match="holds no data frame"):
        read_log(tmp_path / "b.rds")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.sav", "an SPSS file"),
        ("a.rda", "an R file"),
        ("a.MAT", "a MATLAB file.*writetable"),
        ("a.edat3", "E-DataAid"),
        ("a.csv.gz", "Unpack it"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_for_its_format(tmp_path, name, message):
    savemat(tmp_path / name, {"offer": [3, 9]}, appendmat=False)
    with pytest.raises(InputError, match=message):
        import_log(tmp_path / name)
