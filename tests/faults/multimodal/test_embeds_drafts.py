import pytest
import torch

from genfix import toys
from genfix.faults.multimodal.embeds_drafts.fix import _with_a_whole_mask
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass, cache_of, model_of
from tests.faults.multimodal.talks import Talk
from tests.support import SCORED, assert_stands_aside, close, mends, since, within
from tools.search.models.toys import toy

PATCH = "embeds-drafts"
pytestmark = since("4.49.0")
LOOKUP, HELP = {"prompt_lookup_num_tokens": 3}, ["assisted-stop"]


def with_embeddings(model, prompt):
    return {"inputs_embeds": model.get_input_embeddings()(torch.tensor([prompt]))}


def test_near_miss_ids_alone_and_a_prompt_without_a_draft():
    model, prompt = model_of("llama"), LONG[:7]
    options = {"max_new_tokens": 2, "eos_token_id": 99, **LOOKUP, **SCORED}
    assert_stands_aside(lambda: model.generate(torch.tensor([LONG]), **options), PATCH)
    assert_stands_aside(
        lambda: model.generate(torch.tensor([prompt]), **with_embeddings(model, prompt), **options), PATCH
    )
    assert_stands_aside(lambda: Talk("llava").generate([-1, *LONG], **LOOKUP), PATCH)


@pytest.mark.skipif(within("5.0.0"), reason="stock then reads the embeddings without the draft")
def test_near_miss_embeddings_that_are_those_of_the_ids():
    model = model_of("llama")
    assert_stands_aside(lambda: assert_as_in_one_pass(model, LONG, **with_embeddings(model, LONG), **LOOKUP), PATCH)


@pytest.mark.parametrize("prompt", [LONG, [5, 9, 14, 5]])
@pytest.mark.parametrize("has_an_assistant", [False, True])
@mends(PATCH, helped_by=HELP)
def test_ids_beside_embeddings(prompt, has_an_assistant):
    model = model_of("llama")
    drafts = {"assistant_model": model_of("llama")} if has_an_assistant else LOOKUP
    # The ids have a stand-in where the embeddings have a token of their own, as BLIP-2's have for the picture.
    ids, meant = torch.tensor([[20, *prompt]]), [21, *prompt]
    output = model.generate(ids, **with_embeddings(model, meant), **drafts, max_new_tokens=6, eos_token_id=99, **SCORED)
    right = model(torch.tensor([meant + output.sequences[0, -6:-1].tolist()])).logits[0, -6:]
    close(torch.cat(output.scores), right, 1e-3)


@pytest.mark.parametrize("has_an_assistant", [False, True])
@mends(PATCH, helped_by=HELP)
def test_a_prompt_that_attends_both_ways(has_an_assistant):
    drafts = {"assistant_model": toy("paligemma")} if has_an_assistant else LOOKUP
    Talk("paligemma").check([-1, *LONG], max_new_tokens=8, **drafts)


@pytest.mark.parametrize("has_an_assistant", [False, True])
@mends(PATCH, helped_by=HELP)
def test_a_picture_in_the_cache_is_not_cropped(has_an_assistant):
    drafts = {"assistant_model": toy("mllama", seed=1)} if has_an_assistant else LOOKUP
    Talk("mllama").check([-1, 5, 5], max_new_tokens=8, **drafts)


@pytest.mark.skipif(not within("4.52.0", "5.0.0"), reason="only 4.x goes by the width of a pass")
@mends(PATCH)
def test_as_many_drafted_tokens_as_cached_ones():
    model, assistant, prompt = model_of("llama"), model_of("llama"), LONG[:5]
    vars(assistant.generation_config).update(num_assistant_tokens=3, assistant_confidence_threshold=0.0)
    cache = {CACHE: cache_of(model, toys.batch(model, prompt), 3)}
    embeds = model.get_input_embeddings()(torch.tensor([prompt]))
    assert_as_in_one_pass(model, prompt, **cache, inputs_embeds=embeds, assistant_model=assistant)


@pytest.mark.parametrize("drafted", [2, 3, 4])
@mends(PATCH, helped_by=HELP)
def test_a_later_pass_about_as_wide_as_the_embeddings(drafted):
    model, assistant, meant = model_of("llama"), model_of("llama", seed=1), [21, 5, 9, 14]
    constant = {"num_assistant_tokens_schedule": "constant", "assistant_confidence_threshold": 0.0}
    vars(assistant.generation_config).update(num_assistant_tokens=drafted, **constant)
    options = {"assistant_model": assistant, "max_new_tokens": 7, "eos_token_id": 99, **SCORED}
    output = model.generate(torch.tensor([[20, *meant[1:]]]), **with_embeddings(model, meant), **options)
    close(
        torch.cat(output.scores), model(torch.tensor([meant + output.sequences[0, 4:-1].tolist()])).logits[0, 3:], 1e-3
    )


@pytest.mark.parametrize(
    ("cached", "width", "rows", "right"),
    [
        (3, 2, 4, [0, 1, 2, 3, 3]),
        (3, 2, 3, [0, 1, 2, 2, 2]),
        (0, 3, 2, [0, 1, 1]),
        (3, 2, 5, None),
        (3, 2, 6, None),
        (3, 2, 2, None),  # The model has cut the mask to the pass.
        (3, 2, None, None),
        (3, None, 4, None),
    ],
)
def test_accepted_tokens_see_the_pictures_that_the_last_token_saw(cached, width, rows, right):
    model = model_of("llama")
    inputs = {
        "input_ids": width and torch.ones(1, width),
        "cross_attention_mask": rows and torch.arange(rows).reshape(1, -1, 1, 1),
        CACHE: cache_of(model, toys.batch(model, LONG), cached) if cached else None,
    }
    changes = {name: value.flatten().tolist() for name, value in _with_a_whole_mask(inputs).items()}
    assert changes == ({"cross_attention_mask": right} if right else {})
