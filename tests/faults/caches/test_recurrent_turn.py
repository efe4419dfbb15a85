import pytest
import torch

import genfix
from genfix.faults.caches.recurrent_turn.models import forgets
from genfix.verify import toys
from tests.faults.caches.calls import CACHE, LONG, STEPS, assert_as_in_one_pass, model_of, second_turn
from tests.faults.caches.recurrent_models import RECURRENT, recurrent_model
from tests.support import SCORED, assert_same_as_stock, fails, mends, since, within

PATCH = "recurrent-turn"
TURN = [8, 13, 6]
HYBRIDS = [kind for kind in RECURRENT if "mamba" not in kind]
FORGETS_AT_EVERY_STEP = within("4.54.0", "4.55.1")


@since("4.42.0")
@pytest.mark.parametrize(("model", "more"), [(recurrent_model("jamba"), []), (model_of("llama"), TURN)])
def test_near_miss_one_new_token_or_no_recurrent_layer(model, more):
    if not more and FORGETS_AT_EVERY_STEP:
        pytest.skip("no Jamba call is right on this release")
    assert_same_as_stock(lambda: second_turn(model, LONG, more)[1], PATCH)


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
        assert fails(second_turn, model, LONG, TURN) == forgets(model)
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
    model, widths = recurrent_model("jamba"), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[1]))
    second_turn(model, LONG * 7, TURN[:2])
    assert widths[1:-1] == [1] * (2 + 2 + STEPS)  # between the first prompt and the oracle's pass


@mends(PATCH, faulty=FORGETS_AT_EVERY_STEP)
def test_plain_decoding():
    assert_as_in_one_pass(recurrent_model("jamba"), LONG)


@since("4.51.0")
@mends(PATCH)
def test_chunks():
    assert_as_in_one_pass(recurrent_model("jamba"), LONG, prefill_chunk_size=4)


@since("5.13.0")
@mends(PATCH, faulty=within("5.13.0", "5.21.0"))
def test_chunks_on_the_filled_cache_of_a_model_that_remembers():
    second_turn(recurrent_model("bamba"), LONG, TURN, prefill_chunk_size=2)


@pytest.mark.parametrize("kind", [kind for kind in ("lfm2", "jamba", "qwen3_next") if kind in RECURRENT])
@mends(PATCH, faulty=False)
def test_drafts_are_refused_by_stock_or_change_nothing(kind):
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
