import pytest
from transformers.models.whisper import tokenization_whisper

import genfix
from genfix.faults.speech.asr_repeated_words.fix import _goes_back, _TimedToken
from tests.faults.pipelines import result_or_error
from tests.support import (
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "asr-repeated-words"


def merged(*chunks, duration=0.5):
    """Each chunk has a token for each start."""
    spans = [[(start, start + duration) for start in chunk] for chunk in chunks]
    return tokenization_whisper._find_longest_common_sequence([list(chunk.values()) for chunk in chunks], spans)[0]


@pytest.mark.parametrize("lag", [-0.2, 0.2, -3, 3])
def test_near_miss_the_second_chunk_times_the_overlap_differently(lag):
    second = {start + lag: token for start, token in {21: 1, 22: 2, 23: 3, 40: 8}.items()}
    assert_stands_aside(lambda: merged({10: 7, 21: 1, 22: 2, 23: 3}, second), PATCH)


@mends(PATCH)
def test_a_phrase_that_is_said_twice_is_there_twice():
    overlap = {21: 1, 22: 2, 23: 3, 26: 1, 27: 2, 28: 3}
    assert merged({10: 7, **overlap, 21: 9}, {**overlap, 40: 8})[2:] == [2, 3, 1, 2, 3, 8]


@mends(PATCH)
def test_words_that_last_until_long_after_the_next_has_begun_do_not_go_back_in_time():
    overlap = {21: 1, 22: 2, 23: 3, 26: 1, 27: 2, 28: 3}
    assert merged({10: 7, **overlap, 21: 9}, {**overlap, 40: 8}, duration=3)[2:] == [2, 3, 1, 2, 3, 8]


@pytest.mark.parametrize("lag", [0.9, -0.9, 1, -1, 1.5, -1.5])
@only_where_needed(PATCH)
def test_two_chunks_may_time_one_word_up_to_a_second_apart(lag):
    overlap = {21: 1, 22: 2, 23: 3, 26: 1, 27: 2, 28: 3}
    second = {start + lag: token for start, token in overlap.items()}
    with genfix.patched(only=PATCH):
        result = merged({10: 7, **overlap, 21: 9}, {**second, 40: 8})
    assert (result[2:] == [2, 3, 1, 2, 3, 8]) is (abs(lag) <= 1)


def test_near_miss_chunks_without_times():
    assert_stands_aside(lambda: tokenization_whisper._find_longest_common_sequence([[7, 1, 2], [1, 2, 8]]), PATCH)


@pytest.mark.parametrize(
    ("tokens", "starts"),
    [([[7, 1]], [[9, 2]]), ([[7, 1, 2], [1, 2, 8]], [[1, 2, 3], [2, 3]])],
    ids=["one chunk", "too few times"],
)
def test_near_miss_nothing_to_line_up_by_time(tokens, starts):
    spans = [[(start, start + 0.5) for start in chunk] for chunk in starts]
    assert_stands_aside(
        result_or_error(lambda: tokenization_whisper._find_longest_common_sequence(tokens, spans)), PATCH
    )


@pytest.mark.parametrize(("start", "goes_back"), [(6, False), (4, False), (3.9, True)])
def test_time_goes_back_only_by_more_than_a_second(start, goes_back):
    assert _goes_back([(0, 1), (5, 9), (start, 9)]) is goes_back


def test_a_set_has_a_word_once_for_each_time_that_it_is_said():
    assert len({_TimedToken(7, 1.0), _TimedToken(7, 1.5), _TimedToken(7, 5.0), _TimedToken(8, 1.0)}) == 3
