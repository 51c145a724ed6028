import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.runtime.storage import restore_text, result_folder, write_table


def test_a_failed_write_leaves_nothing_and_spares_the_earlier_result(tmp_path):
    out = tmp_path / "out"
    with result_folder(out) as folder:
        (folder / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), result_folder(out, overwrite=True) as folder:
        (folder / "a.csv").write_text("half")
        raise KeyboardInterrupt
    assert (out / "a.csv").read_text() == "old"
    assert list(tmp_path.iterdir()) == [out]


def test_overwriting_is_asked_for_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "out"
    with result_folder(out) as folder:
        (folder / "stale.csv").write_text("old")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"), result_folder(out):
        pass
    with result_folder(out, overwrite=True) as folder:
        (folder / "new.csv").write_text("new")
    assert sorted(it.name for it in out.glob("[!.]*")) == ["new.csv", "notes.txt"]


def test_text_stays_text_in_a_spreadsheet_and_is_read_back(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@a", "-1", "-a", "'=x", "ok"], "n": -1.5})
    write_table(table, tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")
    assert written["'=name"].tolist() == ["'=1+1", "'@a", "-1", "'-a", "''=x", "ok"]
    pd.testing.assert_frame_equal(restore_text(written), table)
