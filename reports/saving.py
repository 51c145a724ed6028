"""Saving any result with its report and figures."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ..environments.jobs.claims import Claim, claim
from ..environments.jobs.result import Result, inputs_of
from .page import Page


def page_of(result: Result) -> Page:
    module: Any = import_module(f".pages.{result.kind}", __package__)
    return module.page(result)


def report_html(result: Result) -> str:
    """A result's report, as one self-contained page."""
    return page_of(result).html()


def save(
    result: Result, out: Path | str, *, overwrite: bool = False, command: str | None = None
) -> Page:
    """Write a result's tables, its `report.html`, and its figures as PNG files."""
    with claim(out, overwrite, result.kind, inputs=inputs_of(result)) as claimed:
        return save_claimed(result, claimed, command)


def save_claimed(result: Result, claimed: Claim, command: str | None) -> Page:
    failure = None
    with claimed.draft(result.kind, inputs_of(result)) as folder:
        result.write(folder)
        try:
            page = write_report(result, folder, command)
        except Exception as error:
            # Hours of sampling must not be lost to a figure.
            failure = error
    result.saved()
    if failure:
        failure.add_note(f"The tables are saved in {claimed.path}; only the report failed.")
        raise failure
    return page


def write_report(result: Result, folder: Path, command: str | None = None) -> Page:
    page = page_of(result)
    for plate in page.plates:
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{plate.name}.png").write_bytes(plate.png)
    (folder / "report.html").write_text(page.html(command), encoding="utf-8")
    return page
