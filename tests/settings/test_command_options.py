"""Every option of every command takes effect, or is refused where it cannot."""
# ruff: noqa: E501

import multiprocessing
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import chdir
from pathlib import Path

import click
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from mesa_reciprocity.cli import main

SCORE = "score pd.csv --rule tft"
FIT = "fit pd.csv --rule moody --seed 1 --draws 20 --tune 20 --chains 2"
ML = "fit players.csv --rule moody --method ml --seed 1 --starts 2 --bootstrap 5"
NUTS = "fit players.csv --rule coin --sampler nuts --seed 1 --draws 20 --tune 20 --chains 1 --no-progress"
CHECK = "check fit --replicates 20 --seed 1"
COMPARE = "compare coin moody --seed 1"
FOLDS = f"{COMPARE} --leave-out participants --folds 2 --workers 1"
LATER = f"{COMPARE} --leave-out rounds --workers 1"
FORECAST = "forecast coin --log sites.csv --leave-out arm --replicates 20 --seed 1"
RECOVER = "recover r.toml"
EVENTS = "events fit-ml timed.csv --task ug"
RAW = "import export.csv --column participant=subject --column round=trial --column offer=kept --column action=choice --yes 0"
NEW = "--out new.csv"
LEARNERS = "payoffs roth-erev random --games 20 --horizon 10 --seed 1"
# A command, and after `|` the option that must change what it prints or the tables that it writes.
OPTIONS = [
    *(f"{verb} --workers 1 | {option}" for verb in ("simulate s.toml", "evolve e.toml") for option in ("--seed 2", "--replicates 3", "--log")),
    *(f"{verb} code.toml --workers 1 | --allow-code" for verb in ("simulate", "evolve")),
    "simulate s.toml --workers 1 | --interval 0.8",
    f"{SCORE} | --rule wsls",
    "score pd.csv --rule roth-erev --game dilemma:R=3,S=0,T=5,P=1 | --game dilemma:R=3,S=0,T=9,P=1",
    "score log.csv --rule random --decision accept | --decision propose",
    f"{SCORE} | --by arm",
    f"{SCORE} | --where 'round > 2'",
    f"{SCORE} | --score-where 'round > 2'",
    f"{SCORE} | --keep arm=x",
    *(f"{EVENTS} | {option}" for option in ("--task other", "--onset later", "--duration 0", "--run half", "--condition half", "--modulator p", "--wide")),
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
    "import pd.csv | --out new.csv",
    "import pd.csv --out old.csv | --overwrite",
    "import pd.csv | --save-options new.toml",
    "import pd.csv | --left-out new.csv",
    f"import pd.csv {NEW} | --decision cooperate",
    "import log.csv --game ultimatum:pie=100 --pie 90 | --game ultimatum",
    f"import pd.csv {NEW} | --column session=arm",
    f"import pd.csv {NEW} | --yes 0",
    f"import pd.csv {NEW} | --no 1",
    f"import pd.csv {NEW} | --missing x",
    f"{RAW} --amounts proposer --pie 20 {NEW} | --pie 40",
    f"{RAW} --confirm acceptance --amounts proposer --pie 20 {NEW} | --amounts responder",
    f"import shares.csv {NEW} | --fraction",
    f"import pd.csv {NEW} | --missed-where arm=x",
    f"import otree.csv --column action=cooperate {NEW} | --include bots",
    f"import wide.csv --column action=cooperate --app first {NEW} | --app second",
    f"import ztree.xls --column action=Give --yes 1 --table subjects {NEW} | --table drafts",
    f"import bids --pie 100 {NEW} | --order pre,post",
    f"import pairs.csv {NEW} | --row-per pair",
    f"import roles.csv --game trust:endowment=10,multiplier=3 --column action=amount {NEW} | --first-mover seat=1",
    f"import twice.csv --repeated first {NEW} | --repeated last",
    f"import pd.csv {NEW} | --keep arm=x",
    f"import mails.csv {NEW} | --keep-column email",
    f"import patients.csv {NEW} | --confirm groups",
    f"import players.csv {NEW} | --sessions sessions.csv",
    f"import pd.csv {NEW} | --set site=Brno",
    f"import otree.csv --column action=player.cooperate --column participant=participant.code --column round=subsession.round_number {NEW} | --format table",
    f"import sheets.xlsx {NEW} | --sheet second",
    f"import latin.csv --encoding latin-1 {NEW} | --encoding cp1250",
    f"import marks.csv --decimal . {NEW} | --decimal ,",
    f"import pd.csv {NEW} | --participants people.csv",
    f"import alone.csv {NEW} | --network net.csv",
    f"import export.csv {NEW} | --options options.toml",
    *(f"explore --no-browser | {option}" for option in ("--game donation", "--rule wsls", "--network net.csv", "--seed 2")),
    "explore --no-browser --game ultimatum | --fit fit",
    "explore --no-browser --fit coded | --allow-code",
]  # fmt: skip
# These fit or refit, so `make validate` runs them.
SLOW_OPTIONS = [
    *(f"{FIT} | {option}" for option in ("--rule tft", "--formula 'first ~ side'", "--prior first:typical=0.9", "--by side", "--pooling none", "--correlated all", "--where 'round > 2'", "--score-where 'round > 2'", "--draws 30", "--tune 30", "--chains 3", "--interval 0.8", "--seed 2", "--keep arm=x")),
    "fit pd.csv --rule logit-response --method ml --bootstrap 0 --seed 1 | --game dilemma:R=3,S=0,T=5,P=1",
    "fit log.csv --rule coin --method ml --bootstrap 0 --seed 1 --decision accept | --decision propose",
    "fit players.csv --rule coin --seed 1 --draws 20 | --prior-only",
    "fit players.csv --rule coin --seed 1 | --method ml",
    "fit players.csv --rule coin --seed 1 --draws 20 --tune 20 --chains 1 | --sampler nuts",
    f"{NUTS} | --target-accept 0.6",
    *(f"{ML} | {option}" for option in ("--starts 1", "--bootstrap 3", "--cluster arm")),
    f"{COMPARE} | --leave-out rounds",
    *(f"{COMPARE} | {option}" for option in ("--interval 0.8", "--cluster participant")),
    f"{COMPARE} --cluster site | --log sites.csv",
    *(f"{FOLDS} | {option}" for option in ("--folds 3", "--seed 2")),
    f"{LATER} | --later 0.5",
    "compare coded fit | --allow-code",
    *(f"{CHECK} | {option}" for option in ("--seed 2", "--replicates 21", "--interval 0.8", "--scenario design.toml", "--other-role always-selfish", "--players new", "--by match", "--where 'round > 2'")),
    f"{CHECK} --scenario coded.toml | --allow-code",
    "check coin --replicates 20 --seed 1 | --log pd.csv",
    "check coin --replicates 20 --seed 1 --log pd.csv | --game dilemma:noise=0.3",
    *(f"{FORECAST} --workers 1 | {option}" for option in ("--leave-out session", "--folds 2", "--by session", "--replicates 21", "--interval 0.8", "--seed 2")),
    "forecast coin --replicates 20 --seed 1 --by arm | --log others.csv",
    "forecast coin --replicates 20 --seed 1 --by arm --log others.csv | --game dilemma:noise=0.3",
    "forecast fit --replicates 20 --seed 1 --by match --log strangers.csv | --other-role always-selfish",
    "forecast coded --replicates 20 --seed 1 --by match --log strangers.csv --other-role cox-proposer | --allow-code",
    *(f"{RECOVER} --workers 1 | {option}" for option in ("--seed 2", "--replicates 3", "--interval 0.8")),
    "recover coded-r.toml --workers 1 | --allow-code",
    "demo | --seed 2",
    "reproduce han2018 | --quick",
    "reproduce han2018 --quick | --seed 2",
]  # fmt: skip
# Here the option can do nothing.
IDLE = [
    *(f"evolve matrix.toml | {option}" for option in ("--workers 2", "--scheduler unused", "--replicates 5", "--log")),
    f"{CHECK} --scenario design.toml | --players new",
    f"{CHECK} --scenario design.toml | --other-role always-selfish",
    *(f"compare fit fit | {option}" for option in ("--folds 3", "--later 0.5", "--workers 2")),
    f"{ML} | --draws 30",
    f"{FIT} | --target-accept 0.9",
    f"{FIT} | --starts 3",
    *(f"payoffs tft wsls | {option}" for option in ("--overwrite", "--games 30", "--copies 2", "--independent-states")),
    *(f"import pd.csv | {option}" for option in ("--overwrite", "--pie 20", "--amounts proposer", "--fraction", "--sheet second", "--app game", "--include bots", "--table subjects", "--order pre,post")),
    "import sheets.xlsx --sheet second | --encoding latin-1",
]  # fmt: skip
IN_PARTS = ["simulate s.toml", "evolve e.toml", RECOVER, f"{COMPARE} --leave-out participants", FORECAST]  # fmt: skip
# These leave the result as it is, and have tests of their own below.
ELSEWHERE = {f"{line.split()[0]} {flag}" for line in IN_PARTS for flag in ("--workers", "--scheduler")}  # fmt: skip
ELSEWHERE |= {"fit --cores", "fit --progress", "explore --port", "explore --browser"}
ELSEWHERE |= {"reproduce --log", "collect --family", "collect --replicates", "collect --out"}

SCENARIO = """seed = 1
rounds = 3
structure = "ring:size=6"
players.a = {rules = "gtft", share = 0.5}
players.b.rules = "random"
"""
RECOVERY = """seed = 1
rounds = 5
replicates = 2
structure = "pairs:size=6"
players.rules = "coin"
recover = {rules = "coin", chains = 2, draws = 20, tune = 20}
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
        'players.rules = [{fit = "fit"}, "cox-proposer"]',
        "matrix.toml": 'players.a.rules = "tft"\nplayers.b.rules = "alld"\n'
        'evolution = {process = "fixation", size = 9}',
        "r.toml": RECOVERY,
        "coded-r.toml": RECOVERY.replace(
            'players.rules = "coin"', 'players.rules = "mine.py:Mine"'
        ),
        "coded.toml": 'rounds = 3\ngame = "ultimatum"\nstructure = "pairs:size=4"\n'
        'players.rules = [{fit = "coded"}, "cox-proposer"]',
        "old.csv": "",
        "roles.csv": "participant,group,seat,round,amount\na,1,1,1,4\nb,1,2,1,6\n",
        "sessions.csv": "session,room\n0,a\n1,b\n2,a\n3,b\n",
        "mails.csv": "participant,round,action,email\n1,1,1,a@example.org\n2,1,0,b@example.org\n",
        "pairs.csv": "participant,partner,round,action,others\n1,2,1,1,0\n1,2,2,0,0\n",
        "patients.csv": "participant,round,action,group\n"
        + "".join(f"{who},1,{who % 2},{'patient' if who < 3 else 'control'}\n" for who in range(6)),
        "otree.csv": "participant.code,participant._is_bot,player.cooperate,subsession.round_number\n"
        "ab,0,1,1\ncd,1,0,1\n",
        "wide.csv": "participant.code,first.1.player.cooperate,second.1.player.cooperate\nab,1,0\n",
        "ztree.xls": "".join(
            f"240101_0900 1 {table} {row}\n".replace(" ", "\t")
            for table, move in (("subjects", 1), ("drafts", 0))
            for row in ("Period Subject Give", f"1 1 {move}")
        ),
        **{
            f"bids/sub-1/ses-{visit}/func/sub-1_ses-{visit}_task-ug_events.tsv": "onset\tduration\ttrial_type\toffer\n1\t2\taccept\t40\n"
            for visit in ("pre", "post")
        },
        "people.csv": "participant,age\n1,20\n2,30\n",
        "shares.csv": "participant,round,offer,action\n1,1,0.4,1\n1,2,0.1,0\n",
        "marks.csv": 'participant,round,action,rt\n1,1,1,"1,234"\n1,2,0,"2,345"\n',
        "alone.csv": "participant,round,action\n1,1,1\n2,1,0\n3,1,1\n4,1,1\n",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "latin.csv").write_bytes(b"participant,round,action\nJi\xf8i,1,1\n")
    rows = [(p, q, r, (r + p) % 3 % 2, arm) for p, q, arm in ((1, 2, "x"), (2, 1, "y")) for r in range(1, 7)]  # fmt: skip
    log = pd.DataFrame(rows, columns=["participant", "partner", "round", "action", "arm"])
    log.assign(side=log.arm, arm=(log["round"] > 3).map({False: "x", True: "y"})).to_csv(folder / "pd.csv", index=False)  # fmt: skip
    sessions = [
        log.assign(session=number, arm="xxyz"[number], site=number % 2, action=(log.index * 7 + number) % 5 // 3)
        for number in range(4)
    ]  # fmt: skip
    players = pd.concat(sessions).eval("participant = participant + 2 * session\npartner = partner + 2 * session")  # fmt: skip
    players.drop(columns="site").to_csv(folder / "players.csv", index=False)
    players.to_csv(folder / "sites.csv", index=False)
    players.eval("participant = participant + 50\npartner = partner + 50\nsession = session + 9").to_csv(folder / "others.csv", index=False)  # fmt: skip
    pd.read_csv(folder / "log.csv").eval("participant = participant + 50\npartner = partner + 50").to_csv(folder / "strangers.csv", index=False)  # fmt: skip
    with pd.ExcelWriter(folder / "sheets.xlsx") as book:
        for name in ("first", "second"):
            log.assign(session=name).to_excel(book, sheet_name=name, index=False)
    timed = pd.read_csv(folder / "log.csv").eval("onset = round * 9 + match * 900")
    timed = timed.assign(later=timed.onset + 1, duration=2, half=1 + (timed["round"] > 4))
    timed.to_csv(folder / "timed.csv", index=False)
    coded = shutil.copytree(folder / "fit", folder / "coded")
    record = (coded / "fit.json").read_text()
    (coded / "fit.json").write_text(record.replace('"name": "cox-responder"', '"name": "m.py:CoxResponder"', 1))  # fmt: skip
    (coded / "m.py").write_text("from mesa_reciprocity.agents.rules import CoxResponder")
    (folder / "taken").mkdir()
    (folder / "taken/notes.txt").touch()


@pytest.fixture(scope="module")
def fits(bench):
    with chdir(bench.folder):
        for rule in ("coin", "moody"):
            line = f"fit players.csv --rule {rule} --formula {'chance' if rule == 'coin' else 'first'}~(1|session) --seed 1 --draws 100 --tune 50 --chains 2 --game dilemma:R=3,S=0,T=5,P=1 --out {rule}"
            main(line.split(), standalone_mode=False)


@pytest.fixture(autouse=True)
def explorer_without_a_browser(monkeypatch):
    """In place of serving its page, the explorer plays what the page would, and prints it."""

    def play(setup, port, announce):
        from mesa_reciprocity.reports.explorer.model import ExplorerModel

        model = ExplorerModel(lambda: setup)
        for _ in range(3):
            model.step()
        click.echo(model.datacollector.get_model_vars_dataframe().to_csv())

    monkeypatch.setattr("mesa_reciprocity.reports.explorer.server.serve", play)


def parts_of(entry):
    command, _, option = map(str.strip, entry.partition("|"))
    return command, option


def tried(bench, entry):
    """What came of the command, without the option and with it."""
    command, option = parts_of(entry)
    if command not in (known := vars(bench).setdefault("known", {})):
        known[command] = bench.run(command)
    return known[command], bench.run(f"{command} {option}")


def name_of(entry):
    command, option = parts_of(entry)
    return f"{command.split()[0]} {option.split()[0]}"


@pytest.mark.parametrize("entry", OPTIONS, ids=name_of)
def test_an_option_takes_effect(bench, entry):
    without, with_option = tried(bench, entry)
    assert bench.verdict(without, with_option) == "changes", with_option.error


@pytest.mark.validate
@pytest.mark.parametrize("entry", SLOW_OPTIONS, ids=name_of)
def test_an_option_of_a_slow_command_takes_effect(bench, fits, entry):
    test_an_option_takes_effect(bench, entry)


@pytest.mark.parametrize("entry", IDLE, ids=name_of)
def test_an_option_that_can_do_nothing_is_refused(bench, entry):
    command, option = parts_of(entry)
    assert re.search(
        "no effect|[Ll]eave .*out|Drop|are about offers", bench.run(f"{command} {option}").error
    )


@pytest.mark.parametrize("command", ["simulate s.toml --workers 1", EVENTS, LEARNERS, "explore --no-browser"])  # fmt: skip
def test_a_command_gives_the_same_twice(bench, command):
    first, second = tried(bench, f"{command} |")
    assert first == second and not first.error


@pytest.mark.validate
@pytest.mark.parametrize("command", [FIT, ML, NUTS, CHECK, FOLDS, LATER, f"{FORECAST} --workers 1", f"{RECOVER} --workers 1"])  # fmt: skip
def test_a_slow_command_gives_the_same_twice(bench, fits, command):
    test_a_command_gives_the_same_twice(bench, command)


@pytest.mark.validate
@pytest.mark.parametrize("command", IN_PARTS, ids=lambda line: line.split()[0])
def test_work_runs_where_it_is_sent_and_comes_out_the_same(bench, fits, command):
    from distributed import Client, LocalCluster, get_task_stream

    get_reusable_executor().shutdown()
    before = set(multiprocessing.active_children())
    here = bench.run(f"{command} --workers 1")
    assert not here.error and set(multiprocessing.active_children()) == before
    assert bench.run(f"{command} --workers 2") == here
    assert len(set(multiprocessing.active_children()) - before) == 2
    local = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**local, dashboard_address=None) as cluster,
        Client(cluster) as client,
        get_task_stream(client) as tasks,
    ):
        assert bench.run(f"{command} --scheduler {cluster.scheduler_address}") == here
    assert len(tasks.data) > 1


@pytest.mark.validate
def test_cores_limits_the_threads_of_a_fit(bench):
    def threads_of(line):
        started = set()
        threading.setprofile(lambda *_: started.add(threading.current_thread().name))
        try:
            assert not bench.run(line).error
        finally:
            threading.setprofile(None)
        return {name for name in started if name.startswith("ThreadPool")}

    moves = [
        (who, number, (who * number) % 3 % 2) for who in range(200) for number in range(1, 101)
    ]
    pd.DataFrame(moves, columns=["participant", "round", "action"]).assign(payoff=1, others=1).to_csv(bench.folder / "large.csv", index=False)  # fmt: skip
    line = "fit large.csv --rule cure:discount=fit --draws 10 --tune 10"
    assert not threads_of(f"{line} --cores 1") and threads_of(f"{line} --cores 2")


@pytest.mark.validate
def test_the_explorer_listens_on_its_port_and_opens_the_browser(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "echo opened %s")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-c", "from mesa_reciprocity.cli import main; main()", "explore"]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.PIPE, text=True) as server:  # fmt: skip
        try:
            assert f":{port} " in server.stdout.readline()
            assert server.stdout.readline() == f"opened http://127.0.0.1:{port}\n"
            socket.create_connection(("127.0.0.1", port)).close()
        finally:
            server.kill()


@pytest.mark.validate
def test_collect_writes_the_family_that_is_named_with_its_replicates(bench, data):
    few, more = (bench.run(f"collect {data} --family ultimatum --replicates {count} --out new") for count in (10, 20))  # fmt: skip
    assert [Path(file).name for file in few.written] == ["ultimatum.json"]
    assert few.printed != more.printed


@pytest.mark.validate
def test_a_study_with_its_log_attempts_more_claims(bench, data):
    columns = "--column session=treatment --column participant=pair+player --column group=pair --column action=implemented --yes 1"
    main(f"import {data}/li2022.csv {columns} --out {bench.folder}/li.csv".split(), standalone_mode=False)  # fmt: skip
    claims = [
        next(table for file, table in bench.run(f"reproduce li2022 --quick {log}").written.items() if file.endswith("claims.csv"))
        for log in ("", "--log li.csv")
    ]  # fmt: skip
    assert claims[0].count(b"not attempted") > claims[1].count(b"not attempted")


def options_of(verb):
    declared = main.get_command(click.Context(main), verb).params
    return [option for option in declared if isinstance(option, click.Option)]


VERBS = main.list_commands(click.Context(main))
FIRST = {name_of(entry).split()[0]: parts_of(entry)[0] for entry in reversed(OPTIONS + SLOW_OPTIONS)}  # fmt: skip
SAVING = sorted(verb for verb in FIRST if "figures" in {option.name for option in options_of(verb)})


@pytest.mark.parametrize("verb", SAVING)
def test_a_folder_that_is_taken_is_refused_before_the_work(bench, verb):
    command = FIRST[verb].replace("coin", "fit").replace("moody", "fit")
    assert "taken exists already" in bench.run(f"{command} --out taken").error


def test_every_option_is_tried():
    shown = {*map(name_of, OPTIONS + SLOW_OPTIONS)} | ELSEWHERE
    # All commands share the code of these: see tests/cli/test_result_folders.py.
    shown |= {f"{verb} {flag}" for verb in SAVING for flag in ("--out", "--overwrite", "--figures")}
    missing = [
        f"{verb} {option.opts[0]}"
        for verb in VERBS
        for option in options_of(verb)
        # `fit` and `score` hand their reading options to `import` all together.
        if f"{'import' if option.name.startswith('read_') else verb} {option.opts[0]}" not in shown
    ]
    assert not missing, (
        f"Show that {missing} take effect. Add one line for each to OPTIONS or SLOW_OPTIONS in "
        "this file: 'command arguments | --option value'. Where it can do nothing, add that to IDLE."
    )
