"""The cards that change the set-up."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import solara
from jinja2 import Template

from ...agents.decisions import Decision
from ...environments.design.placement import PLACES
from . import server
from .editing import Editing, Place
from .fields import Menu, Problem, Remove, Share, Text
from .meanings import entry_settings, entry_summary
from .menus import NO_RULE, Choice, Entry, as_number
from .setups import MAX_GROUPS, Setup

# Takes an edit, and not its result: during play, the set-up that a control was drawn from may be
# several edits old.
type Change = Callable[[Place, Callable[[Setup], Setup]], None]

# The sizes are squares, to suit a lattice, and even, to suit pairs and groups of 4.
COUNT_FIELDS = {
    "size": [side**2 for side in (4, 6, 8, 10, 12, 16, 20, 30)],
    "degree": list(range(1, 9)),
    "members": list(range(2, 9)),
}
_SETTINGS = Template(
    "{% for typed, meaning in settings %}<div><code>{{ typed }}</code> {{ meaning }}</div>"
    "{% else %}It has no settings.{% endfor %}",
    autoescape=True,
)


@solara.component
def Chooser(
    label: str,
    choice: Choice,
    menu: dict[str, Entry | None],
    problem: str,
    choose: Callable[[str], None],
    set_values: Callable[[str], None],
) -> None:
    """A menu, the settings of what is chosen, and what both mean."""
    entry = menu[choice.name]
    about = {
        name: entry_summary(entry) if entry else "Others do this." for name, entry in menu.items()
    }
    items = [{"value": name, "text": name, "about": about[name]} for name in menu]
    settings = entry_settings(entry) if entry else []
    with solara.Div(classes=["chooser"]):
        with solara.Div(classes=["fields"]):
            Menu(label, items, choice.name, choose)
            Text("Settings", choice.values, set_values, wrong=bool(problem), disabled=not entry)
        Problem(text=problem)
        with solara.v.Html(tag="details", class_="about"):
            solara.v.Html(tag="summary", children=[about[choice.name] or "Its settings"])
            solara.HTML(unsafe_innerHTML=_SETTINGS.render(settings=settings))


def _setter(change: Change, key: str, place: str = "", read: Any = None) -> Callable[[Any], None]:
    def commit(value: Any) -> None:
        change(place or key, lambda now: replace(now, **{key: read(value) if read else value}))

    return commit


@solara.component
def GameCard(editing: Editing, change: Change) -> None:
    setup, problems = editing.draft, editing.problems
    game = setup.readable_game
    with solara.Card("Game and network"):
        Chooser(
            "Game",
            setup.game,
            setup.menus.games,
            problems.get("game", ""),
            lambda name: change("game", lambda now: now.with_game(now.recalled(name))),
            lambda text: change("game", lambda now: now.with_game(Choice(now.game.name, text))),
        )
        noise = setup.noise * setup.noisy
        Share("Noise", noise, 0.5, _setter(change, "noise"), disabled=not setup.noisy)
        Problem(text=problems.get("noise", ""))
        with solara.Div(classes=["fields", "network"]):
            networks, choose = list(setup.menus.structures), _setter(change, "structure", "network")
            Menu("Network", networks, setup.structure, choose, disabled=not game.has_partners)
            for key in setup.structure_keys:
                count = getattr(setup, key) or getattr(game, "group_size", 4)
                counts = sorted({*COUNT_FIELDS[key], count, getattr(server.opening, key) or count})
                Menu(key.title(), counts, count, _setter(change, key, "network"))
        Problem(text=problems.get("network", ""))
        with solara.Div():
            if not game.has_partners:
                solara.Text(
                    "Each player answers scripted offers, and meets nobody.", classes=["about"]
                )
                solara.Button(
                    "Add proposers and a network",
                    on_click=lambda: change("game", Setup.without_script),
                    outlined=True,
                    small=True,
                )


@solara.component
def RunCard(editing: Editing, change: Change, start_over: Callable[[], None]) -> None:
    setup, problems = editing.draft, editing.problems
    with solara.Card("Run"):
        for keys in (("seed", "rounds"), ("matches", "continuation")):
            with solara.Div(classes=["fields"]):
                for key in keys:
                    commit = _setter(change, key, read=as_number)
                    Text(key.title(), getattr(setup, key), commit, wrong=key in problems)
            Problem(text=" ".join(problems[key] for key in keys if key in problems))
        partners = [
            {"value": False, "text": "the same partners"},
            {"value": True, "text": "new partners"},
        ]
        commit = _setter(change, "rematch", "matches")
        Menu("A new match has", partners, setup.rematch, commit, disabled=setup.matches == 1)
        with solara.Div(classes=["buttons"]):
            solara.Button("Start over", on_click=start_over, outlined=True)
            if problems:
                solara.Button("Save scenario", disabled=True)
            else:
                text = editing.valid.scenario().to_toml()
                with solara.FileDownload(text, "scenario.toml", mime_type="application/toml"):
                    solara.Button("Save scenario", color="primary")
        advice = (
            "Mend the set-up first." if problems else "Then: reciprocity simulate scenario.toml"
        )
        solara.Text(advice, classes=["about"])


@solara.component
def RuleChooser(editing: Editing, index: int, decision: Decision, change: Change) -> None:
    setup, place = editing.draft, (index, decision.name)
    choice = setup.groups[index].rules[decision.name]
    names = setup.menus.rules_for(decision)
    # Only a game with roles has players who leave a decision to others.
    optional = [NO_RULE.name] if setup.readable_game.stage(decision).by else []
    menu = {name: setup.menus.rules.get(name) for name in (*optional, *names, choice.name)}

    def choose(name: str) -> None:
        change(place, lambda now: now.with_rule(index, decision, Choice(name)))

    def set_values(text: str) -> None:
        change(place, lambda now: now.with_rule(index, decision, Choice(choice.name, text)))

    label = f"{decision.name.title()} rule" if setup.decisions[1:] else "Rule"
    Chooser(label, choice, menu, editing.problems.get(place, ""), choose, set_values)


@solara.component
def GroupRow(editing: Editing, index: int, change: Change) -> None:
    setup, place = editing.draft, (index, "seats")
    group, playing = setup.groups[index], list(setup.group_names)

    def setter(key: str) -> Callable[[Any], None]:
        return lambda value: change(place, lambda now: now.with_players(index, **{key: value}))

    def remove() -> None:
        change("players", lambda now: now.without_group(index))

    with solara.Div(classes=["group"]):
        with solara.Div():
            for decision in setup.decisions:
                RuleChooser(editing, index, decision, change).key(f"{index} {decision}")
        with solara.Div():
            with solara.Div(classes=["seats"]):
                if index not in playing:
                    solara.Text("Sits out: it has no rule for this game.")
                elif index == playing[0]:
                    rest = 1 - sum(setup.groups[other].share for other in playing[1:])
                    solara.Text(f"The rest: {max(rest, 0):.0%} of the players")
                else:
                    Share("Share", group.share, 1, setter("share"))
                    Menu("Place", sorted(PLACES), group.place, setter("place"))
                Remove("Remove this group", remove, disabled=len(setup.groups) == 1)
            Problem(text=editing.problems.get(place, "")).key(f"problem {index}")


@solara.component
def Groups(editing: Editing, change: Change) -> None:
    count = len(editing.draft.groups)
    with solara.Div():
        for index in range(count):
            GroupRow(editing, index, change)
    solara.Button(
        "Add a group",
        on_click=lambda: change("players", Setup.with_group),
        disabled=count >= MAX_GROUPS,
        outlined=True,
    )
    Problem(text=editing.problems.get("players", ""))
