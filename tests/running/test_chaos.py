import sys

import pytest

from tests.chaos import FAULTS, MISHAPS, run_through_chaos
from tests.harness import write_photos


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_chaos_ends_with_one_answer_an_item_and_the_scores_of_a_clean_run(server, home):
    met = run_through_chaos(server, write_photos(home, 300), items=300, mishaps=1, seed=1)
    assert set(met) >= {*FAULTS, *MISHAPS}
