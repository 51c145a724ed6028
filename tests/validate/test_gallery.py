"""The gallery's scenarios, as its page has them, against plain implementations."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

PAGE_CODE = Path(__file__).parents[2] / "benchmarks" / "gallery.py"
gallery = SimpleNamespace(**runpy.run_path(str(PAGE_CODE)))

pytestmark = pytest.mark.validate


def test_nowak_and_may():
    result, plain = gallery.nowak_may()
    share = gallery.shares(result.summary)["mean"].item()
    assert share == pytest.approx(0.318, abs=0.01)
    assert share == pytest.approx(plain[:, 150:].mean(), abs=0.01)


def test_santos_and_pacheco():
    table = gallery.santos_pacheco()
    assert (abs(table["mean"] - table.plain) <= 4 * np.hypot(table.se, table.plain_se)).all()
    means = table.pivot(index="game.T", columns="structure.name", values="mean")
    assert (means["scale-free"] > means["ring"]).all()
