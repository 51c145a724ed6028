import pandas as pd
import pytest
from click.testing import CliRunner
from mesa_reciprocity.cli import main


@pytest.mark.validate
def test_the_full_study(tmp_path):
    out = tmp_path / "han"
    done = CliRunner().invoke(main, ["reproduce", "han2018", "--out", str(out)])
    assert done.exit_code == 0, done.output
    claims, gaps = pd.read_csv(out / "claims.csv"), pd.read_csv(out / "gaps.csv")
    print(claims[["claim", "published", "ours", "agrees"]].to_string(), gaps.to_string(), sep="\n")

    offers = claims[claims.claim.str.startswith("Mean offer in the last 35")]
    assert len(offers) == 4
    assert (offers.ours.astype(float) - offers.published.astype(float)).abs().max() < 4
    # Thresholds drawn from one pool are independent of who meets whom.
    one_pool = gaps[gaps.responder == "the ring's pool for both"]
    assert len(one_pool) == 2 and (one_pool.gap.abs() < 4 * one_pool.se).all()
    assert gaps.responder.str.startswith("track-lowest").sum() == 8
    assert len(list((out / "figures").glob("*.png"))) == 4
