"""The cards that change the set-up."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import solara

from ...agents.decisions import Decision
from ...environments.design.placement import PLACES
from .setups import MAX_GROUPS, NO_RULE, Choice, Entry, Setup

# Takes an edit, and not its result: during play, the set-up that a control was drawn from may be
# several edits old.
type Change = Callable[[Callable[[Setup], Setup]], None]

# Squares, so that every size suits a lattice, and even, so that it suits pairs and groups of 4.
SIZES = [side**2 for side in (4, 6, 8, 10, 12, 16, 20, 30)]


def _hint(entry: Entry) -> str:
    if "fit" in entry.table:
        return "The fit's covariates, if it has any: column=value"
    defaults = [
        f"{name}={parameter.default:g}"
        for name, parameter in entry.thing.parameters().items()
        if name not in ("noise", "lapse")
    ]
    return f"Defaults: {', '.join(defaults)}" if defaults else ""


@solara.component
def Chooser(
    label: str,
    choice: Choice,
    menu: dict[str, Entry | None],
    change: Callable[[Choice], None],
) -> None:
    """A menu, and beside it the settings of what is chosen."""
    entry = menu[choice.name]
    with solara.Row(gap="12px", classes=["even"]):
        solara.Select(label, list(menu), choice.name, lambda name: change(Choice(name)))
        solara.InputText(
            "Settings",
            choice.values,
            lambda values: change(replace(choice, values=values)),
            disabled=entry is None,
            message=_hint(entry) if entry else "",
        )


@solara.component
def GameCard(setup: Setup, change: Change) -> None:
    def setter(key: str) -> Callable[[Any], None]:
        return lambda value: change(lambda now: replace(now, **{key: value}))

    def choose_game(game: Choice) -> None:
        change(lambda now: now.with_game(game))

    with solara.Card("Game and network"):
        Chooser("Game", setup.game, setup.menus.games, choose_game)
        solara.SliderFloat(
            f"Noise {setup.noise * setup.noisy:.2f}",
            setup.noise * setup.noisy,
            min=0,
            max=0.5,
            step=0.01,
            on_value=setter("noise"),
            thumb_label=False,
            disabled=not setup.noisy,
        )
        solara.Select("Network", list(setup.menus.structures), setup.structure, setter("structure"))
        with solara.Row(gap="12px", classes=["even"]):
            for key, values in (("size", SIZES), ("degree", list(range(1, 9)))):
                if key in setup.structure_keys:
                    solara.Select(key.title(), values, getattr(setup, key), setter(key))
            solara.InputInt("Seed", setup.seed, setter("seed"))


@solara.component
def GroupRow(setup: Setup, index: int, change: Change) -> None:
    group, decisions = setup.groups[index], setup.decisions

    def update(**values: Any) -> None:
        change(lambda now: now.with_players(index, **values))

    def chooser(decision: Decision) -> Callable[[Choice], None]:
        return lambda choice: change(lambda now: now.with_rule(index, decision, choice))

    def remove() -> None:
        change(lambda now: now.without_group(index))

    with solara.Row(gap="16px", classes=["group"]):
        with solara.Column(gap="0", style="flex: 3"):
            for seat, decision in enumerate(decisions):
                menu = {name: setup.menus.rules[name] for name in setup.menus.rules_for(decision)}
                optional = {NO_RULE: None} if decisions[1:] else {}
                label = f"{decision.name.title()} rule" if decisions[1:] else "Rule"
                Chooser(label, group.rules[seat], optional | menu, chooser(decision))
        with solara.Row(gap="12px", style="flex: 2; align-items: center"):
            if index == 0:
                rest = 1 - sum(other.share for other in setup.groups[1:])
                solara.Text(f"The rest: {max(rest, 0):.0%} of the players")
            else:
                solara.SliderInt(
                    f"Share {group.share:.0%}",
                    round(100 * group.share),
                    min=0,
                    max=100,
                    on_value=lambda share: update(share=share / 100),
                    thumb_label=False,
                )
                solara.Select(
                    "Place",
                    sorted(PLACES),
                    group.place,
                    lambda place: update(place=place),
                    classes=["narrow"],
                )
                solara.Button("Remove", on_click=remove, text=True)


@solara.component
def PlayersCard(setup: Setup, change: Change) -> None:
    with solara.Card("Players", margin=0):
        for index in range(len(setup.groups)):
            GroupRow(setup, index, change)
        solara.Button(
            "Add a group",
            on_click=lambda: change(Setup.with_group),
            disabled=len(setup.groups) >= MAX_GROUPS,
            outlined=True,
        )
