import pytest
import torch
import transformers

from genfix import toys
from genfix.support.cache.cache_state import layer_tensors
from genfix.support.cache.probe import (
    begins_with_the_cached_tokens,
    position_of_last_cached_token,
    positions_match_cached_keys,
    state_lacks_the_ids,
)
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE, LONG, SHORT, cache_of, model_of, widths_of_passes
from tests.faults.caches.loops import left_by_generate, with_a_soft_prompt
from tests.faults.caches.pictures import FIRST, Chat, families
from tests.support import SCORED, since
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

pytestmark = since("4.49.0")
TEXT = LONG * 8


def changed(place, text=TEXT):
    return [*text[:place], 4, *text[place + 1 :]]


def verdict(model, cache, cached, *rows, **call):
    inputs = toys.batch(model, *rows)
    return begins_with_the_cached_tokens(model, inputs.pop("input_ids"), {**inputs, CACHE: cache, **call}, cached)


@pytest.mark.parametrize(
    ("name", "checked"),
    [("llama", [0, 31, 48, 79]), pytest.param("gpt2", [1, 31], marks=since("4.53.0")), ("jamba", [0, 31])],
)
def test_the_first_32_tokens_are_checked_and_with_rotary_positions_the_last_32(name, checked):
    model = toy(name)
    cache = model.generate(torch.tensor([TEXT]), max_new_tokens=1, **SCORED)[CACHE]
    places = sorted({*checked, 32, 47, 79})
    assert [place for place in places if verdict(model, cache, 80, changed(place)) is False] == checked
    assert [verdict(model, cache, 80, ids) for ids in (TEXT, TEXT[:9], [*TEXT, 4])] == [True] * 3


def test_the_row_with_the_least_padding_is_checked_also_among_its_beams():
    model, rows = model_of("llama"), [LONG[5:], changed(9, LONG), LONG[2:]]
    cache = cache_of(model, toys.batch(model, *rows), 10)
    assert verdict(model, cache, 10, *[row for row in rows for _ in range(2)]) is True
    assert verdict(model, cache, 10, rows[0], LONG, rows[2]) is False


def test_embeddings_are_checked_in_place_of_ids():
    model = model_of("llama")
    cache, embed = cache_of(model, toys.batch(model, LONG), 10), model.get_input_embeddings()
    verdicts = [verdict(model, cache, 10, LONG, inputs_embeds=embed(torch.tensor([ids]))) for ids in (LONG, LONG[::-1])]
    assert verdicts == [True, False]


@pytest.mark.parametrize(("factor", "expected"), [(1.1, True), (1.3, None), (2.0, False)])
def test_noise_is_told_from_another_token(factor, expected):
    model = model_of("llama")
    cache = cache_of(model, toys.batch(model, LONG), 10)
    layer_tensors(cache, "values")[0][:, :, 3] *= factor
    assert verdict(model, cache, 10, LONG) is expected


@since("4.56.0")
def test_it_cannot_tell_past_a_window_or_among_sharded_ranks():
    windowed, model = model_of("mistral"), model_of("llama")
    assert verdict(windowed, cache_of(windowed, toys.batch(model, LONG), 10), 10, LONG[:2]) is None
    assert verdict(model, cache_of(model, toys.batch(model, LONG), 10), 10, LONG, synced_gpus=True) is None


@since("5.25.0")
def test_a_pure_mamba_is_checked_by_its_last_tokens():
    model = toy("mamba")
    cache = model.generate(torch.tensor([TEXT]), max_new_tokens=1, **SCORED)[CACHE]
    verdicts = [verdict(model, cache, 80, ids) for ids in (TEXT, changed(75), changed(76), changed(79), TEXT[:79])]
    assert verdicts == [True, True, False, False, None]


@families("llava", "qwen2-vl", "llava on lfm2")
def test_pictures_are_passed_over_and_the_models_offset_stays(family):
    chat, family = Chat(family), FAMILIES[family]

    def verdict_on(row):
        ids = encoded(family, [spelled(family, row)])["input_ids"]
        return begins_with_the_cached_tokens(chat.model, ids, {CACHE: chat.cache}, ids.shape[1])

    before = [vars(part).get("rope_deltas") for part in chat.model.modules()]
    assert [verdict_on(row) for row in (FIRST, changed(0, FIRST))] == [True, False]
    assert all(vars(part).get("rope_deltas") is old for part, old in zip(chat.model.modules(), before, strict=True))


@families("qwen2-vl")
@pytest.mark.parametrize("error", [-1, 0, 1])
def test_a_position_that_is_off_by_one_shows(family, error):
    chat = Chat(family)
    ids = encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)] * 2)["input_ids"]
    positions = torch.arange(ids.shape[1]).expand(2, -1) - 2 + error  # Four placeholders take two positions.
    call = {CACHE: chat.cache, "position_ids": positions}
    assert positions_match_cached_keys(chat.model, ids, call, ids.shape[1]) is (error == 0)
    assert not positions_match_cached_keys(chat.model, ids, {**call, "synced_gpus": True}, ids.shape[1])


@since("5.18.0")
def test_recurrent_gemma_shows_only_another_first_token_and_keeps_its_state():
    def states():
        return [vars(part).get(name) for part in model.modules() for name in ("conv1d_state", "recurrent_states")]

    cache = left_by_generate(model := toy("recurrent_gemma"), LONG[:4])
    before = states()
    assert [verdict(model, cache, 4, ids) for ids in (LONG, changed(0, LONG), changed(1, LONG))] == [None, False, None]
    assert verdict(model, cache, 4, changed(0, LONG), attention_mask=torch.tensor([[1] * 9 + [0]])) is None
    assert all(now is old for now, old in zip(states(), before, strict=True))


def test_small_values_are_judged_by_their_relative_error():
    model = model_of("llama")
    model.model.layers[0].self_attn.v_proj.weight *= 0.01
    cache = cache_of(model, toys.batch(model, LONG), 10)
    assert [verdict(model, cache, 10, ids) for ids in (LONG, changed(3, LONG))] == [True, False]


def test_the_ids_are_checked_where_the_model_takes_no_embeddings_alone():
    def refuse_embeddings(_, __, inputs):
        if inputs.get("input_ids") is None:
            raise ValueError

    model, embeds = model_of("llama"), {"inputs_embeds": torch.zeros(1, 10, 16)}
    cache = cache_of(model, toys.batch(model, LONG), 10)
    model.base_model.register_forward_pre_hook(refuse_embeddings, with_kwargs=True)
    verdicts = [verdict(model, cache, 10, ids, **embeds) for ids in (LONG, changed(3, LONG), LONG[:9])]
    assert verdicts == [True, False, None]


def test_a_layer_may_name_its_number_in_its_write():
    def attend(hidden_states, **inputs):
        values = attention.v_proj(hidden_states).unflatten(-1, (2, 8)).transpose(1, 2)
        next(one for one in inputs.values() if isinstance(one, transformers.Cache)).update(values, values, layer_idx=0)

    model = model_of("llama")
    cache, attention = cache_of(model, toys.batch(model, LONG), 10), model.model.layers[0].self_attn
    attention.forward = attend
    assert [verdict(model, cache, 10, ids) for ids in (LONG, changed(3, LONG))] == [True, False]


@pytest.mark.parametrize(
    ("ids", "call", "are_new"),
    [
        (LONG[:6], {}, False),
        (SHORT[:6], {}, True),
        (SHORT[:6], {"attention_mask": torch.tensor([[1, 0, 1, 1, 1, 1]])}, False),
        (SHORT[:6], {"inputs_embeds": torch.ones(1, 6, 16)}, True),
        ([], {"inputs_embeds": torch.ones(1, 6, 16)}, False),
        (LONG[:3], {"synced_gpus": True}, True),
        (SHORT[:4], {"synced_gpus": True}, False),
    ],
)
def test_ids_are_new_to_a_state_of_four_tokens_if_they_differ_or_are_fewer_and_unchecked(ids, call, are_new):
    cache = left_by_generate(model := toy("jamba"), LONG[:4])
    assert state_lacks_the_ids(model, torch.tensor([ids]), {CACHE: cache, **call}, 4) is are_new


def test_a_soft_prompt_leaves_open_whether_the_ids_are_new():
    call = {CACHE: left_by_generate(toy("jamba"), LONG[:4])}
    assert not state_lacks_the_ids(with_a_soft_prompt("jamba"), torch.tensor([SHORT]), call, 4)


@pytest.mark.parametrize(
    ("candidates", "call", "found"),
    [
        ([3, 4, 5], {}, [4]),
        ([3, 5], {}, None),
        ([4, 4], {}, None),
        ([3, 4, 5], {"synced_gpus": True}, None),
        ([3, 4, 5], {CACHE: transformers.DynamicCache()}, None),
    ],
)
@pytest.mark.parametrize("is_embedded", [False, True])
def test_the_fifth_cached_token_is_found_at_exactly_one_position(candidates, call, found, is_embedded):
    model, ids = model_of("llama"), torch.tensor([LONG])
    call = {CACHE: cache_of(model, toys.batch(model, LONG), 5), **call}
    if is_embedded:
        ids, call["inputs_embeds"] = ids[:, :0], model.get_input_embeddings()(ids)
    assert position_of_last_cached_token(model, ids, call, 5, torch.tensor([candidates])) == found


@since("4.56.0")
def test_a_bare_cache_of_layers_is_probed_by_a_whole_pass():
    model, layers = model_of("llama"), [transformers.cache_utils.DynamicLayer() for _ in range(2)]
    model(torch.tensor([LONG]), **{CACHE: (cache := transformers.Cache(layers=layers))})
    widths = widths_of_passes(model)
    assert [verdict(model, cache, 10, ids) for ids in (LONG, changed(3, LONG))] == [True, False]
    assert widths == [10, 10]
