import pytest
import torch
import transformers

import genfix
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


def test_near_miss_a_subclass_that_makes_its_own_mask_and_positions():
    model = with_sdpa()

    class Own(type(model)):
        def forward(self, input_ids, cache, attention_mask=None, position_ids=None, **more):
            if attention_mask is None:
                attention_mask = torch.ones(1, int(cache.get_seq_length()) + input_ids.shape[1]).long()
            positions = (attention_mask.cumsum(1) - 1)[:, -input_ids.shape[1] :]
            return super().forward(input_ids, attention_mask, positions, cache=cache, **more)

    model.__class__ = Own
    assert_stands_aside(lambda: scores(model, **LOOKUP, **static_cache(model)), PATCH)


def test_near_miss_a_compiled_model_keeps_stocks_error_about_a_drafted_picture():
    talk = Talk("llava on lfm2")
    talk.model.forward = torch.compiler.disable(talk.model.forward)
    with genfix.patched(), pytest.raises(ValueError, match="do not match"):
        talk.generate([5, -1, 12, 5], **LOOKUP, **STATIC)


@pytest.mark.parametrize("name", ["lfm2", pytest.param("qwen3_next", marks=since("5.26.0"))])
@pytest.mark.parametrize("has_an_assistant", [False, True])
@pytest.mark.parametrize("prompt", [LONG, LONG[:1]])
@mends(PATCH)
def test_drafts_change_no_score(name, has_an_assistant, prompt):
    model, drafts = with_sdpa(name), {"assistant_model": toy("llama")} if has_an_assistant else LOOKUP
    assert_as_in_one_pass(model, prompt, **drafts, **static_cache(model), eos_token_id=63)  # It is never written.


@mends(PATCH)
def test_subclasses_of_the_cache_and_of_a_model_whose_forward_takes_no_mask():
    model = with_sdpa()

    class Own(type(model)):
        def forward(self, input_ids, position_ids=None, cache=None, use_cache=None, return_dict=None):
            return super().forward(input_ids, position_ids=position_ids, cache=cache, use_cache=use_cache)

    model.__class__, cache = Own, type("OwnCache", (transformers.StaticCache,), {})(model.config, max_cache_len=40)
    output = model.generate(torch.tensor([LONG]), max_new_tokens=5, **SCORED, **LOOKUP, cache=cache)
    close(torch.stack(output.scores), scores(with_sdpa()), 1e-3)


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


def test_near_miss_a_decoder_behind_the_users_own_wrapper():
    model = with_sdpa()
    model.model.forward = lambda **inputs: type(model.model).forward(model.model, **inputs)
    assert_stands_aside(lambda: scores(model, **LOOKUP, **static_cache(model)), PATCH)
