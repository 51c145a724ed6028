"""The report of a what-if."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...runtime.errors import InputError
from ...runtime.storage import versions
from ...runtime.wording import per_cent
from ...scenarios.sweep import WhatIf
from ..network import drawable
from ..page import Page, Plate, Table
from . import whatif_words as words
from .heat_map import heat_map_plates
from .whatif_courses import BANDS_DRAWN, LINES_DRAWN, plot_rounds
from .whatif_evidence import caveat, evidence
from .whatif_figures import (
    GROUPS_DRAWN,
    ROWS_DRAWN,
    network_figures,
    plot_contrasts,
    plot_summary,
    swept_key,
)
from .whatif_words import condition_text

CONTRASTS = (
    "Each value against its key's first, with the other keys held equal. One experiment has "
    "separate people in its two conditions."
)


def scenario_text(scenario: Any) -> str:
    try:
        return scenario.to_toml()
    except InputError:
        return str(scenario.to_table())


def _plates(result: WhatIf) -> Iterator[Plate]:
    keys, count = list(result.scenario.vary), len(result.conditions)
    groups = words.groups_of(result)
    some = f" Only the first {GROUPS_DRAWN} groups are drawn." * (len(groups) > GROUPS_DRAWN)
    whose = "over all players" + " and in each group" * bool(groups)
    contrasts = len(result.contrasts.drop_duplicates([*keys, "key"]))
    maps = heat_map_plates(result)
    yield from maps
    curves = bool(swept_key(result))
    # A heat map has shown every condition, where a list could show only the first.
    if contrasts and not curves and not (maps and count > ROWS_DRAWN):
        cut = f" Only the first {ROWS_DRAWN} are drawn." * (contrasts > ROWS_DRAWN)
        yield Plate("contrasts", plot_contrasts(result, None), CONTRASTS + cut + some)
    too_many = count > ROWS_DRAWN and not curves
    cut = f" Only the first {ROWS_DRAWN} conditions are drawn." * too_many
    yield Plate("summary", plot_summary(result, None), f"Each condition's mean {whose}.{cut}{some}")
    if curves:
        yield Plate("contrasts", plot_contrasts(result, None), CONTRASTS + some)
    note = f" Only {LINES_DRAWN} of the conditions are drawn." * (count > LINES_DRAWN)
    if count <= BANDS_DRAWN:
        note += f" A band holds about {per_cent(result.interval)} of the replicates"
        note += ", and none of the model's error." if result._error else "."
    if any(condition.design.continuation for condition in result.conditions):
        note += " A round's mean is over the replicates whose match lasted so long."
    if keys:
        yield Plate("rounds", plot_rounds(result), f"Means by round, over all players.{note}")
    if groups or not keys:
        name, whose = ("rounds_by_group", "in each group") if keys else ("rounds", whose)
        yield Plate(name, plot_rounds(result, None), f"Means by round, {whose}.{note}{some}")
    if result.network is not None and drawable(result.network[0]):
        where = condition_text(result.network[1].values, keys)
        captions = {
            "network": f"The first replicate{f' ({where})' * bool(where)}, with its links at the "
            "end. A hollow player made no such move in the rounds that count.",
            "network_groups": "The same players, by their group at the end.",
        }
        yield from (
            Plate(name, figure, captions[name]) for name, figure in network_figures(result).items()
        )


def _shown(result: WhatIf, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    keys = list(result.scenario.vary)
    name, label = (
        ("contrast", words.change_text) if "key" in table else ("condition", condition_text)
    )
    labels = {name: [label(row, keys) for row in table.to_dict("records")]} if keys else {}
    shown = table.assign(**labels)[[*labels, *columns]]
    return shown.round(4)


def _estimates(result: WhatIf, table: pd.DataFrame) -> pd.DataFrame:
    table = table.sort_values("players", key=lambda names: names != "all", kind="stable")
    numbers = ["mean", "low", "high"]
    numbers += ["expected_low", "expected_high"] if result.per_draw > 1 else []
    numbers += ["model_error"] if result._error else []
    return _shown(result, table, ["players", "statistic", *numbers, "se"])


def _tables(result: WhatIf) -> Iterator[Table]:
    if len(result.contrasts):
        yield Table("Contrasts", _estimates(result, result.contrasts), CONTRASTS, "contrasts.csv")
    share = per_cent(result.interval)
    caption = f"Lower and upper are what one experiment of this size may show ({share})"
    caption += "; the expected pair is the estimates' uncertainty" * (result.per_draw > 1)
    if result._error:
        caption += "; model error was added to each side, and is blank where nothing has tested it"
    caption += "; SE is Monte Carlo error."
    yield Table("Conditions", _estimates(result, result.summary), caption, "summary.csv")
    if result.distances is not None:
        table = result.distances.sort_values(
            "beyond", key=lambda beyond: beyond == 0, kind="stable"
        )
        columns = [column for column in table if column not in result.scenario.vary]
        caption = (
            "Each setting beside its range in the conditions that the track record tested. beyond "
            "is how far it lies outside, and 0 within. Settings that each lie within their range "
            "may still be an untested combination."
        )
        rows = _shown(result, table, columns)
        yield Table("Distance from what was tested", rows, caption, "distances.csv")


def page(result: WhatIf) -> Page:
    scenario = result.scenario
    fits = {
        f"fit {name}": {
            key: fit.settings.get(key) for key in ("rules", "formulas", "priors", "seed")
        }
        for name, fit in result.conditions[0].sources.fits.items()
    }
    return Page(
        title=f"What if: {words.subject(result)}",
        finding=caveat(result) + words.finding(result),
        verdict=f"{evidence(result)} {words.certainty(result)}".strip(),
        experiment=words.experiment_text(result.conditions),
        plates=list(_plates(result)),
        tables=list(_tables(result)),
        repeat={"seed": scenario.seed, "interval": result.interval}
        | {"scenario": scenario_text(scenario)}
        | fits
        | {"versions": versions("networkx", "pandas")},
        methods=words.methods(result),
    )
