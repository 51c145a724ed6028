"""A result replaces only one of its own kind, and arrives whole."""

import os
import shutil
from pathlib import Path

import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.runtime.locking import claim
from mesa_reciprocity.runtime.storage import result_file, result_folder


def saved(out, kind, text, names=("a.csv", "report.html", "figures/a.png"), **options):
    with result_folder(out, True, kind, **options) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def files(folder):
    found = (it for it in folder.rglob("*") if it.is_file())
    return {it.relative_to(folder).as_posix(): it.read_bytes() for it in found}


# As version 0.1 listed them.
EARLIER = {
    "fit": "contrasts.csv fit.json log.parquet participants.csv posterior.nc trials.csv",
    "whatif": "contrasts.csv figures/summary.png replicates.csv rounds.csv summary.csv",
    "agent_evolution": "contrasts.csv figures/shares.png replicates.csv rounds.csv summary.csv",
    "scores": "scores.csv summary.csv",
    "comparison": "comparison.csv participants.csv",
    "check": "overall.csv statistics.csv tests.csv",
    "recovery": "estimates.csv fits.csv parameters.csv",
    "round_robin": "cooperation.csv payoff.csv",
    "events": "task-ug_events.json trials.csv",
    "demo": "fit/fit.json log.csv people.csv scenario.toml",
    "reproduction": "claims.csv payoff.csv",
}


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("kind", EARLIER)
def test_a_result_is_replaced_by_its_own_kind_alone(tmp_path, kind, recorded):
    out = tmp_path / "out"
    saved(out, kind if recorded else None, "old", EARLIER[kind].split())
    before = files(tmp_path)
    for other in EARLIER.keys() - {kind}:
        with pytest.raises(InputError, match="never replaces"):
            saved(out, other, "new")
    assert files(tmp_path) == before
    saved(out, kind, "new", ["a.csv"])
    assert files(out).keys() == {"a.csv", ".kind", ".contents"}


def test_the_processes_of_evolve_replace_each_other(tmp_path):
    saved(tmp_path / "out", "evolution", "old")
    saved(tmp_path / "out", "fixation", "new")
    assert (tmp_path / "out/a.csv").read_text() == "new"


@pytest.mark.parametrize("name", ["a.csv", "report.html/inner", "figures", "figures/a.png"])
def test_what_no_result_listed_is_never_replaced(tmp_path, name):
    mine = tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="no part of an earlier result"):
        saved(tmp_path / "out", "fit", "new")
    assert files(tmp_path) == {f"out/{name}": b"mine"}


def test_a_listing_cannot_reach_outside_its_folder(tmp_path):
    saved(tmp_path / "out", "fit", "old")
    (tmp_path / "mine").write_text("mine")
    with (tmp_path / "out/.contents").open("a") as listing:
        listing.write(f"\n../mine\n{tmp_path / 'mine'}\n..\n.")
    (tmp_path / "out/notes").touch()
    saved(tmp_path / "out", "fit", "new")
    assert (tmp_path / "mine").exists() and (tmp_path / "out/a.csv").read_text() == "new"


def test_an_input_is_spared_under_any_name(tmp_path):
    out = tmp_path / "out"
    saved(out, "fit", "old")
    (tmp_path / "link").symlink_to(out / "a.csv")
    for given in (out, out / "figures", out / "figures/../a.csv", tmp_path / "link"):
        with pytest.raises(InputError, match="is read to make this result"):
            saved(out, "fit", "new", inputs=[given])
    (out / "mine.csv").touch()
    saved(out, "fit", "new", inputs=[out / "mine.csv", tmp_path])


def test_two_runs_cannot_claim_one_place(tmp_path):
    with claim(tmp_path / "out", False, "fit"):
        for second in (result_folder, result_file):
            with pytest.raises(InputError, match="Another run"), second(tmp_path / "out", True):
                pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x" * 300, "x" * 250, "x" * 300 + "/out", "file/out", "busy"])
def test_a_place_that_cannot_be_written_is_refused_at_once(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "busy.saving").mkdir()
    (tmp_path / "busy.saving/mine").touch()
    with pytest.raises(InputError, match="another --out"), claim(tmp_path / name, True, "fit"):
        pytest.fail("The work began.")
    assert files(tmp_path).keys() == {"file", "busy.saving/mine"}


@pytest.mark.parametrize("name", ["", "out"])
def test_a_read_only_folder_is_refused_at_once(tmp_path, monkeypatch, name):
    locked, usual = tmp_path / "locked", os.open
    locked.mkdir()

    # Permissions would not bind a test that runs as root.
    def refusing(path, *more, **options):
        if Path(path).is_relative_to(locked):
            raise PermissionError(13, "Permission denied", path)
        return usual(path, *more, **options)

    monkeypatch.setattr(os, "open", refusing)
    with pytest.raises(InputError, match="Permission denied"), claim(locked / name, True, "fit"):
        pytest.fail("The work began.")


@pytest.mark.parametrize("beside", [False, True])
def test_a_kill_at_any_step_leaves_one_whole_result_to_the_next_run(tmp_path, monkeypatch, beside):
    live = tmp_path / "live"
    saved(live / "out", "fit", "old")
    if beside:
        (live / "out/notes.txt").write_text("mine")
    moments = []

    def photographed(step):
        def call(path, *more, **options):
            moments.append(shutil.copytree(live, tmp_path / str(len(moments))))
            return step(path, *more, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, photographed(getattr(Path, name)))
        saved(live / "out", "fit", "new")
    ends = set()
    for moment in moments:
        left = [it for name, it in files(moment / "out").items() if name[0] in "arf"]
        assert len(set(left)) <= 1
        assert len(left) == 3 or not (moment / "out/report.html").exists()
        with claim(moment / "out", True, "fit"):
            pass
        left = [it for name, it in files(moment / "out").items() if name[0] in "arf"]
        assert left == left[:1] * 3 and (moment / "out/notes.txt").exists() == beside
        assert list(moment.iterdir()) == [moment / "out"]
        ends.add(left[0])
    assert ends == {b"old", b"new"}
