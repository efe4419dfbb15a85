"""`assisted-stop` with a sampling assistant, where stock raises once the length penalty meets a masked EOS."""

import pytest

import genfix
from genfix import toys
from tests.faults.assisted_decoding.test_assisted_stop import LOOP, PATCH
from tests.faults.assisted_decoding.test_assisted_stop_beside_criteria import (
    PROMPT_LENGTH,
    after_the_loop,
    asks_about_drafts,
    assistant,
    last_word,
)
from tests.support import assert_same_as_stock, since, within

EOS = toys.scripted_model(LOOP).generation_config.eos_token_id
pytestmark = asks_about_drafts


def penalised(criterion, start=0, **options):
    options = {"min_new_tokens": 5, "exponential_decay_length_penalty": (start, 1.01), **options}
    return after_the_loop(criterion, assistant_model=assistant(), do_sample=True, top_k=1, **options)


@pytest.mark.skipif(within("4.57.0", "5.3.0"), reason="stock's assistant refuses any minimum length")
@pytest.mark.parametrize(
    "options",
    [
        {"start": 2},
        {"min_new_tokens": 1},
        {"exponential_decay_length_penalty": (0, 0.9)},
        {"remove_invalid_values": True},
        {"suppress_tokens": [EOS]},
        {"logits_processor": [lambda _, scores: scores.nan_to_num(-1e9)]},
    ],
    ids=["a short draft", "a short minimum", "a factor under 1", "no NaN", "EOS is masked again", "a user's mask"],
)
def test_near_miss_no_token_is_drawn_after_a_draft_that_ends_at_the_stop(options):
    def generate():
        return penalised(lambda input_ids, *_: last_word(input_ids) == "three", **options)

    assert generate() == "two STOP three"
    assert_same_as_stock(generate, PATCH)


@since("4.41.0")
@pytest.mark.parametrize("options", [{"start": 1}, {"min_new_tokens": 2}])
def test_a_draft_that_stock_cannot_accept_is_not_shown(options):
    lengths = []

    def noting(input_ids, *_):
        lengths.append(input_ids.shape[1] - PROMPT_LENGTH)
        return lengths[-1] == 4

    with genfix.patched([PATCH, "length-decay-mask"]):
        assert penalised(noting, **options) == "two STOP three four"
    assert lengths == [1, 2, 3, 4]
