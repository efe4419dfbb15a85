import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys import vision
from tests.faults.pipelines import DOCUMENTS
from tests.support import (
    DEVICE,
    SCORED,
    as_subclass,
    assert_stands_aside,
    close,
    mends,
    only_where_needed,
    since,
)

PATCH = "watermark-vocabulary"
pytestmark = since("4.45.0")


def test_near_miss_a_model_with_a_size_of_its_own():
    model, watermark = toys.random_model(), transformers.WatermarkingConfig()
    assert_stands_aside(lambda: toys.answers(model, "one", watermarking_config=watermark, max_new_tokens=3), PATCH)


@mends(PATCH)
def test_the_scores_are_those_of_a_processor_made_by_hand():
    pipeline = vision.documents()
    model, pixels = pipeline.model, DOCUMENTS.encode(pipeline, 0)["pixel_values"]
    call = {"decoder_input_ids": torch.tensor([[5]]), "max_new_tokens": 4, **SCORED}
    by_hand = transformers.WatermarkLogitsProcessor(model.config.decoder.vocab_size, DEVICE, bias=3.0)
    output = model.generate(pixels, watermarking_config=transformers.WatermarkingConfig(bias=3.0), **call)
    close(torch.stack(output.scores), torch.stack(model.generate(pixels, logits_processor=[by_hand], **call).scores))
    assert not hasattr(model.config, "vocab_size")


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    "option", [{"guidance_scale": 2.0}, pytest.param({"prefill_chunk_size": 1}, marks=since("4.51.0"))]
)
def test_stocks_error_stays_where_guidance_would_keep_a_copy_of_the_model_or_chunks_would_be_wrong(option):
    pipeline = vision.documents()
    model, pixels = pipeline.model, DOCUMENTS.encode(pipeline, 0)["pixel_values"]
    call = {"decoder_input_ids": torch.tensor([[5]]), "watermarking_config": transformers.WatermarkingConfig()}
    with genfix.patched(only=PATCH), pytest.raises(AttributeError, match="vocab_size"):
        model.generate(pixels, **call, **option, max_new_tokens=2)


@only_where_needed(PATCH)
def test_stocks_error_stays_where_a_subclass_would_see_a_copy_of_the_model():
    pipeline = vision.documents()
    model, pixels = as_subclass(pipeline.model), DOCUMENTS.encode(pipeline, 0)["pixel_values"]
    call = {"decoder_input_ids": torch.tensor([[5]]), "watermarking_config": transformers.WatermarkingConfig()}
    with genfix.patched(only=PATCH), pytest.raises(AttributeError, match="vocab_size"):
        model.generate(pixels, **call, max_new_tokens=2)
