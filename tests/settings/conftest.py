"""Running a command in this process, and seeing all that came of it."""

import shlex
import shutil
import warnings
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from click.testing import CliRunner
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
    printed: str = ""
    # The names of all files that were written, with the contents of the tables. Records such as
    # fit.json repeat a setting whether or not it did anything.
    written: dict = field(default_factory=dict)


class Bench:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(STORED, folder, dirs_exist_ok=True)
        (folder / "mine.py").write_text(PLUGIN)
        (folder / "net.csv").write_text("source,target,weight\n1,2,2\n2,3,1\n3,4,1\n4,1,1\n")

    def run(self, line):
        seen, before = Seen(), set(self.folder.iterdir())
        with pytest.MonkeyPatch.context() as patch, chdir(self.folder), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Drawing the figures would take most of the time.
            patch.setattr(saving, "page_of", lambda result: Page("", ""))
            with CliRunner().isolation() as (printed, _, _):
                try:
                    main(shlex.split(line), standalone_mode=False)
                except Exception as error:
                    if getattr(error, "exit_code", None) != 2:
                        raise
                    seen.error = error.format_message()
                seen.printed = printed.getvalue().decode()
        for made in set(self.folder.iterdir()) - before:
            for file in made.rglob("*") if made.is_dir() else [made]:
                if file.is_file() and "__pycache__" not in file.parts:
                    is_table = file.suffix in (".csv", ".tsv")
                    seen.written[str(file)] = file.read_bytes() if is_table else None
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        return seen

    @staticmethod
    def verdict(without, with_setting):
        """What a setting did: `changes`, `refused` or `ignored`."""
        if with_setting.error:
            return "refused"
        return "ignored" if with_setting == without else "changes"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))
