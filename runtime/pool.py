"""Doing work in parts: here, on local processes or on a Dask cluster, and resuming it."""

import hashlib
import json
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from .errors import InputError, MachineError, writing
from .storage import versions

# Compiled models are not safe to share between the threads of a Dask worker.
_ONE_AT_A_TIME = threading.RLock()


class Checkpoint:
    """Where one piece of work keeps its finished parts, inside `folder`.

    `work` and the contents of `files` must hold all that decides the result, since
    they are the key. Without a `seed` one is drawn and kept, so that a second try finds it again.
    With no folder, nothing is kept.
    """

    def __init__(
        self,
        folder: Path | str | None,
        work: Any,
        *,
        files: Iterable[Path] = (),
        seed: int | None = None,
    ) -> None:
        self.seed = secrets.randbits(32) if seed is None else seed
        self.folder = None
        if folder is None:
            return
        described = [work, seed, versions(), [_digest(file) for file in files]]
        key = hashlib.sha256(json.dumps(described, default=_fingerprint).encode()).hexdigest()[:24]
        self.folder = Path(folder).resolve() / key
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "it is a file" if isinstance(error, NotADirectoryError) else error.strerror
            raise InputError(
                f"Cannot keep the finished parts in {folder} ({cause}). Move it, or choose "
                "another --out."
            ) from None
        # Kept as a file's name, which cannot be half written.
        for kept in self.folder.glob("seed-*"):
            self.seed = int(kept.name.removeprefix("seed-"))
        (self.folder / f"seed-{self.seed}").touch()

    def has(self, number: int) -> bool:
        return self.folder is not None and (self.folder / str(number)).is_dir()

    def keep(self, number: int, result: Mapping[str, Any]) -> None:
        """Save a part. Not as a pickle, because reading one could run code."""
        assert self.folder is not None
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.folder))
        for name, value in result.items():
            if isinstance(value, pd.DataFrame):
                value.to_parquet(draft / f"{name}.table")
            elif isinstance(value, bytes):
                (draft / f"{name}.bytes").write_bytes(value)
            else:
                np.save(draft / f"{name}.npy", value, allow_pickle=False)
        draft.rename(self.folder / str(number))

    def read(self, number: int) -> dict[str, Any]:
        assert self.folder is not None
        readers: dict[str, Any] = {".table": pd.read_parquet, ".npy": np.load, ".bytes": Path}
        files = sorted((self.folder / str(number)).iterdir())
        return {file.stem: readers[file.suffix](file) for file in files if file.suffix in readers}

    def clear(self) -> None:
        """Delete the parts, once the whole is saved."""
        if self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
            # It stays if other unfinished work is in it.
            with suppress(OSError):
                self.folder.parent.rmdir()


def parts_folder(out: Path) -> Path:
    """Where a command that writes to `out` keeps its finished parts."""
    out = out.resolve()
    return out.with_name(f"{out.name}.parts")


def map_parts[Part](
    function: Callable[[Part], Any],
    parts: Sequence[Part],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    small: bool = False,
    checkpoint: Checkpoint | None = None,
    label: str | None = None,
) -> list[Any]:
    """`function` of each part, in order. A `label` turns the progress bar on.

    By default all cores are used, unless the job is `small`. With a `checkpoint`, the function
    must return a dict of DataFrames, arrays and bytes; bytes stay on disk and come back as paths.
    """
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers for local processes or --scheduler for Dask, not both.")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give 1 or more.")
    kept = checkpoint if checkpoint and checkpoint.folder else None
    left = {n: part for n, part in enumerate(parts) if not (kept and kept.has(n))}
    done = len(parts) - len(left)
    if done and label:
        print(f"Resuming: {done} of {len(parts)} parts are finished already.", file=sys.stderr)
    finishing: Any
    if scheduler is not None and left:
        finishing = _on_cluster(function, left, scheduler)
    elif workers == 1 or len(left) <= 1 or (small and workers is None):
        finishing = (_call(function, *numbered) for numbered in left.items())
    else:
        finishing = _on_processes(function, left, workers)
    results = {}
    bar = tqdm(
        desc=label,
        total=len(parts),
        initial=done,
        unit="part",
        disable=label is None,
        delay=1,
        # A batch job's log gets a line now and then.
        mininterval=0.2 if sys.stderr.isatty() else 5,
    )
    with bar, closing(finishing):
        for number, result in finishing:
            if kept:
                with writing(f"to {kept.folder}", "Free some space, and run the command again."):
                    kept.keep(number, result)
            else:
                results[number] = result
            bar.update()
    return [kept.read(number) if kept else results[number] for number in range(len(parts))]


def _call(function: Any, number: int, part: Any) -> tuple[int, Any]:
    # One BLAS thread everywhere, so that sums come out the same on any worker.
    with _ONE_AT_A_TIME, _thread_pools(len(sys.modules)).limit(limits=1):
        return number, function(part)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()


@lru_cache(maxsize=1)
def _unpickled(function: bytes) -> Any:
    return cloudpickle.loads(function)


def _call_pickled(numbered: bytes, function: bytes) -> bytes:
    """Pickled here, since only cloudpickle carries the classes of a user's file."""
    return cloudpickle.dumps(_call(_unpickled(function), *cloudpickle.loads(numbered)))


def _on_processes(function: Any, parts: dict[int, Any], workers: int | None) -> Iterator[Any]:
    from joblib import Parallel, cpu_count, delayed

    pickled = cloudpickle.dumps(function)
    pool = Parallel(
        min(workers or cpu_count(), len(parts)),
        return_as="generator_unordered",
        batch_size=1,
        # Workers whose parent was killed go away soon.
        idle_worker_timeout=10,
    )
    calls = (delayed(_call_pickled)(cloudpickle.dumps(part), pickled) for part in parts.items())
    try:
        yield from map(cloudpickle.loads, pool(calls))
    except BrokenExecutor:
        raise _worker_killed() from None


def _worker_killed() -> MachineError:
    return MachineError(
        "A worker was killed, most likely for lack of memory. Run the same command again with "
        "fewer workers: it goes on from the parts that were finished."
    )


def _on_cluster(function: Any, parts: dict[int, Any], address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install the extra [cluster], as with "
            "pip install '.[cluster]' in the checkout."
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        if not client.nthreads():
            print(f"Waiting for workers. Start them with: dask worker {address}", file=sys.stderr)
        # A task and not scattered data, so that it outlives the worker that holds it.
        shared = client.submit(bytes, cloudpickle.dumps(function), pure=False)
        calls = [cloudpickle.dumps(part) for part in parts.items()]
        futures = client.map(_call_pickled, calls, function=shared, pure=False)
        for future in as_completed(futures, loop=client.loop):
            if isinstance(future.exception(), KilledWorker):
                raise _worker_killed()
            yield cloudpickle.loads(future.result())
            future.release()


def _fingerprint(value: Any) -> str:
    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


def _digest(file: Path) -> str:
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest()
