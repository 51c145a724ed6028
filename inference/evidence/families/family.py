"""How a family of games declares its studies, its default rules and its design's features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ....agents.decisions import Fields
from ....agents.ops import Value
from ....environments.games import Game, GameSpec


@dataclass(frozen=True)
class Sample:
    """People's moves in one game, whose settings may be `@columns`.

    The log has a column `treatment`. The people of a study share one level, unless a column `pool`
    gives several. Rows without a move are played when running free, and not counted.
    """

    log: pd.DataFrame
    game: GameSpec
    # The decisions to fit. By default, all that have rows and a default rule.
    fits: Sequence[str] | None = None
    # Treatments × statistics, for those that the rows cannot give.
    observed: pd.DataFrame | None = None
    # False where agents cannot take the people's seats, as against a program that we lack.
    forecast: bool = True


@dataclass(frozen=True)
class Target:
    """A treatment of which only the design and the means are known. It is forecast, not fitted."""

    treatment: str
    game: GameSpec
    structure: Any
    # The other arguments of its `Design`, such as `rounds`.
    design: Mapping[str, Any]
    observed: Mapping[str, float]
    # Where a study's designs are left out in sets, its set. A sample has it in a column `fold`.
    fold: int | None = None


@dataclass(frozen=True)
class Study:
    """`read` takes the folder of the studies' files, and leaves out people who are in another."""

    name: str
    credit: str
    read: Callable[[Path], Sequence[Sample | Target]]


@dataclass(frozen=True)
class Feature:
    """A number that describes a design, or NaN where it does not apply.

    `measure` gets the situation of the first decision in a match's first round, with four more
    fields: `matches`, their mean number of `rounds`, a player's partners in a round (`degree`), and
    whether links change (`rewires`). Designs that differ in it differ by that `kind` of change.
    Without a kind, it only says what the studies cover. `absent_with` names another feature, and
    its value in the designs to which this one does not apply.
    """

    name: str
    kind: str | None
    measure: Callable[[Fields], Value]
    words: str
    absent_with: tuple[str, float] | None = None


@dataclass(frozen=True, eq=False)
class Family:
    """Games that share default rules, and the public studies from which those are estimated."""

    name: str
    games: tuple[type[Game], ...]
    _: KW_ONLY
    # Each decision's default rule. Parameters that are not `shared` vary between people.
    rules: Mapping[str, str]
    # For each decision, the parameters that vary between studies.
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For some of those, the prior's scale of the standard deviation between studies, in their own
    # units. By default it is that between people. With one study, it is all that there is to go by.
    between: Mapping[str, float] = field(default_factory=dict)
    # Quadrature nodes, for a decision that needs more than usual, as where many never say yes.
    nodes: Mapping[str, int] = field(default_factory=dict)
    features: Sequence[Feature] = ()
    # For each kind of change, fields of which a rule must read one to respond to it.
    responses: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The statistics whose errors are recorded, each with the feature that it is a share of, if any.
    statistics: Mapping[str, str | None] = field(default_factory=dict)
    studies: Sequence[Study] = ()
    # Studies that share a file, and so are also left out together.
    together: Sequence[Sequence[str]] = ()
    # A treatment counts as at most so many people, so that a large one does not drown the rest.
    people: int = 40
