"""Reading the columns that go with roles, contributions and link decisions."""

from collections.abc import Mapping

import pandas as pd

from ...agents.decisions import CONTRIBUTE, LINK, PUNISH
from ...environments.games import Game
from ...environments.logs.cells import TRUTHS, WORDS, Places, is_unknown, numbers, to_numbers
from ...environments.logs.validation import YES_OR_NO
from .columns import field_name, plain_values
from .reading import Reading


def says_contributions(reading: Reading) -> bool:
    """Whether the game or the header calls the moves so."""
    if reading.options.yes or reading.options.no:
        return False
    if reading.game is not None:
        return reading.game.decisions[0].name == CONTRIBUTE.name
    return field_name(reading.sources.get("action", "")).startswith("contrib")


def quantities(reading: Reading) -> list[str]:
    """The columns that hold amounts, by the options and the game."""
    decision = reading.options.decision
    amounts = decision not in YES_OR_NO if decision else says_contributions(reading)
    moves = ["action"] if amounts and "decision" not in reading.sources else []
    return [*moves, *(reading.game.columns().values() if reading.game else ())]


def read_stage_columns(
    cells: pd.DataFrame, game: Game | None, places: Places, notes: list[str]
) -> None:
    if "decision" not in cells:
        return
    if (cells.decision == CONTRIBUTE.name).any():
        found = [column for column in cells if field_name(column) == "endowment"]
        stated = game.columns().values() if game else ()
        if len(found) == 1 and found[0] not in ("endowment", *stated):
            cells["endowment"] = cells.pop(found[0])
            notes.append(f"'{found[0]}' is the endowment.")
        _check_amounts(cells, game, places)
    if (cells.decision == LINK.name).any():
        words = {word: code for word, (kind, code) in WORDS.items() if kind == "cooperate"}
        for name, codes in (("linked", TRUTHS), ("reputation", words)):
            if name in cells:
                cells[name] = _shares(cells[name], codes, places)


def _check_amounts(cells: pd.DataFrame, game: Game | None, places: Places) -> None:
    column = game.columns().get("endowment") if game else "endowment"
    limits = {decision.name: decision.options - 1 for decision in game.decisions} if game else {}
    if column in cells:
        places.refuse(
            ~is_unknown(written := cells[column].astype("str")) & to_numbers(written).isna(),
            written,
            f"{{}} is no number of tokens. Correct it, or set it aside with --column {column}=.",
        )
        limits[CONTRIBUTE.name] = numbers(cells[column], places)
    for name, what in ((CONTRIBUTE.name, "the endowment"), (PUNISH.name, "the game's `points`")):
        if name in limits:
            places.refuse(
                (cells.decision == name) & (cells.action > limits[name]),
                cells.action,
                f"{{}} is more than {what}. Correct one, or add --missing if it means unknown.",
            )


def _shares(column: pd.Series, codes: Mapping[str, float], places: Places) -> pd.Series:
    written = plain_values(column.astype("str"))
    shares = written.map(codes).astype(float).fillna(to_numbers(written))
    places.refuse(
        written.notna() & ~is_unknown(written) & ~shares.between(0, 1),
        column,
        "{} is neither yes, no, nor a share from 0 to 1. Recode the column.",
    )
    return shares
