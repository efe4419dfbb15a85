import pytest
import torch

from genfix.toys import pipelines as pipeline_toys
from genfix.toys.pipelines import QUESTIONS
from tests.faults import voices
from tests.support import (
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    hits_of,
    mends,
    only_where_needed,
)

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


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_subclasses_gain_holds_to_the_end_and_a_model_may_return_tuples():
    def halved(self, inputs, **params):
        return type(self).__base__._forward(self, inputs, **params) / 2

    pipe = as_subclass(pipeline_toys.voice(), _forward=halved)
    right = [pipe.model(**pipe.tokenizer(sentence, return_tensors="pt")).waveform[0] / 2 for sentence in SENTENCES]
    pipe.model.config.return_dict = False
    for samples, alone in zip(audio(pipe, SENTENCES, batch_size=3), right, strict=True):
        close(samples.flatten(), alone)


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_subclass_that_returns_its_waveforms_in_a_tuple():
    def in_a_tuple(self, inputs, **params):
        return type(self).__base__._forward(self, inputs, **params), "more"

    pipe = as_subclass(pipeline_toys.voice(), _forward=in_a_tuple)
    for samples, sentence in zip(audio(pipe, SENTENCES, batch_size=3), SENTENCES, strict=True):
        close(samples.flatten(), pipe.model(**pipe.tokenizer(sentence, return_tensors="pt")).waveform[0])


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_subclass_that_changes_the_length_gets_silence_for_padding():
    def without_the_first_sample(self, inputs, **params):
        return type(self).__base__._forward(self, inputs, **params)[:, 1:]

    pipe = as_subclass(pipeline_toys.voice(), _forward=without_the_first_sample)
    short, long = (samples.flatten() for samples in audio(pipe, SENTENCES[:2], batch_size=2))
    alone = pipe.model(**pipe.tokenizer(SENTENCES[0], return_tensors="pt")).waveform[0, 1:]
    close(short, torch.nn.functional.pad(alone, (0, len(long) - len(alone))))


def stop_the_first_row_early():
    steps = []

    def verdicts(_, __, logits):
        steps.append(None)
        return torch.full_like(logits, -9).index_fill(0, torch.tensor(0), 9 if len(steps) == 2 else -9)

    return verdicts


@voices.stock_speaks
def test_near_miss_a_batch_with_the_models_own_output_after_one_that_was_cut():
    pipe, own = pipeline_toys.voice(), {"batch_size": 2, "forward_params": {"return_dict": True}}
    assert hits_of(PATCH, lambda: audio(pipe, SENTENCES[:2], batch_size=2))
    assert_stands_aside(lambda: audio(pipe, SENTENCES[:2], **own), PATCH)


SPEAKER = {"speaker_embeddings": torch.ones(1, 4), "threshold": 1.9, "maxlenratio": 4}


def from_speech_t5(sentences, size, change=lambda _: None):
    change(pipe := voices.speech_t5())
    return audio(pipe, sentences, batch_size=size, forward_params=dict(SPEAKER))


@voices.stock_speaks
def test_near_miss_a_batch_with_one_sentence_or_with_sentences_of_one_length():
    assert_stands_aside(lambda: audio(pipeline_toys.voice(), ["yes"], batch_size=2), PATCH)
    assert_stands_aside(lambda: from_speech_t5(["yes", "no"], 2), PATCH)


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_lone_sentence_in_a_batch_of_speech_t5_has_one_result():
    (batched,), (alone,) = (from_speech_t5(["yes"], size) for size in (2, 1))
    close(batched, alone)


@voices.stock_speaks
@pytest.mark.parametrize(
    "edit",
    [lambda waves: waves[:, 1:], lambda waves: waves[..., None].expand(-1, -1, 32), None],
)
def test_near_miss_a_vocoder_whose_output_does_not_line_up_with_the_frames_or_none(edit):
    def change(pipe):
        pipe.model.speech_decoder_postnet.prob_out.register_forward_hook(stop_the_first_row_early())
        pipe.vocoder.register_forward_hook(lambda _, __, waves: edit(waves))
        pipe.vocoder = edit and pipe.vocoder

    def outputs():
        change(pipe := as_subclass(voices.speech_t5(), postprocess=lambda _, waves: waves))
        return pipe(["yes", "no"], batch_size=2, forward_params=dict(SPEAKER))

    assert_stands_aside(outputs, PATCH)


@only_where_needed(PATCH)
def test_near_miss_a_subclass_that_makes_the_waveforms_itself():
    pipe = as_subclass(pipeline_toys.voice(), _forward=lambda _, inputs, **__: inputs["input_ids"].float())
    pipe.preprocess = lambda text: dict(pipe.tokenizer(text, return_tensors="pt"))
    assert_stands_aside(lambda: audio(pipe, list(QUESTIONS), batch_size=2), PATCH)


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_model_with_one_speaker_ignores_the_speaker_id_to_the_end():
    pipe = pipeline_toys.voice()
    pipe.model.config.num_speakers = 1
    short, _ = audio(pipe, SENTENCES[:2], batch_size=2, forward_params={"speaker_id": 1})
    close(short.flatten(), pipe.model(**pipe.tokenizer(SENTENCES[0], return_tensors="pt")).waveform[0])


@mends(PATCH, helped_by=voices.SPEAKING)
def test_a_short_row_of_speech_t5_ends_as_the_vocoder_ends_its_own_frames():
    pipe, spectrograms = voices.speech_t5(), []
    pipe.model.speech_decoder_postnet.prob_out.register_forward_hook(stop_the_first_row_early())
    pipe.vocoder.register_forward_pre_hook(lambda _, args: spectrograms.append(args[0].clone()))
    short, _ = audio(pipe, list(QUESTIONS), batch_size=2, forward_params=dict(SPEAKER))
    close(short, pipe.vocoder(spectrograms[0][0, :4]))


@voices.stock_speaks
def test_near_miss_a_batch_of_music():
    assert_stands_aside(lambda: audio(voices.music(), list(QUESTIONS), batch_size=2), PATCH)
