"""The array engine: many replicates side by side, and one call per rule each round."""

import copy
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...agents.assignment import Floats
from ...agents.decisions import Decision, Fields, take
from ...agents.ops import Value
from ...agents.rule import spread_state
from ...runtime.errors import InputError, check_whole
from ..design.base import Timetable
from ..design.design import Design
from ..design.placement import place_groups
from ..games.base import Deal, Game
from ..games.outlook import outlook
from ..games.play import Play, Round
from ..games.reputation import Reputations
from ..limits import MAX_PLAYERS
from .acquaintance import Acquaintance
from .cohorts import Cohort, Rows
from .controls import Controls
from .layout import Layout, lay_out
from .memory import Memory
from .reviews import Review
from .roster import Roster
from .sampling import Moves, draw
from .wiring import Wiring

_outlook = lru_cache(maxsize=1024)(outlook)

type Seed = int | np.random.SeedSequence | None


class LastMet(NamedTuple):
    """A link's last moves, for games whose terms follow from them."""

    met: Value
    own: Value
    other: Value


class Engine(Controls):
    """Plays a design. Players are numbered through all replicates, `size` in each.

    Replicates begin each match together; one whose match is over waits for the others.
    `draw_keys`, in [0, 1), select each replicate's posterior draw. They are drawn if not given.
    `sessions` likewise seeds what a replicate has to itself, where several share a draw.
    With `compiled`, every rule plays by compiled loops, or is refused.
    """

    def __init__(
        self,
        design: Design,
        *,
        replicates: int = 1,
        seed: Seed = None,
        draw_keys: Floats | None = None,
        compiled: bool | None = None,
        sessions: Floats | None = None,
    ) -> None:
        self.design, self.game, self.compiled = design, design.game, compiled
        self.size, self.replicates = design.structure.size, replicates
        check_whole("replicates", replicates, 1)
        if seed is not None and not isinstance(seed, np.random.SeedSequence):
            check_whole("seed", seed, 0)
        if not 1 <= self.size * replicates <= MAX_PLAYERS:
            raise InputError(f"Run 1 to {MAX_PLAYERS // self.size:,} such replicates at a time.")
        self._seed = (
            seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        )
        # Freeing one large block teaches glibc to keep freed memory. Otherwise it hands each
        # round's arrays back to the system, and fetching them again costs as much as the round.
        np.empty(30 * 2**20, dtype=np.uint8)
        # Separate streams, so that conditions which differ in one respect share the other draws.
        self.move_stream = self._stream(0)
        # For dynamics.
        self.rng = self._stream(1)
        self.lengths = design.draw_lengths(replicates, self._stream(2))
        self.wiring = Wiring(design, replicates, self._stream(3))
        degrees = self.wiring.degrees().reshape(replicates, self.size)
        group = place_groups(design.groups, design.structure, degrees, self._stream(4))
        draw_keys = self._stream(5).random(replicates) if draw_keys is None else draw_keys
        self.roster = Roster(design, group.ravel(), draw_keys, self._stream(6), sessions)
        self.wiring.respect_roles(self.roster)
        # The round last played, from 1, and the number of steps taken.
        self.match, self.round, self.turn = 1, 0, 0
        # Whether each replicate takes part in that round.
        self.playing = np.ones(replicates, dtype=bool)
        # Given a cohort's probabilities, returns those to play: for agents who override a choice.
        self.amend: Callable[[Play, Rows, Value], Value] | None = None
        self._longest = self.lengths.max(axis=0)
        self._steps = int(self._longest.sum())
        self._shortest = self.lengths.min(axis=0)
        self._turns = np.zeros(replicates, dtype=np.intp)
        self._dealing = self._stream(8)
        # A cohort is compiled once it computes so many probabilities in a round.
        self.worth_compiling: float = 0 if compiled else np.inf
        self._reviewing = self._stream(9)
        self._reputed = [self.game.reputed(decision) for decision in self.game.decisions]
        self._start_match()
        self._layouts: dict[Decision, Layout] = {}
        self._laid_out_for: tuple[Any, ...] = (None, None, None)
        self.dynamics = [copy.deepcopy(dynamic) for dynamic in design.dynamics]
        for dynamic in self.dynamics:
            dynamic.start(self)
        self.layouts()

    @property
    def finished(self) -> bool:
        return self.match == len(self._longest) and self.round >= self._longest[-1]

    def __iter__(self) -> Iterator[Round]:
        while not self.finished:
            yield self._play_round()

    def step(self) -> Round:
        """Play one round. Past the design's end, the last match goes on."""
        # The caller may have edited a rule's code since the last round.
        for cohorts in self.roster.cohorts.values():
            for cohort in cohorts:
                if cohort.loops:
                    cohort.loops.retrace()
        return self._play_round()

    def _play_round(self) -> Round:
        self._advance_clock()
        for dynamic in self.dynamics:
            dynamic.before_round(self)
        layouts, review, edges = self.layouts(), None, self.wiring.edges
        if self.game.stages[-1].rewires:
            playing = np.flatnonzero(self.playing)
            review = Review(self.game, self.wiring, self.roster, playing, self._reviewing)
            layouts = layouts | {self.game.decisions[-1]: review.layout}
        plays = self._play_stages(self.game, layouts, review)
        played = Round(plays, self.match, self.round)
        played.group, played.edges = self.roster.group, edges
        for decision, play in plays.items():
            situation, outcome = play.situation, play.outcome
            for cohort, rows in layouts[decision].cohorts:
                cohort.learn(rows, take(situation, rows.span), take(outcome, rows.span))
        self._carry(next(iter(plays.values())))
        if self._asks_who_is_new():
            self._acquaintance.note(edges)
        if review:
            review.rewire(plays[self.game.decisions[-1]])
        self.turn += 1
        self._turns += self.playing
        for dynamic in self.dynamics:
            dynamic.after_round(self, played)
        return played

    def _play_stages(
        self, game: Game, layouts: dict[Decision, Layout], review: Review | None
    ) -> dict[Decision, Play]:
        plays: dict[Decision, Play] = {}
        before: dict[str, Reputations] = self._reputations
        after: dict[str, Reputations] = {}
        for (decision, layout), (reputed, fresh) in zip(
            layouts.items(), self._reputed, strict=True
        ):
            if review and layout is review.layout:
                terms = {"match": self.match, "round": self.round, "linked": review.linked}
                terms |= self._dealt(layout, mutual=False) if game.columns() else {}
            else:
                terms = self._terms(layout, plays)
            play = Play(
                game, decision, layout.ties, terms, self._design_fields(decision, layout, review)
            )
            play.witness(plays)
            play.add_terms(play.derived_terms())
            play.reputations = (after if fresh else before)[reputed.name].of
            self._choose(play, layout)
            plays[decision] = play
            after[decision.name] = before[decision.name]
            if game.has_partners and not play.stage.rewires:
                after[decision.name] = before[decision.name].after(
                    play.ties, play.own, play.largest
                )
        self._reputations: dict[str, Reputations] = after
        for decision, play in plays.items():
            play.witness(plays)
            other = plays[game.counterpart(decision)].own
            if play.stage.rewires:
                # The end that is not asked leaves the link as it is.
                play.other = np.append(other, 1.0)[play.ties.other_row]
            else:
                play.other = np.take(other, play.ties.other_row)
        return plays

    def _design_fields(
        self, decision: Decision, layout: Layout, review: Review | None
    ) -> dict[str, Any]:
        design, ties = self.design, layout.ties
        left = float(max(design.rounds[self.match - 1] - self.round, 0))
        chance = design.believed_continuation(self.match, self.round)
        fields = dict(_outlook(design.mixed, chance, left))
        if design.end_known:
            fields["rounds_left"] = left
        if review and layout is review.layout:
            return fields | {"new_partners": 1.0 - review.linked}
        if not self._asks_who_is_new():
            return fields | {"new_partners": 1.0 if design.mixed else float(self.round == 1)}
        unmet = self._acquaintance.unmet(
            ties, self.game.stage(decision).by != self.game.stages[0].by
        )
        if ties.row is not None and np.ndim(unmet):
            unmet = np.bincount(ties.row, unmet) / ties.links_per_row
        return fields | {"new_partners": unmet}

    def _asks_who_is_new(self) -> bool:
        """Keeping track of who has met is slow where links change, so it is done only if read."""
        if self.design.mixed and self.game.anonymous:
            return False
        return any(
            not hasattr(cohort, "reads") or "new_partners" in cohort.reads.situation
            for cohorts in self.roster.cohorts.values()
            for cohort in cohorts
        )

    def pass_rounds(self, rounds: int) -> None:
        """Count rounds of this match that all replicates have played by other means."""
        self.round, self.turn = self.round + rounds, self.turn + rounds
        self._turns += rounds

    def grow(self, design: Design) -> None:
        """Take on this design, which has one more player, as yet without a rule."""
        self._carried.rekey(lambda keys: keys + keys // self.size)
        self._acquaintance.grow(self.size)
        self.design, self.size = design, design.structure.size
        self.roster.grow(design.structure)

    def reseed(self, seed: int) -> None:
        """Draw all that is still to come from another seed."""
        streams = self.move_stream, self.rng, self.wiring.rng, self.roster.rng
        for number, stream in enumerate((*streams, self._dealing, self._reviewing)):
            stream.bit_generator.state = np.random.SFC64([seed, number]).state

    def layouts(self) -> dict[Decision, Layout]:
        edges, version, playing = self._laid_out_for
        if (
            edges is not self.wiring.edges
            or version != self.roster.version
            or playing is not self.playing
        ):
            self._laid_out_for = self.wiring.edges, self.roster.version, self.playing
            self._live = (
                slice(None)
                if self.playing.all()
                else self.playing[self.wiring.edges[:, 0] // self.size]
            )
            edges, weights = self.wiring.edges[self._live], self.wiring.weights
            weights = None if weights is None else weights[self._live]
            self._layouts = lay_out(
                self.game, self.roster, edges, weights, self.design.structure.directed
            )
        return self._layouts

    def _stream(self, *key: int) -> np.random.Generator:
        # Not `spawn`, which would change a sequence that the caller may use again.
        seed = np.random.SeedSequence(self._seed.entropy, spawn_key=(*self._seed.spawn_key, *key))
        return np.random.Generator(np.random.SFC64(seed))

    def _start_match(self) -> None:
        self._carried, self._acquaintance = Memory(), Acquaintance(self.wiring)
        blank = Reputations(self.game.reputation_rounds)
        self._reputations = {decision.name: blank for decision in self.game.decisions}

    def _advance_clock(self) -> None:
        structure, past_end = self.design.structure, self.finished
        new_match = self.round >= self._longest[self.match - 1] and not past_end
        self.match, self.round = (self.match + 1, 1) if new_match else (self.match, self.round + 1)
        if new_match:
            self._start_match()
            for cohorts in self.roster.cohorts.values():
                for cohort in cohorts:
                    self._open_match(cohort)
        if new_match or self.round > self._shortest[self.match - 1]:
            playing = past_end | (self.lengths[:, self.match - 1] >= self.round)
            self.playing = self.playing if (playing == self.playing).all() else playing
        if isinstance(structure, Timetable):
            self.wiring.follow(structure, self.match, self.round)
        elif self.game.has_partners and (structure.mixed or (new_match and self.design.rematch)):
            self.wiring.shuffle()

    def _open_match(self, cohort: Cohort) -> None:
        """To a rule that knows nothing of matches, single rounds with strangers are one match."""
        one_shot = self.design.one_shot
        if not one_shot.any() or getattr(cohort.rule, "spans_matches", False):
            cohort.new_match()
        elif not one_shot.all():
            cohort.forget(lambda keys: ~one_shot[keys // self.size % self.size])

    def _terms(self, layout: Layout, earlier: dict[Decision, Play]) -> dict[str, Any]:
        if earlier:
            first = take(next(iter(earlier.values())).terms, layout.opening_link)
            return {name: first[name] for name in first}
        scripted = {
            name: values[:, self._live].ravel()[layout.link]
            for name, values in self.wiring.terms.items()
        }
        dealt = self._dealt(
            layout, mutual=self.game.stages[0].by is None and self.game.has_partners
        )
        terms = {"match": self.match, "round": self.round} | dealt | scripted
        if self.game.opening():
            game, ties = self.game.under(Fields(terms)), layout.ties
            keys = ties.link_player * self.size + ties.partner % self.size
            unmet = partial(spread_state, LastMet(0, 0, 0))
            self._carried.point(keys, ties.link_player, lambda new: unmet(len(keys[new])))
            last = self._carried.state
            after = game.carry(last.own, last.other)
            terms |= {k: np.where(last.met, after[k], term) for k, term in game.opening().items()}
        return terms

    def _dealt(self, layout: Layout, mutual: bool) -> dict[str, Value]:
        """With `mutual`, both ends of a link see the same terms."""
        if not self.game.deals:
            return {}
        replicate, player = np.divmod(layout.ties.link_player, self.size)
        turn, stream = self._turns[replicate], partial(self._stream, 7)
        dealt = self.game.deal(
            Deal(replicate, self.replicates, turn, self._dealing, stream, player)
        )
        if not mutual:
            return dealt
        lead = np.minimum(layout.other_link, np.arange(len(turn)))
        shared = (name for name in dealt if name not in self.game.personal_terms)
        return dealt | {name: dealt[name][lead] for name in shared if np.ndim(dealt[name])}

    def _choose(self, play: Play, layout: Layout) -> None:
        draws = draw(self.move_stream, len(play.ties.player))
        noise = play.noise
        play.intended, play.own = np.empty((2, len(draws)))
        play.chances, situation = [], play.situation
        amend = None if self.amend is None else partial(self.amend, play)
        entries = 1 if play.decision.yes_or_no else play.decision.options
        for cohort, rows in layout.cohorts:
            if cohort.loops is None and len(rows.player) * entries >= self.worth_compiling:
                cohort.compile(insist=bool(self.compiled))
            span = rows.span
            flips = noise[span] if np.ndim(noise) else noise
            moves = Moves(draws[span], flips, play.intended[span], play.own[span])
            play.chances.append((span, cohort.move(rows, take(situation, span), moves, amend)))

    def _carry(self, play: Play) -> None:
        if self._carried.keys is not None:
            self._carried.state = spread_state(
                LastMet(1, play.link_own, play.other), len(play.other)
            )
