"""The one description of an experiment, and the settings that a log's columns show."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ...agents.decisions import CONTRIBUTE, Decision
from ...agents.parameters import Column
from ...runtime.errors import InputError
from ..games import Game, GameSpec, PublicGoods, Trust, make_game, usual_game

# The outcome fields that a log's own `payoff` column can supply.
PAYOFF_FIELDS = {"payoff", "round_payoff", "best_payoff", "best_action"}
END_FIELDS = {"meet_again", "end_known", "meetings_left", "rounds_left", "progress"}
STATE_THE_END = (
    "what people knew of the end, since the matches differ in length. Give --game "
    "continuation=0.75 for that chance of another round, continuation=0 if they knew the last "
    "round, or continuation=@COLUMN"
)


@dataclass(frozen=True)
class Experiment:
    """What was played, and what the players knew. It is resolved once, and stored with a fit.

    Each setting of `game` is stated by the user, read from the log, or `unknown`. An unknown one
    holds a placeholder, which nothing may read.
    """

    stated: Game | None
    game: Game
    unknown: tuple[str, ...]
    # Whether players knew a match's last round, where the game has no `continuation`.
    end_known: bool
    # Whether players could not tell who their partners were.
    anonymous: bool
    # The share of moves that the log shows to have been flipped, where the game has no `noise`.
    flips: float

    @property
    def read(self) -> dict[str, Any]:
        """The settings that came from the log."""
        taken = {*(self.stated.given if self.stated else ()), *self.unknown}
        read = {name: value for name, value in self.game.given.items() if name not in taken}
        return read | ({"noise": self.flips} if self.flips else {})

    @property
    def unknown_fields(self) -> set[str]:
        """The game's fields that would rest on a placeholder."""
        if not self.unknown:
            return set()
        derived = self.game.payoff_fields() - self.game.parameters().keys()
        return {*self.unknown, *derived, *self.game.opening(), "foregone"}

    def require(self, fields: Collection[str], reader: str) -> None:
        """Refuse to let agents play if they read what is unknown."""
        if self.unknown and not {*self.unknown_fields, *PAYOFF_FIELDS}.isdisjoint(fields):
            raise InputError(f"{reader} needs {self.unknown_words()}.")
        told = self.end_known or "continuation" in self.game.given
        if not told and not END_FIELDS.isdisjoint(fields):
            raise InputError(f"{reader} needs {STATE_THE_END}.")

    def unknown_words(self) -> str:
        example = self.game.changed(**{name: getattr(self.game, name) for name in self.unknown})
        return (
            f"the game's {', '.join(self.unknown)}, which the log does not show. Give the "
            f"experiment's own values with --game, written as in {example.label}, or name a "
            f"column, as in {self.unknown[0]}=@COLUMN"
        )

    def to_table(self) -> dict[str, Any]:
        stated = self.stated.given.keys() if self.stated else set()
        added = {name: value for name, value in self.game.to_table().items() if name not in stated}
        return {
            "game": added | {"name": self.game.name},
            "unknown": list(self.unknown),
            "end_known": self.end_known,
            "anonymous": self.anonymous,
            "flips": self.flips,
        }

    @classmethod
    def from_table(cls, table: Mapping[str, Any], stated: Game | None) -> Self:
        added = {name: value for name, value in table["game"].items() if name != "name"}
        game = stated.changed(**added) if stated else make_game(table["game"])
        knew = table["end_known"], table["anonymous"], table["flips"]
        return cls(stated, game, tuple(table["unknown"]), *knew)


type Played = GameSpec | Experiment | None


def stated_game(played: Played) -> Game | None:
    if isinstance(played, Experiment):
        return played.stated
    return None if played is None else make_game(played)


def shown_game(
    log: pd.DataFrame, decision: Decision | str, played: Played, like: Experiment | None = None
) -> tuple[Game, tuple[str, ...]]:
    """The game with what the log's rows and columns show of it, and the settings still unknown.

    An endowment that is neither stated nor in a column is that of `like`, if that is given.
    """
    if isinstance(played, Experiment):
        return played.game.for_log(log), played.unknown
    stated = stated_game(played)
    told = stated.given if stated else {}
    game = stated or usual_game(decision, log)
    contributed = CONTRIBUTE.name in {str(decision), *log.get("decision", pd.Series()).unique()}
    if type(game) is PublicGoods and stated and contributed:
        game = game.changed(**(usual_game(CONTRIBUTE, log).given | told))
    guessed = [name for name in game.given if name not in told and name in game.parameters()]
    if "endowment" in guessed and "endowment" not in log:
        if like and "endowment" in like.game.given:
            game = game.changed(endowment=like.game.given["endowment"])
        elif not _shows_endowment(log, game):
            raise InputError(
                "The log does not show how many tokens people had, since hardly anyone gave its "
                "largest contribution. State it, as in --game public-goods:endowment=20,r=1.6, or "
                "add a column `endowment`."
            )
    stakes = [name for name in game.stake_values() if name not in told]
    unknown = [*stakes, *(name for name in guessed if name not in ("endowment", *stakes))]
    # A lone column called T or c may as well hold a time or a choice.
    columns = stakes if all(_holds_numbers(log, name) for name in stakes) else []
    if isinstance(game, Trust) and stakes and not columns:
        raise InputError(
            f"The game's {' and '.join(stakes)} must be known, since they set what people could "
            "send and return. State them, as in --game trust:endowment=10,multiplier=3, or add "
            "columns of those names."
        )
    columns = [*columns, *["continuation"] * ("continuation" not in told and _holds_chances(log))]
    if columns:
        game = game.changed(**{name: _setting_in(log[name]) for name in columns})
    return game.for_log(log), tuple(name for name in unknown if name not in columns)


def _shows_endowment(log: pd.DataFrame, game: Any) -> bool:
    """Contributions pile up at the endowment. A lone largest one says only that it is no less."""
    given = log[log["decision"] == CONTRIBUTE.name] if "decision" in log else log
    if given.empty:
        # Points alone can be fitted, and nothing there is measured against the endowment.
        return True
    largest = given[given["action"] == game.endowment]
    givers = len(largest[["session", "participant"]].drop_duplicates())
    one_less = (given["action"] == game.endowment - 1).sum()
    return givers > 1 and len(largest) >= min(one_less, len(given) / 10)


def _holds_numbers(log: pd.DataFrame, name: str) -> bool:
    return name in log and log[name].dtype.kind in "iuf" and bool(log[name].notna().any())


def _holds_chances(log: pd.DataFrame) -> bool:
    """A column of nothing but 0 and 1 may as well say whether a match went on."""
    if not _holds_numbers(log, "continuation"):
        return False
    chances = log["continuation"].dropna()
    return bool(chances.between(0, 1).all() and (chances % 1).any())


def _setting_in(column: pd.Series) -> float | Column:
    return float(column.iloc[0]) if column.nunique(dropna=False) == 1 else Column(str(column.name))
