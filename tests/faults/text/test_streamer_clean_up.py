import io

import pytest
import torch
import transformers

from genfix.verify import toys
from tests.faults.text.streaming import assert_stream_equals_decode, feed, iterated
from tests.support import assert_same_as_stock, mends

PATCH = "streamer-clean-up"


def test_near_miss_text_that_clean_up_cannot_reach_comes_in_stocks_pieces():
    tokenizer = toys.tokenizer(clean_up_tokenization_spaces=True)
    assert_same_as_stock(lambda: iterated(tokenizer, [5], tokenizer.encode("sky is blue, very deep.")), [PATCH])


@pytest.mark.parametrize("text", ["the sky is blue", "the sky \nis"])
def test_near_miss_a_streamer_that_is_a_file_and_cancels_by_raising_is_as_stock(text):
    class Cancelling(transformers.TextStreamer, io.StringIO):
        def on_finalized_text(self, text, stream_end=False):
            self.write(text)
            if "sky" in text and not stream_end:
                raise InterruptedError

    def stream():
        streamer = Cancelling(toys.tokenizer(), clean_up_tokenization_spaces=True)
        io.StringIO.__init__(streamer)
        with pytest.raises(InterruptedError):
            feed(streamer, [], streamer.tokenizer.encode(text))
        streamer.end()
        return streamer.getvalue()

    assert_same_as_stock(stream)


@pytest.mark.parametrize("text", ["yes , no ?", "the n't😀 a 've", "one:\ntwo ."])
@mends(PATCH)
def test_clean_up_costs_no_character(text):
    assert_stream_equals_decode(toys.tokenizer(clean_up_tokenization_spaces=True), text, 3, 1)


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


@mends(PATCH)
def test_a_processor_in_the_place_of_the_tokenizer():
    tokenizer = toys.tokenizer(clean_up_tokenization_spaces=True)
    processor = transformers.TrOCRProcessor(transformers.ViTImageProcessor(), tokenizer)
    assert "".join(iterated(processor, [5], tokenizer.encode("yes , no !"))) == "the yes, no!"


@mends(PATCH, faulty=False)
def test_only_the_space_is_held_back():
    streamer = transformers.TextIteratorStreamer(toys.tokenizer(clean_up_tokenization_spaces=True))
    streamer.put(torch.tensor(toys.tokens("the sky ▁")))
    assert "".join(streamer.text_queue.queue).startswith("the sky")
