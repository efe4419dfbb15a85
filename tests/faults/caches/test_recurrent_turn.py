import contextlib

import pytest
import torch

import genfix
from genfix import toys
from genfix.support.recurrent_models import ignores_cached_state
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    SHORT,
    STEPS,
    assert_as_in_one_pass,
    model_of,
    new_tokens_alone,
    second_turn,
    widths_of_passes,
)
from tests.faults.caches.pictures import Chat, families
from tests.faults.caches.recurrent_models import RECURRENT, recurrent_model
from tests.support import (
    SCORED,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    fails,
    hits_of,
    mends,
    only_where_needed,
    since,
    within,
)
from tools.search.models.toys import toy

PATCH = "recurrent-turn"
TURN = [8, 13, 6]
HYBRIDS = [kind for kind in RECURRENT if "mamba" not in kind]
FORGETS_AT_EVERY_STEP = within("4.54.0", "4.55.1")


@since("4.42.0")
@pytest.mark.parametrize(("model", "more"), [(recurrent_model("jamba"), []), (model_of("llama"), TURN)])
def test_near_miss_one_new_token_or_no_recurrent_layer(model, more):
    if not more and FORGETS_AT_EVERY_STEP:
        pytest.skip("no Jamba call is right on this release")
    assert_stands_aside(lambda: second_turn(model, LONG, more)[1], PATCH)


@since("5.13.0")
def test_near_miss_a_mamba_2_that_goes_on_from_the_new_tokens_alone():
    model, name = recurrent_model("mamba2"), CACHE if within("5.24.0") else "cache_params"

    def run():
        cache = model.generate(torch.tensor([LONG]), max_new_tokens=1, **SCORED)[CACHE]
        mask = torch.ones(1, len(LONG + TURN)) if within("5.24.0") else None
        return model.generate(torch.tensor([TURN]), attention_mask=mask, **{name: cache}, max_new_tokens=2, **SCORED)

    assert_same_as_stock(run, PATCH)


@since("4.42.0")
@pytest.mark.parametrize("kind", RECURRENT if within("5.0.0") else HYBRIDS)
def test_each_model_remembers_and_the_table_names_those_that_forget(kind):
    if kind == "olmo_hybrid" and within("5.14.0", "5.14.1"):
        pytest.skip("this release cannot read that model's cache")
    model = recurrent_model(kind)
    if kind in HYBRIDS:
        assert fails(second_turn, model, LONG, TURN) == ignores_cached_state(model)
    genfix.apply(PATCH)
    second_turn(model, LONG, TURN)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 0, "num_return_sequences": 2}])
@mends(PATCH)
def test_a_turn_fills_the_callers_cache(options):
    cache, output = second_turn(recurrent_model("jamba"), LONG, TURN, **options)
    assert output[CACHE] is cache
    assert cache.get_seq_length() == output.sequences.shape[1] - 1


@mends(PATCH)
def test_a_third_turn_after_one_that_returned_only_tokens():
    model = recurrent_model("jamba")
    cache, output = second_turn(model, LONG, TURN)
    chat = toys.batch(model, output.sequences[0].tolist() + TURN)
    tokens = model.generate(**chat, **{CACHE: cache}, max_new_tokens=2)
    assert_as_in_one_pass(model, tokens[0].tolist(), **{CACHE: cache})


@mends(PATCH)
def test_a_short_turn_does_not_read_the_chat_again():
    widths = widths_of_passes(model := recurrent_model("jamba"))
    second_turn(model, LONG * 7, TURN[:2])
    assert widths[1:-1] == [1] * (2 + 2 + STEPS)  # between the first prompt and the oracle's pass


@mends(PATCH, faulty=FORGETS_AT_EVERY_STEP)
def test_plain_decoding():
    assert_as_in_one_pass(recurrent_model("jamba"), LONG)


@pytest.mark.skipif(not within("4.54.0", "4.55.4"), reason="only there has the hybrid cache no length")
@mends(PATCH)
def test_a_filled_cache_does_not_count_as_empty():
    assert recurrent_model("jamba").generate(torch.tensor([LONG]), max_new_tokens=1, **SCORED)[CACHE]


@since("4.51.0")
@mends(PATCH)
def test_chunks():
    assert_as_in_one_pass(recurrent_model("jamba"), LONG, prefill_chunk_size=4)


@since("5.13.0")
@mends(PATCH, faulty=within("5.13.0", "5.21.0"))
def test_chunks_on_the_filled_cache_of_a_model_that_remembers():
    second_turn(recurrent_model("bamba"), LONG, TURN, prefill_chunk_size=2)


@only_where_needed(PATCH)
@pytest.mark.parametrize("kind", [kind for kind in ("lfm2", "jamba", "qwen3_next") if kind in RECURRENT])
def test_drafts_are_refused_by_stock_or_change_nothing(kind):
    genfix.apply(PATCH)
    model, drafts = recurrent_model(kind), {"assistant_model": model_of("llama", seed=1)}
    if getattr(model, "_is_stateful", False) and not within("5.25.0"):
        with pytest.raises(ValueError, match="stateful"):
            assert_as_in_one_pass(model, LONG, **drafts)
    else:
        assert_as_in_one_pass(model, LONG, **drafts)


@mends(PATCH)
def test_new_tokens_alone_are_refused_and_the_cache_stays():
    model = recurrent_model("jamba")
    cache = model.generate(torch.tensor([LONG]), max_new_tokens=1, **SCORED)[CACHE]
    with pytest.raises(ValueError, match="pass the whole prompt"):
        model.generate(torch.tensor([TURN]), attention_mask=torch.ones(1, len(LONG + TURN)), **{CACHE: cache})
    assert cache.get_seq_length() == len(LONG)


@since("5.26.0")
@pytest.mark.parametrize("kind", ["jamba", "mamba", "mamba2"])
@pytest.mark.parametrize(("cached", "new"), [(2, 5), (3, 3), (4, 2)])
def test_a_short_turn_of_new_tokens_beside_drafts_is_right_as_on_stock(kind, cached, new):
    model, ids = toy(kind), torch.tensor([[5, 12, 19, 26, 8, 15, 22][: cached + new]])

    def answer():
        cache = model(ids[:, :cached], use_cache=True)[CACHE]
        drafts = {"assistant_model": toy("llama"), CACHE: cache}
        return model.generate(ids[:, cached:], **drafts, max_new_tokens=3)[0, new:].tolist()

    right = model.generate(ids, max_new_tokens=3)[0, cached + new :].tolist()
    assert answer() == right
    with genfix.patched():
        assert answer() == right


@since("5.26.0")
@mends(PATCH)
def test_new_tokens_alone_are_refused_beside_drafts_if_they_are_more_than_a_draft():
    model = recurrent_model("jamba")
    cache = model.generate(torch.tensor([LONG]), max_new_tokens=1, **SCORED)[CACHE]
    turn = {"attention_mask": torch.ones(1, len(LONG) + 3), "prompt_lookup_num_tokens": 2, CACHE: cache}
    with pytest.raises(ValueError, match="pass the whole prompt"):
        model.generate(torch.tensor([LONG[:3]]), **turn, max_new_tokens=2)


@since("4.42.0")
@pytest.mark.parametrize(
    "kind", [kind for kind in ("jamba", "lfm2", *["mamba"] * within("5.25.0")) if kind in RECURRENT]
)
@pytest.mark.parametrize("count", [3, 5, 8])
def test_a_turn_with_its_own_mask_does_not_empty_the_cache(kind, count):
    genfix.apply(PATCH)
    cache, turn = new_tokens_alone(recurrent_model(kind), LONG[:5], SHORT[:count], num_beams=2)
    with pytest.raises(ValueError, match=f"the {count} ids do not match its 5 tokens"):
        turn()
    assert cache.get_seq_length() == 5


@since("4.42.0")
def test_positions_show_that_a_repeated_text_is_a_new_turn():
    genfix.apply(PATCH)
    _, turn = new_tokens_alone(recurrent_model("jamba"), LONG[:3], LONG[:3], position_ids=torch.arange(3, 6)[None])
    with pytest.raises(ValueError, match="with these tokens; pass the whole prompt"):
        turn()


@since("5.27.0")
def test_as_many_new_tokens_as_cached_ones_stay_as_stock_has_them_on_a_model_that_remembers():
    assert_same_as_stock(lambda: new_tokens_alone(recurrent_model("mamba2"), LONG[:5], SHORT[:5])[1](), PATCH)


@pytest.mark.parametrize(
    ("kind", "cached"), [("jamba", 10), ("jamba", 12), pytest.param("mamba", 10, marks=since("5.25.0"))]
)
@mends(PATCH)
def test_a_cache_that_holds_the_whole_prompt_or_an_answer_too(kind, cached):
    model = recurrent_model(kind)
    cache = model.generate(torch.tensor([(LONG + TURN)[:cached]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache})


@since("5.25.0")
@mends(PATCH)
def test_a_short_turn_of_a_pure_mamba():
    widths = widths_of_passes(model := recurrent_model("mamba"))
    second_turn(model, LONG * 4, TURN[:1])
    assert set(widths[1:-1]) == {1}


@mends(PATCH)
def test_a_turn_just_above_a_32nd_of_the_cache_is_read_in_one_pass():
    widths = widths_of_passes(model := recurrent_model("jamba"))
    second_turn(model, (LONG * 7)[:61], TURN[:2])
    assert 66 in widths[3:5]  # On some releases, the check of the ids is a whole pass too.


@since("5.18.0")
@mends(PATCH)
def test_recurrent_gemma_whatever_ran_between_the_turns():
    model = toy("recurrent_gemma")
    cache = model.generate(torch.tensor([LONG * 4]), max_new_tokens=1, **SCORED)[CACHE]
    model.generate(torch.tensor([SHORT]), max_new_tokens=1)
    assert_as_in_one_pass(model, LONG * 4 + TURN[:2], **{CACHE: cache})


@since("5.18.0")
@pytest.mark.parametrize("turn", [[], TURN])
@mends(PATCH)
def test_recurrent_gemma_with_a_history_that_has_changed(turn):
    model = toy("recurrent_gemma")
    cache = model.generate(torch.tensor([LONG[:4]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, [*LONG[:3], 6, *turn], **{CACHE: cache})


@since("5.18.0")
@pytest.mark.parametrize("ids", [LONG[:3], SHORT[:4], SHORT])
def test_recurrent_gemma_refuses_ids_that_may_be_only_a_new_turn(ids):
    with genfix.patched(), pytest.raises(ValueError, match="do not match its 4 tokens"):
        new_tokens_alone(toy("recurrent_gemma"), LONG[:4], ids)[1]()


@pytest.mark.skipif(not within("4.55.4", "5.3.0"), reason="only these take positions in the cache and a dense Granite")
def test_a_hybrid_with_no_recurrent_layer_takes_the_new_tokens_alone():
    where = {"attention_mask": torch.ones(1, 8).long(), "cache_position": torch.arange(5, 8)}
    assert_stands_aside(lambda: new_tokens_alone(toy("granitemoehybrid dense"), LONG[:5], TURN, **where)[1](), PATCH)


@since("5.13.0")
@pytest.mark.parametrize("options", [{"prompt_lookup_num_tokens": 2}, {"prefill_chunk_size": 4}])
def test_a_hybrid_with_no_recurrent_layer_keeps_its_drafts_and_chunks(options):
    model = toy("llama")
    model.config.model_type = "jamba"
    assert_stands_aside(lambda: assert_as_in_one_pass(model, LONG, **options), PATCH)


def test_a_config_that_keeps_a_dict_called_text_config():
    model = model_of("llama")
    model.config.text_config = {"made_from": "another model"}
    model.config.get_text_config = lambda *_, **__: model.config
    assert_stands_aside(lambda: assert_as_in_one_pass(model, LONG), PATCH)


@families("qwen3.5", "llava on lfm2")
def test_a_prompt_is_not_read_again_without_its_picture(family):
    genfix.apply(PATCH)
    chat = Chat(family)
    with pytest.raises(ValueError, match="pass the prompt's pictures"):
        chat.go_on(num_beams=2)
    chat.go_on()


@families("qwen3.5", "llava on lfm2")
@mends(PATCH)
def test_a_prompt_is_read_again_with_its_picture_at_its_own_positions(family):
    chat = Chat(family)
    chat.other_call()
    try:
        chat.go_on(with_old_pictures=True, num_beams=2)
    except ValueError as error:  # The newest releases have used up the picture's grid when the loop starts.
        causes = "the positions of its pictures cannot be computed again", "would mix up its pictures"
        if not (within("5.18.0") and any(cause in str(error) for cause in causes)):
            raise


@families("llava on lfm2")
def test_the_cache_outlives_a_reading_that_fails(family):
    genfix.apply(PATCH)
    chat = Chat(family)
    with pytest.raises(ValueError, match=r"[Ii]mage|torch.cat|pictures"):
        chat.go_on([-2, 7], num_beams=2)
    chat.go_on()


@since("4.49.0")
@mends(PATCH)
def test_a_turn_of_a_padded_batch_and_of_embeddings():
    model = recurrent_model("jamba")
    inputs = toys.batch(model, LONG[3:], LONG)
    start = {name: value[:, :7] for name, value in inputs.items()}
    cache = model.generate(**start, max_new_tokens=1, **SCORED)[CACHE]
    embeds = {"inputs_embeds": model.get_input_embeddings()(inputs.pop("input_ids")), **inputs}
    output = model.generate(**embeds, **{CACHE: cache}, max_new_tokens=1, **SCORED)
    close(output.scores[0][1], model(torch.tensor([LONG])).logits[0, -1], 1e-3)


@pytest.mark.skipif(not (within("5.25.0") or within("4.54.0", "5.0.0")), reason="stock refuses or takes these drafts")
def test_drafts_that_are_not_used_count_a_hit():
    model = recurrent_model("jamba" if within("5.25.0") else "lfm2")
    assert hits_of(PATCH, lambda: assert_as_in_one_pass(model, LONG, prompt_lookup_num_tokens=2)) == 1


@pytest.mark.skipif(not within("4.54.0", "5.0.0"), reason="only these give a dense LFM2 a cache of its own class")
@mends(PATCH)
def test_chunks_and_drafts_of_a_dense_model_whose_cache_is_a_hybrids():
    model = toy("lfm2 dense")
    assert_as_in_one_pass(model, LONG, prefill_chunk_size=4)
    assert_as_in_one_pass(model, LONG, assistant_model=toy("lfm2 dense", 1))


@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="a hybrid's cache has layers")
def test_an_empty_cache_of_the_models_own_class():
    genfix.apply(PATCH)
    model = recurrent_model("jamba")
    cache = model.prepare_inputs_for_generation(torch.tensor([LONG]), cache_position=torch.arange(10))[CACHE]
    assert_as_in_one_pass(model, LONG, **{CACHE: cache})


@pytest.mark.skipif(
    not within("5.0.0", "5.21.0"), reason="elsewhere a Mamba's cache knows its length, or takes no chunks"
)
def test_stocks_error_for_chunks_stays_where_the_cached_tokens_cannot_be_counted():
    model = recurrent_model("mamba")
    with genfix.patched():
        cache = model.generate(**toys.batch(model, [5, 9]), max_new_tokens=1, **SCORED)[CACHE]
        embeds = model.get_input_embeddings()(torch.tensor([[5, 9]]))
        with pytest.raises(ValueError, match="without a cache"):
            model.generate(inputs_embeds=embeds, cache_params=cache, prefill_chunk_size=3, max_new_tokens=1)


@families("qwen3.5")
def test_a_turn_with_beams_and_the_old_picture_is_right_or_refused(family):
    with genfix.patched():
        chat = Chat(family)
        with contextlib.suppress(ValueError):
            chat.go_on(with_old_pictures=True, num_beams=2)


@since("5.27.0")
def test_beams_beside_a_cache_that_is_switched_off_keep_stocks_error():
    model = toy("mamba2")
    genfix.apply()
    with pytest.raises(RuntimeError, match="Sizes of tensors"):
        second_turn(model, LONG, [8, 13], num_beams=2, use_cache=False)


@since("4.42.0")
def test_two_new_tokens_with_a_mask_of_their_own_are_refused():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="the 2 ids do not match"):
        new_tokens_alone(recurrent_model("jamba"), LONG, TURN[:2])[1]()


@mends(PATCH)
def test_a_whole_prompt_of_two_tokens_with_beams():
    model = recurrent_model("jamba")
    cache = model.generate(torch.tensor([LONG[:1]]), max_new_tokens=1, **SCORED)[CACHE]
    assert_as_in_one_pass(model, LONG[:2], **{CACHE: cache}, num_beams=2)


@pytest.mark.skipif(not within("5.5.0", "5.24.0"), reason="elsewhere a Mamba's cache has another class or name")
def test_beams_beside_cache_params_that_are_switched_off_keep_stocks_error():
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):
        second_turn(recurrent_model("mamba"), LONG, TURN, num_beams=2, use_cache=False)


@pytest.mark.skipif(not within("5.0.0", "5.24.0"), reason="elsewhere a Mamba's cache counts, or takes no second turn")
def test_near_miss_a_mambas_new_turn_that_only_begins_as_the_first_did():
    def turn():
        model = recurrent_model("mamba")
        cache = model.generate(torch.tensor([LONG]), max_new_tokens=1, **SCORED)[CACHE]
        return fails(model.generate, torch.tensor([[LONG[0], *TURN]]), cache_params=cache, max_new_tokens=2)

    assert_stands_aside(turn, PATCH)


@pytest.mark.skipif(not (within("5.25.0") or within("4.54.0", "5.0.0")), reason="stock refuses or takes these drafts")
def test_drafts_after_a_prefix_that_was_cached_from_other_embeddings():
    def answer(**drafts):
        cache = model.generate(inputs_embeds=embeds, max_new_tokens=1, **SCORED)[CACHE]
        return model.generate(**toys.batch(model, LONG), **{CACHE: cache}, **drafts, max_new_tokens=6, eos_token_id=99)

    genfix.apply()
    model = recurrent_model("jamba" if within("5.25.0") else "lfm2")
    embeds = model.get_input_embeddings()(torch.tensor([[4, *LONG[1:-1]]]))
    assert torch.equal(answer(prompt_lookup_num_tokens=2), answer())
