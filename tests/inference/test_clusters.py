"""Who counts as one cluster, and what is refused or doubted."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference.clusters import find_clusters
from mesa_reciprocity.inference.model.specification import Specification


def clusters(log, cluster, rule="allc", **options):
    keep = [cluster] if cluster in log else []
    prepared = Specification(rule, **options).prepare(log, keep=keep)
    found = find_clusters(prepared.model, cluster, prepared.log)
    names = prepared.model.people.session + "/" + prepared.model.people.participant
    return sorted(" ".join(it) for _, it in names.groupby(found.numbers)), " ".join(found.doubts)


def meetings(*pairs, session="1"):
    """A match of one round for each pair of letters."""
    rows = [
        (session, match, 1, one, other, 1)
        for match, pair in enumerate(pairs, 1)
        for one, other in (pair, pair[::-1])
    ]
    columns = ["session", "match", "round", "participant", "partner", "action"]
    return pd.DataFrame(rows, columns=columns)


def in_pairs(size):
    return run(Design("dilemma", f"pairs:size={size}", "tft", rounds=2), seed=1).log


def test_auto_joins_those_who_are_linked_through_others_within_a_session():
    log = pd.concat([meetings("ab", "bc", "de"), meetings("ad", session="2")], ignore_index=True)
    found, doubts = clusters(log, "auto")
    assert found == ["1/a 1/b 1/c", "1/d 1/e", "2/a 2/d"]
    assert "only 3 clusters" in doubts


def test_auto_takes_sessions_where_partners_are_not_named():
    unnamed = meetings("ab", "cd", session="2").assign(partner=None)
    log = pd.concat([meetings("ab", "cd"), unnamed], ignore_index=True)
    assert clusters(log, "auto")[0] == ["1/a 1/b", "1/c 1/d", "2/a 2/b 2/c 2/d"]


def test_responders_are_linked_by_a_proposer_whom_both_met():
    log = meetings("pa", "pb", "qc").assign(generous=50, selfish=20, offer=50)
    log["decision"] = np.where(log.participant.isin(["p", "q"]), "propose", "accept")
    assert clusters(log, "auto", "logit")[0] == ["1/a 1/b", "1/c"]
    assert "--cluster auto" in clusters(log, None, "logit")[1]
    assert clusters(log[log.match != 2], None, "logit")[1] == ""


def test_the_default_is_participants_and_warns_only_where_they_met():
    log = meetings("ab", "cd")
    found, doubts = clusters(log, None)
    assert found == ["1/a", "1/b", "1/c", "1/d"]
    assert "--cluster auto, the 2 sets" in doubts
    assert clusters(log.assign(partner="computer", others=1), None)[1] == ""
    assert clusters(log.drop(columns="partner").assign(offer=40), None, "logit")[1] == ""
    assert "all linked" in clusters(log.drop(columns="partner").assign(others=1), None)[1]


def test_it_warns_below_twenty_clusters():
    assert clusters(in_pairs(40), "auto")[1] == ""
    assert "only 19 clusters" in clusters(in_pairs(38), "auto")[1]
    assert clusters(in_pairs(20), "participant")[1] == ""


def test_a_column_gives_clusters_and_is_doubted_where_it_looks_wrong():
    log = pd.concat([meetings("ab", "cd", session=it) for it in "12"], ignore_index=True)
    log = log.assign(group=log.match, pair=log.match, side=log.participant.isin(["a", "c"]))
    assert clusters(log, "group")[0] == ["1/a 1/b", "1/c 1/d", "2/a 2/b", "2/c 2/d"]
    found, doubts = clusters(log, "pair")
    assert found == ["1/a 1/b 2/a 2/b", "1/c 1/d 2/c 2/d"]
    assert "repeat across sessions" in doubts
    assert "parts people" not in doubts
    assert "parts people" in clusters(log, "side")[1]
    assert "repeat" not in clusters(log, "session")[1]


@pytest.mark.parametrize(
    ("cluster", "by", "message"),
    [
        ("session", None, "all participants in one cluster"),
        ("auto", "arm", "with arm x in one cluster"),
        ("match", None, "but b has several"),
        ("gaps", None, "empty for participant a"),
        ("sesion", None, "Did you mean 'session'"),
    ],
)
def test_what_cannot_be_clusters_is_refused(cluster, by, message):
    log = meetings("ab", "bc", "de", "fg")
    log = log.assign(arm=np.where(log.match < 3, "x", "y"), gaps=log.match.where(log.match > 1))
    with pytest.raises(InputError, match=message):
        clusters(log, cluster, by=by)
