"""A file, an imported DataFrame and a DataFrame given to a fit meet the same guards."""

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import fit, import_log
from mesa_reciprocity.inference.readers.guards import guard_log
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("error::mesa_reciprocity.agents.ResultWarning")


def people(count, rounds=4, **columns):
    person, number = np.divmod(np.arange(count * rounds), rounds)
    frame = pd.DataFrame({"participant": person, "round": number + 1, "action": 1 - number % 2})
    return frame.assign(**columns)


@pytest.fixture(params=["file", "fit"])
def read(request, write):
    return {
        "file": lambda frame, game=None: (
            import_log(write("a.csv", frame.to_csv(index=False)), game=game).log
        ),
        "fit": guard_log,
    }[request.param]


OFFERS = people(4, offer=lambda rows: 2 + 8 * rows.action)
PATIENTS = people(6, group=lambda rows: np.where(rows.participant < 3, "patient", "control"))


@pytest.mark.parametrize(
    ("frame", "message", "cure"),
    [
        (OFFERS, "What pie", {"pie": 20}),
        (OFFERS.assign(offer=3 * OFFERS.offer), "What pie", {"pie": 100}),
        (OFFERS.assign(action=1 - OFFERS.action, pie=20), "Acceptance falls", {"yes": 0}),
        (PATIENTS, "--column diagnosis=group", {"columns": {"diagnosis": "group"}}),
        (PATIENTS.assign(session=1, match=1), "--confirm groups", {"confirm": "groups"}),
        (people(20, 1, group=np.arange(20) // 10), "diagnosis=group", {"confirm": "groups"}),
        (people(6, 1, group=[1, 1, 1, 1, 2, 2]), "from 2 to 4", {"constants": {"session": 1}}),
        (
            people(2, match=[1, 1, 2, 2] * 2, site=list("xxyy") * 2),
            "session=site",
            {"columns": {"session": "site"}},
        ),
        (people(1, partner=7, others=1), "--row-per pair", {"row_per": "pair"}),
    ],
)
def test_what_is_ambiguous_is_refused_and_asked_only_once(read, frame, message, cure):
    with pytest.raises(InputError, match=message):
        read(frame)
    with pytest.raises(InputError, match=message):
        import_log(frame)
    log = import_log(frame, **cure).log
    assert_frame_equal(read(log), log)


def test_a_game_can_state_the_pie_and_the_size_of_groups(read):
    assert len(read(OFFERS, "ultimatum:pie=20")) == 16
    assert len(read(people(20, 1, group=np.arange(20) // 10), "public-goods:n=10")) == 20


def test_supergames_timeouts_and_unplayed_rounds_are_right_by_default(read):
    frame = people(2, 6, supergame=[1, 1, 2, 2, 2, 2] * 2, timed_out=np.arange(12) == 1, group=1)
    log = read(frame.assign(action=frame.action.where(frame["round"] < 5)))
    assert_array_equal(log[["match", "round"]][:4], [[1, 1], [1, 2], [2, 1], [2, 2]])
    assert_array_equal(log.action, [1, np.nan, 1, 0, 1, 0, 1, 0])
    assert log.others.iloc[5] == 0


def test_ids_that_restart_are_not_merged_by_the_order_of_rows():
    frame = pd.concat([people(2, treatment="x"), people(2, treatment="y")]).drop(columns="round")
    with pytest.raises(InputError, match="session=treatment.*--set session=1"):
        import_log(frame, columns={"round": "@order"})
    mixed = people(2, treatment=list("xy") * 4).drop(columns="round")
    assert import_log(mixed, columns={"round": "@order"}).log["round"].max() == 4


def test_a_frame_keeps_its_index_for_a_fit_and_its_categories_in_both():
    levels = pd.Categorical(["low", "high"] * 2, ["low", "high"], ordered=True)
    frame = people(1, dose=levels, lists=[[1]] * 4).set_axis(list("wxxz"))
    before = frame.copy()
    assert list(guard_log(frame).index) == list("wxxz")
    assert guard_log(frame).dose.dtype == import_log(frame).log.dose.dtype == levels.dtype
    assert_frame_equal(frame, before)


def test_what_was_confirmed_on_import_is_not_doubted_by_the_fit():
    reversed_ = OFFERS.assign(action=1 - OFFERS.action, pie=20)
    log = import_log(reversed_, confirm="acceptance").log
    assert_array_equal(guard_log(log[log["round"] > 1]).action, [1, 0, 1] * 4)


def test_slips_of_the_keyboard_make_no_new_level_or_text():
    log = import_log(people(1, arm=["low", "low", "low.", "ｌｏｗ"], age=["３１", 31, 31, 31])).log
    assert (set(log.arm), set(log.age)) == ({"low"}, {31})


def test_numbers_with_a_word_among_them_are_no_factor_of_a_formula():
    log = people(8, 1, age=[*"1234567", "#REF!"])
    with pytest.raises(InputError, match="'age' holds numbers, but also '#REF!'"):
        fit(log, "coin:lapse=0", decision="cooperate", formulas="chance ~ age", method="ml")
