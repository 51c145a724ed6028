"""Running a command in this process, and seeing all that came of it."""

import re
import shlex
import shutil
import warnings
from contextlib import chdir
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.agents import ResultWarning
from mesa_reciprocity.cli import main
from mesa_reciprocity.reports import saving
from mesa_reciprocity.reports.page import Page

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
PLUGIN = """
from mesa_reciprocity.agents import COOPERATE, Rule

class Mine(Rule):
    decision = COOPERATE

    def choose(self, state, situation):
        return 0.7

def rows(log):
    return len(log)
"""


@dataclass
class Seen:
    error: str = ""
    warnings: set = field(default_factory=set)
    # What was printed and written, or what reached the function that stood in for the work.
    effect: list = field(default_factory=list)


class Reached(BaseException):
    pass


def plain(value):
    """Comparable, and free of addresses in memory."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_csv()
    if isinstance(value, dict):
        return {str(key): plain(it) for key, it in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(it) for it in value]
    if is_dataclass(value) and not isinstance(value, type):
        return plain(vars(value))
    return re.sub(r" at 0x\w+", "", repr(value))


class Bench:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(STORED, folder, dirs_exist_ok=True)
        (folder / "mine.py").write_text(PLUGIN)
        (folder / "net.csv").write_text("source,target,weight\n1,2,2\n2,3,1\n3,4,1\n4,1,1\n")

    def run(self, line, stand_ins=None):
        """`stand_ins` maps `module:function` to a replacement, or to None to stop there."""
        seen, before = Seen(), set(self.folder.iterdir())

        def recording(replacement):
            def call(*given, **named):
                if replacement is not None:
                    return replacement(seen.effect, *given, **named)
                seen.effect.append(plain([given, named]))
                raise Reached

            return call

        with pytest.MonkeyPatch.context() as patch, chdir(self.folder), warnings.catch_warnings():
            warnings.simplefilter("always", ResultWarning)
            patch.setattr(saving, "page_of", lambda result: Page("", ""))
            for path, replacement in (stand_ins or {}).items():
                module, name = f"mesa_reciprocity.{path}".split(":")
                patch.setattr(resolve_name(module), name, recording(replacement))
            runner = CliRunner()
            with runner.isolation() as (printed, complained, _):
                try:
                    main(shlex.split(line), standalone_mode=False)
                except Reached:
                    pass
                except Exception as error:
                    if getattr(error, "exit_code", None) != 2:
                        raise
                    seen.error = error.format_message()
                seen.effect.append(printed.getvalue())
                seen.warnings = set(re.findall("Warning: (.*)", complained.getvalue().decode()))
        for made in sorted(set(self.folder.iterdir()) - before):
            files = sorted(made.rglob("*")) if made.is_dir() else [made]
            # The name of a folder of parts follows the scenario's text, whatever came of it.
            results = (it for it in files if not re.search(r"\.parts|__pycache__", str(it)))
            seen.effect += [(str(it), it.read_bytes()) for it in results if it.is_file()]
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        return seen

    @staticmethod
    def verdict(without, with_it, name):
        """What a setting did: `changes`, `refused`, `warns` or `ignored`."""
        if with_it.error != without.error:
            return "refused" if with_it.error else "changes"
        new = with_it.warnings - without.warnings
        if any(name.lstrip("-") in it and "no effect" in it for it in new):
            return "warns"
        if not with_it.error and with_it.effect != without.effect:
            return "changes"
        return "changes" if without.warnings - with_it.warnings else "ignored"

    Reached, plain = Reached, staticmethod(plain)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))
