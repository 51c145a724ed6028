"""Commands as people wait for them: a whole process, with no compiled code in any cache.

The peer is the last release, exported from this repository's history.
"""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from time import perf_counter
from typing import Any

import matplotlib

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
RELEASE = "be46a93"
# The command line sets these.
OPTIONS: dict[str, Any] = {"peer": True, "limit": 330.0}

type Row = dict[str, Any]


@dataclass
class Process:
    seconds: float
    gigabytes: float
    finished: bool

    def __str__(self) -> str:
        if not self.finished:
            return f"unfinished after {self.seconds:.0f} s"
        return f"{self.seconds:.1f} s" + f", {self.gigabytes:.1f} GB" * (self.gigabytes > 0)


def start(arguments: str, folder: Path, release: bool = False, **pipes: Any) -> Any:
    """`reciprocity ARGUMENTS`, with its caches in the folder. In a new one, nothing is compiled."""
    folder.mkdir(parents=True, exist_ok=True)
    caches = {"XDG_CACHE_HOME": str(folder), "NUMBA_CACHE_DIR": str(folder)}
    caches |= {"PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    env = os.environ | caches | {"MPLCONFIGDIR": matplotlib.get_cachedir()}
    if release:
        env["PYTHONPATH"] = str(exported(folder.parent))
    command = [sys.executable, "-P", "-c", "from mesa_reciprocity.cli import main; main()"]
    command += shlex.split(arguments)
    return subprocess.Popen(command, env=env, process_group=0, stdout=subprocess.DEVNULL, **pipes)


def whole(arguments: str, folder: Path, release: bool = False) -> Process | None:
    """Time a command. The release is stopped at the time limit, and is None without peers."""
    if release and not OPTIONS["peer"]:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    if release:
        exported(folder.parent)
    with (folder / "errors.txt").open("w+") as errors:
        begun, process = perf_counter(), start(arguments, folder, release, stderr=errors)
        limit = Timer(OPTIONS["limit"], _stop, [process])
        if release:
            limit.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            _stop(process)
            raise
        finally:
            limit.cancel()
        seconds = perf_counter() - begun
        if status and not (release and seconds >= OPTIONS["limit"]):
            errors.seek(0)
            raise RuntimeError(f"reciprocity {arguments} failed:\n{errors.read()[-2000:]}")
    return Process(seconds, usage.ru_maxrss * 1024 / 1e9, not status)


def compared(work: str, ours: Any, peer: Any, target: str, agrees: Any = "") -> Row:
    ratio = f"{'' if peer.finished else 'over '}{peer.seconds / ours.seconds:.1f}×" if peer else ""
    sides = {"work": work, "ours": ours, "peer": peer or "", "ratio": ratio}
    return sides | {"target": target, "agrees": agrees}


def _stop(process: Any) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def exported(folder: Path) -> Path:
    """The release's code, as a folder for Python's path."""
    if not (folder / RELEASE).exists():
        archive = ["git", "archive", f"--prefix={RELEASE}/mesa_reciprocity/", RELEASE]
        files = subprocess.check_output(archive, cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=files, check=True)
    return folder / RELEASE
