"""Saving any result with its report and figures."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ..runtime.errors import ResultWarning, check_known
from ..runtime.locking import HeldFolder, claim
from ..runtime.manifest import Contents
from ..runtime.result import Result, inputs_of
from . import typeset
from .page import Page

FIGURE_KINDS = ("png", "pdf", "svg")


def page_of(result: Result) -> Page:
    module: Any = import_module(f".pages.{result.kind}", __package__)
    notes = list(dict.fromkeys(result.notes))
    return replace(module.page(result), warnings=result.warnings, notes=notes)


def report_html(result: Result) -> str:
    """A result's report, as one self-contained page."""
    return page_of(result).html()


def save(
    result: Result,
    out: Path | str,
    *,
    overwrite: bool = False,
    command: str | None = None,
    figures: str | Sequence[str] = (),
) -> Page:
    """What `result.save` does. `command` is shown in the report, which is returned."""
    figures = [figures] if isinstance(figures, str) else figures
    check_known("kind of figure", figures, FIGURE_KINDS)
    with claim(out, overwrite, result.kind, inputs=inputs_of(result)) as claimed:
        return save_claimed(result, claimed, command, figures)


def save_claimed(
    result: Result, claimed: HeldFolder, command: str | None, figures: Sequence[str] = ()
) -> Page:
    with claimed.draft(result.kind, inputs_of(result)) as folder, _sparing_draws(claimed, folder):
        result.write(folder)
        try:
            page = write_report(result, folder, command, figures)
        except OSError:
            raise
        except Exception as error:
            # Hours of sampling must not be lost to a figure, nor replace a whole result.
            Contents.record(folder, result.kind)
            error.add_note(f"The report failed. The tables are in {claimed.set_aside(folder)}.")
            raise
    result.saved()
    return page


@contextmanager
def _sparing_draws(claimed: HeldFolder, folder: Path) -> Iterator[None]:
    """A fit opens without its tables and report, which may take a while after the sampling."""
    try:
        yield
    except KeyboardInterrupt:
        if (folder / "fit.json").is_file():
            Contents.record(folder, "fit")
            text = f"Saving was stopped. The fit's draws are kept in {claimed.set_aside(folder)}."
            warnings.warn(text, ResultWarning, stacklevel=1)
        raise


def write_report(
    result: Result, folder: Path, command: str | None = None, figures: Sequence[str] = ()
) -> Page:
    for name, part in getattr(result, "parts", {}).items():
        write_report(part, folder / name, figures=figures)
    page = page_of(result)
    for plate in page.plates:
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{plate.name}.png").write_bytes(plate.png)
        for kind in set(figures) - {"png"}:
            (folder / "figures" / f"{plate.name}.{kind}").write_bytes(plate.file(kind))
    stems: list[str] = []
    for table in page.tables:
        # A title may hold users' text, which is no file name.
        stem = "-".join(re.findall("[a-z0-9]+", table.title.lower()))[:60] or "table"
        stems.append(stem)
        stem += f"_{stems.count(stem)}" * (stems.count(stem) > 1)
        (folder / "tables").mkdir(exist_ok=True)
        for suffix, written in (("tex", typeset.latex), ("md", typeset.markdown)):
            (folder / "tables" / f"{stem}.{suffix}").write_text(written(table), encoding="utf-8")
    (folder / "report.html").write_text(page.html(command), encoding="utf-8")
    return page
