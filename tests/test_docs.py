"""Run the manual's examples, page by page, in an empty folder.

A `python` block runs in one script with the page's other Python blocks, and an `sh` block runs in
a shell, both in the page's order. A comment on the line before a block changes that:
`<!-- file: NAME -->` writes it to a file, `<!-- not run -->` skips it, and `<!-- needs data -->`
runs it only where the studies' files are at hand, as `data/`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
BLOCK = re.compile(r"(?:<!-- ([^\n]*?) -->\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def script_of(page):
    lines = []
    for note, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if note == "not run" or (note == "needs data" and not DATA.is_dir()):
            continue
        if note.startswith("file: "):
            lines.append(f"__import__('pathlib').Path({note[6:]!r}).write_text({text!r})")
        elif language == "python":
            lines.append(text)
        elif language == "sh":
            lines.append(f"__import__('subprocess').run(['bash', '-ec', {text!r}], check=True)")
    return "\n".join(lines)


def runnable(page):
    slow = "<!-- run by make validate -->" in page.read_text(encoding="utf-8")
    return pytest.param(page, id=page.stem, marks=[pytest.mark.validate] if slow else [])


@pytest.mark.parametrize("page", [runnable(page) for page in PAGES if script_of(page)])
def test_examples_run(page, tmp_path):
    if DATA.is_dir():
        (tmp_path / "data").symlink_to(DATA)
    (tmp_path / "page.py").write_text(script_of(page), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
