"""Where a what-if takes a fit's people beyond what their own rows of the log covered."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..agents.decisions import CHOICE_SET, Fields
from ..agents.parameters import Distribution
from ..environments.engine.dynamics import games_of
from ..environments.games import Game
from ..environments.games.ultimatum import FREE, Ultimatum
from ..runtime.wording import span_text
from .batches import Rehearsal
from .conditions import Condition

# What the log had, and what the scenario has in its place.
type Departures = Iterator[tuple[str, str]]


def some(items: Sequence[str], joint: str = ", ") -> str:
    return joint.join(items[:4]) + (f" and {len(items) - 4} more" if len(items) > 4 else "")


def departure_notes(
    name: str, fit: Any, uses: Sequence[tuple[Any, Condition, Rehearsal]]
) -> Iterator[str]:
    """`uses` has each source of the fit's players, with a condition in which they sit."""
    from ..inference.posterior.coverage import populations_in_use

    # The populations that share each departure.
    found: dict[tuple[str, str], dict[str, None]] = {}
    stages: dict[str, None] = {}
    for players in dict.fromkeys(use[0] for use in uses):
        for words, rows in populations_in_use(players):
            experience = _Experience(fit, players, rows)
            for _, condition, rehearsal in (use for use in uses if use[0] is players):
                stages |= dict.fromkeys(experience.stage_changes(condition.design.game, words))
                for pair in experience.departures(condition, rehearsal):
                    found.setdefault(pair, {})[words] = None
    if stages:
        yield (
            f"The fit '{name}' never saw this game: the scenario {some(list(stages), ', and ')}. "
            "People choose with the whole round in mind, and a fit holds that unseen in its "
            "parameters. Players fitted under the threat of punishment, for example, go on giving "
            "when it is removed, where people give less. Fit a log that has the scenario's stages."
        )
    beyond: dict[str, list[str]] = {}
    for (had, here), populations in found.items():
        beyond.setdefault(f"the log{some(list(populations), ',')}: {had}", []).append(here)
    if beyond:
        listed = [f"{some(here)} ({had})" for had, here in beyond.items()]
        yield (
            f"The scenario leaves what the log of the fit '{name}' covered, so it assumes that "
            f"people keep their rules and parameters there: {'; '.join(listed[:12])}"
            + f"; and {len(listed) - 12} more" * (len(listed) > 12)
            + "."
        )


class _Experience:
    """What some rows of a fit's log covered."""

    def __init__(self, fit: Any, players: Any, rows: Any) -> None:
        from ..inference.posterior.coverage import coverage_of

        self.fit, self.players, self.rows = fit, players, rows
        self.covered = coverage_of(fit.replay, rows)
        log = fit.replay.log[rows]
        self.most_moves = log.groupby(["session", "participant", "match", "round"]).size().max()
        self.stages = {str(decision) for decision in fit.game.decisions}
        if "decision" in fit.log:
            # A log may have a stage in some of its sessions only, or one that the game lacks.
            own = fit.log["decision"][fit.log["session"].isin(log["session"])]
            self.stages = (self.stages - set(fit.log["decision"])) | set(own)

    def stage_changes(self, game: Game, words: str) -> Iterator[str]:
        # An ultimatum's offers come from somewhere, and a borrowed rule responds to the stages.
        if self.fit.settings.get("borrowed") or isinstance(game, Ultimatum):
            return
        if game.has_partners and self.fit.game.has_partners:
            here = {str(decision) for decision in game.decisions}
            for stage in sorted(here - self.stages):
                yield f"adds the stage '{stage}', which the log{words} lacked"
            for stage in sorted(self.stages - here):
                yield f"removes the stage '{stage}', which the log{words} had"

    def departures(self, condition: Condition, rehearsal: Rehearsal) -> Departures:
        design, covered, decision = condition.design, self.covered, self.fit.decision
        game = design.game
        longest = design.rounds.max() + design.continuation / (1 - design.continuation)
        if longest > covered["rounds"]:
            yield f"up to {covered['rounds']} rounds", f"matches of {longest:.0f} rounds"
        if len(design.rounds) > covered["matches"]:
            yield f"up to {covered['matches']} a person", f"{len(design.rounds)} matches"
        here = rehearsal.coplayers.get(decision.name)
        if here and covered["coplayers"] and not _within(here, covered["coplayers"]):
            yield span_text(*covered["coplayers"]), f"{span_text(*here)} co-players to a move"
        if game.has_partners and covered["partners_change"] is not None:
            changing = design.structure.mixed or design.rewires
            if changing != covered["partners_change"]:
                names = ("fixed partners", "changing partners")
                yield names[not changing], names[changing]
        # Links are reviewed with other people than one's partners.
        per_link = game.moves_in(decision) == "per-link" and not game.stage(decision).rewires
        if game.has_partners and per_link and (most := rehearsal.most_partners) > self.most_moves:
            yield f"up to {self.most_moves}", f"up to {most} partners in a round"
        yield from self._of_given()
        for each in games_of(design):
            yield from self._of_game(each)
            yield from self._of_formulas(each)

    def _of_game(self, game: Game) -> Departures:
        covered, fitted = self.covered, self.fit.game
        if covered["noise"] is None:
            yield "flipped moves, at a noise not given to the fit", f"noise {game.noise:g}"
        elif not _within((game.noise, game.noise), covered["noise"]):
            yield f"noise {span_text(*covered['noise'])}", f"noise {game.noise:g}"
        for key in ("moves", "memory"):
            if covered[key] and getattr(game, key) != covered[key]:
                yield f"{key} = {covered[key]}", f"{key} = {getattr(game, key)}"
        if isinstance(game, Ultimatum) and game.offers != FREE:
            yield from self._of_offers(game)
        had, here = self.fit.decision.options, game.stage(self.fit.decision).decision.options
        if had != here:
            # The default rules work in shares.
            doubt = "" if self.fit.settings.get("borrowed") else ", and parameters do not scale"
            yield f"0 to {had - 1}{doubt}", f"amounts of 0 to {here - 1}"
        if not covered["payoffs_known"]:
            yield "payoffs not given to the fit", f"the payoffs of {game.name}"
        elif game.name != fitted.name:
            yield f"the game {fitted.name}", f"the game {game.name}"
        else:
            shared = game.setting_fields().keys() & fitted.setting_fields().keys()
            for key in (name for name in game.parameters() if name != "noise" and name in shared):
                yield from self._outside(key, getattr(game, key), self.fit.replay.situation[key])

    def _of_offers(self, game: Ultimatum) -> Departures:
        if isinstance(game.offers, Distribution):
            low, high = np.clip(game.offers.frozen().ppf([0.01, 0.99]) * 100 / game.pie, 0, 100)
        else:
            low, high = game.script.min(), game.script.max()
        if (had := self.covered["offers"]) and not _within((low, high), had):
            yield f"{span_text(*had)}%", f"offers of {span_text(round(low, 1), round(high, 1))}%"
        if (sets := self.covered["choice_sets"]) and game.has_partners:
            for label in map(CHOICE_SET.label, game.script):
                if label not in sets:
                    yield "other choice sets", f"the set {label}"

    def _of_formulas(self, game: Game) -> Departures:
        """The settings that a formula follows, against the columns on which it was fitted."""
        players, settings = self.players, Fields(game.setting_fields())
        for column in sorted(players.free_covariates & players.follows.keys()):
            if (key := players.follows[column]) in settings and key != "noise":
                yield from self._outside(key, settings[key], players.model.sample.frame[column])

    def _of_given(self) -> Departures:
        from ..inference.posterior.coverage import given_categories

        for name in given_categories(self.players):
            column, value = self.players.model.sample.frame[name], self.players.given[name]
            if not (column[self.rows] == value).any():
                yield f"no such {name}", f"{name} = {value}"

    def _outside(self, key: str, value: Any, logged: Any) -> Departures:
        values = np.broadcast_to(np.asarray(logged, float), len(self.rows))[self.rows]
        here, known = (np.min(value), np.max(value)), values[~np.isnan(values)]
        if len(known) and not _within(here, span := (known.min(), known.max())):
            yield f"{key} = {span_text(*span)}", f"{key} = {span_text(*here)}"


def _within(span: Any, bounds: Any) -> bool:
    return bool(bounds[0] - 1e-9 <= span[0] and span[1] <= bounds[1] + 1e-9)
