"""The tests that every rule inherits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from ..agents.decisions import Fields
from ..agents.parameters import Real
from ..agents.registry import make_rule
from ..agents.rule import Rule
from ..environments.design.design import Design, Group
from ..environments.engine.running import Run, run
from ..environments.games import Game, make_game
from ..runtime.errors import InputError
from .likelihood.fixed import log_likelihood, looped_log_likelihood

TOLERANCE = 1e-9
GAMES = (
    "dilemma:noise=0.2",
    "stochastic:noise=0.2,moves=one",
    "public-goods:noise=0.2",
    "ultimatum:noise=0.1",
    "ultimatum:offers=0|10|25|40|50|70|100",
    "dual-ultimatum",
    "ultimatum:offers=free,pie=6",
    "trust:endowment=3,multiplier=2.5,trustee_endowment=1",
    "public-goods:endowment=4|7|5,punishment=3",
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
            for structure in _structures(game, rule):
                played = _play(game, rule, structure)
                scored = log_likelihood(played.log, rule, game=game, values=played.players)
                _assert_same(scored.p_observed, scored.p_simulated, game, structure)

    def test_the_loop_of_a_fit_has_them_too(self) -> None:
        for game, rule in {
            rule.decision: (game, rule) for game, rule in self._cases()[::-1]
        }.values():
            structure = _structures(game, rule)[-2]
            played = _play(game, rule, structure)
            arguments: dict[str, Any] = {"game": game, "values": played.players}
            rows = log_likelihood(played.log, rule, **arguments)
            simulated = np.log(rows.p_simulated).groupby(rows.participant, sort=False).sum()
            _assert_same(
                looped_log_likelihood(played.log, rule, **arguments), simulated, game, structure
            )

    def test_compiling_leaves_the_log_as_it_is(self) -> None:
        game, rule = self._cases()[0]
        plain, compiled = (
            _play(game, rule, "ring:size=6", compiled).log for compiled in (False, True)
        )
        np.testing.assert_array_equal(compiled.action, plain.action)
        _assert_same(compiled.p_simulated, plain.p_simulated, game, "ring:size=6")

    def _cases(self) -> list[tuple[Game, Rule]]:
        rule = make_rule(self.rule)
        # So small a log shows neither all payoffs, nor whether partners change every round.
        games = [
            game.changed(memory=game.memory, **game.stake_values())
            for game in map(make_game, self.games)
        ]
        cases = [
            (told, rule.serving(decision))
            for game in games
            for decision in game.decisions
            if rule.serves(decision) and (told := _playable(game, rule.serving(decision)))
        ]
        assert cases, f"{rule.label} can play none of the games. Set `games` to yours."
        return cases


def _playable(game: Game, rule: Rule) -> Game | None:
    """The game, with a chance of continuing or a known end if the rule needs that."""
    # A mistake in the rule itself must not pass for a game that does not suit it.
    reads = rule.reads().situation
    counts_down = reads & {"rounds_left", "progress"}
    if "continuation" not in game.given and (counts_down or reads & {"continuation", "delta"}):
        game = game.changed(continuation=0 if counts_down else 0.75)
    try:
        game.check_rule(rule, rule.decision, end_known=True)
    except InputError:
        return None
    return game


def _structures(game: Game, rule: Rule) -> list[str]:
    """First those with as many moves as a vector has entries, where a wrong axis goes unnoticed."""
    state = rule.start(Fields(dict.fromkeys(rule.reads().start, 1.0)))
    lengths = {rule.options, *(len(field) for field in state if np.ndim(field) == 2)}
    if game.moves == "one" or not game.has_partners:
        tight = [f"path_graph:size={length}" for length in sorted(lengths)]
    else:
        tight = [f"pairs:size={length}" for length in sorted(lengths) if length % 2 == 0]
    if game.stages[-1].rewires:
        return ["scale-free:size=7", "ring:size=6"]
    copies = game.has_roles and not rule.reads().all.isdisjoint({"best_action", "best_payoff"})
    mixed = "well-mixed:size=6,degree=2" + ",roles_apart=false" * copies
    return [*tight, "scale-free:size=7", mixed]


def _play(game: Game, rule: Rule, structure: str, compiled: bool = False) -> Run:
    drawn = dict(_drawn_parameters(game, rule))
    varied = type(rule)(decision=rule.decision, **(drawn | rule.given))
    others = [
        make_rule("random").serving(decision)
        for decision in game.decisions
        if decision != rule.decision
    ]
    design = Design(game, structure, Group([varied, *others]), rounds=[9, 4])
    return run(design, seed=0, probabilities=True, compiled=compiled)


def _drawn_parameters(game: Game, rule: Rule) -> Iterator[tuple[str, Any]]:
    facts = game.facts(rule.decision)
    for name in rule.parameters():
        if isinstance(parameter := rule.as_fitted(name), Real):
            low, typical, high = parameter.landmarks(
                facts["lowest_payoff"], facts["highest_payoff"]
            )
            # Far up an uncapped range, every choice would be certain.
            high = min(high, low + 20 * (typical - low)) if typical else high
            if np.isfinite(high - low):
                yield name, stats.beta(2, 5, loc=low, scale=high - low)


def _assert_same(ours: Any, simulated: Any, game: Game, structure: str) -> None:
    np.testing.assert_allclose(
        ours,
        simulated,
        rtol=0,
        atol=TOLERANCE,
        equal_nan=False,
        err_msg=f"{game.label} on {structure}",
    )
