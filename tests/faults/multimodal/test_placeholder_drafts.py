import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import FIRST, Talk, models, or_its_error
from tests.support import assert_stands_aside, hits_of, mends, since, within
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


@pytest.mark.parametrize(
    ("name", "last", "lookup", "kept"),
    [
        ("llava", 5, 3, 1),
        ("qwen2-vl", 5, 3, 1),
        ("qwen2-vl", 5, 2, 2 if within("5.2.0") else 1),  # Before 5.2, the model reads the token after an opening.
        ("qwen2-vl", 9, 1, 1 if within("5.2.0") else 0),
    ],
)
def test_the_first_draft_keeps_its_text(name, last, lookup, kept):
    genfix.apply([PATCH, *HELP])
    talk, row = Talk(name), [5, 9, -1, 14, last]
    _, widths = talk.count_work()
    talk.check(row, prompt_lookup_num_tokens=lookup, max_new_tokens=5)
    assert widths[0] == talk.inputs(row)["input_ids"].shape[1] + kept


@models("llava_next_video")
@pytest.mark.parametrize("marks_its_frames", [False, True])
def test_a_pictures_placeholder_ends_the_draft_beside_a_video_only_if_frames_are_written_with_it(
    name, marks_its_frames
):
    talk = Talk(name)
    if marks_its_frames:
        talk.model.config.video_start_token_id = 58  # As GLM-4V has.
    assert (
        hits_of(PATCH, lambda: or_its_error(talk.generate, [9, 60, 5, -4, 9], prompt_lookup_num_tokens=1))
        == marks_its_frames
    )


@since("5.26.0")
def test_near_miss_drafts_that_would_misread_a_static_cache_keep_their_error():
    genfix.apply(PATCH)
    talk = Talk("llava on lfm2")
    cache = transformers.StaticCache(config=talk.model.config.text_config, max_cache_len=20)
    with pytest.raises(ValueError, match="do not match"):
        talk.generate([5, 9, -1, 14, 9], **{CACHE: cache}, **LOOKUP)
