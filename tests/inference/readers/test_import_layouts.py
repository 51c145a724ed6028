import networkx as nx
import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import import_log
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")


def test_otree_wide_and_per_app_agree(load):
    rounds = ",".join(
        f"pd.{it}.player.cooperate,pd.{it}.group.id_in_subsession,pd.{it}.subsession.round_number"
        for it in (1, 2)
    )
    wide = load(
        f"participant.code,session.code,{rounds},quiz.1.player.age\n"
        "ab,s,1,1,1,0,1,2,20\ncd,s,0,1,1,1,2,2,21\nef,s,1,2,1,1,1,2,22\ngh,s,1,2,1,,2,2,23\n",
        columns={"action": "cooperate"},
    )
    per_app = load(
        "participant.code,player.cooperate,group.id_in_subsession,subsession.round_number,"
        "session.code\nab,1,1,1,s\ncd,0,1,1,s\nef,1,2,1,s\ngh,1,2,1,s\n"
        "ab,0,1,2,s\ncd,1,2,2,s\nef,1,1,2,s\ngh,,2,2,s\n",
        columns={"action": "player.cooperate"},
    )
    assert_frame_equal(wide.log.drop(columns="quiz.1.player.age"), per_app.log)
    assert_array_equal(wide.log.action, [1, 0, 1, 1, 0, 1, 1, np.nan])
    assert set(wide.network()["ab"]) == {"cd", "ef"}


def test_otree_group_fields_belong_to_one_member(load):
    text = (
        "participant.code,player.id_in_group,group.id_in_subsession,group.offer,group.accepted,"
        "subsession.round_number\nab,1,1,4,1,1\ncd,2,1,4,1,1\n"
    )
    options = {"columns": {"action": "group.accepted", "offer": "group.offer"}, "pie": 10}
    with pytest.raises(InputError, match="--first-mover id_in_group=1"):
        load(text, **options)
    imported = load(text, keep={"id_in_group": 2}, **options)
    assert list(imported.log.participant) == ["cd"]
    assert imported.left_out[["row", "reason"]].to_numpy().tolist() == [[2, "id_in_group is not 2"]]


def test_ztree_treatments_become_matches(write):
    lines = [
        "1 globals Period NumPeriods", "1 globals 0 1",
        "1 subjects Period Subject Group Give", "1 subjects 0 1 1 9", "1 subjects 0 2 1 9",
        "1 subjects Period Subject Group Give", "1 subjects 1 1 1 0", "1 subjects 1 2 1 5",
        "2 subjects Period Subject Give Group Age", "2 subjects 1 1 7 1 -", "2 subjects 1 2 1 1 20",
    ]  # fmt: skip
    path = write("a.xls", "".join(f"240101_0900 {it}\n".replace(" ", "\t") for it in lines))
    with pytest.raises(InputError, match="row 7, column 'Give'.*give the cut"):
        import_log(path, columns={"action": "give"})
    imported = import_log(path, columns={"action": "give"}, yes="5..")
    assert imported.log[["match", "action"]].to_numpy().tolist() == [[1, 0], [1, 1], [2, 1], [2, 0]]
    assert list(imported.left_out.query("reason == 'a practice period'").row) == [4, 5]
    pd.DataFrame([dict(enumerate(f"240101_0900 {it}".split())) for it in lines]).to_excel(
        path.with_suffix(".xlsx"), header=False, index=False
    )
    again = import_log(path.with_suffix(".xlsx"), columns={"action": "give"}, yes="5..")
    assert_frame_equal(again.log, imported.log)


def test_bids_runs_follow_one_another(write, tmp_path):
    head = "onset\tduration\ttrial_type\toffer\n"
    write("sub-01/sub-01_task-ug_run-10_events.tsv", head + "2\t1\treject_human\t1\n")
    write(
        "sub-01/sub-01_task-ug_run-2_events.tsv",
        head + "10\t1\tmissed\tn/a\n9\t1\taccept_human\t5\n9\t30\tblock\tn/a\n",
    )
    imported = import_log(tmp_path, pie=10)
    assert_array_equal(
        imported.log[["round", "run", "action"]], [[1, 2, 1], [2, 2, np.nan], [3, 10, 0]]
    )
    assert (set(imported.log.participant), list(imported.left_out.row)) == ({"01"}, [4])
    assert list(import_log(tmp_path, pie=10, columns={"match": "run"}).log["round"]) == [1, 2, 1]


@pytest.mark.parametrize("kind", ["not_accepted", "partner_defect", "accept_or_reject"])
def test_a_bids_label_that_may_mean_otherwise_is_asked_about(write, kind):
    with pytest.raises(InputError, match="may not be the participant's own choice"):
        import_log(write("sub-1_task-x_events.tsv", f"onset\tduration\ttrial_type\n1\t1\t{kind}\n"))


def test_bids_decisions_in_a_column(write):
    text = "onset\ttrial_type\tkey\n1\tchoice\t1\n2\trest\tn/a\n3\tchoice\tn/a\n4\tchoice\t2\n"
    log = import_log(write("sub-1_task-x_events.tsv", text), columns={"action": "key"}, yes=2).log
    assert_array_equal(log.action, [0, np.nan, 1])


def test_lagged_moves_go_to_their_own_round(load):
    log = load(
        "id,game,period,choice,last.choice,last.other\n"
        "1,1,3,d,c,c\n1,1,1,c,NA,NA\n1,1,2,c,d,d\n1,2,1,d,NA,NA\n"
    ).log.sort_values(["match", "round"])
    assert_array_equal(
        log[["intended", "action", "others"]],
        [[1, 0, 0], [1, 1, 1], [0, np.nan, np.nan], [0, np.nan, np.nan]],
    )


def test_stratests_input_is_read_only_as_told(load):
    text = "id,game,period,choice,input\n1,1,1,c,NA\n1,1,2,d,cd\n"
    with pytest.raises(InputError, match="last_others=input"):
        load(text)
    columns = {"last_action": "input~^([cd])[cd]$", "last_others": "input~^[cd]([cd])$"}
    assert_array_equal(load(text, columns=columns).log[["action", "others"]], [[1, 0], [0, np.nan]])


def test_hbayesdm_rows_are_in_time_order_and_groups_are_not_partners(write):
    path = write("ug.txt", "subjID offer accept group\n1 9 1 LM\n2 3 0 LM\n1 2 0 LM\n")
    with pytest.raises(InputError, match="What pie"):
        import_log(path)
    log = import_log(path, pie=20).log
    assert (list(log["round"]), list(log.action), "group" in log) == ([1, 1, 2], [1, 0, 0], False)


def test_li2022_workbook_has_the_decisions_and_pairs_of_the_table(data):
    columns = {"intended": "true_decision", "action": "observed_decision"}
    book = import_log(
        data / "li2022_otree_wide.xlsx",
        columns=columns,
        yes=1,
        game="dilemma:R=0.15,S=0,T=0.25,P=0.05",
    ).log

    def pairs(rows, pair, person, carried_out):
        def history(own):
            own = own.sort_values("round")
            return tuple(own.intended), tuple(own[carried_out])

        return sorted(
            (noisy, sorted(history(own) for _, own in both.groupby(person)))
            for (noisy, *_), both in rows.groupby(["noisy", *pair])
        )

    book["noisy"] = book["participant.condition"] == "with_errors"
    table = pd.read_csv(data / "li2022.csv").eval("noisy = treatment != 'no_error'")
    found = pairs(book, ["session", "group"], "participant", "action")
    assert found == pairs(table, ["pair"], "player", "implemented")
    assert len(found) == 86


def test_srndna_events_agree_with_the_table_and_keep_missed_trials(data):
    columns = {"proposer": "trial_type~computer|ingroup|outgroup"}
    log = import_log(data / "srndna_events", pie=20, columns=columns).log
    table = pd.read_csv(data / "srndna.csv", dtype={"subject": str})
    table = table[table.subject.isin(log.participant)]
    made = log[log.action.notna()]
    assert (
        made[["participant", "run", "proposer", "offer", "action"]].to_numpy().tolist()
        == table[["subject", "run", "proposer", "offer", "accept"]].to_numpy().tolist()
    )
    np.testing.assert_allclose(made[["onset", "response_time"]], table[["onset", "rt"]], atol=1e-3)
    missed = sum(it.read_text().count("missed_trial") for it in (data / "srndna_events").iterdir())
    assert len(log) - len(made) == missed > 0


def test_the_lattice_is_rebuilt_and_its_payoffs_fit(data):
    graph = import_log(data / "lattice.csv", game="dilemma:R=5,S=0,T=6,P=1").network("s1")
    assert nx.is_isomorphic(graph, nx.grid_2d_graph(4, 4, periodic=True))


def test_dubois2012_sends_as_published(data):
    log = import_log(data / "dubois2012.csv").log
    sent = log[log.decision == "send"].groupby("treatment").action.mean()
    assert (sent.min(), sent.max()) == pytest.approx((3.8, 5.0), abs=0.05)


def test_bogdan2023_has_offers_and_answers(data):
    table = pd.read_csv(data / "bogdan2023.csv")
    columns = {"match": "block", "action": "accepted"}
    log = import_log(data / "bogdan2023.csv", columns=columns, pie=10).log
    assert_array_equal(log.action, table.offer.where(table.role == "proposer", table.accepted))
