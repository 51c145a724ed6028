"""What a result folder holds, and which of its files a new result may replace."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError

# Lists what a result consists of, so that overwriting it removes nothing else.
CONTENTS = ".contents"
# Names the command whose kind of result this is.
KIND = ".kind"

# A `Result.kind` that is not listed is the name of its command.
_COMMANDS = {
    "whatif": "simulate",
    "scores": "score",
    "comparison": "compare",
    "recovery": "recover",
    "round_robin": "payoffs",
    "reproduction": "reproduce",
} | dict.fromkeys(("evolution", "evolutions", "fixation", "agent_evolution"), "evolve")
# Results of version 0.1 have no KIND. The first of these files that one lists tells its command.
_TELLING_FILES = {
    "claims.csv": "reproduce",
    "fit/fit.json": "demo",
    "fit.json": "fit",
    "comparison.csv": "compare",
    "tests.csv": "check",
    "scores.csv": "score",
    "estimates.csv": "recover",
    "final.csv": "evolve",
    "fixation.csv": "evolve",
    "figures/shares.png": "evolve",
    "replicates.csv": "simulate",
    "payoff.csv": "payoffs",
    "trials.csv": "events",
}
_SWEEP_FILES = "summary.csv contrasts.csv replicates.csv rounds.csv"
# Known before the work starts. Every file is checked again once it is written.
_USUAL_FILES = {
    "simulate": _SWEEP_FILES,
    "fit": "fit.json posterior.nc log.parquet population.csv participants.csv trials.csv",
    "score": "summary.csv scores.csv",
    "compare": "comparison.csv participants.csv",
    "check": "overall.csv tests.csv statistics.csv",
    "forecast": "errors.csv forecasts.csv courses.csv conditions.csv forecast.json",
    "recover": "parameters.csv estimates.csv fits.csv",
    "payoffs": "payoff.csv",
    "events": "trials.csv",
    "reproduce": "claims.csv",
    "demo": "people.csv log.csv scenario.toml fit/fit.json whatif/summary.csv",
}


def command_of(kind: str) -> str:
    return _COMMANDS.get(kind, kind)


def usual_files(kind: str) -> list[str]:
    return [KIND, "report.html", *_USUAL_FILES.get(command_of(kind), "").split()]


@dataclass(frozen=True)
class Contents:
    """The result in a folder, if there is one."""

    folder: Path
    files: frozenset[str]
    command: str | None

    @classmethod
    def read(cls, folder: Path) -> "Contents":
        names = set(_lines(folder / CONTENTS))
        files = frozenset(name for name in names if _inside(folder, name))
        recorded = _lines(folder / KIND) if KIND in files else []
        told = [command for file, command in _TELLING_FILES.items() if file in files]
        return cls(folder, files, next(iter(recorded + told), None))

    @classmethod
    def record(cls, folder: Path, kind: str | None) -> "Contents":
        """List all that is in a folder as one result."""
        if kind:
            (folder / KIND).write_text(command_of(kind), encoding="utf-8")
        files = (
            path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
        )
        (folder / CONTENTS).write_text("\n".join(sorted(files)), encoding="utf-8")
        return cls.read(folder)

    def is_all(self) -> bool:
        """Whether the folder holds nothing else."""
        own = {
            self.folder / path for name in map(Path, self.files) for path in (name, *name.parents)
        }
        return all(
            (path in own and not path.is_symlink()) or path == self.folder / CONTENTS
            for path in self.folder.rglob("*")
        )

    def check_kind(self, kind: str | None) -> None:
        if kind and self.command not in (None, command_of(kind)):
            raise InputError(
                f"{self.folder} holds a result of `{self.command}`, which one of "
                f"`{command_of(kind)}` never replaces. Choose another --out."
            )

    def check_inputs(self, inputs: Iterable[Path]) -> None:
        own = {self.folder / name for name in self.files}
        own |= {
            parent for file in own for parent in file.parents if parent.is_relative_to(self.folder)
        }
        for path in map(Path, inputs):
            if {path.resolve(), path.parent.resolve() / path.name} & {self.folder, *own}:
                raise InputError(
                    f"{path} is read to make this result, which would replace it. "
                    "Choose another --out."
                )

    def check_room(self, names: Collection[str]) -> None:
        """Refuse to put these files where something stands that the result does not list."""
        for name in sorted({*names, *self.files, CONTENTS}):
            path = self.folder / name
            ours = name in self.files or name == CONTENTS
            blocked = [path] if path.is_dir() or (os.path.lexists(path) and not ours) else []
            for above in (self.folder / parent for parent in Path(name).parents):
                blocked += [above] if os.path.lexists(above) and not above.is_dir() else []
            if blocked:
                raise InputError(
                    f"{blocked[0]} is no part of an earlier result, and this result needs its "
                    "name. Move it, or choose another --out."
                )


def _lines(file: Path) -> list[str]:
    text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    return [line for line in text.splitlines() if line and line.isprintable()]


def _inside(folder: Path, name: str) -> bool:
    path = folder / name
    return path.name != ".." and path.parent.resolve().is_relative_to(folder) and path != folder
