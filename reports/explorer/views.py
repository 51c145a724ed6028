"""What the page shows of the running model: its figures, and one player's details."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from threading import Lock
from typing import Any

import solara
from matplotlib.figure import Figure
from mesa.visualization.utils import update_counter

from .fields import Menu, Picture
from .figures import group_colours, network_figure, node_places, series_figure
from .inspecting import describe_player
from .model import ExplorerModel, explained

# Solara keeps these apart for each browser tab.
colouring = solara.reactive("")
inspected = solara.reactive(0)
# Matplotlib's settings are global, and each tab draws in its own thread.
drawing = Lock()


def _player(model: ExplorerModel) -> int:
    return inspected.value if inspected.value < len(model.labels) else 0


def _colouring(model: ExplorerModel) -> str:
    return colouring.value if colouring.value in model.colourings else model.colourings[0]


def _png(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"


@solara.component
def Guarded(model: ExplorerModel, draw: Callable[[], Any]) -> None:
    """What cannot be drawn becomes a message, and the rest of the page stays."""
    error, clear = solara.use_exception()
    solara.use_effect(clear, [model])
    with solara.Div():
        if error:
            solara.Error(f"This cannot be shown. {explained(error)}", dense=True)
        else:
            draw()


@solara.component
def Figures(model: ExplorerModel, on_pick: Callable[[], None]) -> None:
    update_counter.get()
    shown, player, rounds = _colouring(model), _player(model), len(model.clock)

    def draw_network() -> dict[str, object]:
        with model.lock, drawing:
            figure = network_figure(model, shown, model.labels[player])
            source, names = _png(figure), list(model.node_names().values())
        return {"source": source, "places": node_places(model, figure), "names": names}

    def draw_series() -> str:
        with model.lock, drawing:
            return _png(series_figure(model))

    def pick(number: int) -> None:
        inspected.set(number)
        on_pick()

    network = solara.use_memo(draw_network, [model, rounds, shown, player])
    series = solara.use_memo(draw_series, [model, rounds])
    with solara.Div(classes=["figures"]):
        Picture(name="network", event_pick=pick, **network)
        Picture(name="series", source=series)
    with solara.Div(classes=["key"]):
        Menu("Colour the network by", model.colourings, shown, colouring.set)
        with solara.Div(classes=["lines"]):
            colours = group_colours(model)
            for name, colour in colours.items():
                solara.Text(name, style={"--line": f"4px solid {colour}"})
            if len(colours) > 1:
                solara.Text(
                    "all: weighted by moves, so a player with more of them counts for more "
                    "(payoff: by players)",
                    style={"--line": "2px dashed"},
                )


@solara.component
def Inspector(model: ExplorerModel) -> None:
    update_counter.get()
    player = _player(model)
    with model.lock:
        tables = describe_player(model, model.labels[player])
        names = model.node_names().values()
    items = [{"value": number, "text": name} for number, name in enumerate(names)]
    with solara.Div(classes=["inspector"]):
        Menu("Player", items, player, inspected.set)
        with solara.Div(classes=["tables"]):
            for title, table in tables.items():
                with solara.Div():
                    solara.Text(title, classes=["subtitle-2"])
                    solara.HTML(unsafe_innerHTML=table.to_html(index=False, border=0, na_rep=""))
