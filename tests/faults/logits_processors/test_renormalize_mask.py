import math

import pytest
import torch
from transformers import LogitNormalization

import genfix
from genfix import toys
from tests.harm.neighbours import tracers
from tests.support import CPU_FLOAT16, assert_identical, assert_same_as_stock, close, mends

PATCH = "renormalize-mask"
IDS = torch.zeros(3, 1, dtype=torch.long)
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, CPU_FLOAT16, torch.bfloat16])


@each_dtype
def test_near_miss_other_rows_keep_their_bits(dtype):
    scores = torch.randn(3, 9).to(dtype)
    scores[0, :8] = -math.inf
    assert_same_as_stock(lambda: LogitNormalization()(IDS, scores))


@each_dtype
@mends(PATCH)
def test_a_row_with_no_allowed_token_stays_masked(dtype):
    lowest = torch.finfo(dtype).min
    scores = torch.tensor([[-math.inf, -math.inf], [lowest, lowest], [1.0, 1.0]], dtype=dtype)
    result = LogitNormalization()(IDS, scores)
    assert (result[:2] <= lowest).all()
    close(result[2], [math.log(0.5)] * 2, 1e-2)


def test_near_miss_a_broken_row_is_not_hidden_and_gradients_flow():
    genfix.apply(PATCH)
    scores = torch.tensor([[math.nan, 0.0], [math.inf, 0.0], [0.0, 0.0]], requires_grad=True)
    result = LogitNormalization()(IDS, scores)
    result[2, 0].backward()
    assert result[:2].isnan().any(dim=1).all()
    close(scores.grad[2], [0.5, -0.5])


@mends(PATCH)
def test_a_beam_in_a_dead_end_does_not_win():
    model = toys.scripted_model("no </s>", choices={":": {"yes": 1.0, "no": 0.0}})

    def nothing_after_yes(ids, scores):
        return scores.masked_fill((ids[:, -1] == toys.token("yes"))[:, None], -math.inf)

    options = {"num_beams": 2, "renormalize_logits": True, "logits_processor": [nothing_after_yes]}
    assert toys.answers(model, ":", max_new_tokens=2, **options) == ["no </s>"]


def test_near_miss_a_certain_token_keeps_the_sign_of_its_zero_and_low_scores_are_no_mask():
    scores = torch.tensor([[3.0, -math.inf], [-3.0, -math.inf], [0.0, -200.0], [-1e29, -1e29]], dtype=torch.float32)
    assert_same_as_stock(lambda: LogitNormalization()(IDS, scores), PATCH)


@mends(PATCH)
def test_a_mask_that_a_temperature_has_scaled_stays_one():
    masks = [[-1e30] * 2, [-1e35] * 2]
    close(LogitNormalization()(IDS, torch.tensor(masks, dtype=torch.float32)), masks)


def test_near_miss_scores_that_someone_hands_back_unchanged_are_not_written_to():
    scores = torch.full((1, 2), -1e35)
    with tracers("bare", lambda _, __, args, ___: args[2], [(LogitNormalization, "__call__")]), genfix.patched(PATCH):
        LogitNormalization()(IDS, scores)
    assert_identical(scores, torch.full((1, 2), -1e35))
