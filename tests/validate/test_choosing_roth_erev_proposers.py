"""Does `compare` find Roth-Erev learning in the logs of proposers who learn so?"""

import pytest


@pytest.mark.validate
def test_it_is_top_in_four_logs_of_five(ranks_of):
    # This passes 9 times in 100 if the true rate is 0.4, and 98 if it is 0.95.
    assert ranks_of("roth-erev", "propose").top.sum() >= 4
