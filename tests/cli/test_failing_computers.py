"""A full disk, a home that cannot be written, a Windows code page and a killed worker."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mesa_reciprocity.environments import payoff_matrix
from mesa_reciprocity.reports import saving
from mesa_reciprocity.runtime.errors import MachineError
from mesa_reciprocity.runtime.pool import map_parts

COMMAND = str(Path(sys.executable).with_name("reciprocity"))
STORED = Path(__file__).parents[1] / "fixtures" / "format-2"


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def fill_disk():
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def saving_fails(save, room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            with pytest.raises(MachineError, match="File too large.*Free some space"):
                save()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    return saving_fails


def test_a_full_disk_leaves_the_earlier_result_whole(tmp_path, fill_disk):
    result = payoff_matrix(["tft", "alld"])
    result.save(tmp_path / "out")
    before = everything(tmp_path)
    # The tables fit, and the report does not.
    fill_disk(lambda: result.save(tmp_path / "out", overwrite=True), 8192)
    assert everything(tmp_path) == before


def test_a_full_disk_leaves_no_part_of_a_fit_or_a_log(tmp_path, fill_disk):
    import mesa_reciprocity as mr

    fitted, imported = mr.load_fit(STORED / "fit"), mr.import_log(STORED / "log.csv")
    for room in (500, 8192):
        fill_disk(lambda: fitted.save(tmp_path / "fit", report=False), room)
    for name in ("log.csv", "log.parquet"):
        fill_disk(lambda name=name: imported.save(tmp_path / name), 500)
    assert everything(tmp_path) == {}


def test_a_report_that_fails_neither_loses_the_tables_nor_replaces_a_result(tmp_path, monkeypatch):
    result = payoff_matrix(["tft", "alld"])
    result.save(tmp_path / "out", report=False)
    (tmp_path / "out" / "payoff.csv").write_text("earlier")
    monkeypatch.setattr(saving, "page_of", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="tables are in .*out-2"):
        result.save(tmp_path / "out", overwrite=True)
    assert (tmp_path / "out" / "payoff.csv").read_text() == "earlier"
    assert "alld" in (tmp_path / "out-2" / "payoff.csv").read_text()


def test_a_home_that_cannot_be_written_is_named_with_the_cure(tmp_path):
    # Not even root can make a folder inside a file.
    (home := tmp_path / "home").touch()
    caches = ("XDG_", "NUMBA_CACHE", "PYTENSOR", "MPLCONFIG")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(caches)}
    ended = subprocess.run(
        [COMMAND, "fit", STORED / "dilemma.parquet", "--rule", "tft", "--out", tmp_path / "fit"],
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert f"cache of compiled code under {home}" in ended.stderr and "set HOME" in ended.stderr


def test_a_windows_code_page_loses_no_letter():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    ended = subprocess.run([COMMAND, "rules"], env=environment, capture_output=True, check=True)
    assert "GREEK" in ended.stdout.decode("cp1252")


def test_a_killed_worker_is_explained():
    with pytest.raises(MachineError, match="worker was killed.*fewer workers"):
        map_parts(lambda part: os.kill(os.getpid(), signal.SIGKILL), [1, 2], workers=2)
