import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import log_network, read_log, tidy_log, write_log
from mesa_reciprocity.environments.logs import tables, validation
from pandas.testing import assert_frame_equal

CLEAN = """\
participant,round,partner,action,payoff,rt
007,1,NA,C,0.5,1.25
NA,1,007,D,1250.5,0.731
Zoë,1,Bob,C,3,1.234
Bob,1,Zoë,,,
"""
EXPECTED = pd.DataFrame(
    {
        "session": "1",
        "participant": ["007", "NA", "Zoë", "Bob"],
        "match": 1,
        "round": 1,
        "partner": ["NA", "007", "Bob", "Zoë"],
        "action": [1, 0, 1, np.nan],
        "payoff": [0.5, 1250.5, 3, np.nan],
        "rt": [1.25, 0.731, 1.234, np.nan],
    }
)
SAVED = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "case": CLEAN.replace("action", "ACTION").replace(",C,", ",Cooperate,").replace(",D,", ",d,"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",C,", ', "C",'),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("rt,", "rt"),
    "title": "Pilot, March; lab 2\n\n" + CLEAN,
    "totals": CLEAN + "Total,4,,2,1254,\n",
    "remark": CLEAN + "n=4\n",
    "split accents": CLEAN.replace("ë", "e\u0308", 1),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(tmp_path / "log.csv")

    return read


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(read, way):
    assert_frame_equal(read(SAVED[way]), EXPECTED)


HEAD = "participant,round,action"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEAD}\n\na,1,1\na,1,0\n", r"log.csv, row 4, column 'round'.*already, at .*row 3"),
        (f"{HEAD},lab\na,1,1,x\na,1,0,y\n", "differ in 'lab'"),
        (f"{HEAD},Offer\na,1,1,20\na,2,0,120\n", "row 3, column 'Offer'.*outside the pie of 100"),
        (f"{HEAD},offer,pie\na,1,1,21,20\n", "row 2, column 'offer'.*outside the pie of 20"),
        (f"{HEAD},generous,selfish\na,1,1,40,60\n", "--amounts proposer"),
        (f"{HEAD},partner\na,1,1,b\nb,1,1,c\nc,1,1,b\n", "row 2, column 'partner'.*names 'c'"),
        (f"{HEAD},partner,others\na,1,1,b,1\nb,1,0,a,1\n", "row 2, column 'others'.*row 3"),
        (f"{HEAD},group,others\na,1,1,g,1\nb,1,1,g,.5\nc,1,0,g,1\n", "row 2, column 'others'"),
        (f"{HEAD},partner\na,1,1,a\n", "meets themselves"),
        (f'{HEAD},partner\na,1,1,"b,c"\nb,1,1,a\nc,1,1,a\n', "Join their ids"),
        (f"{HEAD},partner\n007,1,1,8\n8,1,1,7\n", "only in case, zeros"),
        (f"{HEAD}\np1,1,1\nP1,2,1\n", "'P1' may be 'p1'"),
        (f"{HEAD}\n1.23E+11,1,1\n", "rounded this id"),
        (f"{HEAD}\na,1,1\n,2,1\na,3,1\n", "row 3, column 'participant'.*empty"),
        (f"{HEAD}\na,1,1\na,,0\n", "row 3, column 'round'.*an empty cell"),
        (f"{HEAD}\na,1.5,1\n", "not a whole number"),
        (f"{HEAD}\na,1,maybe\n", "'maybe' is neither"),
        (f"{HEAD},rt\na,1,1,2\na,2,1\n", "row 3: it has 3 cells"),
        (f"{HEAD},rt\na,1,1,2,5\n", "row 2: it has 5 cells"),
        (f'{HEAD},note\na,1,1,"x\na,2,1,y\n', "row 2: a quote opens"),
        ("participant;round;action;payoff\na;1;1;1.250\n", "decimal mark in doubt"),
        (f'{HEAD},payoff\na,1,1,"1,250"\n', "decimal mark in doubt"),
        (f"{HEAD},Action\na,1,1,0\n", "two columns called"),
        (f"{HEAD}\nZoë,1,1\n".encode("cp1252"), "not UTF-8.*--encoding"),
        (f"{HEAD}\na,1,1\n".encode("utf-16"), "not UTF-8.*--encoding"),
        (f"{HEAD}\n", "no rows"),
        ("\n\n", "no column 'participant'"),
        ("", "is empty"),
        (b"PK\x03\x04 cut short", "cannot be read as an Excel workbook"),
        (
            f"{HEAD},decision,partner,offer,generous,selfish\n"
            "a,1,1,propose,b,,60,40\nb,1,1,accept,a,40,60,40\n",
            "row 3, column 'offer'.*not the division that 'a' chose",
        ),
    ],
)
def test_a_bad_file_is_refused_with_the_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_ids_that_appear_side_by_side_are_two_people(read):
    assert list(read(f"{HEAD}\n07,1,1\n7,1,0\n").participant) == ["07", "7"]


@pytest.mark.parametrize("name", ["partner", "group"])
def test_na_is_nobody_unless_somebody_is_called_so(read, name):
    assert read(f"{HEAD},{name}\na,1,1,NA\nb,1,1,NA\n")[name].isna().all()


def test_tidy_keeps_the_index_and_extras_and_is_idempotent():
    frame = pd.DataFrame(
        {"participant": [1, 2], "round": [1.0, 1.0], "action": [True, False]}, index=[9, 9]
    ).assign(partner=[2, None], note=[(1,), (2,)])
    before, log = frame.copy(), tidy_log(frame)
    assert_frame_equal(frame, before)
    assert_frame_equal(tidy_log(log), log)
    assert (list(log.index), list(log.note)) == ([9, 9], [(1,), (2,)])
    assert (log.partner.iloc[0], list(log.action), log["round"].dtype) == ("2", [1, 0], np.int64)


def test_a_frame_with_a_capitalised_session_is_not_merged():
    frame = pd.DataFrame({"Session": [1, 2], "participant": 1, "round": [1, 2], "action": 1})
    with pytest.raises(InputError, match="'Session' would be taken for a covariate"):
        tidy_log(frame)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_a_written_log_reads_back_exactly(tmp_path, name):
    log = EXPECTED.assign(rt=np.random.default_rng(0).random(4), note=["=1+1", "@a", "'-x", "a\nb"])
    log = log.assign(zip=["01", "02", "10", "11"], flag=[True, False] * 2, age=[20, 21, 22, 23])
    write_log(log, tmp_path / name)
    assert_frame_equal(read_log(tmp_path / name), log, check_exact=True)
    with pytest.raises(InputError, match="exists already"):
        write_log(log, tmp_path / name)


def test_a_spreadsheet_would_not_run_a_written_log(tmp_path):
    write_log(EXPECTED.assign(note="=1+1"), tmp_path / "log.csv")
    assert set(pd.read_csv(tmp_path / "log.csv").note) == {"'=1+1"}


def test_limits_refuse_before_reading(tmp_path, read, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit is"):
        read_log(tmp_path / "huge.csv")
    write_log(EXPECTED, tmp_path / "log.parquet")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "0" * 200_000)
    monkeypatch.setattr(validation, "MAX_PLAYERS", 3)
    with pytest.raises(InputError, match="more than 3 participants"):
        read(CLEAN)
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 100_000)
    monkeypatch.setattr(tables, "MAX_LOG_ROWS", 3)
    for name in ("log.csv", "log.parquet", "packed.xlsx"):
        with pytest.raises(InputError, match="the limit is"):
            read_log(tmp_path / name)


def test_the_network_comes_from_groups_and_keeps_sessions_apart():
    log = pd.DataFrame(
        [(s, p, r, g) for s in "xy" for r in (1, 2) for p, g in zip("abcd", "1112", strict=True)],
        columns=["session", "participant", "round", "group"],
    ).assign(action=1)
    graph = log_network(log, session="x")
    assert set(graph) == set("abcd")
    assert sorted(graph.edges(data="rounds")) == [("a", "b", 2), ("a", "c", 2), ("b", "c", 2)]
    assert nx.number_connected_components(log_network(log)) == 4
