import transformers
from hypothesis import given
from hypothesis import strategies as st

import genfix
from genfix import toys
from tests.faults.streamers.streaming import FRAGMENTS, assert_stream_equals_decode, feed, iterated
from tests.support import assert_same_as_stock, assert_stands_aside, examples, mends, within

PATCH = "streamer-spaces"
TOKENIZER = toys.tokenizer()


def test_near_miss_a_single_line_comes_in_stocks_pieces():
    assert_same_as_stock(lambda: iterated(TOKENIZER, [5], TOKENIZER.encode("sky is 中文 blue, very deep")))


@mends(PATCH, faulty=not within("5.24.0"))
def test_indentation_survives():
    assert_stream_equals_decode(TOKENIZER, "one:\n    two\n\n  中文 😀\n three", 5, 1)


@mends(PATCH)
def test_a_skipped_token_after_the_newline():
    assert_stream_equals_decode(TOKENIZER, "one two\n<s> three", 1, 1, skip_special_tokens=True)


@examples(60)
@given(
    text=st.lists(st.sampled_from(FRAGMENTS), min_size=3, max_size=14).map("".join),
    split=st.integers(1, 3),
    block=st.integers(1, 3),
    skip_special_tokens=st.booleans(),
    cleans_up=st.booleans(),
)
def test_the_joined_stream_equals_decode(text, split, block, skip_special_tokens, cleans_up):
    genfix.apply([PATCH, "streamer-clean-up"] if cleans_up else PATCH)
    options = {"skip_special_tokens": skip_special_tokens, "clean_up_tokenization_spaces": cleans_up}
    assert_stream_equals_decode(TOKENIZER, text, split, block, **options)


def test_near_miss_the_work_for_a_token_does_not_grow_with_the_lines():
    genfix.apply(PATCH)
    lengths = []

    class Counting(transformers.TextStreamer):
        def on_finalized_text(self, text, stream_end=False):
            lengths.append(len(self.token_cache))

    line = toys.tokens("one two <0x0A>")
    feed(Counting(TOKENIZER), [5], line * 50)
    assert max(lengths) <= len(line) + 1


def test_near_miss_a_skipped_prompt_and_a_first_word_count_no_hit():
    assert_stands_aside(lambda: iterated(TOKENIZER, toys.tokens("one <0x0A>"), [5, 6], skip_prompt=True), PATCH)
