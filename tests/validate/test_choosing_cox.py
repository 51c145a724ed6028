"""Does `compare` find Cox's rule in the logs that it made?"""

import pytest


@pytest.mark.validate
def test_it_is_top_in_nine_logs_of_ten(ranks_of):
    # This passes 1 time in 100 if the true rate is a half, and 91 if it is 0.95.
    assert ranks_of("cox", "accept", "propose").top.sum() >= 9
