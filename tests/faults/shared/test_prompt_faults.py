"""Which calls would be wrong for a cause that no patch of a logits processor corrects."""

import pytest
import torch
import transformers

import genfix
from genfix.support.prompt_faults import call_has_a_second_fault, has_a_fault_of_its_own, loop_has_a_second_fault
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.support import SCORED, as_subclass, close, fails, since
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
    assert has_a_fault_of_its_own(toy("recurrent_gemma as CAUSAL_LM"), {}, config) is is_wrong


def test_switch_transformers_has_a_fault_where_its_first_token_depends_on_later_ones():
    model, source = toy("switch_transformers as SEQ_TO_SEQ_CAUSAL_LM"), torch.tensor([[5, 12]])

    def first_logits(*written):
        return model(source, decoder_input_ids=torch.tensor([[1, *written]]), use_cache=False).logits[0, 0]

    is_causal = all(torch.allclose(first_logits(), first_logits(token, 40), atol=1e-4) for token in range(3, 64))
    assert has_a_fault_of_its_own(model, {}, transformers.GenerationConfig()) is not is_causal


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
    ("use_cache", "scale", "is_wrong"), [(False, 2.0, True), (True, 2.0, False), (False, 1, False)]
)
def test_a_negative_prompt_that_attends_both_ways_sees_the_answer_without_a_cache(use_cache, scale, is_wrong):
    call = {
        "generation_config": transformers.GenerationConfig(max_length=20, use_cache=use_cache, guidance_scale=scale)
    }
    assert loop_has_a_second_fault(toy("paligemma"), torch.tensor([[5, 9]]), call) is is_wrong


@since("4.51.0")
@pytest.mark.parametrize(("name", "size", "is_wrong"), [("bart", 2, True), ("bart", None, False), ("llama", 2, False)])
def test_chunks_cut_the_mask_of_an_encoders_source(name, size, is_wrong):
    call = {"generation_config": transformers.GenerationConfig(max_length=20, prefill_chunk_size=size)}
    assert loop_has_a_second_fault(toy(name), torch.tensor([[5, 9]]), call) is is_wrong
