"""What a finished sweep shows about how far its own numbers can be trusted."""

from collections.abc import Collection, Iterator, Sequence
from math import ceil

import pandas as pd

from .conditions import Condition
from .departures import some

# Sitting out less than this share of the rounds moves no statistic much.
NOTABLE = 0.01


def too_few(replicates: int, interval: float) -> list[str]:
    """One replicate gives no interval, and so no wrong one."""
    if not 1 < replicates < (fewest := ceil(round(2 / (1 - interval), 6))):
        return []
    return [
        f"{replicates} replicates are too few for {100 * interval:g}% intervals. Use "
        f"{10 * fewest} or more for those."
    ]


def notes_on_tables(
    summary: pd.DataFrame, contrasts: pd.DataFrame, moves: Collection[str], replicates: int
) -> Iterator[str]:
    """`moves` names the statistics of the players' decisions."""
    partial = summary[summary["replicates"] < replicates]
    if len(partial):
        statistics, groups = (partial[name].unique().tolist() for name in ("statistic", "players"))
        yield (
            f"Some statistics ({', '.join(statistics)}) of some players ({', '.join(groups)}) are "
            "undefined in part of the replicates, as when a group has died out. Their summaries "
            f"cover the rest: as few as {partial['replicates'].min()} of {replicates}."
            + (" gini also needs mean payoffs of 0 or more." if "gini" in statistics else "")
        )
    for key, rows in contrasts.groupby("key", sort=False):
        changes = rows.loc[rows["statistic"].isin(moves), ["mean", "se"]]
        if len(changes) and not changes.fillna(0).to_numpy().any():
            yield f"{key} changed no move in any replicate: these rules do not respond to it."
    skewed = [
        name
        for table in (summary, contrasts)
        for name in table["statistic"][
            (table["mean"] < table["low"] - 1e-9) | (table["mean"] > table["high"] + 1e-9)
        ]
    ]
    if skewed:
        yield (
            f"For {', '.join(dict.fromkeys(skewed))}, an expected value lies outside the interval "
            "for one experiment, because a few replicates differ from all the rest. Look at "
            "replicates.csv, and raise replicates."
        )


def dropouts(
    conditions: Sequence[Condition], absences: Sequence[pd.DataFrame], replicates: int
) -> list[str]:
    """A warning if players lack partners. `absences` has each condition's `Tally.absences`."""
    found = []
    for condition, table in zip(conditions, absences, strict=True):
        groups = table.groupby("players", sort=False).sum().query("size > 0")
        # Who sits out among strangers is a matter of chance, and so biases nothing.
        if condition.design.fixed_links and (groups["missed"] > NOTABLE * groups["size"]).any():
            found.append((groups["missed"].sum() / groups["size"].sum(), condition, groups))
    if not found:
        return []
    missed, condition, groups = max(found, key=lambda pair: pair[0])
    mean = groups / replicates
    counts = [
        f"{row['missed']:.3g} of {row['size']:.6g} in '{name}'"
        for name, row in mean[mean["missed"] > 0].round(2).iterrows()
    ]
    size, absent = mean["size"].sum(), mean["absent"].sum()
    text = (
        f"Players dropped out, as they had no partner: on average {missed * size:,.1f} of "
        f"{size:,.0f} ({missed:.1%}) in each round that counts"
        + f" ({some(counts)})" * (len(groups) > 1)
        + f", and {absent:,.1f} played in none of those rounds."
    )
    if condition.values:
        text += f" That is with {condition.label}"
        text += f", the worst of {len(found)} such conditions." if len(found) > 1 else "."
    text += " The statistics of moves, payoff and gini describe only those who were left."
    return [text + " See the statistics degree and isolated." * condition.design.rewires]
