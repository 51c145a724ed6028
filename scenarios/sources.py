"""What a scenario names (rules, games, structures, fits, statistics), each read once."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..agents.assignment import RuleSource
from ..agents.plugins import find, names_code
from ..agents.rules.registry import is_saved_fit, make_rule
from ..environments.design.base import Structure
from ..environments.design.structures import make_structure
from ..environments.games import Game, make_game
from ..runtime.errors import InputError, check_known, unknown
from .schema import texts_in

FIT_KEYS = ("fit", "players", "given")


class Sources:
    def __init__(self, folder: Path, allow_code: bool) -> None:
        self.folder, self.allow_code = folder, allow_code
        # Every file whose contents can change the result.
        self.files: dict[Path, None] = {}
        self.fits: dict[str, Any] = {}
        # The name of the fit behind each source of players, by the source's id.
        self.fit_names: dict[int, str] = {}
        self._players: dict[Any, Any] = {}
        self._streams: dict[int, int] = {}
        self._structures: dict[Any, Structure] = {}

    def game(self, spec: Any) -> Game:
        return self._noted(make_game(spec, allow_code=self.allow_code, folder=self.folder))

    def structure(self, spec: Any) -> Structure:
        key = repr(spec) if isinstance(spec, Mapping) else id(spec)
        if key not in self._structures:
            self._structures[key] = make_structure(spec, folder=self.folder)
            if isinstance(spec, Mapping) and "file" in spec:
                self.files[self.folder / spec["file"]] = None
        return self._structures[key]

    def rule(self, spec: Any) -> Any:
        if hasattr(spec, "coverage") or is_saved_fit(spec, self.folder):
            spec = {"fit": spec}
        if isinstance(spec, Mapping) and "name" not in spec:
            if key := min(() if "fit" in spec else spec, default=None):
                raise unknown("key", key, ["name", "fit"], "where a rule needs a name or a fit")
            return self._fitted_players(spec)
        if isinstance(spec, RuleSource) and not isinstance(spec, type):
            if hasattr(getattr(spec, "fit", None), "coverage"):
                return self._adopted(spec)
            if getattr(spec, "fit", True) is None:
                raise InputError(
                    "These players were copied without their fit, which a what-if needs. Give "
                    '{"fit": fit, "players": ..., "given": ...}.'
                )
            return spec
        return self._noted(make_rule(spec, allow_code=self.allow_code, folder=self.folder))

    def statistic(self, spec: Any) -> Callable[..., Any]:
        if callable(spec):
            return spec
        function, _ = find(
            "statistic", str(spec), {}, allow_code=self.allow_code, folder=self.folder
        )
        return self._noted(function)

    def _fitted_players(self, spec: Mapping[str, Any]) -> Any:
        check_known("key", spec, FIT_KEYS, "of players from a fit")
        given, kind = spec.get("given") or {}, spec.get("players", "new")
        if "fit" not in spec or not isinstance(given, Mapping):
            raise InputError(
                'Write fitted players as { fit = "FOLDER", given = { COLUMN = "VALUE" } }.'
            )
        name = self._load_fit(spec["fit"])
        if (key := repr((name, kind, given))) not in self._players:
            self._keep(key, self.fits[name].players(kind, given=dict(given)), name)
        return self._players[key]

    def _adopted(self, players: Any) -> Any:
        """What `fit.players` gave, as a copy that this scenario may number."""
        if players not in self._players:
            own = copy.copy(players)
            own.fit, own.model = players.fit, players.model
            self._keep(players, own, self._load_fit(players.fit))
        return self._players[players]

    def _keep(self, key: Any, players: Any, name: str) -> None:
        players.stream = self._streams.setdefault(players.identity, len(self._streams))
        self._players[key], self.fit_names[id(players)] = players, name

    def _load_fit(self, fit: Any) -> str:
        if hasattr(fit, "coverage"):
            known = [name for name, named_fit in self.fits.items() if named_fit is fit]
            name = known[0] if known else f"number {len(self.fits) + 1}"
            self.fits[name] = fit
            return name
        if (name := str(fit)) not in self.fits:
            from ..inference.estimation.results import load_fit

            folder = self.folder / name
            self.fits[name] = load_fit(folder, allow_code=self.allow_code)
            self.files |= dict.fromkeys(
                sorted(path for path in folder.iterdir() if _is_input(path))
            )
            settings = json.loads((folder / "fit.json").read_text(encoding="utf-8"))
            for code in filter(names_code, texts_in(settings)):
                if (file := folder / (code.partition(".py:")[0] + ".py")).is_file():
                    self.files[file] = None
        return name

    def _noted[Found](self, found: Found) -> Found:
        defined = found if inspect.isfunction(found) else type(found)
        if file := getattr(inspect.getmodule(defined), "__file__", None):
            self.files |= {Path(file): None} if Path(file).is_file() else {}
        return found


def _is_input(file: Path) -> bool:
    return file.suffix in (".json", ".nc", ".csv", ".parquet", ".py")
