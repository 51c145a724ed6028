"""Does `compare` keep the self-regarding rule, which Cox's contains, in the logs that it made?"""

import pytest


@pytest.mark.validate
def test_it_is_top_or_tied_in_nine_logs_of_ten(ranks_of):
    ranks = ranks_of("self-regarding", "accept", "propose")
    # This passes 1 time in 100 if the true rate is a half, and 91 if it is 0.95.
    assert (ranks.top | ranks.tied).sum() >= 9
