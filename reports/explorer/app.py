"""The explorer's page: Mesa's SolaraViz, with the set-up and a player's details around it."""

from collections.abc import Callable, Hashable
from io import BytesIO
from pathlib import Path
from threading import Lock

import solara
from matplotlib.figure import Figure
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter
from reacton.core import get_render_context

from ...agents.errors import InputError
from . import server
from .controls import GameCard, PlayersCard
from .model import ExplorerModel, describe_player, network_figure, series_figure, try_out
from .setups import Setup

TITLE = "Reciprocity explorer"

# Solara keeps these apart for each browser tab.
colouring = solara.reactive("")
inspected = solara.reactive(None)
# Matplotlib's settings are global, and each tab draws in its own thread.
drawing = Lock()


def _player(model: ExplorerModel) -> Hashable:
    labels = {str(label): label for label in model.positions}
    return labels.get(inspected.value, next(iter(model.positions)))


def _colouring(model: ExplorerModel) -> str:
    return colouring.value if colouring.value in model.colourings else model.colourings[0]


def _picture(model: ExplorerModel, draw: Callable[[], Figure], name: str) -> None:
    update_counter.get()
    image = BytesIO()
    with model.lock, drawing:
        draw().savefig(image, format="png", dpi=110)
    solara.Image(image.getvalue(), classes=["figure", name])


@solara.component
def Network(model: ExplorerModel) -> None:
    _picture(model, lambda: network_figure(model, _colouring(model), _player(model)), "network")


@solara.component
def Series(model: ExplorerModel) -> None:
    _picture(model, lambda: series_figure(model), "series")


@solara.component
def Inspector(model: ExplorerModel) -> None:
    update_counter.get()
    player = _player(model)
    with model.lock:
        tables = describe_player(model, player)
    with solara.Card("Inspect", margin=0, classes=["inspector"]):
        with solara.Row(gap="12px", style="max-width: 480px"):
            solara.Select("Player", list(map(str, model.positions)), str(player), inspected.set)
            solara.Select(
                "Colour the network by", model.colourings, _colouring(model), colouring.set
            )
        with solara.Row(gap="0", classes=["tables"]):
            for title, table in tables.items():
                with solara.Column(gap="0"):
                    solara.Text(title, classes=["subtitle-1"])
                    solara.HTML(unsafe_innerHTML=table.to_html(index=False, border=0, na_rep=""))


@solara.component
def Saver(setup: Setup, broken: bool) -> None:
    rounds = solara.use_reactive(100)
    try:
        text, problem = setup.scenario(rounds.value).to_toml(), ""
    except InputError as error:
        text, problem = "", str(error)
    with solara.Card("Save the set-up"):
        with solara.Row(gap="12px", style="align-items: center; margin-bottom: 8px"):
            solara.InputInt("Rounds", rounds, classes=["narrow"])
            if not (problem or broken):
                with solara.FileDownload(text, "scenario.toml", mime_type="application/toml"):
                    solara.Button("Save scenario", color="primary")
        advice = "Mend the set-up first." if broken else "Then: reciprocity simulate scenario.toml"
        solara.Text(problem or advice)


@solara.component
def Page() -> None:
    # The controls show `draft`. The model plays the last set-up that was valid.
    draft, valid = solara.use_reactive(server.opening), solara.use_reactive(server.opening)
    problem = solara.use_reactive("")
    warnings = solara.use_reactive(solara.use_memo(lambda: try_out(server.opening), []))
    arguments = {"setup": valid.peek, "rendering": get_render_context().thread_lock}
    model = solara.use_reactive(solara.use_memo(lambda: ExplorerModel(**arguments), []))

    def change(edit: Callable[[Setup], Setup]) -> None:
        setup = edit(draft.value)
        if setup == draft.value:
            return
        draft.set(setup)
        try:
            warnings.set(try_out(setup))
        except InputError as error:
            problem.set(f"{error} The figures still show the last valid set-up.")
        else:
            problem.set("")
            valid.set(setup)
            model.set(ExplorerModel(**arguments))

    # An effect returns what to call when the page closes.
    solara.use_effect(lambda: model.value.abandon, [model.value])
    solara.Title(TITLE)
    solara.Style(Path(__file__).parents[1] / "templates" / "explorer.css")
    with solara.Column(classes=["explorer"]):
        SolaraViz(model, components=[Network, Series], model_params=arguments, name=TITLE)
        with solara.Sidebar(), solara.Column(classes=["below-controls"], gap="0"):
            GameCard(draft.value, change)
            Saver(valid.value, bool(problem.value))
        if problem.value:
            solara.Error(problem.value)
        for warning in warnings.value:
            solara.Warning(warning)
        PlayersCard(draft.value, change)
        Inspector(model.value)
