"""What says nothing about behaviour must not change any decision's likelihood."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mesa_reciprocity.environments import read_log, write_log
from mesa_reciprocity.inference import import_log, log_likelihood

PEOPLE = 4
# Each example takes half a second, and shrinking a failure takes hundreds.
few = settings(max_examples=6, phases=[Phase.generate])
RULES = {
    "pairs": ("cure:tolerance=1,lapse=0.1", "dilemma"),
    "ring": ("roth-erev:lapse=0.1", "dilemma:R=3,S=0,T=5,P=1"),
    "groups": ("cure:tolerance=0,lapse=0.1", "public-goods"),
    "offers": ("norm-learning:lapse=0.1", None),
}
names = st.lists(
    st.sampled_from(["007", "7", "NA", "n/a", "nan", "Zoë", "=1+1", "-1", "1e3", "'@a", "True"])
    | st.text("abAB01,;\"' é=", min_size=1, max_size=4).filter(
        lambda name: name == name.strip() and not name.endswith(",0")
    ),
    min_size=PEOPLE,
    max_size=PEOPLE,
    unique=True,
)
seeds = st.integers(0, 2**32 - 1)


def simulated(kind, seed, ids="abcd"):
    """Random moves, some missed, in two sessions that use the same ids."""
    rng = np.random.default_rng(seed)
    keys = pd.MultiIndex.from_product([["x", "y"], range(PEOPLE), [1, 2], range(1, 12)])
    log = keys.to_frame(index=False, name=["session", "seat", "match", "round"])
    ids, seat = np.array(list(ids), dtype=object), log.pop("seat").to_numpy()
    log["participant"], log["key"] = ids[seat], log.index
    log["action"] = rng.choice([0, 1, np.nan], len(log), p=[0.45, 0.5, 0.05])
    return log.assign(
        **{
            "pairs": {"partner": ids[seat ^ log.match.to_numpy()]},
            "ring": {"partner": ids[seat - 1] + "|" + ids[(seat + 1) % PEOPLE]},
            "groups": {"group": log.match},
            "offers": {"offer": rng.random(len(log)) * 10, "pie": 20},
        }[kind]
    )


def assert_same_likelihood(kind, log, changed):
    rule, game = RULES[kind]
    before, after = (
        log_likelihood(each, rule, game=game).sort_values("key").log_likelihood
        for each in (log, changed)
    )
    assert before.nunique() > 1
    np.testing.assert_allclose(after, before, rtol=1e-12)


kinds = st.sampled_from(list(RULES))


@few
@given(kinds, seeds)
def test_shuffling_rows(kind, seed):
    log = simulated(kind, seed)
    assert_same_likelihood(kind, log, log.sample(frac=1, random_state=seed))


@few
@given(kinds, seeds, names)
def test_renaming_participants(kind, seed, ids):
    assert_same_likelihood(kind, simulated(kind, seed), simulated(kind, seed, ids))


@pytest.mark.filterwarnings("ignore:Acceptance falls")
@few
@given(kinds, seeds, names, st.sampled_from(["log.csv", "log.parquet"]), st.booleans())
def test_writing_and_rereading(kind, seed, ids, name, by_import):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        write_log(simulated(kind, seed, ids).sample(frac=1, random_state=seed), path)
        reread = import_log(path).log if by_import else read_log(path)
    assert set(reread.participant) == set(ids)
    assert_same_likelihood(kind, simulated(kind, seed), reread)
