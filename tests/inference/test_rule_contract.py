"""Every built-in rule inherits the contract, and the contract can fail."""

from typing import NamedTuple

import pytest
from mesa_reciprocity.agents import COOPERATE, Rule, list_rules
from mesa_reciprocity.inference import RuleContract

OPTIONS = {
    "automaton": "automaton:states=C1232 D2313 C1113",
    "memory-n": "memory-n:length=1,table=0.9|0.2|0.7|0.4",
}
VARIANTS = [
    "roth-erev:per=offer,decision=accept",
    "roth-erev:per=choice_set,decision=propose",
    "roth-erev:across_matches=true",
    "q-learning:conditioned=true",
    "cox-proposer:window=3",
    "pooled-threshold:pool=0|0|5|30",
]
RULES = [OPTIONS.get(name, name) for name, it in list_rules().items() if issubclass(it, Rule)]


class Halving(list_rules()["cure"]):
    def restart(self, state, game):
        return type(state)(state.gap / 2 + 1)


class TestBuiltIn(RuleContract):
    @pytest.fixture(autouse=True, params=[*RULES, *VARIANTS, Halving])
    def each_rule(self, request):
        self.rule = request.param


def test_the_contract_catches_a_rule_that_peeks_at_other_players():
    class Last(NamedTuple):
        share: float

    class Peeking(Rule):
        decision = COOPERATE

        def start(self, game):
            return Last(0.5)

        def choose(self, state, situation):
            return state.share.mean() + 0 * state.share

        def learn(self, state, situation, outcome):
            return Last(outcome.own)

    contract = RuleContract()
    contract.rule = Peeking
    with pytest.raises(AssertionError, match="Not equal"):
        contract.test_the_likelihood_has_the_simulations_probabilities()
