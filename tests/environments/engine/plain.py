"""A plain reimplementation, one agent and one link at a time, that shares no code with the engine.

It follows a log: given who met whom and what they did, it works out the probability of each
intended move and each payoff.
"""

import math
from collections import defaultdict

import pytest


class Cure:
    def __init__(self):
        self.gap = 0

    def chance(self, row):
        return float(self.gap <= 1 + 1e-9)

    def learn(self, own, others, payoff, foregone):
        self.gap += own - others


class RothErev:
    def __init__(self, mean_payoff, lowest, options=2):
        self.q, self.lowest = [3.2 * mean_payoff / options] * options, lowest

    def chance(self, row):
        return (
            self.q[1] / sum(self.q) if len(self.q) == 2 else self.q[int(row.intended)] / sum(self.q)
        )

    def learn(self, own, others, payoff, foregone):
        reward = payoff - self.lowest
        adjacent = [j for j in (own - 1, own + 1) if 0 <= j < len(self.q)]
        self.q = [0.9 * q for q in self.q]
        self.q[int(own)] += 0.8 * reward
        for j in adjacent:
            self.q[int(j)] += 0.2 * reward / len(adjacent)


class LogitResponse:
    def __init__(self, options=2):
        self.paid = [0.0] * options

    def chance(self, row):
        weights = [math.exp(0.1 * paid) for paid in self.paid]
        return weights[1 if len(weights) == 2 else int(row.intended)] / sum(weights)

    def learn(self, own, others, payoff, foregone):
        self.paid = [foregone(option) for option in range(len(self.paid))]


class CoxResponder:
    def chance(self, row):
        return 1 / (1 + math.exp(-(0.41 * (row.offer - 30) + row.offer / (100 - row.offer))))

    def learn(self, *seen):
        pass


class CoxProposer:
    def __init__(self):
        self.earned, self.history = 50, []

    def chance(self, row):
        self.row = row
        p1, p2 = (
            (sum(yes for made, yes in self.history[-5:] if made == offer) + 1)
            / (sum(made == offer for made, _ in self.history[-5:]) + 2)
            for offer in (row.generous, row.selfish)
        )
        x1, x2 = 100 - row.generous, 100 - row.selfish
        d, n = p1 * (100 - x1) - p2 * (100 - x2), p2 * x2 - p1 * x1
        if abs(d) < 1e-9:
            return 0.0
        margin = (0.06 * (self.earned - 30) - n / d) * (1 if d > 0 else -1)
        return (1 + math.tanh(margin / 2)) / 2

    def learn(self, own, others, payoff, foregone):
        self.history.append((self.row.generous if own else self.row.selfish, others))
        self.earned = payoff


COUNTERPART = {"cooperate": "cooperate", "propose": "accept", "accept": "propose"}
COUNTERPART |= {"offer": "threshold", "threshold": "offer"}


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def follow(log, make_player, link_payoff):
    """Yield each row with the probability of its intended move and its payoff."""
    players = {}
    last_outcome = {}
    for (session, match, _), rows in log.groupby(["session", "match", "round"], sort=True):
        rows = list(rows.itertuples())
        moves, neighbours = {}, defaultdict(list)
        for row in rows:
            for partner in row.partner.split("|"):
                moves[row.decision, row.participant, partner] = row.action
                neighbours[row.participant].append(partner)
        for row in rows:
            partners = row.partner.split("|")
            key = session, match, row.decision, row.participant, row.state
            if key not in players:
                players[key] = make_player(row)
            answers = [
                moves[COUNTERPART[row.decision], partner, row.participant] for partner in partners
            ]

            def paid(own, row=row, partners=partners, answers=answers, when=(session, match)):
                if link_payoff == "public goods":
                    return public_goods(row.participant, own, moves, neighbours)  # noqa: B023
                return mean(
                    link_payoff(
                        row, own, answer, last_outcome.get((*when, row.participant, partner))
                    )
                    for partner, answer in zip(partners, answers, strict=True)
                )

            chance = players[key].chance(row)
            if row.decision in ("cooperate", "propose", "accept") and row.intended == 0:
                chance = 1 - chance
            yield row, chance, paid(row.action)
            players[key].learn(row.action, mean(answers), paid(row.action), paid)
        for (decision, me, you), own in moves.items():
            last_outcome[session, match, me, you] = own, moves[COUNTERPART[decision], you, me]


def public_goods(me, own, moves, neighbours):
    def gives(player):
        return own if player == me else moves["cooperate", player, neighbours[player][0]]

    groups = [[host, *neighbours[host]] for host in (me, *neighbours[me])]
    return mean(1.5 * mean(map(gives, group)) - own for group in groups)


def crossed(first, second, every):
    """All pairs. `make test` runs every so many diagonals, and `make validate` the rest."""
    return [
        pytest.param(one, other, marks=[pytest.mark.validate] if (row + column) % every else [])
        for row, one in enumerate(first)
        for column, other in enumerate(second)
    ]
