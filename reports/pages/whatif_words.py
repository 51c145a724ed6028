"""What the report of a what-if says in sentences."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...environments.design.words import describe_designs
from ...runtime.errors import check_known
from ...runtime.storage import versions
from ...runtime.wording import joined, per_cent
from ...scenarios.conditions import Condition
from ...scenarios.sweep import WhatIf
from ..style import short
from .measures import main_statistic

PLACE_WORDS = {
    "pairs": "in pairs",
    "groups": "in groups",
    "ring": "on a ring",
    "lattice": "on a lattice",
    "well-mixed": "in a well-mixed population",
}


def rows_of(table: pd.DataFrame, players: str) -> pd.DataFrame:
    check_known("group of players", [players], set(table["players"]))
    return table[table["players"] == players]


def groups_of(result: WhatIf) -> list[str]:
    """The groups that have statistics, if there are several."""
    present = result.summary["players"].unique()
    names = dict.fromkeys([*result.conditions[0].groups, *present])
    groups = [name for name in names if name in present and name != "all"]
    return groups if len(groups) > 1 else []


def key_text(key: str) -> str:
    """A varied key in words."""
    table, _, rest = key.removesuffix(".name").partition(".")
    owner, _, setting = rest.rpartition(".")
    if table == "interventions":
        number, _, game = owner.partition(".")
        which = "the intervention" if number == "1" else f"intervention {number}"
        return f"{setting} {'after' if game else 'of'} {which}"
    if table == "players":
        return f"{setting} of {short(owner.removesuffix('.given').replace('.', ' '))}"
    if table in ("game", "structure") and rest:
        return rest
    return f"{table} {rest}".replace(".", " ").strip()


def _value(value: Any) -> str:
    return short(f"{value:g}" if isinstance(value, float) else str(value))


def _setting(key: str, value: Any) -> str:
    return _value(value) if key.endswith(".name") else f"{key_text(key)} {_value(value)}"


def condition_text(row: Any, keys: Sequence[str]) -> str:
    return ", ".join(_setting(key, row[key]) for key in keys)


def change_text(row: Any, keys: Sequence[str]) -> str:
    key = row["key"]
    rest = condition_text(row, [other for other in keys if other != key])
    return f"{_setting(key, row[key])} − {_value(row['baseline'])}" + (f" ({rest})" if rest else "")


def experiment_text(conditions: Sequence[Condition]) -> str:
    return describe_designs(
        {condition_text(each.values, list(each.values)): each.design for each in conditions}
    )


def listed(items: Iterable[Any], word: str) -> str:
    texts = list(dict.fromkeys(map(str, items)))
    if len(texts) > 4:
        texts = [*texts[:3], f"{len(texts) - 3} others"]
    return joined(texts, word)


def _place(condition: Condition) -> str:
    table = condition.scenario.structure
    if not condition.game.has_partners:
        return "against a script"
    if not isinstance(table, Mapping):
        name = getattr(table, "name", "")
        return f"on the network {name}" if name else "on a given network"
    if "file" in table:
        return f"on the network {Path(table['file']).name}"
    name = table["name"]
    return PLACE_WORDS.get(name, f"on a{'n' * (name[0] in 'aeiou')} {name} network")


def _named(part: Any) -> str:
    """A rule or game with its settings, or without them where they are long."""
    label = getattr(part, "label", type(part).__name__)
    return label if len(label) <= 60 else getattr(part, "name", _value(label))


def _rules(condition: Condition, group: str, brief: bool = False) -> str:
    fits = condition.sources.fit_names
    return " and ".join(
        f"{'new' if source.new else 'fitted'} people of the fit '{_value(fits[id(source)])}'"
        if id(source) in fits
        else _named(source).partition(":")[0]
        if brief
        else _named(source)
        for source in condition.groups[group].rules
    )


def subject(result: WhatIf) -> str:
    """The game, network and groups, briefly."""
    conditions, first = result.conditions, result.conditions[0]
    games = listed((condition.game.name for condition in conditions), "or")
    groups = listed(first.groups, "and")
    if groups == "all":
        groups = listed((_rules(condition, "all", brief=True) for condition in conditions), "or")
    return f"the {games} game {listed(map(_place, conditions), 'or')}, with {groups}"


def setting(result: WhatIf) -> str:
    """The game, network and groups, as a sentence."""
    conditions = result.conditions
    games = {_named(condition.game) for condition in conditions}
    game = listed(
        games if len(games) == 1 else (condition.game.name for condition in conditions), "or"
    )
    sizes = listed((f"{condition.design.structure.size:,}" for condition in conditions), "or")
    groups = [
        f"{name} ({listed((_rules(condition, name) for condition in conditions), 'or')})"
        for name in conditions[0].groups
    ]
    where = listed(map(_place, conditions), "or")
    return f"The game is {game}, played {where} by {sizes} players: {listed(groups, 'and')}."


def _digits(value: float) -> int:
    return 3 if abs(value) < 2 else 2 if abs(value) < 20 else 1


def _numbers(row: Any, *names: str) -> list[str]:
    """Written with a sign, if the row is a contrast."""
    digits = _digits(max(abs(row["mean"]), abs(np.nan_to_num(row["high"]))))
    form = f"{'+' if 'key' in row else ''}z.{digits}f"
    return [format(row[name], form).replace("-", "−") for name in names]


def _intervals(result: WhatIf, row: Any) -> str:
    if np.isnan(row["low"]):
        return ""
    share = per_cent(result.interval)
    wider = ", with the model's error" * bool(row.get("model_error", 0) > 0)
    return f" ({share} interval for one experiment{wider}: {_span(row, 'low', 'high')})"


def _span(row: Any, *ends: str) -> str:
    return " to ".join(_numbers(row, *ends))


def headline(result: WhatIf) -> Any:
    """The largest contrast in the main statistic (or, if that never moves, in payoff).

    Without contrasts, it is the statistic's row of the summary.
    """
    for table in (result.contrasts, result.summary):
        rows = table[(table["players"] == "all") & (table["statistic"] == main_statistic(result))]
        if "key" in table and not rows["mean"].any():
            payoffs = table.query("players == 'all' and statistic == 'payoff'")
            rows = payoffs if payoffs["mean"].any() else rows
        if len(rows):
            return rows.iloc[rows["mean"].abs().argmax()]
    return result.summary.iloc[0]


def _means(result: WhatIf, row: Any, players: str) -> list[str]:
    """Some players' mean in a row's condition, after that in its baseline if it has one."""
    levels = rows_of(result.summary, players)
    levels = levels[levels["statistic"] == row["statistic"]]
    conditions = [dict(row) | {row["key"]: row["baseline"]}, row] if "key" in row else [row]
    means = []
    for values in conditions:
        own = levels
        for key in result.scenario.vary:
            own = own[own[key] == values[key]]
        means += _numbers(own.iloc[0], "mean") if len(own) else []
    return means if len(means) == len(conditions) else []


def finding(result: WhatIf) -> str:
    row, keys = headline(result), list(result.scenario.vary)
    (mean,), statistic = _numbers(row, "mean"), row["statistic"]
    if "key" in row:
        key, (before, after) = row["key"], _means(result, row, "all")
        rest = condition_text(row, [other for other in keys if other != key])
        count = (rows_of(result.contrasts, "all")["statistic"] == statistic).sum()
        text = (
            f"With {key_text(key)} {_value(row[key])} in place of {_value(row['baseline'])}"
            f"{f' ({rest})' if rest else ''}, {statistic} goes from {before} to {after}: a "
            f"change of {mean}{_intervals(result, row)}."
        )
        text += f" That is the largest of {count} contrasts in {statistic}." * int(count > 1)
    else:
        text = f"Mean {statistic} is {mean}{_intervals(result, row)}."
    means = {name: _means(result, row, name) for name in groups_of(result)}
    if parts := [f"{' to '.join(mean)} among {name}" for name, mean in means.items() if mean]:
        text += f" It {'goes from' if 'key' in row else 'is'} {listed(parts, 'and')}."
    return f"{text} {setting(result)}"


def certainty(result: WhatIf) -> str:
    """What the headline's intervals say, and whether there were enough replicates."""
    row = headline(result)
    if np.isnan(row["se"]) or np.isnan(row["low"]):
        return "There are too few replicates to say how sure this is."
    error = f"The mean's Monte Carlo error is {row['se']:.2g}."
    if result._error is None:
        error += " No player stands for a person, so the rules and parameters are taken as given."
    elif result.per_draw > 1:
        expected = _span(row, "expected_low", "expected_high")
        error += f" If the model is right, the expected value lies from {expected}"
        rough = 4 * row["expected_se"] > row["expected_high"] - row["expected_low"]
        error += ", an interval that more replicates would firm." if rough else "."
    if "key" not in row:
        return error
    if not row["low"] <= 0 <= row["high"]:
        return f"One experiment of this size should show the direction of this change. {error}"
    if row.get("model_error", 0) > 0:
        return f"One experiment may show a change in either direction. {error}"
    low, high = np.nan_to_num([row["expected_low"], row["expected_high"]], nan=row["mean"])
    margin = 2 * np.fmax(row["expected_se"], row["se"])
    if low - margin > 0 or high + margin < 0:
        return (
            f"The model's direction is clear, but one experiment of this size may miss it. {error}"
        )
    return f"This change cannot be told from none with these replicates. {error}"


def _draws(result: WhatIf) -> str:
    """What each replicate takes the people's parameters from."""
    kinds = {"bayes": "posterior draw", "ml": "bootstrap refit"}
    fits = result.conditions[0].sources.fits.values()
    drawn = [
        "draw from the prior" if fit.settings["prior_only"] else kinds[fit.settings["method"]]
        for fit in fits
        if fit.settings["method"] != "ml" or fit.settings["bootstrap"]
    ]
    return listed(drawn or ["draw of a new study"], "or")


def methods(result: WhatIf) -> str:
    scenario = result.scenario
    last = f"the last {scenario.last} rounds" if scenario.last else "all rounds"
    last = "the last rounds, as varied" if "last" in scenario.vary else last
    count = len(result.conditions)
    text = (
        f"We simulated {count} condition{'s' * (count > 1)} with mesa-reciprocity "
        f"{versions()['mesa-reciprocity']}, in {scenario.replicates} replicates each, and took "
        f"statistics over {last}. Conditions shared their random numbers, and contrasts were "
        "taken replicate by replicate. The interval for one experiment spans the central "
        f"{per_cent(result.interval)} of the replicates; for a contrast, of the differences "
        "between replicates with independent players and chance."
    )
    if result.per_draw > 1:
        text += (
            f" Each replicate took its people's parameters from one {_draws(result)}, the same in "
            f"all conditions, and each draw served {result.per_draw} replicates, each as a session "
            "of its own. The percentiles allowed for the number of independent replicates. For the "
            "interval of the expected value, a one-way analysis of variance separated the variance "
            "between draws from an experiment's own chance, and the draws' means were shrunk to "
            "that variance, within the interval for one experiment. Monte Carlo errors treat the "
            "draw as the unit."
        )
    elif result._error:
        text += " Every replicate used the maximum-likelihood estimates."
    if result._error and any(margins.widths for margins in result._error.levels):
        text += (
            " The model's error, as measured on conditions that were left out, was multiplied by a "
            "quantile of Student's t and added in quadrature to each side of the interval for one "
            "experiment. A statistic with no record of its own took its part in that error by its "
            "regression, over the replicates, on the people's main statistic."
        )
    return text
