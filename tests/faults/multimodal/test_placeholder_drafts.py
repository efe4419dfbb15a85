import pytest
import torch
import transformers

from tests.faults.multimodal.talks import FIRST, Talk, models
from tests.support import assert_stands_aside, mends, since, within
from tools.search.models.toys import toy

PATCH = "placeholder-drafts"
pytestmark = since("4.49.0")
LOOKUP, HELP = {"prompt_lookup_num_tokens": 3}, ["assisted-stop", "audio-turns"]


@models("llava", "qwen2-vl")
@pytest.mark.parametrize("row", [[-1, 5, 9, 14, 8, 5], [5, 9, 14, 5]])
@pytest.mark.parametrize("do_sample", [False, True])
def test_near_miss_a_draft_of_text(name, row, do_sample):
    assert_stands_aside(lambda: Talk(name).generate(row, do_sample=do_sample, **LOOKUP), PATCH)


@models("llava")
@pytest.mark.skipif(within("5.0.0"), reason="later releases pass a cached picture to the first pass")
def test_near_miss_a_drafted_placeholder_beside_a_picture_that_is_cached(name):
    def run():
        talk, cache = Talk(name), transformers.DynamicCache()
        talk.generate([5, 9, -1, 14], past_key_values=cache, max_new_tokens=1)
        return talk.generate([5, 9, -1, 14, 9], past_key_values=cache, eos_token_id=2, **LOOKUP)

    assert_stands_aside(run, PATCH)


@models("llava", "qwen2-vl", "qwen2-audio", "idefics3")
@pytest.mark.parametrize("row", [[5, 9, -1, 14, 9], [5, 9, -1, 14, 5]])
@mends(PATCH, helped_by=HELP)
def test_lookup_from_before_a_picture(name, row):
    Talk(name).check(row, **LOOKUP)


@pytest.mark.parametrize("do_sample", [False, True])
@mends(PATCH, helped_by=HELP)
def test_an_assistant_that_drafts_a_placeholder(do_sample):
    assistant = toy("llava")
    assistant.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: logits.index_fill(-1, torch.tensor(60), 99)
    )
    Talk("llava").check(FIRST, assistant_model=assistant, do_sample=do_sample)
