"""Rules by name."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ...runtime.errors import InputError
from .. import rules
from ..assignment import RuleSource
from ..configurable import parse_spec
from ..plugins import find, installed
from ..python_player import Axelrod, is_axelrod
from ..rule import Chooser
from .lab_people import LabPeople
from .named import NAMED

type RuleSpec = str | Mapping[str, Any] | Chooser | type[Chooser]

BUILT_IN: dict[str, type[Chooser]] = {
    rule.name: rule for rule in (*(getattr(rules, name) for name in rules.__all__), *NAMED, Axelrod)
}


def list_rules() -> dict[str, type[Chooser]]:
    """Every rule by name: the built-in ones, and those of installed plugins."""
    return BUILT_IN | {name: entry.load() for name, entry in installed("rule").items()}


def is_saved_fit(spec: Any, folder: Path | None = None) -> bool:
    """A rule's name means the rule, even beside a folder of that name."""
    if not isinstance(spec, str) or not os.path.lexists(Path(folder or "", spec, "fit.json")):
        return isinstance(spec, Path)
    return spec not in (*BUILT_IN, LabPeople.name, *installed("rule"))


def make_rule(spec: RuleSpec, *, allow_code: bool = True, folder: Path | None = None) -> Any:
    """A rule from `name:key=value`, `path/to/file.py:Class`, a table with a `name`, or a class.

    A player of the Axelrod library will do too, and so will the folder of a saved fit. A file is
    looked for in `folder`, and is run only if `allow_code`.
    """
    if isinstance(spec, Chooser | LabPeople):
        return spec
    if isinstance(spec, type) and issubclass(spec, Chooser):
        return spec()
    if is_axelrod(spec):
        return Axelrod(strategy=spec)
    if is_saved_fit(spec, folder):
        # A higher layer reads it, and is found by name.
        results = import_module("...inference.estimation.results", __package__)
        return results.load_fit(Path(folder or "") / str(spec))
    name, values = parse_spec(spec)
    if name == LabPeople.name:
        return LabPeople.shipped(make_rule, **values)
    found, origin = find("rule", name, BUILT_IN, allow_code=allow_code, folder=folder)
    if not (isinstance(found, type) and issubclass(found, Chooser)):
        raise InputError(f"{name} is not a rule. Subclass Rule or PythonPlayer.")
    rule = found(**values)
    rule.origin = origin or (name if name != rule.name else None)
    return rule


def as_source(spec: Any) -> Any:
    """A fit or another source of players as it is, and anything else as `make_rule` reads it."""
    return spec if isinstance(spec, RuleSource) and not isinstance(spec, type) else make_rule(spec)
