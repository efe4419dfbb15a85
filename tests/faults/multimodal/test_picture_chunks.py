import pytest
import torch

from tests.faults.caches.calls import LONG, assert_as_in_one_pass, model_of
from tests.faults.multimodal.talks import SYSTEM, Talk, models
from tests.support import assert_stands_aside, fails, hits_of, mends, since, within

PATCH = "picture-chunks"
pytestmark = since("4.51.0")
LATE = [5, 9, 14, 8, -1, 7]


@models("llava", "qwen2-audio")
def test_near_miss_no_chunks_or_no_picture(name):
    talk = Talk(name)
    assert hits_of(PATCH, lambda: talk.generate(LATE)) == 0
    assert hits_of(PATCH, lambda: fails(talk.generate, SYSTEM, prefill_chunk_size=2)) == 0


@pytest.mark.skipif(within("5.0.0", "5.23.0"), reason="there no chunk gets the picture")
def test_near_miss_chunks_that_stock_gives_their_picture():
    size = 3 if within("5.23.0") else 8
    assert_stands_aside(lambda: Talk("llava").check([-1, 5, 9, 14, 8, 7, 6, 4], prefill_chunk_size=size), PATCH)


@models("qwen2-audio", "gemma3", "paligemma", *["llava", "qwen2-vl", "idefics3"] * (not within("5.23.0")))
@mends(PATCH)
def test_a_picture_in_a_later_chunk(name):
    talk = Talk(name)
    talk.model.config.get_text_config().cache_implementation = None  # Gemma 3's own cache has another fault on 4.51.
    talk.check(LATE, prefill_chunk_size=3)


@since("5.23.0")
@mends(PATCH)
def test_ids_beside_embeddings():
    model = model_of("llama")
    assert_as_in_one_pass(
        model, LONG, inputs_embeds=model.get_input_embeddings()(torch.tensor([LONG])), prefill_chunk_size=3
    )


@pytest.mark.skipif(within("5.23.0"), reason="the last token is then in a chunk")
@mends(PATCH)
def test_a_picture_at_the_very_end_of_the_only_chunk():
    Talk("llava").check([5, 9, -1], prefill_chunk_size=30)
