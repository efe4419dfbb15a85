import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import LONG, model_of
from tests.faults.multimodal.talks import Talk, or_its_error
from tests.support import assert_stands_aside, mends, only_where_needed, since, within

PATCH = "hybrid-lookup"
LOOKUP = {"prompt_lookup_num_tokens": 3}


@since("4.49.0")
def test_near_miss_a_model_that_takes_drafts():
    assert_stands_aside(lambda: Talk("llava").generate([-1, *LONG], **LOOKUP), PATCH)


@only_where_needed(PATCH)
def test_near_miss_a_text_model_is_still_refused():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="not supported"):
        model_of("gemma2").generate(torch.tensor([LONG]), max_new_tokens=2, cache_implementation="hybrid", **LOOKUP)


@only_where_needed(PATCH)
@mends(PATCH, helped_by=["picture-static-cache", "sliding-window-cache"])
def test_the_call_works_and_the_callers_config_stays():
    config = transformers.GenerationConfig(**LOOKUP, pad_token_id=0, cache_implementation="hybrid")
    Talk("gemma3").check([-1, 5, 5], generation_config=config)
    assert config.prompt_lookup_num_tokens == 3


@pytest.mark.skipif(not within("4.51.1", "4.53.0"), reason="only there does the model's config choose that cache")
@mends(PATCH, helped_by=["picture-static-cache", "sliding-window-cache"])
def test_a_cache_that_only_the_models_config_names():
    Talk("gemma3").check([-1, 5, 5], **LOOKUP)


@pytest.mark.skipif(not within("4.50.0", "4.51.1"), reason="later releases read the cache from the model's config")
def test_near_miss_a_cache_that_only_the_models_config_names():
    assert_stands_aside(lambda: Talk("gemma3").generate([-1, 5, 5], **LOOKUP), PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize("case", ["the caller's cache", "a static cache", "beams"])
def test_near_miss_a_call_that_makes_no_hybrid_cache_or_takes_no_drafts(case):
    def run():
        options = {
            "the caller's cache": {"past_key_values": transformers.DynamicCache()},
            "a static cache": {"cache_implementation": "static"},
            "beams": {"num_beams": 2, "cache_implementation": "hybrid"},
        }
        return or_its_error(Talk("gemma3").generate, [-1, 5, 5], **LOOKUP, **options[case])

    assert_stands_aside(run, PATCH)
