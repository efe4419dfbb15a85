import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import LONG, model_of
from tests.faults.multimodal.talks import Talk
from tests.support import assert_stands_aside, mends, only_where_needed, since

PATCH = "recurrent-lookup"
LOOKUP = {"prompt_lookup_num_tokens": 3}


@since("4.49.0")
def test_near_miss_a_model_that_takes_drafts():
    assert_stands_aside(lambda: Talk("llava").generate([-1, *LONG], **LOOKUP), PATCH)


@only_where_needed(PATCH)
def test_near_miss_a_text_model_is_still_refused():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="not supported"):
        model_of("jamba").generate(torch.tensor([LONG]), max_new_tokens=2, **LOOKUP)


@only_where_needed(PATCH)
def test_near_miss_beams_which_take_no_drafts():
    assert_stands_aside(lambda: Talk("qwen3.5").generate([-1, 5, 5], num_beams=2, **LOOKUP), PATCH)


@only_where_needed(PATCH)
@mends(PATCH)
def test_the_call_works_and_the_callers_config_stays():
    config = transformers.GenerationConfig(**LOOKUP, pad_token_id=0)
    Talk("qwen3.5").check([-1, 5, 5], generation_config=config)
    assert config.prompt_lookup_num_tokens == 3


@only_where_needed(PATCH)
def test_near_miss_a_filled_cache_is_still_refused():
    genfix.apply(PATCH)
    talk = Talk("qwen3.5")
    with pytest.raises(ValueError, match="not supported with stateful models"):
        talk.generate([-1, 5, 5, 9], after=[-1], **talk.cache_of([-1, 5]), **LOOKUP)
