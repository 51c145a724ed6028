"""The results of evolution on a matrix of payoffs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...runtime.result import Result


@dataclass(frozen=True, repr=False)
class Evolution(Result):
    """A run of the replicator map."""

    kind = "evolution"

    # Every rule, the commonest first: `start`, `share`, `log10_share`, `peak` and `payoff`.
    final: pd.DataFrame
    # Generations × rules. Of over 20 rules, this and `payoff` keep those that reach 0.01.
    shares: pd.DataFrame
    mean_payoff: pd.Series
    payoff: pd.DataFrame
    settings: Mapping[str, Any]
    warnings: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        shares = self.shares.rename_axis(columns="rule").stack().rename("share")
        return {
            "final": self.final.reset_index(),
            "shares": shares.reset_index(),
            "mean_payoff": self.mean_payoff.reset_index(),
            "payoff": self.payoff.reset_index(names="rule", allow_duplicates=True),
        }


@dataclass(frozen=True, repr=False)
class Fixation(Result):
    """How each rule fares as a lone mutant among each other."""

    kind = "fixation"

    # `invader`, `resident`, `probability`, `times_neutral` and `threshold`.
    pairs: pd.DataFrame
    # The share of time that the population follows each rule, when mutants are rare.
    abundance: pd.Series
    payoff: pd.DataFrame
    settings: Mapping[str, Any]
    warnings: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {
            "fixation": self.pairs,
            "abundance": self.abundance.reset_index(),
            "payoff": self.payoff.reset_index(names="rule", allow_duplicates=True),
        }


@dataclass(frozen=True, repr=False)
class Evolutions(Result):
    """One result for each condition of a scenario. Its tables gain the varied keys."""

    kind = "evolutions"

    conditions: Sequence[Mapping[str, Any]]
    results: Sequence[Evolution | Fixation]
    settings: Mapping[str, Any]
    warnings: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        parts: dict[str, list[pd.DataFrame]] = {}
        for values, result in zip(self.conditions, self.results, strict=True):
            for name, table in result.tables().items():
                keys = pd.DataFrame([values] * len(table))
                parts.setdefault(name, []).append(keys.join(table))
        return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
