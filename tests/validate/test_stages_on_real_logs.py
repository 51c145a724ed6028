"""Contributions, punishment and link choices of real people, and new people running free."""

import pandas as pd
import pytest
from mesa_reciprocity.environments import Design, Replay, run
from mesa_reciprocity.inference import fit, import_log

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::UserWarning")]

GAME = "public-goods:n=4,r=1.6,endowment=20"


def test_ten_cities(data):
    log, game = import_log(data / "herrmann2008.csv").log, f"{GAME},punishment=3"
    how = {"method": "ml", "pooling": "complete", "starts": 1, "bootstrap": 0, "progress": False}
    rules = "conditional-contributor", "punisher"
    fits = [fit(log, rule, game=game, by="city", seed=1, **how) for rule in rules]
    agents = {}
    for city in log.city.unique():
        players = [it.players("new", given={"city": city}) for it in fits]
        totals = run(Design(game, "groups:size=2000", players, rounds=10), seed=1, log=False).totals
        agents[city] = totals.query("players == 'all'").set_index("statistic").value
    table = pd.DataFrame(agents).T[["contribution", "antisocial"]]
    points = Replay(log, "punish", game)
    unprovoked = points.log.action * (points.situation.deviation >= 0)
    table["people's contribution"] = (
        log.query("decision == 'contribute'").groupby("city").action.mean()
    )
    table["people's antisocial"] = unprovoked.groupby(points.log.city).mean()
    errors = (table.contribution - table["people's contribution"]).abs()
    rank = table.antisocial.corr(table["people's antisocial"], method="spearman")
    print(
        f"\n{table.round(2)}\nerror {errors.mean():.2f}, worst {errors.max():.2f}, rank {rank:.2f}"
    )
    assert all(it.diagnostics["converged"] for it in fits)
    assert errors.mean() <= 1 and rank >= 0.8


def test_the_four_rates_of_linking(data):
    columns = {"participant": "player", "partner": "alter", "action": "nowtie"}
    columns |= {"linked": "previouslytie", "reputation": "alteraction"}
    options = {"columns": columns, "yes": 1, "decision": "link", "repeated": "none"}
    log = import_log(data / "gallup2017_links.csv", **options).log
    result = fit(log, "linker", pooling="complete", seed=1, progress=False)
    print(f"\n{result}")
    rates = result.population.set_index("parameter")["mean"]
    wanted = ["keep_cooperator", "keep_defector", "make_cooperator", "make_defector"]
    assert result.diagnostics["converged"]
    assert list(rates[wanted]) == pytest.approx([0.98, 0.41, 0.84, 0.26], abs=0.03)
