import math

import pytest
import torch
import transformers
from transformers import ExponentialDecayLengthPenalty, StoppingCriteriaList

import genfix
from genfix.faults.logits_processors.length_decay_mask.fix import _drafts_keep_the_fault
from genfix.toys import answers, scripted_model
from tests.faults.assisted_decoding.test_assisted_stop_beside_wrappers import stepwise_model
from tests.faults.caches.calls import LONG, generate, model_of, new_tokens_alone, widths_of_passes
from tests.faults.caches.pictures import FIRST, TURN, Chat
from tests.support import (
    as_subclass,
    assert_identical,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    hits_of,
    mends,
    raises_in_a_kernel,
    since,
    within,
)
from tools.search.models.toys import toy

PATCH = "length-decay-mask"
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])


def decayed(scores, factor, steps, eos=(1, 3)):
    processor = ExponentialDecayLengthPenalty((2, factor), list(eos), 1)
    return processor(torch.zeros(len(scores), 3 + steps, dtype=torch.long), scores)


@each_dtype
@pytest.mark.parametrize("factor", [0.7, 1.0, 1.3, 2])
def test_near_miss_ordinary_scores_keep_their_bits(dtype, factor):
    scores = torch.randn(5, 7).to(dtype)
    scores[0, :2] = -0.0
    before = scores.clone()
    for steps in (0, 1, 6):
        assert_same_as_stock(lambda steps=steps: decayed(scores, factor, steps), [PATCH])
    assert torch.equal(scores, before)


@each_dtype
@pytest.mark.parametrize("factor", [0.7, 1.0, 1.3, 10.0, 1e300])
def test_a_subclass_gets_the_same_scores(dtype, factor):
    limits = torch.finfo(dtype)
    scores = torch.tensor([-math.inf, limits.min, -3, 0, 2, limits.max, math.inf], dtype=dtype)[:, None].repeat(1, 4)
    own = as_subclass(ExponentialDecayLengthPenalty((2, factor), [1, 3], 1))
    with genfix.patched(only=PATCH):
        for steps in (1, 6, 5000):
            result = decayed(scores, factor, steps)
            assert torch.equal(result, own(torch.zeros(7, 3 + steps, dtype=torch.long), scores))
            assert torch.equal(result[[0, 1, 5, 6]], scores[[0, 1, 5, 6]])


def test_near_miss_gradients_flow():
    def gradient():
        scores = torch.randn(2, 5, requires_grad=True)
        return torch.autograd.grad(decayed(scores, 1.5, 3).sum(), scores)

    assert_same_as_stock(gradient, [PATCH])


@each_dtype
@mends(PATCH)
def test_a_masked_eos_stays_masked(dtype):
    scores = torch.tensor([[1, -math.inf, -2, torch.finfo(dtype).min]], dtype=dtype)
    for factor in (0.5, 1.0, 1.5, 1e300):
        assert torch.equal(decayed(scores, factor, 4), scores)


@each_dtype
@mends(PATCH)
def test_nothing_overflows_at_any_length_even_under_a_low_temperature(dtype):
    scores = torch.tensor([[9, -30, -2, 0], [9, 0.01, 0, 20]], dtype=dtype)
    for factor, steps in ((1.5, 40), (3, 60), (1.1, 900), (10.0, 5000)):
        result = decayed(scores, factor, steps)
        assert result.dtype == dtype
        assert (result / 0.1).isfinite().all()
        assert (result[:, 1] > result[:, 0]).all()


def test_near_miss_the_boost_follows_its_definition():
    genfix.apply(PATCH)
    close(decayed(torch.tensor([[1.0, -2.0, 3.0, 4.0]]), 2.0, 2), [[1, -2 + 2 * 3, 3, 4 + 4 * 3]])


@pytest.mark.parametrize("minimum", [{"min_new_tokens": 6}, {"min_length": 7}])
@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 2, "temperature": 0.1}])
@mends(PATCH)
def test_the_minimum_holds(minimum, mode):
    model = scripted_model(choices={"very": {"very": 3.0, "</s>": 0.0}})
    options = {"exponential_decay_length_penalty": (0, 3.0), "max_new_tokens": 7, **minimum, **mode}
    for finite in (False, True):
        assert len(answers(model, "very", remove_invalid_values=finite, **options)[0].split()) == 7


def both_kinds(factor, eos=(1, 3)):
    """A subclass takes another way through the patch."""
    make = ExponentialDecayLengthPenalty
    return make((2, factor), list(eos), 1), as_subclass(make((2, factor), list(eos), 1))


def test_near_miss_nothing_counts_until_the_decay_starts():
    assert_stands_aside(lambda: decayed(torch.randn(2, 5), 1.5, 0), PATCH)
    assert hits_of(PATCH, lambda: decayed(torch.randn(2, 5), 1.5, 1)) == 1


@pytest.mark.parametrize(
    ("dtype", "ceiling"),
    [(torch.float16, 6400), *((kind, torch.finfo(kind).max / 65536) for kind in (torch.float32, torch.float64))],
)
@pytest.mark.parametrize("factor", [1.5, 10.0])
@mends(PATCH)
def test_the_boost_ends_at_the_ceiling_and_lowers_no_score(dtype, ceiling, factor):
    high = torch.finfo(dtype).max / 2
    for processor in both_kinds(factor):
        scores = torch.tensor([[1, -2, 1, 0], [1, high, 1, 0.5]], dtype=dtype)
        right = torch.tensor([[1, ceiling, 1, 0], [1, high, 1, ceiling]], dtype=dtype)
        assert_identical(processor(torch.zeros(2, 5000).long(), scores), right)


@pytest.mark.parametrize(("factor", "steps"), [(2, 62), (2.0, 126), (1e30, 1)])
@mends(PATCH)
def test_the_multiple_grows_as_on_stock_for_as_long_as_torch_can_hold_it(factor, steps):
    for processor in both_kinds(factor):
        scores = torch.full((1, 4), 2.0**-100, dtype=torch.float32)
        for length in (3 + steps, 2000):
            close(processor(torch.zeros(1, length).long(), scores)[0, 1] / 2.0**-100 / factor**steps, 1)


def test_near_miss_a_factor_below_one_at_any_length_and_eos_ids_in_a_list_or_from_the_end():
    for processor in both_kinds(0.999):
        assert_same_as_stock(lambda p=processor: p(torch.zeros(1, 500).long(), torch.ones(1, 4)), PATCH)
    processor = both_kinds(0.999)[0]
    processor.eos_token_id = [1, -1]
    with genfix.patched(PATCH):
        close(processor(torch.zeros(1, 4).long(), torch.ones(1, 4)), [[1, 0.999, 1, 0.999]])


@raises_in_a_kernel
@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="only 4.x drops a picture after a cache")
def test_stocks_error_stays_where_a_picture_would_be_lost():
    chat = Chat("llava", first=TURN)
    options = {"exponential_decay_length_penalty": (0, 1.5), "min_new_tokens": 2, "eos_token_id": 2, "do_sample": True}
    with genfix.patched(skip=["picture-after-cache"]), pytest.raises(RuntimeError, match="probability tensor"):
        chat.go_on(FIRST, **options)


@since("4.42.0")
@pytest.mark.parametrize("start", [0, 1])
def test_near_miss_a_call_that_ends_before_the_penalty_starts_takes_stocks_drafts(start):
    def run():
        model, assistant = model_of("llama"), model_of("llama")
        vars(assistant.generation_config).update(num_assistant_tokens=5, assistant_confidence_threshold=0.0)
        widths, options = (
            widths_of_passes(model),
            {"exponential_decay_length_penalty": (start, 1.5), "min_new_tokens": 4},
        )
        ends = StoppingCriteriaList([lambda ids, *_, **__: torch.tensor([ids.shape[1] >= len(LONG) + 1])])
        generate(model, assistant_model=assistant, stopping_criteria=ends, eos_token_id=2, max_new_tokens=9, **options)
        return widths

    with genfix.patched(["assisted-stop"]):
        widths = run()
    with genfix.patched(["assisted-stop", PATCH]):
        assert run() == widths


@raises_in_a_kernel
@pytest.mark.skipif(not within("5.3.0", "5.19.0"), reason="stock takes the new tokens alone, and raises on the NaN")
def test_stocks_error_stays_where_drafts_would_misread_the_new_tokens():
    model = model_of("llama")
    options = {"exponential_decay_length_penalty": (0, 1.5), "min_new_tokens": 3, "eos_token_id": 2, "do_sample": True}
    more = {"attention_mask": torch.ones(1, 7).long(), "max_new_tokens": 3, "prompt_lookup_num_tokens": 2}
    with genfix.patched(), pytest.raises(RuntimeError, match="probability tensor"):
        new_tokens_alone(model, LONG[:4], LONG[4:7], **options, **more)[1]()


@raises_in_a_kernel
@pytest.mark.skipif(not within("4.54.0", "5.4.0"), reason="only there does LFM2 misplace its first steps")
def test_stocks_error_stays_where_the_model_misreads_a_prompt_of_one_token():
    options = {"exponential_decay_length_penalty": (1, 1.5), "min_new_tokens": 3, "eos_token_id": 2, "do_sample": True}
    with genfix.patched(), pytest.raises(RuntimeError, match="probability tensor"):
        toy("lfm2").generate(torch.tensor([[5]]), max_new_tokens=4, **options)


@since("4.49.0")
@pytest.mark.parametrize(
    ("assistant", "new_tokens", "stays"),
    [("gemma2", 3, within("4.50.0", "4.53.0")), ("gemma2", 2, False), ("llama", 3, False), (None, 3, False)],
)
def test_stocks_early_end_stays_where_an_assistant_could_not_crop_its_cache(assistant, new_tokens, stays):
    model, call = model_of("llama"), {"assistant_model": assistant and model_of(assistant)}
    call["generation_config"] = transformers.GenerationConfig(max_length=len(LONG) + new_tokens)
    assert _drafts_keep_the_fault(model, torch.tensor([LONG]), call) is stays


def test_stocks_early_end_stays_where_the_model_cannot_read_a_draft():
    model = stepwise_model()
    assert _drafts_keep_the_fault(model, torch.tensor([LONG]), {"generation_config": model.generation_config})


@since("4.49.0")
@mends(PATCH, faulty=not within("5.19.0"), helped_by=["assisted-stop"])
def test_the_minimum_holds_in_a_sampling_assistant():
    model, assistant = (scripted_model(choices={"very": {"very": 3.0, "</s>": 0.0}}) for _ in range(2))
    options = {"exponential_decay_length_penalty": (0, 3.0), "min_new_tokens": 4, "max_new_tokens": 4}
    assert answers(model, "very", assistant_model=assistant, do_sample=True, **options) == ["very very very very"]
