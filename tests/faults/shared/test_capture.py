"""Notes are taken only while someone listens."""

from genfix.support.pipelines.capture import Capture, chunk_count, pop_field


def test_notes_belong_to_one_call():
    overheard = Capture("test")

    def forward(*_):
        overheard.record(1)
        return overheard.is_active()

    assert overheard.run(forward, None, None, {}) == (True, [1])
    assert not forward()


def test_an_entry_is_taken_with_and_without_batching():
    assert [chunk_count({"is_last": flags}) for flags in (True, [False, True])] == [1, 2]
    outputs = {"listed": [1], "bare": 2}
    assert ([pop_field(outputs, key) for key in ("listed", "bare", "missing")], outputs) == ([1, 2, None], {})
