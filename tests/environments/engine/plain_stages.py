"""The games with several stages, one agent at a time, sharing no code with the engine.

Like `plain`, it follows a log. It yields each row with the probability of its move and its payoff.
"""

from collections import defaultdict
from statistics import NormalDist, fmean


def censored(amount, aim, spread, largest):
    below = NormalDist(aim, spread).cdf
    return (1 if amount == largest else below(amount + 0.5)) - (amount and below(amount - 0.5))


class Contributor:
    last, played = None, 0

    def chance(self, amount, endowment):
        aim, repeats = 10, 0
        if self.last:
            mine, others, received = self.last
            if mine < others - 1e-9:
                aim = mine + 0.3 * (others - mine) + 0.5 * received
            else:
                aim = mine - 0.6 * (mine - others) - 0.2 * received
            aim, repeats = aim - 0.1 * 3 * self.played, 0.25
        chance = (1 - repeats) * censored(amount, aim, 3, endowment)
        chance += repeats and repeats * (amount == mine)
        return 0.9 * chance + 0.1 / (endowment + 1)


class FreeRider:
    played = 0

    def chance(self, amount, endowment):
        return float(amount == 0)


def punisher(points, mine, theirs):
    aim = -1 + 0.5 * max(mine - theirs, 0) + 0.2 * max(theirs - mine, 0) - 0.05 * mine
    return censored(points, aim, 2, 10)


class Network:
    """Who is linked to whom, and everyone's last moves, as the link stage needs them."""

    def __init__(self, rows, recall):
        self.links = {
            frozenset((row.participant, to)) for row in rows for to in row.partner.split("|")
        }
        self.moves, self.recall = defaultdict(list), recall

    def neighbours(self, me):
        return sorted(end for link in self.links if me in link for end in link - {me})

    def reputation(self, player):
        return fmean(self.moves[player][-self.recall :] or [1])

    def note(self, rows, largest):
        shares = defaultdict(list)
        for row in rows:
            shares[row.participant].append(row.action / largest(row))
        assert set(shares) == {player for link in self.links for player in link}
        for player, made in shares.items():
            met = [to for row in rows if row.participant == player for to in row.partner.split("|")]
            assert sorted(met) == self.neighbours(player)
            self.moves[player].append(fmean(made))

    def review(self, rows):
        answers = defaultdict(list)
        for row in rows:
            pair = frozenset((row.participant, row.partner))
            good, bad = (0.9, 0.4) if pair in self.links else (0.7, 0.2)
            chance = bad + (good - bad) * self.reputation(row.partner)
            yield row, chance if row.action else 1 - chance, 0
            answers[pair].append(row.action)
        for pair, said in answers.items():
            assert len(said) == (1 if pair in self.links else 2)
            self.links = self.links | {pair} if all(said) else self.links - {pair}


def rounds_of(log):
    for (session, match, _), rows in log.groupby(["session", "match", "round"]):
        stages = defaultdict(list)
        for row in rows.itertuples():
            stages[row.decision].append(row)
        yield (session, match), stages


def follow_public_goods(log, endowment_of, multiplier, fine, recall=1):
    players, networks = {}, {}
    for match, stages in rounds_of(log):
        gave = {row.participant: row.action for row in stages["contribute"]}
        near = {row.participant: row.partner.split("|") for row in stages["contribute"]}
        received = defaultdict(float)
        for row in stages["punish"]:
            received[row.partner] += row.action
            chance = punisher(row.action, gave[row.participant], gave[row.partner])
            yield row, float(row.action == 0) if row.players == "free" else chance, -row.action
        assert len(stages["punish"]) == (sum(map(len, near.values())) if fine else 0)
        for row in stages["contribute"]:
            me, endowment = row.participant, endowment_of(row)
            kind = FreeRider if row.players == "free" else Contributor
            player = players.setdefault((match, me), kind())
            pots = [
                fmean(gave[member] for member in (host, *near[host])) for host in (me, *near[me])
            ]
            earned = endowment - gave[me] + multiplier * fmean(pots) - fine * received[me]
            yield row, player.chance(row.action, endowment), earned
            player.played += 1
            player.last = gave[me], fmean(gave[other] for other in near[me]), received[me]
        if "linked" in log:
            network = networks.setdefault(match, Network(stages["contribute"], recall))
            network.note(stages["contribute"], endowment_of)
            yield from network.review(stages["link"])


def follow_dilemma(log, recall):
    """Players cooperate by their partners' mean reputation, with 3 and 1 as benefit and cost."""
    networks = {}
    for match, stages in rounds_of(log):
        rows = stages["cooperate"]
        network = networks.setdefault(match, Network(rows, recall))
        did = {(row.participant, to): row.action for row in rows for to in row.partner.split("|")}
        for row in rows:
            partners = row.partner.split("|")
            chance = 0.2 + 0.6 * fmean(map(network.reputation, partners))
            earned = 3 * fmean(did[partner, row.participant] for partner in partners) - row.action
            yield row, chance if row.intended else 1 - chance, earned
        network.note(rows, lambda row: 1)
        yield from network.review(stages["link"])


def follow_trust(log):
    """Send 0 to 4, share or keep, and then fine or not."""
    for _, stages in rounds_of(log):
        sent = {(row.participant, row.partner): row.action for row in stages["send"]}
        shared = {(row.partner, row.participant): row.action for row in stages["share"]}
        fined = {(row.participant, row.partner): row.action for row in stages["fine"]}
        assert sent.keys() == shared.keys() == fined.keys()
        for row in stages["send"]:
            pair = row.participant, row.partner
            yield row, 1 / 5, 4 - sent[pair] + 1.5 * sent[pair] * shared[pair]
        for row in stages["share"]:
            pair = row.partner, row.participant
            chance = 0.1 + 0.2 * sent[pair]
            kept = 3 * sent[pair] / (2 if shared[pair] else 1)
            yield row, chance if row.action else 1 - chance, kept - 3 * fined[pair]
        for row in stages["fine"]:
            pair = row.participant, row.partner
            chance = 0.1 if shared[pair] else 0.2 * sent[pair]
            yield row, chance if row.action else 1 - chance, -row.action
