"""Each study's file imports as the manual says, and gives the figures that are known of it."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.cli import main

pytestmark = pytest.mark.validate

PAGE = (Path(__file__).parents[2] / "docs" / "importing.md").read_text(encoding="utf-8")
STUDIES = dict(re.findall(r"^\| .*? \| `(\w+(?:\.\w+)?)` \| (?:`(.*)` )?\|$", PAGE, re.MULTILINE))
PEOPLE = {
    "heffner2022.csv": 715,
    "srndna.csv": 97,
    "li2022.csv": 172,
    "li2022_otree_wide.xlsx": 172,
    "df2011.csv": 266,
    "frd2012.csv": 384,
    "lattice.csv": 144,
    "dbf2018.csv": 1236,
    "dalbo2005.csv": 390,
    "herrmann2008.csv": 732,
    "fg2010.csv": 140,
    "fraser_nettle.csv": 128,
    "dubois2012.csv": 72,
    "gallup2017_links.csv": 118,
}


@pytest.mark.parametrize("name", STUDIES | PEOPLE)
def test_the_manuals_options_read_the_study(data, tmp_path, monkeypatch, name):
    monkeypatch.chdir(data)
    options = shlex.split(STUDIES[name].replace("\\|", "|"))
    out = tmp_path / "log.parquet"
    done = CliRunner().invoke(main, ["import", name, *options, "--out", str(out)])
    assert done.exit_code == 0 and "Warning" not in done.output, done.output
    people = pd.read_parquet(out).groupby(["session", "participant"]).ngroups
    assert people == PEOPLE.get(name, people)
