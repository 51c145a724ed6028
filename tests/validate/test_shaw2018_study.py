import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.cli import main


@pytest.mark.validate
@pytest.mark.parametrize("size", [["--quick"], []], ids=["quick", "full"])
def test_the_design_tells_the_rules_apart_and_recovers_alpha(size, tmp_path):
    out = tmp_path / "shaw"
    done = CliRunner().invoke(main, ["reproduce", "shaw2018", *size, "--out", str(out)])
    assert done.exit_code == 0, done.output
    claims, ranking, people = (
        pd.read_csv(out / f"{name}.csv") for name in ("claims", "ranking", "players")
    )
    print(claims[["claim", "published", "ours", "agrees"]].to_string(), ranking, sep="\n")

    assert list(ranking.groupby("role").fit.first()) == ["cox-proposer", "cox-responder"]
    rivals = ranking[~ranking.fit.str.startswith("cox")]
    assert len(rivals) == 4 and (rivals.difference < -2 * rivals.difference_se).all()
    assert "not that people follow them" in (out / "report.html").read_text(encoding="utf-8")
    for role, own in people.groupby("role"):
        r = np.corrcoef(np.log(own.true_alpha), np.log(own.alpha))[0, 1]
        covered, given = own.true_alpha.between(own.low, own.high).sum(), own.low.count()
        print(f"{role}: log α has r = {r:.2f}; {covered} of {given} intervals hold the truth")
        assert len(own) == 19 and own.true_alpha.corr(own.alpha, method="spearman") > 0.6
