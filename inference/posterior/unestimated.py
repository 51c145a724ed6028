"""The parameters that a fit's log says nothing of, and whether a design would bring them out."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.parameters import Real
from ...agents.rule import Rule
from ...environments.design.base import Timetable
from ...environments.design.design import Design
from ...environments.engine.dynamics import games_of
from ...environments.engine.engine import Engine
from ...runtime.errors import InputError
from ..evidence.families import family_of
from ..likelihood.arrays import Cells
from ..likelihood.scorer import Scorer

if TYPE_CHECKING:
    from .players import FitPlayers

# A first look at a log takes about so many rows, and a trial of a design so much of it.
ROWS, PLAYERS, ROUNDS, MATCHES = 3000, 200, 20, 3
# Relative steps: for the likelihood's slopes, and along a ridge, where no move may change.
SLOPE_STEP, RIDGE_STEP = 1e-5, 1e-8

type Values = Mapping[str, float]


@dataclass(frozen=True)
class Unestimated:
    """A step in a rule's parameters that changes the probability of no fitted move.

    It is one parameter that the log never brought out, or several that it cannot tell apart.
    """

    rule: Rule
    values: Values
    step: Values


def find_unestimated(players: "FitPlayers") -> list[Unestimated]:
    """For each rule and population in use. What was stated or borrowed is not among them."""
    model, found = players.model, []
    for number, rule in enumerate(model.rules):
        values = {name: parameter.default for name, parameter in rule.parameters().items()}
        values = {name: rule.given.get(name, value) for name, value in values.items()}
        for name in model.keys(number):
            draws = players.fit.draws(rule.label, name)
            values[name] = float(np.nanquantile(draws[-20:], 0.5, method="lower"))
        if names := [name for name in values if _is_open(players, number, name)]:
            likelihood = _Likelihood(model, rule.with_values(**values), names)
            for population in np.unique(players.population[players.donors]):
                rows = model.scored & (model.sample.population[model.sample.person] == population)
                steps = likelihood.flat_steps(np.flatnonzero(rows))
                found += [Unestimated(rule, values, step) for step in steps]
    return found


def refuse_unestimated(players: "FitPlayers", holder: Any, design: Design) -> None:
    """`holder` is the players as the design has them."""
    found = [each for each in players.unestimated if not each.step.keys() <= players.stated.keys()]
    felt = [each for each in found if _is_felt(each, players.stated, holder, design)]
    if not felt:
        return
    rule, alone = felt[0].rule, len(felt[0].step) == 1
    alike = [each for each in felt if each.rule is rule and (len(each.step) == 1) == alone]
    names = list(dict.fromkeys(name for each in alike for name in each.step))
    cure = f"Fit it again with a value, as in --rule {rule.name}:{names[-1]}=NUMBER, or a --prior"
    if alone:
        stated = ", ".join(f"{name} = NUMBER" for name in names)
        cure = f"State what to assume beside the fit, as in given = {{ {stated} }}"
    if family_of(design.game) and not players.fit.settings.get("borrowed"):
        cure += ". Or fit without --rule, which borrows what a log lacks from public studies"
    problem = "says nothing of {}" if alone else "cannot tell {} apart"
    raise InputError(
        f"The log behind {players.label[0].lower()}{players.label[1:]} "
        f"{problem.format(' and '.join(names))}, and here that decides what the players do. {cure}."
    )


def _is_open(players: "FitPlayers", number: int, name: str) -> bool:
    """Whether a parameter has nothing but the log to go by. Every log shows the lapse."""
    model, settings = players.model, players.fit.settings
    if name == "lapse" or name in model.rules[number].given:
        return False
    if (key := model.keys(number).get(name)) is None or settings["method"] == "ml":
        return True
    stated = (
        model.find(target) for target, prior in settings["priors"].items() if "typical" in prior
    )
    return not (
        settings["prior_only"] or settings.get("borrowed") or any(key in keys for keys in stated)
    )


class _Likelihood:
    """Of a log's moves, for one person whose values `rule` holds."""

    def __init__(self, model: Any, rule: Rule, names: list[str]) -> None:
        self._scorer, self._person = Scorer(model.replay, rule, names), model.sample.person
        self._rule, self._values = rule, {name: getattr(rule, name) for name in names}

    def flat_steps(self, rows: Indices) -> Iterator[Values]:
        few = rows[self._person[rows] % (len(rows) // ROWS + 1) == 0]
        samples = [few, rows] if 0 < len(few) < len(rows) else [rows]
        real = []
        for name, parameter in self._rule.parameters().items():
            if name in self._values:
                step = {name: _other_value(parameter, self._values[name]) - self._values[name]}
                if all(np.abs(self._rise(step, some)).max(initial=0) < 1e-12 for some in samples):
                    yield step
                elif isinstance(parameter, Real):
                    real.append(name)
        ridges: list[Values] = []
        for some in samples:
            if not (ridges := self._ridges(real, some)):
                break
        yield from ridges

    def _ridges(self, names: list[str], rows: Indices) -> list[Values]:
        """The null space of the slopes of each move's probability."""
        units = {name: max(abs(self._values[name]), 0.01) for name in names}
        steps = ({name: SLOPE_STEP * unit} for name, unit in units.items())
        slopes = {name: self._rise(step, rows, central=True) for step in steps for name in step}
        # A threshold has no slope, though the log shows it.
        sizes = {name: size for name in names if (size := np.linalg.norm(slopes[name])) > 1e-10}
        if len(sizes) < 2:
            return []
        matrix = np.column_stack([slopes[name] / size for name, size in sizes.items()])
        strengths, directions = np.linalg.eigh(matrix.T @ matrix)
        ridges: list[Values] = []
        for direction in directions.T[strengths < 1e-12]:
            parts = {
                name: part / sizes[name]
                for name, part in zip(sizes, direction, strict=True)
                if abs(part) > 1e-4
            }
            scale = RIDGE_STEP / max(map(abs, parts.values()))
            ridges.append({name: part * scale * units[name] for name, part in parts.items()})
        return ridges

    def _rise(self, step: Values, rows: Indices, central: bool = False) -> Floats:
        back = {name: -size for name, size in step.items()} if central else {}
        return self._at(step, rows) - self._at(back, rows)

    def _at(self, step: Values, rows: Indices) -> Floats:
        everyone = np.zeros(self._scorer.size, dtype=np.intp)
        values = _stepped(self._values, step)
        cells = {name: Cells(np.array([value], float), everyone) for name, value in values.items()}
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._scorer.likelihood(cells, rows))


def _other_value(parameter: Any, value: float) -> float:
    """One in the parameter's range that is far from this."""
    reach = max(abs(value), 1.0) / 2
    near = np.clip([value - reach, value + reach], parameter.low, parameter.high)
    grid = () if isinstance(parameter, Real) else parameter.fit_over
    return float(max(grid or near, key=lambda other: abs(other - value)))


def _stepped(values: Values, step: Values) -> dict[str, float]:
    return {name: value + step.get(name, 0.0) for name, value in values.items()}


def _is_felt(found: Unestimated, stated: Values, holder: Any, design: Design) -> bool:
    """Whether the step changes the probabilities with which players choose in this design."""
    steps = [{}, found.step]
    if len(found.step) > 1:
        # On a ridge the parameters undo each other, so one of them alone gives the scale.
        steps.append(dict(islice(found.step.items(), 1)))
    for game in games_of(design):
        values = (_stepped({**found.values, **stated}, step) for step in steps)
        rules = (found.rule.with_values(**each) for each in values)
        first, *others = (_trial(design, game, holder, rule) for rule in rules)
        if len(others[0]) != len(first):
            return True
        effect, *single = (
            np.abs(other[: len(first)] - first[: len(other)]).mean() for other in others
        )
        if effect > (max(0.01 * single[0], 1e-14) if single else 1e-9):
            return True
    return False


def _trial(design: Design, game: Any, holder: Any, rule: Rule) -> Floats:
    """The probabilities of a decision's moves in a short run, with `rule` in the holder's place."""
    trial, name = copy.copy(design), rule.decision.name
    trial.game, trial.dynamics = game, ()
    most = None
    if not isinstance(design.structure, Timetable):
        trial.rounds, most = design.rounds[:MATCHES].clip(max=ROUNDS), ROUNDS * MATCHES
    # Players whom only an intervention brings in are tried in everyone's place.
    held = any(holder in rules.values() for rules in design.rules.values())
    trial.rules = {
        group: {
            decision: rule if decision.name == name and (source is holder or not held) else source
            for decision, source in rules.items()
        }
        for group, rules in design.rules.items()
    }
    engine = Engine(trial, replicates=PLAYERS // design.structure.size + 1, seed=0)
    chances = [
        np.ravel(chances)
        for played in islice(engine, most)
        for decision, play in played.plays.items()
        if decision.name == name
        for _, chances in play.chances
    ]
    return np.concatenate([[0.0], *chances])
