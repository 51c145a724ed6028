"""Changes during a run: interventions, and links that are cut."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ...agents.assignment import Indices
from ...agents.decisions import COOPERATE
from ...agents.parameters import has_flag
from ...runtime.errors import InputError, ResultWarning, check_known, check_whole, unknown
from ..design.design import Design, by_decision
from ..design.placement import node_numbers
from ..games import Game
from ..games.play import Round
from .engine import Engine


class Dynamic:
    """Something that changes a run from outside the rules. Each run works on its own copy.

    The hooks change the run through the engine's controls, such as `link` and `imitate`.
    """

    # It moves players between groups, so the groups' shares are a statistic.
    regroups = False
    # It changes links, so the degree and the isolated share are statistics.
    rewires = False
    # It can serve several replicates that are played side by side.
    _side_by_side = True

    def start(self, engine: Engine) -> None:
        """Check the settings and set up, before the first round."""

    def before_round(self, engine: Engine) -> None:
        """`engine.match` and `engine.round` name the round that is about to be played."""

    def after_round(self, engine: Engine, played: Round) -> None:
        """`played.payoffs`, `played.actions` and `played.active` hold a value for each player."""

    def _play_on(self, engine: Engine, rounds: int) -> Any:
        """Up to that many rounds and their changes in one go, as a `Stretch`, if that can be."""
        return None


@dataclass
class Intervention(Dynamic):
    """From this round of this match on, change the game's numbers or some players' rules.

    The new `rules` go to a group (`players`), to `nodes`, or to all, or to a random `share` of
    those. Only those who make a rule's decision get it. They start afresh, and are still counted
    in their own groups.
    """

    round: int
    _: KW_ONLY
    match: int = 1
    game: Mapping[str, Any] = field(default_factory=dict)
    players: str | None = None
    nodes: Sequence[Hashable] | None = None
    share: float | None = None
    rules: Any = None

    def start(self, engine: Engine) -> None:
        self._check(engine)
        self._done = False

    def _check(self, engine: Engine) -> None:
        design = engine.design
        check_whole("An intervention's round", self.round, 1)
        check_whole("An intervention's match", self.match, 1)
        chooses = any(choice is not None for choice in (self.players, self.nodes, self.share))
        if self.rules is None and (chooses or not self.game):
            raise InputError("An intervention needs `game` settings, or `rules` for its players.")
        if self.share is not None and (has_flag(self.share) or not 0 <= self.share <= 1):
            raise InputError(f"An intervention's share is {self.share}. Give 0 to 1.")
        matches = len(design.rounds)
        if not 1 <= self.match <= matches or (
            self.round > design.rounds[self.match - 1] and not design.continuation
        ):
            raise InputError(
                f"An intervention is set for round {self.round} of match {self.match}, which "
                "is never played. Choose an earlier one."
            )
        if not isinstance(self.game, Mapping):
            raise InputError(
                'An intervention\'s game is a table of settings, as in {"noise": 0.1}.'
            )
        engine.changed_game(self.game)
        self._rules = {} if self.rules is None else by_decision(self.rules, engine.game)
        self._eligible(engine)

    def before_round(self, engine: Engine) -> None:
        if self._done or (engine.match, engine.round) < (self.match, self.round):
            return
        # Its settings may have been changed since the start.
        self._check(engine)
        self._done = True
        engine.change_game(**self.game)
        chosen = self._eligible(engine)
        if self._rules and not chosen.any():
            text = f"The rules of the intervention in round {self.round} reached no player."
            warnings.warn(text, ResultWarning, stacklevel=2)
        if self.share is not None:
            lots = np.where(chosen, engine.rng.random(chosen.shape), np.inf)
            wanted = np.floor(self.share * chosen.sum(axis=1, keepdims=True) + 0.5)
            chosen = lots.argsort(axis=1).argsort(axis=1) < wanted
        for decision, rule in self._rules.items():
            holders = chosen.ravel() & (engine.roster.cohort[decision] >= 0)
            engine.roster.assign(np.flatnonzero(holders), {decision: rule})

    def _eligible(self, engine: Engine) -> Any:
        eligible = np.zeros((engine.replicates, engine.size), dtype=bool)
        for decision in self._rules:
            eligible |= engine.roster.cohort[decision].reshape(eligible.shape) >= 0
        if self.players is not None:
            names = engine.roster.group_names
            check_known("group of players", [self.players], names, "in an intervention")
            eligible &= engine.roster.group.reshape(eligible.shape) == names.index(self.players)
        if self.nodes is not None:
            named = node_numbers(engine.design.structure, self.nodes)
            eligible &= np.isin(np.arange(engine.size), named)
        return eligible


@dataclass
class DropDefectors(Dynamic):
    """After each round, a player cuts the link to each defector with this `chance`.

    With `rewire`, they link to a random stranger instead, so the number of links stays the same;
    one who finds no stranger keeps the link. If both ends cut it, one of them rewires it. With
    `players`, only the members of that group cut links.
    """

    chance: float = 1.0
    rewire: bool = True
    players: str | None = None

    ATTEMPTS = 20
    rewires = True

    def start(self, engine: Engine) -> None:
        if engine.game.stages[-1].rewires:
            raise InputError(
                "Players choose their links in this game already. Drop review, or the rewiring."
            )
        if engine.game.decisions != (COOPERATE,):
            raise InputError(f"Nobody defects in {engine.game.name}, so none can be dropped.")
        self._check(engine)
        engine.wiring.change()

    def _check(self, engine: Engine) -> None:
        if has_flag(self.chance) or not 0 <= self.chance <= 1:
            raise InputError(f"The chance of dropping a defector is {self.chance}. Give 0 to 1.")
        if self.rewire not in (True, False):
            raise InputError(f"rewire is {self.rewire!r}. Give true or false.")
        if self.players not in (None, *engine.roster.group_names):
            raise unknown("group of players", self.players, engine.roster.group_names, "who rewire")

    def after_round(self, engine: Engine, played: Round) -> None:
        self._check(engine)
        play, wiring = played.plays[COOPERATE], engine.wiring
        cut = (play.other == 0) & (engine.rng.random(len(play.other)) < self.chance)
        if self.players is not None:
            group = engine.roster.group_names.index(self.players)
            cut &= played.group[play.ties.link_player] == group
        links = engine.rng.permutation(
            np.column_stack([play.ties.link_player, play.ties.partner])[cut]
        )
        links = links[np.unique(wiring.keys(links), return_index=True)[1]]
        if not len(links):
            return
        if not self.rewire:
            wiring.change(remove=links)
            return
        strangers = self._strangers(engine, links[:, 0])
        found = strangers >= 0
        wiring.change(remove=links[found], add=np.column_stack([links[:, 0], strangers])[found])

    def _strangers(self, engine: Engine, players: Indices) -> Indices:
        wiring, strangers = engine.wiring, np.full(len(players), -1)
        taken = wiring.keys(wiring.edges)
        for _ in range(self.ATTEMPTS):
            seeking = np.flatnonzero(strangers < 0)
            seeker = players[seeking]
            met = seeker - seeker % engine.size + engine.rng.integers(engine.size, size=len(seeker))
            keys, first = np.unique(wiring.keys(np.column_stack([seeker, met])), return_index=True)
            fits = (
                ~np.isin(keys, taken) & (met != seeker)[first] & engine.roster.present[met[first]]
            )
            strangers[seeking[first[fits]]] = met[first[fits]]
            taken = np.concatenate([taken, keys[fits]])
            if fits.sum() == len(seeking):
                break
        return strangers


def interventions(design: Design) -> list[Intervention]:
    return [dynamic for dynamic in design.dynamics if isinstance(dynamic, Intervention)]


def games_of(design: Design) -> list[Game]:
    """The game at the start, and after each intervention that changes it."""
    games = [design.game]
    for change in sorted(interventions(design), key=lambda change: (change.match, change.round)):
        if change.game:
            games.append(games[-1].changed(**change.game))
    return games
