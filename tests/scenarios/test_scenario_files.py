import tomllib

import pytest
from mesa_reciprocity.agents import COOPERATE, InputError
from mesa_reciprocity.scenarios import load_scenario, simulate

TEXT = """format = 1
seed = 1
rounds = 10
replicates = 20

[game]
name = "dilemma"
noise = 0.05

[structure]
name = "ring"
size = 10
degree = 2

[players."élèves"]
rules = ["wsls"]

[players.bots]
share = 0.2
rules = ["cure:tolerance=2"]

[vary]
"game.T" = [4.5, 5.25]
"""
BASE = tomllib.loads(TEXT)


def conditions(**keys):
    return load_scenario(BASE | keys).conditions()


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "  \n\n\t").encode(),
        ("# My study\n" + TEXT).encode(),
        TEXT.replace('"ring"', '" ring "').replace('"wsls"', '"wsls "').encode(),
        TEXT.replace('"game.T"', "game.T").encode(),
    ],
)
def test_harmless_ways_of_saving_change_nothing(saved, tmp_path):
    (tmp_path / "s.toml").write_bytes(saved)
    assert repr(_described(tmp_path / "s.toml")) == repr(_described(BASE))


def _described(source):
    return [
        (it.values, it.game, it.design.rules, vars(it.design.structure))
        for it in load_scenario(source).conditions()
    ]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (TEXT.encode("utf-16"), "not UTF-8"),
        (TEXT.encode("cp1252"), "not UTF-8"),
        (TEXT.replace("0.05", "0,05").encode(), "noise = 0,05"),
        (TEXT.replace("4.5, 5.25", "4,5, 5,25").encode(), "decimal commas"),
        (TEXT.replace("4.5, 5.25", "4,5; 5,25").encode(), "decimal point"),
        (TEXT.replace('"ring"', "“ring”").encode(), "straight"),
        (("My study\n" + TEXT).encode(), "The line is: My study"),
        (TEXT.replace("rounds", "Rounds").encode(), "Did you mean 'rounds'"),
        (TEXT.replace("[game]", "[Game]").encode(), "Did you mean 'game'"),
        (TEXT.replace('"wsls"', '"WSLS"').encode(), "Did you mean 'wsls'"),
        (TEXT.replace("seed = ", "seed =\xa0").encode(), "seed =<no-break space>1"),
        (TEXT.replace("format = 1", 'format = "1"').encode(), "without quotes"),
        (b"", "no players"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"#" * 10_000_001, "too large"),
    ],
    ids=range(15),
)
def test_other_ways_of_saving_are_explained(saved, cause, tmp_path):
    (tmp_path / "s.toml").write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replicats": 3}, "'replicats'.*'replicates'"),
        ({"format": 2}, "reads format 1"),
        ({"rounds": True}, "rounds cannot be True"),
        ({"rounds": 0}, "rounds cannot be 0"),
        ({"last": 11}, "only 10 rounds"),
        ({"game": {"name": "dilema"}}, "'dilema'.*'dilemma'"),
        ({"game": {"name": "dilemma", "nois": 0}}, "'game.nois'.*'game.noise'"),
        ({"game": {"noise": 0}}, "needs a name"),
        ({"game": 3}, "neither a name nor a table"),
        ({"structure": {"name": "ring", "size": 9, "degre": 2}}, "degre'.*'structure.degree'"),
        ({"structure": {"file": 3}}, "path in quotes"),
        ({"structure": None}, "who meets whom"),
        ({"structure": {"name": "ring", "file": "a.gml"}}, "both a name and a file"),
        ({"structure": {"name": "ring", "size": 10**9}}, "Give 1 to 10,000,000"),
        ({"players": {"a": {"rules": "cur"}}}, "'cur'.*'cure'"),
        ({"players": {"a": {"rules": "cure:tolerence=1"}}}, "'tolerence'.*'tolerance'"),
        ({"players": {"a": {"rule": "tft"}}}, r"players.a.*'rule'.*'rules'"),
        ({"players": {"a": {"rules": "tft", "seed": 1}}}, "above all tables"),
        ({"players": {"a": {"share": 1}}}, "lacks players.a.rules"),
        ({"players": {"a": {"rules": "tft", "share": 10}}}, "players.a.share cannot be 10"),
        ({"players": {"a": {"rules": [{"fitt": "x"}]}}}, "'fitt'.*'fit'"),
        ({"players": {"a": {"rules": [{"fit": "x", "player": "new"}]}}}, "'player'.*'players'"),
        ({"players": {"a": {"rules": [3]}}}, "names no rule"),
        ({"vary": {"game.nois": [0]}}, "'game.nois'.*'game.noise'"),
        ({"vary": {"noise": [0]}}, "'noise'.*'game.noise'"),
        ({"vary": {"players.bot.share": [0]}}, "'players.bots.share'"),
        ({"vary": {"players.bots.tolerence": [0]}}, "'players.bots.tolerance'"),
        ({"vary": {"interventions.1.round": [2]}}, "Unknown key"),
        ({"vary": {"game.noise": [0.1, 0.1]}}, "twice"),
        ({"vary": {"game.noise": []}}, "no value"),
        ({"vary": {"game.noise": 0.1}}, "valid list"),
        ({"vary": {"game.noise": [0, 2]}}, "In the condition game.noise = 2"),
        ({"vary": {"players.bots.share": [0.2, 0.01]}}, "under one player.*share = 0.01"),
        ({"vary": {f"game.{k}": list(range(20)) for k in "RSTP"}, "replicates": 1}, "160,000 con"),
        ({"replicates": 6_000_000}, "12,000,000 runs"),
        ({"interventions": [{"round": 99, "game": {"noise": 0}}]}, "never played"),
        ({"statistics": ["nothing"]}, "Unknown statistic"),
    ],
)
def test_a_mistake_is_named_before_any_batch_runs(keys, message, monkeypatch):
    monkeypatch.delattr("mesa_reciprocity.scenarios.sweep.map_parts")
    with pytest.raises(InputError, match=message):
        simulate(BASE | keys)


def test_a_scenario_written_back_reads_the_same():
    scenario = load_scenario(BASE | {"interventions": {"round": 2, "game": {"noise": 0.5}}})
    assert load_scenario(tomllib.loads(scenario.to_toml())) == scenario


def test_a_key_serves_the_conditions_that_take_it():
    vary = {"structure.name": ["pairs", "ring"], "game.name": ["dilemma", "donation"]}
    found = conditions(vary=vary | {"game.b": [7]})
    assert [it.game.label for it in found[:2]] == ["dilemma:noise=0.05", "donation:noise=0.05,b=7"]
    assert [it.design.structure.degree for it in found] == [1, 1, 2, 2]


def test_a_varied_structure_may_be_a_file_or_carry_settings(tmp_path):
    (tmp_path / "net.csv").write_text("source,target\na,b\nb,c\nc,d\nd,e\n")
    vary = {"structure": ["ring:degree=4", "net.csv", {"name": "star_graph", "size": 5}]}
    ring, file, star = load_scenario(BASE | {"vary": vary}, folder=tmp_path).conditions()
    assert (ring.design.structure.size, ring.design.structure.degree) == (10, 4)
    assert list(file.design.structure.labels) == list("abcde")
    assert star.design.structure.graph.degree[0] == 5


@pytest.mark.parametrize("key", ["players.bots.tolerance", "players.bots.cure.tolerance"])
def test_a_rules_parameter_can_vary(key):
    found = conditions(vary={key: [0, 5], "players.bots.rules": ["cure:discount=0.5", "tft"]})
    assert [it.design.rules["bots"][COOPERATE].label for it in found] == [
        "cure:discount=0.5,tolerance=0",
        "tft",
        "cure:discount=0.5,tolerance=5",
        "tft",
    ]


@pytest.mark.parametrize(
    "keys",
    [
        {"game": "mine.py:Mine"},
        {"players": {"rules": [{"name": "mine.py:Mine"}]}},
        {"interventions": [{"round": 2, "rules": "mine.py:Mine"}]},
        {"statistics": "mine.py:mine"},
        {"vary": {"players.bots.rules": ["tft", "mine.py:Mine"]}},
        {"recover": {"rules": ["mine.py:Mine"]}},
    ],
)
def test_no_code_runs_unless_allowed(keys, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="--allow-code"):
        simulate(load_scenario(BASE | keys, folder=tmp_path))
    assert not (tmp_path / "ran").exists()
