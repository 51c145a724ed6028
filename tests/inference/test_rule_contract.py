"""Every family of built-in rules inherits the contract, and the contract can fail.

Here each plays one of its games on two structures, with the loops' text run as Python.
`make validate` plays them all, compiled.
"""

from typing import NamedTuple

import pytest
from mesa_reciprocity.agents import COOPERATE, Rule, list_rules
from mesa_reciprocity.agents.parameters import Setting
from mesa_reciprocity.inference import RuleContract
from mesa_reciprocity.inference.testing import UNEVEN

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


def is_preset(kind):
    """It only fixes values of another rule, so its code is that rule's."""
    own_code = any(callable(value) or isinstance(value, property) for value in vars(kind).values())
    declares = any(isinstance(value, Setting) for value in vars(kind).values())
    return not (own_code or declares) and kind.__base__ in list_rules().values()


class Halving(list_rules()["cure"]):
    def restart(self, state, game):
        return type(state)(state.gap / 2 + 1)


KINDS = {name: kind for name, kind in list_rules().items() if issubclass(kind, Rule)}
FAMILIES = [OPTIONS.get(name, name) for name, kind in KINDS.items() if not is_preset(kind)]
RULES = [*FAMILIES, *VARIANTS, Halving]


class TestFamilies(RuleContract):
    @pytest.fixture(autouse=True, params=RULES)
    def each_rule(self, request, loops_as_python, monkeypatch):
        monkeypatch.setattr("mesa_reciprocity.inference.likelihood.loops.WIDTH", 1)
        self.rule = request.param
        with loops_as_python():
            yield

    def _cases(self):
        games, place = RuleContract.games, RULES.index(self.rule)
        for step in range(len(games)):
            self.games = [games[(place + step) % len(games)]]
            if cases := self._suited():
                return [cases[place % len(cases)]]
        return super()._cases()

    def _structures(self, game, rule):
        others = [name for name in super()._structures(game, rule) if name != UNEVEN]
        return [UNEVEN, others[RULES.index(self.rule) % len(others)]]


@pytest.mark.validate
class TestFamiliesInEveryGame(RuleContract):
    @pytest.fixture(autouse=True, params=RULES)
    def each_rule(self, request):
        self.rule = request.param


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if is_preset(kind)])
def test_a_presets_table_is_one_that_its_family_accepts(name):
    preset, family = KINDS[name], KINDS[name].__base__
    fixed = {key: value for key, value in vars(preset).items() if key in family.settings()}
    spelt_out, named = vars(family(**fixed)), preset()
    assert fixed
    for key in spelt_out.keys() - {"given"}:
        assert getattr(named, key) == spelt_out[key]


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
