"""A study's claims beside our results, and the result that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from ..runtime.result import Result
from .page import Plate, Table

type Agreement = Literal["yes", "no", "not attempted"]


@dataclass(frozen=True)
class Claim:
    """One published statement, and what we find. `holds` is None if we did not try."""

    claim: str
    published: str | float
    ours: str | float
    holds: bool | None
    _: KW_ONLY
    # What counts as agreeing.
    criterion: str = ""
    # It rests on choices of ours, where the paper is silent.
    reconstruction: bool = False
    note: str = ""

    @classmethod
    def near(cls, claim: str, published: float, ours: float, within: float, **more: Any) -> Self:
        """A number that agrees if it lies this near to the published one."""
        holds = bool(abs(ours - published) <= within)
        return cls(claim, published, ours, holds, criterion=f"within {within:g}", **more)

    @classmethod
    def not_attempted(cls, claim: str, published: str | float, why: str) -> Self:
        return cls(claim, published, "", None, note=why)

    @property
    def agrees(self) -> Agreement:
        return "not attempted" if self.holds is None else "yes" if self.holds else "no"

    def row(self) -> dict[str, str]:
        return {
            "claim": self.claim,
            "published": _text(self.published),
            "ours": _text(self.ours),
            "agrees": self.agrees,
            "criterion": self.criterion,
            "reconstruction": "yes" if self.reconstruction else "no",
            "note": self.note,
        }


def our_claim(claim: str, published: str, ours: str, holds: Any, how: str, note: str = "") -> Claim:
    """A claim that rests on choices of ours."""
    return Claim(claim, published, ours, bool(holds), criterion=how, reconstruction=True, note=note)


def our_number(claim: str, published: float, ours: float, within: float, note: str = "") -> Claim:
    """Likewise, for a number that agrees if it lies this near."""
    rounded = round(ours, 2) + 0.0
    return Claim.near(claim, published, rounded, within, reconstruction=True, note=note)


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.5g}"


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """A study's claims and figures. Each of `details` is saved as its `file`, such as `a.csv`."""

    kind = "reproduction"

    # As in "Li et al. 2022".
    study: str
    claims: Sequence[Claim]
    _: KW_ONLY
    plates: Sequence[Plate] = ()
    details: Sequence[Table] = ()
    methods: str = ""
    quick: bool = False
    # The seed, and whatever else repeats the run.
    settings: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        saved = {
            detail.file.removesuffix(".csv"): detail.rows for detail in self.details if detail.file
        }
        return {"claims": pd.DataFrame([claim.row() for claim in self.claims])} | saved
