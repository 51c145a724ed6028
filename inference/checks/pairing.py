"""Partners for a log that names none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...environments.logs.replay import Replay
from .design import MissingDesign

# Begins the id of an agent who fills a seat for which the log has nobody.
STAND_IN = "?stand-in"
ORIGIN = "row before pairing"
DEAL = "deal of partners"
IN_MATCH = ["session", DEAL, "participant"]


def names_nobody(replay: Replay) -> bool:
    return replay.game.has_partners and bool(pd.isna(replay.partners).all())


def paired_at_random(
    replay: Replay, rng: np.random.Generator, apart: Sequence[str] = ()
) -> tuple[Replay, list[str]]:
    """The replay with partners, and a sentence that says how they were found.

    In each match, people are dealt into pairs or groups with those of their session who played
    the same rounds on the same terms, and have the same values in the columns `apart`. Stand-ins
    fill a group that falls short. The column `ORIGIN` has each row's place before, or −1.
    """
    game, log = replay.game, replay.log.drop(columns=["partner", "group"], errors="ignore")
    deals = log.groupby([log["match"], log["round"].where(replay.meetings.mixed, 0)]).ngroup()
    log = log.assign(**{ORIGIN: np.arange(len(log)), DEAL: deals})
    each = "round" if replay.meetings.mixed.all() else "match"
    if game.moves == "one" and not game.coplayers:
        raise MissingDesign(
            "The log says neither who met whom nor how many played together. Give it a `partner` "
            "or `group` column, or give the game its n."
        )
    # With no partner named, the fit gave each person one memory for all whom they met.
    game = game.changed(strangers=True) if replay.meetings.mixed.all() else game
    experiment = replace(replay.experiment, game=game, anonymous=True)
    if game.counterpart(replay.decision) != replay.decision:
        log["partner"] = f"{STAND_IN} " + log.participant + " " + log[DEAL].astype("str")
        note = f"The log names no partners, so each agent meets a new one in each {each}."
    else:
        size = 1 + (game.coplayers or 1)
        log = _in_groups(log, [*game.columns().values(), *apart], size, rng)
        note = (
            f"The log names no partners, so for each {each} people are "
            f"{'paired' if size == 2 else 'grouped'} at random within their session, with its "
            "own match lengths."
        )
        if (log[ORIGIN] < 0).any():
            note += " Where someone is left over, agents who are not counted join them."
    # What the real partners did would contradict the new ones.
    log = log.drop(columns=["others", "payoff"], errors="ignore")
    return Replay(log, replay.decision, experiment), [note]


def _in_groups(
    log: pd.DataFrame, alike: Sequence[str], size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """`log` has the column `DEAL`, which counts the times that people were matched."""
    seats = _seats(log, alike, size, rng)
    spare = _stand_ins(seats, size)
    copied = log.merge(spare[[*IN_MATCH, "id"]], on=IN_MATCH).assign(**{ORIGIN: -1})
    copied["participant"] = copied.pop("id")
    everyone = pd.concat([seats, spare], ignore_index=True)
    groups = everyone.assign(participant=everyone["id"], group=everyone["table"].astype("str"))
    return pd.concat([log, copied], ignore_index=True).merge(groups[[*IN_MATCH, "group"]], "left")


def _seats(
    log: pd.DataFrame, alike: Sequence[str], size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Each person's `table` in each match."""
    course = pd.util.hash_pandas_object(log[list(dict.fromkeys(["round", *alike]))], index=False)
    seats = course.groupby([log[name] for name in IN_MATCH]).sum().rename("course").reset_index()
    seats = seats.sample(frac=1, random_state=rng)
    pools = seats.groupby(["session", DEAL, "course"])
    table = seats.groupby([pools.ngroup(), pools.cumcount() // size]).ngroup()
    return seats.assign(id=seats.participant, table=table)


def _stand_ins(seats: pd.DataFrame, size: int) -> pd.DataFrame:
    """Seats that copy a member of each short table. A session's stand-ins serve in every match."""
    first = seats.drop_duplicates("table")
    spare = first.loc[first.index.repeat(size - first["table"].map(seats["table"].value_counts()))]
    number = spare.groupby(["session", DEAL]).cumcount().astype("str")
    return spare.assign(id=f"{STAND_IN} " + number.to_numpy(object))
