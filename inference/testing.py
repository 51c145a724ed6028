"""The tests that every rule inherits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logit

from ..agents.assignment import Floats
from ..agents.decisions import Fields
from ..agents.parameters import Real
from ..agents.rule import Rule
from ..agents.rules.registry import make_rule
from ..environments.design.design import Design, Group
from ..environments.engine.running import Run, run
from ..environments.games import Game, make_game
from ..environments.logs.experiment import END_FIELDS
from ..environments.logs.replay import Replay
from ..runtime.errors import InputError
from .likelihood.fixed import bind_values, people_of, scored_rows
from .likelihood.loops import Link, Loop
from .likelihood.scorer import Scorer

TOLERANCE = 1e-9
# Its players differ in their number of partners.
UNEVEN = "scale-free:size=7"
GAMES = (
    "dilemma:noise=0.2",
    "stochastic:noise=0.2,moves=one",
    "public-goods:noise=0.2",
    "ultimatum:noise=0.1",
    "ultimatum:offers=0|10|25|40|50|70|100",
    "dual-ultimatum",
    "ultimatum:offers=free,pie=6",
    "trust:endowment=3,multiplier=2.5,trustee_endowment=1",
    "public-goods:endowment=4|7|5,punishment=3,reward=2",
    "public-goods:endowment=4,all_or_nothing=true",
    "public-goods:endowment=6",
    "dilemma:moves=one,review=0.6",
)


class RuleContract:
    """Subclass it as `TestMyRule`, and set `rule`. Set `games` too for a game of your own.

    The rule is tried in each of those games that it can play, with parameters that differ from
    player to player unless `rule` fixes them.
    """

    rule: Any
    games: tuple[Any, ...] = GAMES

    def test_the_likelihood_has_the_simulations_probabilities(self) -> None:
        for game, rule in self._cases():
            for structure in self._structures(game, rule):
                played = _play(game, rule, structure)
                replay, where = Replay(played.log, rule.decision, game), f"{game} on {structure}"
                rows = scored_rows(replay, rule, played.players)
                _assert_same(rows.p_observed, rows.p_simulated, where)
                if structure == UNEVEN:
                    simulated = np.bincount(people_of(replay), np.log(rows.p_simulated))
                    _assert_same(looped(replay, rule, played.players), simulated, where)

    def test_compiling_leaves_the_log_as_it_is(self) -> None:
        game, rule = self._cases()[0]
        plain, compiled = (_play(game, rule, "ring:size=6", way).log for way in (False, True))
        np.testing.assert_array_equal(compiled.action, plain.action)
        _assert_same(compiled.p_simulated, plain.p_simulated, game.label)

    def _cases(self) -> list[tuple[Game, Rule]]:
        cases = self._suited()
        assert cases, f"{self.rule} can play none of the games. Set `games` to yours."
        return cases

    def _suited(self) -> list[tuple[Game, Rule]]:
        rule = make_rule(self.rule)
        # So small a log shows neither all payoffs, nor whether partners change every round.
        games = [
            game.changed(memory=game.memory, **game.stake_values())
            for game in map(make_game, self.games)
        ]
        return [
            (told, rule.serving(decision))
            for game in games
            for decision in game.decisions
            if rule.serves(decision) and (told := _playable(game, rule.serving(decision)))
        ]

    def _structures(self, game: Game, rule: Rule) -> list[str]:
        """First those with as many moves as a vector has entries, which hides a wrong axis."""
        state = rule.start(Fields(dict.fromkeys(rule.reads().start, 1.0)))
        lengths = {rule.options, *(len(field) for field in state if np.ndim(field) == 2)}
        if game.moves == "one" or not game.has_partners:
            tight = [f"path_graph:size={length}" for length in sorted(lengths)]
        else:
            tight = [f"pairs:size={length}" for length in sorted(lengths) if length % 2 == 0]
        if game.stages[-1].rewires:
            return [UNEVEN, "ring:size=6"]
        copies = game.has_roles and not rule.reads().all.isdisjoint({"best_action", "best_payoff"})
        mixed = "well-mixed:size=6,degree=2" + ",roles_apart=false" * copies
        return [*tight, UNEVEN, mixed]


def looped(replay: Replay, rule: Rule, values: pd.DataFrame, compiled: bool = False) -> Floats:
    """Each participant's log-likelihood through a fit's loop, or its text run as Python."""
    rule, own, _ = bind_values(replay, rule, values)
    person = people_of(replay)
    links, linear = {}, np.empty((1, len(own), person.max() + 1))
    for key, (name, cells) in enumerate(own.items()):
        links[name] = link = Link(key, cells.values.min() - 1, cells.values.max() + 1)
        linear[0, key] = logit((cells.values - link.low) / (link.high - link.low))
    scorer = Scorer(replay, rule, [name for name in own if name != "lapse"])
    loop = Loop(scorer, links, person, person, scorer.chooses)
    loop.function = loop.function if compiled else loop.function.py_func
    logs = np.empty((1, linear.shape[-1]))
    with np.errstate(all="ignore"):
        loop(linear, np.arange(logs.size), logs)
    return logs[0]


def _playable(game: Game, rule: Rule) -> Game | None:
    """The game, with a chance of continuing or a known end if the rule needs that."""
    # A mistake in the rule itself must not pass for a game that does not suit it.
    reads = rule.reads().situation
    counts_down = reads & set(END_FIELDS)
    if "continuation" not in game.given and (counts_down or reads & {"continuation", "delta"}):
        game = game.changed(continuation=0 if counts_down else 0.75)
    try:
        game.check_rule(rule, rule.decision, end_known=True)
    except InputError:
        return None
    return game


def _play(game: Game, rule: Rule, structure: str, compiled: bool = False) -> Run:
    drawn = dict(_drawn_parameters(game, rule))
    varied = type(rule)(decision=rule.decision, **(drawn | rule.given))
    others = [make_rule("random").serving(each) for each in game.decisions if each != rule.decision]
    design = Design(game, structure, Group([varied, *others]), rounds=[9, 4])
    return run(design, seed=0, probabilities=True, compiled=compiled)


def _drawn_parameters(game: Game, rule: Rule) -> Iterator[tuple[str, Any]]:
    facts = game.facts(rule.decision)
    payoffs = facts["lowest_payoff"], facts["highest_payoff"]
    for name in rule.parameters():
        if isinstance(parameter := rule.as_fitted(name), Real):
            low, typical, high = parameter.landmarks(*payoffs)
            # Far up an uncapped range, every choice would be certain.
            high = min(high, low + 20 * (typical - low)) if typical else high
            if np.isfinite(high - low):
                yield name, stats.beta(2, 5, loc=low, scale=high - low)


def _assert_same(ours: Any, simulated: Any, where: str) -> None:
    np.testing.assert_allclose(ours, simulated, 0, TOLERANCE, equal_nan=False, err_msg=where)
