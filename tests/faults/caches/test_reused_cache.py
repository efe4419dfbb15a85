import copy

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.support.cache.cache_state import cache_batch_size, layer_tensors
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    SHORT,
    STEPS,
    assert_as_in_one_pass,
    assert_as_without_a_cache,
    cache_of,
    generate,
    model_of,
    new_tokens_alone,
    widths_of_passes,
)
from tests.faults.caches.pictures import FIRST, TURN, Chat, families
from tests.faults.multimodal.talks import SAMPLES, Talk
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    embedded,
    fails,
    groups_fail_in_half,
    hits_of,
    mends,
    only_where_needed,
    since,
    within,
)
from tools.search.models.layouts import TEXT
from tools.search.models.toys import toy

PATCH = "reused-cache"
pytestmark = since("4.41.0")


@pytest.fixture(scope="module")
def model():
    return model_of("llama")


@pytest.mark.parametrize("options", [["prefix"], ["prefix", "padded"], ["beams"], ["samples"], ["assistant"]])
def test_near_miss_a_cache_that_stock_can_use(model, options):
    assert_stands_aside(lambda: generate(model, *options)[1], PATCH)


def test_near_miss_the_states_and_attentions_of_drafts_with_no_cache(model):
    options = {"prompt_lookup_num_tokens": 3, "output_hidden_states": True, "output_attentions": True, **SCORED}
    inputs = {**toys.batch(model, LONG), "eos_token_id": 2, "max_new_tokens": 4}
    assert_stands_aside(lambda: model.generate(**inputs, **options), PATCH)


def test_near_miss_a_cache_whose_rows_the_caller_has_repeated(model):
    def run():
        cache = cache_of(model, toys.batch(model, LONG, LONG), 5)
        return generate(model, "samples", **{CACHE: cache})[1]

    assert_same_as_stock(run, PATCH)


@since("5.3.0")
@pytest.mark.parametrize("cached", [5, 7])
def test_near_miss_only_the_new_tokens_with_a_mask_over_all(model, cached):
    inputs = toys.batch(model, LONG)
    new = {**inputs, "input_ids": inputs["input_ids"][:, cached:], "max_new_tokens": 3, **SCORED}
    assert_same_as_stock(lambda: model.generate(**new, **{CACHE: cache_of(model, inputs, cached)}), PATCH)


def test_near_miss_one_cached_row_for_two_inputs_still_raises(model):
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):  # Padding would have moved the cached tokens.
        generate(model, "padded", "beams", **{CACHE: cache_of(model, toys.batch(model, LONG), 5)})


@pytest.mark.parametrize("kind", ["llama", pytest.param("gpt2", marks=since("4.53.0"))])
@pytest.mark.parametrize(
    "options",
    [
        "prefix beams",
        "prefix samples",
        "prefix beams padded",
        "whole",
        "whole padded samples",
        "whole beams",
        pytest.param("whole embeds", marks=since("4.49.0")),
    ],
)
@mends(PATCH)
def test_the_scores_are_those_of_each_row_alone(kind, options):
    assert_as_without_a_cache(model_of(kind), *options.split())


@since("4.46.0")
@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
@pytest.mark.parametrize("cached", ["prefix", "whole"])
def test_drafts(model, drafter, cached):
    faulty = cached == "whole" or within("5.3.0")
    mends(PATCH, faulty=faulty, helped_by=["assisted-stop"])(assert_as_without_a_cache)(model, drafter, cached)


@groups_fail_in_half
@pytest.mark.skipif(not within("4.42.0", "4.57.0"), reason="group beam search is covered only on these")
@mends(PATCH)
def test_groups_of_beams(model):
    groups = {"num_beam_groups": 2, "diversity_penalty": 1.0}
    cached, plain = (generate(model, "beams", *option, **groups)[1].sequences for option in (["prefix"], []))
    assert torch.equal(cached, plain)


@mends(PATCH)
def test_the_callers_cache_is_filled_and_serves_the_next_turn(model):
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    turn = [*generate(model, **{CACHE: cache})[1].sequences[0].tolist(), 8, 13]
    assert cache.get_seq_length() == len(LONG) + STEPS - 1
    inputs = {**toys.batch(model, turn), "max_new_tokens": 4}
    assert torch.equal(model.generate(**inputs, **{CACHE: cache}), model.generate(**inputs, use_cache=False))


@pytest.mark.parametrize(
    ("kind", "prompt"), [pytest.param("mistral", LONG, marks=since("4.56.0")), ("llama", LONG[:-2])]
)
@mends(PATCH)
def test_a_cache_that_leaves_no_token_to_read_is_refused_and_unchanged(kind, prompt):
    model = model_of(kind, **{"sliding_window": 6} if kind == "mistral" else {})
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    before = copy.deepcopy(cache)
    ending = ", and the last one cannot be taken out" if prompt == LONG else "; pass"
    with pytest.raises(ValueError, match=f"holds 10 tokens and the prompt has {len(prompt)}, .* not cached{ending}"):
        model.generate(**toys.batch(model, prompt), **{CACHE: cache}, max_new_tokens=2)
    assert torch.equal(layer_tensors(cache, "keys")[0], layer_tensors(before, "keys")[0])


@since("4.44.0")  # Gemma 2 takes no DynamicCache before.
@mends(PATCH)
def test_gemma_2_within_its_window():
    assert_as_without_a_cache(model_of("gemma2", sliding_window=32), "prefix", "beams", "padded")


@since("4.44.0")
@pytest.mark.skipif(within("4.53.0"), reason="Gemma 2 keeps its window with any cache")
def test_gemma_2_past_its_window_still_raises():
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):
        generate(model_of("gemma2"), "prefix", "beams")


@since("5.3.0")
def test_chunks_do_not_hide_that_a_full_window_has_no_token_to_give_back():
    genfix.apply()
    with pytest.raises(ValueError, match="cannot be taken out"):
        generate(model_of("mistral", sliding_window=6), "whole", "chunks", "beams")


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 2, "eos_token_id": 99}])
@pytest.mark.parametrize("new", [SHORT[:4], [*LONG[:2], 4, LONG[3]]])
def test_as_many_new_tokens_as_cached_ones_are_not_taken_for_the_prompt(model, new, options):
    genfix.apply(PATCH)
    cache, turn = new_tokens_alone(model, LONG[:4], new, **options)
    with pytest.raises(ValueError, match="the cache holds 4 tokens and the prompt has 4"):
        turn()
    assert (cache.get_seq_length(), cache_batch_size(cache)) == (4, 1)


@since("5.27.0")
@pytest.mark.parametrize("cached", [1, 3])
def test_as_many_new_tokens_with_their_positions_stay_as_stock_has_them(model, cached):
    positions = torch.arange(cached, 2 * cached)[None]
    assert_stands_aside(
        lambda: new_tokens_alone(model, LONG[:cached], SHORT[:cached], position_ids=positions)[1](), PATCH
    )


@since("5.27.0")
def test_as_many_new_tokens_stay_as_stock_has_them_on_a_model_that_counts_for_itself():
    assert_stands_aside(lambda: new_tokens_alone(toy("bloom as CAUSAL_LM"), LONG[:3], SHORT[:3])[1](), PATCH)


def test_a_prompt_of_the_same_length_that_ends_otherwise_is_refused(model):
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="the cache holds 100 tokens"):
        new_tokens_alone(model, LONG * 10, [*LONG * 9, *SHORT, *LONG[-2:]])[1]()


@since("4.49.0")
@mends(PATCH)
def test_the_check_leaves_a_model_that_records_its_layers_as_it_was_and_allows_for_noise():
    model = model_of("llama")
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    layer_tensors(cache, "values")[0].mul_(1.3)  # as after a change of adapter
    model.config.output_hidden_states = True
    output = model.generate(**toys.batch(model, LONG), **{CACHE: cache}, max_new_tokens=1, **SCORED)
    assert output[CACHE].get_seq_length() == len(LONG)
    assert vars(model.model.layers[0]).get("forward") in (
        None,
        type(model.model.layers[0]).forward.__get__(model.model.layers[0]),
    )


@pytest.mark.parametrize("dtype", [torch.float32, pytest.param(torch.bfloat16, marks=since("4.49.0"))])
@mends(PATCH)
def test_the_check_of_a_whole_prompt_makes_no_further_pass(dtype):
    model, inputs = model_of("llama").to(dtype), {"input_ids": torch.tensor([LONG * 4]), "max_new_tokens": 2}
    cache = cache_of(model, toys.batch(model, LONG * 4), 40)
    widths, embedded_widths = widths_of_passes(model), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: embedded_widths.append(args[0].shape[1]))
    model.generate(**inputs, **{CACHE: cache})
    assert (widths, embedded_widths) == ([1, 1], [40, 1, 1])


@mends(PATCH)
def test_a_model_in_training_is_not_checked_since_dropout_would_draw():
    model, passes = model_of("llama").train(), []
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: passes.append(args[0].shape[1]))
    model.generate(**toys.batch(model, LONG), **{CACHE: cache}, max_new_tokens=1)
    assert passes == [1]


def beams_after_five_tokens(model, mask_from=0, **inputs):
    whole = toys.batch(model, LONG[:7])
    new = {"input_ids": whole["input_ids"][:, 5:], "attention_mask": whole["attention_mask"][:, mask_from:], **inputs}
    output = model.generate(**new, **{CACHE: cache_of(model, whole, 5)}, num_beams=2, max_new_tokens=1, **SCORED)
    close(output.scores[0][0], model(whole["input_ids"]).logits[0, -1].log_softmax(-1))


@since("4.53.0")
@mends(PATCH, helped_by=["given-cache-position"])
def test_beams_from_the_new_tokens_alone_where_stock_understands_those(model):
    beams_after_five_tokens(model, **{} if within("5.3.0") else {"cache_position": torch.arange(5, 7)})


@pytest.mark.skipif(not within("4.49.0", "5.4.0"), reason="other releases take no `cache_position` from the caller")
@pytest.mark.parametrize("count", [1, 4])
def test_beams_keep_stocks_error_where_cache_position_has_a_mask_of_only_the_new_tokens(model, count):
    genfix.apply()
    whole = toys.batch(model, LONG)
    new = {name: value[:, 3 : 3 + count] for name, value in whole.items()}
    with pytest.raises((RuntimeError, IndexError, ValueError)):
        model.generate(
            **new,
            **{CACHE: cache_of(model, whole, 3)},
            cache_position=torch.arange(3, 3 + count),
            num_beams=2,
            max_new_tokens=1,
        )


@pytest.mark.parametrize("by", ["positions", *["mask"] * (not within("5.3.0"))])
def test_beams_keep_stocks_error_where_it_would_drop_some_of_the_new_tokens(model, by):
    genfix.apply(PATCH)
    said = {
        "positions": {"position_ids": torch.arange(2, 7)[None]},
        "mask": {"attention_mask": torch.ones(1, 7).long()},
    }
    with pytest.raises(RuntimeError):
        new_tokens_alone(model, LONG[:2], LONG[2:7], num_beams=2, **said[by])[1]()


@since("5.27.0")
def test_a_cache_with_a_built_in_soft_prompt_stays_as_stock_has_it():
    def two_turns():
        model = toy("cpmant")
        first = model.generate(torch.tensor([LONG]), max_new_tokens=2, **SCORED)
        return model.generate(first.sequences, **{CACHE: first[CACHE]}, max_new_tokens=2, **SCORED)

    assert_stands_aside(two_turns, PATCH)


@pytest.mark.parametrize("name", [name for name in ("gemma4_text", "deepseek_v4") if name in TEXT])
def test_beams_on_layers_that_share_or_compress_their_keys(name):
    if name == "deepseek_v4" and not within("5.26.0"):
        pytest.skip("its layers are of the model's own classes")
    model = toy(name)
    genfix.apply(PATCH)
    cache = model.generate(torch.tensor([LONG[:5]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, num_beams=2)


@since("5.27.0")
@mends(PATCH)
def test_drafts_on_the_cache_of_a_pure_mamba_2():
    model = toy("mamba2")
    cache = model.generate(torch.tensor([LONG[:5]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prompt_lookup_num_tokens=2)


@since("5.3.0")
@pytest.mark.parametrize("drafter", [{"prompt_lookup_num_tokens": 3}, {"assistant_model": model_of("llama")}])
@mends(PATCH)
def test_drafts_return_the_states_and_attentions_of_plain_decoding(model, drafter):
    outputs = {"output_hidden_states": True, "output_attentions": True}
    plain, drafted = (generate(model, "prefix", **outputs, **more)[1] for more in ({}, drafter))
    for name in ("hidden_states", "attentions"):
        for step, right in list(zip(drafted[name], plain[name], strict=True))[:2]:
            assert step[-1].shape[:-1] == right[-1].shape[:-1]
        close(drafted[name][0][-1], plain[name][0][-1])
    if "assistant_model" in drafter:  # Its first draft is accepted, and so comes from the same pass as the prompt.
        close(drafted.hidden_states[1][-1], plain.hidden_states[1][-1])
        close(drafted.attentions[1][-1], plain.attentions[1][-1])


@families("llava", "qwen2-vl", "mllama", has_a_pass_without_pictures=True)
@mends(PATCH, helped_by=["picture-positions"] * within("5.2.0", "5.3.0"))
def test_beams_after_a_cached_picture(family):
    Chat(family, [-1, *TURN]).go_on(num_beams=2)


@families("llava", "qwen2.5-vl")
@mends(PATCH, helped_by=["picture-positions"] * within("5.3.0", "5.5.0"))
def test_a_whole_cached_prompt_with_a_picture(family):
    Chat(family).go_on([])


@families("llava", "qwen2.5-vl", "gemma3", "qwen2-audio", has_a_pass_without_pictures=True)
def test_beams_see_a_picture_after_the_cache_or_keep_stocks_error(family):
    if not within({"gemma3": "4.53.0", "qwen2-audio": "4.54.0"}.get(family, "4.40.0")):
        pytest.skip("stock cannot go on from this model's cache")
    genfix.apply(PATCH)
    chat = Chat(family, TURN)
    if within("5.0.0" if family in ("llava", "qwen2-audio") else "5.23.0"):
        chat.go_on(FIRST, num_beams=2)
    else:
        # Gemma 3 raises there with one beam too.
        with pytest.raises(IndexError if family == "gemma3" and not within("4.57.0") else RuntimeError):
            chat.go_on(FIRST, num_beams=2)


@since("5.0.0")
def test_beams_keep_stocks_error_where_it_would_mix_up_two_new_sounds():
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):
        Chat("qwen2-audio", TURN).go_on([-2, *FIRST], num_beams=2)


@families("qwen2-vl")
@pytest.mark.parametrize(("more", "options"), [(TURN, {"num_beams": 2}), ([], {})])
def test_the_offset_of_another_call_is_not_used(family, more, options):
    genfix.apply(PATCH)
    chat = Chat(family)
    chat.other_call()
    with pytest.raises((RuntimeError, ValueError)):
        chat.go_on(more, **options)
    assert cache_batch_size(chat.cache) == 1


@families("mllama")
@pytest.mark.parametrize("prompt", [[5], TURN])
def test_a_whole_cached_prompt_that_has_left_the_layers_for_pictures_empty(family, prompt):
    genfix.apply(PATCH)
    Chat(family, prompt).go_on([])


@families("mllama", "llava")
def test_a_picture_is_not_cut_to_give_a_token_back(family):
    genfix.apply(PATCH)
    chat = Chat(family, [-1, *TURN, 7] if family == "mllama" else [*TURN, -1])
    lengths = [keys.shape for keys in layer_tensors(chat.cache, "keys")]
    with pytest.raises(ValueError, match="cannot be taken out"):
        chat.go_on([])
    assert [keys.shape for keys in layer_tensors(chat.cache, "keys")] == lengths


@since("5.3.0")
def test_a_subclass_that_picks_the_new_tokens_itself_is_not_refused():
    def last_token_only(self, input_ids, next_sequence_length=None, **kwargs):
        return type(self).__base__.prepare_inputs_for_generation(self, input_ids, next_sequence_length=1, **kwargs)

    model = as_subclass(model_of("llama"), prepare_inputs_for_generation=last_token_only)
    assert_stands_aside(lambda: new_tokens_alone(model, LONG, [8])[1](), PATCH)


@since("5.3.0")
def test_drafts_beside_embeddings_are_refused(model):
    genfix.apply(PATCH)
    inputs = toys.batch(model, LONG)
    with pytest.raises(ValueError, match="not embedded"):
        generate(model, "prefix", "lookup", inputs_embeds=model.get_input_embeddings()(inputs["input_ids"]))


@since("5.3.0")
def test_drafts_with_a_cached_sound_that_is_passed_again_are_refused():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match=r"pass again|do not match"):
        Chat("qwen2-audio").go_on(with_old_pictures=True, prompt_lookup_num_tokens=2, eos_token_id=99)


@since("5.27.0")
def test_drafts_after_fewer_new_tokens_stay_as_stock_has_them_on_a_model_with_no_positions():
    drafts = {"prompt_lookup_num_tokens": 2}
    assert_same_as_stock(lambda: new_tokens_alone(toy("granitemoehybrid"), LONG, SHORT[:3], **drafts)[1]())


@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="stock itself picks the new tokens")
@pytest.mark.parametrize("kept", [1, 5])
def test_beams_keep_stocks_error_on_a_model_that_would_drop_new_tokens(kept):
    def last_tokens(self, input_ids, **kwargs):
        inputs = type(self).__base__.prepare_inputs_for_generation(self, input_ids, **kwargs)
        return {
            name: value[..., -kept:] if name.endswith(("_ids", "position")) else value for name, value in inputs.items()
        }

    genfix.apply(PATCH)
    model = as_subclass(model_of("llama"), prepare_inputs_for_generation=last_tokens)
    if kept == 5:
        assert_as_without_a_cache(model, "prefix", "beams")
    else:
        with pytest.raises(RuntimeError):
            generate(model, "prefix", "beams")


@since("4.44.0")
@mends(PATCH)
def test_gemma_2_up_to_its_window():
    assert_as_without_a_cache(model_of("gemma2", sliding_window=len(LONG) + STEPS), "prefix", "beams")


@families("qwen2-vl")
@mends(PATCH)
def test_beams_after_one_cached_token_of_a_model_with_an_offset(family):
    Chat(family, [5]).go_on(num_beams=2)


@since("5.27.0")
def test_a_whole_prompt_that_is_longer_than_all_the_windows_together_stays_as_stock_has_it():
    assert_stands_aside(lambda: assert_as_without_a_cache(model_of("mistral"), "whole"), PATCH)


@pytest.mark.skipif(not within("4.42.0", "4.50.0"), reason="only the old beam scorer runs past a stop string")
def test_stocks_error_stays_where_beams_would_run_past_a_stop_string():
    with genfix.patched(skip=["scorer-stop-strings"]), pytest.raises(RuntimeError, match="Sizes of tensors"):
        generate(model_of("llama"), "prefix", "beams", **toys.stop_string("sky is"))


def test_stocks_error_stays_for_beams_beside_only_the_new_embeddings():
    model = model_of("llama")
    inputs = toys.batch(model, LONG)
    call = {CACHE: cache_of(model, inputs, 3), **embedded(model, inputs), "num_beams": 2, "max_new_tokens": 2}
    with genfix.patched(), pytest.raises((IndexError, RuntimeError)):
        model.generate(**{**call, "inputs_embeds": call["inputs_embeds"][:, 3:]})


def on_a_static_cache_of_the_whole_prompt(model, *options):
    inputs = toys.batch(model, *[SHORT] * len(options), LONG)
    cache = transformers.StaticCache(config=model.config, max_cache_len=40)
    model.generate(**inputs, **{CACHE: cache}, max_new_tokens=1)
    assert_as_without_a_cache(model, *options, **{CACHE: cache})


@since("5.3.0")
@pytest.mark.parametrize("options", [[], ["padded"]])
def test_a_static_cache_that_holds_the_whole_prompt(model, options):
    if within("5.4.0"):
        mends(PATCH)(on_a_static_cache_of_the_whole_prompt)(model, *options)
    else:
        assert not hits_of(PATCH, lambda: on_a_static_cache_of_the_whole_prompt(model, *options))


@pytest.mark.skipif(not within("5.3.0", "5.6.0"), reason="the model passes `is_first_iteration` on")
@mends(PATCH)
def test_drafts_on_a_model_that_does_not_say_which_pass_is_the_first():
    model = toy("glmasr with media")
    model.config.pad_token_id = 0
    cache = model.generate(torch.tensor([LONG[:5]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache}, prompt_lookup_num_tokens=2)


@since("5.4.0")
def test_near_miss_drafts_on_a_subclass_that_cuts_the_ids_itself():
    def only_new_ids(self, input_ids, next_sequence_length=None, is_first_iteration=False, **kwargs):
        new_ids = input_ids[:, kwargs[CACHE].get_seq_length() :]
        return type(self).__base__.prepare_inputs_for_generation(self, new_ids, **kwargs)

    model = as_subclass(model_of("llama"), prepare_inputs_for_generation=only_new_ids)
    assert_same_as_stock(lambda: generate(model, "prefix", "lookup")[1].scores, PATCH)


only_with_a_mask_of_ones = pytest.mark.skipif(not within("5.3.0", "5.6.0"), reason="stock raises, or drops the mask")


@only_with_a_mask_of_ones
def test_near_miss_one_new_token_beside_a_longer_cache(model):
    def run():
        cache = cache_of(model, toys.batch(model, LONG), len(LONG))
        output = model.generate(**toys.batch(model, LONG[:-2]), **{CACHE: cache}, max_new_tokens=1, **SCORED)
        close(output.scores[0], model(torch.tensor([LONG[:-2]])).logits[:, -1])
        return output.scores

    assert_stands_aside(run, PATCH)


def beside_a_longer_cache(model, cache, **options):
    model(torch.tensor([LONG]), **{CACHE: cache})
    return model.generate(**toys.batch(model, LONG[:-2]), **{CACHE: cache}, max_new_tokens=3, **SCORED, **options)


@only_with_a_mask_of_ones
def test_near_miss_one_token_beside_a_static_cache_with_unused_layers():
    def run():
        model, ids = toy("mllama"), torch.tensor([LONG])
        model(ids, **{CACHE: (cache := transformers.StaticCache(model.config, 40))})
        ends = {"max_new_tokens": 3, "eos_token_id": list(range(64)), **SCORED}
        return model.generate(ids[:, :-2], attention_mask=torch.ones_like(ids[:, :-2]), **{CACHE: cache}, **ends).scores

    assert_stands_aside(run, PATCH)


@only_with_a_mask_of_ones
def test_near_miss_a_first_token_that_ends_the_call_beside_a_longer_cache(model):
    def run():
        output = beside_a_longer_cache(model, transformers.DynamicCache(), eos_token_id=list(range(toys.WORD_COUNT)))
        close(torch.cat(output.scores), model(torch.tensor([LONG[:-2]])).logits[:, -1])
        return output.scores

    assert_stands_aside(run, PATCH)


@only_with_a_mask_of_ones
@pytest.mark.parametrize("is_static", [False, True])
@mends(PATCH)
def test_a_second_token_beside_a_longer_cache_is_refused_and_the_cache_stays(model, is_static):
    cache = transformers.StaticCache(model.config, 40) if is_static else transformers.DynamicCache()
    with pytest.raises(ValueError, match="the cache holds 10 tokens and the prompt has 8"):
        beside_a_longer_cache(model, cache)
    assert cache.get_seq_length() == len(LONG)
    assert_as_in_one_pass(model, LONG + SHORT, **{CACHE: cache})


@only_with_a_mask_of_ones
@since("5.4.0")
@mends(PATCH)
def test_a_static_window_that_the_first_token_fills():
    model = model_of("mistral", sliding_window=16)

    def cache():
        return transformers.StaticCache(model.config, 40)

    output = beside_a_longer_cache(model, cache(), eos_token_id=list(range(toys.WORD_COUNT)))
    close(torch.cat(output.scores), model(torch.tensor([LONG[:-2]])).logits[:, -1])
    with pytest.raises(ValueError, match="the cache holds 10 tokens and the prompt has 8"):
        beside_a_longer_cache(model, refused := cache())
    assert_as_in_one_pass(model, LONG + SHORT, **{CACHE: refused})


@pytest.mark.skipif(not within("4.56.0", "5.3.0"), reason="only here does stock run a pass on no tokens")
@mends(PATCH)
def test_stocks_error_on_a_longer_static_cache_is_explained(model):
    with pytest.raises(ValueError, match="the cache holds 10 tokens and the prompt has 8"):
        beside_a_longer_cache(model, transformers.StaticCache(model.config, max_cache_len=40))


@since("4.49.0")
@pytest.mark.parametrize("options", [{}, SAMPLES])
@mends(PATCH, helped_by=["picture-history", "picture-rows"])
def test_a_wholly_cached_prompt_that_attends_both_ways(options):
    talk, row = Talk("paligemma"), [-1, 5, 9, 14]
    cache = {CACHE: transformers.DynamicCache()}
    talk.generate(row, **cache, max_new_tokens=1)
    talk.check(row, **cache, **options)


@since("5.27.0")
def test_near_miss_a_whole_prompt_that_just_passes_all_the_windows_together():
    def run():
        model, prompt = model_of("mistral"), LONG[:7]
        return assert_as_in_one_pass(model, prompt, **{CACHE: cache_of(model, toys.batch(model, prompt), 7)}).scores

    assert_stands_aside(run, PATCH)


@since("4.56.0")
def test_near_miss_the_cache_of_an_encoder_decoder():
    def run():
        model, source = toy("bart"), torch.tensor([LONG])
        cache = model.generate(source, max_new_tokens=3, **SCORED)[CACHE]
        start = torch.tensor([[1, 7, 8, 9]])
        return model.generate(source, decoder_input_ids=start, **{CACHE: cache}, max_new_tokens=2, **SCORED).scores

    assert_stands_aside(run, PATCH)


def test_near_miss_a_users_own_error_about_an_empty_tensor(model):
    def looks_for_a_missing_token(ids, scores):
        return scores[(ids[0] == -1).nonzero()[0]]

    genfix.apply(PATCH)
    with pytest.raises(IndexError, match="size 0"):
        generate(model, logits_processor=transformers.LogitsProcessorList([looks_for_a_missing_token]))


@since("5.3.0")
@pytest.mark.parametrize("prompts", [[LONG[:4]], [SHORT], [LONG[:-2], SHORT]])
@mends(PATCH)
def test_a_longer_cache_is_refused_at_once_where_the_first_token_would_be_wrong(model, prompts):
    cache = cache_of(model, toys.batch(model, *[LONG] * len(prompts)), len(LONG))
    with pytest.raises(ValueError, match="the cache holds 10 tokens"):
        model.generate(
            **toys.batch(model, *prompts), **{CACHE: cache}, eos_token_id=list(range(toys.WORD_COUNT)), max_new_tokens=3
        )


@since("4.49.0")
def test_near_miss_drafts_beside_only_the_new_tokens_and_a_full_mask(model):
    def turn():
        cache, mask = cache_of(model, toys.batch(model, LONG), 6), torch.ones(1, len(LONG)).long()
        call = {CACHE: cache, "attention_mask": mask, "prompt_lookup_num_tokens": 2, "eos_token_id": 99}
        return model.generate(torch.tensor([LONG[6:]]), **call, max_new_tokens=2)

    assert not hits_of(PATCH, lambda: fails(turn))


@since("4.49.0")
def test_near_miss_a_cache_that_is_switched_off(model):
    def turn():
        cache = cache_of(model, toys.batch(model, LONG), len(LONG))
        return model.generate(**toys.batch(model, LONG), **{CACHE: cache}, use_cache=False, max_new_tokens=2)

    assert not hits_of(PATCH, lambda: fails(turn))


@since("5.5.0")
def test_near_miss_one_token_beside_a_longer_cache_whose_end_the_mask_hides(model):
    def turn():
        inputs = toys.batch(model, [0, *LONG])
        cache = cache_of(model, inputs, 9)
        inputs = {"input_ids": inputs["input_ids"][:, :7], "attention_mask": torch.tensor([[0] + [1] * 6])}
        return model.generate(**inputs, **{CACHE: cache}, max_new_tokens=1, **SCORED).scores

    passes = widths_of_passes(model)
    model.model.embed_tokens.register_forward_hook(lambda *_: passes.append("embedded"))
    assert_stands_aside(turn, PATCH)
    assert passes[: len(passes) // 2] == passes[len(passes) // 2 :]  # There was no probe either.


@pytest.mark.skipif(not within("4.56.0", "5.3.0"), reason="elsewhere a static cache is made or read in another way")
def test_another_error_beside_a_full_static_cache_stays_as_it_is():
    def refuse(self, *args, attention_mask=None, **kwargs):
        raise RuntimeError("the user's own")

    model = model_of("llama")
    cache = transformers.StaticCache(config=model.config, max_cache_len=20)
    model(torch.tensor([LONG]), **{CACHE: cache})
    as_subclass(model, prepare_inputs_for_generation=refuse)
    with genfix.patched(only=PATCH), pytest.raises(RuntimeError, match="the user's own"):
        model.generate(**toys.batch(model, LONG), **{CACHE: cache}, max_new_tokens=2)


@pytest.mark.skipif(not within("4.56.0", "5.3.0"), reason="only here does stock run a pass on no tokens")
def test_near_miss_an_empty_prompt_beside_an_empty_static_cache(model):
    call = {CACHE: transformers.StaticCache(model.config, max_cache_len=40), "attention_mask": torch.ones(1, 0).long()}
    with genfix.patched(only=PATCH), pytest.raises((IndexError, RuntimeError)):
        model.generate(torch.ones(1, 0).long(), **call, max_new_tokens=2)


@mends(PATCH)
def test_a_cache_that_gives_a_token_back_counts_it_only_once(model):
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    generate(model, **{CACHE: cache})
    assert getattr(cache, "_seen_tokens", cache.get_seq_length()) == cache.get_seq_length() == len(LONG) + STEPS - 1


@pytest.mark.parametrize("rows", [1, 2])
@mends(PATCH)
def test_samples_after_a_cache_of_one_token_leave_the_cache_its_own_layers(rows):
    model, cache = model_of("mistral"), transformers.DynamicCache()
    model(torch.tensor([[5]] * rows), past_key_values=cache, use_cache=True)
    kinds = [type(layer) for layer in getattr(cache, "layers", ())]
    options = {"do_sample": True, "top_k": 0, "num_return_sequences": 2, "max_new_tokens": 3, **SCORED}
    output = model.generate(**toys.batch(model, [5]), **{CACHE: cache}, **options)
    close(torch.stack(output.scores, dim=1), model(output.sequences[:, :-1], use_cache=False).logits)
    assert [type(layer) for layer in getattr(cache, "layers", ())] == kinds


@only_where_needed(PATCH)
def test_one_new_token_in_each_row_is_not_taken_for_the_prompt_because_the_first_repeats_the_cached_one(model):
    cache = transformers.DynamicCache()
    model(torch.tensor([[5], [7]]), past_key_values=cache, use_cache=True)
    with genfix.patched(), pytest.raises(ValueError, match="needs one that is not cached"):
        model.generate(torch.tensor([[5], [9]]), **{CACHE: cache}, max_new_tokens=3)
