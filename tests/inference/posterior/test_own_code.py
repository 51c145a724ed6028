"""A saved fit keeps the code that was fitted, or refuses to open."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.inference import fit, load_fit

ML = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 0, "cores": 1, "progress": False}
LOG = pd.DataFrame({"participant": 1, "round": range(1, 11), "action": [1] * 3 + [0] * 7})
CODE = """
from mesa_reciprocity.agents import COOPERATE, Real, Rule
from mesa_reciprocity.environments.games import Dilemma
DAMPING = 0.5

class Damped(Rule):
    decision = COOPERATE
    chance = Real(0.5, low=0, high=1)

    def choose(self, state, situation):
        return DAMPING * self.chance

class Lab(Dilemma):
    pass
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("damped.py").write_text(CODE)
    yield
    for name in ("damped", "damping"):
        sys.modules.pop(name, None)


def chances(folder):
    return load_fit(folder, allow_code=True).trials["p"]


def test_the_fitted_code_is_kept_through_an_edit_a_move_and_another_save(tmp_path):
    found = fit(LOG, "damped.py:Damped:lapse=0", game="damped.py:Lab", **ML)
    Path("damped.py").write_text(CODE.replace("= 0.5", "= 0.9"))
    found.save("fit", report=False)
    Path("fit").rename("moved")
    load_fit("moved", allow_code=True).save("moved", overwrite=True, report=False)
    np.testing.assert_allclose(chances("moved"), 0.3, atol=1e-4)
    files = [path for path in Path("moved").rglob("*") if path.is_file()]
    assert not [path for path in files if bytes(tmp_path) in path.read_bytes()]

    with pytest.raises(InputError, match="--allow-code"):
        load_fit("moved")
    Path("moved/code/damped.py").write_text(CODE.replace("= 0.5", "= 0.9"))
    with pytest.raises(InputError, match="no longer the code that was fitted"):
        chances("moved")


def test_an_imported_class_is_kept_and_one_without_a_file_is_refused():
    damped = importlib.import_module("damped").Damped
    fit(LOG, damped(lapse=0), **ML).save("imported", report=False)
    Path("damped.py").unlink()
    np.testing.assert_allclose(chances("imported"), 0.3, atol=1e-4)

    # Under this name, it would otherwise open as the built-in rule.
    fit(LOG, type("Coin", (damped,), {})(lapse=0), **ML).save("local", report=False)
    with pytest.raises(InputError, match="Coin was defined in a notebook"):
        chances("local")


def test_a_change_in_what_the_code_imports_is_refused():
    Path("damped.py").write_text(CODE.replace("DAMPING = 0.5", "from damping import DAMPING"))
    Path("damping.py").write_text("DAMPING = 0.5")
    fit(LOG, "damped.py:Damped:lapse=0", **ML).save("fit", report=False)
    sys.modules["damping"].DAMPING = 0.9
    with pytest.raises(InputError, match="code that they import has changed"):
        chances("fit")
