import pytest
from mesa_reciprocity.agents import InputError
from mesa_reciprocity.environments import payoff_matrix
from mesa_reciprocity.reports.page import Page


@pytest.fixture(scope="module")
def result():
    return payoff_matrix(["tft", "alld"], noise=0.05)


def test_a_result_saves_its_report_and_plots_the_same_figures(result, tmp_path):
    result.save(tmp_path / "out", figures="svg")
    assert "alld" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    [drawn] = (tmp_path / "out" / "figures").glob("*.svg")
    assert result.plot(drawn.stem)._repr_png_() == result.plot()._repr_png_()
    with pytest.raises(InputError, match=drawn.stem):
        result.plot("nonsense")


def test_a_notebook_shows_the_finding_and_one_table(result):
    shown = result._repr_html_()
    assert 'class="finding"' in shown and shown.count("<table") == 1 and "<img" not in shown


def test_an_unsound_verdict_comes_first_and_notes_are_no_warnings():
    text = {"experiment": "EXPERIMENT", "verdict": "VERDICT", "notes": ["NOTE"]}
    page = Page("Title", "FINDING", sound=False, **text).html()
    places = [page.index(word) for word in ("Do not use", "VERDICT", "EXPERIMENT", "FINDING")]
    assert places == sorted(places) and "NOTE" in page and "Warning." not in page
    assert "Do not use" not in Page("Title", "FINDING", **text).html()
