from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.cli import main
from mesa_reciprocity.reports import save, typeset
from mesa_reciprocity.reports.page import Table, number

TEXTS = ["a|b", "<b>x</b>", "*50%* & $5", "_x_ a_b", "[a](b)", r"\input{x}", "`c` &amp;", "007"]


def test_markdown_shows_text_as_it_was_written():
    rows = pd.DataFrame({"a|b": TEXTS, "mean": -0.123456})
    page = MarkdownIt().enable("table").render(typeset.markdown(Table("", rows)))
    read = [[it.text for it in row] for row in ElementTree.fromstring(page).iter("tr")]
    assert read == [["a|b", "mean"], *([it, "−0.123"] for it in TEXTS)]


def test_latex_runs_nothing_of_a_label():
    rows = pd.DataFrame({"p_x": [r"\input{x} & 5%", "[1|a]", "age>50"], "mean": [1.5, None, 2.0]})
    assert typeset.latex(Table("", rows)).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"p\_x & mean \\",
        r"\midrule",
        r"{\textbackslash}input\{x\} \& 5\% & 1.50 \\",
        r"{}[1\textbar{}a] &  \\",
        r"age\ensuremath{>}50 & 2.00 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_an_estimate_and_its_bounds_have_the_same_digits_under_readable_headings():
    rows = {"my_group": ["a", "b"], "mean": [30.0, 0.41234], "low": [28.5, -0.0001]}
    table = Table("", pd.DataFrame(rows | {"n": [3.0, 40.0], "top": [True, False]}))
    assert table.headings == ["my_group", "mean", "lower", "n", "top"]
    assert table.cells == [["a", "30.00", "28.50", "3", "yes"], ["b", "0.41", ">−0.01", "40", "no"]]


def test_no_number_is_in_scientific_notation():
    shown = {
        2.781e-10: "<0.000001",
        -0.0: "0",
        3.21e-5: "0.000032",
        -1234.6: "−1235",
        123456.0: "123,456",
    }
    assert {it: number(it, 3) for it in shown} == shown


def test_a_command_writes_what_a_paper_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("participant,round,others,action\na,1,1,1\na,2,0,1\na,3,0,0\n")
    done = CliRunner().invoke(main, "score log.csv --rule tft --out o --figures pdf --figures svg")
    assert done.exit_code == 0, done.output
    [pdf], [svg] = (Path("o/figures").glob(it) for it in ("*.pdf", "*.svg"))
    assert pdf.read_bytes().startswith(b"%PDF") and b"/Type3" not in pdf.read_bytes()
    assert "tft" in "".join(ElementTree.parse(svg).getroot().itertext())
    assert {it.suffix for it in Path("o/tables").iterdir()} == {".tex", ".md"}
    with pytest.raises(InputError, match="kind of figure"):
        save(None, "other", figures="eps")
