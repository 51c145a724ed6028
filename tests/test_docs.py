"""Run the manual's examples, page by page, and follow its links."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
examples = runpy.run_path(str(ROOT / "docs" / "site" / "examples.py"))


def runnable(page):
    slow = "<!-- run by make validate -->" in page.read_text(encoding="utf-8")
    name = f"{page.parent.name}/{page.stem}" if page.parent != ROOT else page.stem
    return pytest.param(page, id=name, marks=[pytest.mark.validate] if slow else [])


@pytest.mark.parametrize("page", [runnable(page) for page in PAGES if examples["script_of"](page)])
def test_examples_run(page, tmp_path):
    examples["run_page"](page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [
        page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme
    ] == []
