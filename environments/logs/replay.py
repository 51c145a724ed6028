"""Replaying a log through a game: what each decision's maker saw and got."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.decisions import (
    CHOICE_SET,
    CONTRIBUTE,
    DECISIONS,
    SEND,
    Decision,
    Fields,
    find_decision,
)
from ...agents.rule import Rule
from ...runtime.errors import InputError, unknown
from ..games import Game, Trust
from ..games.play import gather
from .amounts import check_ends, check_limit, check_transfers, nearest_options
from .experiment import (
    END_FIELDS,
    PAYOFF_FIELDS,
    STATE_THE_END,
    Experiment,
    Played,
    shown_game,
    stated_game,
)
from .log import tidy_log
from .logged import LoggedPlay, LoggedRound, Recorded
from .meetings import Meetings
from .partners import WHEN, with_partners
from .reputations import logged_reputations
from .sanctions import with_zeros
from .stakes import solved_stakes
from .ties import LogTies

_SOURCES = {
    "others": "a `partner`, `group` or `others` column, and the partners' rows",
    "coplayers": "a `partner` or `group` column, or the game's n",
    "foregone": "--game with its payoffs, and what the others did",
    "payoff": "--game with its payoffs and what the others did, or a `payoff` column",
    "round_payoff": "--game with its payoffs and what the others did, or a `payoff` column",
    "best_payoff": "partners who make the same decision, with their rows and --game",
    "best_action": "partners who make the same decision, with their rows and --game",
    "received": "the `punish` rows with their `partner`, or a column `received` of points",
    "rewarded": "the `reward` rows with their `partner`, or a column `rewarded` of points",
    "lost": "the game's punishment, and the `punish` rows or a column `lost` of tokens",
    "gained": "the game's reward, and the `reward` rows or a column `gained` of tokens",
    "my_contribute": "the `contribute` rows, and a `group` or `partner` column",
    "their_contribute": "the `contribute` rows, and a `group` or `partner` column",
    "deviation": "the `contribute` rows, and a `group` or `partner` column",
    "reputation": "the partners' own rows, or a `reputation` column from 0 to 1",
    "linked": "a column `linked`: 1 if the two were linked before the decision, else 0",
    "lowest_offer": "a `partner` or `group` column, and the partners' offers",
}
_CHANCE = (
    "the chance of another round. Give it with --game, as in "
    "dilemma:R=3,S=0,T=5,P=1,continuation=0.75, or continuation=@COLUMN"
)
_SETTINGS = {"continuation": _CHANCE, "delta": _CHANCE} | dict.fromkeys(END_FIELDS, STATE_THE_END)


class Replay:
    """One decision of a log, row by row, with the fields that a rule reads. NaN is unknown.

    `log` holds that decision's rows, sorted by session, participant, match, round and partner.
    Its amounts are as recorded; those of the fields are per cent of the pie.

    Given an `Experiment` as its game, it infers nothing. Otherwise it reads from the log what the
    game leaves out. What the log does not show either is as in `like`, or else unknown.
    """

    def __init__(
        self,
        log: pd.DataFrame,
        decision: Decision | str,
        game: Played = None,
        like: Experiment | None = None,
    ) -> None:
        log = with_partners(tidy_log(log))
        played = game if isinstance(game, Experiment) else stated_game(game)
        named, unshown = shown_game(log, decision, played, like)
        self.decision = find_decision(str(decision), named.decisions)
        if (column := named.columns().get("continuation", "")) in log:
            log = log.assign(**{column: log[column].fillna(0.0)})
        # What a reader may want to know of how the log was taken.
        self.notes: list[str] = []
        self._links = LogTies(_sorted(with_zeros(log, named), named, self.decision), named)
        self._moves: dict[tuple[Decision, str], Floats] = {}
        self.game: Game = self._links.game
        self.log = self._links.rows[self.decision]
        self._meetings = {
            each: Meetings(self._links, each, self._continuation(each)) for each in self._links.rows
        }
        self.meetings = self._meetings[self.decision]
        self.intended = self._amounts(self.decision, "intended")
        self.action = self._amounts(self.decision, "action")
        if isinstance(played, Experiment):
            self.experiment = replace(played, game=self.game)
        else:
            self.experiment = self._resolved(played, unshown, like)
        self.game = self.experiment.game.with_values(anonymous=self.experiment.anonymous)
        plays = self._plays(self.experiment)
        self._contradictions = {decision: play.contradictions for decision, play in plays.items()}
        # The plays hold it weakly.
        self._round = LoggedRound(plays, self._links.lacking_rows())
        self.play = plays[self.decision]
        self.situation, self.outcome = self.play.situation, self.play.outcome
        # Each row's chance that the game flips the intended move.
        self.noise = np.broadcast_to(self.play.noise, len(self.log))

    def _resolved(
        self, stated: Game | None, unshown: tuple[str, ...], like: Experiment | None
    ) -> Experiment:
        game, meetings = self.game, self.meetings
        changing = meetings.mixed.any() or (meetings.rematched and not meetings.change_now_and_then)
        anonymous = changing and not (game.recognises_partners or game.stages[-1].rewires)
        flipped = pd.Series(np.abs(self.intended - self.action)).dropna() > 0
        noisy = self.decision.yes_or_no and "noise" not in game.given
        flips = float(flipped.mean()) if len(flipped) else like.flips if like else 0.0
        found = Experiment(
            stated, game, unshown, meetings.equally_long, bool(anonymous), flips * noisy
        )
        read = self._recorded_stakes(found)
        if like and like.game.name == game.name and not (unshown and self._records_payoffs):
            known = {name: like.read[name] for name in unshown if name in like.read}
            read = {name: value for name, value in known.items() if isinstance(value, float)}
        if not read:
            return found
        rest = tuple(name for name in unshown if name not in read)
        return replace(found, game=game.changed(**read), unknown=rest)

    @property
    def _records_payoffs(self) -> bool:
        return "payoff" in self.log and bool(self.log["payoff"].notna().any())

    def _recorded_stakes(self, experiment: Experiment) -> dict[str, float]:
        """The unknown settings that the recorded payoffs reveal."""
        game = experiment.game
        names = [name for name in experiment.unknown if name in game.payoff_fields()]
        if not (names and self._records_payoffs):
            return {}

        def computed(values: Mapping[str, float]) -> Floats:
            trial = replace(experiment, game=game.with_values(**values), unknown=())
            return np.concatenate([play.computed_payoffs() for play in self._plays(trial).values()])

        recorded = np.concatenate([self._amounts(each, "payoff") for each in self._links.rows])
        coplayers = np.concatenate(list(self._links.coplayers.values()))
        summed = [recorded / coplayers] if not game.own_games and (coplayers > 1).any() else []
        return solved_stakes(names, computed, [recorded, *summed]) or {}

    def _continuation(self, decision: Decision) -> Any:
        if column := self.game.columns().get("continuation"):
            return self._amounts(decision, column)
        return self.game.given.get("continuation", np.nan)

    @property
    def contradictions(self) -> Indices:
        """The rows whose recorded payoff is neither the game's mean over links nor its sum."""
        return self._contradictions[self.decision]

    @property
    def partners(self) -> Any:
        """For each link of `play.ties`, the partner's id, or None if the log does not name them."""
        return self._links.partner_ids(self.decision)

    def rows_of(self, decision: Decision) -> pd.DataFrame:
        """The log's rows for any of the game's decisions, with the partners written out."""
        return self._links.rows.get(decision, self.log[:0])

    @cached_property
    def choice_set(self) -> Any:
        """Each row's choice set, named by its amounts in per cent."""
        return CHOICE_SET.values(self.situation, len(self.log)).astype(object)

    def covariates(self, names: Collection[str]) -> dict[str, Any]:
        """Those of the names that the game supplies, as rules and simulations have them.

        Its amounts are in per cent. A setting serves where the log has no column of that name.
        """
        rows, situation = len(self.log), self.situation
        fields = [*self.game.amounts, *(self.game.setting_fields().keys() - set(self.log))]
        found = {
            field: situation[field] + np.zeros(rows)
            for field in fields
            if field in names and field in situation
        }
        found |= {
            stimulus.name: stimulus.values(situation, rows)
            for stimulus in self.decision.stimuli
            if stimulus.name in names
        }
        return {name: value for name, value in found.items() if pd.notna(value).any()}

    def require(self, rule: Rule) -> None:
        """Refuse a rule that needs what this log and game cannot give."""
        reads = rule.reads()
        if reads.all & PAYOFF_FIELDS:
            for decision, rows in self._contradictions.items():
                if len(rows):
                    row = self._links.rows[decision].iloc[rows[0]]
                    raise InputError(
                        f"{rule.label} learns from payoffs, but {len(rows)} recorded ones "
                        f"contradict {self.game.label}, such as {row.payoff:g} for participant "
                        f"{row.participant} in round {row['round']}. Correct --game, or drop the "
                        "`payoff` column."
                    )
        if self.experiment.flips and "noise" in reads.situation:
            raise InputError(
                f"{rule.label} reads the noise that people were told of. Give it with --game, as "
                f"in {self.game.name}:noise={self.experiment.flips:.2g}."
            )
        fields = dict.fromkeys(reads.situation, self.situation)
        fields |= dict.fromkeys(reads.learn_outcome, self.outcome)
        for name, source in sorted(fields.items()):
            if name in _SETTINGS and (name not in source or np.isnan(source[name]).all()):
                raise InputError(f"{rule.label} needs {_SETTINGS[name]}.")
            if name not in source and name not in (*self.decision.situation, *reads.learn_outcome):
                where = f"of {self.game.name}, in {rule.name}"
                raise unknown("situation field", name, source, where)
            if name not in source:
                raise InputError(
                    f"{rule.label} needs '{name}', which {self.game.name} does not give for "
                    f"'{self.decision}'. Choose another rule or game."
                )
            if np.isnan(source[name]).all():
                self._explain_missing_moves(rule, name)
                self.experiment.require([name], rule.label)
                cure = _SOURCES.get(name, f"a column `{name}`")
                if name not in _SOURCES and name not in self.log:
                    cure += f" ({unknown('column', name, self.log.columns)})"
                raise InputError(f"{rule.label} needs '{name}', which this log lacks. Give {cure}.")
        rule.check_game(self.situation)

    def _explain_missing_moves(self, rule: Rule, name: str) -> None:
        """Where the log has the columns that a field needs, and they are empty."""
        if np.isnan(self.action).all():
            raise InputError(
                f"Every '{self.decision}' in the log is a missed trial. Check the `action` column, "
                "and --missing."
            )
        if name == "others" and pd.notna(self.partners).any():
            raise InputError(
                f"{rule.label} needs the partners' moves. The log names the partners, but has no "
                "move of theirs in those rounds. Add their rows, or an `others` column."
            )

    def matches(self, rule: Rule) -> Indices:
        """Each row's match. To a rule that knows nothing of them, one-shot games are one match."""
        numbers = self.log["match"].to_numpy()
        if rule.spans_matches:
            return numbers
        return np.where(self.one_shot, 0, numbers)

    @cached_property
    def one_shot(self) -> Any:
        """The rows whose matches are the rounds of one sitting among strangers."""
        return self.meetings.one_shot & self.game.anonymous

    def sequences(self, rule: Rule) -> Indices:
        """For each row, the number of the state that it reads. A state's rows are in time order."""
        keys: list[Any] = [self.log.session, self.log.participant]
        keys += [] if rule.recalls_partners else [self.matches(rule)]
        several = self.play.ties.rows_per_player.max() > 1
        if self.game.anonymous and several:
            keys.append(self.meetings.places)
        has_state = type(rule).start is not Rule.start
        if has_state and self.game.memory_in(self.decision) == "per-partner":
            stated = "memory" in self.game.given or self.game.stages[-1].rewires
            if not (stated or several) and self.meetings.change_now_and_then:
                raise InputError(
                    "Partners change now and then within a match, so say whether people knew one "
                    "whom they met again: add memory=per-partner to the game if they did, and "
                    f"memory=shared if not, as in --game {self.game.name}:memory=shared."
                )
            partner = pd.Series(self._links.partner_codes(self.decision))
            nameless = (partner < 0) & (partner.groupby(keys).transform("max") >= 0)
            if row := next(self.log[nameless & ~np.isnan(self.action)].itertuples(), None):
                raise InputError(
                    f"Participant {row.participant} has no partner in round {row.round}, so it is "
                    "not known which memory applies. Fill it in, or give --game memory=shared."
                )
            keys.append(partner)
        keys += [np.round(self.situation[name], 9) for name in rule.contexts]
        return self.log.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()

    def _amounts(self, decision: Decision, name: str) -> Floats:
        rows = self._links.rows[decision]
        if (decision, name) in self._moves:
            return self._moves[decision, name]
        if name not in rows:
            return np.full(len(rows), np.nan)
        try:
            values = rows[name].to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError(f"The column `{name}` must hold numbers. Correct the log.") from None
        if name in self.game.amounts or name == "payoff":
            values = np.round(values * self.game.scale(rows), 9)
        if name in ("action", "intended"):
            values = nearest_options(values, rows, name, decision, self.notes)
            self._moves[decision, name] = values
        elif name in self.game.amounts and (outside := (values < 0) | (values > 100)).any():
            row, share = rows[outside].iloc[0], values[outside][0]
            raise InputError(
                f"`{name}` is {row[name]:.10g} for participant {row.participant} in round "
                f"{row['round']}, which is {share:g}% of the pie. Give the responder's amounts, "
                "and the pie in a `pie` column."
            )
        return values

    def _plays(self, experiment: Experiment) -> dict[Decision, LoggedPlay]:
        plays = {decision: self._play(decision, experiment) for decision in self._links.rows}
        for play in plays.values():
            self._show(play, plays)
        return plays

    def _play(self, decision: Decision, experiment: Experiment) -> LoggedPlay:
        game, links = experiment.game.with_values(anonymous=experiment.anonymous), self._links
        rows, ties = links.rows[decision], links.ties[decision]
        at = slice(None) if ties.row is None else ties.row
        for column in game.columns().values():
            if column not in rows:
                raise unknown("column", column, rows.columns, f"in {game.label}")
        names = {*game.term_names(decision), *game.columns().values(), "match", "round"}
        terms: dict[str, Any] = {name: self._amounts(decision, name)[at] for name in names}
        own = self._amounts(decision, "action")
        counterpart = game.counterpart(decision)
        answers = self._amounts(counterpart, "action") if counterpart in links.rows else own[:0]
        other = gather(answers, ties.other_row)
        if game.stage(decision).rewires:
            if not np.isin(terms["linked"][~np.isnan(terms["linked"])], (0, 1)).all():
                raise InputError("The column `linked` must hold 1 or 0. Correct the log.")
            # The end that is not asked leaves the link as it is.
            other = np.where((ties.other_row < 0) & (terms["linked"] == 1), 1.0, other)
        elif "others" in rows and (
            counterpart.yes_or_no or decision.name in (CONTRIBUTE.name, SEND.name)
        ):
            # A row's share stands in for all of its links, or for none.
            share = self._amounts(decision, "others")
            found = np.bincount(np.arange(len(own))[at], other, len(own)) / ties.links_per_row
            # Shares are often rounded to two places.
            recorded = ~np.isnan(share) & ~(np.abs(found - share) < 0.0051)
            other = np.where(recorded[at], share[at], other)
        first = game.decisions[0]
        opening = next((row for sight, row in ties.sights.items() if sight.decision == first), None)
        if opening is not None and first in links.rows:
            # A later stage shares the first one's terms, so its rows may leave them out.
            for name in game.term_names(first):
                shared = gather(self._amounts(first, name), opening)
                terms[name] = _filled(terms.get(name, np.nan), shared)
        bound = game.under(Fields(terms))
        if bound.opening() and not (game.stage(decision).rewires or experiment.unknown):
            for name, values in self._carried(bound, decision, own[at], other).items():
                # With several links, a row's recorded term is only their mean.
                logged = terms.get(name, np.nan) if ties.row is None else np.nan
                terms[name] = _filled(logged, values)
        design = self._meetings[decision].fields(experiment.end_known, experiment.anonymous)
        payoff, coplayers = self._amounts(decision, "payoff"), links.coplayers[decision]
        known = Recorded(own, other, coplayers, payoff, design, experiment.unknown_fields)
        play = LoggedPlay(game, decision, ties, terms, known)
        if decision.name == CONTRIBUTE.name:
            totals = rows.columns.intersection(CONTRIBUTE.outcome)
            play.recorded = {name: self._amounts(decision, name) for name in totals}
        return play

    def _show(self, play: LoggedPlay, plays: dict[Decision, LoggedPlay]) -> None:
        """Give a play the other stages' moves: from their rows, or else from its own columns."""
        decision, ties = play.decision, play.ties
        at = slice(None) if ties.row is None else ties.row
        for sight, rows in ties.sights.items():
            moves = plays[sight.decision].own if sight.decision in plays else np.empty(0)
            recorded = self._amounts(decision, sight.name)[at]
            play.know(sight.name, _filled(gather(moves, rows), recorded))
        for name, derived in play.derived_terms().items():
            play.add_terms({name: _filled(self._amounts(decision, name)[at], derived)})
        if isinstance(play.game, Trust):
            check_transfers(play, self._links.rows[decision])
        if decision.limit:
            for name in ("action", "intended"):
                moves, rows = self._amounts(decision, name), self._links.rows[decision]
                check_limit(moves, rows, name, decision, play.largest)
                if decision.ends_only:
                    check_ends(moves, rows, name, play.largest, play.situation[decision.ends_only])

        def reputations(partners: Indices) -> Floats:
            recorded = self._amounts(decision, "reputation")[at]
            if ((recorded < 0) | (recorded > 1)).any():
                raise InputError(
                    "A `reputation` is a share from 0 to 1. Rescale that column, or rename it."
                )
            reputed, fresh = self.game.reputed(decision)
            if reputed not in plays:
                return recorded
            keys, moved = [*WHEN, "participant"], plays[reputed]
            moves = self._links.rows[reputed][keys].assign(share=moved.own / moved.largest)
            met = self._links.rows[decision][keys].iloc[at]
            met = met.assign(participant=self._links.partner_ids(decision))
            found = logged_reputations(moves, met, self.game.reputation_rounds, fresh)
            return _filled(recorded, found)

        play.reputations = reputations

    def _carried(
        self, game: Game, decision: Decision, own: Floats, other: Floats
    ) -> dict[str, Any]:
        previous = self._links.previous_link(decision)
        rows, ties = self._links.rows[decision], self._links.ties[decision]
        # After a round that the log lacks, nothing says how the link stood.
        present = rows.groupby(["session", "participant", "match"])["round"].rank(method="dense")
        holes = np.repeat((rows["round"] - present).to_numpy(), ties.links_per_row)
        doubt = np.where(holes > np.where(previous < 0, 0, holes[previous]), np.nan, 0)
        after = game.carry(own, np.where(other % 1 == 0, other, np.nan))
        return {
            name: np.where(previous < 0, opening, after[name][previous]) + doubt
            for name, opening in game.opening().items()
        }


def _filled(values: Any, fallback: Any) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _sorted(log: pd.DataFrame, game: Game, wanted: Decision) -> dict[Decision, pd.DataFrame]:
    """The log's rows for each of the game's decisions that it has."""
    order = [
        name for name in ("session", "participant", "match", "round", "partner") if name in log
    ]
    log = log.sort_values(order, kind="stable")
    names = log["decision"] if "decision" in log else pd.Series(wanted.name, log.index)
    known = [decision.name for decision in game.decisions]
    for name in set(names.unique()) - {*known, *DECISIONS}:
        if get_close_matches(name.lower(), known, cutoff=0.75):
            raise unknown("decision", name, known, "in the log")
    if not (names == wanted.name).any():
        raise InputError(
            f"The log has no '{wanted}' decisions, only {', '.join(sorted(set(names)))}. "
            "Choose a rule for one of those."
        )
    rows = {each: log[names == each.name].reset_index(drop=True) for each in game.decisions}
    return {decision: table for decision, table in rows.items() if len(table)}
