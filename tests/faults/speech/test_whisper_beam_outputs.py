import torch

from genfix.faults.speech.whisper_beam_outputs.fix import _along
from genfix.toys import speech
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    mends,
    since,
)

PATCH = "whisper-beam-outputs"
pytestmark = since("4.43.0")


def generate(**options):
    model, features = speech.random_whisper(), speech.features(speech.recording(2, sky=0), speech.recording(2, mer=1))
    output = model.generate(features, language="en", task="transcribe", max_new_tokens=5, **options, **SCORED)
    return output, model(features, decoder_input_ids=output.sequences[:, :-1], output_hidden_states=True)


def test_near_miss_one_beam():
    assert_stands_aside(lambda: generate(output_logits=True)[0], PATCH)


@since("4.45.0")
def test_near_miss_the_scores_alone():
    assert_stands_aside(lambda: generate(num_beams=3)[0], PATCH)


@mends(PATCH)
def test_logits_scores_and_hidden_states_are_those_of_one_pass():
    output, right = generate(num_beams=3, length_penalty=0.0, output_logits=True, output_hidden_states=True)
    close(torch.stack(output.logits, dim=1), right.logits[:, -5:], 1e-3)
    close(output.decoder_hidden_states[-1][-1].view(2, -1), right.decoder_hidden_states[-1][:, -1], 1e-3)
    chosen = right.logits[:, -5:].log_softmax(-1).gather(2, output.sequences[:, -5:, None])
    close(torch.stack(output.scores, dim=1).gather(2, output.sequences[:, -5:, None]), chosen, 1e-3)
    close(output.sequences_scores, chosen.sum((1, 2)), 1e-3)


def test_each_step_has_the_rows_of_the_beams_and_after_the_end_the_sequences_own():
    steps = tuple((torch.arange(4) + 10 * step, None) for step in range(3))
    found = _along(steps, torch.tensor([[1, -1], [2, 0]]))
    assert [(rows.tolist(), other) for rows, other in found] == [([1, 2], None), ([10, 10], None), ([20, 21], None)]


@mends(PATCH)
def test_the_cross_attention_is_that_of_one_pass():
    model, features = speech.random_whisper(), speech.features(speech.recording(2, sky=0), speech.recording(2, mer=1))
    model.config._attn_implementation = "eager"
    options = {"language": "en", "task": "transcribe", "max_new_tokens": 3, "num_beams": 3, "output_attentions": True}
    output = model.generate(features, **options, **SCORED)
    right = model(features, decoder_input_ids=output.sequences[:, :-1], output_attentions=True)
    close(output.cross_attentions[-1][0].view(2, -1), right.cross_attentions[0][:, 0, -1], 1e-3)
