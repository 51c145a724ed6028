"""Writing a family's file: its estimates, those without each study, and its record of errors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from ...agents.rules.lab_people import FORMAT, LabPeople
from ..evidence.errors import Evidence
from .collection import Collection
from .record import change_record, level_record
from .running import Runs, joined

# With one study, its treatments are left out instead, in at most so many sets.
MOST_FOLDS = 10


def build(
    collection: Collection, replicates: int = 200, seed: int = 0, progress: bool = False
) -> dict[str, Any]:
    """The contents of the family's file. They hold no row of any log."""
    family, studies = collection.family, collection.described()
    fitted = [name for name, study in studies.items() if study["people"]]
    everyone = collection.people()
    folds, runs = [_fold([], everyone)], []
    queries = {name: f"study == {name!r}" for name in studies}
    if len(fitted) == 1:
        del queries[fitted[0]]
        queries |= _by_treatment(collection, fitted[0])
    for name, query in tqdm(queries.items(), f"{family.name}: leaving out", disable=not progress):
        unfitted = name in studies and name not in fitted
        people = everyone if unfitted else collection.people(query)
        if name in fitted:
            folds.append(_fold([name], people))
        for label, part in (_own_folds(collection, name) or {name: query}).items():
            others = people if part == query else collection.people(part)
            # A decision that rests on the left-out study alone cannot be forecast.
            if found := _runs(collection, others, part, replicates, seed):
                runs.append(Runs(found.table.assign(fold=label), found.agents))
    for names in family.together:
        folds.append(_fold(names, collection.people(f"study in {list(names)}")))
    contents = {"format": FORMAT, "family": family.name, "studies": studies, "folds": folds}
    treatments, errors, changes = pd.DataFrame(), dict[str, Any](), pd.DataFrame()
    if runs:
        treatments, errors = level_record(family, joined(runs))
        changes = change_record(family, joined(runs))
    tables = {"treatments": treatments, "changes": changes}
    record = {
        name: json.loads(table.to_json(orient="split", index=False, double_precision=4))
        for name, table in tables.items()
    }
    return contents | record | {"errors": errors, "replicates": replicates, "seed": seed}


def write(contents: dict[str, Any], folder: Path) -> Evidence:
    """Put the file in place whole, and return what it says."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{contents['family']}.json"
    rounded = json.loads(json.dumps(contents), parse_float=lambda text: float(f"{float(text):.7g}"))
    lines = (f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in rounded.items())
    partial = file.with_suffix(".part")
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    partial.replace(file)
    return Evidence(rounded)


def _runs(collection: Collection, people: LabPeople, query: str, *how: int) -> Runs | None:
    needed = collection.decisions_in(query)
    return collection.runs(people, query, *how) if needed <= people.populations.keys() else None


def _fold(without: Sequence[str], people: LabPeople) -> dict[str, Any]:
    tables = {name: population.to_table() for name, population in people.populations.items()}
    return {"without": list(without), "populations": tables}


def _own_folds(collection: Collection, study: str) -> dict[str, str]:
    """The sets in which a study's designs are left out, where no other study has their like."""
    parts = (part for name, part in collection.parts if name == study)
    folds = sorted({getattr(part, "fold", None) for part in parts} - {None}, key=str)
    return {f"{study} {fold}": f"study == {study!r} and fold == {fold}" for fold in folds}


def _by_treatment(collection: Collection, study: str) -> dict[str, str]:
    logs = [part.log for name, part in collection.parts if name == study and hasattr(part, "log")]
    treatments = sorted(pd.concat(logs).treatment.unique())
    sets = [treatments[first::MOST_FOLDS] for first in range(min(len(treatments), MOST_FOLDS))]
    return {", ".join(names): f"study == {study!r} and treatment in {names}" for names in sets}
