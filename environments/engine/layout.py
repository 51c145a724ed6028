"""The links laid out as rows, for each stage."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...agents.assignment import Floats, Indices
from ...agents.decisions import Decision
from ...runtime.errors import InputError
from ..games import Game
from ..games.play import Ties
from .cohorts import Cohort, Rows
from .roster import Roster


@dataclass(eq=False)
class Layout:
    """A decision's rows, sorted by cohort so that each cohort has a slice."""

    ties: Ties
    cohorts: list[tuple[Cohort, Rows]]
    # Per link: its number among all links, and its reverse's among the other decision's.
    link: Indices
    other_link: Indices
    # Per link of a later stage: the first stage's link whose terms it shares.
    opening_link: Indices


def lay_out(
    game: Game, roster: Roster, edges: Indices, weights: Floats | None, directed: bool
) -> dict[Decision, Layout]:
    """Each edge is two links, one from either end; link k + len(edges) is link k reversed.

    If edges are `directed`, the first role moves along them and the second against them.
    The link stage has no rows until pairs come up for review.
    """
    source = np.concatenate([edges[:, 0], edges[:, 1]]) if game.has_partners else edges[:, 0]
    target = np.concatenate([edges[:, 1], edges[:, 0]]) if game.has_partners else edges[:, 1]
    check_roles(game, roster)
    links, position, row_of = {}, {}, {}
    for stage in game.stages:
        decision = stage.decision
        cohort = roster.cohort[decision][source]
        chosen = np.flatnonzero(
            (cohort >= 0) & (roster.cohort[game.counterpart(decision)][target] >= 0)
        )
        if directed:
            chosen = chosen[(chosen < len(edges)) == (stage.by == game.stages[0].by)]
        chosen = chosen[:0] if stage.rewires else chosen
        if game.moves_in(decision) == "one":
            chosen = chosen[stable_order(source[chosen])]
        if len(roster.cohorts[decision]) > 1:
            chosen = chosen[stable_order(cohort[chosen])]
        if game.moves_in(decision) == "one":
            row_of[decision] = np.cumsum(np.diff(source[chosen], prepend=-1) != 0) - 1
        links[decision] = chosen
        position[decision] = np.full(len(source), -1)
        position[decision][chosen] = np.arange(len(chosen))

    def rows_at(decision: Decision, at: Indices) -> Indices:
        return np.append(row_of[decision], -1)[at] if decision in row_of else at

    layouts, first = {}, game.stages[0]
    reverse = np.roll(np.arange(len(source)), len(edges))
    for stage, chosen in zip(game.stages, links.values(), strict=True):
        decision, counterpart = stage.decision, game.counterpart(stage.decision)
        back = reverse[chosen]
        other_link = opening_link = position[counterpart][back]
        other_row = rows_at(counterpart, other_link)
        peer = _reverses(source[chosen], target[chosen]) if directed else position[decision][back]
        peer_row = other_row if counterpart == decision else rows_at(decision, peer)
        row = row_of.get(decision)
        player = source[chosen] if row is None else source[chosen][np.diff(row, prepend=-1) != 0]
        ties = Ties(player, len(roster.group), row, target[chosen], other_row, peer_row)
        ties.summed = stage.summed
        ties.weight = None if weights is None else np.tile(weights, 2)[chosen]
        ties.sights = {
            sight: rows_at(sight.decision, position[sight.decision][chosen if sight.mine else back])
            for sight in game.sights(decision)
        }
        if stage is not first and ties.sights:
            opening_link = position[first.decision][chosen if stage.by == first.by else back]
        cohorts = cohort_rows(game, roster, decision, ties)
        layouts[decision] = Layout(ties, cohorts, chosen, other_link, opening_link)
    return layouts


def _reverses(source: Indices, target: Indices) -> Indices:
    """For each arrow, the place of the one that runs back, or −1."""
    size = max(source.max(initial=0), target.max(initial=0)) + 1
    keys, wanted = source * size + target, target * size + source
    order = np.argsort(keys)
    found = order[np.minimum(np.searchsorted(keys, wanted, sorter=order), len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


def stable_order(keys: Any) -> Indices:
    """A stable `argsort`, several times faster. Keys and places must each fit in 31 bits."""
    return np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 2**32 - 1


def check_roles(game: Game, roster: Roster) -> None:
    """Whoever makes one of a role's decisions makes them all."""
    leading: dict[str | None, Decision] = {}
    for stage in game.stages:
        if (lead := leading.setdefault(stage.by, stage.decision)) is stage.decision:
            continue
        leads, follows = (roster.cohort[decision] >= 0 for decision in (lead, stage.decision))
        if (leads != follows).any():
            player = np.argmax(leads != follows)
            held, lacking = (lead, stage.decision) if leads[player] else (stage.decision, lead)
            raise InputError(
                f"The players '{roster.group_names[roster.group[player]]}' hold a rule for "
                f"'{held}' but none for '{lacking}', which they must decide too. Give them one: "
                "`reciprocity rules` lists them."
            )


def cohort_rows(
    game: Game, roster: Roster, decision: Decision, ties: Ties
) -> list[tuple[Cohort, Rows]]:
    keys = ties.player * roster.size
    if game.memory_in(decision) == "per-partner":
        keys += ties.partner % roster.size
    elif ties.row is None and (most := ties.rows_per_player.max()) > 1:
        if not game.anonymous:
            raise InputError(
                "memory=shared with a move per link needs one partner a round, and some players "
                f"have {most}. Set moves=one or memory=per-partner."
            )
        # Several strangers at once: each state goes to whoever takes the same place among them.
        order = np.argsort(keys + ties.partner % roster.size)
        keys[order] += np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    cohorts = roster.cohorts[decision]
    bounds = np.searchsorted(roster.cohort[decision][ties.player], np.arange(len(cohorts) + 1))
    spans = [slice(low, high) for low, high in zip(bounds, bounds[1:], strict=False)]
    return [
        (cohort, Rows(span, ties.player[span], keys[span]))
        for cohort, span in zip(cohorts, spans, strict=True)
        if span.stop > span.start
    ]
