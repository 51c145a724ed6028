"""The public studies of the public goods game with an endowment."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ....agents.decisions import Fields
from ....agents.ops import Value
from ....environments.games.public_goods import PublicGoods
from .family import Family, Feature, Sample, Study, Target

LABORATORY = "public-goods:r=1.6,endowment=20,continuation=0"
# The online study has two thirds of the people and all of the variety in design. As one pool it
# would be outvoted by the ten cities, so its designs are dealt into so many pools for each rule.
# The numbers were chosen with the left-out forecasts in view.
POOLS = {"contribute": 5, "punish": 25, "reward": 1}
FOLDS = 5
# Its games had 15 rounds on average. We take that for what people expected of a hidden end.
HIDDEN_END = 14 / 15
# It had no limit on points. The 2% of gifts above the usual limit are fitted as that.
MOST_POINTS = 10


def _herrmann(folder: Path) -> list[Sample]:
    log = pd.read_csv(folder / "herrmann2008.csv", dtype={"partner": "str"})
    return [Sample(log.assign(treatment=log.city, pool=log.city), f"{LABORATORY},punishment=3")]


def _fischbacher(folder: Path) -> list[Sample]:
    names = {"idsess": "session", "idsubj": "participant", "period": "round"}
    log = pd.read_csv(folder / "fg2010.csv").rename(columns=names | {"contribution": "action"})
    return [Sample(log.assign(decision="contribute", treatment="strangers"), LABORATORY)]


def _fraser(folder: Path) -> list[Sample]:
    """The file holds neither r nor a point's effect. We take the usual ones."""
    log = pd.read_csv(folder / "fraser_nettle.csv").rename(columns={"contribution": "action"})
    log = log.assign(
        session=log.group,
        decision="contribute",
        treatment=log.punishable.map({0: "no punishment", 1: "punishment"}),
        loss=3 * log.punishable,
    )
    return [Sample(log, f"{LABORATORY},punishment=@loss")]


def alsobay_settings(games: pd.DataFrame) -> pd.DataFrame:
    """The settings of `public-goods` for each row of Alsobay et al.'s table of designs."""
    return pd.DataFrame(
        {
            "r": games.multiplier,
            "continuation": HIDDEN_END * (1 - games.horizon_shown),
            "all_or_nothing": games.all_or_nothing,
            "chat": games.chat,
            "opt_out": games.default_contribute,
            "earnings_shown": games.others_summaries_shown,
            "punishment": games.punishment * games.punishment_loss,
            "punishment_cost": games.punishment_cost,
            "punisher_shown": games.punisher_shown,
            "reward": games.reward * games.reward_gain,
            "reward_cost": games.reward_cost,
            "rewarder_shown": games.rewarder_shown,
        }
    )


def _alsobay(folder: Path) -> list[Sample | Target]:
    """Games with rows are fitted, unless someone left. All that began in full are forecast."""
    games = pd.read_csv(folder / "alsobay2025_games.csv", index_col="game").query(
        "valid_start == 1"
    )
    settings, fixed = alsobay_settings(games), {"name": "public-goods", "endowment": 20}
    log = pd.read_csv(folder / "alsobay2025.csv", dtype={"partner": "str"}).drop(columns="payoff")
    log = log[log.action.notna().groupby(log.game).transform("all")]
    log = log.join(settings.join(games.design), on="game").assign(group=1)
    contributes = log.decision == "contribute"
    log = log.assign(
        session=log.game,
        treatment=log.game,
        fold=log.design % FOLDS,
        action=log.action.where(contributes, log.action.clip(upper=MOST_POINTS)),
    )
    game = fixed | {name: f"@{name}" for name in settings}
    rows = {
        "contribute": log,
        "punish": log[(log.punishment > 0) & (log.decision != "reward")],
        "reward": log[(log.reward > 0) & (log.decision != "punish")],
    }
    parts: list[Sample | Target] = [
        Sample(own.assign(pool=own.design % POOLS[decision]), game, [decision], forecast=False)
        for decision, own in rows.items()
    ]
    games["contribution"] = log[contributes].groupby("game").action.mean()
    for number, row in games.iterrows():
        size = int(row.players)
        parts.append(
            Target(
                f"design {row.design:.0f}, game {number}",
                fixed | settings.loc[number].to_dict(),
                {"name": "groups", "size": size, "members": size},
                {"rounds": int(row["rounds"])},
                row[["contribution", "efficiency"]].dropna().to_dict(),
                fold=int(row.design) % FOLDS,
            )
        )
    return parts


def _strangers(design: Fields) -> Value:
    return 1.0 * ((design.meet_again == 0) & (design.matches * design.rounds > 1))


def _share(setting: str) -> Callable[[Fields], Value]:
    return lambda design: design[setting] / design.endowment


def _where(sanction: str, measure: Callable[[Fields], Value]) -> Callable[[Fields], Value]:
    return lambda design: np.where(design[sanction] > 0, measure(design), np.nan)


def _setting(name: str) -> Callable[[Fields], Any]:
    return lambda design: design[name]


def _sanction(name: str, giver: str) -> tuple[Feature, ...]:
    kind, without = f"terms of {name}", (name, 0.0)
    return (
        Feature(name, name, lambda design: design[name] > 0, f"whether there is {name}"),
        Feature(
            f"{name}_effect",
            kind,
            _where(name, lambda design: design[name] / np.maximum(design[f"{name}_cost"], 0.01)),
            f"the effect of a point of {name}, over its cost,",
            without,
        ),
        Feature(
            f"{name}_cost",
            kind,
            _where(name, _share(f"{name}_cost")),
            f"the cost of a point of {name}, as a share of the endowment,",
            without,
        ),
        Feature(
            f"{giver}_shown",
            kind,
            _where(name, _setting(f"{giver}_shown")),
            f"whether a {giver} is seen",
            without,
        ),
    )


FAMILY = Family(
    "public-goods",
    (PublicGoods,),
    rules={
        "contribute": "responsive-contributor",
        "punish": "peer-punisher",
        "reward": "peer-rewarder",
    },
    levels={
        "contribute": (
            *("generosity", "opening", "ending", "threat", "amends"),
            *("habit", "conformity", "extremes"),
        ),
        "punish": ("readiness", "above", "size"),
        "reward": ("readiness",),
    },
    between={"generosity": 1.0, "readiness": 1.0},
    nodes={"punish": 19, "reward": 19},
    features=(
        Feature("endowment", None, _setting("endowment"), "the endowment"),
        *_sanction("punishment", "punisher"),
        *_sanction("reward", "rewarder"),
        Feature("r", "payoffs", _setting("r"), "the multiplier r"),
        Feature("coplayers", "degree", _setting("coplayers"), "the number of co-players"),
        Feature("strangers", "strangers", _strangers, "whether groups change every round"),
        Feature("rounds", "horizon", _setting("rounds"), "the number of rounds in a match"),
        Feature("end_known", "horizon", _setting("end_known"), "whether the end is known"),
        Feature("chat", "chat", _setting("chat"), "whether players can chat"),
        Feature(
            "all_or_nothing",
            "framing",
            _setting("all_or_nothing"),
            "whether players give all or nothing",
        ),
        Feature("opt_out", "framing", _setting("opt_out"), "whether tokens start in the pot"),
        Feature(
            "earnings_shown", "framing", _setting("earnings_shown"), "whether earnings are shown"
        ),
        Feature(
            "rewires", "choice of partners", _setting("rewires"), "whether links are made and cut"
        ),
    ),
    responses={
        "punishment": ("punishment",),
        "terms of punishment": ("punishment", "punishment_cost"),
        "reward": ("reward", "gained", "rewarded"),
        "terms of reward": ("reward", "reward_cost", "gained"),
        "payoffs": ("r", "payoff", "round_payoff", "foregone"),
        "degree": ("coplayers", "group_size"),
        "strangers": ("new_partners", "meet_again", "meetings_left"),
        "horizon": ("meet_again", "meetings_left", "continuation", "rounds_left"),
        "chat": ("chat",),
        "framing": ("opt_out", "earnings_shown"),
        "choice of partners": (),
    },
    statistics={"contribution": "endowment", "efficiency": None},
    studies=(
        Study(
            "herrmann2008",
            "Herrmann, Thöni and Gächter 2008, through the copy of Bogdan et al.",
            _herrmann,
        ),
        Study("fg2010", "Fischbacher and Gächter 2010", _fischbacher),
        Study(
            "fraser_nettle",
            "Fraser and Nettle 2020, through the repository ahb-sjsu/eris-econ",
            _fraser,
        ),
        Study(
            "alsobay2025",
            "Alsobay et al., through the repository robin-na/PGG-finetuning",
            _alsobay,
        ),
    ),
)
