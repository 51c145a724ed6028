"""What is chosen, and what a rule may know before and after choosing it."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from ..runtime.errors import unknown

# Facts of the game, given to `start` and repeated in every situation.
GAME_FIELDS = ("mean_payoff", "lowest_payoff", "highest_payoff")
# The design as a player sees it. The last three rest on what players know of the end.
DESIGN_FIELDS = ("new_partners", "meet_again", "end_known", "meetings_left")
SITUATION_FIELDS = (*GAME_FIELDS, "coplayers", "reputation", *DESIGN_FIELDS)
# `rounds_left` counts the rounds after this one, and exists only where the end is known.
CLOCK_FIELDS = ("round", "match", "rounds_left")
OUTCOME_FIELDS = (
    "own",
    "others",
    "payoff",
    "foregone",
    "round_payoff",
    "best_action",
    "best_payoff",
)
VECTOR_FIELDS = ("foregone",)


@dataclass(frozen=True)
class Stimulus:
    """What a choice answers: a field of the situation, or a category that several fields make.

    It is a covariate for formulas, and an axis of checks and figures.
    """

    name: str
    fields: tuple[str, ...]
    title: str

    @property
    def is_category(self) -> bool:
        return len(self.fields) > 1

    def label(self, values: Iterable[float]) -> str:
        return "/".join(f"{round(value, 6):g}" for value in values)

    def values(self, situation: "Fields", rows: int) -> Any:
        """Each row's number, or its category's label. What is unknown is NaN, or None."""
        known = (situation[name] if name in situation else np.nan for name in self.fields)  # noqa: SIM401
        columns = np.column_stack([np.broadcast_to(part, rows) for part in known]).astype(float)
        if not self.is_category:
            return columns[:, 0]
        kinds, kind = np.unique(np.nan_to_num(columns, nan=np.inf), axis=0, return_inverse=True)
        labels = [self.label(values) if np.isfinite(values).all() else None for values in kinds]
        return np.array(labels)[kind]


@dataclass(frozen=True)
class Decision:
    """A choice among the options 0 to `options` − 1. Two options are no and yes.

    `situation` and `outcome` name the fields that it adds to those of every decision. `limit`
    names a situation field that holds the largest amount allowed, where that varies.
    """

    name: str
    options: int = 2
    situation: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    _: KW_ONLY
    limit: str | None = None
    # A situation field that is 1 where only 0 and the limit can be chosen.
    ends_only: str | None = None
    # The rest is how results speak of it: what its mean is called, and its no and yes.
    measure: str = field(default="", compare=False)
    words: tuple[str, str] = field(default=("no", "yes"), compare=False)
    # What `outcome.others` of the last round is, and what the choice answers, the main thing first.
    last_round: str = field(default="the others' last move", compare=False)
    stimuli: tuple[Stimulus, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "measure", self.measure or self.name)

    @property
    def yes_or_no(self) -> bool:
        return self.options == 2

    def __str__(self) -> str:
        return self.name


class _Prospect(Stimulus):
    def label(self, values: Iterable[float]) -> str:
        linked, reputation = values
        return (
            f"{'keep' if linked else 'make'}: {'cooperator' if reputation >= 0.5 else 'defector'}"
        )


OFFERED = Stimulus("offer", ("offer",), "offer (% of the pie)")
CHOICE_SET = Stimulus("choice_set", ("generous", "selfish"), "choice set (the responder's %)")
_DEALS = "share of last round's offers accepted"

COOPERATE = Decision(
    "cooperate",
    situation=("benefit",),
    measure="cooperation",
    words=("defecting", "cooperating"),
    last_round="share of partners who cooperated last round",
)
ACCEPT = Decision(
    "accept",
    situation=("offer", "generous", "selfish"),
    measure="acceptance",
    words=("rejecting", "accepting"),
    last_round="last round's offer (% of the pie)",
    stimuli=(OFFERED, CHOICE_SET),
)
PROPOSE = Decision(
    "propose",
    situation=("generous", "selfish"),
    measure="generosity",
    words=("a selfish offer", "a generous offer"),
    last_round="whether the last offer was accepted",
    stimuli=(CHOICE_SET,),
)
OFFER = Decision("offer", options=101, last_round=_DEALS)
THRESHOLD = Decision("threshold", options=101, outcome=("lowest_offer",), last_round=_DEALS)
# A game gives these three as many options as it has tokens and points.
CONTRIBUTE = Decision(
    "contribute",
    options=21,
    outcome=("received", "rewarded", "lost", "gained", "spent"),
    measure="contribution",
    last_round="the others' mean contribution last round",
)
PUNISH = Decision(
    "punish",
    options=11,
    situation=("my_contribute", "their_contribute", "deviation", "norm", "group_size"),
    measure="punishment",
    last_round="points from that partner last round",
    stimuli=(Stimulus("deviation", ("deviation",), "their contribution minus mine"),),
)
REWARD = replace(PUNISH, name="reward", measure="reward")
SEND = Decision(
    "send",
    options=11,
    situation=("progress", "anonymous"),
    measure="amount_sent",
    last_round="tokens returned to me last round",
)
RETURN = Decision(
    "return",
    options=31,
    situation=("sent", "pot", "progress", "anonymous"),
    limit="pot",
    measure="amount_returned",
    last_round="tokens sent to me last round",
    stimuli=(Stimulus("sent", ("sent",), "tokens sent"),),
)
LINK = Decision(
    "link",
    situation=("linked",),
    measure="linking",
    words=("declining a link", "agreeing to a link"),
    last_round="whether the other end agreed last time",
    stimuli=(_Prospect("prospect", ("linked", "reputation"), "the link on offer"),),
)

DECISIONS = {
    decision.name: decision
    for decision in (
        COOPERATE,
        ACCEPT,
        PROPOSE,
        OFFER,
        THRESHOLD,
        CONTRIBUTE,
        PUNISH,
        REWARD,
        SEND,
        RETURN,
        LINK,
    )
}


def find_decision(name: str | Decision, among: Iterable[Decision] = ()) -> Decision:
    """The decision of that name, among the given ones or else the built-in ones."""
    known = {decision.name: decision for decision in among} or DECISIONS
    if isinstance(name, Decision):
        return name
    if name not in known:
        raise unknown("decision", name, known)
    return known[name]


class Fields:
    """Values read by name. One given as a function is computed when first read."""

    __slots__ = ("__dict__", "_kind", "_values")

    def __init__(
        self, values: Mapping[str, Any], kind: str = "field", known: dict[str, Any] | None = None
    ) -> None:
        """`known` is where computed values are kept, if the caller wants to hold on to them."""
        self._values = values
        self._kind = kind
        self.__dict__ = {} if known is None else known

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self.__dict__:
            if name not in self._values:
                raise unknown(self._kind, name, self._values)
            value = self._values[name]
            self.__dict__[name] = value() if callable(value) else value
        return self.__dict__[name]

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __iter__(self) -> Any:
        return iter(self._values)


def take(fields: Fields, rows: Any) -> Fields:
    """The same fields for some of the players. Values that all share stay as they are."""
    return Fields(_Selection(fields, rows), fields._kind)  # type: ignore[arg-type]


class _Selection:
    """It costs nothing for the fields that are never read, which are most."""

    __slots__ = ("fields", "rows")

    def __init__(self, fields: Fields, rows: Any) -> None:
        self.fields, self.rows = fields, rows

    def __getitem__(self, name: str) -> Any:
        value = self.fields[name]
        return value[..., self.rows] if getattr(value, "ndim", 0) else value

    def __contains__(self, name: str) -> bool:
        return name in self.fields._values

    def __iter__(self) -> Any:
        return iter(self.fields)
