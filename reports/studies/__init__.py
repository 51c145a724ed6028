"""The published studies. Each module's `reproduce` is an example of the public API."""

from importlib import import_module
from inspect import signature
from typing import Any

from ...runtime.errors import InputError, check_known
from ..reproduction import Claim, Reproduction

__all__ = ["Claim", "Reproduction", "reproduce"]

STUDIES = ("li2022", "han2018", "shaw2018")


def reproduce(study: str, *, quick: bool = False, seed: int = 1, log: Any = None) -> Reproduction:
    """Redraw a study's figures, and set its claims beside our results.

    `quick` runs it at a smaller size. `log` holds the experiment's data, where a study uses them.
    """
    check_known("study", [study], STUDIES)
    run = import_module(f".{study}", __package__).reproduce
    if log is None:
        return run(quick=quick, seed=seed)
    if "log" not in signature(run).parameters:
        raise InputError(f"The data of {study} are not public, so it reads no log. Leave it out.")
    return run(quick=quick, seed=seed, log=log)
