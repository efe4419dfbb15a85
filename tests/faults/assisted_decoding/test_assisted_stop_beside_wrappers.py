"""`assisted-stop` beside tracers, other threads, other ranks, and drafters and caches of unusual kinds."""

import copy
import operator
import pickle
import threading
from contextvars import copy_context
from types import SimpleNamespace

import pytest
import torch
import transformers
from transformers import GenerationConfig, StoppingCriteriaList
from transformers.generation import GenerateDecoderOnlyOutput
from transformers.generation.candidate_generator import PromptLookupCandidateGenerator

import genfix
from genfix import toys
from genfix.faults.assisted_decoding.assisted_stop import fix
from genfix.faults.assisted_decoding.assisted_stop.block_stops import BlockStops
from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from genfix.faults.assisted_decoding.assisted_stop.draft_stops import longest_shown_draft
from genfix.faults.assisted_decoding.assisted_stop.output import CacheRewinder, cut_output
from genfix.support.cache.cache_state import layer_tensors
from genfix.support.multimodal.second_faults import CROPPED_CACHE
from genfix.toys.caches import cache_of, lossless_quantized_cache
from tests.faults.assisted_decoding.test_assisted_stop import LOOP, PATCH, AfterThree, Collector, OwnDrafter
from tests.faults.assisted_decoding.test_assisted_stop_beside_criteria import after_the_loop, assistant, last_word
from tests.faults.caches.calls import CACHE, model_of
from tests.harm.neighbours import tracers
from tests.support import SCORED, as_subclass, assert_same_as_stock, mends, since, within

THE_LOOP = [(transformers.GenerationMixin, "_assisted_decoding")]


def test_near_miss_a_list_that_combines_its_criteria_in_its_own_way():
    class Both(StoppingCriteriaList):
        def __call__(self, input_ids, scores, **_):
            return torch.tensor([input_ids.shape[1] > 12]) & self[1](input_ids, scores)

    def generate():
        model = as_subclass(toys.scripted_model(LOOP), _get_stopping_criteria=lambda *_, **__: criteria)
        return toys.answers(model, LOOP, prompt_lookup_num_tokens=1, max_new_tokens=20)

    criteria = Both([transformers.MaxLengthCriteria(26), lambda ids, _: torch.tensor([ids.shape[1] > 8])])
    assert_same_as_stock(generate, PATCH)


@pytest.mark.parametrize("message", ["cancelled", "isin() is not for you"])
def test_near_miss_another_type_error_in_prompt_lookup_stays(message):
    def fail(*_):
        raise TypeError(message)

    place = [(PromptLookupCandidateGenerator, "get_candidates")]
    with tracers("wraps", fail, place), genfix.patched(only=PATCH), pytest.raises(TypeError, match=message[:4]):
        after_the_loop(AfterThree())


def test_near_miss_a_users_drafter_keeps_its_own_options():
    class Configured(OwnDrafter):
        eos_token_id = None

    drafter = Configured()
    drafter.generation_config = GenerationConfig()
    drafter.generation_config.stop_strings = ["sky"]
    model = toys.random_model()
    arguments = {"generation_config": GenerationConfig(), "input_ids": torch.tensor([[5]]), "model_kwargs": {}}
    assert fix.get_candidate_generator(lambda *_, **__: drafter, model, **arguments) is drafter
    assert (drafter.generation_config.stop_strings, drafter.eos_token_id) == (["sky"], None)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, lambda given: pickle.loads(pickle.dumps(given)), lambda given: type(given)(given)]
)
def test_a_tracers_copy_of_the_criteria_answers_as_a_plain_list(duplicate):
    copies = []

    def trace(_, run, args, kwargs):
        copies.append(duplicate(kwargs["stopping_criteria"]))
        return run()

    with tracers("wraps", trace, THE_LOOP), genfix.patched(only=PATCH):
        assert after_the_loop(AfterThree()) == "two STOP three"
    assert [bool(copies[0](torch.tensor([toys.tokens(word)]), None)) for word in ("three", "two")] == [True, False]
    assert b"genfix" not in pickle.dumps(copies[0])


@since("4.49.0")
@pytest.mark.parametrize(("drafts", "stop"), [(5, "STOP"), (2, "one")])
@mends(PATCH)
def test_the_rounds_that_a_rank_runs_for_the_others_add_nothing(drafts, stop):
    def another_rank_needs_two_more_rounds(_, has_finished, *args, **kwargs):
        finished.append(bool(has_finished))
        return sum(finished) <= 2

    finished, streamer = [], Collector()
    model = as_subclass(toys.scripted_model(LOOP), _has_unfinished_sequences=another_rank_needs_two_more_rounds)
    inputs = {**toys.batch(model, toys.tokens(LOOP)), "max_new_tokens": 20, **toys.stop_string(stop), **SCORED}
    output = model.generate(**inputs, prompt_lookup_num_tokens=drafts, synced_gpus=True, streamer=streamer)
    new = toys.tokens(LOOP)[1 : toys.tokens(LOOP).index(toys.token(stop), 1) + 1]
    assert output.sequences[0].tolist() == streamer.ids == toys.tokens(LOOP) + new
    assert [int(step.argmax()) for step in output.scores] == new


def test_only_the_calls_own_thread_is_buffered_and_only_until_the_call_ends():
    streamer = Collector()
    buffered = BufferedStreamer(streamer)
    with buffered.installed_on_the_streamer():
        put = streamer.put
        put(torch.tensor([[5, 6]]))
        other = threading.Thread(target=put, args=[torch.tensor([[7]])])
        other.start()
        other.join()
        assert streamer.ids == [7]
        buffered.release(1)
        put(torch.tensor([[8]]))
        assert streamer.ids == [7, 5]
    put(torch.tensor([[9]]))
    assert streamer.ids == [7, 5, 9]


def test_a_method_that_is_replaced_during_the_call_stays_replaced():
    streamer = Collector()
    with BufferedStreamer(streamer).installed_on_the_streamer():
        streamer.put = print
    assert vars(streamer) == {"ids": [], "ends": 0, "put": print}


def test_a_streamer_that_ends_itself_is_not_buffered_again():
    streamer = Collector()
    streamer.put = lambda _: streamer.end()
    with (buffered := BufferedStreamer(streamer)).installed_on_the_streamer():
        for token in (5, 6):
            buffered.put(torch.tensor([[token]]))
        assert streamer.ends == 1


@pytest.mark.parametrize(
    "error", [RuntimeError("cancelled"), ValueError("a wrong size"), NotImplementedError("a wrong size")], ids=repr
)
def test_an_error_that_is_not_about_too_few_tokens_ends_the_call_at_once(error):
    def cancel(input_ids, _):
        if last_word(input_ids) == "two":
            raise error
        return False

    with genfix.patched(only=PATCH), pytest.raises(type(error), match=str(error)):
        after_the_loop(cancel, max_new_tokens=4)


@pytest.mark.parametrize(("length", "steps"), [(3, ("a",)), (5, ("a", "b", "c"))])
def test_a_criterion_gets_no_scores_of_later_tokens(length, steps):
    block = BlockStops(torch.arange(5)[None], 2, ("a", "b", "c"), follows_a_hidden_draft=False)
    assert block.ask_about(lambda ids, scores: (ids.shape[1], scores), length) == (length, steps)


@pytest.mark.parametrize(
    ("tokens", "follows_a_draft", "stops"),
    [(4, False, [False] * 3), (4, True, [False, False, True]), (2, False, [False]), (2, True, [True])],
)
def test_a_raised_flag_ends_a_block_only_where_stock_would_have_asked(tokens, follows_a_draft, stops):
    block = BlockStops(torch.arange(2 + tokens)[None], 2, None, follows_a_hidden_draft=follows_a_draft)
    assert block.ask([lambda *_: True]) is follows_a_draft
    assert (block.in_the_text.tolist(), block.as_answered.tolist()) == (stops, [True] * (tokens - 1))


@since("4.47.0")
@pytest.mark.parametrize(
    ("options", "tuned", "is_hidden"),
    [
        ({"assistant_model": True}, "model", True),
        ({"assistant_model": True}, "assistant", False),
        ({"assistant_model": True, "do_sample": True}, None, False),
        ({"assistant_model": True, "do_sample": True, "stop_strings": ["sky"]}, None, True),
        ({"assistant_model": True, "do_sample": True, "min_length": 1}, None, not within("5.0.0")),
        ({"prompt_lookup_num_tokens": 2, "do_sample": True}, "model", True),
        ({"assistant_early_exit": 1}, None, True),
        ({"assistant_early_exit": 1, "prompt_lookup_num_tokens": 2, "assistant_model": True}, "model", False),
        ({"use_mtp": True}, None, True),
        ({"use_mtp": True}, "model", False),
    ],
)
def test_drafts_are_hidden_only_where_one_more_token_changes_no_draw_and_no_later_draft(options, tuned, is_hidden):
    model, helper = (toys.as_assistant(toys.random_model()) for _ in range(2))
    for name, one in (("model", model), ("assistant", helper)):
        one.generation_config.num_assistant_tokens_schedule = "heuristic" if name == tuned else "constant"
    config = GenerationConfig()
    vars(config).update(options)
    call = {"generation_config": config, "assistant_model": options.get("assistant_model") and helper}
    assert longest_shown_draft(model, call) == (0 if is_hidden else float("inf"))


def stepwise_model():
    """It cannot read several tokens after a cache."""
    sizes = {"hidden_size": 8, "num_decoder_layers": 1, "num_decoder_attention_heads": 1, "decoder_ffn_dim": 8}
    return transformers.ProphetNetForCausalLM(transformers.ProphetNetConfig(vocab_size=24, **sizes))


@since("4.43.0")
@pytest.mark.parametrize(
    ("make", "cached", "max_length", "may_raise"),
    [
        (stepwise_model, 0, 5, False),
        (stepwise_model, 0, 6, True),
        (stepwise_model, 1, 6, True),
        (stepwise_model, 4, 6, False),
        (toys.random_model, 4, 6, False),
        (toys.random_model, 5, 6, True),
        (toys.random_model, 0, None, False),
        (lambda: toys.random_model("t5"), 5, 6, False),
    ],
)
def test_whether_stock_may_get_through_its_first_round_and_no_other(make, cached, max_length, may_raise):
    call = cache_of(toys.random_model("llama"), [5] * cached) if cached else {}
    call["generation_config"] = GenerationConfig(max_length=max_length)
    assert fix._later_rounds_may_raise(make(), torch.full((1, 4), 5), call) is may_raise


def test_a_field_with_one_entry_for_each_block_is_not_cut_by_tokens():
    steps = tuple(torch.arange(4.0)[:, None])
    output = GenerateDecoderOnlyOutput(sequences=torch.arange(6)[None], scores=steps, logits=steps[:3])
    cut = cut_output(None, output, prompt_length=2, length=4, recorded_length=6)
    assert (cut.sequences.tolist(), cut.scores, cut.logits) == ([[0, 1, 2, 3]], steps[:2], steps[:3])


@pytest.mark.skipif(not within("4.43.0") or within("4.54.0", "4.56.0"), reason="no class of cache or layer quantizes")
def test_a_quantized_cache_is_not_cropped():
    model, cache = model_of("llama"), lossless_quantized_cache(2, residual_length=8)
    for ids in ([5, 6], [7], [8], [9]):
        model(torch.tensor([ids]), **{CACHE: cache})
    before = layer_tensors(cache, "keys")[0].clone()
    CacheRewinder(cache).rewind(model, length=2, excess=2)
    assert torch.equal(layer_tensors(cache, "keys")[0], before)


@since("4.43.0")
def test_a_cache_that_reused_cache_has_cropped_still_counts_as_the_whole_prompt():
    (cache,), ids, call = cache_of(toys.random_model("llama"), [5] * 3).values(), torch.full((1, 4), 5), copy_context()
    call.run(CROPPED_CACHE.set, cache)
    assert (call.run(fix._is_wholly_cached, ids, cache), fix._is_wholly_cached(ids, cache)) == (True, False)


def test_a_drafter_that_shares_the_calls_config_does_not_take_its_stop_strings():
    config, drafter = GenerationConfig(), PromptLookupCandidateGenerator()
    config.stop_strings, drafter.generation_config = ["sky"], config
    arguments = {"generation_config": config, "input_ids": torch.tensor([[5]]), "model_kwargs": {}}
    fix.get_candidate_generator(lambda *_, **__: drafter, toys.random_model(), **arguments)
    assert config.stop_strings == ["sky"]


def test_a_drafter_that_explains_a_missing_eos_explains_no_other_error():
    drafter = PromptLookupCandidateGenerator()
    drafter._explains_its_error = True
    with pytest.raises(TypeError, match="unsupported operand"):
        fix.get_prompt_lookup_candidates(operator.add, drafter, None)


def test_sampling_is_also_read_from_the_arguments_of_a_loop_that_gets_no_config():
    call = {"candidate_generator": SimpleNamespace(assistant_model=toys.as_assistant(assistant()))}
    assert [longest_shown_draft(None, {**call, "do_sample": one}) for one in (False, True)] == [0, float("inf")]
