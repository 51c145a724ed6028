"""Running a page of the manual, for its test and for the site's figures.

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

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
BLOCK = re.compile(r"(?:<!-- ([^\n]*?) -->\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SECONDS = 900


def script_of(page: Path) -> str:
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


def run_page(page: Path, folder: Path) -> None:
    """Run it in an empty folder. Raises RuntimeError, with the output, if it fails."""
    if DATA.is_dir():
        (folder / "data").symlink_to(DATA)
    (folder / "page.py").write_text(script_of(page), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    if done.returncode:
        raise RuntimeError(f"{page.name} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
