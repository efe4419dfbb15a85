import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    assert_as_without_a_cache,
    generate,
    model_of,
    second_turn,
)
from tests.support import (
    SCORED,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    fails,
    hits_of,
    mends,
    needs_torch_2,
    since,
    within,
)

PATCH = "sliding-window-mask"

pytestmark = pytest.mark.skipif(not within("4.43.0") or within("4.48.0", "4.48.2"), reason="Gemma 2 has further faults")
has_the_fault = pytest.mark.skipif(not within("4.43.0", "4.48.0"), reason="a DynamicCache raises, or is right")
takes_beams = pytest.mark.skipif(within("4.44.0", "4.45.0"), reason="stock makes a HybridCache with too many rows")


def dynamic():
    return {CACHE: transformers.DynamicCache(), "cache_implementation": None}


@pytest.mark.parametrize(
    ("window", "options"), [(4, []), pytest.param(4, ["beams"], marks=takes_beams), (len(LONG) + 5, ["padded"])]
)
def test_near_miss_no_padding_or_a_text_within_the_window(window, options):
    assert_stands_aside(lambda: generate(model_of("gemma2", sliding_window=window), *options)[1].scores, PATCH)


def test_near_miss_another_model_with_a_window():
    assert_stands_aside(lambda: generate(model_of("mistral"), "padded")[1].scores, PATCH)


@has_the_fault
@since("4.44.0")
def test_near_miss_an_assistant_with_a_window():
    def sample():
        assistant = model_of("gemma2")
        assistant.generation_config.cache_implementation = None
        return generate(model_of("llama"), assistant_model=assistant, do_sample=True)[1].sequences

    assert_stands_aside(sample, PATCH)


@has_the_fault
def test_near_miss_a_call_that_ends_before_the_window():
    model, ends = model_of("gemma2", sliding_window=len(LONG) + 2), {"eos_token_id": list(range(toys.WORD_COUNT))}
    assert_same_as_stock(lambda: generate(model, "padded", **ends)[1].scores, PATCH)


@pytest.mark.parametrize("window", [4, 9, 12])
@pytest.mark.parametrize("options", [[], pytest.param(["beams"], marks=takes_beams)])
@mends(PATCH, helped_by=["sliding-window-cache"])
def test_a_padded_row_has_the_scores_that_it_has_alone(window, options):
    assert_as_without_a_cache(model_of("gemma2", sliding_window=window), "padded", *options)


@has_the_fault
@since("4.44.0")
@pytest.mark.parametrize("options", [[], ["padded"], ["beams"]])
@mends(PATCH)
def test_a_dynamic_cache_keeps_the_window(options):
    assert_as_without_a_cache(model_of("gemma2"), *options, **dynamic())


@has_the_fault
@since("4.44.0")
@mends(PATCH)
def test_a_second_turn_on_a_dynamic_cache():
    second_turn(model_of("gemma2"), LONG, [8, 13, 6], at_first=dynamic(), cache_implementation=None)


@has_the_fault
def test_no_hook_stays_after_an_error():
    def fail(*_):
        raise KeyError

    model = model_of("gemma2")
    with genfix.patched(PATCH), pytest.raises(KeyError):
        generate(model, "padded", logits_processor=[fail])
    assert not any(part._forward_pre_hooks for part in model.modules())


@has_the_fault
@since("4.44.0")
def test_near_miss_a_user_who_keeps_the_window_by_dropping_keys():
    def run():
        model, options = model_of("gemma2"), dynamic()

        def drop(*_):
            for layers in (options[CACHE].key_cache, options[CACHE].value_cache):
                layers[0] = layers[0][:, :, -3:]

        model.register_forward_hook(drop)
        return generate(model, **options)[1].scores

    assert_same_as_stock(run, PATCH)


@has_the_fault
@since("4.44.0")
def test_guidance_beside_a_dynamic_cache_is_that_with_the_default_cache():
    genfix.apply()
    model, guided = model_of("gemma2"), {"guidance_scale": 2.0}
    with_dynamic, right = (generate(model, **guided, **cache)[1].scores for cache in (dynamic(), {}))
    close(torch.stack(with_dynamic), torch.stack(right), 1e-3)


@has_the_fault
@pytest.mark.parametrize("kind", [pytest.param("compiled", marks=needs_torch_2), "an assistant"])
def test_near_miss_a_model_that_must_not_be_hooked(kind):
    model = model_of("gemma2")
    if kind == "compiled":
        model.forward = torch.compiler.disable(model.forward)
    else:
        model.generation_config.is_assistant = True
    assert_stands_aside(lambda: generate(model, "padded")[1].scores, PATCH)


@has_the_fault
@since("4.44.0")
@pytest.mark.parametrize(("window", "options"), [(None, dynamic), (4, lambda: {"cache_implementation": "static"})])
def test_near_miss_no_window_or_another_kind_of_cache(window, options):
    model = model_of("gemma2", sliding_window=window)
    assert_stands_aside(lambda: fails(generate, model, "padded", **options()), PATCH)


def after_only_the_new_tokens(count):
    whole = toys.batch(model := model_of("gemma2"), LONG)
    model(whole["input_ids"][:, :-count], **{CACHE: (options := dynamic())[CACHE]})
    output = model.generate(
        **whole | {"input_ids": whole["input_ids"][:, -count:]}, **options, max_new_tokens=1, **SCORED
    )
    close(output.scores[0], model(**whole, use_cache=False).logits[:, -1], 1e-3)


@has_the_fault
@since("4.44.0")
def test_only_the_new_tokens_are_masked_if_they_are_one_and_so_are_read():
    assert hits_of(PATCH, lambda: fails(after_only_the_new_tokens, 1)) == 1
    assert hits_of(PATCH, lambda: fails(after_only_the_new_tokens, 2)) == 0


@has_the_fault
@since("4.44.0")
@mends(PATCH)
def test_a_call_that_a_processor_makes_amid_another_models_drafts():
    def ask(_, scores):
        if not asked:
            asked.append(True)
            assert_as_without_a_cache(model_of("gemma2"), **dynamic())
        return scores

    asked = []
    generate(model_of("llama"), "assistant", logits_processor=transformers.LogitsProcessorList([ask]))
    assert asked


@has_the_fault
@since("4.44.0")
def test_near_miss_a_cache_that_is_smaller_than_the_window_and_a_call_that_ends_within_it():
    def run():
        model = model_of("gemma2", sliding_window=len(LONG) + 3)
        cache = transformers.HybridCache(model.config, 2, len(LONG) + 2, "cpu", model.dtype)
        stop = transformers.StoppingCriteriaList([transformers.MaxLengthCriteria(len(LONG) + 2).__call__])
        return generate(model, "padded", **{CACHE: cache}, cache_implementation=None, stopping_criteria=stop)[1].scores

    assert_same_as_stock(run, PATCH)
