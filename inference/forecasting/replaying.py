"""One part of a forecast: a refit, and its new people in designs whose moves are hidden."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...agents.rules.lab_people import LabPeople
from ...environments.logs.experiment import Experiment
from ...environments.logs.replay import Replay
from ...runtime.errors import InputError, ResultWarning
from ..checks.checking import PLACE
from ..checks.design import MissingDesign, Restaging
from ..checks.moves import batches
from ..checks.networks import ChosenNetworks
from ..checks.pairing import ORIGIN, names_nobody, paired_at_random
from ..checks.seating import restaged, with_lab_people
from ..estimation.results import Fit
from ..likelihood.preparing import PERSON
from ..posterior.columns import aligned
from .conditions import CELL, CONDITION, statistics_of
from .folds import Conditions

# Replicates are played side by side, in batches of about so many links.
BATCH_LINKS = 100_000
# An inner refit supplies only means, and its noise is allowed for.
INNER_REPLICATES = 40
INNER_SAMPLER = {"chains": 2, "draws": 250, "tune": 250}


@dataclass(frozen=True)
class Part:
    """The fit called `fit`, refitted without the conditions `unseen` if there are any."""

    fit: str
    unseen: Conditions
    # The log whose design is replayed, and its conditions that are, or else all.
    log: str
    tested: Conditions | None
    inner: bool


@dataclass(frozen=True)
class Forecaster:
    """All that the parts share. `designs` are marked logs without their moves."""

    fits: Mapping[str, Fit | LabPeople]
    decision: str
    roles: Mapping[str, Any]
    designs: Mapping[str, pd.DataFrame]
    # The experiment of each fit in each log.
    experiments: Mapping[tuple[str, str], Experiment]
    column: str | None
    replicates: int
    # Inner errors will widen the intervals, and those hold the error of the estimates too.
    widened: bool
    seed: int

    def __call__(self, part: Part) -> dict[str, Any]:
        # Every fit meets the same pairings and the same chances.
        key = [self.seed, part.inner, *sorted(part.unseen)]
        fitting, pairing, playing = np.random.SeedSequence(key).spawn(3)
        with warnings.catch_warnings():
            # Doubts about the log came with the fit. Refits that fail to converge are counted.
            warnings.simplefilter("ignore", ResultWarning)
            seed = int(fitting.generate_state(1)[0])
            fit = self._refitted(self.fits[part.fit], part, seed)
            roles = {name: self._refitted(role, part, seed) for name, role in self.roles.items()}
            replay, restaging, notes = self._staged(fit, roles, part, pairing)
            counted = restaging.replayed & (replay.log.get(ORIGIN, 0) >= np.zeros(len(replay.log)))
            if part.tested is not None:
                counted &= replay.log[CONDITION].isin(part.tested)
            count = min(self.replicates, INNER_REPLICATES) if part.inner else self.replicates
            played = _played(restaging, replay, np.asarray(counted), count, playing)
        refits = [source for source in (fit, *roles.values()) if isinstance(source, Fit)]
        converged = all(refit.diagnostics["converged"] for refit in refits)
        return played | {"notes": np.array(notes, dtype=str), "converged": np.array(converged)}

    def _staged(
        self,
        fit: Fit | LabPeople,
        roles: Mapping[str, Any],
        part: Part,
        seed: np.random.SeedSequence,
    ) -> tuple[Replay, Restaging | ChosenNetworks, list[str]]:
        log = self.designs[part.log]
        if part.tested is not None:
            tested = log[CONDITION].isin(part.tested)
            # People who met other conditions too play those as well, since they learn there.
            if tested.groupby([log[column] for column in PERSON]).nunique().max() > 1:
                tested = log.session.isin(log.session[tested])
            log = log[tested]
        replay = Replay(log, self.decision, self.experiments[part.fit, part.log])
        game, notes, roles = replay.game, list[str](), with_lab_people(fit, replay, roles)
        other = game.counterpart(replay.decision)
        answers = game.stage(replay.decision).sees
        if other.name not in (replay.decision.name, *roles):
            rows = len(replay.log)
            stimuli = (each.values(replay.situation, rows) for each in replay.decision.stimuli)
            if not (answers and pd.notna(next(stimuli, np.nan)).any()):
                raise MissingDesign(
                    f"A forecast uses none of the recorded moves, so somebody must decide "
                    f"'{other}'. Give lab-people, a fit or a rule for it with --other-role."
                )
        elif names_nobody(replay):
            by = fit.settings["by"] if isinstance(fit, Fit) else None
            apart = [CONDITION, by] if by else [CONDITION]
            replay, notes = paired_at_random(replay, np.random.default_rng(seed), apart)
        restaging = restaged(fit, replay, roles)
        if not part.unseen and isinstance(restaging, Restaging):
            restaging.design.check_sources()
        return replay, restaging, notes + restaging.notes

    def _refitted(self, fit: Any, part: Part, seed: int) -> Any:
        if not (part.unseen and isinstance(fit, Fit)):
            return fit
        fitted, column = self.designs[part.log], str(self.column)
        unseen = fitted[column][fitted[CONDITION].isin(part.unseen)].unique()
        table = fit.log if column in fit.log else aligned(fitted, fit.log, [column])
        kept = ~table[column].isin(unseen).to_numpy()
        if kept.all():
            return fit
        lean: dict[str, Any] = {}
        if fit.settings["method"] == "ml":
            lean = {"bootstrap": 0} if self.widened else {}
            lean |= {"starts": 1} if part.inner else {}
        elif part.inner:
            lean = {name: min(value, fit.settings[name]) for name, value in INNER_SAMPLER.items()}
        try:
            # Not `where`, under which rules would still learn from the hidden rows.
            scored = fit._record.rows(fit.scored, "score_where")[kept]
            lean |= {"log": fit.log[kept], "game": fit.experiment, "score_where": scored}
            return fit.refit(priors=fit.priors, seed=seed, cores=1, progress=False, **lean)
        except InputError as error:
            names = ", ".join(map(str, sorted(unseen)))
            raise InputError(f"{fit.label} fails without `{column}` {names}: {error}") from None


def _played(
    restaging: Restaging | ChosenNetworks,
    replay: Replay,
    counted: Any,
    count: int,
    seed: np.random.SeedSequence,
) -> dict[str, Any]:
    """Sums and counts: by statistic, replicate and cell, and by statistic and row."""
    log = replay.log
    names = list(statistics_of(replay.play))
    cells, cell = np.unique(log[CELL].where(counted, -1), return_inverse=True)
    by_cell = np.zeros((2, len(names), count * len(cells)))
    by_row = np.zeros((2, len(names), len(log)))
    bounds = np.array([[np.inf, -np.inf]] * len(names))
    links = pd.Series(replay.play.ties.links_per_row)
    parts = batches(count, links.groupby([log["match"], log["round"]]).sum().max(), BATCH_LINKS)
    for batch, stream in zip(parts, seed.spawn(len(parts)), strict=True):
        for replicate, row, play in restaging.plays(len(batch), stream):
            at = (replicate + batch[0]) * len(cells) + cell[row]
            for number, values in enumerate(statistics_of(play).values()):
                known = ~np.isnan(values)
                for kind, terms in enumerate((np.where(known, values, 0.0), known.astype(float))):
                    np.add.at(by_cell[kind, number], at, terms)
                    np.add.at(by_row[kind, number], row, terms)
                low, high = bounds[number]
                bounds[number] = values[known].min(initial=low), values[known].max(initial=high)
    by_cell = by_cell.reshape(2, len(names), count, -1)[..., cells >= 0]
    return {
        "statistics": np.array(names),
        "cells": cells[cells >= 0],
        "by_cell": by_cell,
        "rows": log[PLACE].to_numpy()[counted],
        "by_row": by_row[..., counted] / count,
        "bounds": bounds,
    }
