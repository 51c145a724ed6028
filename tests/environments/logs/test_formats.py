import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.inference import import_log
from numpy.testing import assert_array_equal
from scipy.io import savemat

FRAME = pd.DataFrame(
    {"participant": ["007", "007", "Zoë"], "round": [1.0, 2, 1], "action": [2, np.nan, 1]}
).assign(rt=[0.1, 1.234, np.nan])


def assert_whole(log):
    assert list(log.participant) == ["007", "007", "Zoë"]
    expected = [[1, 0, 0.1], [2, np.nan, 1.234], [1, 1, np.nan]]
    assert_array_equal(log[["round", "action", "rt"]], expected)


def test_spss_with_its_value_labels_and_codes_for_missing(tmp_path):
    pytest.importorskip("pyreadstat").write_sav(
        FRAME.fillna({"action": 9}),
        tmp_path / "a.sav",
        variable_value_labels={"action": {1: "cooperate", 2: "defect"}},
        missing_ranges={"action": [9]},
    )
    assert_whole(read_log(tmp_path / "a.sav"))


def test_r_with_factors_and_several_objects(tmp_path):
    rdata = pytest.importorskip("rdata")
    frame = FRAME.astype({"participant": pd.StringDtype("python")})
    frame["action"] = pd.Categorical(["D", None, "C"], pd.Index(["C", "D"], dtype=object))
    frame.columns = frame.columns.astype(object)
    rdata.write_rds(tmp_path / "a.rds", frame, file_format="ascii", compression=None)
    # The library writes a factor's missing code as 0, where R writes NA.
    written = (tmp_path / "a.rds").read_text()
    assert written.count("\n3\n2\n0\n1\n") == 1
    (tmp_path / "a.rds").write_text(written.replace("\n3\n2\n0\n1\n", "\n3\n2\nNA\n1\n"))
    assert_whole(read_log(tmp_path / "a.rds"))
    frame["action"] = pd.array([False, None, True], dtype="boolean")
    rdata.write_rda(tmp_path / "a.RData", {"n": 3, "pilot": frame[:1], "main": frame})
    assert_whole(import_log(tmp_path / "a.RData", sheets="main").log)
    rdata.write_rds(tmp_path / "b.rds", np.arange(3.0))
    with pytest.raises(InputError, match="holds no data frame"):
        read_log(tmp_path / "b.rds")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.sav", "an SPSS file|needs pyreadstat"),
        ("a.rda", "an R file|needs rdata"),
        ("a.MAT", "a MATLAB file.*writetable"),
        ("a.edat3", "E-DataAid"),
        ("a.csv.gz", "Unpack it"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_for_its_format(tmp_path, name, message):
    savemat(tmp_path / name, {"offer": [3, 9]}, appendmat=False)
    with pytest.raises(InputError, match=message):
        import_log(tmp_path / name)
