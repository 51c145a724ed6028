"""A model's likelihood through compiled loops, for estimation."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from ...agents.assignment import Floats, Indices
from ..likelihood.arrays import distinct
from ..likelihood.loops import WIDTH, Link, Span, loop_of
from .hierarchy import Hierarchy
from .predictors import Variables

# Below this much work for each, handing a part to another thread takes longer than doing it.
COST_PER_THREAD = 120_000


class CompiledLikelihood:
    """Its `keys` are the model's predictors, and a *cell* is a person's rows that agree on all."""

    def __init__(self, model: Hierarchy, pool: ThreadPoolExecutor | None, threads: int) -> None:
        self.model, self._pool, self._threads = model, pool, threads
        self.keys = list(model.predictors)
        person = model.sample.person
        self.first, self.cell = distinct(
            person, *(predictor.cell for predictor in model.predictors.values())
        )
        self.person = person[self.first]
        # Whose each scored row is.
        self.makers = person[model.scored]
        self.everyone = np.arange(len(model.people))
        self.loops = []
        for component in model.components:
            own = {k: key for k, key in model.keys(component.rule).items() if key in self.keys}
            links = {name: self._link(key) for name, key in own.items()}
            self.loops.append(loop_of(component.scorer, links, person, self.cell, model.scored))

    def touched_by(self, keys: Iterable[str]) -> list[int]:
        """The components whose likelihood depends on any of these parameters."""
        rules = {rule for key in keys for rule in self.model.estimated[key].rules}
        return [
            number
            for number, component in enumerate(self.model.components)
            if component.rule in rules
        ]

    def linear(self, variables: Variables, points: int) -> Floats:
        """Points × keys × cells."""
        linear = np.empty((points, len(self.keys), len(self.first)))
        for number, predictor in enumerate(self.model.predictors.values()):
            linear[:, number] = predictor.linear(variables)[:, predictor.cell[self.first]]
        return linear

    def fill(
        self, out: Floats, linear: Floats, components: Iterable[int], people: Indices | None = None
    ) -> None:
        """Write into components × points × participants. The result is the same on any cores."""
        people = self.everyone if people is None else people
        share = len(people) / len(self.everyone) * -(-len(linear) // WIDTH)
        for number in components:
            loop = self.loops[number]
            parts = min(self._threads, int(loop.cost * share / COST_PER_THREAD))
            if parts < 2 or not self._pool:
                loop(linear, people, out[number])
                continue
            size = -(-len(people) // parts)
            others = [
                self._pool.submit(loop, linear, people[start : start + size], out[number])
                for start in range(size, len(people), size)
            ]
            loop(linear, people[:size], out[number])
            for other in others:
                other.result()

    def by_row(self, linear: Floats) -> Floats:
        """Components × points × scored rows: the log of each move's probability."""
        chances = self.chances(linear, self.span(0, len(self.everyone)))
        return np.stack([np.log(each).take(column, axis=1) for each, column in chances])

    def chances(self, linear: Floats, span: Span) -> list[tuple[Floats, Indices]]:
        """Each component's `Loop.chances`. `linear` has the cells of the span alone."""
        each = self._pool.map if self._pool else map
        return list(each(lambda loop: loop.chances(linear, span), self.loops))

    def span(self, start: int, stop: int) -> Span:
        """Of the participants with these numbers."""
        ends = (np.searchsorted(owners, [start, stop]) for owners in (self.person, self.makers))
        return Span(slice(start, stop), *(slice(*pair) for pair in ends))

    def _link(self, key: str) -> Link:
        prior = self.model.predictors[key].prior
        return Link(self.keys.index(key), prior.low, prior.high)


@contextmanager
def compiled_likelihood(model: Hierarchy, cores: int | None) -> Iterator[CompiledLikelihood]:
    from joblib import cpu_count

    threads = cores or cpu_count()
    # A library's own threads would add sums in an order that depends on their number.
    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        yield CompiledLikelihood(model, pool, threads)
