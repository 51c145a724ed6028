"""Which of a fit's estimates are the log's, and which are borrowed from public studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..model.hierarchy import Hierarchy
from ..model.predictors import Variables

LOG, BORROWED = "log", "borrowed"
# An estimate is the log's if the log has removed this share of its prior's variance.
MOSTLY = 0.5


def source_table(
    model: Hierarchy, variables: Variables, borrowed: Mapping[str, Any] | None
) -> pd.DataFrame:
    """For each population and borrowed prior: the share of its variance that the log removed."""
    rows = []
    for name, lent in (borrowed["priors"] if borrowed else {}).items():
        predictor = model.predictors[name]
        prior = predictor.prior
        if (prior.typical, prior.width) != (lent["typical"], lent["width"]):
            continue
        kept = {name: variables[str(predictor.intercept)].var(axis=0) / prior.width**2}
        if predictor.own_level and prior.spread_width:
            logs = np.log(variables[predictor.own_level.sd])
            kept[f"{name}.sd"] = logs.var(axis=0) / prior.spread_width**2
        for parameter, shares in kept.items():
            before = prior.typical if parameter == name else np.nan
            pairs = zip(model.populations, np.maximum(1 - shares, 0), strict=True)
            rows += [(population, parameter, share, before) for population, share in pairs]
    table = pd.DataFrame(rows, columns=[0, "parameter", "from_log", "collection"])
    table.insert(2, "source", np.where(table["from_log"] >= MOSTLY, LOG, BORROWED))
    return table.rename(columns={0: model.by}) if model.by else table.drop(columns=0)
