"""The predicate is true exactly where stock's text is wrong."""

import pytest
import torch
import transformers

from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.toys.multimodal_calls import encoded, padded, spelled
from tests.faults.caches.calls import CACHE
from tests.faults.caches.pictures import FIRST, TURN, Chat, families
from tests.support import SCORED, close, fails, since, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

pytestmark = since("4.49.0")


def predictions(model):
    """A list that gains what the predicate says of each call, as its loop starts."""
    said = []

    class Asking(type(model)):
        def _sample(self, input_ids, *args, **call):
            said.append(has_multimodal_fault(self, input_ids, call, call["generation_config"]))
            return super()._sample(input_ids, *args, **call)

    model.__class__ = Asking
    return said


@families("llava", "qwen2.5-vl")
@pytest.mark.parametrize(("first", "more"), [(FIRST, TURN), (TURN, FIRST)])
@pytest.mark.parametrize("has_another_call", [False, True])
def test_a_second_turn(family, first, more, has_another_call):
    chat = Chat(family, first)
    if has_another_call:
        chat.other_call()
    said = predictions(chat.model)
    assert [fails(chat.go_on, more)] == said


@families("llava", "qwen2-vl", "qwen2-audio")
@pytest.mark.parametrize("rows", [[[-1, 5], [-2, 7]], [[-1, 5, -2, 7]], [[-1, 5, -2, 7], [9, 8]]])
@pytest.mark.parametrize("samples", [1, 2])
def test_several_samples(family, rows, samples):
    if family == "qwen2-audio" and (len(rows[-1]) == 2 < len(rows[0]) or not within("4.53.0")):
        pytest.skip("stock raises on a row with no sound, and older releases merge sounds in another way")

    def check():
        inputs = encoded(FAMILIES[family], padded([spelled(FAMILIES[family], row) for row in rows], "left"))
        options = {"do_sample": True, "top_k": 0, "num_return_sequences": samples, "max_new_tokens": 1}
        scores = model.generate(**inputs, **options, **SCORED).scores[0]
        close(
            scores,
            toy(family).generate(**inputs, max_new_tokens=1, **SCORED).scores[0].repeat_interleave(samples, 0),
            1e-3,
        )

    said = predictions(model := toy(family))
    assert [fails(check)] == said


@families("qwen2-vl")
def test_padding_between_the_turns_and_new_tokens_alone(family):
    chat, config = Chat(family), transformers.GenerationConfig(num_beams=1, num_return_sequences=1)
    inputs = {
        **encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST + TURN)], pictures_from=99),
        CACHE: chat.cache,
    }
    ids = inputs.pop("input_ids")
    assert has_multimodal_fault(chat.model, ids, inputs, config) == fails(Chat(family).go_on)
    assert has_multimodal_fault(chat.model, ids[:, -3:], inputs, config)  # It cannot be told, as no id is cached.
    inputs["attention_mask"] = inputs["attention_mask"].index_fill(1, torch.tensor(ids.shape[1] - 3), 0)
    assert has_multimodal_fault(chat.model, ids, inputs, config)


@families("llava", "gemma3", "qwen2-vl")
@pytest.mark.parametrize("gives_the_cached_ids", [True, False])
def test_which_models_see_a_picture_after_the_cache(family, gives_the_cached_ids):
    if family == "gemma3" and not within("4.53.0"):
        pytest.skip("its cache does not know its length")
    chat, row = Chat(family, TURN), spelled(FAMILIES[family], [*TURN, -1, 5, -2, 9])
    inputs = {**encoded(FAMILIES[family], [row], pictures_from=3), CACHE: chat.cache}
    ids = inputs.pop("input_ids")[:, 0 if gives_the_cached_ids else 3 :]
    if family == "qwen2-vl" and within("5.23.0"):  # generate() makes positions on several axes.
        inputs["position_ids"] = torch.arange(ids.shape[1]).expand(3, 1, -1)
    is_seen = within("5.0.0" if family == "llava" else "5.23.0") and (gives_the_cached_ids or family == "llava")
    assert has_multimodal_fault(chat.model, ids, inputs, transformers.GenerationConfig()) is not is_seen


@pytest.mark.skipif("qwen2-audio" not in FAMILIES, reason="this release's Qwen2-Audio does not run")
def test_two_sounds_are_no_fault_where_the_number_of_beams_is_unset():
    family, config = FAMILIES["qwen2-audio"], transformers.GenerationConfig()
    inputs = encoded(family, [spelled(family, [-1, 5, -2, 7])])
    assert not has_multimodal_fault(toy("qwen2-audio"), inputs.pop("input_ids"), inputs, config)
