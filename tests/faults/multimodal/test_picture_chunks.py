import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass, model_of
from tests.faults.multimodal.talks import SYSTEM, Talk, models, or_its_error
from tests.support import assert_stands_aside, fails, hits_of, mends, raises_in_a_kernel, since, within

PATCH = "picture-chunks"
pytestmark = since("4.51.0")
LATE = [5, 9, 14, 8, -1, 7]
ON_4 = not within("5.0.0")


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


@pytest.mark.skipif(not ON_4, reason="only 4.x passes the picture with the first chunk")
@models("gemma3", "paligemma", *["qwen2-vl"] * within("4.54.0"))
@mends(PATCH)
def test_a_picture_in_the_first_chunk_that_needs_its_own_mask_or_positions(name):
    talk = Talk(name)
    talk.model.config.get_text_config().cache_implementation = None
    talk.check([-1, 5, 9, 14, 8, 7], prefill_chunk_size=7)


@pytest.mark.parametrize(
    ("name", "size", "is_kept"),
    [("llava", 7, False), ("llava", 8, True)] * ON_4
    + [("gemma3", size, size in (5, 9)) for size in (4, 5, 6, 8, 9)] * within("5.23.0")
    + [("paligemma", 8, False), ("paligemma", 9, True), ("qwen2-audio", 6, False), ("qwen2-audio", 7, True)]
    * within("5.23.0"),
)
def test_chunks_stay_up_to_the_size_at_which_they_go_wrong(name, size, is_kept):
    assert hits_of(PATCH, lambda: Talk(name).check(LATE, prefill_chunk_size=size)) == (not is_kept)


@since("5.23.0")
@pytest.mark.parametrize("size", [len(LONG) - 1, len(LONG)])
def test_embeddings_that_fit_one_chunk_are_left_to_stock(size):
    model = model_of("llama")
    options = {"inputs_embeds": model.get_input_embeddings()(torch.tensor([LONG])), "prefill_chunk_size": size}
    assert hits_of(PATCH, lambda: assert_as_in_one_pass(model, LONG, **options)) == (size < len(LONG))


@pytest.mark.skipif(within("5.18.0"), reason="pictures are encoded by then")
def test_near_miss_beams_whose_pictures_cannot_be_told_apart():
    def run():
        talk = Talk("llava")
        five = talk.inputs([-1, -2, -5, -6, -7])["pixel_values"]
        return or_its_error(talk.generate, LATE, [-2, -5, 7], pixel_values=five, num_beams=2, prefill_chunk_size=3)

    assert_stands_aside(run, PATCH)


def test_the_users_own_type_error_stays():
    def cancel(*_):
        raise TypeError("cancelled")

    genfix.apply(PATCH)
    with pytest.raises(TypeError, match=r"^cancelled$"):
        Talk("paligemma").generate(LATE, prefill_chunk_size=3, logits_processor=[cancel])


@raises_in_a_kernel
@pytest.mark.skipif(not within("4.56.0"), reason="the cache then takes other arguments")
def test_a_static_cache_that_is_too_short_keeps_its_error():
    genfix.apply(PATCH)
    talk = Talk("paligemma")
    cache = transformers.StaticCache(config=talk.model.config.text_config, max_cache_len=10)
    with pytest.raises((IndexError, RuntimeError)) as raised:
        talk.generate(LATE, prefill_chunk_size=3, **{CACHE: cache})
    assert "chunks" not in str(raised.value)
