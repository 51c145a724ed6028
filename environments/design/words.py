"""What the players knew and did, in words: for a log, and for a design that is simulated."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...runtime.wording import span_text
from ..games import Game
from ..logs.replay import Replay
from .design import Design

MOST_DESIGNS = 6
_SAID_OTHERWISE = {"noise", "continuation", "moves", "memory", "strangers"}


class _Facts(NamedTuple):
    """Each array holds the values that occurred."""

    game: Game
    # Whether partners changed every round, and whether they did from match to match.
    mixed: Any
    rematched: bool
    # The partners of one move, and a player's moves in a round.
    coplayers: Any
    moves: Any
    matches: Any
    rounds: str
    # As `outlook` takes it.
    continuation: Any
    noise: Any


def describe_log(replay: Replay) -> str:
    """The experiment that a log shows, and where each setting came from."""
    experiment, log, meetings = replay.experiment, replay.log, replay.meetings
    people = log.groupby(["session", "participant"])
    lengths = log.groupby(["session", "participant", "match"])["round"].nunique()
    facts = _Facts(
        replay.game,
        meetings.mixed,
        meetings.rematched,
        replay.situation.coplayers,
        replay.play.ties.rows_per_player[replay.play.ties.player],
        people["match"].nunique(),
        _span(lengths),
        np.nan_to_num(meetings.continuation, nan=0.0 if experiment.end_known else np.nan),
        experiment.flips or replay.noise,
    )
    settings = {
        name: _span(replay.situation[name]) if name in replay.game.columns() else value
        for name, value in _settings(replay.game).items()
        if name not in experiment.unknown
    }
    sentences = [f"{people.ngroups:,} people played {_game(replay.game, settings)}."]
    sentences += _sentences(facts)
    if replay.game.has_partners and pd.isna(replay.partners).all() and not meetings.mixed.all():
        sentences.append("The log names no partners, so a match is taken to be with the same ones.")
    read = [name for name in experiment.read if name not in ("points", "moves")]
    if (
        experiment.end_known
        and "continuation" not in replay.game.given
        and not meetings.mixed.all()
    ):
        read.append("the known end (all matches are equally long)")
    if read:
        sentences.append(f"Read from the log: {', '.join(read)}.")
    if experiment.unknown:
        sentences.append(f"Unknown, and not used: {', '.join(experiment.unknown)}.")
    return " ".join(sentences)


def describe_design(design: Design) -> str:
    """What a design's players know and do."""
    return " ".join(_design_sentences(design))


def describe_designs(designs: Mapping[str, Design]) -> str:
    """The first of some named designs, and how the next few differ from it."""
    (name, first), *others = (
        (name, _design_sentences(design)) for name, design in islice(designs.items(), MOST_DESIGNS)
    )
    differences = {
        " ".join(sentence for sentence in sentences if sentence not in first): other
        for other, sentences in others[::-1]
    }
    differences.pop("", None)
    if not differences and len(designs) <= MOST_DESIGNS:
        return " ".join(first)
    described = [(" ".join(first), name), *reversed(differences.items())]
    if len(designs) > MOST_DESIGNS:
        described = described[:1]
    return " ".join(
        f"With {name}{' instead' * bool(number)}: {text[0].lower()}{text[1:]}"
        for number, (text, name) in enumerate(described)
    )


def _design_sentences(design: Design) -> list[str]:
    game, chance = design.game, design.continuation
    played = game.decisions[0]
    degree: Any = 0
    if game.has_partners:
        edges = design.structure.edges(game, np.random.default_rng(0))
        movers = edges[:, 0] if design.structure.directed else np.ravel(edges)
        degree = np.bincount(movers) if len(edges) else 0
    linked = np.extract(degree, degree) if np.any(degree) else 1
    one = game.moves_in(played) == "one"
    lengths = _span(design.rounds + chance / (1 - chance))
    facts = _Facts(
        game,
        design.mixed,
        design.rematch and len(design.rounds) > 1,
        linked if one else 1,
        1 if one else linked,
        len(design.rounds),
        f"on average {lengths}" if chance else lengths,
        0.0 if design.end_known else chance or game.continuation,
        game.noise,
    )
    settings = game.stake_values() | _settings(game)
    opening = f"{design.structure.size:,} agents played {_game(game, settings)}."
    return [opening, *_sentences(facts)]


def _settings(game: Game) -> dict[str, Any]:
    written = game.to_table()
    return {name: written[name] for name in written if name not in {"name", *_SAID_OTHERWISE}}


def _game(game: Game, settings: Mapping[str, Any]) -> str:
    listed = ", ".join(
        f"{name} = {f'{value:g}' if isinstance(value, float) else value}"
        for name, value in settings.items()
        if len(str(value)) <= 40
    )
    return f"the {game.name} game" + f" ({listed})" * bool(listed)


def _sentences(facts: _Facts) -> list[str]:
    game = facts.game
    matches = "One match lasted" if np.all(facts.matches == 1) else None
    matches = matches or f"Each played {_span(facts.matches)} matches of"
    length = f"{matches} {facts.rounds} round{'s' * (facts.rounds != '1')}"
    sentences = [_partners(facts), f"{length}{_end(facts)}."]
    if game.has_partners and np.any(facts.coplayers > 1):
        sentences.append(f"One move counted toward all of their {_span(facts.coplayers)} partners.")
    elif game.has_partners and np.any(facts.moves > 1):
        sentences.append(f"They made a separate move toward each of {_span(facts.moves)} partners.")
    if np.any(facts.noise):
        sentences.append(f"Noise flipped {_span(100 * facts.noise)}% of the moves.")
    return sentences


def _partners(facts: _Facts) -> str:
    game = facts.game
    if not game.has_partners:
        return "They answered a script."
    if game.stages[-1].rewires:
        return "They chose whom to stay linked with."
    if not np.any(facts.mixed):
        anew = ", and had new ones in the next" * facts.rematched
        return f"They kept their partners through a match{anew}."
    some = "They" if np.all(facts.mixed) else "Some kept their partners, and others"
    knew = "knew again if they had met before" if game.recognises_partners else "did not recognise"
    return f"{some} met new partners every round, whom they {knew}."


def _end(facts: _Facts) -> str:
    chances = np.extract(~np.asarray(facts.mixed), facts.continuation + 0 * facts.mixed)
    if not len(chances):
        return ""
    if np.isnan(chances).any():
        return ", and the log does not say what they knew of the end"
    if not chances.any():
        return ", and they knew which round was the last"
    # A chance of 1 stands for the rounds that were sure to be played.
    told = chances[(chances > 0) & ((chances < 1) | (chances.min() == 1))]
    some = "; in some they knew the last round, and in others" if not chances.all() else ", and"
    return f"{some} they expected another round with a chance of {_span(told)}"


def _span(values: Any) -> str:
    values = np.ravel(values).astype(float)
    known = values[~np.isnan(values)]
    if not len(known):
        return "unknown"
    return span_text(
        *(round(end, 1 if abs(end) >= 10 else 3) for end in (known.min(), known.max()))
    )
