import sys

from tests.processes import ROOT, succeed


def test_two_ranks_make_equally_many_forward_passes_and_get_their_lone_results(tmp_path):
    succeed(sys.executable, "-m", "tests.harm.ranks", tmp_path / "meeting", cwd=ROOT)
