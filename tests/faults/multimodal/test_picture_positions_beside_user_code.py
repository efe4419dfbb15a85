"""Qwen-VL beside the caller's own positions, embeddings, subclasses and other models."""

import functools

import pytest
import torch
import transformers

import genfix
from genfix.support.model_state import owner_of_rope_deltas
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, TEXT_TURN, Talk, or_its_error
from tests.support import SCORED, as_subclass, assert_stands_aside, close, embedded, mends, since, within
from tools.search.models.toys import toy

PATCH = "picture-positions"
pytestmark = since("4.49.0")
NAME, OTHER = "qwen2-vl", [-2, 7, -5, 8]
subtracts_twice = pytest.mark.skipif(not within("4.54.0", "4.57.0"), reason="only these subtract the padding twice")


def test_near_miss_a_turn_with_the_callers_own_positions():
    def turn():
        talk = Talk(NAME)
        cache = talk.cache_of(FIRST)
        talk.generate(OTHER)
        own = {"position_ids": torch.arange(10)[None] + 20, "max_new_tokens": 1}
        return or_its_error(talk.generate, [*FIRST, 7], after=FIRST, **cache, **own)

    assert_stands_aside(turn, PATCH)


@subtracts_twice
def test_near_miss_inputs_that_the_caller_prepares_outside_generate():
    def prepared():
        talk = Talk(NAME)
        inputs = {**talk.inputs(FIRST, OTHER), "cache_position": torch.arange(14)}
        return talk.model.prepare_inputs_for_generation(**inputs)["position_ids"]

    assert_stands_aside(prepared, PATCH)


@subtracts_twice
def test_near_miss_an_override_that_carries_the_name_of_stocks_method():
    def run():
        talk = Talk(NAME)
        stock = type(talk.model).prepare_inputs_for_generation
        own = functools.wraps(stock)(lambda *args, **kwargs: stock(*args, **kwargs))
        as_subclass(talk.model, prepare_inputs_for_generation=own)
        return talk.generate(FIRST, OTHER)

    assert_stands_aside(run, PATCH)


@mends(PATCH)
def test_a_turn_of_embeddings_after_another_call():
    talk, row = Talk(NAME), FIRST + TEXT_TURN
    cache = talk.cache_of(FIRST)
    talk.generate(OTHER)
    inputs = embedded(talk.model, talk.inputs(row))
    talk.judge([row], talk.model.generate(**inputs, **cache, max_new_tokens=3, output_logits=True, **SCORED))


@pytest.mark.parametrize(
    ("first", "tokens"),
    [
        ([0, *FIRST], {"eos_token_id": [99, 0]}),
        ([0, *FIRST], {"eos_token_id": None}),
        ([0, *FIRST], {"pad_token_id": None}),
        (FIRST, {}),
    ],
)
@mends(PATCH)
def test_a_turn_without_a_mask_counts_the_tokens_that_generate_attends_to(first, tokens):
    talk, uncached, options = Talk(NAME), Talk(NAME), {"attention_mask": None, "max_new_tokens": 1}
    for each in (talk, uncached):
        vars(each.model.generation_config).update(tokens)
    cache = talk.generate(first, **options)[CACHE]
    talk.generate(OTHER)
    turn = talk.generate(first + TEXT_TURN, after=first, **{CACHE: cache}, **options)
    close(turn.scores[0], uncached.generate(first + TEXT_TURN, **options).scores[0], 1e-3)


@mends(PATCH)
def test_a_text_model_that_a_processor_calls_does_not_take_the_conversations_offset():
    def meanwhile(_, scores):
        model_of("llama").generate(torch.tensor([LONG]), max_new_tokens=1, **{CACHE: transformers.DynamicCache()})
        return scores

    talk = Talk(NAME)
    cache = talk.cache_of(FIRST, logits_processor=transformers.LogitsProcessorList([meanwhile]))
    talk.generate(OTHER)
    talk.model.train()  # No pass then looks for the offset in the cached keys.
    talk.check(FIRST + TEXT_TURN, after=FIRST, **cache)


def test_near_miss_qwen_as_the_assistant_of_a_text_model():
    def run():
        return toy("llama").generate(torch.tensor([LONG]), assistant_model=toy(NAME), max_new_tokens=4, **SCORED)

    assert_stands_aside(run, PATCH)


def test_the_users_subclass_gains_no_attribute():
    genfix.apply(PATCH)
    talk = Talk(NAME)
    owner = as_subclass(owner_of_rope_deltas(talk.model))
    talk.check(FIRST)
    assert "rope_deltas" not in vars(type(owner))
    assert isinstance(type(owner).rope_deltas, property)


def test_the_offset_can_be_deleted_as_a_plain_attribute():
    genfix.apply(PATCH)
    talk = Talk(NAME)
    talk.generate(FIRST)
    owner = owner_of_rope_deltas(talk.model)
    del owner.rope_deltas
    assert not hasattr(owner, "rope_deltas")


@since("5.3.0")
@mends(PATCH)
def test_only_the_new_tokens_beside_token_types_that_are_none():
    talk, row = Talk(NAME), FIRST + PICTURE_TURN
    new = {"attention_mask": talk.inputs(row)["attention_mask"], "token_type_ids": None}
    talk.judge([row], talk.generate(PICTURE_TURN, output_logits=True, **new, **talk.cache_of(FIRST)))
