"""Who takes the seats of a logged experiment: a fit's own people, or new ones like them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...agents.decisions import find_decision
from ...agents.rule import Rule
from ...agents.rules.lab_people import LabPeople
from ...agents.rules.registry import RuleSpec, make_rule
from ...environments.games import Game
from ...environments.logs.columns import COLUMNS
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON
from ..model.formulas import is_numeric, text_of
from ..posterior.players import FitPlayers
from .design import MissingDesign, Restaging, Seating
from .networks import ChosenNetworks
from .pairing import STAND_IN

type Role = Fit | RuleSpec


def same_fit(one: object, other: Fit) -> bool:
    """Whether two objects hold one fit, as when it is loaded twice. A label does not tell."""
    if one is other or not isinstance(one, Fit):
        return one is other
    if len({(fit.label, fit.data_digest, fit.game.label) for fit in (one, other)}) > 1:
        return False
    mine, theirs = (fit.population[["mean", "low", "high"]].to_numpy(float) for fit in (one, other))
    return mine.shape == theirs.shape and np.allclose(mine, theirs, equal_nan=True)


def listed(items: Any) -> list[Any]:
    """None, one, or several, as a list."""
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def other_roles(own: str, game: Game, roles: Sequence[Role]) -> dict[str, Any]:
    """The fit or rule for each of the game's other decisions that has one, by its name."""
    left = [decision for decision in game.decisions if decision.name != own]
    if roles and not left:
        raise InputError(f"This fit's {game.name} has one role. Drop --other-role.")
    sources = [role if isinstance(role, Fit) else make_rule(role) for role in roles]
    found: dict[str, Any] = {}
    # One that could serve several decisions takes what the others leave.
    for source in sorted(sources, key=lambda source: sum(map(source.serves, left))):
        served = [each for each in left if source.serves(each) and each.name not in found]
        if not served:
            wanted = "' or '".join(map(str, left))
            raise InputError(
                f"The other role decides '{wanted}', and {source.label} is for another decision, "
                "or is a second for the same. Give one fit or rule for each."
            )
        if isinstance(source, Fit | LabPeople):
            found |= {decision.name: source for decision in served}
        else:
            found[served[0].name] = source.serving(served[0])
    return found


def with_lab_people(
    source: Fit | LabPeople, replay: Replay, roles: Mapping[str, Any]
) -> dict[str, Any]:
    """As in a what-if, they take the other stages beside a fit that started from them."""
    game, people = replay.game, source
    if isinstance(source, Fit):
        if game.has_roles or not source.borrowed_from:
            return dict(roles)
        people = make_rule(source.borrowed_from)
    others = (each for each in game.decisions if each.name != replay.decision.name)
    return {each.name: people for each in others if people.serves(each)} | dict(roles)


def restaged(
    fit: Fit | LabPeople, replay: Replay, roles: Mapping[str, Any], players: str | None = None
) -> Restaging | ChosenNetworks:
    """The replay's design, with a fit's agents in it.

    `players` is `fitted` or `new` for people whom the fit knows. Without it, they are newcomers.
    """
    for name, source in {replay.decision.name: fit, **roles}.items():
        for rule in getattr(source, "rules", [source]):
            decision = find_decision(name, replay.game.decisions)
            if isinstance(rule, Rule) and rule.serves(decision):
                reads = rule.serving(decision).reads()
                try:
                    replay.experiment.require(reads.all, f"To run free, {rule.label}")
                except InputError as error:
                    raise MissingDesign(str(error)) from None
    seatings = {name: _seating(source, replay, players) for name, source in roles.items()}
    if replay.game.stages[-1].rewires:
        return ChosenNetworks(replay, [_seating(fit, replay, players), *seatings.values()])
    # Fitted players carry the covariates that are the same toward all of a round's partners.
    unit = [*PERSON, "match", "round"] if players else PERSON
    log = replay.log
    carried = {name for source in (fit, *roles.values()) for name in covariates_of(source)}
    carried &= set(log)
    carried -= {*COLUMNS} - (set() if players else {"partner", "group"})
    varying = [name for name in sorted(carried) if log.groupby(unit)[name].nunique().max() > 1]
    restaging = Restaging(replay, _seating(fit, replay, players), seatings, varying)
    restaging.notes += [
        f"The decision '{name}' is made by {source.label}."
        for name, source in roles.items()
        if isinstance(source, LabPeople) and source is not fit
    ]
    return restaging


def covariates_of(source: Any) -> list[str]:
    """The columns that a fit's formulas and populations need."""
    if not isinstance(source, Fit):
        return []
    return [name for name in source._model.sample.frame if name not in PERSON]


def _seating(source: Any, replay: Replay, players: str | None) -> Seating:
    if not isinstance(source, Fit):
        return lambda _: source
    if players is None:
        return lambda ids: newcomers(source, replay, ids)
    known = set(source.people[PERSON].itertuples(index=False, name=None))

    def seating(ids: list[tuple[str, str]]) -> FitPlayers:
        real = [person for person in ids if not person[1].startswith(STAND_IN)]
        if real and known.issuperset(real):
            # A stand-in is a second copy of someone in the session.
            seats = _first_rows(source.people, ids)[PERSON].itertuples(index=False, name=None)
            return source.players(players, participants=list(seats))
        # A fit of other people still says what such people are like.
        by = source.settings["by"]
        if by in replay.log and set(replay.log[by].map(text_of)) <= set(source.people[by]):
            return source.players("new", participants=_namesakes(source, replay, ids))
        return source.players("new")

    return seating


def _namesakes(fit: Fit, replay: Replay, ids: Sequence[tuple[str, str]]) -> list[Any]:
    """For each seat, one of the fit's people who has its `by` value."""
    by, rng = fit.settings["by"], np.random.default_rng(0)
    pools = dict(iter(fit.people.groupby(by)))
    values = _first_rows(replay.log, ids)[by].map(text_of)
    return [tuple(pools[value][PERSON].iloc[rng.integers(len(pools[value]))]) for value in values]


def newcomers(fit: Fit, replay: Replay, ids: Sequence[tuple[str, str]]) -> FitPlayers:
    """New people from a fit's population, each with the covariates of one seat of any log."""
    source, names = fit.players("new"), covariates_of(fit)
    frame = replay.log.assign(**replay.covariates(names))
    for name in names:
        if name in source.dealt and name not in frame:
            frame[name] = np.nan
        elif name not in source.dealt:
            frame[name] = _usable(name, frame, source, fit)
    people = _first_rows(frame[list(dict.fromkeys([*PERSON, *names]))], ids)
    population = np.zeros(len(people), dtype=np.intp)
    if source.by:
        numbers = dict(zip(source.between[source.by].map(text_of), source.population, strict=True))
        population = people[source.by].map(text_of).map(numbers).to_numpy(np.intp)
    source.within = [name for name in names if frame.groupby(PERSON)[name].nunique().max() > 1]
    source.between, source.population = people, population
    source.listed, source.donors = True, np.arange(len(people))
    return source


def _usable(name: str, frame: pd.DataFrame, source: FitPlayers, fit: Fit) -> pd.Series:
    """A covariate of another log, if the fit can tell what it means."""
    if name not in frame or frame[name].isna().all():
        raise InputError(f"{fit.label} depends on `{name}`, which this log lacks. Add the column.")
    column, seen = frame[name], fit._model.sample.frame[name]
    terms = [line.formula.common for line in source.lines.values()]
    terms = [term for term in terms if name in term.variables]
    coded = any(name in term.coded or not is_numeric(seen) for term in terms)
    unseen = set(map(text_of, column.dropna().unique().tolist()))
    unseen -= set(map(text_of, seen.unique().tolist()))
    if unseen and (coded or name == source.by):
        raise InputError(
            f"{fit.label} has an estimate for each `{name}` that it saw, and none for "
            f"{min(unseen)}. Fit without it, or with a number that describes it, such as a payoff."
        )
    if terms and is_numeric(seen) and not is_numeric(column):
        raise InputError(f"`{name}` held numbers when it was fitted. Give it numbers here too.")
    person = [frame[column] for column in PERSON]
    column = column.groupby(person).ffill().groupby(person).bfill()
    if column.isna().any():
        raise InputError(f"`{name}` is empty for some participants. Fill it in, or drop them.")
    return column


def _first_rows(log: pd.DataFrame, ids: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Each seat's first row. A seat without rows takes its session's first."""
    people, sessions = log.drop_duplicates(PERSON), log.drop_duplicates("session")
    own = pd.MultiIndex.from_frame(people[PERSON]).get_indexer(ids)
    spare = len(people) + pd.Index(sessions.session).get_indexer([session for session, _ in ids])
    return pd.concat([people, sessions]).iloc[np.where(own < 0, spare, own)].reset_index(drop=True)
