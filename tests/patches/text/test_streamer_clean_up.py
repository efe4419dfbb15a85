import pytest
import transformers

from genfix.doctor import toys
from tests.patches.text.streaming import assert_stream_equals_decode, feed, iterated
from tests.support import assert_same_as_stock, mends

PATCH = "streamer-clean-up"


@pytest.mark.parametrize("text", ["yes , no ?", "the n't😀 a 've", "one:\ntwo ."])
@mends(PATCH)
def test_clean_up_costs_no_character(text):
    assert_stream_equals_decode(toys.tokenizer(clean_up_tokenization_spaces=True), text, 3, 1)


def test_text_that_clean_up_cannot_reach_comes_in_stocks_pieces():
    tokenizer = toys.tokenizer(clean_up_tokenization_spaces=True)
    assert_same_as_stock(lambda: iterated(tokenizer, [5], tokenizer.encode("sky is blue, very deep.")), [PATCH])


@mends(PATCH, faulty=False)
def test_a_subclass_keeps_its_state_and_is_not_finalized_early():
    events = []

    class Closing(transformers.TextStreamer):
        text = ""

        def on_finalized_text(self, text, stream_end=False):
            self.text += text

        def __del__(self):
            events.append("closed")

    streamer = feed(Closing(toys.tokenizer(clean_up_tokenization_spaces=True)), [5], toys.tokens("sky is"))
    assert (streamer.text, events) == ("the sky is", [])
