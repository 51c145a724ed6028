import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import payoffs
from mesa_reciprocity.reports import save
from mesa_reciprocity.reports.studies import (
    Claim,
    Reproduction,
    li2022_games,
    li2022_pairs,
    li2022_people,
    reproduce,
)


def claims(findings):
    return {it.claim: it for it in findings if isinstance(it, Claim)}


def test_claims_are_saved_with_their_verdicts(tmp_path):
    stated = [
        Claim.near("close", 1, 1.04, 0.05),
        Claim.near("far", 1, 1.06, 0.05, reconstruction=True),
        Claim.not_attempted("private", "7", "The data are not public."),
    ]
    page = save(Reproduction("A study", stated), tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "claims.csv")
    assert list(table)[:4] == ["claim", "published", "ours", "agrees"]
    assert table.agrees.tolist() == ["yes", "no", "not attempted"]
    assert "reproduce 1 and miss 1" in page.finding
    assert page.tables[0].rows.claim.tolist() == ["far †"]


def test_unknown_studies_and_needless_logs_are_refused():
    with pytest.raises(InputError, match="Did you mean 'li2022'"):
        reproduce("li")
    with pytest.raises(InputError, match="reads no log"):
        reproduce("han2018", log="log.csv")


def test_the_equations_hold():
    found = claims([*li2022_pairs.figure_1(), *li2022_pairs.fairness(seed=1)])
    assert [it.agrees for it in found.values()] == ["yes"] * 6


def test_the_four_player_table_reads_as_described():
    packed = li2022_games.FourPlayerRule(table=0b11000010)
    spelt = "group-memory-one:after_c=0|0|1|1,after_d=0|1|0|0"
    settings = {"game": "public-goods:noise=0.05", "copies": 2}
    expected = payoffs(spelt, "all-or-none", **settings).payoff
    assert payoffs(packed, "all-or-none", **settings).payoff == pytest.approx(expected)


def test_figure_6(data):
    raw = pd.read_csv(data / "li2022.csv").rename(
        columns={"implemented": "action", "pair": "group"}
    )
    log = raw.assign(session=raw.treatment, participant=raw.group * 10 + raw.player)
    found = list(li2022_people.figure_6(log))
    assert [it.agrees for it in claims(found).values()] == ["yes"] * 6 + ["no"] * 2
    counts = found[-1].rows.set_index("rule")
    assert counts.loc[["cure:tolerance=2", "fbf", "allc"]].to_numpy().tolist() == [
        [36, 13],
        [36, 2],
        [36, 15],
    ]


def test_figure_6_without_the_right_log():
    assert {it.agrees for it in li2022_people.figure_6(None)} == {"not attempted"}
    log = pd.DataFrame({"participant": [1, 2], "round": 1, "action": 1, "group": 1})
    with pytest.raises(InputError, match="`treatment`"):
        reproduce("li2022", log=log)


@pytest.mark.validate
def test_the_quick_run(tmp_path):
    result = reproduce("li2022", quick=True)
    print("\n" + save(result, tmp_path / "out").finding)
    found = claims(result.claims)
    assert {it.agrees for name, it in found.items() if name.startswith(("Fig. 2g", "Fig. 3"))} == {
        "yes"
    }
    assert len(list((tmp_path / "out" / "figures").iterdir())) == 8
