"""Build the manual as a site in build/site, with the API reference and the tutorials' figures."""

import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

from examples import ROOT, run_page
from reference import PAGES
from sphinx.cmd.build import build_main

SOURCE, RUNS, SITE = (ROOT / "build" / name for name in ("site-source", "site-runs", "site"))
LAYERS = ("agents", "agents.ops", "environments", "inference", "scenarios", "reports")


def add_figures(page: Path) -> None:
    """A tutorial is run again only if its text has changed. Delete build/ to run them all."""
    folder, text = RUNS / page.stem, page.read_text(encoding="utf-8")
    if not (ran := folder / "ran.md").is_file() or ran.read_text(encoding="utf-8") != text:
        print(f"Running {page.name}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        run_page(page, folder)
        ran.write_text(text, encoding="utf-8")
    text += "\n## The figures that this tutorial makes\n"
    for figure in sorted(folder.rglob("*.png"), key=lambda path: path.stat().st_mtime):
        name = figure.relative_to(folder).as_posix()
        shown = shutil.copy(figure, page.with_name(f"{page.stem}-{name.replace('/', '-')}"))
        text += f"\n`{name}`\n\n![{name}]({Path(shown).name})\n"
    page.write_text(text, encoding="utf-8")


def api_page(layer: str) -> str:
    module = import_module(f"mesa_reciprocity.{layer}")
    names = ", ".join(module.__all__)
    text = f".. automodule:: {module.__name__}\n   :members: {names}\n   :undoc-members:\n"
    return f"{layer}\n{'=' * len(layer)}\n\n{text}"


def contents(readme: str) -> str:
    """The site's menu follows the README's table of pages."""
    rows = re.findall(r"^\| ([^|]+) \| (.*docs/.*) \|$", readme, re.MULTILINE)
    parts = {title: re.findall(r"\((docs/[\w/-]+)\.md\)", links) for title, links in rows}
    parts["Upgrading"] = ["CHANGELOG"]
    parts["Tables from the code"] = [f"reference/{name}" for name in PAGES]
    parts["Python reference"] = [f"api/{layer}" for layer in LAYERS]
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n" + "\n".join(pages) + "\n```\n"
        for title, pages in parts.items()
    )


def main() -> int:
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE / "docs", ignore=shutil.ignore_patterns("site"))
    for name in ("LICENSE", "CITATION.cff", "CHANGELOG.md"):
        shutil.copy(ROOT / name, SOURCE)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    (SOURCE / "index.md").write_text(readme + contents(readme), encoding="utf-8")
    for folder in ("api", "reference"):
        (SOURCE / folder).mkdir()
    for name, text in PAGES.items():
        (SOURCE / "reference" / f"{name}.md").write_text(text(), encoding="utf-8")
    for layer in LAYERS:
        (SOURCE / "api" / f"{layer}.rst").write_text(api_page(layer), encoding="utf-8")
    for page in sorted((SOURCE / "docs" / "tutorials").glob("*.md")):
        add_figures(page)
    return build_main(["-q", "-E", "-c", str(Path(__file__).parent), str(SOURCE), str(SITE)])


if __name__ == "__main__":
    sys.exit(main())
