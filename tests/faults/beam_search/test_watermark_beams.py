import pytest
import torch
import transformers

from genfix import toys
from tests.support import DEVICE, SCORED, assert_stands_aside, close, mends, since

PATCH = "watermark-beams"
pytestmark = since("4.46.0")


def watermark():
    return transformers.SynthIDTextWatermarkingConfig(ngram_len=3, keys=[3, 7, 11], sampling_table_size=64)


def generate(model, **options):
    return model.generate(**toys.batch(model, [5, 6], [7, 8]), max_new_tokens=6, **SCORED, **options)


def test_near_miss_sampling_with_a_watermark_and_beams_without():
    model = toys.random_model(eos=None)
    assert_stands_aside(lambda: generate(model, do_sample=True, watermarking_config=watermark()), PATCH)
    assert_stands_aside(lambda: generate(model, num_beams=3), PATCH)


@pytest.mark.parametrize("as_a_processor", [False, True])
@mends(PATCH)
def test_each_step_of_each_beam_is_marked_by_its_own_past(as_a_processor):
    model = toys.random_model("llama", eos=None)
    given = {"watermarking_config": watermark()}
    if as_a_processor:
        given = {"logits_processor": [watermark().construct_processor(toys.WORD_COUNT, DEVICE)]}
    output = generate(model, num_beams=3, num_return_sequences=3, **given)
    for row, path in zip(output.sequences[:, None], output.beam_indices, strict=True):
        alone, scores = watermark().construct_processor(toys.WORD_COUNT, DEVICE), model(row).logits.log_softmax(-1)
        right = [alone(row[:, :end], scores[:, end - 1])[0] for end in range(2, 8)]
        close(torch.stack([step[slot] for step, slot in zip(output.scores, path[:6], strict=True)]), torch.stack(right))
