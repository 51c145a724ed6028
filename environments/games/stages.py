"""A round as an ordered list of stages, and what each stage knows of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

from ...agents.decisions import LINK, Decision
from ...runtime.errors import InputError

type Moves = Literal["per-link", "one"]

# Rules give every amount a probability of its own.
MAX_AMOUNT = 1000


@dataclass(frozen=True)
class Stage:
    """One decision of a round.

    `by` names the role that makes it; without one, both ends of a link do. `moves` replaces the
    game's setting. For each earlier decision X that it `sees`, the situation has the moves made on
    the same link: `my_X` and `their_X`. With `summed`, a player's payoffs from this stage's
    links add up, where otherwise they are averaged.
    """

    decision: Decision
    _: KW_ONLY
    by: str | None = None
    moves: Moves | None = None
    sees: tuple[Decision, ...] = ()
    summed: bool = False

    @property
    def rewires(self) -> bool:
        """Whether it is put to the pairs under review, and decides if they are linked."""
        return self.decision.name == LINK.name and self.decision.situation == LINK.situation


class Sight(NamedTuple):
    """A field that holds another stage's move on a link: my own, or else the other end's."""

    name: str
    decision: Decision
    mine: bool


def sights(stage: Stage, stages: Sequence[Stage]) -> Iterator[Sight]:
    """The fields in which a stage's maker finds the moves of these other stages."""
    for other in stages:
        if other is stage or other.rewires or stage.rewires:
            continue
        if other.by == stage.by:
            yield Sight(f"my_{other.decision}", other.decision, True)
        if other.by != stage.by or other.by is None:
            yield Sight(f"their_{other.decision}", other.decision, False)


def main_decision(stages: Sequence[Stage]) -> Decision:
    """The decision that sums up a player: the first, or with roles the last."""
    played = [stage for stage in stages if not stage.rewires]
    return played[-1 if played[0].by else 0].decision


def checked_stages(listed: Sequence[Stage | Decision], game: str) -> tuple[Stage, ...]:
    """A game's stages, with each bare decision as a stage of its own."""
    if (
        not isinstance(listed, tuple | list)
        or not listed
        or not all(isinstance(each, Stage | Decision) for each in listed)
    ):
        raise InputError(f"The game {game} must list its `stages`, as in stages = (COOPERATE,).")
    stages = tuple(each if isinstance(each, Stage) else Stage(each) for each in listed)
    names = [stage.decision.name for stage in stages]
    for number, stage in enumerate(stages):
        if names[number] in names[:number]:
            raise InputError(f"{game} has two stages called '{stage.decision}'. Rename one.")
        if stage.moves not in (None, "one", "per-link"):
            raise InputError(f"moves of '{stage.decision}' is {stage.moves}. Give one or per-link.")
        if not isinstance(stage.sees, tuple | list):
            raise InputError(f"`sees` of '{stage.decision}' must be a tuple of earlier decisions.")
        if later := sorted(set(map(str, stage.sees)) - set(names[:number])):
            raise InputError(
                f"'{stage.decision}' of {game} sees '{later[0]}', which is no earlier stage. "
                "Put the stages in the order of play."
            )
        last = 0 < number == len(stages) - 1
        if stage.rewires and (not last or stage.by or stage.moves == "one"):
            raise InputError(
                f"In {game}, '{LINK}' must be the last of several stages, without `by` or `moves`."
            )
    roles = {stage.by for stage in stages if not stage.rewires}
    if roles != {None} and (len(roles) != 2 or None in roles):
        raise InputError(
            f"Either both ends of a link make every stage of {game}, or each stage is `by` one of "
            "two roles. Name a role for all, or for none."
        )
    return stages
