"""Players drawn from a fit. Each replicate takes one draw, and no mean is ever plugged in."""

import warnings
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Assignment, Floats, Indices, Seats, Varying
from ...agents.decisions import Decision, Fields
from ...runtime.errors import InputError, ResultWarning, unknown
from ..likelihood.arrays import distinct
from ..likelihood.preparing import PERSON
from ..model.correlations import Block
from ..model.formulas import Formula, GroupTerm, is_numeric, text_of
from ..model.marginal import spaced
from ..model.predictors import Predictor, level_keys
from .coverage import populations_in_use
from .participants import People, sample_among
from .prediction import thinned
from .unestimated import Unestimated, find_unestimated, refuse_unestimated

KINDS = ("new", "fitted")
KEPT_DRAWS = 1000
# Multiples of it, taken modulo 1, stay far apart.
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class _Group:
    term: GroupTerm
    sd: Floats
    # The fitted effects that players keep, and their column by population and level.
    effects: Floats
    columns: Mapping[tuple[Any, ...], int]
    # The factor's columns in which a replicate is a new level, as it is a new session.
    renewed: Collection[str]
    # If it covaries with others: the names of those up to itself, and its row of their Cholesky
    # factor, as draws × populations × terms.
    covarying: tuple[Sequence[str], Floats] | None = None


@dataclass(frozen=True)
class _Line:
    """A linear predictor's draws, without the log."""

    key: str
    formula: Formula
    prior: Any
    intercept: Floats | None
    slopes: Floats | None
    groups: Sequence[_Group]


class FitPlayers:
    """A `RuleSource`. Every seat has a *donor*, the participant whose covariates it takes.

    Fitted players also take the donor's rule and effects; new ones draw theirs from the population.
    """

    def __init__(
        self,
        people: People,
        kind: str,
        given: Mapping[str, Any] | None,
        participants: Sequence[tuple[Any, Any]] | None,
        seed: int,
        fit: Any = None,
    ) -> None:
        if kind not in KINDS:
            raise unknown("kind of players", kind, KINDS)
        model, sample = people.model, people.model.sample
        self.new, self.rules, self.by = kind == "new", model.rules, model.by
        # For a what-if's warnings. They do not travel to workers.
        self.fit, self.model = fit, model
        self.borrowed_from = fit and fit.borrowed_from
        # Fits that stand side by side take different numbers, and so independent draws. Chains
        # with one seed move together, which would hide the uncertainty of their difference.
        self.stream = 0
        self.label = f"The fit of {' and '.join(model.labels)}"
        if self.new and model.unpooled:
            raise InputError(
                "A fit without pooling has no population to draw new players from. Use "
                'players = "fitted", or fit with partial pooling.'
            )
        self.draws = spaced(people.shape[0], KEPT_DRAWS)
        people = thinned(people, self.draws)
        variables = people.variables
        # Equal for the same fit, however it is named or reached.
        self.identity = zlib.crc32(b"".join(variables[key].tobytes() for key in sorted(variables)))
        self.population = sample.population
        self.between = sample.frame.iloc[sample.first_rows].reset_index(drop=True)
        self.within = [name for name in model.covariates if sample.varies_within(name)]
        decision = model.replay.decision
        self.stimuli = {each.name: each for each in decision.stimuli if each.is_category}
        # Covariates that every simulation deals, and the setting that each number would follow.
        self.dealt = {*decision.situation, *self.stimuli, "round", "match"}
        settings = {column: name for name, column in model.replay.game.columns().items()}
        self.follows = {
            name: settings.get(name, name)
            for name in model.covariates
            if is_numeric(sample.frame[name])
        }
        parameters = {name for rule in self.rules for name in rule.parameters()}
        parameters -= {*model.covariates, self.by}
        given = dict(given or {})
        # The values to assume for parameters that the log says nothing of.
        self.stated = {name: given.pop(name) for name in sorted(parameters & given.keys())}
        self.given = {name: self._checked(name, value, model) for name, value in given.items()}
        self.listed = participants is not None
        self.donors = self._eligible(model) if participants is None else self._listed(participants)
        self._check_stated()
        self._warn_of_extrapolation(model)
        self._keep_rows(model)
        self.fingerprints = _fingerprints(model.replay, self.between)
        self._of_sessions = self._session_columns(model)
        self.lines = {line.key: self._line(line, variables, model.blocks) for line in model.linear}
        self.shares = {
            key: (variables[shares.name], [shift.key for shift in shares.shifts])
            for key, shares in model.shares.items()
        }
        self.components = [(component.rule, component.options) for component in model.components]
        self.keys = [model.keys(number) for number in range(len(self.rules))]
        self.options = {key: shares.options for key, shares in model.shares.items()}
        if not self.new:
            rng = np.random.default_rng(seed)
            self.followed = sample_among(people.membership, rng).astype(np.int16)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"fit": None, "model": None}

    def serves(self, decision: Decision) -> bool:
        return decision.name == self.rules[0].decision.name

    @cached_property
    def unestimated(self) -> list[Unestimated]:
        return find_unestimated(self) if self.fit else []

    def check_design(self, design: Any) -> None:
        """Refuse a design in which a parameter matters that is neither estimated nor stated."""
        refuse_unestimated(self, self, design)

    def assign(self, decision: Decision, seats: Seats) -> list[Assignment]:
        if not len(seats):
            return []
        drawn = _DrawnPlayers(self, seats)
        followed, owners = drawn.components(), np.array([rule for rule, _ in self.components])
        assignments = []
        for number, rule in enumerate(self.rules):
            if not len(chosen := np.flatnonzero(owners[followed] == number)):
                continue
            values: dict[str, Any] = {}
            for name, key in self.keys[number].items():
                if key in self.shares:
                    option = np.array([options.get(key, 0) for _, options in self.components])
                    values[name] = np.array(self.options[key], float)[option[followed[chosen]]]
                else:
                    values[name] = drawn.parameter(self.lines[key], chosen)
            values |= {name: self.stated[name] for name in self.stated if name in rule.parameters()}
            notes = drawn.notes(chosen)
            assignments.append(Assignment(rule.serving(decision), chosen, values, notes))
        return assignments

    def borrowed(self, name: str, donors: Indices, situation: Fields) -> Any:
        """A covariate as the donors had it in this round, or as far into their rows."""
        match, turn, _ = np.broadcast_arrays(situation["match"], situation["round"], donors)
        row = self._rounds.get_indexer(pd.MultiIndex.from_arrays([donors, match, turn]))
        cycled = self._starts[donors] + (turn.astype(int) - 1) % self._counts[donors]
        return self._rows[name].to_numpy()[np.where(row < 0, cycled, row)]

    @property
    def free_covariates(self) -> set[str]:
        """What the formulas read, and `given` does not hold."""
        read = {name for line in self.lines.values() for name in line.formula.variables}
        return read - self.given.keys()

    def _session_columns(self, model: Any) -> set[str]:
        """`session`, and what whole sessions have in common, such as a laboratory."""
        if not self.new or self.between["session"].is_unique:
            return {"session"}
        settings = model.replay.game.setting_fields()
        followed = {name for name, column in self.follows.items() if column in settings}
        others = {*model.covariates} - {*PERSON, *self.within, *self.dealt, *followed, self.by}
        constant = self.between.groupby("session")[sorted(others)].nunique().max() == 1
        return {"session", *constant.index[constant]}

    def _keep_rows(self, model: Any) -> None:
        log, person = model.replay.log, model.sample.person
        supplied = {*self.given, *self.stimuli, "round", "match"}
        if needed := [name for name in self.within if name not in supplied]:
            when = [person, log["match"].to_numpy(), log["round"].to_numpy()]
            first = distinct(*when)[0]
            self._rows = model.sample.frame.iloc[first][needed]
            self._rounds = pd.MultiIndex.from_arrays([column[first] for column in when])
            self._counts = np.bincount(person[first])
            self._starts = np.cumsum(self._counts) - self._counts

    def _checked(self, name: str, value: Any, model: Any) -> Any:
        valid = {*model.covariates, *filter(None, [self.by])} - {"participant"}
        if name not in valid:
            raise unknown("covariate", name, valid, "in `given`")
        column = model.sample.frame[name]
        levels = {text_of(value): value for value in column.drop_duplicates().tolist()}
        if text_of(value) in levels:
            return levels[text_of(value)]
        common = (line.formula.common for line in model.linear)
        measured = [terms for terms in common if name in terms.variables]
        if name == self.by or not is_numeric(column) or not measured or name in measured[0].coded:
            raise unknown("value", value, levels, f"of {name} in `given`")
        if not isinstance(value, int | float) or not np.isfinite(value):
            raise InputError(f"{name} in `given` is {value!r}. Give a number.")
        return value

    def _check_stated(self) -> None:
        for name, value in self.stated.items():
            rule = next((each.rule for each in self.unestimated if [*each.step] == [name]), None)
            if rule is None:
                raise InputError(
                    f"`given` states {name}, for which the fit has a value already. Leave it out, "
                    f"or fit again with {name} held."
                )
            self.stated[name] = rule.parameters()[name].parse(value, rule.name)
            if not isinstance(self.stated[name], float):
                raise InputError(f"{name} in `given` is {value!r}. Give a number.")

    def _warn_of_extrapolation(self, model: Any) -> None:
        for name, value in self.given.items():
            if name not in self.follows or name == self.by:
                continue
            for population, rows in populations_in_use(self):
                column = model.sample.frame[name][rows]
                if not column.min() <= value <= column.max():
                    warnings.warn(
                        f"{name} is given as {value:g}, and the log covered {column.min():g} to "
                        f"{column.max():g}{population}. The players extrapolate its effect.",
                        ResultWarning,
                        stacklevel=4,
                    )
                    break

    def _eligible(self, model: Any) -> Indices:
        """The scored participants, in the given population; if fitted, with the given traits."""
        eligible = np.bincount(model.sample.person, model.scored) > 0
        for name, value in self.given.items():
            if name == self.by or not (self.new or name in self.within):
                eligible &= (self.between[name] == value).to_numpy()
        if not eligible.any():
            raise InputError(
                f'No participant has {self.given}. Change `given`, or use players = "new".'
            )
        return np.flatnonzero(eligible)

    def _listed(self, participants: Sequence[tuple[Any, Any]]) -> Indices:
        wanted = [(str(session), str(participant)) for session, participant in participants]
        donors = pd.MultiIndex.from_frame(self.between[PERSON]).get_indexer(wanted)
        if absent := [level for level, at in zip(wanted, donors, strict=True) if at < 0]:
            session, participant = absent[0]
            raise InputError(f"The fit has no participant {participant} in session {session}.")
        return donors

    def _line(self, predictor: Predictor, variables: Any, blocks: Sequence[Block]) -> _Line:
        groups = []
        for group in predictor.groups:
            # New people have effects of their own, and their replicate is a new session.
            renewed = self._of_sessions.intersection(group.term.factor) - {*self.given}
            fresh = self.new and (group.term.personal or "session" in renewed)
            levels = [] if fresh else zip(group.population.tolist(), group.keys, strict=True)
            columns = {level: column for column, level in enumerate(levels)}
            effects = variables[group.effect][:, : len(columns)].astype(np.float32)
            covarying = None
            for block in (block for block in blocks if group in block.groups):
                row = block.groups.index(group)
                names = [f"{each.key} {each.term.name}" for each in block.groups[: row + 1]]
                covarying = names, variables[block.cholesky][..., row, :]
            sd = variables[group.sd]
            groups.append(_Group(group.term, sd, effects, columns, renewed, covarying))
        intercept, slopes = map(variables.get, (predictor.intercept, predictor.slopes))
        return _Line(predictor.key, predictor.formula, predictor.prior, intercept, slopes, groups)


def _fingerprints(replay: Any, people: pd.DataFrame) -> Any:
    """A number for each person from all their moves, since ids recur from study to study."""
    if len(decisions := replay.game.decisions) == 1:
        return None
    rows = pd.concat([replay.rows_of(decision) for decision in decisions], ignore_index=True)
    moves = rows[PERSON].astype(str).join(rows[["match", "round", "action"]].astype(float))
    hashes = pd.util.hash_pandas_object(moves, index=False)
    sums = hashes.groupby([moves[key] for key in PERSON]).sum()
    return sums[pd.MultiIndex.from_frame(people[PERSON].astype(str))].to_numpy()


class _DrawnPlayers:
    """The players of some seats."""

    def __init__(self, source: FitPlayers, seats: Seats) -> None:
        self.source, self.rng, self.size = source, seats.rng, len(seats)
        self.game = seats.game
        self.replicate, self.draw_keys = seats.replicate, np.asarray(seats.draw_keys)
        self.sessions = self.draw_keys if seats.sessions is None else seats.sessions
        places = (self.draw_keys + source.stream * GOLDEN) % 1
        self.draw = (places * len(source.draws)).astype(np.intp)[seats.replicate]
        self.donor = self._as_seated(self._donors(), seats.people)
        self.population = source.population[self.donor]
        self._salt = int(self.rng.integers(2**63))
        self._normals: dict[str, Floats] = {}

    def components(self) -> Indices:
        source = self.source
        if not source.new:
            return source.followed[self.draw, self.donor].astype(np.intp)
        weights = np.ones((self.size, len(source.components)))
        everyone = np.arange(self.size)
        for key, (base, shifts) in source.shares.items():
            odds = base[self.draw, self.population]
            for option, shift in enumerate(shifts, 1):
                odds[:, option] *= np.exp(self._linear(source.lines[shift], everyone, None))
            odds /= odds.sum(axis=1, keepdims=True)
            for number, (_, options) in enumerate(source.components):
                weights[:, number] *= odds[:, options[key]] if key in options else 1
        return sample_among(weights[..., None], self.rng)[:, 0]

    def parameter(self, line: _Line, seats: Indices) -> Floats | Varying:
        source = self.source
        # A game without numbers of its own takes its settings from each link's terms.
        settings = [
            name for name, key in source.follows.items() if key in self.game or not [*self.game]
        ]
        changing = {*source.within, *source.dealt, *settings}
        if (changing - source.given.keys()).isdisjoint(line.formula.variables):
            return line.prior.value(self._linear(line, seats, None))
        return Varying(partial(self._by_row, line, seats))

    def notes(self, seats: Indices) -> dict[str, Any]:
        source = self.source
        donors = source.between.iloc[self.donor[seats]]
        notes = {"draw": source.draws[self.draw[seats]]}
        if not source.new:
            notes |= {f"fitted_{name}": donors[name].to_numpy() for name in PERSON}
        for name in donors.columns.difference([*PERSON, *source.within], sort=False):
            notes[name] = self._covariate(name, seats, None)
        return notes

    def _by_row(self, line: _Line, seats: Indices, members: Indices, situation: Fields) -> Floats:
        return line.prior.value(self._linear(line, seats[members], situation))

    def _donors(self) -> Indices:
        donors = self.source.donors
        place = np.arange(self.size) - np.searchsorted(self.replicate, self.replicate)
        if self.source.listed:
            if place.max() >= len(donors):
                raise InputError(
                    f"There are {place.max() + 1} seats for {len(donors)} listed participants. "
                    "List one for each seat."
                )
            return donors[place]
        if self.source.new:
            return self.rng.choice(donors, self.size)
        # Nobody sits twice in a replicate until everybody has sat once.
        lap, place = np.divmod(place, len(donors))
        laps = distinct(self.replicate, lap)[1]
        return self.rng.permuted(np.tile(donors, (int(laps.max()) + 1, 1)), axis=1)[laps, place]

    def _as_seated(self, donors: Indices, seated: dict[str, Any]) -> Indices:
        """Whoever sits here for another decision sits here for this one, if this fit has them."""
        source = self.source
        if source.fingerprints is None:
            return donors
        earlier = seated.setdefault("fingerprints", source.fingerprints[donors])
        if source.listed:
            return donors
        found = pd.Index(source.fingerprints[source.donors]).get_indexer(earlier)
        return np.where(found < 0, donors, source.donors[found])

    def _covariate(self, name: str, seats: Indices, situation: Fields | None) -> Any:
        source, donors = self.source, self.donor[seats]
        if name in source.given:
            return np.full(len(seats), source.given[name])
        if situation is not None and name in source.stimuli:
            labels = source.stimuli[name].values(situation, len(seats))
            return np.where(pd.isna(labels), "none", labels).astype(str)
        known = self.game if situation is None else situation
        for field in (source.follows.get(name), name):
            stated = name in source.follows or field not in self.game
            if field is not None and field in known and stated and name not in PERSON:
                return np.broadcast_to(known[field], len(seats))
        if situation is not None and name in source.within:
            return source.borrowed(name, donors, situation)
        return source.between[name].to_numpy()[donors]

    def _linear(self, line: _Line, seats: Indices, situation: Fields | None) -> Floats:
        draw, population = self.draw[seats], self.population[seats]
        linear = (
            np.zeros(len(seats)) if line.intercept is None else line.intercept[draw, population]
        )
        columns = {name: self._covariate(name, seats, situation) for name in line.formula.variables}
        frame = pd.DataFrame(columns, index=range(len(seats)))
        try:
            if line.slopes is not None:
                design = line.formula.common.matrix(frame)
                linear = linear + (line.slopes[draw, population] * design).sum(axis=1)
            for group in line.groups:
                effect = self._effect(line, group, seats, frame)
                linear = linear + group.term.loading(frame) * effect
        except ValueError as error:
            raise InputError(
                f"The formula of {line.key} cannot be carried into this game ({error}). Hold its "
                "covariate with `given`, or fit it as a group term, as in (1 | choice_set)."
            ) from None
        return linear

    def _effect(self, line: _Line, group: _Group, seats: Indices, frame: pd.DataFrame) -> Floats:
        term, draw, population = group.term, self.draw[seats], self.population[seats]
        column = np.full(len(seats), -1)
        # Listed people stay in the laboratory, say, that they were in.
        renewed = {*group.renewed} & {"session"} if self.source.listed else group.renewed
        if group.columns and not (self.source.new and renewed):
            first, kind = distinct(population, *(frame[name].to_numpy() for name in term.factor))
            keys = level_keys(frame.iloc[first], term.factor)
            levels = zip(population[first].tolist(), keys, strict=True)
            column = np.array([group.columns.get(level, -1) for level in levels])[kind]
        effect = np.zeros(len(seats))
        seen = column >= 0
        effect[seen] = group.effects[draw[seen], column[seen]]
        if seen.all():
            return effect
        rest = [name for name in term.factor if name not in {*PERSON, *renewed}]
        unseen = np.flatnonzero(~seen)
        columns = (frame[name].to_numpy()[unseen] for name in rest)
        first, kind = distinct(population[unseen], *columns)
        for number, row in enumerate(unseen[first]):
            at = unseen[kind == number]
            level = [population[row], *(text_of(frame[name].iloc[row]) for name in rest)]
            names, weights = group.covarying or ([f"{line.key} {term.name}"], None)
            for place, name in enumerate(names):
                key = " ".join(map(str, [name, *level]))
                normals = self._normal(key, term.personal, bool(renewed))
                weight = 1 if weights is None else weights[draw[at], population[at], place]
                effect[at] += weight * group.sd[draw[at], population[at]] * normals[seats[at]]
        return effect

    def _normal(self, name: str, personal: bool, of_session: bool) -> Floats:
        """A standard normal per seat for an unseen level: its own, its session's or its world's.

        A session's effect is part of one experiment's chance. That of another unseen level, such
        as a choice set, would be the same in every experiment, and so is uncertain as a parameter.
        """
        if name not in self._normals:
            source = self.source
            code = zlib.crc32(name.encode(), source.stream)
            if personal:
                values = np.random.default_rng([self._salt, code]).normal(size=self.size)
            else:
                seeds = self.sessions if of_session else self.draw_keys
                # Listed and fitted people sit in their own sessions, side by side.
                apart = of_session and (source.listed or not source.new)
                session = pd.factorize(source.between["session"])[0][self.donor] * apart
                streams = (np.random.default_rng([int(seed * 2**53), code]) for seed in seeds)
                normals = np.array([stream.normal(size=session.max() + 1) for stream in streams])
                values = normals[self.replicate, session]
            self._normals[name] = values
        return self._normals[name]
