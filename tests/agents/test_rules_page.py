"""The manual defines every rule, and the site's tables come from the code."""

import runpy
from pathlib import Path

from mesa_reciprocity.agents import list_rules

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_every_rule_is_described():
    page = (DOCS / "rules.md").read_text(encoding="utf-8")
    assert [name for name in list_rules() if f"`{name}`" not in page] == []


def test_the_sites_tables_hold_what_the_code_declares():
    pages = runpy.run_path(str(DOCS / "site" / "reference.py"))["PAGES"]
    text = {name: " ".join(page().split()) for name, page in pages.items()}
    assert "| rate | how fast the norm moves | 0.1 | 0 to 1 | 0 to 1 |" in text["parameters"]
    assert "| --overwrite | Replace an earlier result of this command. |" in text["options"]
    assert "## dilemma" in text["settings"] and "| noise |" in text["settings"]
