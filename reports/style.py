"""The one style of every figure."""

from collections.abc import Callable, Sequence
from functools import wraps
from io import BytesIO
from textwrap import fill
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
PEOPLE, AGENTS, MUTED = "#000000", COLOURS[0], "#999999"
SEQUENTIAL = "cividis"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "font.size": 9.5,
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.markersize": 4.5,
    # Labels hold users' text, in which $ is a currency.
    "text.parse_math": False,
}


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the house style, and leave the user's matplotlib settings alone."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with mpl.rc_context(STYLE):
            return draw(*args, **kwargs)

    return drawn


class NotebookFigure(Figure):
    """Shows itself in a notebook, though pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def panels(
    count: int = 1, *, columns: int = 3, size: tuple[float, float] | None = None, **shared: Any
) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes, in rows of `columns`. `size` is one panel's, in inches."""
    columns = min(count, columns)
    rows = -(-count // columns)
    width, height = size or ((5.6, 3.4) if count == 1 else (3.4, 2.7))
    figure = NotebookFigure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def short(text: str, most: int = 40) -> str:
    """A user's name, without its middle if it is too long for a label."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def legend_below(
    figure: Figure, handles: Sequence[Any], labels: Sequence[str], **style: Any
) -> None:
    """The figure grows to hold its key, so that no label shrinks the axes."""
    room = int(figure.get_figwidth() * 13)
    labels = [fill(short(label, 160), room - 8) for label in labels]
    columns = max(1, room // (8 + max(map(len, labels), default=0)))
    lines = sum(label.count("\n") for label in labels) + -(-len(labels) // columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * (lines + ("title" in style)))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, **style)
