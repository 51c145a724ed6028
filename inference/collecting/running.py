"""Running a study's design freely, with new people and none of its moves."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...agents.rules.lab_people import LabPeople
from ...environments.design.design import Design
from ...environments.engine.engine import Engine
from ...environments.engine.running import run
from ...environments.logs.replay import Replay
from ..checks.design import Restaging
from ..checks.moves import batches
from ..checks.pairing import ORIGIN, names_nobody, paired_at_random
from ..evidence.families.family import Family, Sample, Target
from ..evidence.features import design_features, log_features
from ..forecasting.conditions import hidden, statistics_of

# The number of a row's treatment, or −1 if it is not counted.
COUNTED = "counted treatment"
# Replicates are played side by side, in batches of about so many links.
BATCH_LINKS = 200_000


class Runs(NamedTuple):
    """Both have a row for each treatment and statistic."""

    # `pool`, `treatment`, `statistic`, the mean of the `people`, and the design's features.
    table: pd.DataFrame
    # The agents' mean in each replicate.
    agents: Floats


def joined(parts: Iterable[Runs]) -> Runs:
    tables, agents = zip(*parts, strict=True)
    return Runs(pd.concat(tables, ignore_index=True), np.concatenate(agents))


def run_target(family: Family, target: Target, people: LabPeople, keys: Floats, seed: int) -> Runs:
    design = Design(target.game, target.structure, people, **target.design)
    totals = run(design, replicates=len(keys), seed=seed, draw_keys=keys, log=False).totals
    agents = totals[totals.players == "all"].pivot(
        index="statistic", columns="replicate", values="value"
    )
    table = pd.DataFrame(target.observed.items(), columns=["statistic", "people"])
    table = table.assign(pool="", treatment=target.treatment, **design_features(family, design))
    return Runs(table, agents.loc[table.statistic].to_numpy())


def run_sample(family: Family, sample: Sample, people: LabPeople, keys: Floats, seed: int) -> Runs:
    """`sample` is tidy, and its game is made."""
    game: Any = sample.game
    logged = set(sample.log.get("decision", [game.decisions[0].name]))
    replays = [Replay(sample.log, name, game) for name in game.decisions if name.name in logged]
    first = replays[0]
    observed = pd.concat([_means(replay) for replay in replays], axis=1)
    if sample.observed is not None:
        observed = sample.observed.rename(index=str).combine_first(observed).loc[observed.index]
    observed = observed[[name for name in family.statistics if name in observed]]
    counted = observed.index.get_indexer(first.log.treatment)
    log = hidden(first.log.assign(**{COUNTED: np.where(np.isnan(first.action), -1, counted)}))
    agents = _played(Replay(log, first.decision, game), people, observed, keys, seed)
    features = log_features(family, first).groupby(first.log.treatment).mean()
    features["pool"] = first.log.groupby("treatment").pool.first()
    table = observed.rename_axis(columns="statistic").stack().rename("people").reset_index()
    table, known = table.join(features, on="treatment"), table.people.notna().to_numpy()
    return Runs(table[known], agents.reshape(-1, len(keys))[known])


def _means(replay: Replay) -> pd.DataFrame:
    return pd.DataFrame(statistics_of(replay.play)).groupby(replay.log.treatment).mean()


def _played(
    replay: Replay, people: LabPeople, like: pd.DataFrame, keys: Floats, seed: int
) -> Floats:
    """Treatments × statistics × replicates, in the order of `like`."""
    rng = np.random.default_rng(seed)
    if names_nobody(replay):
        replay = paired_at_random(replay, rng, ["treatment"])[0]
        replay.log.loc[replay.log[ORIGIN] < 0, COUNTED] = -1
    others = {decision.name: lambda _: people for decision in replay.game.decisions}
    design = Restaging(replay, lambda _: people, others, [COUNTED]).design
    links = len(replay.partners) / replay.log.groupby(["match", "round"]).ngroups
    sums, counts = np.zeros((2, *like.shape, len(keys)))
    for batch in batches(len(keys), links, BATCH_LINKS):
        engine = Engine(
            design, replicates=len(batch), seed=int(rng.integers(2**32)), draw_keys=keys[batch]
        )
        for played in engine:
            for play in played.plays.values():
                treatment = play.situation[COUNTED]
                cell = treatment * len(batch) + play.ties.player // engine.size
                for name, statistic in play.game.statistics(play).items():
                    if name not in like:
                        continue
                    values = statistic() + np.zeros(len(cell))
                    known = (treatment >= 0) & ~np.isnan(values)
                    for totals, weights in ((sums, values[known]), (counts, None)):
                        found = np.bincount(cell[known], weights, len(like) * len(batch))
                        totals[:, like.columns.get_loc(name), batch] += found.reshape(len(like), -1)
    with np.errstate(invalid="ignore"):
        return sums / counts
