"""How reports speak of a simulation's statistics, and the scales on which they draw them."""

from ...agents.decisions import ACCEPT, COOPERATE, SEND
from ...environments.games.stages import main_decision
from ...scenarios.sweep import WhatIf

LABELS = {
    "cooperation": "Share of moves that cooperate",
    "acceptance": "Share of offers accepted",
    "generosity": "Share of generous proposals",
    "offer": "Offer (% of the pie)",
    "amount_offered": "Amount offered",
    "amount_sent": "Tokens sent",
    "amount_returned": "Tokens returned",
    "share_returned": "Share returned of what arrived",
    "investor_payoff": "Payoff as investor",
    "trustee_payoff": "Payoff as trustee",
    "threshold": "Threshold (% of the pie)",
    "contribution": "Contribution (tokens)",
    "efficiency": "Efficiency (1 = all give all)",
    "punishment": "Points given per co-player",
    "reward": "Reward points per co-player",
    "antisocial": "Antisocial points per co-player",
    "linking": "Share of links agreed to",
    "payoff": "Payoff per round",
    "gini": "Gini coefficient of payoffs",
    "degree": "Links per player",
    "isolated": "Share without a link",
    "share": "Share of the players",
}


def main_statistic(result: WhatIf) -> str:
    names = list(result.summary["statistic"].unique())
    shown = main_decision(result.conditions[0].game.stages)
    preferred = (COOPERATE.measure, ACCEPT.measure, SEND.measure, shown.measure, shown.name)
    return next((name for name in preferred if name in names), names[0])


def axis_label(result: WhatIf, statistic: str) -> str:
    """A user's decision may bear the name of one of our statistics, such as `share`."""
    game = result.conditions[0].game
    if statistic in ("share", "degree", "isolated") and any(
        decision.name == statistic for decision in game.decisions
    ):
        return f"Mean choice of '{statistic}'"
    return LABELS.get(statistic, statistic)


def limits(result: WhatIf, statistic: str) -> tuple[float, float] | None:
    """The ends of a share's colour scale, so that a colour means the same in every report."""
    decisions = [
        decision
        for each in result.conditions
        for decision in each.game.decisions
        if decision.yes_or_no
    ]
    shares = {name for decision in decisions for name in (decision.name, decision.measure)}
    return (0.0, 1.0) if statistic in {*shares, ACCEPT.measure, "isolated", "share"} else None
