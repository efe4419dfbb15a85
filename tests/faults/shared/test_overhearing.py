"""Notes are taken only while someone listens."""

from genfix.faults.speech.overhearing import Overheard, chunks_in, take


def test_notes_belong_to_one_call():
    overheard = Overheard("test")

    def forward(*_):
        overheard.note(1)
        return overheard.is_listening()

    assert overheard.during(forward, None, None, {}) == (True, [1])
    assert not forward()


def test_an_entry_is_taken_with_and_without_batching():
    assert [chunks_in({"is_last": flags}) for flags in (True, [False, True])] == [1, 2]
    outputs = {"listed": [1], "bare": 2}
    assert ([take(outputs, key) for key in ("listed", "bare", "missing")], outputs) == ([1, 2, None], {})
