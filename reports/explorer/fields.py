"""The explorer's inputs. Each holds what is being typed or dragged in the browser until it is
finished, so that no redraw can erase it. Solara's own are reset by every redraw."""

from collections.abc import Callable, Sequence
from typing import Any

import solara


@solara.component_vue("../templates/explorer_field.vue")
def _Field(
    kind: str,
    label: str,
    value: Any,
    event_commit: Callable[[Any], None],
    options: Any = None,
    wrong: bool = False,
    disabled: bool = False,
) -> None: ...


@solara.component_vue("../templates/explorer_problem.vue")
def Problem(text: str) -> None:
    """Always present, so that a message that comes or goes moves no field to another widget."""


@solara.component_vue("../templates/explorer_picture.vue")
def Picture(
    source: str,
    name: str,
    places: Sequence[Sequence[float]] = (),
    names: Sequence[str] = (),
    event_pick: Callable[[int], None] | None = None,
) -> None:
    """An image. Each of `places` shows its name under the pointer, and can be clicked."""


@solara.component_vue("../templates/explorer_progress.vue")
def Receipt(text: str, update: int, event_shown: Callable[[int], None]) -> None:
    """A line of text. The browser sends back the number of each update that has reached it."""


@solara.component_vue("../templates/explorer_tab.vue")
def TabIdentity(event_known: Callable[[list[str]], None]) -> None:
    """Sends the name that this browser tab had before it was loaded, and its new one."""


def Remove(label: str, remove: Callable[[], None], **state: bool) -> None:
    """A × that acts once for a double click, whose second half would hit the next row."""
    _Field(kind="remove", label=label, value=None, event_commit=lambda _: remove(), **state)


def Text(label: str, value: Any, commit: Callable[[str], None], **state: bool) -> None:
    _Field(kind="text", label=label, value=str(value), event_commit=commit, **state)


def Menu(
    label: str, items: Sequence[Any], value: Any, commit: Callable[[Any], None], **state: bool
) -> None:
    """An item is a value, or a dict with its `value`, its `text` and perhaps a line `about` it."""
    options = [
        item if isinstance(item, dict) else {"value": item, "text": str(item)} for item in items
    ]

    def commit_if_offered(chosen: Any) -> None:
        if any(option["value"] == chosen for option in options):
            commit(chosen)

    _Field(
        kind="menu",
        label=label,
        value=value,
        options=options,
        event_commit=commit_if_offered,
        **state,
    )


def Share(
    label: str, share: float, most: float, commit: Callable[[float], None], **state: bool
) -> None:
    """A slider in per cent."""
    _Field(
        kind="slider",
        label=label,
        value=round(100 * share, 6),
        options={"max": round(100 * max(most, share))},
        event_commit=lambda percent: commit(percent / 100),
        **state,
    )
