import pytest
import torch

import genfix
from genfix.verify import toys
from tests.faults.caches.calls import assert_as_without_a_cache, generate, model_of
from tests.support import assert_same_as_stock, close, mends, since, within

PATCH = "chunked-prefill"
pytestmark = since("4.51.0")


@pytest.mark.parametrize("options", ["padded", "prefix", "chunks samples", "chunks static"])
def test_near_miss_no_chunks_or_no_padding(options):
    model = model_of("llama")
    if "chunks" in options and within("5.0.0", "5.3.0"):
        pytest.skip("no call with chunks is a near miss on these releases")
    assert_same_as_stock(lambda: generate(model, *options.split())[1], PATCH)


@pytest.mark.parametrize("kind", ["llama", pytest.param("gpt2", marks=since("4.53.0"))])
@pytest.mark.parametrize("options", ["padded", "padded samples", "padded static"])
def test_a_padded_batch(kind, options):
    model = model_of(kind)
    if kind == "gpt2" and "static" in options and not within("4.54.0"):
        pytest.skip("GPT-2 takes no static cache yet")
    mends(PATCH, faulty=not within("5.1.0"))(assert_as_without_a_cache)(model, "chunks", *options.split())


@pytest.mark.parametrize("options", ["prefix", "prefix padded", "whole", "prefix samples"])
@mends(PATCH, helped_by=["reused-cache"])
def test_a_filled_cache(options):
    assert_as_without_a_cache(model_of("llama"), "chunks", *options.split())


@pytest.mark.skipif(within("5.21.0"), reason="stock refuses it, and the patch is not applied")
@pytest.mark.parametrize("options", ["embeds", "embeds padded", "embeds prefix"])
@mends(PATCH)
def test_embeddings(options):
    assert_as_without_a_cache(model_of("llama"), "chunks", *options.split())


@mends(PATCH, faulty=not within("5.1.0"))
def test_a_prompt_of_one_token():
    model = model_of("llama")
    inputs = {**toys.batch(model, [5]), "max_new_tokens": 3, "return_dict_in_generate": True, "output_logits": True}
    close(*(torch.stack(model.generate(**inputs, prefill_chunk_size=size).logits) for size in (3, None)))


@pytest.mark.parametrize("options", ["padded", pytest.param("prefix", marks=since("5.0.0"))])
def test_no_pass_reads_more_than_a_chunk(options):
    model, widths = model_of("llama"), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[1]))
    genfix.apply(PATCH)
    generate(model, "chunks", options)
    assert max(widths[options == "prefix" :]) == 3  # The first pass has made the cache.
