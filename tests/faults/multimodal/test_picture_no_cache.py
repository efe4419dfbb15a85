import pytest
import torch
import transformers

from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import BEAMS, FIRST, Talk, or_its_error
from tests.support import assert_stands_aside, mends, since

PATCH = "picture-no-cache"
pytestmark = since("4.49.0")


@pytest.mark.parametrize(
    ("name", "options"),
    [("llava", {"use_cache": False}), ("paligemma", {}), ("paligemma", {"use_cache": False, "max_new_tokens": 1})],
)
def test_near_miss_another_model_a_cache_or_one_step(name, options):
    assert_stands_aside(lambda: Talk(name).generate(FIRST, **options), PATCH)


@pytest.mark.parametrize(("rows", "options"), [([FIRST], {}), ([FIRST, [-2, 7]], {}), ([FIRST], BEAMS)])
@mends(PATCH)
def test_the_prompt_does_not_see_the_answer(rows, options):
    Talk("paligemma").check(*rows, use_cache=False, **options)


@since("5.0.0")
def test_a_begun_answer_that_the_caller_has_marked_stays_as_stock():
    types = torch.tensor([[0, 0, 0, 0, 0, 0, 1]])
    assert_stands_aside(lambda: Talk("paligemma").generate(FIRST, token_type_ids=types, use_cache=False), PATCH)


def test_near_miss_a_cache_that_is_passed_but_switched_off():
    def run():
        return or_its_error(Talk("paligemma").generate, FIRST, use_cache=False, **{CACHE: transformers.DynamicCache()})

    assert_stands_aside(run, PATCH)


def test_near_miss_an_attention_function_of_the_users(monkeypatch):
    assert_stands_aside(
        lambda: Talk("paligemma").use_own_attention(monkeypatch).generate(FIRST, use_cache=False), PATCH
    )


@pytest.mark.parametrize("own", ["mask", "embeddings"])
def test_near_miss_a_subclass_that_makes_its_own(own):
    def edit(inputs):
        ids = inputs["input_ids"]
        if own == "mask":
            return {**inputs, "attention_mask": torch.zeros(1, 1, ids.shape[1], ids.shape[1])}
        embeds = talk.model.get_input_embeddings()(ids)
        return {**inputs, "input_ids": None, "inputs_embeds": embeds}

    talk = Talk("paligemma").edit_inputs(edit)
    assert_stands_aside(lambda: or_its_error(talk.generate, FIRST, use_cache=False), PATCH)


@mends(PATCH)
def test_a_subclass_that_drops_a_mask_of_ones():
    Talk("paligemma").edit_inputs(lambda inputs: {**inputs, "attention_mask": None}).check(FIRST, use_cache=False)


@mends(PATCH)
def test_another_pass_over_a_longer_prompt_keeps_its_mask():
    talk = Talk("paligemma")
    talk.check(FIRST, use_cache=False, **talk.beside_other_passes([*FIRST, 7, 8, 9]))
