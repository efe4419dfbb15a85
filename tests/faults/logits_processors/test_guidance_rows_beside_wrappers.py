"""`guidance-rows` beside a user's own loop, a wrapped model, other threads' passes and caches of unusual kinds."""

import pytest
import torch
import transformers
from transformers import GenerationConfig, LogitsProcessorList
from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor as Guidance

import genfix
from genfix import toys
from genfix.faults.logits_processors.guidance_rows import fix
from genfix.faults.logits_processors.guidance_rows.history import is_usable
from genfix.faults.logits_processors.guidance_rows.positions import add_positions
from tests.faults.assisted_decoding.test_assisted_stop_beside_wrappers import stepwise_model
from tests.faults.caches.calls import cache_of, model_of, widths_of_passes
from tests.faults.logits_processors.test_guidance_rows import PATCH, SCALE
from tests.support import as_subclass, assert_stands_aside, close, mends, since, within
from tools.search.models.toys import toy


def test_near_miss_another_processor_with_a_context_of_the_same_name():
    class Lookalike:
        def __call__(self, input_ids, scores):
            return scores

    def context():
        processor = Lookalike()
        processor.unconditional_context = {"first_pass": True}
        toys.answers(toys.random_model(), "one", logits_processor=LogitsProcessorList([processor]), max_new_tokens=1)
        return processor.unconditional_context

    assert_stands_aside(context, PATCH)


@pytest.mark.parametrize(
    ("error", "step"), [(torch.cuda.OutOfMemoryError, 2), (RuntimeError, 1), (ValueError, 1), (KeyError, 2)]
)
def test_near_miss_an_encoder_decoders_error_that_has_another_cause(error, step):
    def fail(*_, **__):
        raise error("another cause")

    def run():
        processor = Guidance(SCALE, as_subclass(toys.random_model("t5"), forward=fail), torch.tensor([[5]]))
        processor.unconditional_context.update(first_pass=step == 1, attention_mask=torch.ones(1, 1).long())
        with pytest.raises(error) as caught:
            processor.get_unconditional_logits(torch.tensor([[5]]))
        return caught.value.args

    assert_stands_aside(run, PATCH)


@mends(PATCH)
def test_a_function_in_the_place_of_the_model_follows_swapped_rows():
    model, ids = toys.random_model("llama"), torch.tensor([[8, 9], [5, 6]])
    processor = Guidance(SCALE, lambda *args, **inputs: model(*args, **inputs), use_cache=False)
    processor.get_unconditional_logits(torch.tensor([[5], [8]]))
    close(processor.get_unconditional_logits(ids)[:, -1], model(ids).logits[:, -1])


@mends(PATCH)
def test_a_processor_that_is_used_again_for_a_shorter_prompt_starts_over():
    model = toys.random_model("llama")
    processor = Guidance(SCALE, model, torch.tensor([[11]]))
    for ids in ([5, 6, 7, 8], [9, 10]):
        processor.get_unconditional_logits(torch.tensor([ids]))
    logits = processor.get_unconditional_logits(torch.tensor([[9, 10, 12, 13]]))
    close(logits[:, -1], model(torch.tensor([[11, 12, 13]])).logits[:, -1])


def test_rows_that_each_have_a_negative_prompt_keep_their_cache_in_a_users_loop():
    genfix.apply(PATCH)
    model, texts = toys.random_model("llama"), torch.tensor([[11, 12, 6], [13, 14, 7]])
    processor, right, widths = Guidance(SCALE, model, texts[:, :2]), model(texts).logits, widths_of_passes(model)
    processor.get_unconditional_logits(torch.tensor([[5], [5]]))
    close(processor.get_unconditional_logits(torch.tensor([[5, 6], [5, 7]]))[:, -1], right[:, -1])
    assert widths == [2, 1]


@mends(PATCH)
def test_a_padded_negative_prompt_gets_its_positions_with_no_hook_on_the_model():
    model, ids = toys.random_model(), torch.tensor([[0, 0, 11], [12, 13, 14]])
    right, hooks = model(ids[:1, 2:]).logits[0, -1], []
    model.base_model.register_forward_hook(lambda *_: hooks.append(len(model._forward_pre_hooks)))
    close(Guidance(SCALE, model, ids, (ids != 0).long()).get_unconditional_logits(ids)[0, -1], right)
    assert hooks == [0]  # A hook on the model would reach other threads' passes.


def test_the_hook_for_positions_leaves_other_passes_and_a_subclasss_own_positions_alone():
    model, args, mask = toys.random_model(), (torch.tensor([[0, 5, 6]]),), torch.tensor([[0, 1, 1]])
    context = {"attention_mask": mask}
    assert add_positions(context, model, args) is None
    assert add_positions(context, model, args, {"attention_mask": mask.clone()}) is None
    assert add_positions(context, model, args, dict(context))[1]["position_ids"].tolist() == [[0, 0, 1]]
    assert add_positions(context, model, args, {**context, "position_ids": "own"})[1]["position_ids"] == "own"


@pytest.mark.skipif(not within("4.45.0", "4.53.0"), reason="only here does Gemma 2 make a cache with no room")
@pytest.mark.parametrize(("layers", "has_room"), [(1, True), (2, False)])
def test_a_hybrid_cache_can_go_on_only_if_all_its_layers_slide(layers, has_room):
    model = model_of("gemma2")
    model.config.num_hidden_layers = layers
    assert is_usable(model, transformers.HybridCache(model.config, 1, 4)) is has_room


@since("4.53.0")
def test_minimaxs_cache_can_go_on_only_if_it_counts_its_tokens():
    from transformers.models.minimax.modeling_minimax import MiniMaxCache

    model, cache, states = toys.random_model(), MiniMaxCache(), torch.ones(1, 1, 2, 4)
    assert not is_usable(model, cache)
    cache.update(states, states, 0)
    assert is_usable(model, cache)


@since("5.5.0")
@pytest.mark.parametrize(("name", "can_go_on"), [("mamba", False), ("mamba2", within("5.25.0")), ("bamba", True)])
def test_a_cache_of_only_linear_layers_can_go_on_only_in_a_newer_mamba_2(name, can_go_on):
    model = toy(name)
    assert is_usable(model, transformers.DynamicCache(config=model.config)) is can_go_on


@pytest.mark.skipif(not within("4.43.0", "4.46.0"), reason="later assistants do not meet this error")
@pytest.mark.parametrize(("is_stepwise", "new", "may_raise"), [(True, 2, False), (True, 3, True), (False, 3, False)])
def test_an_assistant_that_misreads_accepted_drafts_may_raise_from_the_third_token(is_stepwise, new, may_raise):
    assistant = stepwise_model() if is_stepwise else toys.random_model()
    call = {"assistant_model": assistant, "generation_config": GenerationConfig(max_length=4 + new)}
    assert fix._other_scores_may_raise(toys.random_model(), torch.ones(1, 4), call, {}) is may_raise


@since("4.43.0")
@pytest.mark.parametrize(("keeps_errors", "cached"), [(False, 0), (False, 2), (True, 0), (True, 2)])
def test_drafts_after_a_soft_prompt_may_raise_until_5_14_and_beside_a_misread_cache(keeps_errors, cached):
    model = model_of("llama")
    call = {"past_key_values": cache_of(model, toys.batch(model, [5, 6]), cached)} if cached else {}
    model.base_model.prompt_length = 2  # It passes for CPM-Ant's soft prompt.
    may_raise = fix._other_scores_may_raise(model, torch.ones(1, 4), call, {"has_a_second_fault": keeps_errors})
    assert may_raise is (not within("5.14.0") or (keeps_errors and cached > 0))


@mends(PATCH)
def test_a_loop_of_the_users_own_that_names_no_prompts_has_each_row_guided():
    model, config, ids = toys.random_model(), GenerationConfig(guidance_scale=SCALE), torch.tensor([[5, 6], [7, 8]])
    vars(config).update(_eos_token_tensor=None)
    call = {"input_ids_seq_length": 1, "encoder_input_ids": None, "prefix_allowed_tokens_fn": None}
    call["model_kwargs"] = {"use_cache": True}
    (processor,) = model._get_logits_processor(
        config, **call, logits_processor=LogitsProcessorList(), negative_prompt_ids=torch.tensor([[11]])
    )
    processor.get_unconditional_logits(ids[:, :1])
    close(processor.get_unconditional_logits(ids)[:, -1], model(torch.tensor([[11, 6], [11, 8]])).logits[:, -1])
