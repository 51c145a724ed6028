"""The gallery's scenarios beside plain implementations. Give it a folder for the figures."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from mesa_reciprocity.reports.style import COLOURS, panels, styled
from mesa_reciprocity.scenarios import evolve

PAGE = Path(__file__).resolve().parents[1] / "docs" / "gallery.md"


def scenario(name: str) -> dict[str, Any]:
    text = PAGE.read_text(encoding="utf-8")
    return tomllib.loads(re.findall(rf"file: {name}.toml -->\n```toml\n(.*?)```", text, re.S)[0])


def shares(table: pd.DataFrame) -> pd.DataFrame:
    return table.query("statistic == 'share' and players == 'cooperators'")


def plain_nowak_may(lattice: Any, temptation: float, rounds: int) -> Any:
    """The lattice in each round, with 1 for a cooperator."""

    def around(values: Any) -> Any:
        return np.array([np.roll(values, (i, j), (0, 1)) for i in (0, 1, -1) for j in (0, 1, -1)])

    history = [lattice]
    for _ in range(rounds - 1):
        moves = around(history[-1])
        payoffs = moves.sum(axis=0) * np.where(history[-1], 1, temptation)
        history.append(np.take_along_axis(moves, around(payoffs).argmax(axis=0)[None], 0)[0])
    return np.array(history)


def plain_santos_pacheco(graph: nx.Graph, temptation: float, rounds: int, rng: Any) -> Any:
    """The share of cooperators in each round."""
    links = nx.to_scipy_sparse_array(graph)
    degree, moves, course = np.diff(links.indptr), rng.permutation(len(graph)) % 2, []
    for _ in range(rounds):
        course.append(moves.mean())
        payoffs = links @ moves * np.where(moves, 1, temptation)
        other = links.indices[links.indptr[:-1] + rng.integers(degree)]
        chance = (payoffs[other] - payoffs) / (temptation * np.maximum(degree, degree[other]))
        moves = np.where(rng.random(len(moves)) < chance, moves[other], moves)
    return np.array(course)


def nowak_may() -> tuple[Any, Any]:
    """Our result, and the plain lattices of as many replicates."""
    keys, rng = scenario("nowak-may"), np.random.default_rng(1)
    starts = (rng.random((keys["replicates"], 100, 100)) < 0.9).astype(np.int8)
    plain = np.array([plain_nowak_may(start, 1.85, keys["rounds"]) for start in starts])
    return evolve(keys, workers=1, progress=False), plain


def santos_pacheco() -> pd.DataFrame:
    """Each condition's `mean` share and its `se`, and the same for the plain implementation."""
    keys, rng = scenario("santos-pacheco"), np.random.default_rng(1)
    result: Any = evolve(keys, workers=1, progress=False)
    table, size, plain = shares(result.summary), keys["structure"]["size"], []
    graphs = {
        "ring": [nx.circulant_graph(size, (1, 2))] * 16,
        "scale-free": [nx.barabasi_albert_graph(size, 2, seed) for seed in range(16)],
    }
    for name, temptation in zip(table["structure.name"], table["game.T"], strict=True):
        courses = [
            plain_santos_pacheco(graph, temptation, keys["rounds"], rng) for graph in graphs[name]
        ]
        plain.append(np.array(courses)[:, -keys["last"] :].mean(axis=1))
    errors = np.std(plain, axis=1, ddof=1) / 16**0.5
    return table.assign(plain=np.mean(plain, axis=1), plain_se=errors)


@styled
def draw_nowak_may(result: Any, plain: Any) -> Any:
    figure, (course, lattice) = panels(2, size=(4.2, 3.2))
    ours = shares(result.rounds)
    course.plot(ours["round"], ours["mean"], label="this package")
    course.plot(ours["round"], plain.mean(axis=(0, 2, 3)), label="plain NumPy", linewidth=1)
    course.axhline(0.318, color="black", linewidth=0.8, linestyle=":", label="0.318")
    course.set(xlabel="Round", ylabel="Share of cooperators", ylim=(0, 1))
    course.legend()
    lattice.imshow(plain[0, -1])
    lattice.set(xticks=[], yticks=[], title="A plain lattice; cooperators are light")
    return figure


@styled
def draw_santos_pacheco(table: pd.DataFrame) -> Any:
    figure, (axes,) = panels()
    for colour, (name, rows) in zip(COLOURS, table.groupby("structure.name"), strict=False):
        style, at = {"color": colour, "marker": "o"}, rows["game.T"]
        axes.errorbar(at, rows["mean"], 2 * rows["se"], label=f"{name}, this package", **style)
        style |= {"linestyle": "none", "markerfacecolor": "white", "label": f"{name}, plain NumPy"}
        axes.errorbar(at + 0.015, rows["plain"], 2 * rows["plain_se"], **style)
    axes.set(xlabel="Temptation T", ylabel="Share of cooperators ± 2 standard errors")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


if __name__ == "__main__":
    chaos, networks = nowak_may(), santos_pacheco()
    print(shares(chaos[0].summary)[["mean", "se"]], "plain:", chaos[1][:, 150:].mean())
    print(networks[["structure.name", "game.T", "mean", "se", "plain", "plain_se"]])
    draw_nowak_may(*chaos).savefig(Path(sys.argv[1]) / "nowak-may.png", dpi=110)
    draw_santos_pacheco(networks).savefig(Path(sys.argv[1]) / "santos-pacheco.png", dpi=110)
