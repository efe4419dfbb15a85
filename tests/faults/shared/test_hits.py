"""How hits are counted, apart from any patch. tests/engine/test_hits.py has the interface."""

import contextvars
import multiprocessing

from genfix.support import hits

FOLDER = "genfix.faults.streamers.streamer_spaces"


def test_a_call_counts_once_for_all_modules_of_a_patch_and_only_the_first_hit_is_logged(monkeypatch, caplog):
    def call():
        hits.COUNTED.set(set())
        for module in ("fix", "other", "fix"):
            hits.hit(f"{FOLDER}.{module}")

    monkeypatch.setattr(hits, "_by_thread", {})
    monkeypatch.setattr(hits, "_first_hitters", {})
    with caplog.at_level("INFO", "genfix"):
        for _ in range(2):  # The second round stands for a forked child.
            hits._start_from_zero()
            caplog.clear()
            contextvars.copy_context().run(call)
            assert [message.split(".")[0] for message in caplog.messages] == ["streamer-spaces: first hit"]
            hits.hit(f"{FOLDER}.fix")
            hits.hit(f"{FOLDER}.fix")
            assert (hits.counts(), len(caplog.messages)) == ({"streamer-spaces": 3}, 1)


def test_a_fork_starts_from_zero_and_torch_compile_leaves_the_count_out_of_its_graph():
    hits.hit(f"{FOLDER}.fix")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert not pool.apply(hits.counts)
    assert hits.hit._dynamo_marked_constant
