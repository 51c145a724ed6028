"""Files that could be read in two ways are asked about."""

import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import import_log

EVENTS = "onset\tduration\ttrial_type\n1\t1\tchoice_accept\n9\t1\tchoice_reject\n"


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_copies_of_events_are_not_read_twice(tmp_path):
    for folder in ("sub-01", "derivatives/sub-01"):
        written(tmp_path / folder / "sub-01_task-ug_events.tsv", EVENTS)
    assert len(import_log(tmp_path).log) == 2
    written(tmp_path / "backup" / "sub-01_task-ug_events.tsv", EVENTS)
    with pytest.raises(InputError, match="both called"):
        import_log(tmp_path)


def test_feedback_is_not_a_second_decision(tmp_path):
    feedback = "3\t1\tfeedback_accept\n11\t1\tfeedback_reject\n"
    with pytest.raises(InputError, match="may be there twice"):
        import_log(written(tmp_path / "sub-01_task-ug_events.tsv", EVENTS + feedback))


def test_files_of_one_name_are_not_one_session(tmp_path):
    files = [written(tmp_path / it / "data.csv", "participant,action\n1,C\n") for it in "ab"]
    with pytest.raises(InputError, match="@folder"):
        import_log(files, columns={"session": "@file", "round": "@order"})


def test_a_column_misspelt_in_one_file(tmp_path):
    first = written(tmp_path / "a.csv", "participant,round,action,others\n1,1,C,C\n")
    second = written(tmp_path / "b.csv", "participant,round,action,other\n2,1,C,C\n")
    with pytest.raises(InputError, match="Rename its 'other'"):
        import_log([first, second])


@pytest.mark.parametrize(
    ("header", "cells", "options", "message"),
    [
        ("action", ["accept", "timeout"], {"yes": ["accept"]}, "neither yes nor no"),
        ("action", ["A", "A"], {"yes": ["B"]}, "neither yes nor no"),
        ("not.cooperate", [1, 0], {"columns": {"action": "not.cooperate"}}, "--yes"),
        ("action,others", ["15,1", "3,0.67"], {"yes": ["10.."]}, "look like shares"),
        ("action", [15, -99], {"yes": ["10.."], "missing": ["acton=-99"]}, "'action'"),
        (
            "action,proposer.offer",
            ["1,8", "0,9"],
            {"columns": {"offer": "proposer.offer"}, "pie": 10},
            "Whose",
        ),
    ],
)
def test_ambiguous_values(tmp_path, header, cells, options, message):
    text = f"participant,round,{header}\n1,1,{cells[0]}\n1,2,{cells[1]}\n"
    with pytest.raises(InputError, match=message):
        import_log(written(tmp_path / "log.csv", text), **options)
