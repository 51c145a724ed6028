"""The designs of the public goods game, and its default rules, against plain reimplementations."""

import math
from collections import defaultdict
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from mesa_reciprocity.agents import InputError, PythonPlayer
from mesa_reciprocity.environments import Design, Replay, make_game, run
from mesa_reciprocity.inference import log_likelihood

RULES = ["responsive-contributor", "peer-punisher", "peer-rewarder"]
SANCTIONS = "punishment=5,punishment_cost=2,reward=3,reward_cost=4,points=6"
GAME = f"public-goods:r=2.2,endowment=12,{SANCTIONS}"


def played(game, structure="groups:size=20,members=5", rules=RULES, rounds=5, **more):
    return run(Design(game, structure, rules, rounds=rounds), seed=3, probabilities=True, **more)


def overall(result, statistic):
    return result.totals.query("players == 'all' and statistic == @statistic").value.mean()


@pytest.fixture(scope="module")
def log():
    return played(GAME).log


def plain_contribution(last, size, ending, flags):
    """Each amount's probability in GAME, with the rule's defaults."""
    pull = -0.15 + 0.45 * math.log(2.2 / 1.6) - 0.1 * math.log((size - 1) / 3) - 1.4 * ending
    framing = "all_or_nothing" in flags, "opt_out" in flags
    pull += {(0, 0): 0, (1, 0): 0.3, (0, 1): 0.55, (1, 1): 0.05}[framing]
    if not last:
        pull += 0.7
    else:
        mine, others, lost, gained = (tokens / 12 for tokens in last[-1])
        pull += 1.2 * (5 / 7 / 0.75) + 0.9 * ("chat" in flags) - 0.2 * ("earnings_shown" in flags)
        pull += 2 * fmean(own - theirs for own, theirs, *_ in last) / 12
        pull += (0.1 if mine < others - 1e-9 else -0.8) * math.tanh(2 * lost)
        pull += 0.8 * math.tanh(2 * gained)
    weights = []
    for amount in range(13):
        liking, end, graded = pull * amount / 12, amount in (0, 12), "all_or_nothing" not in flags
        weight = 6 if end else graded * 19 / 11
        if last:
            liking -= 0.6 * abs(amount / 12 - mine) + 3.7 * abs(amount / 12 - others)
            weight += graded * (amount == last[-1][0]) * (33 if end else 5.5)
        weights.append(weight * math.exp(liking))
    return [weight / sum(weights) for weight in weights]


def plain_punishment(mine, theirs, rest, flags):
    below, price, wealth = max(mine - theirs, 0) / 12, math.log(2 / 12 * 20), math.log(2.2 / 1.6)
    odds = -3.5 + 1.25 * (theirs < mine) + 1.25 * max(theirs - mine, 0) / 12
    odds += 4 * max(fmean(rest) - theirs, 0) / 12 - math.log(len(rest) / 3)
    odds += -0.75 * price + 2 * (5 / 7 - 0.75) + 0.15 * wealth
    odds -= 0.6 * ("chat" in flags) + 0.2 * ("punisher_shown" in flags)
    first = 1 / (1 + math.exp(-odds))
    mean = math.exp(0.7 * below + 0.4 * wealth - 1.3 * price)
    more = mean / (1 + mean)
    return [1 - first, *(first * more**k * (1 - more) for k in range(5)), first * more**5]


@pytest.mark.parametrize(
    ("flags", "structure", "ending"),
    [
        (
            "earnings_shown=true,punisher_shown=true",
            "groups:size=10,members=5",
            lambda number: 1 / (6 - number),
        ),
        ("chat=true,opt_out=true,continuation=0.7", "groups:size=6,members=2", lambda number: 0.3),
        ("all_or_nothing=true,opt_out=true", "well-mixed:size=12,degree=2", lambda number: 1),
    ],
)
def test_payoffs_efficiency_and_default_rules_are_as_written_out(flags, structure, ending):
    result = played(f"{GAME},{flags}", structure)
    flags = [flag.removesuffix("=true") for flag in flags.split(",")]
    history, earnings, rewards = defaultdict(list), [], 0
    for number, rows in result.log.groupby("round"):
        contributions = rows[rows.decision == "contribute"]
        gave = contributions.set_index("participant").action
        near = contributions.set_index("participant").partner.str.split("|")
        got = {"punish": defaultdict(float), "reward": defaultdict(float)}
        spent = defaultdict(float)
        for row in rows[rows.decision != "contribute"].itertuples():
            got[row.decision][row.partner] += row.action * {"punish": 5, "reward": 3}[row.decision]
            spent[row.participant] += (
                cost := row.action * {"punish": 2, "reward": 4}[row.decision]
            )
            assert row.payoff == -cost
            if row.decision == "punish":
                rest = gave[[row.participant, *set(near[row.participant]) - {row.partner}]]
                mine, theirs = gave[row.participant], gave[row.partner]
                chances = plain_punishment(mine, theirs, rest, flags)
                assert row.p_simulated == pytest.approx(chances[int(row.action)])
        for row in contributions.itertuples():
            me = row.participant
            chances = plain_contribution(history[me], len(near[me]) + 1, ending(number), flags)
            assert row.p_simulated == pytest.approx(chances[int(row.action)])
            pot = fmean(gave[[host, *near[host]]].mean() for host in (me, *near[me]))
            earned = 12 - gave[me] + 2.2 * pot - got["punish"][me] + got["reward"][me]
            assert row.payoff == pytest.approx(earned)
            earnings.append(earned - spent[me])
            history[me].append(
                (gave[me], gave[near[me]].mean(), *(kind[me] for kind in got.values()))
            )
        rewards += sum(got["reward"].values())
    assert rewards > 0
    points = result.log.query("decision == 'reward'").action.mean()
    assert overall(result, "reward") == pytest.approx(points)
    assert overall(result, "efficiency") == pytest.approx(fmean(earnings) / (12 * 2.2))


def test_full_contribution_of_unequal_endowments_is_fully_efficient():
    game = "public-goods:r=1.5,endowment=4|10|7"
    result = played(game, "ring:size=7", "fixed-amount:amount=10", rounds=1)
    assert overall(result, "efficiency") == pytest.approx(1)


def test_the_default_rules_behave_alike_at_any_endowment():
    def shares(tokens):
        point = f"punishment={tokens * 0.15},punishment_cost={tokens / 20}"
        game = f"public-goods:r=1.6,endowment={tokens},{point}"
        result = played(game, "groups:size=2000", RULES[:2], rounds=8, log=False)
        return overall(result, "contribution") / tokens, overall(result, "efficiency")

    assert shares(100) == pytest.approx(shares(20), abs=0.03)


def test_a_threat_fades_as_points_cease_to_hurt():
    def giving(point):
        game = f"public-goods:r=1.6,endowment=20,{point}"
        return overall(played(game, "groups:size=2000", RULES[:2], log=False), "contribution")

    none, slight = giving("punishment=0"), giving("punishment=0.003,punishment_cost=0.001")
    assert slight == pytest.approx(none, abs=0.6) and giving("punishment=3") > none + 1.5


class Halfhearted(PythonPlayer):
    decision = "contribute"

    def choose(self, situation):
        return 7


@pytest.mark.parametrize(
    ("rule", "share"),
    [
        ("fixed-amount:amount=3", 0),
        ("fixed-amount:amount=5", 0.5),
        ("fixed-amount:amount=6,lapse=0.4", 0.8),
        ("q-learning", 0.5),
        (Halfhearted, 1),
    ],
)
def test_any_rule_gives_all_or_nothing_where_the_game_says_so(rule, share):
    game = "public-goods:r=1.6,endowment=10,all_or_nothing=true"
    log = played(game, "groups:size=8", rule, rounds=1).log
    assert set(log.action) <= {0, 10}
    assert np.allclose(log.p_simulated, np.where(log.action == 10, share, 1 - share))
    if isinstance(rule, str):
        scored = log_likelihood(log, rule, game=game)
        assert np.allclose(scored.p_observed, log.p_simulated)
        assert np.allclose(scored.expected, 10 * share)


def test_an_amount_between_all_and_nothing_is_refused(log):
    with pytest.raises(InputError, match="all or nothing.*Drop all_or_nothing"):
        Replay(log, "contribute", f"{GAME},all_or_nothing=true")


def totals(log, unit):
    got = log.groupby(["decision", "round", "partner"]).action.sum()
    paid = -log[log.decision != "contribute"].groupby(["round", "participant"]).payoff.sum()
    rows = log[log.decision == "contribute"].drop(columns="payoff")
    keys = list(zip(rows["round"], rows.participant, strict=True))
    punished, rewarded = (got[name][keys].to_numpy() for name in ("punish", "reward"))
    columns = {
        "points": {"received": punished, "rewarded": rewarded},
        "tokens": {"lost": 5 * punished, "gained": 3 * rewarded},
    }
    return rows.assign(**columns[unit], spent=paid[keys].to_numpy())


def nonzero(log):
    return log[(log.decision == "contribute") | (log.action > 0)]


def test_people_who_never_gave_a_point_are_still_in_their_group():
    log = pd.DataFrame(
        {
            "participant": ["a", "b", "c", "a"],
            "decision": ["contribute"] * 3 + ["punish"],
            "partner": [None, None, None, "c"],
            "action": [12, 6, 0, 2],
        }
    ).assign(group=1, round=1)
    outcome = Replay(log, "contribute", "public-goods:r=1.5,endowment=12,punishment=3").outcome
    assert list(outcome.others) == [3, 6, 9]
    assert list(outcome.lost) == [0, 0, 6]


@pytest.mark.parametrize(
    "shortened", [nonzero, lambda log: totals(log, "points"), lambda log: totals(log, "tokens")]
)
def test_nonzero_points_or_totals_say_all_that_contributors_knew(log, shortened):
    whole, short = (Replay(rows, "contribute", GAME) for rows in (log, shortened(log)))
    for name in ("received", "rewarded", "lost", "gained", "spent", "payoff"):
        assert whole.outcome[name].any()
        assert np.allclose(short.outcome[name], whole.outcome[name])
    scored = log_likelihood(shortened(log), RULES[0], game=GAME)
    assert np.allclose(scored.p_observed, scored.p_simulated)


@pytest.mark.parametrize("rule", RULES[1:])
def test_points_can_be_scored_where_only_the_nonzero_ones_are_listed(log, rule):
    whole, short = (log_likelihood(rows, rule, game=GAME) for rows in (log, nonzero(log)))
    assert len(short) == 20 * 4 * 5
    assert np.allclose(short.p_observed, whole.p_simulated)


def test_a_column_switches_punishment_off_in_one_condition():
    games = {fine: f"public-goods:r=1.6,endowment=20,punishment={fine}" for fine in (0, 3)}
    logs = [
        played(game, "groups:size=8", RULES[:2]).log.assign(session=f"{fine}", fine=fine)
        for fine, game in games.items()
    ]
    log, game = (
        pd.concat(logs, ignore_index=True),
        "public-goods:r=1.6,endowment=20,punishment=@fine",
    )
    scored = log_likelihood(log, RULES[0], game=game)
    assert np.allclose(scored.p_observed, scored.p_simulated)
    assert len(log_likelihood(nonzero(log), RULES[1], game=game)) == 8 * 3 * 5
    with pytest.raises(InputError, match="needs 'lost'.*column `lost`"):
        log_likelihood(log[log.decision == "contribute"], RULES[0], game=game)


def test_losses_in_a_log_are_not_taken_for_a_game_without_punishment(log):
    with pytest.raises(InputError, match="the game's punishment"):
        log_likelihood(totals(log, "tokens"), RULES[0], game="public-goods:r=2.2,endowment=12")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("endowment=20,punishment=3,points=1000000000", "points is 1,000,000,000"),
        ("endowment=1000000000", "endowment is 1e\\+09"),
        ("endowment=20,punishment_cost=2", "punishment_cost needs `punishment`"),
        ("endowment=20,punishment=3,reward_cost=2", "reward_cost needs `reward`"),
        ("reward=2", "reward needs an endowment"),
        ("all_or_nothing=true", "all_or_nothing needs an endowment"),
        ("endowment=20,chat=0.5", "chat of public-goods is 0.5. Give true or false"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_game(f"public-goods:{settings}")


def test_the_payoffs_and_efficiencies_that_alsobay_et_al_recorded(data):
    games = pd.read_csv(data / "alsobay2025_games.csv").query("has_rows == 1 and rounds <= 6")
    games = games.assign(
        loss=games.punishment * games.punishment_loss, gain=games.reward * games.reward_gain
    )
    rows = pd.read_csv(data / "alsobay2025.csv", dtype={"partner": "str"}).merge(games)
    rows = rows[rows.action.notna().groupby(rows.game).transform("all")]
    game = (
        "public-goods:endowment=20,r=@multiplier,all_or_nothing=@all_or_nothing,points=300,"
        "punishment=@loss,punishment_cost=@punishment_cost,reward=@gain,reward_cost=@reward_cost"
    )
    replay = Replay(rows.assign(session=rows.game, group=1), "contribute", game)
    efficiency = replay.play.game.statistics(replay.play)["efficiency"]()
    # The study rounded the pot, and then each share of it, to whole tokens.
    earned = efficiency * 20 * replay.log.multiplier
    assert len(games) > 30 and np.abs(earned - replay.log.payoff).max() <= 0.75
    misses = (efficiency - replay.log.efficiency).groupby(replay.log.game).mean()
    assert (misses.abs() * 20 * games.set_index("game").multiplier).max() <= 0.75
