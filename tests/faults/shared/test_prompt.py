"""Which tokens of a call are new, and how a call is cut to its first tokens."""

import pytest
import torch

from genfix import toys
from genfix.support.cache.prompt import (
    first_uncached,
    gives_only_new_tokens,
    has_non_token_inputs,
    kwargs_for_first_tokens,
    one_pass_misreads_the_new_tokens,
    overwrites_the_callers_positions,
)
from tests.faults.caches.calls import CACHE, LONG, cache_of, model_of
from tests.faults.caches.loops import cache_of_ones, loop_call
from tests.support import SCORED, as_subclass, close, fails, since, within


def test_each_input_is_cut_along_its_own_sequence_axis():
    whole = {"inputs_embeds": torch.zeros(2, 7, 5), "position_ids": torch.zeros(3, 2, 7), "pixels": torch.zeros(2, 7)}
    shapes = {name: value.shape for name, value in kwargs_for_first_tokens(torch.zeros(2, 0), whole, 4).items()}
    assert shapes == {"inputs_embeds": (2, 4, 5), "position_ids": (3, 2, 4), "pixels": (2, 7), "attention_mask": (2, 4)}


@pytest.mark.parametrize("name", ["attention_mask", "token_type_ids", "mm_token_type_ids"])
def test_an_input_with_a_number_for_each_token_keeps_the_first_ones(name):
    whole = torch.arange(14).view(2, 7)
    assert torch.equal(kwargs_for_first_tokens(torch.zeros(2, 7), {name: whole}, 2)[name], whole[:, :2])


@since("5.5.0")
@pytest.mark.parametrize("new", [1, 2, 3, 5])
@pytest.mark.parametrize("form", ["ids with a full mask", "ids with positions", "embeddings with a full mask"])
def test_a_pass_is_said_to_misread_the_new_tokens_exactly_where_stock_does(new, form):
    model, whole = model_of("llama"), torch.tensor([LONG[: 3 + new]])
    ids, call = whole[:, 3:], {CACHE: cache_of(model, toys.batch(model, LONG), 3)}
    if "mask" in form:
        call["attention_mask"] = torch.ones_like(whole)
    else:
        call["position_ids"] = torch.arange(3, 3 + new)[None]
    if "embeddings" in form:
        ids, call["inputs_embeds"] = ids[:, :0], model.get_input_embeddings()(ids)

    def ask(self, input_ids, *args, **arguments):  # The loop may get a mask that generate() has made.
        said.append(one_pass_misreads_the_new_tokens(input_ids, arguments, arguments["generation_config"]))
        return super(type(self), self)._sample(input_ids, *args, **arguments)

    def check():
        close(model.generate(ids, **call, max_new_tokens=1, **SCORED).scores[0], model(whole).logits[:, -1])

    said = []
    as_subclass(model, _sample=ask)
    # On a lone embedding, stock feeds nothing and raises, so there is nothing silent to keep out.
    is_misread = fails(check) and not (new == 1 and "embeddings" in form)
    assert said == [is_misread]


@pytest.mark.parametrize(
    ("others", "has_some"),
    [
        ({"attention_mask": torch.ones(1, 2), "use_cache": True}, False),
        ({"mm_encoder_outputs": {"image": None}}, False),
        ({"mm_encoder_outputs": {"image": None, "video": object()}}, True),
        ({"pixel_values": torch.ones(1, 2)}, True),
        ({"image_sizes": [[2, 2]]}, True),
    ],
)
def test_which_inputs_cannot_be_cut_by_token(others, has_some):
    assert has_non_token_inputs(others) is has_some


@pytest.mark.parametrize(
    ("positions", "is_new"), [([1, 2, 3], True), ([1], True), ([0, 1, 2], False), ([2, 3], False), ([], False)]
)
def test_cache_position_says_that_all_ids_are_new_if_it_has_one_for_each_after_the_start(positions, is_new):
    length = 1 if positions == [1] else 3
    assert overwrites_the_callers_positions({"cache_position": torch.tensor(positions)}, length) is is_new


@pytest.mark.parametrize(
    ("cached", "masked", "start", "are_new", "first"),
    [
        (0, 4, None, False, None),
        (2, None, None, False, 2),
        (3, 4, None, False, 3),
        (4, 4, None, False, None),
        (2, 4, 0, False, 2),
        (2, 4, 1, False, 2),
        (2, 4, 2, True, None),
        (2, None, 2, True, None),
        (2, 5, None, True, None),
        (2, 6, None, True, 0 if within("5.3.0") else None),
    ],
)
def test_the_mask_and_positions_tell_which_of_four_ids_are_new(cached, masked, start, are_new, first):
    call = loop_call(cache_of_ones(cached) if cached else None, masked)
    call["position_ids"] = None if start is None else torch.arange(start, start + 4)[None]
    asked = torch.ones(1, 4), call, call["generation_config"]
    assert (gives_only_new_tokens(*asked), first_uncached(*asked)) == (are_new, first)


def test_as_many_new_tokens_as_cached_ones_are_read_only_from_5_3():
    call = loop_call(cache_of_ones(3), 6)
    assert one_pass_misreads_the_new_tokens(torch.ones(1, 3), call, call["generation_config"]) is not within("5.3.0")
