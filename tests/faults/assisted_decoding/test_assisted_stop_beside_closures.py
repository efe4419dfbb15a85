"""`assisted-stop` with a sampling assistant, beside a criterion that cannot be copied."""

import pytest
import torch
from transformers import StoppingCriteriaList
from transformers.generation import utils

import genfix
from genfix import toys
from tests.faults.assisted_decoding.test_assisted_stop import LOOP, PATCH, Collector
from tests.faults.assisted_decoding.test_assisted_stop_beside_criteria import (
    PROMPT_LENGTH,
    after_the_loop,
    asks_about_drafts,
    assistant,
    last_word,
    sampled,
)
from tests.support import SCORED, assert_same_as_stock, mends

pytestmark = asks_about_drafts


def remembering(has_a_stop, seen=None):
    has_stopped = False

    def criterion(input_ids, *_):
        nonlocal has_stopped
        if seen is not None:
            seen.append(last_word(input_ids))
        has_stopped |= has_a_stop(input_ids)
        return torch.tensor([has_stopped])

    return criterion


def at_the_word(word, seen=None):
    return remembering(lambda input_ids: last_word(input_ids) == word, seen)


@pytest.mark.parametrize("noise", [0, 0.02], ids=["accepted drafts", "some are rejected"])
def test_near_miss_a_criterion_that_never_stops_keeps_every_draw(noise):
    model, drafter = toys.random_model("llama"), toys.random_model("llama")
    drafter.lm_head.weight.data += noise * torch.randn_like(drafter.lm_head.weight)
    drafter.generation_config.update(
        num_assistant_tokens=2, num_assistant_tokens_schedule="constant", assistant_confidence_threshold=0
    )
    options = {"do_sample": True, "top_k": 0, "max_new_tokens": 12, "eos_token_id": 63, **SCORED}

    def generate():
        criteria = StoppingCriteriaList([remembering(lambda _: False, [])])
        return model.generate(torch.tensor([[5, 6]]), assistant_model=drafter, stopping_criteria=criteria, **options)

    assert_same_as_stock(generate, PATCH)


@pytest.mark.parametrize("word", ["three", "four"], ids=["the draft's last token", "the one after it"])
def test_near_miss_a_stop_at_the_end_of_a_block_keeps_every_draw(word):
    assert sampled(at_the_word(word)).endswith(word)
    assert_same_as_stock(lambda: sampled(at_the_word(word)), PATCH)


def test_near_miss_a_tracer_of_the_sampling_sees_stocks_arguments_and_results(monkeypatch):
    def traced():
        calls, function = [], utils._speculative_sampling

        def tracer(*args, **kwargs):
            tokens, matches = function(*args, **kwargs)
            calls.append((bool(args[4]), tokens.tolist(), int(matches)))
            return tokens, matches

        with monkeypatch.context() as patcher:
            patcher.setattr(utils, "_speculative_sampling", tracer)
            return sampled(at_the_word("four")), calls

    assert_same_as_stock(traced, PATCH)


@pytest.mark.parametrize("text", ["two", "two STOP"])
@mends(PATCH)
def test_a_stop_inside_an_accepted_draft_ends_the_text_and_the_stream(text):
    seen = []
    criterion = at_the_word(text.split()[-1], seen)
    assert after_the_loop(criterion, assistant_model=assistant(), do_sample=True, top_k=1, streamer=Collector()) == text
    assert seen == text.split()


@mends(PATCH)
def test_a_stop_in_a_rejected_draft_is_never_seen():
    drafter, seen = toys.scripted_model("one two yes yes"), []
    drafter.generation_config.update(num_assistant_tokens=3, num_assistant_tokens_schedule="constant")
    text = after_the_loop(at_the_word("yes", seen), assistant_model=drafter, do_sample=True, top_k=1)
    assert text == after_the_loop(at_the_word("yes"), prompt_lookup_num_tokens=None)
    assert seen[:8] == text.split()


@pytest.mark.parametrize("words", [("STOP", "two"), ("two", "STOP")])
@mends(PATCH)
def test_the_first_stop_of_several_criteria_counts(words):
    model = toys.scripted_model(LOOP)
    options = {"assistant_model": assistant(), "do_sample": True, "top_k": 1, "max_new_tokens": 8}
    criteria = StoppingCriteriaList(map(at_the_word, words))
    output = model.generate(**toys.batch(model, toys.tokens(LOOP)), stopping_criteria=criteria, **options)
    assert toys.spell(output[0, PROMPT_LENGTH:]) == "two"


@mends(PATCH)
def test_a_criterion_that_needs_two_new_tokens_is_asked_again():
    criterion = remembering(lambda input_ids: toys.spell(input_ids[:, PROMPT_LENGTH + 1]) == "STOP")
    assert sampled(criterion) == "two STOP"


@pytest.mark.parametrize("error", [TimeoutError, IndexError])
def test_a_criterions_own_error_ends_the_call(error):
    def raising(*_):
        raise error

    with genfix.patched(PATCH), pytest.raises(error):
        sampled(raising)
