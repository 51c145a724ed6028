"""The set-up with which the explorer opens, from the command's options."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...agents.configurable import write_spec
from ...agents.decisions import COOPERATE
from ...agents.rules.lab_people import names_lab_people
from ...agents.rules.registry import make_rule
from ...environments import games
from ...environments.design import structures
from ...runtime.errors import InputError
from . import logged
from .menus import Choice, Entry, Menus
from .setups import MAX_GROUPS, GroupSetup, Setup

# Rules are watched for long, but people have played about so many rounds.
LABORATORY_ROUNDS = 20


def opening_setup(
    *,
    game: str | None = None,
    rules: Sequence[str] = (),
    fits: Sequence[Path] = (),
    network: Path | None = None,
    seed: int = 1,
    allow_code: bool = False,
) -> Setup:
    """Add the user's game, rules, fits and network to the menus, and open with them."""
    named_code = any(".py:" in spec for spec in (game or "", *rules))
    menus = Menus(allow_code=allow_code or named_code)
    setup = Setup(menus, seed=seed, groups=() if fits or rules or game else Setup.groups)
    chosen = [_add_fit(menus.rules, folder, allow_code) for folder in fits]
    chosen += [_add(menus.rules, spec, make_rule(spec)) for spec in rules]
    sources = [menus.rules[choice.name].thing for choice in chosen]
    if fits:
        setup = _as_logged(
            setup, menus.rules[chosen[0].name].fit, sources, game, needs_partners=bool(network)
        )
    elif game:
        setup = _with_named_game(setup, game)
    elif chosen:
        setup = _with_named_game(setup, _game_for(sources[0]))
    if not fits and any(map(names_lab_people, rules)):
        setup = replace(setup, rounds=LABORATORY_ROUNDS)
    if network:
        structures.make_structure(network)
        if not setup.readable_game.has_partners:
            raise InputError(f"In {game}, players meet a script and no network. Drop --network.")
        menus.structures[network.name] = Entry({"file": network.resolve().as_posix()})
        setup = replace(setup, structure=network.name)
    if chosen:
        return _seated(setup, chosen)
    if not game:
        return setup
    if COOPERATE in setup.decisions:
        return replace(setup, groups=Setup.groups).with_game(setup.game)
    return setup.with_group()


def _game_for(rule: Any) -> str:
    """The first game in which the rule can play."""
    own = getattr(rule, "decision", None) or COOPERATE
    return games.usual_game(own[0] if isinstance(own, tuple) else own).label


def _add_fit(menu: dict[str, Entry], folder: Path, allow_code: bool) -> Choice:
    from ...inference.estimation.results import load_fit

    fit, label = load_fit(folder, allow_code=allow_code), folder.resolve().name
    label = str(folder) if f"{label} (participants)" in menu else label
    added = {}
    for kind, who in (("new", "new people"), ("fitted", "participants")):
        table = {"fit": folder.resolve().as_posix(), "players": kind}
        # A fit without pooling has no new people.
        with suppress(InputError) if kind == "new" else nullcontext():
            added[f"{label} ({who})"] = Entry(table, fit.players(kind), fit)
    menu |= added
    return Choice(next(iter(added)))


def _as_logged(
    setup: Setup, fit: Any, sources: list[Any], game: str | None, needs_partners: bool
) -> Setup:
    """The design of the fit's log. A game that is named replaces the log's."""
    settings = logged.logged_settings(fit)
    schedule = logged.logged_schedule(fit, None if game else settings.get("continuation"))
    if "continuation" in schedule:
        del settings["continuation"]
    name = fit.game.origin or fit.game.name
    if game is None:
        game = _spec(name, settings | logged.dealt_settings(fit))
        scripted = games.make_game(game)
        seated = all(any(map(source.serves, scripted.decisions)) for source in sources)
        if not seated or (needs_partners and not scripted.has_partners):
            # A script of offers leaves no place for proposers, or for a network.
            game = _spec(name, settings | {"offers": None})
    return replace(_with_named_game(setup, game), **logged.logged_network(fit), **schedule)


def _spec(name: str, settings: Mapping[str, Any]) -> str:
    return write_spec(name, {key: value for key, value in settings.items() if value is not None})


def _add(menu: dict[str, Entry], spec: str, thing: Any) -> Choice:
    choice = Choice.read(spec)
    if choice.name in menu:
        return choice
    name = thing.name if thing.name not in menu else f"{thing.name} (yours)"
    menu[name] = Entry({"name": thing.origin or thing.name}, thing)
    return replace(choice, name=name)


def _with_named_game(setup: Setup, spec: str) -> Setup:
    game = games.make_game(spec)
    choice = _add(setup.menus.games, spec, game)
    items = choice.values.split(",")
    values = ",".join(item for item in items if item.split("=")[0].strip() != "noise")
    if "noise" in game.columns():
        raise InputError("The noise is read from a log. Give it a number in --game.")
    choice = replace(choice, values=values)
    setup.menus.game(choice)
    return replace(setup, noise=game.noise).with_game(choice)


def _seated(setup: Setup, chosen: Sequence[Choice]) -> Setup:
    """Equal groups: the n-th takes the n-th choice for each decision, or else a usual rule."""
    menus, usual = setup.menus, dict(setup.with_group().groups[0].rules)
    serving = {
        decision.name: [choice for choice in chosen if choice.name in menus.rules_for(decision)]
        for decision in setup.decisions
    }
    for choice in chosen:
        if not any(choice in choices for choices in serving.values()):
            raise InputError(
                f"{choice.name} makes none of the decisions of {setup.game.name}. Choose its "
                "game with --game."
            )
    count = max(map(len, serving.values()))
    if count > MAX_GROUPS:
        raise InputError(f"The explorer holds up to {MAX_GROUPS} groups. Name fewer rules or fits.")
    rules = [
        usual | {name: choices[index] for name, choices in serving.items() if index < len(choices)}
        for index in range(count)
    ]
    return replace(setup, groups=tuple(GroupSetup(held, round(1 / count, 2)) for held in rules))
