"""All that a fit is made of. The rest of it is computed from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...agents.assignment import Floats
from ...environments.games import Game
from ...runtime.errors import InputError
from ..likelihood.preparing import RowFilter, select_rows
from ..model.hierarchy import Hierarchy
from ..model.specification import FIT_ROW

# `posterior`, `sample_stats` and, for maximum likelihood, `estimate`: arrays of chains × draws × ….
# `added` is an xarray Dataset of the variables that a user added to the model.
type Groups = Mapping[str, Mapping[Any, Any]]


@dataclass(frozen=True)
class Findings:
    """What was learned while estimating, and cannot be computed from the draws."""

    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    versions: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


class Record(NamedTuple):
    model: Hierarchy
    log: pd.DataFrame
    game: Game | None
    settings: dict[str, Any]
    groups: Groups
    findings: Findings
    labels: pd.Index | None

    def rows(self, chosen: RowFilter, option: str) -> Any:
        """A filter as a truth value for each row of `log`.

        One on the decision's rows alone keeps the other rows if it is a `where`.
        """
        if isinstance(chosen, pd.Series) and chosen.index.name != FIT_ROW:
            chosen = self._by_label(chosen, option)
        own = len(self.model.scored)
        if isinstance(chosen, str) or len(chosen) != own:
            return select_rows(self.log, chosen, option)
        others = np.full(len(self.log) - own, option == "where")
        return np.concatenate([select_rows(self.log[:own], chosen, option), others])

    def _by_label(self, chosen: pd.Series, option: str) -> pd.Series:
        """A Series over the log that was fitted, in the order of the fit's rows."""
        if self.labels is not None and chosen.index.is_unique:
            for labels in (self.labels, self.labels[: len(self.model.scored)]):
                if labels.isin(chosen.index).all():
                    return chosen.loc[labels].set_axis(self.log.index[: len(labels)])
        raise InputError(
            f"The index of {option} does not tell which of the fit's rows it means, and the fit "
            "has sorted them. Write a query, or compute it from the fit's own `trials`."
        )


def pooled(arrays: Mapping[str, Any]) -> dict[str, Floats]:
    """Chains × draws × … as draws × …."""
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in arrays.items()}
