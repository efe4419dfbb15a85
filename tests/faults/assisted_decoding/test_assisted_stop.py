import copy
import gc
import pickle
import weakref

import pytest
import torch
import transformers
from transformers import StoppingCriteria, StoppingCriteriaList
from transformers.generation import candidate_generator

import genfix
from genfix import toys
from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass, generate, model_of
from tests.faults.caches.pictures import Chat
from tests.harm.neighbours import tracers
from tests.support import SCORED, as_subclass, assert_same_as_stock, close, embedded, mends, since, within
from tools.search.models.toys import toy

PATCH = "assisted-stop"
LOOP = "one two STOP three four one"


class Collector:
    def __init__(self):
        self.ids, self.ends = [], 0

    def put(self, value):
        self.ids += value.flatten().tolist()

    def end(self):
        self.ends += 1


class AfterThree(StoppingCriteria):
    def __call__(self, input_ids, scores, **_):
        return input_ids[:, -1] == toys.token("three")


def cached_length(output):
    cache = output.get("past_key_values", output.get("cache"))
    return cache.get_seq_length() if hasattr(cache, "get_seq_length") else cache[0][0].shape[2]


def assert_equals_plain(model, prompt, helper, **options):
    inputs, streamer = toys.batch(model, toys.tokens(prompt)), Collector()
    options = {"max_new_tokens": 8, "output_hidden_states": True, **SCORED, **options}
    plain, assisted = (
        model.generate(**inputs, **options),
        model.generate(**inputs, **options, **helper, streamer=streamer),
    )
    assert assisted.sequences[0].tolist() == plain.sequences[0].tolist() == streamer.ids
    assert streamer.ends == 1
    close(torch.cat(assisted.scores), torch.cat(plain.scores))
    assert len(assisted.hidden_states) == len(plain.hidden_states)
    assert cached_length(assisted) == cached_length(plain)


def helpers():
    return {"prompt_lookup_num_tokens": 5}, {"assistant_model": toys.scripted_model(LOOP)}


def test_near_miss_the_block_in_which_the_time_runs_out_is_kept():
    model = toys.scripted_model(LOOP)
    inputs = toys.batch(model, toys.tokens(LOOP))

    def generate():
        output = model.generate(**inputs, prompt_lookup_num_tokens=3, max_new_tokens=8, max_time=0.0)
        assert output.shape[1] > inputs["input_ids"].shape[1] + 1
        return output

    assert_same_as_stock(generate, PATCH)


@pytest.mark.parametrize("do_sample", [False, True])
def test_near_miss_drafts_and_random_draws_are_as_stock(do_sample):
    model = toys.random_model(pad=3)
    inputs = toys.batch(model, [5, 6, 7, 5, 6, 8, 5])

    def generate():
        helpers = ({"prompt_lookup_num_tokens": 1}, {"assistant_model": toys.random_model(seed=1, pad=3)})
        return [
            model.generate(**inputs, **helper, do_sample=do_sample, max_new_tokens=7, **SCORED) for helper in helpers
        ]

    assert_same_as_stock(generate, genfix.status().keys() - {"draft-sampling"})  # That one is meant to change them.


def test_near_miss_a_criterion_that_reads_the_stream_stops_when_it_does_on_stock():
    def generate():
        model, streamer = toys.scripted_model(LOOP), Collector()
        criteria = [lambda ids, *_, **__: torch.tensor([streamer.ids.count(toys.token("four")) > 1])]
        options = {"streamer": streamer, "stopping_criteria": StoppingCriteriaList(criteria), "max_new_tokens": 12}
        return model.generate(torch.tensor([toys.tokens(LOOP)]), prompt_lookup_num_tokens=3, **options), streamer.ids

    assert_same_as_stock(generate)


@since("4.45.0")
def test_near_miss_a_criterion_sees_the_cache_and_can_copy_it_as_on_stock():
    def generate():
        model, cache, lengths = toys.random_model("llama", eos=None), transformers.DynamicCache(), {}

        def look(ids, *_, **__):
            if (twin := copy.deepcopy(cache)).get_seq_length() > 1:
                twin.crop(-1)
                lengths[ids.shape[1]] = cache.get_seq_length(), twin.get_seq_length()
            return torch.tensor([False])

        given = {"cache" if within("5.24.0") else "past_key_values": cache}
        options = {"stopping_criteria": StoppingCriteriaList([look]), "prompt_lookup_num_tokens": 1, **given}
        model.generate(torch.tensor([[5, 6, 7, 5]]), max_new_tokens=3, eos_token_id=99, **options)
        return lengths[7]

    assert_same_as_stock(generate)


@since("4.41.0")
@pytest.mark.parametrize("helper", [0, 1])
@mends(PATCH)
def test_a_stop_string_inside_a_block(helper):
    assert_equals_plain(toys.scripted_model(LOOP), LOOP, helpers()[helper], **toys.stop_string("STOP"))


@pytest.mark.parametrize("helper", [0, 1])
@mends(PATCH)
def test_the_users_own_criterion_inside_a_block(helper):
    criteria = StoppingCriteriaList([AfterThree()])
    assert_equals_plain(toys.scripted_model(LOOP), LOOP, helpers()[helper], stopping_criteria=criteria)


@pytest.mark.parametrize("limit", [2, 3])
@mends(PATCH, faulty=not within("5.14.0"))
def test_max_new_tokens(limit):
    assert_equals_plain(toys.scripted_model(LOOP), LOOP, helpers()[0], max_new_tokens=limit)


@mends(PATCH, faulty=not within("5.18.0"))
def test_a_prompt_that_ends_in_eos():
    assert_equals_plain(toys.scripted_model("</s> one two three </s>"), "yes no </s>", helpers()[0])


@mends(PATCH, faulty=not within("5.14.0"))
def test_a_model_without_eos_and_a_minimum_length():
    assert_equals_plain(toys.scripted_model(LOOP, eos=None), LOOP, helpers()[0])
    assert_equals_plain(toys.scripted_model(LOOP), LOOP, helpers()[1], min_new_tokens=2)


@mends(PATCH, faulty=not within("5.18.0"))
def test_a_draft_does_not_pass_the_models_last_position():
    model = toys.random_model(eos=None)
    inputs = toys.batch(model, [5, 6, 7, 8, 9] * 25)
    plain = model.generate(**inputs, max_new_tokens=3)
    assert model.generate(**inputs, max_new_tokens=3, prompt_lookup_num_tokens=10).tolist() == plain.tolist()


@since("4.45.0")
@pytest.mark.parametrize("window", [None, *([4] if within("5.18.0") else [])])
@mends(PATCH)
def test_the_users_own_cache_ends_where_the_sequence_ends(window):
    model, ids = toys.scripted_model(LOOP), torch.tensor([toys.tokens(LOOP)])
    model.model.layers[0].input_layernorm.weight.fill_(1)
    model.model.layers[0].self_attn.k_proj.weight.fill_diagonal_(1)  # so that the cache tells tokens apart
    if window:
        weights, settings = model.state_dict(), {**model.config.to_dict(), "sliding_window": window}
        model = transformers.MistralForCausalLM(transformers.MistralConfig(**settings)).eval()
        model.model.norm = torch.nn.Identity()
        model.load_state_dict(weights)
    sliding = {"config": model.config} if window else {}

    def keys(**helper):
        cache = transformers.DynamicCache(**sliding)
        given = {"cache" if within("5.24.0") else "past_key_values": cache}
        model.generate(ids, max_new_tokens=8, **given, **helper, **toys.stop_string("STOP"))
        assert "crop" not in vars(cache)
        return cache.get_seq_length(), cache.layers[0].keys if hasattr(cache, "layers") else cache[0][0]

    (plain_length, plain), (assisted_length, assisted) = keys(), keys(prompt_lookup_num_tokens=5)
    assert assisted_length == plain_length
    close(assisted, plain)


@since("4.41.0")
@mends(PATCH)
def test_stop_strings_in_the_assistants_own_config():
    model = toys.scripted_model(LOOP)
    model.generation_config.stop_strings = ["STOP"]
    assert_equals_plain(model, LOOP, {"assistant_model": copy.deepcopy(model)}, tokenizer=toys.tokenizer())


class OwnDrafter:
    __slots__ = ()
    requires_model_outputs, num_drafting_tokens = False, 3

    def get_candidates(self, input_ids, *_, **__):
        return torch.cat([input_ids, input_ids.new_tensor([toys.tokens("two STOP three")])], 1), None

    def update_candidate_strategy(self, *_, **__):
        pass


@since("4.41.0")
@mends(PATCH)
def test_a_model_with_its_own_drafter():
    model = as_subclass(toys.scripted_model(LOOP), _get_candidate_generator=lambda *_, **__: OwnDrafter())
    assert_equals_plain(model, "one", helpers()[0], **toys.stop_string("STOP"))


@since("4.41.0")
@mends(PATCH)
def test_the_stream_is_cut_under_a_tracer_too_and_the_streamer_is_left_as_it_was():
    selection, seen = [name for name, status in genfix.status().items() if status.state != "off"], []

    def trace(_, run, args, kwargs):
        seen.append(kwargs["streamer"])
        return run()

    place = [(transformers.GenerationMixin, "_assisted_decoding")]
    with genfix.patched(only=[]), tracers("bare", trace, place), genfix.patched(only=selection):
        assert_equals_plain(toys.scripted_model(LOOP), LOOP, helpers()[0], **toys.stop_string("STOP"))
    assert [(type(streamer), set(vars(streamer))) for streamer in seen] == [(Collector, {"ids", "ends"})]


def test_the_drafter_is_freed_without_a_garbage_collection():
    genfix.apply()
    model, drafters = toys.scripted_model(LOOP), []

    def note(_, run, *__):
        drafters.append(weakref.ref(drafter := run()))
        return drafter

    gc.disable()
    try:
        with tracers("wraps", note, [(transformers.GenerationMixin, "_get_candidate_generator")]):
            model.generate(torch.tensor([toys.tokens(LOOP)]), max_new_tokens=4, streamer=Collector(), **helpers()[1])
        assert [drafter() for drafter in drafters] == [None]
    finally:
        gc.enable()


@pytest.mark.skipif(not hasattr(candidate_generator, "DFlashTokenCandidateGenerator"), reason="no such drafter")
@pytest.mark.parametrize(
    ("drafter", "option"),
    [("MTPCandidateGenerator", {"use_mtp": True}), ("DFlashTokenCandidateGenerator", {"speculation_type": "dflash"})],
)
def test_drafters_that_apply_the_minimum_length_themselves_get_it(drafter, option):
    def intercept(_, __, args, kwargs):
        raise InterruptedError([type(processor).__name__ for processor in kwargs["logits_processor"]])

    genfix.apply()
    model, place = toys.scripted_model(LOOP), [(getattr(candidate_generator, drafter), "__init__")]
    with tracers("wraps", intercept, place), pytest.raises(InterruptedError, match="'MinLengthLogitsProcessor'"):
        model.generate(torch.tensor([[5]]), assistant_model=model, min_length=4, max_new_tokens=5, **option)


@since("4.43.0")
@pytest.mark.parametrize("eos", [None, 99])
def test_prompt_lookup_from_embeddings_is_right_or_raises(eos):
    model = toys.random_model("llama", eos=None)
    inputs = {**embedded(model, toys.batch(model, [5, 9, 14, 3, 5, 9])), "max_new_tokens": 5, "eos_token_id": eos}
    plain = model.generate(**inputs)
    genfix.apply(PATCH)
    if within("5.18.0"):
        assert torch.equal(model.generate(**inputs, prompt_lookup_num_tokens=2), plain)
    else:
        with pytest.raises(ValueError, match="inputs_embeds"):
            model.generate(**inputs, prompt_lookup_num_tokens=2)


@since("5.26.0")
@pytest.mark.parametrize("kind", [transformers.DynamicCache, transformers.StaticCache])
@pytest.mark.parametrize("name", ["deepseek_v4", "qwen3_next"])
@mends(PATCH)
def test_a_cache_that_is_wound_back_keeps_its_own_objects_and_serves_the_next_turn(name, kind):
    class AfterTwo(StoppingCriteria):
        def __call__(self, input_ids, scores, **_):
            objects.append([(type(value), id(value)) for value in vars(cache.layers[0]).values() if is_lasting(value)])
            return torch.tensor([input_ids.shape[1] >= len(LONG) + 2])

    def is_lasting(value):  # Compiled code has the address of a counter, and a dict may be a `defaultdict`.
        return isinstance(value, dict) or (isinstance(value, torch.Tensor) and not value.dim())

    model, assistant, objects = toy(name), toy(name), []
    assistant.generation_config.update(assistant_confidence_threshold=0, num_assistant_tokens=5)
    cache = kind(config=model.config, **{"max_cache_len": 40} if kind is transformers.StaticCache else {})
    drafts = {"assistant_model": assistant, "stopping_criteria": [AfterTwo()], "max_new_tokens": 9}
    (chat,) = model.generate(torch.tensor([LONG]), **{CACHE: cache}, **drafts).tolist()
    AfterTwo()(torch.zeros(1, 1), None)
    assert (len(chat), objects[-1]) == (len(LONG) + 2, objects[-2])
    assert_as_in_one_pass(model, [*chat, 7, 8], **{CACHE: cache})


@since("4.49.0")
@pytest.mark.parametrize("option", ["stop_strings", *["min_new_tokens"] * within("4.57.0", "5.3.0")])
def test_stocks_error_stands_where_drafts_would_not_be_embedded(option):
    genfix.apply(PATCH)
    model = toys.random_model("llama")
    inputs = toys.batch(model, LONG)
    options = toys.stop_string("STOP") if option == "stop_strings" else {"min_new_tokens": 2}
    with pytest.raises(ValueError, match=r"stop strings|MinLengthLogitsProcessor"):
        model.generate(
            inputs["input_ids"], **embedded(model, inputs), assistant_model=model, max_new_tokens=3, **options
        )


@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="only these drop a picture after the cache")
def test_stocks_error_stands_where_a_picture_would_be_dropped():
    genfix.apply(PATCH)
    Chat("llava").go_on(prompt_lookup_num_tokens=2)
    with pytest.raises(ValueError, match="prompt lookup fails without an EOS"):
        Chat("llava", [5, 9]).go_on([-1, 5], prompt_lookup_num_tokens=2)


@since("4.43.0")
def test_a_streamers_own_instance_methods_are_put_back():
    streamer = Collector()
    streamer.end = own = lambda: None
    place = [(transformers.GenerationMixin, "_assisted_decoding")]
    with tracers("bare", lambda _, run, *__: run(), place), genfix.patched(only=PATCH):
        toys.answers(toys.scripted_model(LOOP), LOOP, streamer=streamer, max_new_tokens=3, **helpers()[0])
    assert vars(streamer)["end"] is own


@pytest.mark.skipif(not within("4.43.0", "4.53.0"), reason="later, Gemma 2 keeps its window with any cache")
def test_stocks_error_stays_where_drafts_would_lose_gemma_2s_window():
    with (
        genfix.patched(skip=["sliding-window-mask"]),
        pytest.raises(ValueError, match=r"tokenizer|hybrid|[Ss]tatic|stateful"),
    ):
        generate(model_of("gemma2"), "assistant", **toys.stop_string("sky is"))


@mends(PATCH)
def test_a_criterion_gets_the_scores_up_to_each_token_and_is_not_known_by_its_name():
    class EosTokenCriteria(StoppingCriteria):
        def __call__(self, input_ids, scores, **_):
            has_written_three = bool(scores) and scores[-1].argmax() == toys.token("three")
            return torch.tensor([bool(has_written_three)])

    model, criteria = toys.scripted_model(LOOP), StoppingCriteriaList([EosTokenCriteria()])
    assert_equals_plain(model, f"{LOOP} two", helpers()[0], stopping_criteria=criteria)


@pytest.mark.skipif(not within("4.41.0", "5.18.0"), reason="only there does stock stop at such a prompt")
@pytest.mark.parametrize("beyond", [2, 70])
def test_near_miss_a_prompt_that_ends_in_a_stop_and_a_limit_beyond_the_positions(beyond):
    model = toys.random_model("gpt2", eos=9)
    options = {"prompt_lookup_num_tokens": 2, "max_length": model.config.n_positions + beyond, "suppress_tokens": [9]}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, [5, 6, 9]), **options), PATCH)


@mends(PATCH, faulty=within("4.41.0", "5.18.0"))
def test_a_prompt_that_ends_in_a_stop_goes_on_to_a_limit_that_just_fits_the_positions():
    model = toys.random_model("gpt2", eos=9)
    inputs = toys.batch(model, [5] * (model.config.n_positions - 3) + [9])
    options = {"max_length": model.config.n_positions + 1, "suppress_tokens": [9]}
    plain = model.generate(**inputs, **options)
    assert model.generate(**inputs, **options, prompt_lookup_num_tokens=2).tolist() == plain.tolist()


@since("4.49.0")
@pytest.mark.parametrize("streamer", [None, Collector])
@mends(PATCH)
def test_a_stop_inside_a_block_of_a_sharded_rank(streamer):
    model, streamer = toys.scripted_model(LOOP), streamer and streamer()
    options = {"synced_gpus": True, "streamer": streamer, "max_new_tokens": 8, **toys.stop_string("STOP")}
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        (ids,) = model.generate(torch.tensor([toys.tokens(LOOP)]), **options, **helpers()[0]).tolist()
    finally:
        torch.distributed.destroy_process_group()
    assert ids == toys.tokens(f"{LOOP} two STOP")
    assert streamer is None or (streamer.ids, streamer.ends) == (ids, 1)


def test_a_block_that_no_criterion_has_seen_is_streamed_before_the_end():
    streamer = transformers.TextIteratorStreamer(toys.tokenizer(), timeout=1)
    buffered = BufferedStreamer(streamer)
    buffered.put(torch.tensor([toys.tokens("the sky")]))
    buffered.end()
    assert "".join(streamer) == "the sky"


@since("5.26.0")
def test_the_text_stays_whole_beside_a_cache_that_cannot_be_rewound():
    model = toy("zaya as CAUSAL_LM")
    inputs = toys.batch(model, LONG[:6])
    stop = StoppingCriteriaList([lambda ids, *_, **__: torch.tensor([ids.shape[1] >= 8])])

    def run():
        options = {"assistant_model": toy("zaya as CAUSAL_LM"), "stopping_criteria": stop, "max_new_tokens": 5}
        vars(options["assistant_model"].generation_config).update(assistant_confidence_threshold=0.0)
        output = model.generate(**inputs, **options, **SCORED)
        assert 8 < output.sequences.shape[1] == cached_length(output) + 1
        return output.sequences

    assert_same_as_stock(run, PATCH)
    with genfix.patched(only=[PATCH]):
        options = {"assistant_model": toy("zaya as CAUSAL_LM"), "stopping_criteria": stop, "max_new_tokens": 5}
        vars(options["assistant_model"].generation_config).update(assistant_confidence_threshold=0.0)
        assert model.generate(**inputs, **options).shape[1] == 8


@pytest.mark.skipif(not within("4.41.0", "4.45.0"), reason="only here does this model fail on a draft after its cache")
@mends(PATCH)
def test_an_error_of_a_later_round_is_explained_and_keeps_its_type():
    model = toy("gpt_neox_japanese as CAUSAL_LM")
    call = {**toys.batch(model, LONG), "assistant_model": toy("llama"), "max_new_tokens": 9}
    with pytest.raises(RuntimeError, match=r"must match the size.*fail in a second round of drafts") as raised:
        model.generate(**call, stopping_criteria=StoppingCriteriaList([lambda *_, **__: False]))
    assert isinstance(raised.value, ValueError)
    assert type(pickle.loads(pickle.dumps(raised.value))) is RuntimeError
    with pytest.raises(RuntimeError) as raised:
        model.generate(**call)
    assert type(raised.value) is RuntimeError
