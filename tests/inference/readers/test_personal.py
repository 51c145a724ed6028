"""What identifies a person is planted in each kind of export, and is found in no result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from mesa_reciprocity.cli import main
from mesa_reciprocity.inference import fit, import_log
from mesa_reciprocity.inference.readers.guards import guard_log

PEOPLE = range(4)
SECRETS = {
    "email": [f"person{at}@example.org" for at in PEOPLE],
    "ip": [f"192.0.2.1{at}" for at in PEOPLE],
    "prolific": [f"5f3c9a1be2d4470011aa220{at}" for at in PEOPLE],
    "worker": [f"A2XQ7ZK9PLM4R{at}" for at in PEOPLE],
    "name": ["Quillon", "Marisabel", "Thaddeo", "Wrenna"],
    "latitude": [f"52.37021{at + 1}" for at in PEOPLE],
    "phone": [f"555010012{at}" for at in PEOPLE],
}
MOVES = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [1, 1, 1]])
QUICK = {"method": "ml", "bootstrap": 0, "seed": 1}


def each(**columns):
    """A row for each person. A value that names a secret stands for it."""
    table = {name: SECRETS.get(value, value) for name, value in columns.items()}
    return pd.DataFrame(table, PEOPLE).assign(age=[20, 30, 40, 50])


def long(people, move="action"):
    rows = people.loc[people.index.repeat(3)]
    return rows.assign(round=[1, 2, 3] * 4, others=1, **{move: MOVES.ravel()})


def wide(people, name):
    return people.assign(**{name.format(at + 1): MOVES[:, at] for at in range(3)})


def otree():
    fields = {"participant.label": "name", "participant.mturk_worker_id": "worker"}
    fields |= {"participant.code": tuple("abcd"), "survey.1.player.contact": "email"}
    return wide(each(**fields), "pd.{}.player.cooperate"), "--column action=cooperate"


def qualtrics():
    people = each(
        ResponseId=tuple("abcd"),
        IPAddress="ip",
        RecipientLastName="name",
        LocationLatitude="latitude",
        ExternalReference="phone",
    )
    table = wide(people, "Q{}")
    about = pd.DataFrame([list(table), ['{"ImportId":"x"}'] * table.shape[1]], columns=list(table))
    return pd.concat([about, table]), "--column action=Q{round} --yes 1"


def jspsych():
    rows = long(each(PROLIFIC_PID="prolific", url="prolific", answers="email"), "response")
    rows = rows.assign(url="https://lab.example/?id=" + rows.url, answers='{"Q0":"' + rows.answers)
    return rows, "--column participant=PROLIFIC_PID --column action=response --yes 1"


def prolific():
    each(**{"Participant id": "prolific", "Comments": "name"}).to_csv("people.csv", index=False)
    rows = long(each(**{"Participant id": "prolific"})).drop(columns="age")
    return rows, "--column participant=Participant_id --participants people.csv"


def mturk():
    people = each(WorkerId="worker", **{"Answer.phone": "phone", "Answer.feedback": "name"})
    options = "--column participant=WorkerId --column action=Answer.move{round} --yes 1"
    return wide(people, "Answer.move{}"), options


def table():
    return long(each(participant="email", host="ip", signed="name", mobile_number="phone")), ""


def assert_clean(*paths):
    files = [file for path in map(Path, paths) for file in (path, *path.rglob("*"))]
    for file in filter(Path.is_file, files):
        if file.suffix == ".parquet":
            text = pd.read_parquet(file).to_csv()
        elif file.suffix == ".nc":
            tree = xr.load_datatree(file)
            text = str([node.to_dataset().to_dict() for node in tree.subtree])
        else:
            text = file.read_text(errors="replace")
        found = [secret for secrets in SECRETS.values() for secret in secrets if secret in text]
        assert not found, file


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.parametrize("export", [otree, qualtrics, jspsych, prolific, mturk, table])
def test_no_export_leaves_personal_data_in_a_log_or_a_fit(export):
    rows, options = export()
    rows.to_csv("raw.csv", index=False)
    with pytest.raises(AssertionError):
        assert_clean("raw.csv")
    assert "may identify people" in run(f"import raw.csv {options} --out log.csv")
    log = pd.read_csv("log.csv").sort_values(["age", "round"])
    assert list(log.action) == list(MOVES.ravel()) and log.participant.nunique() == 4
    fit("log.csv", "coin:lapse=0", decision="cooperate", **QUICK).save("fit", report=False)
    assert_clean("log.csv", "fit")


def test_a_frame_leaves_none_in_a_fit_or_its_report():
    rows = table()[0]
    fit(rows, "tft", **QUICK).save("fit")
    assert Path("fit/report.html").is_file()
    imported = import_log(rows)
    imported.save("log.parquet")
    assert_clean("fit", "log.parquet")
    key = pd.read_csv("log.key.csv").set_index("id").original
    assert list(pd.read_parquet("fit/log.parquet").participant.map(key)) == list(rows.participant)


def test_partners_get_the_same_new_ids_and_an_option_keeps_the_old():
    rows = long(each(participant="email", partner=tuple(SECRETS["email"][::-1]), town="name"))
    rows = rows.drop(columns="others")
    log = import_log(rows).log
    assert dict(zip(log.participant, log.partner, strict=True)) == {
        f"p{at}": f"p{5 - at}" for at in range(1, 5)
    }
    kept = guard_log(import_log(rows, keep_columns=["participant", "town"]).log)
    assert (list(kept.partner), list(kept.town)) == (list(rows.partner), list(rows.town))


def test_scores_with_a_slip_are_not_taken_for_personal_text():
    log = import_log(long(each(participant=tuple("abcd"), iq=("99", "#REF!", "104", "120")))).log
    assert "iq" in log
