"""Which calls would be wrong for a cause that no patch of a logits processor corrects."""

import pytest
import torch
import transformers

import genfix
from genfix.support.prompt_faults import call_has_a_second_fault, has_a_fault_of_its_own, loop_has_a_second_fault
from genfix.toys.multimodal_calls import spelled
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.faults.caches.loops import as_in_a_call_with, cache_of_ones, left_by_generate, loop_call, with_a_soft_prompt
from tests.faults.caches.pictures import FIRST, TURN, Chat
from tests.support import SCORED, as_subclass, close, fails, needs_torch_2, since, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy


def has_a_fault(model, ids, model_kwargs, negative_mask=None, **options):
    call = {
        "encoder_input_ids": torch.tensor([ids]),
        "model_kwargs": {"attention_mask": torch.ones(1, len(ids)), **model_kwargs},
        "generation_config": transformers.GenerationConfig(max_length=20, use_cache=True, **options),
        "negative_prompt_attention_mask": negative_mask,
    }
    return call_has_a_second_fault(model, call)


@pytest.mark.parametrize(("count", "is_wrong"), [(1, False), (3, True), (5, True), (6, False)])
def test_ids_beside_a_cache_of_five_tokens(count, is_wrong):
    """Stock takes a lone id for a new token. Others must go on past the cache."""
    model = model_of("llama")
    cache = model.generate(torch.tensor([LONG[:5]]), max_new_tokens=1, **SCORED)[CACHE]
    assert has_a_fault(model, LONG[:count], {CACHE: cache}) is is_wrong


@since("4.49.0")
@pytest.mark.parametrize(("mask", "is_wrong"), [([[0, 1, 1], [0, 1, 1]], False), ([[0, 1, 1], [1, 1, 1]], True)])
def test_a_negative_prompt_that_attends_both_ways_sees_its_padding(mask, is_wrong):
    assert has_a_fault(toy("paligemma"), [5, 9], {}, torch.tensor(mask), guidance_scale=2.0) is is_wrong


@pytest.mark.parametrize(("scale", "is_wrong"), [(None, False), (1, False), (2, True)])
def test_guidance_overwrites_the_state_of_recurrent_gemma(scale, is_wrong):
    config = transformers.GenerationConfig(guidance_scale=scale)
    assert has_a_fault_of_its_own(toy("recurrent_gemma as CAUSAL_LM"), {}, config, 1) is is_wrong


def test_switch_transformers_has_a_fault_where_its_first_token_depends_on_later_ones():
    model, source = toy("switch_transformers as SEQ_TO_SEQ_CAUSAL_LM"), torch.tensor([[5, 12]])

    def first_logits(*written):
        return model(source, decoder_input_ids=torch.tensor([[1, *written]]), use_cache=False).logits[0, 0]

    is_causal = all(torch.allclose(first_logits(), first_logits(token, 40), atol=1e-4) for token in range(3, 64))
    assert has_a_fault_of_its_own(model, {}, transformers.GenerationConfig(), 1) is not is_causal


def predicted_and_seen(model, whole, cached, ids, **call):
    """What the predicate says of a call as its loop starts, and whether that call's first token is wrong."""

    def ask(self, input_ids, *args, **arguments):
        said.append(loop_has_a_second_fault(self, input_ids, arguments))
        return type(self).__base__._sample(self, input_ids, *args, **arguments)

    def check():
        close(model.generate(ids, **call, **{CACHE: cache}, max_new_tokens=1, **SCORED).scores[0], right, 1e-3)

    right, said = model(torch.tensor([whole])).logits[:, -1], []
    cache = model.generate(torch.tensor([cached]), max_new_tokens=1, **SCORED)[CACHE]
    as_subclass(model, _sample=ask)
    return said, [fails(check)]


@since("5.5.0")
@pytest.mark.parametrize("new", [2, 3, 4])
@pytest.mark.parametrize("form", ["ids with a full mask", "ids with positions", "embeddings with a full mask"])
def test_only_the_new_tokens_are_a_fault_exactly_where_stock_misreads_them(new, form):
    model, ids = model_of("llama"), torch.tensor([LONG[4 : 4 + new]])
    call = {"attention_mask": torch.ones(1, 4 + new).long()} if "mask" in form else {}
    call |= {} if "mask" in form else {"position_ids": torch.arange(4, 4 + new)[None]}
    if "embeddings" in form:
        ids, call["inputs_embeds"] = None, model.get_input_embeddings()(ids)
    said, seen = predicted_and_seen(model, LONG[: 4 + new], LONG[:4], ids, **call)
    # As many embeddings as cached tokens are right by chance, and the predicate does not count on that.
    assert said == ([True] if "embeddings" in form else seen)


@since("5.5.0")
@pytest.mark.parametrize("only", [[], ["recurrent-turn"]])
@pytest.mark.parametrize("length", [2, 5])
def test_a_recurrent_cache_with_no_new_token_is_a_fault_unless_the_prompt_is_read_again(only, length):
    with genfix.patched(only=only):
        said, seen = predicted_and_seen(toy("jamba"), LONG[:length], LONG[:5], torch.tensor([LONG[:length]]))
    assert said == seen == [not only]


@since("4.49.0")
@pytest.mark.parametrize(
    ("use_cache", "scale", "is_wrong"), [(False, 2.0, True), (True, 2.0, False), (False, 1, not within("5.18.0"))]
)
def test_a_prompt_that_attends_both_ways_sees_the_answer_without_a_cache(use_cache, scale, is_wrong):
    call = {
        "generation_config": transformers.GenerationConfig(max_length=20, use_cache=use_cache, guidance_scale=scale)
    }
    assert loop_has_a_second_fault(toy("paligemma"), torch.tensor([[5, 9]]), call) is is_wrong


@since("4.51.0")
@pytest.mark.parametrize(("name", "size", "is_wrong"), [("bart", 2, True), ("bart", None, False), ("llama", 2, False)])
def test_chunks_cut_the_mask_of_an_encoders_source(name, size, is_wrong):
    call = {"generation_config": transformers.GenerationConfig(max_length=20, prefill_chunk_size=size)}
    assert loop_has_a_second_fault(toy(name), torch.tensor([[5, 9]]), call) is is_wrong


def is_wrong_with(model, ids, call, *patches):
    with as_in_a_call_with(*patches):
        return loop_has_a_second_fault(model, torch.tensor([ids]), call)


def test_a_call_without_its_prompt_is_judged_by_its_options_alone():
    def asked(name, **options):
        return call_has_a_second_fault(toy(name), {"generation_config": transformers.GenerationConfig(**options)})

    assert not asked("llama", guidance_scale=2.0)
    assert asked("recurrent_gemma as CAUSAL_LM", guidance_scale=2.0)


def test_even_an_empty_cache_is_a_fault_if_it_is_switched_off():
    assert is_wrong_with(toy("llama"), LONG, loop_call(transformers.DynamicCache(), 10, {"use_cache": False}))
    assert not is_wrong_with(toy("llama"), LONG, loop_call(None, 10, {"use_cache": False}))


@pytest.mark.skipif(not within("4.44.0", "4.48.0"), reason="only there can a patch give Gemma 2 its window")
@pytest.mark.parametrize("needs_the_patch", ["a dynamic cache", "padding"])
@pytest.mark.parametrize(
    ("patches", "max_length", "is_compiled", "is_wrong"),
    [
        ([], 7, False, True),
        ([], 6, False, False),
        (["sliding-window-mask"], 7, False, False),
        pytest.param(["sliding-window-mask"], 7, True, True, marks=needs_torch_2),
    ],
)
def test_gemma_2_past_its_window_needs_the_right_mask(needs_the_patch, patches, max_length, is_compiled, is_wrong):
    model, call = model_of("gemma2", sliding_window=6), loop_call(None, 4, {"max_length": max_length})
    if is_compiled:
        model.forward = torch.compile(model.forward, backend="eager")
    assert not is_wrong_with(model, LONG[:4], call, *patches)
    assert not is_wrong_with(model, LONG[:4], {**call, "attention_mask": None}, *patches)
    if needs_the_patch == "padding":
        call["attention_mask"][0, 0] = 0
    else:
        call[CACHE] = transformers.DynamicCache()
    assert is_wrong_with(model, LONG[:4], call, *patches) is is_wrong


@since("4.44.0")
def test_gemma_2_sizes_its_mask_by_the_ids_before_4_45():
    call = loop_call(inputs_embeds=torch.zeros(1, 3, 16))
    assert has_a_fault_of_its_own(model_of("gemma2"), call, call["generation_config"], 1) is not within("4.45.0")


@pytest.mark.skipif(not within("4.49.0", "4.53.0"), reason="Gemma 2 has another cache on other releases")
@pytest.mark.parametrize(("length", "is_wrong"), [(5, True), (6, True), (7, True), (8, False)])
def test_a_hybrid_cache_is_counted_past_its_window(length, is_wrong):
    model = model_of("gemma2")
    assert is_wrong_with(model, LONG[:length], loop_call(left_by_generate(model, LONG[:7]), length)) is is_wrong


@pytest.mark.parametrize("new", [1, 2])
def test_git_takes_only_one_token_after_its_cache_before_5_3(new):
    call = loop_call(cache_of_ones(3), 3 + new)
    assert is_wrong_with(toy("git as CAUSAL_LM"), LONG[: 3 + new], call) is (new == 2 and not within("5.3.0"))


@since("4.49.0")
@pytest.mark.parametrize(
    ("new", "patches", "is_wrong"), [(1, [], False), (2, [], True), (2, ["recurrent-turn"], False)]
)
def test_several_tokens_after_a_recurrent_state_need_their_patch(new, patches, is_wrong):
    call = loop_call(left_by_generate(toy("jamba"), LONG[:3]), 3 + new)
    assert is_wrong_with(toy("jamba"), LONG[: 3 + new], call, *patches) is is_wrong


@since("4.49.0")
@pytest.mark.parametrize(("length", "is_wrong"), [(3, True), (4, False), (5, True)])
def test_peft_feeds_one_token_after_a_cache_with_a_soft_prompt(length, is_wrong):
    assert is_wrong_with(with_a_soft_prompt("llama"), LONG[:length], loop_call(cache_of_ones(5), length)) is is_wrong


@pytest.mark.skipif(not within("4.54.0", "5.4.0"), reason="only there does LFM2 misplace its first steps")
@pytest.mark.parametrize(
    ("cached", "length", "masked", "options", "is_wrong"),
    [
        (0, 1, 1, {"max_length": 3}, True),
        (0, 1, 1, {"max_length": 2}, False),
        (0, 1, 1, {"use_cache": False}, False),
        (0, 2, 2, {}, False),
        (1, 2, 2, {}, True),
        (1, 1, 2, {}, True),
        (1, 3, 3, {}, False),
        (2, 3, 3, {}, False),
        (2, 1, 3, {}, False),
    ],
)
def test_lfm2_misplaces_a_lone_token_before_its_convolution_is_full(cached, length, masked, options, is_wrong):
    call = loop_call(left_by_generate(toy("lfm2"), LONG[:cached]) if cached else None, masked, options)
    assert is_wrong_with(toy("lfm2"), LONG[masked - length : masked], call, "recurrent-turn") is is_wrong


@since("4.53.0")
def test_minimax_with_a_linear_first_layer_is_right_only_if_it_counts_its_cache():
    model = toy("minimax linear first")
    cache = left_by_generate(model, LONG[:3])
    assert is_wrong_with(model, LONG[:4], loop_call(cache, 4)) is (cache.get_seq_length() == 0)
    assert not is_wrong_with(model, LONG[:4], loop_call(type(cache)(), 4))


@since("4.49.0")
@pytest.mark.skipif(within("5.2.0", "5.3.0"), reason="even the offset of its own call needs `picture-positions`")
def test_the_offset_of_a_model_that_sees_must_be_that_of_the_cache():
    chat, family = Chat("qwen2-vl"), FAMILIES["qwen2-vl"]
    ids = [token for token, _ in spelled(family, FIRST + TURN)]
    assert not is_wrong_with(chat.model, ids, loop_call(chat.cache, len(ids)))
    chat.other_call()
    assert is_wrong_with(chat.model, ids, loop_call(chat.cache, len(ids)))


@pytest.mark.parametrize(
    ("kind", "call", "is_wrong"),
    [
        ("deepseek_v4", {"inputs_embeds": torch.zeros(1, 2, 16)}, True),
        ("open-llama", {"inputs_embeds": torch.zeros(1, 2, 16)}, True),
        ("fsmt", {"options": {"use_cache": False}}, True),
        ("fsmt", {"options": {"use_cache": False, "cache_implementation": "static"}}, True),
        ("kosmos-2.5", {"options": {"guidance_scale": 2.0}}, True),
        ("mamba2", {"options": {"num_beams": 2}}, not within("4.45.0")),
        ("rwkv", {"options": {"num_beams": 2}}, True),
        ("seamless_m4t", {"options": {"cache_implementation": "static"}}, within("4.56.0", "5.2.0")),
        ("rwkv", {"options": {"num_beams": 2, "use_cache": False}}, False),
    ],
)
def test_a_models_own_fault_takes_a_certain_kind_of_call(kind, call, is_wrong):
    model = toy("llama")
    model.config.model_type = kind
    said = [
        has_a_fault_of_its_own(model, one, one["generation_config"], 1)
        for one in (loop_call(**call), loop_call(None, 2))
    ]
    assert said == [is_wrong, False]
