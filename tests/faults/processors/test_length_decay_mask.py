import math

import pytest
import torch
from transformers import ExponentialDecayLengthPenalty

import genfix
from genfix.verify.toys import answers, scripted_model
from tests.support import as_subclass, assert_same_as_stock, close, mends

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


@mends(PATCH, faulty=False)
def test_the_boost_follows_its_definition():
    close(decayed(torch.tensor([[1.0, -2.0, 3.0, 4.0]]), 2.0, 2), [[1, -2 + 2 * 3, 3, 4 + 4 * 3]])


@pytest.mark.parametrize("minimum", [{"min_new_tokens": 6}, {"min_length": 7}])
@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 2, "temperature": 0.1}])
@mends(PATCH)
def test_the_minimum_holds(minimum, mode):
    model = scripted_model(choices={"very": {"very": 3.0, "</s>": 0.0}})
    options = {"exponential_decay_length_penalty": (0, 3.0), "max_new_tokens": 7, **minimum, **mode}
    for finite in (False, True):
        assert len(answers(model, "very", remove_invalid_values=finite, **options)[0].split()) == 7
