"""Reading and checking a log, beside pandas reading the same file unchecked."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from mesa_reciprocity.environments import read_log
from mesa_reciprocity.inference import import_log

ROUNDS, SESSION_SIZE = 100, 20


def simulated_log(rows: int) -> pd.DataFrame:
    """Fixed pairs who move at random, with the columns that take most checking."""
    rng = np.random.default_rng(1)
    person, played = np.divmod(np.arange(rows), ROUNDS)
    action = rng.integers(2, size=rows)
    others = action[(person ^ 1) * ROUNDS + played]
    return pd.DataFrame(
        {
            "session": person // SESSION_SIZE,
            "participant": person,
            "round": played + 1,
            "partner": person ^ 1,
            "action": action,
            "others": others,
            "payoff": np.array([[1, 5], [0, 3]])[action, others],
            "rt": rng.lognormal(size=rows).round(3),
        }
    )


def _imported(path: Path) -> pd.DataFrame:
    imported = import_log(path)
    # The command prints the account, which takes time too.
    str(imported)
    return imported.log


def _best_of_three(read: Callable[[Path], pd.DataFrame], path: Path) -> tuple[float, pd.DataFrame]:
    times = []
    for _ in range(3):
        start = perf_counter()
        table = read(path)
        times.append(perf_counter() - start)
    return min(times), table


def reading(sizes: tuple[int, int] = (100_000, 1_000_000)) -> list[dict[str, Any]]:
    results = []
    earlier: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for rows in sizes:
            simulated_log(rows).to_csv(path, index=False)
            peer, expected = _best_of_three(pd.read_csv, path)
            for name, read in (("read_log", read_log), ("import_log", _imported)):
                ours, log = _best_of_three(read, path)
                growth = f" ({ours / earlier[name]:.1f} × the smaller)" if name in earlier else ""
                earlier[name] = ours
                agrees = np.allclose(log[list(expected)].astype(float), expected, rtol=1e-12)
                results.append(
                    {
                        "work": f"`{name}`, {rows:,} rows",
                        "ours": f"{ours:.2f} s{growth}",
                        "peer": f"`pandas.read_csv`, no checks: {peer:.2f} s",
                        "ratio": round(peer / ours, 2),
                        "target": "under 10 s, about 10 × the smaller" if growth else "none",
                        "agrees": agrees,
                    }
                )
    return results
