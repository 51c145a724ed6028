import random
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real logs, which belong to their authors and are not in the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the studies' data files are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def loops_as_python():
    """Within it, the engine runs its loops' text as Python, which spares compiling them."""

    def uncompiled(text):
        scope = {}
        exec(text.replace("@numba.njit", "#"), scope)
        scope["exp"] = lambda value: np.exp(min(value, 700.0))
        return SimpleNamespace(**scope)

    return lambda: patch("mesa_reciprocity.environments.engine.loops.compiled_module", uncompiled)


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that. Some
    # tests stop a command with it.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A call without a seed takes one from the system. Here that is the same in every run."""
    random._urandom = random.Random(item.path.name).randbytes


pytest_runtest_call = pytest_runtest_setup


def pytest_collection_modifyitems(items):
    """No test waits for ever."""
    for item in items:
        minutes = 15 if item.get_closest_marker("validate") else 10
        item.add_marker(pytest.mark.timeout(60 * minutes))
