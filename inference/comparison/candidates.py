"""The fits of a comparison: their names, whether they can be compared, and their clusters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.errors import InputError
from ..clusters import Clusters, find_clusters
from ..estimation.results import Fit, load_fit
from ..likelihood.preparing import Log
from ..posterior.held_out import no_population

type FitSource = Fit | Path | str


def describe(fit: Fit) -> str:
    """A fit's rules, with what sets it apart from another fit of them."""
    settings = fit.settings
    details = [*map(str, settings["formulas"] or ())]
    details += [f"by {settings['by']}"] if settings["by"] else []
    details += [f"pooling {settings['pooling']}"] if settings["pooling"] != "partial" else []
    rules = " + ".join(rule.label for rule in fit.rules)
    return f"{rules} ({'; '.join(details)})" if details else rules


def identity(fit: Fit) -> list[Any]:
    """Equal for two fits just when they are the same estimates of the same model."""
    return [fit.data_digest, fit.settings, fit.population.to_csv()]


def named_fits(
    fits: Sequence[FitSource] | Mapping[str, FitSource], allow_code: bool
) -> dict[str, Fit]:
    """Under the shortest kind of name that tells them apart."""
    if isinstance(fits, Fit | Path | str) or len(fits) < 2:
        raise InputError("A comparison needs two fits or more, of the same log.")
    sources = list(fits.values() if isinstance(fits, Mapping) else fits)
    loaded = [
        source if isinstance(source, Fit) else load_fit(source, allow_code=allow_code)
        for source in sources
    ]
    if isinstance(fits, Mapping):
        return dict(zip(map(str, fits), loaded, strict=True))
    known = [identity(fit) for fit in loaded]
    choices = [
        (" + ".join(rule.label for rule in fit.rules), describe(fit), _in_full(fit, loaded))
        if isinstance(source, Fit)
        else (Path(source).resolve().name, str(source), str(source))
        for source, fit in zip(sources, loaded, strict=True)
    ]
    for names in zip(*choices, strict=True):
        if len(set(names)) == len(names):
            return dict(zip(names, loaded, strict=True))
    entries = list(zip(names, known, strict=True))
    if twice := [entry[0] for entry in entries if entries.count(entry) > 1]:
        raise InputError(f"Two of the fits are both '{twice[0]}', with equal draws. List it once.")
    numbered = (
        f"{name} #{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
    )
    return dict(zip(numbered, loaded, strict=True))


def _in_full(fit: Fit, fits: Sequence[Fit]) -> str:
    alike = [other.settings for other in fits if describe(other) == describe(fit)]
    shown = {"method": fit.settings["method"], "game": fit.game.label}
    shown["priors"] = "own priors" if fit.settings["priors"] else "default priors"
    details = [
        text for key, text in shown.items() if any(other[key] != alike[0][key] for other in alike)
    ]
    return ", ".join([describe(fit), *details])


def is_ml(fit: Fit) -> bool:
    return fit.settings["method"] == "ml"


def check_comparable(fits: Mapping[str, Fit], methods: list[str]) -> None:
    first_name, first = next(iter(fits.items()))
    for name, fit in fits.items():
        if fit.settings["prior_only"]:
            raise InputError(f"{name} holds its prior alone. Compare fits to the data.")
        if fit.decision != first.decision:
            difference = f"one fits '{first.decision}' and the other '{fit.decision}'"
        elif first.scored.sum() != fit.scored.sum():
            difference = f"they score {first.scored.sum():,} and {fit.scored.sum():,} moves"
        elif fit.data_digest != first.data_digest or not np.array_equal(fit.scored, first.scored):
            difference = "their moves differ"
        else:
            difference = ""
        if difference:
            raise InputError(
                f"{first_name} and {name} are fits of different data: {difference}. Fit both to "
                "one log, with the same --decision, --where and --score-where."
            )
        if "trials" in methods and is_ml(fit) != is_ml(first):
            raise InputError(
                f"Only one of {first_name} and {name} has a posterior, so LOO and AIC would be "
                "mixed. Fit both by one --method, or pass --leave-out participants or rounds."
            )
        if "participants" in methods and fit._model.unpooled:
            raise no_population(name, fit._model)


def shared_clusters(fits: Sequence[Fit], cluster: str | None, log: Log | None) -> Clusters:
    """The clusters, checked against each fit's populations. `log` supplies a column they lack."""
    table = next((fit.log for fit in fits if cluster in fit.log), fits[0].log)
    if cluster not in (None, "auto", *table):
        table = table.assign(**{str(cluster): fits[0].column(str(cluster), log)})
    elif log is not None:
        raise InputError(
            "--log has no effect unless --cluster names a column that the fits lack. Leave it out."
        )
    return find_clusters([fit._model for fit in fits], cluster, table)
