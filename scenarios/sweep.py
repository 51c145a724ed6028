"""What-ifs: every condition of a scenario, many times over, with paired contrasts."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from ..agents.rule import Chooser
from ..environments.design.design import Design
from ..environments.design.structures import Pairs
from ..environments.limits import MAX_LOG_ROWS, MAX_SWEEP_RUNS
from ..runtime.errors import InputError, ResultWarning, check_interval
from ..runtime.pool import Checkpoint, map_parts
from ..runtime.result import Result
from ..runtime.storage import write_table
from .batches import DRAWN_PLAYERS, Batch, Job, Rehearsal, noting, rehearse
from .cautions import cautions, people_of, rule_sources, unconverged
from .conditions import Condition
from .intervals import INTERVAL, Measured, contrast, replicates_per_draw, summarise
from .reliability import dropouts, notes_on_tables, too_few
from .scenario import Scenario, ScenarioSpec, load_scenario
from .track_records import Tested
from .unused import refuse_unread_keys

if TYPE_CHECKING:
    from .model_error import ModelError

REPLICATES = 200
# Under this many moves, starting processes takes longer than the work. A round's fixed cost
# counts as so many moves.
SMALL_JOB, MOVES_PER_ROUND = 100_000_000, 10_000
MAX_SWEEP_ROUNDS, MAX_SWEEP_LOG_ROWS = 20_000_000, 1_000_000_000
# The rows that a spreadsheet can open. A longer table is written as Parquet.
CSV_ROWS = 1_048_575

type Chunks = Sequence[bytes | Path]


@dataclass(repr=False)
class WhatIf(Result):
    """What `simulate` found. `scenario` has the seed and the number of replicates filled in."""

    kind = "whatif"

    scenario: Scenario
    conditions: Sequence[Condition]
    summary: pd.DataFrame
    contrasts: pd.DataFrame
    replicates: pd.DataFrame
    rounds: pd.DataFrame
    # How many replicates share each draw of the people's parameters; 1 where there are no draws.
    per_draw: int
    # One replicate's graph and its condition. Nodes have their mean action as `behaviour`, and
    # their group as `players`.
    network: tuple[nx.Graph, Condition] | None
    _chunks: Mapping[str, Chunks]
    _checkpoint: Checkpoint
    warnings: Sequence[str] = ()
    # The share that every interval holds.
    interval: float = INTERVAL
    notes: Sequence[str] = ()
    # With a track record: how far each condition's settings lie from those that it tested.
    distances: pd.DataFrame | None = None
    # None where no player stands for a person.
    _error: "ModelError | None" = None

    @property
    def untested(self) -> list[str]:
        """The respects in which no evidence says how well these players stand for people."""
        every = [*self._error.levels, *self._error.changes.values()] if self._error else []
        return list(dict.fromkeys(gap for margins in every for gap in margins.gaps))

    @property
    def log(self) -> pd.DataFrame:
        """Every decision. Each replicate of each condition is a session."""
        return self._joined("log")

    @property
    def players(self) -> pd.DataFrame:
        """Each player's rule and parameters at the start."""
        return self._joined("players")

    @property
    def _inputs(self) -> list[Path]:
        tested = self._error and self._error.tested
        return [*self.conditions[0].sources.files, *(tested.files if tested else ())]

    def __repr__(self) -> str:
        gaps = ", or ".join(self.untested)
        caveat = f"Rows without a model_error are about rules, not people: untested {gaps}.\n"
        return caveat * bool(gaps) + super().__repr__()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        names = ("summary", "contrasts", "replicates", "rounds", "distances")
        return {name: table for name in names if (table := getattr(self, name)) is not None}

    def write(self, folder: Path) -> None:
        super().write(folder)
        for name, chunks in self._chunks.items():
            _write_chunks(chunks, folder / name)

    def saved(self) -> None:
        if self._checkpoint.folder:
            self._checkpoint.clear()
            self._chunks = {}

    def _joined(self, name: str) -> pd.DataFrame:
        if name not in self._chunks:
            raise InputError(
                f"This result holds no {name}. Simulate with log=True; with `parts`, it moves to "
                "the result's folder when that is saved."
            )
        tables = [pd.read_parquet(_opened(chunk)) for chunk in self._chunks[name]]
        return pd.concat(tables, ignore_index=True)


def simulate(
    scenario: ScenarioSpec,
    *,
    seed: int | None = None,
    replicates: int | None = None,
    interval: float = INTERVAL,
    log: bool = False,
    allow_code: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    parts: Path | str | None = None,
    progress: bool = True,
) -> WhatIf:
    """Play each condition of a scenario many times, and contrast the conditions.

    Parameters
    ----------
    scenario : path, dict or Scenario
        A scenario file, or a dict with the same keys. A dict may hold graphs, rules and fits.
    seed, replicates : int, optional
        In place of the scenario's.
    interval : float
        The share that intervals hold.
    log : bool
        Also keep every decision, as the result's `log`, and each player's rule, as `players`.
    allow_code : bool
        Whether to run the Python files that the scenario or its fits name.
    workers, scheduler : optional
        How many processes play, or the address of a Dask cluster that does.
    parts : path, optional
        A folder for finished batches, so that an interrupted run resumes.
    progress : bool
        Show a progress bar.

    Returns
    -------
    WhatIf
        With the tables `summary`, `contrasts`, `replicates` and `rounds`. Their `low` and `high`
        bound what one new experiment may show.

    Examples
    --------
    >>> scenario = {
    ...     "rounds": 20,
    ...     "structure": {"size": 36},
    ...     "players": {"rules": "lab-people"},
    ...     "vary": {"structure.name": ["pairs", "well-mixed"]},
    ... }
    >>> mr.simulate(scenario, seed=1).contrasts  # doctest: +SKIP
    """
    check_interval(interval)
    scenario = load_scenario(scenario, allow_code=allow_code)
    replicates = (scenario.replicates or REPLICATES) if replicates is None else replicates
    scenario = scenario.changed(replicates=replicates, seed=scenario.seed if seed is None else seed)
    runs = replicates * np.prod([len(values) for values in scenario.vary.values()], dtype=float)
    if runs > MAX_SWEEP_RUNS:
        raise InputError(
            f"The sweep has {runs:,.0f} runs (conditions × replicates), and the limit is "
            f"{MAX_SWEEP_RUNS:,}. Lower replicates, or vary less."
        )
    doubts: list[str] = []
    with noting(doubts):
        refuse_unread_keys(scenario, "recover")
        conditions = scenario.conditions()
        sources, designs = conditions[0].sources, [condition.design for condition in conditions]
        statistics = [sources.statistic(statistic) for statistic in scenario.statistics or ()]
        _check_rounds(conditions)
        rehearsals = [rehearse(condition) for condition in conditions]
        named = scenario.track_record is not None
        tested = Tested(scenario, conditions, rehearsals) if named else None
    _check_logs(rehearsals, replicates if log else 0, bool(statistics))
    notes = cautions(conditions, rehearsals)
    doubts += [*unconverged(sources.fits), *too_few(replicates, interval)]
    _announce(doubts)

    drawn = any(_has_draws(source) for design in designs for _, source in rule_sources(design))
    work = {key: value for key, value in scenario.to_table().items() if key != "track_record"}
    checkpoint = Checkpoint(parts, ["simulate", work, log], files=sources.files, seed=scenario.seed)
    job = Job(
        designs,
        [condition.values for condition in conditions],
        [condition.scenario.last for condition in conditions],
        statistics,
        replicates,
        replicates_per_draw(replicates) if drawn else 1,
        checkpoint.seed,
        log,
        next((number for number, design in enumerate(designs) if _has_network(design)), None),
    )
    # One size for all conditions, so that each replicate has the same seed in all.
    size = min(rehearsal.largest_batch for rehearsal in rehearsals)
    batches = [
        Batch(number, first, min(size, replicates - first))
        for number in range(len(conditions))
        for first in range(0, replicates, size)
    ]
    cost = sum(
        rehearsals[number].cost * count + designs[number].expected_rounds * MOVES_PER_ROUND
        for number, _, count in batches
    )
    played = map_parts(
        job,
        batches,
        workers=workers,
        scheduler=scheduler,
        small=cost * (30 if log or statistics else 1) < SMALL_JOB,
        checkpoint=checkpoint,
        label="Simulating" if progress else None,
    )
    scenario = scenario.changed(seed=job.seed)
    result = _gather(scenario, conditions, job, played, doubts, checkpoint, interval, tested)
    return replace(result, notes=[*notes, *result.notes])


def _has_draws(source: Any) -> bool:
    """A fit by maximum likelihood without a bootstrap has only its estimate."""
    only_estimate = hasattr(source, "draws") and len(source.draws) == 1
    return not (isinstance(source, Chooser) or only_estimate)


def _announce(notes: Sequence[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, ResultWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def _check_rounds(conditions: Sequence[Condition]) -> None:
    lengths = [condition.design.expected_rounds for condition in conditions]
    if (rounds := sum(lengths)) > MAX_SWEEP_ROUNDS:
        raise InputError(
            f"The conditions add up to {rounds:,.0f} rounds, and the limit is "
            f"{MAX_SWEEP_ROUNDS:,}. Lower rounds, or vary less."
        )
    longest = max(lengths)
    for condition in conditions:
        last = condition.scenario.last
        if last and last > longest and not condition.design.continuation:
            raise InputError(f"last is {last}, but only {longest:.0f} rounds are played. Lower it.")


def _check_logs(rehearsals: Sequence[Rehearsal], logged: int, statistics: bool) -> None:
    rows = [rehearsal.log_rows for rehearsal in rehearsals]
    if (logged or statistics) and max(rows) > MAX_LOG_ROWS:
        raise InputError(
            f"One replicate's log would have {max(rows):,.0f} rows, and the limit is "
            f"{MAX_LOG_ROWS:,}. Drop --log and your own statistics, or lower size or rounds."
        )
    if sum(rows) * logged > MAX_SWEEP_LOG_ROWS:
        raise InputError(
            f"The log would have {sum(rows) * logged:,.0f} rows, and the limit is "
            f"{MAX_SWEEP_LOG_ROWS:,}. Drop --log, or lower replicates."
        )


def _has_network(design: Design) -> bool:
    structure = design.structure
    fixed = design.fixed_links and not design.rematch
    return fixed and not isinstance(structure, Pairs) and structure.size <= DRAWN_PLAYERS


def _gather(
    scenario: Scenario,
    conditions: Sequence[Condition],
    job: Job,
    played: Sequence[Mapping[str, Any]],
    doubts: Sequence[str],
    checkpoint: Checkpoint,
    interval: float,
    tested: Tested | None,
) -> WhatIf:
    each = len(played) // len(conditions)
    totals, rounds, measured, absences = [], [], [], []
    for number, condition in enumerate(conditions):
        own = played[number * each : (number + 1) * each]
        table = pd.concat([part["totals"] for part in own], ignore_index=True)
        measured.append(_wide(table, job.replicates))
        table = table.sort_values("replicate", kind="stable")
        if job.per_draw > 1:
            table.insert(1, "world", table["replicate"] // job.per_draw + 1)
        totals.append(_with_values(table.assign(replicate=table["replicate"] + 1), condition))
        rounds.append(_with_values(_round_means([part["rounds"] for part in own]), condition))
        absences.append(pd.concat([part["absences"] for part in own]))
    summary = summarise(conditions, measured, job.per_draw, interval)
    if summary.empty:
        raise InputError("Nobody played in the rounds that count. Check the links and the roles.")
    contrasts = contrast(conditions, measured, job.per_draw, interval)
    late = [str(note) for part in played for note in part.get("warnings", ())]
    late += dropouts(conditions, absences, job.replicates)
    _announce([note for note in late if note not in doubts])
    moves = {decision.measure for each in conditions for decision in each.game.decisions}
    notes = list(notes_on_tables(summary, contrasts, moves, job.replicates))
    error = None
    if any(map(people_of, conditions)):
        from .model_error import ModelError

        error = ModelError(conditions, measured, tested, interval)
        summary, contrasts = error.widened(summary, contrasts)
        if job.per_draw == 1:
            for table in (summary, contrasts):
                table[["expected_low", "expected_high", "expected_se"]] = np.nan
    chunks = {
        name: [part[key] for part in played for key in sorted(part) if key.startswith(name)]
        for name in (("log", "players") if job.log else ())
    }
    network = None
    if job.drawn is not None:
        part = played[job.drawn * each]
        graph = nx.empty_graph(len(part["behaviour"]))
        nx.set_node_attributes(graph, dict(enumerate(part["behaviour"])), "behaviour")
        nx.set_node_attributes(graph, dict(enumerate(map(str, part.get("groups", ())))), "players")
        graph.add_edges_from(part["links"].tolist())
        network = graph, conditions[job.drawn]
    return WhatIf(
        scenario,
        conditions,
        summary,
        contrasts,
        pd.concat(totals, ignore_index=True),
        pd.concat(rounds, ignore_index=True),
        job.per_draw,
        network,
        chunks,
        checkpoint,
        list(dict.fromkeys([*doubts, *late])),
        interval,
        notes,
        tested.distances if tested else None,
        error,
    )


def _wide(totals: pd.DataFrame, replicates: int) -> Measured:
    """With `all` first."""
    totals = totals.sort_values("players", key=lambda names: names != "all", kind="stable")
    codes, columns = pd.factorize(pd.MultiIndex.from_frame(totals[["players", "statistic"]]))
    both = np.full((2, replicates, len(columns)), np.nan)
    given = totals.reindex(columns=["value", "weight"]).fillna({"weight": 1})
    both[:, totals["replicate"], codes] = given.to_numpy().T
    return Measured.of(*(pd.DataFrame(table, columns=columns) for table in both))


def _with_values(table: pd.DataFrame, condition: Condition) -> pd.DataFrame:
    return table.assign(**condition.values)[[*condition.values, *table.columns]]


def _round_means(sums: Sequence[pd.DataFrame]) -> pd.DataFrame:
    total = pd.concat(sums).groupby(["match", "round", "players", "statistic"]).sum()
    count, mean = total["replicates"], total["value"] / total["replicates"]
    variance = (total["squares"] - count * mean**2).clip(lower=0) / (count - 1).where(count > 1)
    return pd.DataFrame({"mean": mean, "sd": variance**0.5, "replicates": count}).reset_index()


def _opened(chunk: bytes | Path) -> Any:
    return BytesIO(chunk) if isinstance(chunk, bytes) else chunk


def _write_chunks(chunks: Chunks, stem: Path) -> None:
    """Join Parquet chunks into one file, holding one at a time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schemas = [pq.read_schema(_opened(chunk)).remove_metadata() for chunk in chunks]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    tables = (pq.read_table(_opened(chunk), schema=schema) for chunk in chunks)
    if sum(pq.read_metadata(_opened(chunk)).num_rows for chunk in chunks) <= CSV_ROWS:
        for number, table in enumerate(tables):
            write_table(table.to_pandas(), stem.with_suffix(".csv"), append=number > 0)
        return
    with pq.ParquetWriter(stem.with_suffix(".parquet"), schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)
