"""The paths that people run, each beside a lean peer that does the same work."""

import warnings
from collections.abc import Callable
from typing import Any

import mesa
import numpy as np
from mesa_reciprocity.agents import Player
from mesa_reciprocity.environments import Design, Fermi, ReciprocityModel, run
from mesa_reciprocity.scenarios import simulate

from . import lean
from .simulation import GAME, NOISE, PLAYERS, ROUNDS, Row, beside, per_move, timed

type Work = Callable[[], Any]


def measured(work: Work, count: int, repeats: int = 5) -> tuple[float, float]:
    """Seconds for each of `count`, and the answer. A first call loads or compiles."""
    work()
    return per_move(timed(lambda: work, repeats), count)


def row(work: str, ours: Any, peer: Any, target: str, unit: str, within: float) -> Row:
    shown = beside(work, ours, peer, target)
    return shown | {
        "ours": shown["ours"].replace("a move", unit),
        "agrees": abs(ours[1] - peer[1]) <= within,
    }


def sweep(players: int = PLAYERS, replicates: int = 20, rounds: int = ROUNDS) -> list[Row]:
    """Set-up and the result's tables count for us, and not for plain Mesa."""
    scenario = {"game": GAME, "structure": f"ring:size={players}", "players": {"rules": "cure"}}

    def ours() -> Any:
        with warnings.catch_warnings(action="ignore"):
            result = simulate(
                scenario | {"rounds": rounds}, replicates=replicates, workers=1, progress=False
            )
        return result.summary.set_index("statistic")["mean"]["cooperation"]

    def by_hand() -> Any:
        rng = np.random.default_rng(1)
        return np.mean(
            [lean.ring(players, rounds, NOISE, rng)[0].mean() for _ in range(replicates)]
        )

    moves = 4 * players * rounds
    plain = per_move(timed(lambda: lean.Ring(players, rounds, NOISE).run, 3), moves)
    us, loop = (measured(work, moves * replicates) for work in (ours, by_hand))
    work = f"simulate, CURE on a ring of {players:,}, {replicates} replicates"
    return [
        beside(f"{work}; plain Mesa", us, plain, "≥ 100"),
        beside(f"{work}; Numba by hand", us, loop, "≥ 0.5"),
    ]


def model_with_log(players: int = PLAYERS) -> list[Row]:
    def ours() -> Work:
        model = ReciprocityModel(GAME, f"ring:size={players}", "cure", rng=1)

        def work() -> Any:
            model.run_model()
            return model.log["action"].mean()

        return work

    moves = 4 * players * ROUNDS
    us = per_move(timed(ours, 7), moves)
    logged = per_move(timed(lambda: lean.LoggedRing(players, ROUNDS, NOISE).run, 3), moves)
    bare = per_move(timed(lambda: lean.Ring(players, ROUNDS, NOISE).run, 3), moves)
    work = "ReciprocityModel at its defaults, with its log as a table"
    return [
        beside(f"{work}; plain Mesa with a log", us, logged, "≥ 40"),
        beside(f"{work}; plain Mesa without one", us, bare, ""),
    ]


def own_model(rounds: int = 1000) -> list[Row]:
    def village(mind: Callable[[Any], Any]) -> Callable[[], Work]:
        return lambda: lean.Village(mind, 50, rounds, NOISE).run

    def calls(mind: Callable[[Any], Any]) -> Callable[[], Work]:
        def work(player: Any, partner: Any) -> float:
            yes = 0
            for turn in range(100 * rounds):
                yes += player.choose(partner)
                player.learn(partner, others=turn & 1)
            return yes / (100 * rounds)

        model = mesa.Model(rng=1)
        return lambda: lambda: work(mind(model), mesa.Agent(model))

    minds = (lambda model: Player("cure", rng=model.rng), lambda model: lean.Cure())

    def in_turns(kind: Callable[[Any], Callable[[], Work]]) -> Any:
        """So that a slow spell of the machine falls on both."""
        runs = [[per_move(timed(kind(mind), 1), 100 * rounds) for mind in minds] for _ in range(15)]
        return np.median(runs, axis=0)

    return [
        beside(work, *in_turns(kind), "")
        for work, kind in (
            ("Player.choose and learn in a Mesa model; plain Python", village),
            ("the two calls alone; plain Python", calls),
        )
    ]


def fermi(sweeps: int = 2000, side: int = 50) -> list[Row]:
    """The weak dilemma at T = 1.02, where cooperators and defectors live side by side."""
    game, players, count = "dilemma:R=1,S=0,T=1.02,P=0", {"allc": 0.5, "alld": 0.5}, side**2

    def ours(revising: str, rounds: int) -> Work:
        process = Fermi(revising=revising, selection=10, payoff="total")
        design = Design(game, f"lattice:size={count}", players, rounds=rounds, dynamics=process)

        def work() -> Any:
            totals = run(design, log=False, last=rounds // 2).totals
            return totals.query("statistic == 'cooperation' and players == 'all'").value.item()

        return work

    def by_hand() -> Any:
        return lean.fermi(side, sweeps, 1.02, 10.0, np.random.default_rng())[sweeps // 2 :].mean()

    peer = measured(by_hand, sweeps * count, 9)
    return [
        row(
            f'Fermi(revising="{name}"), {side} × {side}, {sweeps} sweeps; Numba by hand',
            measured(ours(name, rounds), sweeps * count, 9),
            peer,
            "≥ 0.33",
            "a revision",
            0.04,
        )
        for name, rounds in (("one", sweeps * count), ("sweep", sweeps))
    ]


def linking(large: int = 20_000, small: int = 1_000) -> list[Row]:
    def cost(size: int) -> tuple[float, float]:
        def prepare() -> Work:
            model = ReciprocityModel(GAME, f"ring:size={size}", "cure", log=False)

            def work() -> Any:
                seen = 0
                for label in range(1, 401):
                    model.link(label, label + 500)
                    seen += len(model.agent(label).neighbours)
                return seen / 400

            return work

        return per_move(timed(prepare, 5), 400)

    work = f"link(), then neighbours, at {large:,} nodes; the same at {small:,}"
    return [row(work, cost(large), cost(small), "about 1", "for both", 0)]
