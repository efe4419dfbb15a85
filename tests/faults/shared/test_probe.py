import pytest
import torch

from genfix import toys
from genfix.support.cache.cache_state import layer_tensors
from genfix.support.cache.probe import begins_with_the_cached_tokens, positions_match_cached_keys
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE, LONG, cache_of, model_of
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
