"""A sweep over two numeric keys, as a heat map of each statistic."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...runtime.errors import InputError, check_known, unknown
from ...scenarios.sweep import WhatIf
from ..page import Plate
from ..style import panels, short, styled
from .measures import limits, main_statistic
from .round_robin import write_values
from .whatif_words import condition_text, key_text

PANELS, CELLS_WRITTEN, TICKS = 12, 8, 11


def numeric_keys(result: WhatIf) -> list[str]:
    """The varied keys that have several numbers as values, those with the most first."""
    varied = result.scenario.vary
    keys = [
        key
        for key, values in varied.items()
        if len(values) > 1
        and all(isinstance(value, Real) and type(value) is not bool for value in values)
    ]
    return sorted(keys, key=lambda key: -len(varied[key]))


@styled
def plot_heat_map(
    result: WhatIf, statistic: str | None = None, players: str | None = "all"
) -> Figure:
    """The mean of a statistic, or of each, over two numeric keys. Further keys make panels.

    `players=None` draws each group.
    """
    parts = _parts(result, statistic, players)[:PANELS]
    across, up = _axes_keys(result)
    table, further = result.summary, len(parts) > len({part[0] for part in parts})
    columns = min(sum(part[0] == parts[0][0] for part in parts), 3) if further else 2
    figure, all_axes = panels(len(parts), columns=columns, size=(4.6, 3.7))
    for axes, (name, title, rows) in zip(all_axes, parts, strict=True):
        means = rows.pivot(index=up, columns=across, values="mean")
        means = means.reindex(index=_values(table, up), columns=_values(table, across))
        # A statistic's panels share one scale.
        shown = pd.concat([part[2]["mean"] for part in parts if part[0] == name])
        fixed = limits(result, rows["statistic"].iloc[0])
        low, high = fixed or (shown.min(), max(shown.max(), shown.min() + 1e-9))
        image = axes.imshow(means, origin="lower", aspect="auto", vmin=low, vmax=high)
        figure.colorbar(image, label=name, format="{x:.3g}")
        for axis, values in ((axes.xaxis, means.columns), (axes.yaxis, means.index)):
            places = range(0, len(values), -(-len(values) // TICKS))
            axis.set_ticks(places, [f"{values[place]:.4g}" for place in places])
        if max(means.shape) <= CELLS_WRITTEN:
            write_values(axes, image, means, "{:z.2f}" if abs(shown).max() < 10 else "{:.3g}")
        axes.set(xlabel=key_text(across), ylabel=key_text(up), title=title)
    return figure


def heat_map_plates(result: WhatIf) -> list[Plate]:
    """The heat map, if two numeric keys are varied."""
    if len(numeric_keys(result)) < 2:
        return []
    caption = "Each cell is a condition's mean. A blank one has no value."
    main = main_statistic(result)
    maps: dict[str, tuple[str | None, str | None]] = {"heat_map": (None, "all")}
    if len(result.conditions[0].groups) > 1:
        maps["heat_map_by_group"] = (main, None)
    return [
        Plate(
            name,
            plot_heat_map(result, *shown),
            caption + f" Only the first {PANELS} panels are drawn." * (len(parts) > PANELS),
        )
        for name, shown in maps.items()
        if (parts := _parts(result, *shown))
    ]


def _axes_keys(result: WhatIf) -> list[str]:
    if len(keys := numeric_keys(result)[:2]) < 2:
        raise InputError("A heat map needs two keys under [vary], each with several numbers.")
    return [key for key in result.scenario.vary if key in keys]


def _values(table: pd.DataFrame, key: str) -> Any:
    return np.sort(table[key].unique())


def _parts(
    result: WhatIf, statistic: str | None, players: str | None
) -> list[tuple[str, str, Any]]:
    """Each panel's statistic, title and rows."""
    table, axes = result.summary, _axes_keys(result)
    if players is not None and players not in set(table["players"]):
        raise unknown("group of players", players, set(table["players"]))
    # All players together have no share, so each group's is shown.
    shares = (table["statistic"] == "share") & (players == "all")
    table = table[
        ((table["players"] == players) if players else (table["players"] != "all")) | shares
    ]
    if statistic is not None:
        check_known("statistic", [statistic], set(table["statistic"]))
        table = table[table["statistic"] == statistic]
    rest = [key for key in result.scenario.vary if key not in axes]
    parts = []
    for (name, group), own in table.groupby(["statistic", "players"], sort=False):
        for _, rows in own.groupby(rest or "statistic", sort=False):
            title = "\n".join(condition_text(rows.iloc[0], [key]) for key in rest)
            parts.append(
                (name if group == "all" else f"{name} of {short(str(group), 28)}", title, rows)
            )
    return parts
