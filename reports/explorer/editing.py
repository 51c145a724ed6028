"""A set-up while it is being changed: what is wrong, at which field, and what a change did."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from ...environments.design.structures import make_structure
from ...runtime.errors import InputError, ResultWarning, check_whole
from .model import try_out
from .setups import Setup

# A field of `Setup`, "network" for those of the structure, "players" for the list of groups, or
# (a group's position, a decision's name or "seats").
type Place = str | tuple[int, str]


@dataclass(frozen=True)
class Editing:
    """The controls show `draft`, and the model plays `valid`, the last that could be played."""

    draft: Setup
    valid: Setup
    problems: Mapping[Place, str] = field(default_factory=dict)
    # What the last change of game did to the groups.
    notice: str = ""

    def changed(self, setup: Setup, place: Place) -> Self:
        """A problem that no single field explains is shown at the one whose change brought it."""
        if setup == self.draft:
            return self
        notice = _consequences(self.draft, setup)
        if not (problems := _problems_of_fields(setup)):
            try:
                try_out(setup)
            except InputError as error:
                # Once a group is gone, the others have new positions.
                stay = len(setup.groups) >= len(self.draft.groups) and setup.game == self.draft.game
                known = {text: at for at, text in self.problems.items() if stay}
                problems = {known.get(str(error), place): str(error)}
        valid = self.valid if problems else setup
        return replace(self, draft=setup, valid=valid, problems=problems, notice=notice)

    def with_edited_files(self) -> Self:
        """The same set-up with the user's rules and games as their files have them now."""
        try:
            menus = self.draft.menus.reloaded()
        except InputError as error:
            return replace(self, problems={"players": str(error)})
        if menus is self.draft.menus:
            return self
        changed = self.changed(replace(self.draft, menus=menus), "players")
        return replace(changed, notice="" if changed.problems else "Your edited file now plays.")


def _problems_of_fields(setup: Setup) -> dict[Place, str]:
    problems = {}
    # A set-up that can be played gives its warnings then.
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        for place, check in _checks(setup):
            try:
                check()
            except InputError as error:
                problems[place] = str(error)
    return problems


def _checks(setup: Setup) -> Iterator[tuple[Place, Callable[[], Any]]]:
    game = setup.readable_game
    yield "game", partial(setup.menus.game, setup.game)
    if game.has_partners:
        yield "network", partial(make_structure, setup.structure_table())
    for key, least in (("seed", 0), ("rounds", 1), ("matches", 1)):
        yield key, partial(check_whole, key.title(), getattr(setup, key), least)
    chance = setup.continuation
    yield "continuation", partial(_check_continuation, chance)
    if setup.rounds == 1 and "continuation" not in game.given and not isinstance(chance, str):
        game = game.with_values(continuation=float(chance))
    for index, group in enumerate(setup.groups):
        for decision, choice in setup.held(group).items():
            yield (index, decision.name), partial(setup.check_rule, choice, decision, game)


def _check_continuation(chance: Any) -> None:
    if isinstance(chance, str) or not 0 <= chance < 1:
        raise InputError(f"Continuation is {chance!r}. Give a chance from 0 to below 1, as in 0.9.")


def _consequences(before: Setup, after: Setup) -> str:
    """Which rules a change of game set aside, and which took their place."""
    if before.game == after.game:
        return ""

    def only_in(one: Setup, other: Setup) -> str:
        labels = (
            choice.label
            for group, twin in zip(one.groups, other.groups, strict=False)
            for choice in one.held(group).values()
            if choice not in other.held(twin).values()
        )
        return "; ".join(dict.fromkeys(labels))

    sentences, kept = [], set(map(str, after.decisions))
    if dropped := only_in(before, after):
        gone = [name for name in map(str, before.decisions) if name not in kept]
        sentences.append(
            f"This game has no decision '{"' or '".join(gone)}', so these are set aside until "
            f"you choose one that has: {dropped}."
        )
    if added := only_in(after, before):
        sentences.append(f"Now in play: {added}.")
    if before.readable_game.has_partners and not after.readable_game.has_partners:
        sentences.append("Each player meets a script, so the network is set aside.")
    if before.noisy and before.noise and not after.noisy:
        sentences.append("Amounts cannot be flipped, so the noise is set aside.")
    return " ".join(sentences)
