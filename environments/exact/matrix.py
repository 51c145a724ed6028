"""Round robins: what each of many rules earns against each."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents.assignment import Floats, Indices
from ...agents.rule import constants_of, spread_state
from ...runtime.errors import InputError
from ...runtime.result import Result
from ..games import Game, GameSpec
from .encounter import Encounter, Family, NotExact, distinct, is_definite, seats_of
from .finite import FiniteChain
from .lineups import HORIZON, Conditions, chain_means, chain_of, truncated_chain_means
from .pair import as_player, label_of
from .simulated import simulate

MAX_RULES = 20_000
# Beyond this, only payoffs are kept, and they are not written out pair by pair.
MAX_LISTED = 2_000
# Lineups of two families that are worth growing a chain for, one by one.
MAX_TRUNCATED = 16
MAX_SIMULATED = 5_000
GAMES = 100


@dataclass(frozen=True, repr=False)
class PayoffMatrix(Result):
    """Each table holds the row's rule against the column's."""

    kind = "round_robin"

    payoff: pd.DataFrame
    # Over 2,000 rules, the next two are None. A standard error of 0 marks an exact payoff.
    cooperation: pd.DataFrame | None
    se: pd.DataFrame | None
    settings: Mapping[str, Any]
    warnings: Sequence[str] = ()

    @property
    def ranking(self) -> pd.DataFrame:
        """The rules by their mean `payoff` against all, themselves included. Ties share a rank."""
        count, own = len(self.payoff), np.diag(self.payoff)
        means = self.payoff.mean(axis=1)
        ranks = means.round(9).rank(method="min", ascending=False).astype(int)
        table = pd.DataFrame({"rank": ranks, "payoff": means})
        if self.se is not None and self.se.to_numpy().any():
            table["se"] = np.sqrt((self.se**2).sum(axis=1)) / count
        table["against_others"] = (count * means - own) / (count - 1 or np.nan)
        table["against_itself"] = own
        if self.cooperation is not None:
            table["cooperation"] = self.cooperation.mean(axis=1)
        return table.rename_axis("rule").sort_values("rank", kind="stable")

    def tables(self) -> Mapping[str, pd.DataFrame]:
        held = {"payoff": self.payoff, "cooperation": self.cooperation, "se": self.se}
        held["ranking"] = self.ranking
        return {
            name: table.reset_index(names="rule", allow_duplicates=True)
            for name, table in held.items()
            if table is not None
        }

    def write(self, folder: Path) -> None:
        if len(self.payoff) > MAX_LISTED:
            raise InputError(f"Over {MAX_LISTED:,} rules are too many for CSV. Use `.payoff`.")
        super().write(folder)


def payoff_matrix(
    rules: Sequence[Any] | Mapping[str, Any],
    *,
    game: GameSpec = "dilemma",
    noise: float | None = None,
    continuation: float = 1.0,
    independent_states: bool = False,
    games: int | None = None,
    rounds: int | None = None,
    horizon: int | None = None,
    seed: int = 1,
) -> PayoffMatrix:
    """A round robin: `payoffs` for every pair of rules.

    In a game for groups, an entry is the plain mean over groups with 1, 2, … copies of the row's
    rule and at least one of the column's, as in Li et al.

    Parameters
    ----------
    rules : list or dict
        A dict names them.
    game, noise, continuation, independent_states, games, rounds, horizon, seed
        As in `payoffs`, but `games` is 100 by default.

    Returns
    -------
    PayoffMatrix

    Examples
    --------
    >>> payoff_matrix(["allc", "alld"]).ranking.index[0]
    'alld'
    """
    conditions = Conditions.checked(
        game, noise, continuation, independent_states, rounds, games, horizon, seed
    )
    game, continuation = conditions.game, conditions.continuation
    if len(game.decisions) > 1:
        raise InputError(f"{game.name} has two roles, so no rule can meet itself. Take one pair.")
    if isinstance(rules, str) or not 1 <= len(rules) <= MAX_RULES:
        raise InputError(f"A round robin takes a list of 1 to {MAX_RULES:,} rules.")
    if rounds and len(rules) > MAX_LISTED:
        raise InputError(
            f"Games of a given length are solved among up to {MAX_LISTED:,} rules. Drop rounds, "
            "and give continuation for games that end, or horizon for a simulation's length."
        )
    named = rules if isinstance(rules, Mapping) else {}
    players = [as_player(rule, game) for rule in (named.values() if named else rules)]
    names = pd.Index([str(name) for name in named] or [label_of(player) for player in players])
    if len(twice := names[names.duplicated()]):
        raise InputError(f"{twice[0]} is listed twice. Drop one, or name the rules in a dict.")

    robin = _RoundRobin(conditions, players)
    families = _families(game, players)
    for (one, first), (other, second) in product(enumerate(families), repeat=2):
        for copies in range(1, robin.seats // 2 + 1):
            # The remaining lineups are these, seen from the other side.
            if 2 * copies < robin.seats or one <= other:
                robin.meet(first, second, copies)
    warnings = robin.simulate_the_rest(names)
    settings = {"game": game.label, "continuation": continuation}
    settings |= {"independent_states": True} if independent_states else {}
    settings |= {"rounds": rounds} if rounds else {}
    if warnings:
        settings |= {"games": games or GAMES, "seed": seed}
        settings |= {} if rounds or continuation < 1 else {"horizon": horizon or HORIZON}
    if robin.seats > 2:
        warnings.append(
            "Each payoff weights all mixed groups of two rules equally, as Li et al. do. "
            "Groups drawn at random from a population would be weighted otherwise."
        )

    def table(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, names, names, copy=False)

    payoff, *cooperation = map(table, robin.sums)
    se = table(np.sqrt(robin.variance)) if cooperation else None
    return PayoffMatrix(payoff, cooperation[0] if cooperation else None, se, settings, warnings)


class _RoundRobin:
    def __init__(self, conditions: Conditions, players: Sequence[Any]) -> None:
        self.conditions, self.players = conditions, players
        self.seats = seats_of(conditions.game)
        shape, listed = (len(players), len(players)), len(players) <= MAX_LISTED
        # Payoffs, then cooperation. By columns, which is how the replicator map reads them.
        self.sums = [np.zeros(shape, order="F") for _ in range(1 + listed)]
        self.variance = np.zeros(shape if listed else 0)
        self.unsolved: list[tuple[int, int, int]] = []
        self.reasons: Counter[str] = Counter()

    def meet(
        self, first: tuple[Family, Indices], second: tuple[Family, Indices], copies: int
    ) -> None:
        """Every member of one family, `copies` times over, with every member of another."""
        (one, rows), (other, columns) = first, second
        side = (np.arange(self.seats) >= copies).astype(np.intp)
        mirrored = one is other and 2 * copies == self.seats
        try:
            chain = chain_of(self.conditions, [(one, other)[seat] for seat in side])
        except NotExact as reason:
            pairs = _pairs(rows, columns, mirrored)
            self._meet_singly(rows[pairs[:, 0]], columns[pairs[:, 1]], copies, str(reason))
            return
        many = mirrored and len(rows) > 16 and not self.conditions.independent_states
        if many and isinstance(chain, FiniteChain) and chain.interpolates:
            pairs = self._interpolate(chain, rows)
        else:
            pairs = _pairs(rows, columns, mirrored)
        for at in range(0, len(pairs), 100_000):
            some = pairs[at : at + 100_000]
            try:
                means = chain_means(chain, some[:, side], self.conditions.stop)
            except NotExact as reason:
                self._put_off(rows[some[:, 0]], columns[some[:, 1]], copies, str(reason))
                continue
            lineups, solved = (rows[some[:, 0]], columns[some[:, 1]]), ~np.isnan(means[:, 0])
            self._add(lineups[0][solved], lineups[1][solved], copies, means[None, solved])
            self._put_off(
                lineups[0][~solved], lineups[1][~solved], copies, "a count wanders both ways"
            )

    def simulate_the_rest(self, names: pd.Index) -> list[str]:
        if not self.unsolved:
            return []
        rows, columns, copies = np.array(self.unsolved).T
        lineups = np.where(np.arange(self.seats) < copies[:, None], rows[:, None], columns[:, None])
        games = self.conditions.games or GAMES
        samples, how = simulate(self.conditions, self.players, lineups, games)
        for number in np.unique(copies):
            chosen = copies == number
            self._add(rows[chosen], columns[chosen], int(number), samples[:, chosen])
        reasons = ", or ".join(reason for reason, _ in self.reasons.most_common(3))
        largest = (
            f" The largest standard error is {self.variance.max() ** 0.5:.2g}."
            if self.variance.size
            else ""
        )
        kind = "pair" if self.seats == 2 else "group"
        count = f"{len(rows):,} {kind}{'s' * (len(rows) > 1)}"
        named = list(dict.fromkeys(f"{names[a]} with {names[b]}" for a, b, _ in self.unsolved[:99]))
        listed = "; ".join(named[:6]) + "; and more" * (len(named) > 6)
        return [f"We simulated {count} ({listed}), because {reasons}: {how}.{largest}"]

    def _interpolate(self, chain: FiniteChain, numbers: Indices) -> Indices:
        """Fill in a family against itself, and return the pairs that this leaves open."""
        rewards = chain.payoffs[..., 0], chain.profiles[:, 0] + 0 * chain.payoffs[..., 0]
        # A slice is much faster to write to.
        in_order = numbers[-1] - numbers[0] + 1 == len(numbers)
        left = []
        for sums, reward in zip(self.sums, rewards, strict=False):
            against = chain.interpolation(self.conditions.stop, reward)
            for at in range(0, len(numbers), 128):
                means, columns = against(slice(at, at + 128)), numbers[at : at + 128]
                if (undecided := np.isnan(means)).any():
                    means[undecided] = 0
                    left.append(np.argwhere(undecided) + (at, 0))
                place = (
                    (columns, slice(numbers[0], numbers[-1] + 1))
                    if in_order
                    else np.ix_(columns, numbers)
                )
                sums.T[place] = means
        pairs = np.unique(np.concatenate([np.empty((0, 2), dtype=np.intp), *left]), axis=0)
        return pairs[pairs[:, 0] <= pairs[:, 1]]

    def _meet_singly(self, rows: Indices, columns: Indices, copies: int, reason: str) -> None:
        solved = np.zeros(len(rows), dtype=bool)
        for at in range(len(rows) if len(rows) <= MAX_TRUNCATED else 0):
            lineup = [rows[at]] * copies + [columns[at]] * (self.seats - copies)
            rules = [self.players[number] for number in lineup]
            means = truncated_chain_means(self.conditions, rules)
            if means is not None:
                self._add(rows[[at]], columns[[at]], copies, means[None, None])
                solved[at] = True
        self._put_off(rows[~solved], columns[~solved], copies, reason)

    def _put_off(self, rows: Indices, columns: Indices, copies: int, reason: str) -> None:
        if len(self.unsolved) + len(rows) > MAX_SIMULATED:
            raise InputError(
                f"Over {MAX_SIMULATED:,} pairs would have to be simulated, because {reason}. "
                "Take fewer such rules."
            )
        self.unsolved += [(row, column, copies) for row, column in zip(rows, columns, strict=True)]
        self.reasons += Counter({reason: len(rows)})

    def _add(self, rows: Indices, columns: Indices, copies: int, samples: Floats) -> None:
        """Enter both sides of these lineups. `samples` is games × lineups × means."""
        alike = rows == columns
        for number, values in enumerate(self.conditions.summary(samples)[: len(self.sums)]):
            mine, theirs = values[..., :copies].mean(axis=-1), values[..., copies:].mean(axis=-1)
            # A rule among its own kind: all seats count, for one lineup or for it and its mirror.
            own_kind = values.mean(axis=-1) * (1 if 2 * copies == self.seats else 2)
            for place, side in (
                ((rows, columns), np.where(alike, own_kind, mine)),
                ((columns[~alike], rows[~alike]), theirs[:, ~alike]),
            ):
                share = side / (self.seats - 1)
                self.sums[number][place] += share.mean(axis=0)
                if number == 0 and len(samples) > 1 and self.variance.size:
                    self.variance[place] += share.var(axis=0, ddof=1) / len(samples)


def _pairs(rows: Indices, columns: Indices, mirrored: bool) -> Indices:
    if mirrored:
        return np.column_stack(np.triu_indices(len(rows)))
    return np.indices((len(rows), len(columns))).reshape(2, -1).T


def _families(game: Game, players: Sequence[Any]) -> list[tuple[Family, Indices]]:
    """The rules, grouped so that each group is solved at once, and their numbers."""
    kinds: dict[Any, list[int]] = defaultdict(list)
    for number, rule in enumerate(players):
        if is_definite(rule):
            kinds[constants_of(rule)].append(number)
        else:
            kinds[number].append(number)
    families = []
    for numbers in map(np.array, kinds.values()):
        rule = players[numbers[0]]
        columns = {
            name: np.array([float(getattr(players[number], name)) for number in numbers])
            for name in (rule.parameters() if len(numbers) > 1 else ())
        }
        values = {name: column for name, column in columns.items() if np.ptp(column)}
        shaping = [values.pop(name) for name in list(values) if _shapes_states(game, rule, name)]
        part = distinct(np.column_stack([np.zeros(len(numbers)), *shaping]), decimals=15)[1]
        for chosen in (part == component for component in range(part.max() + 1)):
            own = {name: column[chosen] for name, column in values.items()}
            families.append(
                (Family(players[numbers[chosen][0]], own, chosen.sum()), numbers[chosen])
            )
    return families


def _shapes_states(game: Game, rule: Any, name: str) -> bool:
    """Whether `start` or `learn` uses a parameter: they fail when it is not a number."""
    try:
        encounter = Encounter(game, [Family(rule)] * seats_of(game))
        encounter.rules = [rule.with_values(**{name: object()}) for rule in encounter.rules]
        encounter.step(encounter.start)
        spread_state(encounter.rules[0].start(encounter.known), 1)
    except (TypeError, AttributeError, NotExact):
        return True
    return False
