"""The explorer's page: Mesa's SolaraViz, with the set-up and a player's details around it."""

from collections.abc import Callable
from pathlib import Path
from threading import Condition, get_ident

import solara
from mesa.visualization import SolaraViz
from mesa.visualization.utils import update_counter

from . import server
from .controls import GameCard, Groups, RunCard
from .editing import Editing, Place
from .fields import Receipt, TabIdentity
from .model import ExplorerModel
from .setups import Setup
from .views import Figures, Guarded, Inspector

TITLE = "Reciprocity explorer"
TABS = ("Players", "Inspect")
# In seconds. A page that has closed never catches up.
LONGEST_WAIT = 10

# By browser tab, so that a reload finds the set-up as it was left.
kept: dict[str, Editing] = {}


class Pace:
    """Holds play back until the browser says that it shows the last round.

    Solara redraws until nothing has changed. If play ran ahead, a control that is used during
    play would never finish its update.
    """

    def __init__(self) -> None:
        self._shown, self._news = 0.0, Condition()
        # The thread that hears from the browser, and so cannot wait for it. Step runs there.
        self._listener = get_ident()

    def hear(self, update: int) -> None:
        self._listener = get_ident()
        self._pass(update)

    def close(self) -> None:
        self._pass(float("inf"))

    def _pass(self, update: float) -> None:
        with self._news:
            self._shown = max(self._shown, update)
            self._news.notify_all()

    def wait(self) -> None:
        if get_ident() == self._listener:
            return
        update = update_counter.peek()
        with self._news:
            self._news.wait_for(lambda: self._shown >= update, LONGEST_WAIT)
        self._pass(update)


@solara.component
def Progress(model: ExplorerModel, pace: Pace) -> None:
    update = update_counter.get()
    text = model.when(len(model.clock)).capitalize() if model.clock else "No round played yet"
    ending = "" if model.running else ": the run is over. Reset it, or change the set-up."
    Receipt(text=text + ending, update=update, event_shown=pace.hear)


@solara.component
def Messages(editing: Editing, model: ExplorerModel) -> None:
    update_counter.get()
    with solara.Div(classes=["messages"]):
        if model.failure:
            solara.Error(f"The run stopped. {model.failure}", dense=True)
        if editing.problems:
            solara.Error(
                "The figures show the last set-up that could be played. The message in red, beside "
                "its field, says what to mend.",
                dense=True,
            )
        if editing.notice:
            solara.Info(editing.notice, dense=True)
        for warning in editing.valid.rehearsed[1]:
            solara.Warning(warning, dense=True)


@solara.component
def Page() -> None:
    identity, set_identity = solara.use_state(None)
    solara.Title(TITLE)
    with solara.Div():
        TabIdentity(event_known=set_identity)
        if identity:
            Explorer(*identity)


@solara.component
def Explorer(before_reload: str, browser_tab: str) -> None:
    opening = Editing(server.opening, server.opening)

    def recalled() -> Editing:
        return kept.setdefault(browser_tab, kept.get(before_reload, opening))

    def current() -> Setup:
        """Each new run plays the user's files as they are now, as a saved scenario would."""
        if (now := editing.peek().with_edited_files()) is not editing.peek():
            kept[browser_tab] = editing.value = now
        return now.valid

    editing = solara.use_reactive(solara.use_memo(recalled, []))
    pace = solara.use_memo(Pace, [])
    arguments = solara.use_memo(lambda: {"setup": current, "wait": pace.wait}, [])
    model = solara.use_reactive(solara.use_memo(lambda: ExplorerModel(**arguments), []))
    tab = solara.use_reactive(0)
    # SolaraViz disables Play for good when a run ends. Leaving it out for one redraw renews it.
    renewing = solara.use_reactive(False)
    solara.use_effect(lambda: renewing.set(False), [renewing.value])

    def show(now: Editing) -> None:
        before = editing.peek()
        kept[browser_tab] = editing.value = now
        if now.valid is not before.valid:
            ended = not model.peek().running
            model.set(ExplorerModel(**arguments))
            renewing.set(ended)
        if any(isinstance(key, tuple) for key in now.problems.keys() - before.problems.keys()):
            tab.set(TABS.index("Players"))

    def change(place: Place, edit: Callable[[Setup], Setup]) -> None:
        now = editing.peek()
        show(now.changed(edit(now.draft), place))

    # An effect returns what to call when the page closes.
    solara.use_effect(lambda: model.value.abandon, [model.value])
    solara.use_effect(lambda: pace.close, [])
    solara.Style(Path(__file__).parents[1] / "templates" / "explorer.css")
    with solara.Div(classes=["explorer"]):
        with solara.Div():
            if not renewing.value:
                SolaraViz(model, components=[], model_params=arguments, name=TITLE)
        with solara.Sidebar(), solara.Div(classes=["below-controls"]):
            Progress(model.value, pace)
            GameCard(editing.value, change)
            RunCard(editing.value, change, lambda: show(opening))
        Guarded(model.value, lambda: Figures(model.value, lambda: tab.set(TABS.index("Inspect"))))
        Messages(editing.value, model.value)
        with solara.v.Tabs(v_model=tab.value, on_v_model=tab.set, height=36):
            for name in TABS:
                solara.v.Tab(children=[name])
        with solara.Div(classes=["players"], style={"display": "none" if tab.value else "block"}):
            Groups(editing.value, change)
        with solara.Div():
            if tab.value:
                Guarded(model.value, lambda: Inspector(model.value))
