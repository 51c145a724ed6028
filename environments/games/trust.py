"""The trust game of Berg, Dickhaut and McCabe 1995. Amounts are tokens."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...agents.decisions import RETURN, SEND, Decision, Fields
from ...agents.ops import SLACK, Value
from ...agents.parameters import Column, Real
from ...runtime.errors import InputError, unknown
from .base import Game
from .play import Play
from .stages import MAX_AMOUNT, Stage


class Trust(Game):
    """The investor sends some tokens, they are multiplied, and the trustee returns some of them.

    Rules of both roles read `progress`: the share of the match that is over, if the players know
    when it ends, and otherwise 0. They also read `anonymous`, which is 1 among strangers and in a
    match of one round.
    """

    stakes = ("endowment", "multiplier")
    endowment = Real(10.0, low=1, doc="the investor's tokens in each round")
    multiplier = Real(3.0, low=1, doc="tokens that arrive for each one sent")
    trustee_endowment = Real(0.0, low=0, doc="tokens that the trustee gets in any case")

    def prepare(self) -> None:
        if self.moves == "one":
            raise InputError("In trust each amount sent gets its own answer: drop moves=one.")
        # Where a setting is a column, the log will say.
        self._set_stages(*(1.0 if isinstance(value, Column) else value for value in self._sizes))

    @property
    def _sizes(self) -> tuple[Any, Any]:
        return self.endowment, self.multiplier

    def _set_stages(self, endowment: Value, multiplier: Value) -> None:
        pot = np.max(_whole(endowment * multiplier))
        if np.any(endowment % 1) or pot > MAX_AMOUNT:
            raise InputError(
                f"The endowment must be a whole number of tokens, of which at most {MAX_AMOUNT:,} "
                "can arrive. Give it in another unit."
            )
        limit = "endowment" if isinstance(self.endowment, Column) else None
        send = replace(SEND, options=int(np.max(endowment)) + 1, limit=limit)
        back = replace(RETURN, options=int(pot) + 1)
        self.stages = (Stage(send, by="investor"), Stage(back, by="trustee", sees=(send,)))

    def for_log(self, log: Any) -> Self:
        def sizes(value: Any) -> Value:
            if not isinstance(value, Column):
                return value
            if value.name not in log:
                raise unknown("column", value.name, log.columns, f"in {self.label}")
            if log[value.name].dtype.kind not in "iuf" or not (log[value.name] >= 1).all():
                raise InputError(f"The column `{value.name}` needs a number from 1 in every row.")
            return log[value.name].to_numpy(float)

        game = self.with_values()
        game._set_stages(*map(sizes, self._sizes))
        return game

    def changed(self, **values: Any) -> Self:
        game = super().changed(**values)
        if values.keys().isdisjoint(self.stakes):
            game.stages = self.stages
        return game

    def derive(self, decision: Decision, terms: Fields) -> dict[str, Value]:
        return {"sent": terms.their_send}

    def term_names(self, decision: Decision) -> tuple[str, ...]:
        return ("sent",) if decision.name == RETURN.name else ()

    def lacks(self, decision: Decision) -> set[str]:
        return super().lacks(decision) - {"progress", "anonymous", "pot"}

    def situation_fields(self, play: Play) -> dict[str, Callable[[], Value]]:
        fields = {
            "progress": lambda: _progress(play.situation),
            "anonymous": lambda: np.maximum(self.anonymous, _is_one_shot(play.situation)),
        }
        if play.decision.name == RETURN.name:
            fields["pot"] = lambda: _whole(self.multiplier * play.terms.sent)
        return fields

    def payoff(self, decision: Decision, own: Value, other: Value, terms: Fields) -> Value:
        if decision.name == SEND.name:
            return self.endowment - own + other
        arrived = self.multiplier * terms.sent
        return self.trustee_endowment + arrived - np.minimum(own, _whole(arrived))

    def statistics(self, play: Play) -> dict[str, Callable[[], Value]]:
        if play.decision.name == SEND.name:
            return {"amount_sent": lambda: play.own, "investor_payoff": lambda: play.outcome.payoff}

        def share() -> Value:
            arrived = self.multiplier * play.terms.sent
            return play.own / np.where(arrived > 0, arrived, np.nan)

        return {
            "amount_returned": lambda: play.own,
            "share_returned": share,
            "trustee_payoff": lambda: play.outcome.payoff,
        }


def _whole(tokens: Value) -> Value:
    return np.floor(tokens + SLACK)


def _is_one_shot(situation: Fields) -> Value:
    if "rounds_left" not in situation:
        return 0.0
    return 1.0 * ((situation.round == 1) & (situation.rounds_left == 0))


def _progress(situation: Fields) -> Value:
    if "rounds_left" not in situation:
        return 0.0
    played = np.maximum(situation.round - 1, 0)
    share = played / np.maximum(played + situation.rounds_left, 1)
    # In a log, `end_known` is NaN where nothing says what the players knew.
    return np.nan_to_num(share) + 0 * situation.end_known
