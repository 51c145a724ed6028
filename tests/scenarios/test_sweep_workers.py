"""One seed gives one result: on any workers, after a kill, and on a Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.runtime.pool import Checkpoint, map_parts
from mesa_reciprocity.scenarios import batches, simulate

BIN = Path(sys.executable).parent
TABLES = ("summary", "contrasts", "replicates", "rounds", "log", "players")
SCENARIO = """
rounds = 5
replicates = 20
statistics = ["mine.py:gate"]
structure.file = "net.csv"
players.rules = ["mine.py:Mine"]
vary."game.noise" = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]
"""
# While the file `shut` exists, a worker that reaches the fourth condition says so and waits.
PLUGIN = """
import os, pathlib, time
from mesa_reciprocity.agents import COOPERATE, Rule

class Mine(Rule):
    decision = COOPERATE

    def choose(self, state, situation):
        return 0.7

def gate(log):
    here = pathlib.Path(__file__).parent
    while log["session"][0] == "61" and (here / "shut").exists():
        (here / f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return len(log)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "s.toml").write_text(SCENARIO)
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "net.csv").write_text("source,target\na,b\nb,c\nc,a\n")
    return tmp_path


def swept(folder, **options):
    return simulate(folder / "s.toml", allow_code=True, log=True, **options)


def assert_serial(folder, out, seed=3):
    swept(folder, seed=seed, workers=1).save(folder / "serial", report=False)
    for name in TABLES:
        assert (out / f"{name}.csv").read_text() == (folder / "serial" / f"{name}.csv").read_text()


@contextmanager
def started(folder, program, *arguments):
    with (folder / "output.txt").open("a") as output:
        process = subprocess.Popen(
            [BIN / program, *arguments],
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def command(folder, *options):
    return started(
        folder, "reciprocity", "simulate", "s.toml", "--allow-code", "--log", "--out=out", *options
    )


def wait_for(folder, pattern):
    for _ in range(6000):
        if found := list(folder.glob(pattern)):
            return found[0]
        time.sleep(0.05)
    raise AssertionError((folder / "output.txt").read_text())


def test_local_processes_give_the_serial_result(folder):
    swept(folder, seed=3, workers=2).save(folder / "out", report=False)
    assert_serial(folder, folder / "out")


@pytest.mark.validate
def test_ctrl_c_and_the_same_command_resume_without_a_seed(folder):
    (folder / "shut").touch()
    with command(folder, "--workers=1") as process:
        wait_for(folder, "waiting-*")
        process.send_signal(signal.SIGINT)
        assert process.wait() != 0
    assert not (folder / "out").exists()
    seed = int(wait_for(folder, "out.parts/*/seed-*").name.removeprefix("seed-"))
    (folder / "shut").unlink()
    with command(folder, "--workers=1") as process:
        assert process.wait() == 0
    assert "Resuming: 3 of 6" in (folder / "output.txt").read_text()
    assert not (folder / "out.parts").exists()
    assert_serial(folder, folder / "out", seed)


@pytest.mark.parametrize(
    ("file", "old", "new", "played"),
    [
        ("s.toml", "rounds", "# A note.\nrounds", 0),
        ("s.toml", "rounds = 5", "rounds = 6", 6),
        ("net.csv", "c,a", "c,d", 6),
        ("mine.py", "0.7", "0.25", 6),
    ],
)
def test_parts_are_reused_only_for_the_same_work(folder, monkeypatch, file, old, new, played):
    swept(folder, parts=folder / "parts", workers=1)
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    calls, play = [], batches.Job._play
    monkeypatch.setattr(batches.Job, "_play", lambda *given: calls.append(1) or play(*given))
    swept(folder, parts=folder / "parts", workers=1)
    assert len(calls) == played


def test_another_seed_is_other_work(tmp_path):
    assert len({Checkpoint(tmp_path, "work", seed=seed).folder for seed in (None, 0, 1, 1)}) == 3


def test_workers_and_a_scheduler_together_are_refused():
    with pytest.raises(InputError, match="not both"):
        map_parts(abs, [1], workers=2, scheduler="unused")


@contextmanager
def cluster(folder):
    pytest.importorskip("distributed")
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:
        options = ["--port=0", "--scheduler-file=scheduler.json"]
        stack.enter_context(started(folder, "dask", "scheduler", *local, *options))
        file = wait_for(folder, "scheduler.json")
        while not file.read_text().endswith("}"):
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        workers = [
            stack.enter_context(started(folder, "dask", "worker", address, *local, *options))
            for _ in range(2)
        ]
        yield address, {worker.pid: worker for worker in workers}


@pytest.mark.validate
def test_a_cluster_survives_a_killed_worker_and_a_killed_command(folder):
    with cluster(folder) as (address, workers):
        options = ["--seed=3", f"--scheduler={address}"]
        (folder / "shut").touch()
        with command(folder, *options) as process:
            waiting = wait_for(folder, "waiting-*")
            workers[int(waiting.name.removeprefix("waiting-"))].kill()
            (folder / "shut").unlink()
            assert process.wait() == 0
        assert_serial(folder, folder / "out")

        (folder / "out").rename(folder / "first")
        (folder / "serial").rename(folder / "first-serial")
        (folder / "shut").touch()
        with command(folder, *options) as process:
            wait_for(folder, "out.parts/*/[0-9]")
            process.kill()
        assert not (folder / "out").exists()
        (folder / "shut").unlink()
        with command(folder, *options) as process:
            assert process.wait() == 0
        assert "Resuming" in (folder / "output.txt").read_text()
        assert_serial(folder, folder / "out")
