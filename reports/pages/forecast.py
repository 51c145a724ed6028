"""The report on `forecast`."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...inference.forecasting.baselines import MEAN, REGRESSION
from ...inference.forecasting.errors import CHANCE, CLOCKS
from ...inference.forecasting.forecasting import Forecast
from ...runtime.errors import unknown
from ...runtime.wording import per_cent
from ..page import Page, Plate, Table
from ..style import COLOURS, MUTED, PEOPLE, panels, styled

MOST_COURSES = 24
# More conditions than this are not named beside their points.
MOST_NAMED = 10


def _statistics(forecast: Forecast) -> list[str]:
    return forecast.errors.statistic.unique().tolist()


def _colours(forecast: Forecast) -> dict[str, str]:
    fits = {name: COLOURS[n % 6] for n, name in enumerate(forecast.settings["fits"])}
    return fits | {REGRESSION: "#555555", MEAN: MUTED}


def _held(forecast: Forecast) -> str:
    return per_cent(forecast.settings["interval"])


@styled
def plot_forecast(forecast: Forecast, statistic: str | None = None) -> Figure:
    """Each condition's forecast against what people did, for every fit and baseline."""
    statistic = statistic or _statistics(forecast)[0]
    if statistic not in _statistics(forecast):
        raise unknown("statistic", statistic, _statistics(forecast))
    table = forecast.forecasts[forecast.forecasts.statistic == statistic]
    errors = forecast.errors[forecast.errors.statistic == statistic]
    columns = 2 if len(errors) == 4 else 3
    figure, axes = panels(len(errors), columns=columns, size=(3.3, 3.4), sharex=True, sharey=True)
    values = table[["people", "mean", "low", "high"]]
    low, high = values.min().min(), values.max().max()
    span = low - 0.04 * (high - low) - 1e-3, high + 0.04 * (high - low) + 1e-3
    for number, (axis, row) in enumerate(zip(axes, errors.itertuples(), strict=True)):
        rows, colour = table[table.fit == row.fit], _colours(forecast)[row.fit]
        axis.plot(span, span, "-", color=MUTED, lw=0.7)
        axis.vlines(rows.people, rows.low, rows.high, color=colour, alpha=0.3, lw=1.5)
        axis.plot(rows.people, rows["mean"], "o", color=colour)
        # A condition stands at the same place across in every panel, so one panel names them.
        if not number and len(rows) <= MOST_NAMED:
            for name, *at in rows[[forecast.settings["by"], "people", "mean"]].to_numpy():
                side = 1 if at[1] < (low + high) / 2 else -1
                upright = {"rotation": 90, "ha": "right", "va": "bottom" if side > 0 else "top"}
                offset = {"xytext": (0, 5 * side), "textcoords": "offset points"}
                axis.annotate(str(name), at, fontsize=7, **offset, **upright)
        axis.set(xlim=span, ylim=span, aspect="equal", xlabel=f"the people's {statistic}")
        axis.set_title(f"{row.fit}\nmean absolute error {row.mae:.3f}")
        if not number % columns:
            axis.set_ylabel(f"forecast {statistic}")
    return figure


@styled
def _plot_courses(forecast: Forecast, table: pd.DataFrame, statistic: str, clock: str) -> Figure:
    by, colours = forecast.settings["by"], _colours(forecast)
    groups = list(table[table.fit != MEAN].groupby(by, sort=False))[:MOST_COURSES]
    size = (2.3, 1.8) if len(groups) > 3 else (3.2, 2.6)
    figure, axes = panels(len(groups), columns=4, size=size, sharey=True)
    for axis, (value, rows) in zip(axes, groups, strict=True):
        for name, line in rows.groupby("fit", sort=False):
            dashes = "--" if name == REGRESSION else "-"
            axis.plot(line.level, line["mean"], dashes, color=colours[name], lw=1.2, label=name)
        axis.plot(line.level, line.people, "o", color=PEOPLE, ms=2.2, label="people")
        axis.set_title(f"{by} = {value}")
        axis.xaxis.get_major_locator().set_params(integer=True, nbins=5)
    figure.supxlabel(clock, fontsize=9.5)
    figure.supylabel(statistic, fontsize=9.5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _best(forecast: Forecast) -> tuple[Any, pd.DataFrame]:
    """The best fit's errors in the main statistic, and everyone's."""
    errors = forecast.errors[forecast.errors.statistic == _statistics(forecast)[0]].set_index("fit")
    return errors[errors.index.isin(forecast.settings["fits"])].iloc[0], errors


def _chance_only(forecast: Forecast) -> bool:
    return bool((forecast.forecasts.interval == CHANCE).any())


def _finding(forecast: Forecast) -> str:
    (best, errors), by = _best(forecast), forecast.settings["by"]
    rows = forecast.forecasts.query("fit == @best.name and statistic == @best.statistic")
    count = int(rows.people.notna().sum())
    if not count:
        return (
            f"{best.name} forecasts {best.statistic} of {rows['mean'].mean():.3f} on average. The "
            "log has no moves to score that by."
        )
    what = f"{count} unseen values of {by}" if count > 1 else "the unseen log"
    sentences = [
        f"On {what}, {best.name} misses the people's {best.statistic} by {best.mae:.3f} on average."
    ]
    if MEAN in errors.index:
        others = "other conditions" if forecast.settings["data"] else "public studies"
        sentences.append(
            f"The mean of the {others} misses it by {errors.mae[MEAN]:.3f}, and a "
            f"regression by {errors.mae[REGRESSION]:.3f}."
        )
    sentences.append(
        f"The fit's {_held(forecast)} intervals{' (chance only)' * _chance_only(forecast)} hold "
        f"{round(best.coverage * count)} of {count}, and are {best.width:.3f} wide on average."
    )
    return " ".join(sentences)


def _verdict(forecast: Forecast) -> str:
    best, errors = _best(forecast)
    if pd.isna(best.mae) or MEAN not in errors.index:
        return ""
    ahead = [baseline for baseline in (MEAN, REGRESSION) if errors.mae[baseline] <= best.mae]
    if not ahead:
        return f"{best.name} is ahead of both baselines."
    return f"No fit is ahead of the {' or the '.join(ahead)}, so do not rely on these what-ifs."


def _methods(forecast: Forecast) -> str:
    settings = forecast.settings
    if settings["leave_out"]:
        how = (
            f"The values of `{settings['leave_out']}` were sorted by their settings and dealt into "
            f"{settings['folds']} folds. Each model was refitted without each fold, and the fold's"
        )
    else:
        how = "The models were not refitted. The other log's"
    error = (
        "Intervals hold chance only."
        if _chance_only(forecast)
        else "Each interval adds to chance the error that an inner leave-out found among the "
        "training conditions alone: a t quantile times the standard deviation of those errors "
        "beyond chance, added in quadrature."
    )
    if public := settings["public_errors"]:
        error += (
            f" For {' and '.join(public)}, the error of changes that no such leave-out covers was "
            "taken from public studies."
        )
    if not settings["data"]:
        return (
            f"The log's design was replayed {settings['replicates']} times with the people of a "
            "new study, without reading any of its moves. Where left-out public studies have "
            "measured the rule's error, the intervals include it. The baselines are the mean of "
            "those studies' treatments, and a ridge regression on their designs."
        )
    terms = ", ".join(settings["regression"])
    return (
        f"{how} design was replayed {settings['replicates']} times with new people from the fitted "
        f"population, without reading any of its moves. {error} The baselines are the mean of the "
        "training conditions, and a linear regression of their means on the settings that vary, "
        f"chosen by forward selection with leave-one-out error ({terms or 'none varied'}). Both "
        "take their time course from the training conditions."
    )


def page(forecast: Forecast) -> Page:
    settings, courses = forecast.settings, forecast.courses
    kind = "chance only" if _chance_only(forecast) else "chance and the model's error"
    scored = forecast.forecasts.people.notna().any()
    plates = [
        Plate(
            statistic,
            plot_forecast(forecast, statistic),
            f"Each point is one {settings['by']}. On the diagonal, the forecast came true. Lines "
            f"are {_held(forecast)} intervals, which for a fit hold {kind}.",
        )
        for statistic in (_statistics(forecast) if scored else ())
    ]
    many = courses[settings["by"]].nunique() > MOST_COURSES
    for statistic in _statistics(forecast):
        for clock in CLOCKS:
            rows = courses[(courses.statistic == statistic) & (courses.clock == clock)]
            if len(rows):
                caption = (
                    f"The course of {statistic} from {clock} to {clock}. Later points may rest on "
                    f"few moves.{f' The first {MOST_COURSES} are shown.' * many}"
                )
                figure = _plot_courses(forecast, rows, statistic, clock)
                plates.append(Plate(f"{statistic}-by-{clock}", figure, caption))
    own = forecast.forecasts[forecast.forecasts.fit.isin(settings["fits"])]
    return Page(
        title=f"Forecasts by {', '.join(settings['fits'])}",
        finding=_finding(forecast),
        verdict=_verdict(forecast),
        experiment=forecast.experiment,
        plates=plates,
        tables=[
            Table(
                "Errors",
                forecast.errors.dropna(axis=1, how="all"),
                f"Best first, by the mean absolute error over the values of {settings['by']}. "
                "Coverage is the share of intervals that hold the people, and width their mean "
                "width. The errors by round and by match are those of the time courses.",
                "errors.csv",
            ),
            Table("Forecasts", own, "The file has the baselines' too.", "forecasts.csv"),
            Table("Conditions", forecast.conditions, "Their mean settings.", "conditions.csv"),
        ],
        repeat=settings,
        methods=_methods(forecast),
    )
