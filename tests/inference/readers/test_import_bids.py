"""BIDS data sets. Every file here is invented."""

import numpy as np
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.inference import bids_events, fit, import_log
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")


@pytest.fixture
def study(write, tmp_path):
    def read(names, **options):
        """Each file has one trial, whose offer is the file's place in `names`."""
        for offer, name in enumerate(names, 1):
            folders = [it for it in name.split("_") if it.startswith(("sub-", "ses-"))]
            path = "/".join([*folders, "func", f"{name}_events.tsv"])
            write(path, f"onset\tduration\ttrial_type\toffer\n1\t2\taccept\t{offer}\n")
        return import_log(tmp_path, pie=3.5, **options).log

    return read


VISITS = ["sub-1_ses-pre_task-ug", "sub-1_ses-post_task-ug"]
SCANS = ["sub-1_task-ug_acq-sb", "sub-1_task-ug_acq-mb"]


def test_labels_are_text_and_may_hold_a_plus(study):
    log = study(["sub-a+1_ses-01_task-ug", "sub-a+2_ses-02_task-ug"])
    assert log[["participant", "ses"]].to_numpy().tolist() == [["a+1", "01"], ["a+2", "02"]]


@pytest.mark.parametrize(
    "names",
    [
        ["sub-1_task-ug_acq-z_run-2", "sub-1_task-ug_acq-a_run-10"],
        ["sub-1_ses-day2_task-ug_run-2", "sub-1_ses-day10_task-ug_run-1"],
    ],
)
def test_numbers_give_the_order(study, names):
    assert list(study(names).offer) == [1, 2]


@pytest.mark.parametrize(("names", "order"), [(VISITS, "pre,post"), (SCANS, ["acq-sb", "mb"])])
def test_an_unknown_order_is_asked_for(study, names, order):
    with pytest.raises(InputError, match="Which came first.*--order"):
        study(names)
    assert list(study(names, order=order).offer) == [1, 2]


def test_sessions_that_are_read_apart_need_no_order(study):
    assert set(study(VISITS, columns={"session": "ses"})["round"]) == {1}


def test_each_persons_sessions_follow_their_own_times(study, write):
    for person, pre, post in ((1, "01", "02"), (2, "04", "03")):
        times = f"ses-pre\t2024-{pre}-01T09:00:00\nses-post\t2024-{post}-01T09:00:00Z\n"
        write(f"sub-{person}/sub-{person}_sessions.tsv", "session_id\tacq_time\n" + times)
    study(VISITS)
    log = study([it.replace("sub-1", "sub-2") for it in VISITS], columns={"match": "ses"})
    assert (list(log.ses), list(log.match)) == (["pre", "post", "post", "pre"], [1, 2, 1, 2])


@pytest.mark.parametrize("names", [SCANS, ["sub-1_task-ug_run-2", "sub-1_task-ug_run-1"]])
def test_the_times_of_scans_come_before_names_and_numbers(study, write, names):
    rows = [f"func/{it}_bold.nii.gz\t2024-01-01T09:{at}0:00\n" for at, it in enumerate(names)]
    write("sub-1/sub-1_scans.tsv", "filename\tacq_time\n" + "".join(rows[::-1]))
    assert list(study(names).offer) == [1, 2]


@pytest.mark.parametrize(
    "name", ["sub-a+1_ses-01_task-ug_acq-mb_run-1", "sub-01_ses-01_task-ug_run-01", "sub-7_task-ug"]
)
def test_events_go_back_under_the_names_that_they_came_with(study, tmp_path, name):
    study([name]).to_csv(tmp_path / "log.csv", index=False)
    log = read_log(tmp_path / "log.csv")
    (written,) = bids_events(fit(log, "logit", prior_only=True, draws=20), log, task="ug").files
    assert tmp_path / written == next(tmp_path.rglob("*_events.tsv"))


def events(write, text, **options):
    return import_log(write("sub-1_task-ug_events.tsv", text.replace(" ", "\t")), **options)


def test_words_are_found_in_camel_case(write):
    kinds = ["UGAccept", "unfairReject", "MissedTrial", "noResponse", "Fixation"]
    text = "onset trial_type\n" + "".join(f"{at} {it}\n" for at, it in enumerate(kinds))
    assert_array_equal(events(write, text).log.action, [1, 0, np.nan, np.nan])
    with pytest.raises(InputError, match="may not be the participant's own"):
        events(write, text + "9 notAccepted\n")
    with pytest.raises(InputError, match="row 7.*may hold a decision"):
        events(write, text + "9 unfairreject\n")


def test_without_a_trial_type_a_trial_is_an_event_with_an_offer(write):
    text = "onset offer key\n1 9 accept\n2 n/a n/a\n3 4 n/a\n4 2 reject\n"
    imported = events(write, text, columns={"action": "key"}, pie=20)
    assert_array_equal(imported.log.action, [1, np.nan, 0])
    assert list(imported.left_out.row) == [3]
    text, columns = "onset key\n1 C\n2 n/a\n", {"action": "key"}
    with pytest.raises(InputError, match="row 3.*--missed-where key=.*--keep key="):
        events(write, text, columns=columns)
    assert len(events(write, text, columns=columns, missed_where={"key": ""}).log) == 2
    assert len(events(write, text, columns=columns, keep={"key": ["C", "D"]}).log) == 1


def test_events_and_behavioural_files_are_read_together_and_each_run_once(write, tmp_path):
    write("sub-1/func/sub-1_task-pd_events.tsv", "onset\tkey\n1\tC\n")
    for name in ("sub-1_task-pd", "sub-2_task-pd", "sub-2_task-mood"):
        write(f"{name[:5]}/beh/{name}_beh.tsv", "key\nD\n")
    imported = import_log(tmp_path, columns={"action": "key"})
    assert imported.log[["participant", "action"]].to_numpy().tolist() == [["1", 1], ["2", 0]]
    assert len(imported.left_out) == 2 and "sub-2_task-mood_beh.tsv" in str(imported)


def test_behavioural_files_have_no_onsets(write, tmp_path):
    write("sub-1/beh/sub-1_task-pd_run-1_beh.tsv", "trial\tkey\n2\tn/a\n1\tC\n")
    write("sub-1/beh/sub-1_task-pd_run-2_beh.tsv", "key\nD\nC\n")
    log = import_log(tmp_path, columns={"action": "key"}).log
    assert_array_equal(log[["round", "action"]], [[1, 1], [2, np.nan], [3, 0], [4, 1]])
