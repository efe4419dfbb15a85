import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.caches.chunked_prefill import fix
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    assert_as_in_one_pass,
    assert_as_without_a_cache,
    cache_of,
    generate,
    model_of,
)
from tests.faults.caches.loops import left_by_generate, loop_call, with_a_soft_prompt
from tests.harm.neighbours import tracers
from tests.support import (
    SCORED,
    as_subclass,
    assert_stands_aside,
    close,
    fails,
    mends,
    since,
    within,
)
from tools.search.models.toys import toy

PATCH = "chunked-prefill"
pytestmark = since("4.51.0")


@pytest.mark.parametrize("options", ["padded", "prefix", "chunks samples", "chunks static"])
def test_near_miss_no_chunks_or_no_padding(options):
    model = model_of("llama")
    if "chunks" in options and within("5.0.0", "5.3.0"):
        pytest.skip("no call with chunks is a near miss on these releases")
    assert_stands_aside(lambda: generate(model, *options.split())[1], PATCH)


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


def assert_the_second_row_is_as_alone(model):
    output = model.generate(**toys.batch(model, LONG, LONG[:4]), prefill_chunk_size=3, max_new_tokens=1, **SCORED)
    close(output.scores[0][1], model(torch.tensor([LONG[:4]])).logits[0, -1], 1e-3)


# On 4.52, Cohere 2 prepares its inputs by itself. Before that, `sliding-window-cache` turns its chunks off.
@pytest.mark.parametrize("name", ["llama", pytest.param("cohere2", marks=since("4.52.0"))])
@mends(PATCH, faulty=not within("5.1.0"))
def test_padding_in_a_later_row(name):
    if name == "cohere2" and within("5.4.0", "5.5.0"):
        pytest.skip("this release refuses Cohere 2's own default config")
    assert_the_second_row_is_as_alone(toy(name))


@pytest.mark.skipif(within("5.0.0"), reason="only 4.x has this method")
def test_a_tracer_on_the_loop_over_the_chunks_gets_no_stand_in():
    def check(_, run, args, __):
        assert isinstance(args[0], torch.nn.Module)
        return run()

    with tracers("bare", check, [(transformers.GenerationMixin, "_prefill_chunking")]), genfix.patched(only=PATCH):
        assert_the_second_row_is_as_alone(toy("llama"))


@since("5.5.0")
@mends(PATCH)
def test_a_filled_cache_with_layers_of_another_kind():
    model = toy("minimax")
    model.generation_config.disable_compile = True
    cache = model.generate(torch.tensor([LONG[:-1]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prefill_chunk_size=3)


@since("5.5.0")
def test_chunks_are_compiled_where_stocks_are():
    model, widths = model_of("llama"), []
    model.generation_config.compile_config = transformers.CompileConfig()
    model.generation_config.compile_config._compile_all_devices = True
    cache = transformers.StaticCache(config=model.config, max_cache_len=20)
    model(torch.tensor([LONG[:3]]), **{CACHE: cache})

    def compiled(**inputs):
        widths.append(inputs["input_ids"].shape[1])
        return model(**inputs)

    model.get_compiled_call = lambda _: compiled
    genfix.apply(PATCH)
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prefill_chunk_size=3)
    assert widths[:3] == [3, 3, 1]


@since("5.5.0")
@pytest.mark.skipif(within("5.21.0", "5.23.0"), reason="a known fault with no patch, as docs/patches.md says")
@mends(PATCH)
def test_token_types_are_cut_with_the_tokens():
    model, types = model_of("gpt2"), {"token_type_ids": torch.tensor([[1] * 4 + [2] * 6])}
    model.generation_config.eos_token_id = None
    inputs = {**toys.batch(model, LONG), **types}
    cache = model(**{name: value[:, :2] for name, value in inputs.items()}, use_cache=True)[CACHE]
    output = model.generate(**inputs, **{CACHE: cache}, prefill_chunk_size=3, max_new_tokens=1, **SCORED)
    close(output.scores[0], model(**inputs).logits[:, -1], 1e-3)


@pytest.mark.skipif(not within("4.51.0", "5.0.0"), reason="5.x has another loop for chunks")
def test_near_miss_only_the_new_tokens_with_a_mask_of_all():
    def turn():
        model = model_of("llama")
        inputs = toys.batch(model, LONG)
        call = {CACHE: cache_of(model, inputs, 6), "attention_mask": inputs["attention_mask"], "prefill_chunk_size": 3}
        try:
            return model.generate(inputs["input_ids"][:, 6:], max_new_tokens=2, **call)
        except (IndexError, RuntimeError) as error:
            return str(error)

    assert_stands_aside(turn, PATCH)


@pytest.mark.skipif(not within("4.51.0", "5.0.0"), reason="5.x has another loop for chunks")
def test_near_miss_a_model_whose_forward_takes_no_mask():
    def forward(self, input_ids, past_key_values=None, position_ids=None, cache_position=None, **_):
        where = {"position_ids": position_ids, "cache_position": cache_position}
        return type(self).__base__.forward(self, input_ids, past_key_values=past_key_values, **where)

    model = as_subclass(model_of("llama"), forward=forward)
    call = {"prefill_chunk_size": 3, "max_new_tokens": 2, **SCORED}
    assert_stands_aside(lambda: fails(model.generate, torch.tensor([LONG]), **call), PATCH)


@since("5.5.0")
def test_near_miss_a_soft_prompt_beside_a_filled_cache():
    def turn():
        cache = left_by_generate(toy("llama"), LONG[:3])
        return fails(model.generate, torch.tensor([LONG]), **{CACHE: cache}, prefill_chunk_size=3, max_new_tokens=1)

    model = with_a_soft_prompt("llama")
    assert_stands_aside(turn, PATCH)


@pytest.mark.skipif(not within("5.0.0", "5.21.0"), reason="only these have the patch on this loop")
@pytest.mark.parametrize(("length", "is_a_fault"), [(1, True), (2, False)])
def test_only_a_lone_token_goes_on_from_a_state_on_the_modules(length, is_a_fault):
    call = loop_call(None, length)
    said = fix._has_a_second_fault(
        toy("recurrent_gemma"), torch.tensor([LONG[:length]]), call, call["generation_config"]
    )
    assert said is is_a_fault


@pytest.mark.skipif(not within("5.0.0", "5.3.0"), reason="only these lose the cache between chunks")
@pytest.mark.parametrize(
    ("has_a_state", "positions", "use_cache", "is_mended"),
    [(False, 0, True, True), (False, 0, False, False), (True, 1, True, True), (True, 2, True, False)],
)
def test_a_mambas_chunks_are_mended_unless_its_state_would_be_lost(has_a_state, positions, use_cache, is_mended):
    model = toy("mamba")
    state = model(torch.tensor([LONG]), use_cache=True).cache_params if has_a_state else None
    call = {"cache_params": state, "cache_position": torch.arange(positions) + len(LONG), "use_cache": use_cache}
    assert fix._stock_fails(model, call) is is_mended


@pytest.mark.skipif(not within("5.0.0", "5.4.0"), reason="only these write a static cache from position 0")
@pytest.mark.parametrize("kind", ["dynamic", "static"])
def test_chunks_beside_a_filled_cache_of_either_kind(kind):
    genfix.apply(PATCH)
    model = model_of("llama")
    cache = left_by_generate(model, LONG[:4], cache_implementation=kind)
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prefill_chunk_size=3)


@since("5.5.0")
def test_a_tracer_on_the_prefill_gets_no_stand_in_for_a_compiled_model():
    def check(_, run, args, __):
        assert isinstance(args[0], torch.nn.Module)
        return run()

    model = model_of("llama")
    model.generation_config.compile_config = transformers.CompileConfig()
    model.generation_config.compile_config._compile_all_devices = True
    model(torch.tensor([LONG[:3]]), **{CACHE: (cache := transformers.StaticCache(model.config, max_cache_len=20))})
    with tracers("bare", check, [(transformers.GenerationMixin, "_prefill")]), genfix.patched(only=PATCH):
        assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prefill_chunk_size=3)
