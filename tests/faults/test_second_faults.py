"""Where a call would be silently wrong for another reason, a processor's patch leaves stock's error."""

import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.faults.caches.calls import CACHE, LONG, cache_of, model_of
from tests.support import since, within
from tools.search.models.toys import toy

pytestmark = since("4.56.0")
# Stock raises on one negative prompt for two rows, and `guidance-rows` ends that.
GUIDED = {"guidance_scale": 2.0, "negative_prompt_ids": torch.tensor([[9, 4]]), "max_new_tokens": 3}
TWO_ROWS = torch.tensor([LONG, LONG])


def raises_as_on_stock(model, **call):
    with genfix.patched(skip=["reused-cache"]):
        try:
            model.generate(**{"input_ids": TWO_ROWS, "attention_mask": torch.ones_like(TWO_ROWS), **GUIDED, **call})
        except RuntimeError as error:
            return "Sizes of tensors must match" in str(error)
    return False


def cached(model, length):
    return {CACHE: cache_of(model, toys.batch(model, LONG * 2, LONG * 2), length)}


def new_tokens(model, count, positions_from=None, *, has_a_full_mask=False):
    ids = TWO_ROWS[:, 4 : 4 + count]
    mask = torch.ones(2, count + 4 * has_a_full_mask).long()
    positions = {} if positions_from is None else {"position_ids": torch.arange(count) + positions_from[:, None]}
    return {"input_ids": ids, "attention_mask": mask, **positions, **cached(model, 4)}


def test_the_error_ends_where_the_cache_is_read_rightly():
    model = model_of("llama")
    assert not raises_as_on_stock(model)
    assert not raises_as_on_stock(model, **cached(model, 4))


@since("5.3.0")
def test_the_error_ends_beside_new_tokens_with_a_full_mask_unless_they_are_embeddings():
    model = model_of("llama")
    for count in (1, 6):
        assert not raises_as_on_stock(model, **new_tokens(model, count, has_a_full_mask=True))
    call = new_tokens(model, 6, has_a_full_mask=True)
    assert raises_as_on_stock(model, **call, inputs_embeds=model.get_input_embeddings()(call["input_ids"]))


@pytest.mark.parametrize("length", [len(LONG), len(LONG) + 2])
@since("5.5.0")
def test_a_cache_that_leaves_no_token_to_read(length):
    model = model_of("llama")
    assert raises_as_on_stock(model, **cached(model, length))


def test_a_cache_that_is_switched_off():
    model = model_of("gpt2")
    assert raises_as_on_stock(model, **cached(model, 4), use_cache=False, attention_mask=None)


def test_new_tokens_that_only_their_positions_show():
    model = model_of("llama")
    assert raises_as_on_stock(model, **new_tokens(model, 6, torch.tensor([4, 4])))


@pytest.mark.skipif(not within("5.5.0", "5.19.0"), reason="the state is of another class, or counts its tokens")
def test_a_recurrent_state_of_unknown_tokens():
    model = toy("mamba")
    state = model(TWO_ROWS[:, :4], cache_params=transformers.DynamicCache(config=model.config), use_cache=True)
    assert raises_as_on_stock(model, cache_params=state.cache_params)


@pytest.mark.skipif(within("5.0.0"), reason="later releases refuse its beams")
def test_beams_on_rwkv():
    assert raises_as_on_stock(toy("rwkv as CAUSAL_LM"), num_beams=2)


def test_guided_beams_on_a_padded_batch_that_is_wholly_cached():
    model = model_of("llama")
    inputs = toys.batch(model, LONG[2:], LONG)
    with genfix.patched():
        cached, plain = (
            model.generate(**inputs, **cache, num_beams=2, **GUIDED).tolist()
            for cache in ({CACHE: cache_of(model, inputs, len(LONG))}, {})
        )
    assert cached == plain
