"""Ultimatum games. Amounts are the responder's, and are played in per cent."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from ...agents.decisions import ACCEPT, OFFER, PROPOSE, THRESHOLD, Decision, Fields
from ...agents.ops import Value, at_most, where
from ...agents.parameters import Distribution, Option
from ...runtime.errors import InputError
from .base import Deal, Game
from .play import Play
from .stages import MAX_AMOUNT, Moves, Stage

# Our reconstruction of Shaw et al.'s ten sets: the responder's (generous, selfish) amounts. In
# the first five the generous division favours the responder (PR); in the rest neither does (PP).
CHOICE_SETS = (
    (60, 40), (65, 35), (70, 30), (75, 25), (80, 20),
    (45, 35), (40, 30), (35, 25), (40, 20), (30, 20),
)  # fmt: skip
FREE = "free"


def _read_sets(sets: Any) -> Any:
    if not isinstance(sets, list | tuple):
        return sets
    return [item.split("/") if isinstance(item, str) else item for item in sets]


def _read_offers(offers: Any) -> Any:
    if isinstance(offers, Mapping):
        return Distribution.from_table(offers)
    return FREE if offers == [FREE] else offers


class PieGame(Game):
    pie = Option(100.0, float, doc="the unit of the amounts given here, and of those in logs")

    def facts(self, decision: Decision) -> dict[str, Value]:
        return {"mean_payoff": 25.0, "lowest_payoff": 0.0, "highest_payoff": 100.0}

    def prepare(self) -> None:
        if not 0 < self.pie < np.inf:
            raise InputError(f"The pie of {self.name} is {self.pie:g}. Give a positive amount.")

    def scale(self, log: Any) -> Value:
        if "pie" not in log:
            return 100 / self.pie
        pies = log["pie"].astype(float).fillna(self.pie).to_numpy()
        if "pie" in self.given and (pies != self.pie).any():
            raise InputError(f"The log's `pie` column contradicts pie={self.pie:g}. Drop that.")
        return 100 / pies


class Ultimatum(PieGame):
    """The proposer offers a division of the pie, and the responder accepts or rejects it.

    With `offers=free`, any whole amount can be offered. By default the proposer picks one of two
    divisions, and those choice sets come in shuffled blocks, in one order for all. With other
    `offers` there are no proposers: each responder meets a script or a distribution.
    """

    stages: tuple[Stage, ...] = (
        Stage(PROPOSE, by="proposer"),
        Stage(ACCEPT, by="responder", sees=(PROPOSE,)),
    )
    amounts = ("offer", "generous", "selfish")
    choice_sets = Option(
        None,
        tuple[tuple[float, float], ...] | None,
        read=_read_sets,
        doc="the responder's generous/selfish amounts; by default ten, after Shaw et al.",
    )
    offers = Option(
        None,
        tuple[float, ...] | Distribution | Literal["free"] | None,
        read=_read_offers,
        doc="free: the proposer names any amount. Or a script, or a distribution, and no proposers",
    )
    shuffle = Option(None, bool | None, doc="each pass; by default sets are, and a script is not")

    def prepare(self) -> None:
        super().prepare()
        if self.moves == "one":
            raise InputError(f"In {self.name} each offer gets its own answer: drop moves=one.")
        if self.offers is not None and self.choice_sets is not None:
            raise InputError("Give the ultimatum game either offers or choice_sets, not both.")
        if self.offers == FREE:
            self._free_offers()
            return
        if self.offers is not None:
            self.stages, self.has_partners = (Stage(ACCEPT),), False
        if isinstance(self.offers, Distribution):
            return
        given = self.offers if not self.has_partners else self.choice_sets
        self.script = np.array(CHOICE_SETS, float) if given is None else self._in_per_cent(given)
        if self.has_partners and (self.script[:, 0] <= self.script[:, 1]).any():
            raise InputError(
                "A choice set holds the responder's amounts, the generous one first, as in 60/40."
            )

    def _free_offers(self) -> None:
        if self.pie % 1 or not 2 <= self.pie <= MAX_AMOUNT:
            raise InputError(
                f"Free offers are whole amounts, so the pie must be a whole number from 2 to "
                f"{MAX_AMOUNT:,}, not {self.pie:g}. Give it in the smallest step of an offer."
            )
        if self.shuffle is not None:
            raise InputError("Free offers have no order to shuffle. Drop shuffle.")
        offer = replace(
            OFFER,
            options=int(self.pie) + 1,
            measure="amount_offered",
            last_round="whether the last offer was accepted",
        )
        self.stages = (Stage(offer, by="proposer"), Stage(ACCEPT, by="responder", sees=(offer,)))

    def for_log(self, log: Any) -> Self:
        pies = log["pie"].dropna().unique() if self.offers == FREE and "pie" in log else []
        if len(pies) > 1:
            raise InputError(
                "Free offers are counted in steps of one pie, and the log has several. Fit each "
                f"apart, as with --where 'pie == {pies[0]:g}'."
            )
        return self.changed(pie=float(pies[0])) if len(pies) and "pie" not in self.given else self

    def _in_per_cent(self, amounts: Any) -> Value:
        shares = np.array(amounts, dtype=float) * 100 / self.pie
        if not shares.size or not ((shares >= 0) & (shares <= 100)).all():
            raise InputError(f"Offers must lie between 0 and the pie, {self.pie:g}. Set `pie`.")
        return shares

    def term_names(self, decision: Decision) -> tuple[str, ...]:
        if decision.name == OFFER.name:
            return ()
        return decision.situation if self.offers is None else ("offer",)

    def deal(self, deal: Deal) -> dict[str, Value]:
        if self.offers == FREE:
            return {}
        if isinstance(self.offers, Distribution):
            drawn = self.offers.frozen().rvs(len(deal.turn), random_state=deal.rng)
            return {"offer": np.clip(drawn * 100 / self.pie, 0, 100)}
        block, chosen = np.divmod(deal.turn, len(self.script))
        if self.shuffle or (self.shuffle is None and self.has_partners):
            orders = np.tile(np.arange(len(self.script)), (deal.replicates, 1))
            for number in np.unique(block):
                at, order = block == number, deal.stream(int(number)).permuted(orders, axis=1)
                chosen[at] = order[deal.replicate[at], chosen[at]]
        if not self.has_partners:
            return {"offer": self.script[chosen]}
        return {"generous": self.script[chosen, 0], "selfish": self.script[chosen, 1]}

    def derive(self, decision: Decision, terms: Fields) -> dict[str, Value]:
        return {"offer": self._offer(terms[f"their_{self.decisions[0]}"], terms)}

    def _offer(self, proposal: Value, terms: Fields) -> Value:
        if self.offers == FREE:
            return proposal * 100 / self.pie
        return terms.selfish + proposal * (terms.generous - terms.selfish)

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        if decision == ACCEPT:
            return own * terms.offer
        return other * (100 - self._offer(own, terms))

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision != ACCEPT:
            offered = {"offer": lambda: self._offer(play.own, play.terms)}
            return {play.decision.measure: lambda: play.own} | offered
        received = {"offer": lambda: play.terms.offer} if not self.has_partners else {}
        return {"acceptance": lambda: play.own} | received


class DualUltimatum(PieGame):
    """Players name an offer and a threshold, and a deal is made when the offer meets it.

    Those who hold a rule for only one of the two play the single-role game.
    """

    stages = (Stage(OFFER, by="proposer"), Stage(THRESHOLD, by="responder"))
    amounts = ("action", "intended")
    moves = Option("one", Moves, doc="one offer and threshold for all neighbours, or per link")

    def agreement(self, decision: Decision, own: Value, other: Value) -> Value:
        deal = at_most(other, own) if decision == OFFER else at_most(own, other)
        # An amount that a log lacks must stay unknown.
        return where(np.isnan(own + other), np.nan, deal)

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        return self.agreement(decision, own, other) * (100 - own if decision == OFFER else other)

    def outcome_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        fields = super().outcome_fields(play)
        if play.decision == THRESHOLD:
            fields["lowest_offer"] = lambda: play.reduce(np.minimum, play.other)
        return fields

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        deals = {"acceptance": lambda: play.outcome.others} if play.decision == THRESHOLD else {}
        return super().statistics(play) | deals
