"""`compare` as a whole process, on two copies of one fit to simulated responders."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from .fitting import simulated_log
from .processes import OPTIONS, RELEASE, Row, compared, whole

ROUNDS = 100


def _command(people: int, folder: Path, release: bool) -> str:
    """The draws are as many as a default fit first takes. Only their number sets the work."""
    simulated_log(people, seed=1, rounds=ROUNDS).to_csv(log := folder / "log.csv", index=False)
    sampling = "--draws 750 --tune 100 --seed 1"
    whole(f"fit {log} --rule norm-learning {sampling} --out {folder}/a", folder / "fit", release)
    shutil.copytree(folder / "a", folder / "b")
    return f"compare {folder}/a {folder}/b --overwrite --out {folder}/ranking"


def speed() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        # The release cannot open a newer fit.
        command = _command(500, Path(name), release=OPTIONS["peer"])
        ours, peer = whole(command, Path(name, "ours")), whole(command, Path(name, "peer"), True)
        yield compared(
            f"compare, 2 fits of {500 * ROUNDS:,} trials; {RELEASE}", ours, peer, "≥ 10×"
        )


def memory() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        ours = whole(_command(2000, Path(name), release=False), Path(name, "ours"))
        yield compared(f"compare, 2 fits of {2000 * ROUNDS:,} trials", ours, None, "< 2 GB")
