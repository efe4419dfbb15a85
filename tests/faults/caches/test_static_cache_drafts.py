import pytest
import torch
import transformers

from genfix import toys
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass
from tests.faults.multimodal.talks import Talk
from tests.support import SCORED, assert_stands_aside, close, mends, since
from tools.search.models.toys import toy

PATCH = "static-cache-drafts"
LOOKUP, STATIC = {"prompt_lookup_num_tokens": 3}, {"cache_implementation": "static"}
pytestmark = since("5.24.0")


def with_sdpa(name="lfm2"):
    return toy(name, attention="sdpa")


def static_cache(model):
    return {CACHE: transformers.StaticCache(config=model.config, max_cache_len=40)}


def scores(model, prompt=LONG, **options):
    return torch.stack(model.generate(**toys.batch(model, prompt), max_new_tokens=5, **SCORED, **options).scores)


@pytest.mark.parametrize(
    ("name", "attention", "options"),
    [
        ("lfm2", "sdpa", STATIC),
        ("lfm2", "sdpa", LOOKUP),
        ("lfm2", "eager", STATIC | LOOKUP),
        ("llama", "sdpa", STATIC | LOOKUP),
    ],
)
def test_near_miss_a_call_that_lacks_one_condition(name, attention, options):
    assert_stands_aside(lambda: scores(toy(name, attention=attention), LONG[:4], **options), PATCH)


def test_near_miss_a_padded_prompt_keeps_its_mask():
    model, ids = with_sdpa(), torch.tensor([[0, *LONG]])
    call = {"attention_mask": (ids > 0).long(), "max_new_tokens": 5, **SCORED, **LOOKUP}
    assert_stands_aside(lambda: torch.stack(model.generate(ids, **call, **static_cache(model)).scores), PATCH)


@pytest.mark.parametrize("name", ["lfm2", pytest.param("qwen3_next", marks=since("5.26.0"))])
@pytest.mark.parametrize("has_an_assistant", [False, True])
@pytest.mark.parametrize("prompt", [LONG, LONG[:1]])
@mends(PATCH)
def test_drafts_change_no_score(name, has_an_assistant, prompt):
    model, drafts = with_sdpa(name), {"assistant_model": toy("llama")} if has_an_assistant else LOOKUP
    assert_as_in_one_pass(model, prompt, **drafts, **static_cache(model))


@mends(PATCH)
def test_the_cache_that_generate_makes():
    assert_as_in_one_pass(with_sdpa(), LONG[:4], **LOOKUP, **STATIC)


@pytest.mark.parametrize("is_whole", [True, False])
@mends(PATCH)
def test_a_later_turn_without_drafts(is_whole):
    model = with_sdpa()
    cache = static_cache(model)
    chat = [*model.generate(**toys.batch(model, LONG), max_new_tokens=3, **LOOKUP, **cache)[0].tolist(), 8, 13]
    turn = {"input_ids": torch.tensor([chat if is_whole else chat[-3:]]), "attention_mask": torch.ones(1, len(chat))}
    seen = model.generate(**turn, max_new_tokens=5, **SCORED, **cache).scores
    close(torch.stack(seen), scores(with_sdpa(), chat), 1e-3)


@mends(PATCH, helped_by=["placeholder-drafts"])
def test_a_model_that_sees():
    Talk("llava on lfm2").check([5, -1, 12, 5], **LOOKUP, **STATIC)
