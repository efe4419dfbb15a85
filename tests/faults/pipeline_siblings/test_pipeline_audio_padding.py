import pytest
import torch

from genfix.verify import pipeline_toys
from genfix.verify.pipeline_toys import QUESTIONS
from tests.faults import voices
from tests.support import assert_same_as_stock, close, mends

PATCH = "pipeline-audio-padding"
SENTENCES = ["yes", " ".join(QUESTIONS * 12), " ".join(QUESTIONS * 9)]


def audio(pipe, sentences, **options):
    return [torch.as_tensor(result["audio"]) for result in pipe(sentences, **options)]


@pytest.mark.parametrize(("sentences", "size"), [(SENTENCES, 1), (["yes", "yes"], 2)])
@voices.stock_speaks
def test_near_miss_no_batch_or_no_padding(sentences, size):
    assert_same_as_stock(lambda: audio(pipeline_toys.voice(), sentences, batch_size=size), PATCH)


@pytest.mark.parametrize("params", [{}, {"speaker_id": 1}])
@mends(PATCH, helped_by=voices.SPEAKING)
def test_vits(params):
    pipe = pipeline_toys.voice()
    batched = audio(pipe, SENTENCES, batch_size=3, forward_params=params)
    assert batched[0].shape == audio(pipe, SENTENCES[:1], forward_params=params)[0].shape
    for samples, sentence in zip(batched, SENTENCES, strict=True):
        close(samples.flatten(), pipe.model(**pipe.tokenizer(sentence, return_tensors="pt"), **params).waveform[0])


@mends(PATCH, helped_by=["pipeline-caller-arguments", *voices.SPEAKING])
def test_speech_t5():
    pipe, params = voices.speech_t5(), {"speaker_embeddings": torch.ones(1, 4), "threshold": 1.9, "maxlenratio": 4}
    pipe.model.speech_decoder_postnet.prob_out.register_forward_hook(stop_the_first_row_early())
    first, second = audio(pipe, list(QUESTIONS), batch_size=2, forward_params=params)
    assert (first.shape, second.dim()) == ((2 * 2 * 2,), 1)
    assert len(second) > len(first)


def stop_the_first_row_early():
    steps = []

    def verdicts(_, __, logits):
        steps.append(None)
        return torch.full_like(logits, -9).index_fill(0, torch.tensor(0), 9 if len(steps) == 2 else -9)

    return verdicts
