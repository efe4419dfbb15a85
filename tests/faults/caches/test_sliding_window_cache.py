import pickle

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.caches.sliding_window_cache import fix
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    assert_as_in_one_pass,
    generate,
    model_of,
    widths_of_passes,
)
from tests.faults.caches.loops import left_by_generate
from tests.faults.caches.pictures import Chat, families
from tests.faults.multimodal.talks import Talk
from tests.support import (
    SCORED,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    groups_fail_in_half,
    hits_of,
    mends,
    needs,
    only_where_needed,
    since,
    within,
)

PATCH = "sliding-window-cache"
TURN = [8, 13, 6]
SHIFTS_EARLY = not within("4.52.0")
GEMMA_NEVER_SLIDES = within("4.48.0", "4.48.2")
pytestmark = since("4.43.0")


def windowed(window=4):
    if GEMMA_NEVER_SLIDES:
        model = model_of("cohere2", sliding_window=window)
    else:
        model = model_of("gemma2", sliding_window=window)
    model.generation_config.cache_implementation = "static" if within("4.56.0") else "hybrid"
    return model


def first_turn(model):
    """One new token, in a cache with room for more."""
    ends = {"eos_token_id": list(range(toys.WORD_COUNT)), "max_new_tokens": 30}
    output = model.generate(**toys.batch(model, LONG), **ends, **SCORED)
    model.generation_config.cache_implementation = None
    return output.sequences[0].tolist(), {CACHE: output[CACHE]}


@pytest.mark.parametrize("window", [4, len(LONG)])
def test_near_miss_a_prompt_that_fills_the_window_by_itself(window):
    assert_same_as_stock(lambda: generate(windowed(window))[1], PATCH)


@pytest.mark.skipif(not GEMMA_NEVER_SLIDES, reason="Gemma 2 slides on other releases")
def test_near_miss_a_gemma_that_never_slides_is_right_up_to_its_window():
    assert_stands_aside(lambda: assert_as_in_one_pass(model_of("gemma2", sliding_window=len(LONG) + 4), LONG), PATCH)


@pytest.mark.skipif(not GEMMA_NEVER_SLIDES, reason="Gemma 2 slides on other releases")
def test_near_miss_that_gemma_inside_a_paligemma():
    text = model_of("gemma2", sliding_window=8).config.to_dict()
    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.PaliGemmaConfig(text_config=text, vision_config=tower, hidden_size=16, projection_dim=16)
    model = transformers.PaliGemmaForConditionalGeneration(config).eval()
    options = {"max_new_tokens": 4, "cache_implementation": "hybrid", **SCORED}
    assert_stands_aside(lambda: model.generate(torch.tensor([LONG[:5]]), **options), PATCH)


@since("4.44.0")
def test_near_miss_a_second_turn_within_the_window():
    def run():
        chat, cache = first_turn(model := windowed(30))
        return assert_as_in_one_pass(model, chat + TURN, **cache)

    assert_same_as_stock(run, PATCH)


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("window", [len(LONG) + 1, len(LONG) + 3])
@mends(PATCH, faulty=SHIFTS_EARLY)
def test_the_default_cache_reaches_the_window(window, beams):
    assert_as_in_one_pass(windowed(window), LONG, num_beams=beams)


@since("4.46.0")  # 4.45 cannot build one.
@mends(PATCH, faulty=SHIFTS_EARLY)
def test_a_sliding_window_cache_reaches_the_window():
    model = model_of("mistral", sliding_window=len(LONG) + 2)
    assert_as_in_one_pass(model, LONG, cache_implementation="sliding_window")


def test_a_call_that_ends_one_token_before_the_window_leaves_its_cache_in_order():
    genfix.apply(PATCH)
    _, cache = first_turn(windowed(len(LONG) + 1))
    keys = cache[CACHE].layers[0].keys if hasattr(cache[CACHE], "layers") else cache[CACHE].key_cache[0]
    assert keys[0, 0, : len(LONG)].any(-1).all()


@since("4.44.0")
@pytest.mark.parametrize("window", [4, len(LONG) + 2])
@mends(PATCH, faulty=within("4.45.0"))
def test_a_second_turn_past_the_window_and_a_third(window):
    chat, cache = first_turn(model := windowed(window))
    chat = assert_as_in_one_pass(model, chat + TURN, **cache).sequences[0].tolist()
    assert assert_as_in_one_pass(model, chat + TURN, **cache)[CACHE] is cache[CACHE]


@since("4.51.0")
@mends(PATCH, helped_by=["chunked-prefill"])
def test_chunks_past_the_window():
    assert_as_in_one_pass(windowed(), LONG, prefill_chunk_size=3)


@since("4.44.0")
@pytest.mark.skipif(not needs(PATCH), reason="stock takes several tokens past the window")
@mends(PATCH)
def test_new_tokens_alone_are_refused():
    chat, cache = first_turn(model := windowed())
    with pytest.raises(ValueError, match="pass the whole prompt"):
        model.generate(torch.tensor([TURN]), attention_mask=torch.ones(1, len(chat) + 2), **cache, max_new_tokens=2)


@pytest.mark.skipif(not within("4.52.0", "4.54.0"), reason="only these have it as a class with its own windows")
def test_llama_4s_offloaded_cache_keeps_its_tokens_and_its_chunks():
    """Its layers need pinned memory, so a filled window is put in by hand and the wrapper is called directly."""
    model, config = windowed(), transformers.GenerationConfig(prefill_chunk_size=3)
    cache = transformers.cache_utils.OffloadedHybridCache(model.config, max_batch_size=1, max_cache_len=20)
    cache.key_cache, cache.value_cache = [torch.ones(1, 2, 4, 8)], [torch.ones(1, 2, 4, 8)]
    call = {CACHE: cache, "generation_config": config}
    assert fix.decode(lambda *_, **passed: passed, model, torch.tensor([LONG]), **call) == call
    assert cache.key_cache[0].all()


@families("gemma3")
@pytest.mark.skipif(not within("4.50.0", "4.53.0"), reason="only these give Gemma 3 a HybridCache")
def test_a_prompt_is_not_read_again_without_its_picture(family):
    genfix.apply(PATCH)
    Chat(family, [-1, *LONG]).go_on()


@families("gemma3")
@pytest.mark.skipif(not within("4.50.0", "4.52.0"), reason="only these overwrite the positions of the last token")
def test_a_turn_is_refused_where_the_users_own_method_would_feed_its_tokens_again(family):
    genfix.apply(PATCH)
    chat = Chat(family, [-1, *LONG])
    chat.model._get_initial_cache_position = lambda input_ids, model_kwargs: pytest.fail("the loop has begun")
    with pytest.raises(ValueError, match="pass the prompt's pictures"):
        chat.go_on()


@families("gemma3")
@pytest.mark.skipif(not within("4.50.0", "4.52.0"), reason="later releases feed these turns too")
@pytest.mark.parametrize("options", [{"use_cache": False}, {"position_ids": torch.arange(19)[None]}])
def test_a_turn_is_refused_where_its_later_steps_would_be_wrong(family, options):
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="pass the prompt's pictures"):
        Chat(family, [-1, *LONG]).go_on(**options)


@pytest.mark.skipif(not within("4.50.0", "4.52.0"), reason="only these shift early, and have Gemma 3")
def test_a_turn_can_be_tried_again_after_an_error_at_the_end_of_the_window():
    def fail(_, __, inputs):
        if inputs["cache_position"][-1] == talk.model.config.text_config.sliding_window - 1:
            raise TimeoutError

    genfix.apply()
    talk, first = Talk("gemma3"), [5, -1, 10, 11]
    row, cache = [*first, *range(30, 42)], talk.cache_of(first, cache_implementation="hybrid")
    with talk.model.register_forward_pre_hook(fail, with_kwargs=True), pytest.raises(TimeoutError):
        talk.generate(row, after=first, **cache)
    talk.check(row, after=first, **cache)


@since("4.51.0")
@only_where_needed(PATCH)
def test_chunks_that_are_not_used_count_a_hit():
    assert hits_of(PATCH, lambda: assert_as_in_one_pass(windowed(), LONG, prefill_chunk_size=3)) == 1


@mends(PATCH, faulty=SHIFTS_EARLY)
def test_only_the_last_step_reaches_the_window():
    model = windowed(len(LONG) + 4)
    assert_as_in_one_pass(model, LONG)


@pytest.mark.skipif(not within("4.50.0", "4.53.0"), reason="only there has Gemma 3 a HybridCache")
@pytest.mark.parametrize(("cached", "new"), [(-3, 3 if SHIFTS_EARLY else 4), (-3, 6), (-1, 3), (0, 3), (2, 3)])
@mends(PATCH, helped_by=["picture-static-cache"])
def test_a_turn_past_the_window_that_lacks_its_picture_goes_token_by_token(cached, new):
    """`cached` counts from the end of the window."""
    talk = Talk("gemma3")
    room = talk.model.config.text_config.sliding_window - talk.inputs([5, -1])["input_ids"].shape[1]
    first = [5, -1, *range(10, 10 + room + cached)]
    talk.check([*first, *range(30, 30 + new)], after=first, **talk.cache_of(first, cache_implementation="hybrid"))


@pytest.mark.skipif(not within("4.48.2", "4.53.0"), reason="only these raise")
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@mends(PATCH)
def test_the_error_of_a_dynamic_cache_past_the_window_names_its_cause(attention):
    model = model_of("gemma2", sliding_window=len(LONG) + 2)
    model.config._attn_implementation, model.generation_config.cache_implementation = attention, None

    def call(**options):
        cache = {CACHE: transformers.DynamicCache(), "cache_implementation": None}
        return model.generate(**toys.batch(model, LONG, LONG[1:]), max_new_tokens=5, **cache, **options)

    assert call(eos_token_id=list(range(toys.WORD_COUNT))).shape[1] == len(LONG) + 1
    with pytest.raises(ValueError, match="cannot pass its window of 12 tokens with a DynamicCache") as caught:
        call()
    assert isinstance(caught.value, RuntimeError)
    assert b"genfix" not in pickle.dumps(caught.value)


@pytest.mark.skipif(not within("4.48.2", "4.56.0"), reason="only these take such a HybridCache")
@mends(PATCH)
def test_the_error_of_a_full_cache_names_its_cause():
    model = model_of("gemma2", sliding_window=30)
    cache = transformers.HybridCache(config=model.config, max_batch_size=1, max_cache_len=len(LONG) + 1)
    with pytest.raises(ValueError, match="a HybridCache cannot grow past its 11 tokens") as caught:
        model.generate(**toys.batch(model, LONG), max_new_tokens=5, cache_implementation=None, **{CACHE: cache})
    assert isinstance(caught.value, type(caught.value.__cause__))


@pytest.mark.skipif(not within("4.48.2", "4.56.0"), reason="only these take such a HybridCache")
def test_another_error_at_the_last_step_is_not_put_down_to_the_full_cache():
    def ban_all_at_the_end(ids, scores):
        return scores - torch.inf if ids.shape[1] == len(LONG) + 2 else scores

    model = model_of("gemma2", sliding_window=30)
    with genfix.patched(), pytest.raises(RuntimeError, match="probability tensor"):
        model.generate(
            **toys.batch(model, LONG), max_new_tokens=3, do_sample=True, logits_processor=[ban_all_at_the_end]
        )


@only_where_needed(PATCH)
def test_near_miss_an_assistants_cache_is_left_to_its_candidate_generator():
    def run():
        model = windowed(len(LONG) + 1)
        model.generation_config.is_assistant = True
        return generate(model)[1].scores

    assert_stands_aside(run, PATCH)


@since("4.46.0")
@pytest.mark.parametrize("beyond", [0, 1])
def test_one_new_token_is_read_alone_unless_it_meets_the_early_shift(beyond):
    """The new token is the last that fits the window, or the first beyond it."""
    genfix.apply(PATCH)
    chat, cache = first_turn(model := windowed(len(LONG) + 1 - beyond))
    widths = widths_of_passes(model)
    assert_as_in_one_pass(model, chat, **cache)
    assert widths[0] == (len(chat) if SHIFTS_EARLY and not beyond else 1)


@groups_fail_in_half
@pytest.mark.skipif(not within("4.46.0", "4.52.0"), reason="only these shift early, and take groups of beams")
@mends(PATCH)
def test_groups_of_beams_reach_the_window():
    groups = {"num_beam_groups": 2, "diversity_penalty": 1.0}
    model = windowed(len(LONG) + 2)
    cached = generate(model, "beams", **groups)[1]
    plain = generate(model, "beams", **groups, use_cache=False, cache_implementation=None)[1]
    close(cached.sequences_scores, plain.sequences_scores, 1e-3)


@pytest.mark.skipif(not within("4.46.0", "4.50.0"), reason="elsewhere stock raises no error, or hides no second fault")
def test_stocks_error_stays_for_fewer_ids_than_embeddings():
    genfix.apply(PATCH)
    chat, cache = first_turn(model := windowed())
    whole = torch.tensor([chat + TURN])
    inputs = {"inputs_embeds": model.get_input_embeddings()(whole), "attention_mask": torch.ones_like(whole)}
    with pytest.raises(RuntimeError, match="broadcast shape"):
        model.generate(whole[:, -1:], **inputs, **cache, max_new_tokens=1)


@pytest.mark.skipif(not within("4.50.0", "4.56.0"), reason="only these have such a cache, and read the embeddings")
@mends(PATCH)
def test_one_id_beside_the_embeddings_of_a_whole_turn_is_not_taken_for_one_new_token():
    chat, cache = first_turn(model := windowed())
    whole = torch.tensor([chat + TURN])
    inputs = {"inputs_embeds": model.get_input_embeddings()(whole), "attention_mask": torch.ones_like(whole)}
    output = model.generate(whole[:, -1:], **inputs, **cache, max_new_tokens=1, **SCORED)
    close(output.scores[0], model(whole, use_cache=False).logits[:, -1], 1e-3)


@pytest.mark.skipif(not within("4.50.0", "4.53.0"), reason="only there has Gemma 3 a HybridCache")
@pytest.mark.parametrize("turn", [[8, 0, 6], [8, -2, 6], [8] * 41], ids=["padding", "placeholders", "too long"])
def test_a_turn_that_cannot_go_token_by_token_asks_for_its_pictures(turn):
    talk, first = Talk("gemma3"), [-1, *LONG]
    cache = talk.cache_of(first, cache_implementation="hybrid")
    with genfix.patched(only=PATCH), pytest.raises(ValueError, match="pass the prompt's pictures"):
        talk.generate(first + turn, after=first + turn, **cache)


@pytest.mark.skipif(not within("4.49.0", "4.52.0"), reason="later releases feed these turns too")
def test_a_prompt_that_attends_both_ways_is_not_fed_token_by_token():
    text = model_of("gemma2").config.to_dict()
    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    sizes = {"hidden_size": 16, "projection_dim": 16, "image_token_index": 4}
    config = transformers.PaliGemmaConfig(text_config=text, vision_config=tower, **sizes)
    model = transformers.PaliGemmaForConditionalGeneration(config).eval()
    cache = left_by_generate(model, [4, *LONG], cache_implementation="hybrid")
    with genfix.patched(only=PATCH), pytest.raises(ValueError, match="pass the prompt's pictures"):
        model.generate(torch.tensor([[4, *LONG, *TURN]]), **{CACHE: cache}, cache_implementation=None, max_new_tokens=1)


@pytest.mark.skipif(not within("4.48.2", "4.53.0"), reason="only these raise past the window")
def test_another_error_of_a_dynamic_cache_that_just_fills_the_window_stays_as_it_is():
    model, cache = model_of("gemma2", sliding_window=len(LONG)), transformers.DynamicCache()
    model(torch.tensor([LONG]), **{CACHE: cache})
    turn = {"position_ids": torch.arange(2)[None], "cache_implementation": None, CACHE: cache}
    with genfix.patched(only=PATCH), pytest.raises(RuntimeError, match="must match") as caught:
        model.generate(torch.tensor([LONG + TURN]), **turn, max_new_tokens=2)
    assert not isinstance(caught.value, ValueError)


@pytest.mark.skipif(not within("4.50.0", "4.52.0"), reason="only these overwrite `cache_position`")
def test_near_miss_the_callers_own_cache_position_is_still_overwritten():
    assert_stands_aside(lambda: generate(model_of("llama"), cache_position=torch.tensor([3]))[1].scores, PATCH)
