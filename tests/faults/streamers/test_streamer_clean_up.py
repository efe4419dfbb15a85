import io
from types import SimpleNamespace

import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.faults.streamers.streaming import assert_stream_equals_decode, feed, iterated
from tests.support import assert_same_as_stock, assert_stands_aside, mends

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


def test_near_miss_a_subclass_keeps_its_state_and_is_not_finalized_early():
    genfix.apply(PATCH)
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


def test_near_miss_only_the_space_is_held_back():
    genfix.apply(PATCH)
    streamer = transformers.TextIteratorStreamer(toys.tokenizer(clean_up_tokenization_spaces=True))
    streamer.put(torch.tensor(toys.tokens("the sky ▁")))
    assert "".join(streamer.text_queue.queue).startswith("the sky")


@pytest.mark.parametrize("block", [1, 2, 5])
@pytest.mark.parametrize("text", ["a  ' . n't 've", "a    , é .", "a 'r 'v n' 're !"])
@mends(PATCH)
def test_runs_of_spaces_and_contractions_in_blocks(text, block):
    tokenizer = toys.tokenizer()
    assert_stream_equals_decode(tokenizer, f"{text} yes{' ,' * 5} a", 1, block, clean_up_tokenization_spaces=True)


@mends(PATCH)
def test_a_batch_of_one_row_is_read_as_that_row():
    streamer = transformers.TextIteratorStreamer(toys.tokenizer(clean_up_tokenization_spaces=True))
    for text in ("the sky ▁", "! no ▁", ", a"):
        streamer.put(torch.tensor([toys.tokens(text)]))
    streamer.end()
    assert "".join(streamer) == "the sky! no,a"


@pytest.mark.parametrize(
    ("cleans_up", "options"),
    [(False, {}), (True, {"clean_up_tokenization_spaces": False}), (True, {"skip_prompt": True})],
)
def test_near_miss_no_clean_up_or_a_prompt_that_is_skipped(cleans_up, options):
    tokenizer = toys.tokenizer(clean_up_tokenization_spaces=cleans_up)
    assert_stands_aside(lambda: iterated(tokenizer, toys.tokens("the sky ▁"), [], **options), PATCH)


def test_near_miss_a_batch_of_two_rows_is_refused_by_stock():
    def put():
        streamer = transformers.TextStreamer(toys.tokenizer(clean_up_tokenization_spaces=True))
        with pytest.raises(ValueError, match="batch size 1"):
            streamer.put(torch.tensor([toys.tokens("the ▁")] * 2))

    assert_stands_aside(put, PATCH)


def test_near_miss_a_token_that_settles_the_text_is_not_decoded_twice():
    def decodings():
        tokenizer, calls = toys.tokenizer(clean_up_tokenization_spaces=True), []
        decode = tokenizer.decode
        tokenizer.decode = lambda *args, **kwargs: calls.append(None) or decode(*args, **kwargs)
        iterated(tokenizer, toys.tokens("▁ the"), toys.tokens("sky is a ."))
        return len(calls)

    assert_stands_aside(decodings, PATCH)


@mends(PATCH)
def test_a_tokenizer_that_can_only_decode():
    tokenizer = toys.tokenizer()
    decoder = SimpleNamespace(decode=tokenizer.decode)
    pieces = iterated(decoder, [], tokenizer.encode("yes , no ."), clean_up_tokenization_spaces=True)
    assert "".join(pieces) == "yes, no."
