import gc
import threading
from unittest import mock

import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import CACHE, LONG, SHORT, assert_as_in_one_pass, generate, model_of
from tests.harm.neighbours import tracers
from tests.support import SCORED, assert_stands_aside, hits_of, mends, only_where_needed, since, within

PATCH = "shared-static-cache"
pytestmark = since("4.49.0")
STATIC = {"cache_implementation": "static", "eos_token_id": 99, **SCORED}


def start(model, prompt):
    """The limit leaves room in the cache, and the criterion ends the call at once."""
    stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: torch.ones(len(ids), dtype=torch.bool)])
    return model.generate(torch.tensor([prompt]), max_new_tokens=20, stopping_criteria=stop, **STATIC)


def first_keys(cache):
    return cache.layers[0].keys if hasattr(cache, "layers") else cache.key_cache[0]


def test_near_miss_calls_whose_caches_are_dropped():
    def calls():
        model = model_of("llama")
        return [start(model, prompt).scores for prompt in (LONG, SHORT, LONG)]

    assert_stands_aside(calls, PATCH)


@only_where_needed(PATCH)
def test_near_miss_the_models_tensors_keep_their_addresses():
    genfix.apply(PATCH)
    model = model_of("llama")
    held = start(model, LONG)
    address = first_keys(model._cache).data_ptr()
    start(model, SHORT)
    assert first_keys(model._cache).data_ptr() == address != first_keys(held[CACHE]).data_ptr()


@pytest.mark.skipif(not hasattr(transformers.GenerationMixin, "_get_cache"), reason="it has another name")
def test_near_miss_a_cache_that_is_fetched_between_two_calls():
    def calls():
        model = model_of("llama")
        with mock.patch.object(model, "_get_cache", wraps=model._get_cache) as fetch:
            start(model, LONG)
        fetch.call_args.kwargs["model_kwargs"].clear()  # It holds the returned cache.
        gc.collect()  # On 4.49, so does a cycle that the first such call of a process leaves.
        model._get_cache(**fetch.call_args.kwargs)
        return start(model, SHORT).scores

    assert_stands_aside(calls, PATCH)


@mends(PATCH)
def test_a_returned_cache_outlives_the_next_call():
    model = model_of("llama")
    cache = start(model, LONG[:8])[CACHE]
    start(model, SHORT)
    assert_as_in_one_pass(model, LONG, **{CACHE: cache})


@pytest.mark.parametrize("is_given", [False, True])
@mends(PATCH)
def test_another_thread_between_two_steps(is_given):
    def meanwhile(_, scores):
        thread = threading.Thread(target=start, args=(model, SHORT))
        thread.start()
        thread.join()
        return scores

    model = model_of("llama")
    cache = start(model, LONG[:8])[CACHE]
    options = {CACHE: cache} if is_given else {"cache_implementation": "static"}
    assert_as_in_one_pass(model, LONG, logits_processor=transformers.LogitsProcessorList([meanwhile]), **options)


def test_a_held_cache_is_not_copied_for_a_call_that_needs_a_larger_one():
    model = model_of("llama")
    held = []
    assert hits_of(PATCH, lambda: held.extend(start(model, prompt) for prompt in (SHORT, LONG))) == 0


def test_a_held_cache_may_have_gradients():
    genfix.apply(PATCH)
    model = model_of("llama").requires_grad_(True)
    cache = start(model, LONG[:8])[CACHE]
    place = {"cache_position": torch.tensor([8])} if not within("5.3.0") else {}
    model(torch.tensor([LONG[8:9]]), **place, **{CACHE: cache})
    assert start(model, SHORT).sequences.shape == (1, len(SHORT) + 1)


@only_where_needed(PATCH)
def test_a_tracer_gets_the_real_model_even_while_its_cache_is_in_use():
    def record(_, run, args, __):
        seen.append(args[0])
        return run()

    def meanwhile(_, scores):
        start(model, SHORT)
        return scores

    model, seen = model_of("llama"), []
    name = "_prepare_static_cache" if within("5.1.0") else "_get_cache"
    with tracers("bare", record, [(transformers.GenerationMixin, name)]), genfix.patched(only=PATCH):
        model.generate(torch.tensor([LONG]), max_new_tokens=1, logits_processor=[meanwhile], **STATIC)
    assert [one is model for one in seen] == [True, True]


def test_near_miss_a_model_that_keeps_something_else_under_that_name():
    model = model_of("llama")
    model._cache = {"the user's": "own"}
    assert_stands_aside(lambda: generate(model, "prefix")[1].scores, PATCH)
