"""Who counts as one cluster, and what is refused or doubted."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, ResultWarning
from mesa_reciprocity.inference import fit
from mesa_reciprocity.inference.clusters import find_clusters
from mesa_reciprocity.inference.model.specification import Specification
from scipy import stats


def clusters(log, cluster, rule="allc", **options):
    keep = [cluster] if cluster in log else []
    prepared = Specification(rule, **options).prepare(log, keep=keep)
    found = find_clusters([prepared.model], cluster, prepared.log)
    names = prepared.model.people.session + "/" + prepared.model.people.participant
    sets = sorted(" ".join(members) for _, members in names.groupby(found.numbers))
    return sets, " ".join(found.warnings), " ".join(found.notes)


def meetings(*pairs, session="1"):
    """A match of one round for each pair of letters."""
    rows = [
        (session, match, 1, one, other, 1)
        for match, pair in enumerate(pairs, 1)
        for one, other in (pair, pair[::-1])
    ]
    columns = ["session", "match", "round", "participant", "partner", "action"]
    return pd.DataFrame(rows, columns=columns)


def test_those_who_are_linked_through_others_within_a_session_are_one_cluster():
    log = pd.concat([meetings("ab", "bc", "de"), meetings("ad", session="2")], ignore_index=True)
    found, warnings, notes = clusters(log, None)
    assert found == ["1/a 1/b 1/c", "1/d 1/e", "2/a 2/d"]
    assert not warnings and "only 3 sets" in notes
    assert clusters(log, "auto") == (found, warnings, notes)


def test_unnamed_partners_may_be_anyone_in_the_session():
    unnamed = meetings("ab", "cd", session="2").assign(partner=None, others=1)
    log = pd.concat([meetings("ab", "cd"), unnamed], ignore_index=True)
    assert clusters(log, None)[0] == ["1/a 1/b", "1/c 1/d", "2/a 2/b 2/c 2/d"]


def test_responders_are_linked_by_a_proposer_whom_both_met():
    log = meetings("pa", "pb", "qc").assign(generous=50, selfish=20, offer=50)
    log["decision"] = np.where(log.participant.isin(["p", "q"]), "propose", "accept")
    assert clusters(log, None, "logit")[0] == ["1/a 1/b", "1/c"]


def test_people_who_met_a_computer_are_not_said_to_have_met_each_other():
    log, singly = meetings("ab", "cd"), ["1/a", "1/b", "1/c", "1/d"]
    assert clusters(log.assign(partner="computer", others=1), None)[:2] == (singly, "")
    assert clusters(log.drop(columns="partner").assign(offer=40), None, "logit")[:2] == (singly, "")
    found, warnings, notes = clusters(log.drop(columns="partner").assign(others=1), None)
    assert (found, warnings) == (singly, "") and "If they were each other's partners" in notes


def test_the_people_of_a_lone_cluster_count_singly_and_the_limit_is_stated():
    found, warnings, _ = clusters(meetings("ab", "bc"), None)
    assert found == ["1/a", "1/b", "1/c"] and "not how another such group would differ" in warnings
    log = meetings("ab", "bc", "de", "fg")
    found, warnings, _ = clusters(log.assign(arm=log.match < 3), None, by="arm")
    assert found == ["1/a", "1/b", "1/c", "1/d 1/e", "1/f 1/g"] and "with arm True" in warnings


def test_a_column_gives_clusters_and_is_doubted_where_it_looks_wrong():
    log = pd.concat([meetings("ab", "cd", session=name) for name in "12"], ignore_index=True)
    log = log.assign(group=log.match, pair=log.match, side=log.participant.isin(["a", "c"]))
    assert clusters(log, "group")[0] == ["1/a 1/b", "1/c 1/d", "2/a 2/b", "2/c 2/d"]
    found, warnings, notes = clusters(log, "pair")
    assert found == ["1/a 1/b 2/a 2/b", "1/c 1/d 2/c 2/d"]
    assert "repeat across sessions" in notes and not warnings
    assert "parts people" in clusters(log, "side")[1]
    assert not clusters(log, "participant")[1]
    assert "repeat" not in clusters(log, "session")[2]


def test_the_bootstrap_draws_pairs_whole_and_gives_their_t_interval():
    rates = np.repeat(np.linspace(0.2, 0.8, 13), 2)
    person, turn = np.divmod(np.arange(26 * 20), 20)
    columns = {"participant": person, "partner": person ^ 1, "round": turn + 1}
    log = pd.DataFrame(columns | {"action": (turn < np.round(20 * rates[person])) * 1})
    ml = {"method": "ml", "starts": 1, "bootstrap": 600, "seed": 0, "cores": 1, "progress": False}
    chance = fit(log, "coin:lapse=0", **ml).population.iloc[0]
    low, high = stats.ttest_1samp(rates[::2], 0).confidence_interval(0.9)
    assert chance["high"] - chance["low"] == pytest.approx(high - low, rel=0.08)


def test_a_bootstrap_of_three_pairs_says_how_little_it_covers():
    log = meetings("ab", "cd", "ef").assign(action=[1, 1, 0, 1, 0, 0])
    # Three estimates all fall on one side of the truth a quarter of the time.
    with pytest.warns(ResultWarning, match="only 3 independent sets.*about 75%"):
        fit(log, "coin:lapse=0", method="ml", starts=1, bootstrap=5, progress=False)


@pytest.mark.parametrize(
    ("cluster", "by", "message"),
    [
        ("session", None, "all participants in one cluster"),
        ("arm", "arm", "with arm x in one cluster"),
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
