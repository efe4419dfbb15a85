"""`recurrent-turn` on a hybrid that sees, where as many ids as are cached may be the cached prompt or a new turn."""

import pytest
import torch

import genfix
from genfix.support.cache.probe import begins_with_the_cached_media
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE
from tests.faults.caches.pictures import FIRST, Chat, families
from tests.faults.caches.test_recurrent_turn import PATCH
from tests.support import assert_same_as_stock, mends
from tools.search.models.media import FAMILIES

PICTURE_FIRST = [-1, 5, 9]


def inputs_of(family, *rows):
    return encoded(FAMILIES[family], [spelled(FAMILIES[family], row) for row in rows])


def verdict(chat, inputs, **call):
    input_ids = inputs.pop("input_ids")
    with torch.no_grad():
        call = {**inputs, CACHE: chat.cache, **call}
        return begins_with_the_cached_media(chat.model, input_ids, call, chat.cache.get_seq_length())


@families("qwen3.5", "llava on lfm2")
def test_near_miss_one_new_token_after_a_cached_picture(family):
    assert_same_as_stock(lambda: Chat(family).go_on([8]).sequences, PATCH)


@families("llava on lfm2")
@pytest.mark.parametrize("first", [FIRST, PICTURE_FIRST])
@mends(PATCH)
def test_a_prompt_that_is_wholly_cached_with_its_picture_is_read_again(family, first):
    Chat(family, first).go_on([], with_old_pictures=True, num_beams=2)


@families("llava on lfm2")
@mends(PATCH)
def test_a_longer_prompt_whose_history_was_edited_after_its_picture_is_read_again(family):
    chat = Chat(family)
    chat._first = [5, -1, 9, 13]
    chat.go_on(with_old_pictures=True, num_beams=2)


@families("llava on lfm2")
@pytest.mark.parametrize("turn", [[5, -3, 9, 14], [5, -1, 9, 13], [5, -3, 9, 14, 8]], ids=["picture", "text", "longer"])
def test_a_new_turn_that_begins_like_the_cached_one_is_refused(family, turn):
    genfix.apply(PATCH)
    chat = Chat(family)
    with pytest.raises(ValueError, match="ids do not match"):
        chat.model.generate(**inputs_of(family, turn), **{CACHE: chat.cache}, max_new_tokens=2, num_beams=2)
    chat.go_on([8])


@families("qwen3.5", "llava on lfm2")
def test_the_probe_tells_pictures_apart_and_leaves_the_chat_as_it_was(family):
    chat = Chat(family)
    said = [verdict(chat, inputs_of(family, row, row)) for row in (FIRST, [5, -3, 9, 14], [5, 9, 14, 8, 13, 6, 7])]
    assert said == [True, False, None]
    assert verdict(chat, inputs_of(family, FIRST), synced_gpus=True) is None
    chat.go_on([8])
