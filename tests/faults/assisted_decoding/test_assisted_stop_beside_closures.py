"""`assisted-stop` with a sampling assistant, beside a criterion that cannot be copied."""

import threading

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
from tests.support import SCORED, assert_same_as_stock, mends, within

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


def test_near_miss_a_stop_that_the_streamed_text_takes_back():
    def generate():
        streamer = Collector()

        def criterion(input_ids, *_):
            return last_word(input_ids) == "three" and len(streamer.ids) == PROMPT_LENGTH

        return after_the_loop(criterion, assistant_model=assistant(), do_sample=True, top_k=1, streamer=streamer)

    assert len(generate().split()) == 8
    assert_same_as_stock(generate, PATCH)


def test_near_miss_a_criterion_gets_scores_only_for_tokens_that_are_streamed():
    def generate():
        model, streamer = toys.scripted_model(LOOP), Collector()

        def criterion(input_ids, scores):
            return bool(scores) and streamer.ids[PROMPT_LENGTH] < 0

        options = {"assistant_model": assistant(), "do_sample": True, "top_k": 1, "max_new_tokens": 4, **SCORED}
        inputs, criteria = toys.batch(model, toys.tokens(LOOP)), StoppingCriteriaList([criterion])
        return model.generate(**inputs, stopping_criteria=criteria, streamer=streamer, **options)

    assert_same_as_stock(generate, PATCH)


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


@pytest.mark.skipif(not within("4.46.0", "4.50.0"), reason="only there does it sample without logits")
def test_near_miss_an_assistant_with_another_tokenizer_is_tuned_as_on_stock():
    def generate():
        drafter = assistant("heuristic")
        drafter.config.vocab_size += 1
        tokenizers = {"tokenizer": toys.tokenizer(), "assistant_tokenizer": toys.tokenizer()}
        text = after_the_loop(at_the_word("four"), assistant_model=drafter, do_sample=True, top_k=1, **tokenizers)
        return text, drafter.generation_config.num_assistant_tokens

    assert_same_as_stock(generate, PATCH)


@mends(PATCH)
def test_a_stop_in_a_rejected_draft_is_never_seen():
    drafter, seen = toys.scripted_model("one two yes yes"), []
    drafter.generation_config.update(num_assistant_tokens=3, num_assistant_tokens_schedule="constant")
    text = after_the_loop(at_the_word("yes", seen), assistant_model=drafter, do_sample=True, top_k=1)
    assert text == after_the_loop(at_the_word("yes"), prompt_lookup_num_tokens=None)
    assert seen[:8] == text.split()


def test_a_request_to_stop_that_the_criterion_clears_is_not_lost():
    model, request = toys.scripted_model(LOOP), threading.Event()
    hook = model.register_forward_hook(lambda *_: (request.set(), hook.remove())[1])

    def take_the_request(*_):
        is_set = request.is_set()
        request.clear()
        return is_set

    options = {"assistant_model": assistant(), "do_sample": True, "top_k": 1, "max_new_tokens": 12}
    with genfix.patched(PATCH):
        criteria = StoppingCriteriaList([take_the_request])
        output = model.generate(**toys.batch(model, toys.tokens(LOOP)), stopping_criteria=criteria, **options)
    assert toys.spell(output[0, PROMPT_LENGTH:]) == "two STOP three"
