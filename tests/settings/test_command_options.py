"""Every option of every command takes effect, or draws a warning where it cannot."""
# ruff: noqa: E501

import inspect
import shutil
from importlib.util import find_spec

import click
import pandas as pd
import pytest
from mesa_reciprocity.cli import main

SCORE = "score pd.csv --rule tft"
FIT = "fit pd.csv --rule cure"
CHECK = "check fit-ml --replicates 20 --seed 1"
EVENTS = "events fit-ml timed.csv --task ug"
RAW = "import export.csv --column participant=subject --column round=trial --column offer=kept --column action=choice --yes 0"
LEARNERS = "payoffs roth-erev random --games 20 --horizon 10 --seed 1"
# A command, and after `|` the option that must change what it prints or writes. Long work stops
# at its function in STAND_INS, or at one named after `@`, whose arguments must then change.
OPTIONS = [
    "demo | --seed 2",
    *(f"{it} | --seed 2" for it in ("simulate s.toml", "evolve e.toml", "recover s.toml", FIT, CHECK)),
    *(f"{it} | --replicates 21" for it in ("simulate s.toml", "evolve e.toml", "recover s.toml", CHECK)),
    *(f"{it} | --workers 2" for it in ("simulate s.toml", "evolve e.toml", "recover s.toml")),
    *(f"{it} | --scheduler unused" for it in ("simulate s.toml", "evolve e.toml", "recover s.toml")),
    *(f"{it} code.toml | --allow-code" for it in ("simulate", "evolve", "recover")),
    "simulate s.toml | --log",
    "evolve e.toml | --log",
    f"{SCORE} | --rule wsls",
    "score pd.csv --rule roth-erev --game dilemma | --game dilemma:T=9",
    "score log.csv --rule random --decision accept | --decision propose",
    f"{SCORE} | --by arm",
    f"{SCORE} | --where 'round > 2'",
    f"{SCORE} | --score-where 'round > 2'",
    f"{FIT} | --rule tft",
    f"{FIT} | --game dilemma",
    f"{FIT} | --decision cooperate",
    f"{FIT} | --formula 'tolerance ~ arm'",
    f"{FIT} | --prior tolerance:typical=2",
    f"{FIT} | --by arm",
    f"{FIT} | --pooling none",
    f"{FIT} | --where 'round > 2'",
    f"{FIT} | --score-where 'round > 2'",
    f"{FIT} | --method ml",
    f"{FIT} | --prior-only",
    f"{FIT} | --sampler nuts",
    f"{FIT} | --draws 30",
    f"{FIT} | --tune 30",
    f"{FIT} | --chains 3",
    f"{FIT} | --target-accept 0.9",
    f"{FIT} | --interval 0.8",
    f"{FIT} | --cores 1",
    f"{FIT} | --no-progress",
    f"{FIT} --method ml | --starts 3",
    f"{FIT} --method ml | --bootstrap 3",
    f"{FIT} --method ml | --cluster arm",
    "compare fit fit | --leave-out rounds",
    "compare fit fit --leave-out participants | --folds 3",
    "compare fit fit --leave-out rounds | --later 0.5",
    "compare fit fit --leave-out rounds | --seed 2",
    "compare fit fit --leave-out rounds | --workers 2",
    "compare fit fit --leave-out rounds | --scheduler unused",
    "compare fit fit | --allow-code",
    "compare fit fit | --cluster session",
    "compare fit fit --cluster session | --log log.csv",
    *(f"{it} | --interval 0.8" for it in ("compare fit fit", "recover s.toml", "simulate s.toml", CHECK)),
    *(f"forecast fit | {it}" for it in ("--leave-out session", "--folds 3", "--log pd.csv", "--game dilemma", "--by arm", "--other-role tft", "--replicates 21", "--interval 0.8", "--seed 2", "--workers 2", "--scheduler unused", "--allow-code")),
    *(f"{CHECK} | {it} @ inference.checks.checking:check" for it in ("--log pd.csv", "--game dilemma")),
    "import twice.csv --repeated first --out new.csv | --repeated last",
    f"{CHECK} | --scenario design.toml",
    f"{CHECK} | --other-role always-accept",
    f"{CHECK} | --players new @ inference.checks.checking:check",
    f"{CHECK} | --by session",
    f"{CHECK} | --where 'round > 2'",
    f"{CHECK} --scenario code.toml | --allow-code @ inference.checks.checking:check",
    f"{EVENTS} | --task other",
    f"{EVENTS} | --onset later",
    f"{EVENTS} | --duration 0",
    f"{EVENTS} | --run half",
    f"{EVENTS} | --condition half",
    f"{EVENTS} | --modulator p",
    f"{EVENTS} | --wide",
    "events coded timed.csv --task ug | --allow-code",
    "payoffs tft wsls | --game donation",
    "payoffs tft wsls | --noise 0.1",
    "payoffs tft alld | --continuation 0.5",
    "payoffs allc alld --game public-goods:n=4 | --copies 2",
    "payoffs tft wsls --game stochastic --noise 0.1 | --independent-states",
    f"{LEARNERS} | --games 30",
    f"{LEARNERS} | --horizon 20",
    "payoffs tft alld | --rounds 20",
    f"{LEARNERS} | --seed 2",
    "payoffs tft wsls | --json",
    "reproduce li2022 | --quick",
    "reproduce li2022 | --log pd.csv",
    "reproduce li2022 | --seed 2",
    "explore | --game donation",
    "explore | --rule wsls",
    "explore --game ultimatum | --fit fit",
    "explore | --network net.csv",
    "explore | --seed 2",
    "explore | --port 0",
    "explore | --no-browser",
    "explore | --allow-code",
    "import pd.csv | --out new.csv",
    "import pd.csv --out net.csv | --overwrite @ inference.readers:import_log",
    "import pd.csv | --save-options new.toml",
    "import pd.csv | --left-out new.csv",
    "import pd.csv --out new.csv | --decision cooperate",
    "import log.csv --game ultimatum:pie=100 --pie 90 | --game ultimatum",
    "import pd.csv --out new.csv | --column session=arm",
    "import pd.csv --out new.csv | --yes 0",
    "import pd.csv --out new.csv | --no 1",
    "import pd.csv --out new.csv | --missing x",
    f"{RAW} --amounts proposer --pie 20 --out new.csv | --pie 40",
    f"{RAW} --confirm acceptance --amounts proposer --pie 20 --out new.csv | --amounts responder",
    "import shares.csv --out new.csv | --fraction",
    "import pd.csv --out new.csv | --missed-where arm=x",
    "import pd.csv | --include bots @ inference.readers.importing:read_files",
    "import pd.csv | --table subjects @ inference.readers.importing:read_files",
    "import pd.csv | --order pre,post @ inference.readers.importing:read_files",
    "import pd.csv | --row-per pair @ inference.readers.importing:read_files",
    "import pd.csv --out new.csv | --keep arm=x",
    "import pd.csv | --keep-column arm @ inference.readers.importing:read_files",
    "import pd.csv | --confirm groups @ inference.readers.importing:read_files",
    "import pd.csv | --sessions people.csv @ inference.readers.importing:read_files",
    "import pd.csv --out new.csv | --set site=Brno",
    "import pd.csv | --format otree @ inference.readers.importing:read_files",
    "import sheets.xlsx --out new.csv | --sheet second",
    "import pd.csv --format otree | --app game @ inference.readers.importing:read_files",
    "import latin.csv --encoding latin-1 --out new.csv | --encoding cp1250",
    "import marks.csv --decimal . --out new.csv | --decimal ,",
    "import pd.csv --out new.csv | --participants people.csv",
    "import alone.csv --out new.csv | --network net.csv",
    "import export.csv --out new.csv | --options options.toml",
]  # fmt: skip
# Here the option can do nothing, so it must draw a warning that it has no effect, or be refused.
IDLE = [
    "evolve matrix.toml | --workers 2",
    "evolve matrix.toml | --scheduler unused",
    "evolve matrix.toml | --replicates 5",
    "evolve matrix.toml | --log",
    f"{CHECK} --scenario plain.toml | --players new @ inference.checks.checking:check",
    f"{CHECK} --scenario design.toml | --other-role always-accept",
    f"{CHECK} --log log.csv | --players fitted @ inference.checks.checking:check",
    "compare fit fit | --folds 3",
    "compare fit fit | --later 0.5",
    "compare fit fit | --workers 2",
    "payoffs tft wsls | --overwrite",
    "payoffs tft wsls | --games 30",
    "payoffs tft wsls | --copies 2",
    "payoffs tft wsls | --independent-states",
    "import pd.csv | --overwrite",
    "import pd.csv | --pie 20",
    "import pd.csv | --amounts proposer",
    "import pd.csv | --fraction",
    "import pd.csv | --sheet second",
    "import pd.csv | --app game",
    "import pd.csv | --include bots",
    "import pd.csv | --table subjects",
    "import pd.csv | --order pre,post",
    "import sheets.xlsx --sheet second | --encoding latin-1",
    "rules | cure:tolerance=2",
]


def serve(seen, setup, port, announce):
    seen += [repr(setup), port, inspect.getclosurevars(announce).nonlocals]


POOL = {"runtime.pool:_on_processes": None, "runtime.pool:_on_cluster": None}
STAND_INS = {
    "simulate": POOL,
    "evolve": POOL,
    "fit": {"inference.estimation.fitting:fit": None},
    "compare": {"inference.comparison.ranking:compare": None},
    "forecast": {"inference.forecasting.forecasting:forecast": None},
    "recover": {"scenarios.recovery:recover": None},
    "demo": {"reports.demo:run_demo": None},
    "reproduce": {"reports.studies:reproduce": None},
    "explore": {
        "reports.explorer.server:serve": serve,
        "reports.explorer.model:try_out": lambda *_: None,
    },
}
SCENARIO = """seed = 1
rounds = 3
structure = "ring:size=6"
players.a = {rules = "gtft", share = 0.5}
players.b.rules = "random"
"""


@pytest.fixture(scope="module", autouse=True)
def inputs(bench):
    folder, varied = bench.folder, 'vary."game.noise" = [0.1, 0.2]\nreplicates = 2\n'
    evolving = 'evolution.process = "fermi"\n'
    texts = {
        "s.toml": SCENARIO + varied,
        "plain.toml": SCENARIO,
        "twice.csv": "participant,round,action\n1,1,0\n1,1,1\n1,2,1\n",
        "e.toml": SCENARIO + varied + evolving,
        "code.toml": SCENARIO.replace("gtft", "mine.py:Mine") + evolving,
        "design.toml": 'rounds = 3\ngame = "ultimatum"\nstructure = "pairs:size=4"\n'
        'players.rules = [{fit = "fit-ml"}, "logit"]',
        "matrix.toml": 'players.a.rules = "tft"\nplayers.b.rules = "alld"\n'
        'evolution = {process = "fixation", size = 9}',
        "people.csv": "participant,age\n1,20\n2,30\n",
        "shares.csv": "participant,round,offer,action\n1,1,0.4,1\n1,2,0.1,0\n",
        "marks.csv": 'participant,round,action,rt\n1,1,1,"1,234"\n1,2,0,"2,345"\n',
        "alone.csv": "participant,round,action\n1,1,1\n2,1,0\n3,1,1\n4,1,1\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "latin.csv").write_bytes(b"participant,round,action\nJi\xf8i,1,1\n")
    rows = [(p, q, r, (r + p) % 3 % 2, arm) for p, q, arm in ((1, 2, "x"), (2, 1, "y")) for r in range(1, 7)]  # fmt: skip
    log = pd.DataFrame(rows, columns=["participant", "partner", "round", "action", "arm"])
    log.assign(arm=(log["round"] > 3).map({False: "x", True: "y"})).to_csv(folder / "pd.csv", index=False)  # fmt: skip
    with pd.ExcelWriter(folder / "sheets.xlsx") as book:
        for name in ("first", "second"):
            log.assign(session=name).to_excel(book, sheet_name=name, index=False)
    timed = pd.read_csv(folder / "log.csv").eval("onset = round * 9 + match * 900")
    timed = timed.assign(later=timed.onset + 1, duration=2, half=1 + (timed["round"] > 4))
    timed.to_csv(folder / "timed.csv", index=False)
    coded = shutil.copytree(folder / "fit-ml", folder / "coded")
    record = (coded / "fit.json").read_text()
    (coded / "fit.json").write_text(record.replace('"name": "cox-proposer"', '"name": "m.py:CoxProposer"', 1))  # fmt: skip
    (coded / "m.py").write_text("from mesa_reciprocity.agents.rules import CoxProposer")
    (folder / "taken").mkdir()
    (folder / "taken/notes.txt").touch()


def parts_of(entry):
    line, _, stop = map(str.strip, entry.partition("@"))
    command, _, option = map(str.strip, line.partition("|"))
    return command, option, stop


def tried(bench, entry):
    """What came of the command, without the option and with it."""
    command, option, stop = parts_of(entry)
    stand_ins = {stop: None} if stop else STAND_INS.get(command.split()[0])
    if command.startswith("explore") and not find_spec("solara"):
        pytest.skip("the explorer is an extra")
    if (command, stop) not in (known := vars(bench).setdefault("known", {})):
        known[command, stop] = bench.run(command, stand_ins)
    return known[command, stop], bench.run(f"{command} {option}", stand_ins)


def name_of(entry):
    command, option, _ = parts_of(entry)
    return f"{command.split()[0]} {option.split()[0]}"


def options_of(verb):
    declared = main.get_command(click.Context(main), verb).params
    return [it for it in declared if isinstance(it, click.Option)]


VERBS = main.list_commands(click.Context(main))
FIRST = {name_of(it).split()[0]: parts_of(it)[0] for it in reversed(OPTIONS)}
READING = {it.opts[0] for it in options_of("import") if it.name.startswith("read_")}
# These are tried by rule, for every command that has them.
SHARED = [
    f"{FIRST[verb]} | {parts_of(entry)[1]} @ inference.readers:import_log"
    for verb in FIRST.keys() - {"import"}
    for entry in OPTIONS
    if (flag := name_of(entry).removeprefix("import ")) in READING
    and any(it.opts[0] == flag and it.name.startswith("read_") for it in options_of(verb))
]
SAVING = sorted(it for it in FIRST if it != "import" and "out" in {o.name for o in options_of(it)})


@pytest.mark.parametrize("entry", OPTIONS + sorted(SHARED), ids=name_of)
def test_an_option_takes_effect(bench, entry):
    without, with_it = tried(bench, entry)
    assert bench.verdict(without, with_it, name_of(entry).split()[1]) == "changes", with_it.error


@pytest.mark.parametrize("entry", IDLE, ids=name_of)
def test_an_option_that_can_do_nothing_says_so(bench, entry):
    without, with_it = tried(bench, entry)
    assert not without.error
    assert bench.verdict(without, with_it, name_of(entry).split()[1]) in ("warns", "refused")


@pytest.mark.parametrize("command", ["simulate s.toml", CHECK, EVENTS, LEARNERS])
def test_a_command_gives_the_same_twice(bench, command):
    first, second = tried(bench, f"{command} |")
    assert first == second and not first.error


@pytest.mark.parametrize("verb", SAVING)
def test_out_names_the_folder_and_overwrite_opens_it(bench, verb):
    def stop(seen, result, claimed, command, figures):
        raise bench.Reached

    stand_ins = STAND_INS.get(verb, {}) | {"reports.saving:save_claimed": stop}
    assert "taken exists already" in bench.run(f"{FIRST[verb]} --out taken", stand_ins).error
    assert not bench.run(f"{FIRST[verb]} --out taken --overwrite", stand_ins).error


def test_every_option_is_tried():
    shown = {*map(name_of, OPTIONS + SHARED)}
    shown |= {f"{verb} {flag}" for verb in SAVING for flag in ("--out", "--overwrite", "--figures")}
    missing = [
        f"{verb} {it.opts[0]}"
        for verb in VERBS
        for it in options_of(verb)
        if shown.isdisjoint(f"{verb} {flag}" for flag in (*it.opts, *it.secondary_opts))
    ]
    assert not missing, (
        f"Show that {missing} take effect. Add one line for each to OPTIONS in this file: "
        "'command arguments | --option value'. If the command samples or is slow, name the "
        "function that does the work in STAND_INS. Where an option can do nothing, add that to IDLE."
    )
