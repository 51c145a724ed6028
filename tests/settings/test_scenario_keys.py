"""Every scenario key takes effect or is refused, in every kind of scenario."""
# ruff: noqa: E501

import inspect
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import get_args

import pytest
import tomli_w
from mesa_reciprocity.cli import main
from mesa_reciprocity.environments import games
from mesa_reciprocity.environments.design import structures
from mesa_reciprocity.environments.evolution.selection import PROCESSES
from mesa_reciprocity.scenarios import Scenario
from mesa_reciprocity.scenarios.evolving import ON_MATRIX, PAYOFF_KEYS
from mesa_reciprocity.scenarios.schema import Section
from mesa_reciprocity.scenarios.sources import FIT_KEYS

RULES = 'game.name = "dilemma"; game.noise = 0.1; seed = 1; players.a.rules = "gtft"; players.b.rules = "cure"'
AGENTS = f'{RULES}; rounds = 4; players.b.share = 0.4; structure.name = "ring"; structure.size = 12'
# They read the payoffs, and differ, so that the game and the seats show in the tables.
RESPONDERS = 'players.a.rules = "logit-response:sensitivity=0.2"; players.b.rules = "logit-response:sensitivity=2"'
# The command, and a scenario for it. A semicolon ends a line.
KINDS = {
    "simulate": ("simulate --workers 1", f"{AGENTS}; replicates = 2"),
    "agents": ("evolve --workers 1", f'{AGENTS}; replicates = 2; evolution.process = "fermi"'),
    "replicator": ("evolve", f'{RULES}; players.b.rules = "alld"; evolution.process = "replicator"; evolution.generations = 50'),
    "fixation": ("evolve", f'{RULES}; players.b.rules = "alld"; evolution.process = "fixation"; evolution.size = 9'),
    "recover": ("recover --workers 1", f'{AGENTS}; {RESPONDERS}; replicates = 1; recover.chains = 2; recover.draws = 20; recover.tune = 20'),
    "check": ("check cure --replicates 20 --scenario", f'{AGENTS}; {RESPONDERS}; players.a.rules = {{fit = "cure"}}'),
}  # fmt: skip
# These fit, so `make validate` runs them.
SLOW = ("recover", "check")

CHANGE = 'interventions.round = 2; interventions.rules = "alld"'
BOTH_ROLES = 'game = "ultimatum"; players.a.rules = ["cox-proposer", "logit"]; players.b.rules = ["always-selfish", "always-accept"]'
PEOPLE = f'{BOTH_ROLES}; players.a.rules = ["cox-proposer", {{fit = "fit"}}]'
# Each is tried in every kind: a key with a value, and after `<` what else it needs.
KEYS = [
    "format = 2",
    "seed = 2",
    "rounds = 3",
    "matches = 2",
    "continuation = 0.8",
    "rematch = true < matches = 2",
    "replicates = 3",
    "last = 1",
    'statistics = "mine.py:rows"',
    'game.name = "snowdrift"',
    'structure.name = "bipartite"',
    'structure.file = "net.csv" < structure = "pairs:size=8"',
    'players.b.rules = "wsls"',
    "players.b.share = 0.2",
    'players.c.count = 3 < players.c.rules = "alld"; players.c.count = 1',
    'players.b.place = "alternate"',
    'players.c.nodes = [2] < players.c.rules = "alld"; players.c.nodes = [1]',
    f"interventions.round = 3 < {CHANGE}",
    f"interventions.match = 2 < {CHANGE}; matches = 2",
    f"interventions.game.P = 2 < {CHANGE}",
    f'interventions.players = "a" < {CHANGE}',
    f"interventions.nodes = [1] < {CHANGE}",
    f"interventions.share = 0.5 < {CHANGE}",
    f'interventions.rules = "allc" < {CHANGE}',
    "rewiring.chance = 0.9",
    "rewiring.rewire = false < rewiring.chance = 0.9",
    'rewiring.players = "a" < rewiring.chance = 0.9',
    'evolution.process = "death-birth"',
    'recover.rules = "tft"',
    f'recover.decision = "accept" < {BOTH_ROLES}',
    'recover.players = "a"',
    'recover.formulas = "sensitivity ~ players"',
    'recover.priors = "sensitivity:typical=2"',
    "recover.chains = 3",
    "recover.draws = 30",
    "recover.tune = 30",
    "recover.target_accept = 0.6",
    'vary."game.R" = [3, 4]',
]

PROPOSERS = BOTH_ROLES.replace('"ultimatum"', '{name = "ultimatum"}')
GROUPS = 'game.name = "public-goods"; structure = "groups:size=12"'
LINKING = 'game.name = "donation"; game.moves = "one"; game.review = 0.5; game.noise = 0.2; players.a.rules = ["tft", "linker"]; players.b.rules = ["tft", "linker"]'
MUTATING = "evolution.mutation = 0.5"
SIMULATED = 'players.b.rules = "roth-erev"; evolution.games = 20; evolution.horizon = 10'
# Each is tried in one kind, and must change its result. Games' numbers need no line.
KEYS_OF = {
    "simulate": [
        'game.moves = "one"',
        'game.memory = "per-partner" < structure = "well-mixed:size=12"',
        f"game.n = 3 < {GROUPS}",
        f'game.choice_sets = "50/5" < {PROPOSERS}',
        f"game.shuffle = false < {PROPOSERS}",
        f'game.pie = 60 < {PROPOSERS}; game.choice_sets = "50/5"',
        'game.offers = [9] < game = {name = "ultimatum", offers = [40]}; structure = "pairs:size=4"; players.a.rules = "logit"; players.b.rules = "logit"',
        "game.summed = true",
        'game.self_play = true < game.moves = "one"',
        'game.weighted = true < structure = {file = "net.csv"}',
        f"game.reputation_rounds = 3 < {LINKING}",
        f'game.points = 4 < {GROUPS}; game.noise = 0; game.endowment = 20; game.punishment = 3; players.a.rules = "random"; players.b.rules = "random"',
        f'structure.roles_apart = false < {PROPOSERS}; structure = {{name = "well-mixed", size = 12}}',
        "structure.size = 10",
        "structure.degree = 2",
        'structure.members = 3 < structure.name = "groups"',
        'structure.periodic = false < structure.name = "lattice"; structure.size = 16',
        'structure.rewiring = 0.9 < structure.name = "small-world"',
        f'vary."players.a.fit" = ["fit"] < {PEOPLE}; players.a.rules = ["cox-proposer", {{fit = "none"}}]',
        f'players.a.rules = ["cox-proposer", {{fit = "fit", players = "fitted"}}] < {PEOPLE}',
        f'players.a.rules = ["cox-proposer", {{fit = "fit", given.cue = "none"}}] < {PEOPLE}',
    ],
    "agents": [
        "evolution.every = 2",
        'evolution.among = "all"',
        'evolution.payoff = "total"',
        "evolution.selection = 9",
        "evolution.revising = 0.3",
        MUTATING,
        f'evolution.mutants = ["a"] < {MUTATING}',
        "evolution.copy_error.tolerance = 2",
    ],
    "replicator": [
        "evolution.generations = 9",
        MUTATING,
        f"evolution.mutation_size = 0.1 < {MUTATING}",
        f"evolution.mutation_from = 30 < {MUTATING}",
        f'evolution.mutants = ["a"] < {MUTATING}',
        'evolution.fitness = "shifted"',
        "evolution.background = 5",
        "evolution.grid = [0.1, 0.9]",
        'evolution.independent_states = true < game.name = "stochastic"; evolution.background = 2',
        f"evolution.games = 30 < {SIMULATED}",
        f"evolution.horizon = 20 < {SIMULATED}",
        "evolution.rounds = 2",
    ],
    "fixation": ["evolution.size = 5", "evolution.selection = 0.1", 'evolution.fitness = "linear" < evolution.selection = 0.1'],
}  # fmt: skip
# These change how a result is reached and not the result, or the lines above show them by rule.
SHOWN_OTHERWISE = {
    "evolution.shortcut",
    "structure.ignore_weights",
    "fit.fit",
    "fit.players",
    "fit.given",
}
# Each of these needs files of its own, and has its test in tests/scenarios.
SHOWN_OTHERWISE |= {"dynamics", "players.agent", "track_record"}
# Each can have no effect.
IDLE = [
    "rematch = true",
    "game.strangers = true",
    'players.c.place = "hubs" < players.c.rules = "alld"; players.c.nodes = [1]',
    'structure.degree = 2 < game = "ultimatum:offers=9"; players.a.rules = "logit"; players.b.rules = "logit"',
    'evolution.mutants = ["a"] < evolution.process = "fermi"',
    'structure.size = 10 < structure.name = "ring:size=9"',
]  # fmt: skip


def table_of(*texts):
    """Each line is laid over those before it. A value in braces replaces a whole table."""
    table = {}
    for line in filter(str.strip, ";".join(texts).split(";")):
        value, inner = tomllib.loads(f"it ={line.partition('=')[2]}")["it"], table
        *above, key = path_of(line)
        for step in above:
            inner[step] = inner[step] if isinstance(inner.get(step), dict) else {}
            inner = inner[step]
        inner[key] = value
    return table


def path_of(line):
    table, path = tomllib.loads(line.partition("=")[0] + "= 0"), []
    while isinstance(table, dict):
        [(key, table)] = table.items()
        path.append(key)
    return path


def key_of(entry):
    first, *rest = path_of(entry)
    return ".".join([first, *rest[first == "players" :][: first != "vary"]])


@pytest.fixture(scope="module")
def verdict(bench):
    known = {}

    def observe(kind, *lines):
        command, base = KINDS[kind]
        (bench.folder / "s.toml").write_text(text := tomli_w.dumps(table_of(base, *lines)))
        if (kind, text) not in known:
            known[kind, text] = bench.run(f"{command} s.toml --allow-code")
        return known[kind, text]

    def find(kind, entry):
        line, _, needs = entry.partition("<")
        return bench.verdict(observe(kind, needs), observe(kind, needs, line))

    find.observe, find.known = observe, known
    return find


@pytest.fixture(scope="module")
def cure(bench):
    """A fit of the scenario's own log, for `check`."""
    with chdir(bench.folder):
        Path("s.toml").write_text(tomli_w.dumps(table_of(AGENTS, "replicates = 1")))
        main(["simulate", "s.toml", "--log", "--out", "played"], standalone_mode=False)
        fit = "fit played/log.csv --rule cure --method ml --bootstrap 0 --out cure"
        main(fit.split(), standalone_mode=False)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in SLOW])
def test_a_scenario_gives_the_same_twice(verdict, kind):
    first = verdict.observe(kind)
    verdict.known.clear()
    assert not first.error and verdict.observe(kind) == first


@pytest.mark.validate
@pytest.mark.parametrize("kind", SLOW)
def test_a_scenario_that_fits_gives_the_same_twice(verdict, cure, kind):
    test_a_scenario_gives_the_same_twice(verdict, kind)


@pytest.mark.parametrize("entry", KEYS, ids=key_of)
def test_no_kind_of_scenario_ignores_a_key(verdict, entry):
    # Exact payoffs need no seed, and the result is as repeatable as it asks.
    spared = (*SLOW, *ON_MATRIX) if key_of(entry) == "seed" else SLOW
    found = {kind: verdict(kind, entry) for kind in KINDS if kind not in spared}
    assert "ignored" not in found.values(), found
    assert "changes" in found.values() or key_of(entry).startswith(("format", "recover")), found


@pytest.mark.validate
@pytest.mark.parametrize("entry", KEYS, ids=key_of)
def test_no_scenario_that_fits_ignores_a_key(verdict, cure, entry):
    found = {kind: verdict(kind, entry) for kind in SLOW}
    assert "ignored" not in found.values(), found
    assert found["recover"] == "changes" or not key_of(entry).startswith("recover"), found


@pytest.mark.parametrize(
    ("kind", "entry"),
    [pytest.param(k, it, id=f"{k}-{key_of(it)}") for k, each in KEYS_OF.items() for it in each],
)
def test_a_key_of_one_kind_changes_its_result(verdict, kind, entry):
    assert verdict(kind, entry) == "changes", verdict.observe(kind, *entry.split("<")[::-1]).error


@pytest.mark.parametrize("name", games.BUILT_IN)
def test_each_number_of_a_game_changes_the_result_or_is_refused(verdict, name):
    needs = f'game = {{name = "{name}"}}; structure = "groups:size=12"; rounds = 8'
    needs += '; players.a.rules = "random"; players.b.rules = "random"'
    assert not verdict.observe("simulate", needs).error
    for key, parameter in games.BUILT_IN[name].parameters().items():
        value = min((parameter.default or 0) + 0.25, parameter.high)
        assert verdict("simulate", f"game.{key} = {value} < {needs}") != "ignored", key


@pytest.mark.parametrize("entry", IDLE, ids=key_of)
def test_a_key_that_lacks_what_it_needs_is_refused(verdict, entry):
    assert verdict("simulate", entry) == "refused"


def section_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def all_keys():
    for name, declared in Scenario.model_fields.items():
        if section := section_of(declared.annotation):
            yield from (f"{name}.{key}" for key in section.model_fields)
        elif name not in ("game", "structure", "evolution"):
            yield name
    yield from (f"fit.{key}" for key in FIT_KEYS)
    for game in games.BUILT_IN.values():
        yield from (f"game.{key}" for key in game.option_names())
    for name in structures.BUILT_IN:
        yield from (f"structure.{key}" for key in structures.structure_keys(name))
    of_processes = {key for process in PROCESSES.values() for key in process.takes.model_fields}
    of_processes |= {key for it in ON_MATRIX.values() for key in inspect.signature(it).parameters}
    of_processes -= {"rules", "start", "seed", "conditions"}
    yield from (f"evolution.{key}" for key in (*of_processes, *PAYOFF_KEYS))


def test_every_key_is_tried():
    tried = {key_of(it) for each in (KEYS, IDLE, *KEYS_OF.values()) for it in each}
    missing = sorted(set(all_keys()) - tried - SHOWN_OTHERWISE)
    assert not missing, (
        f"Show that {missing} take effect. Add one line for each to KEYS in this file, or to "
        "KEYS_OF if it belongs to a game, structure or process: 'key = value', or "
        "'key = value < other.key = value' where it needs other keys."
    )
