import copy
import math

import pytest
import torch
import transformers
from transformers.generation.candidate_generator import AssistedCandidateGenerator

from genfix import toys
from genfix.faults.assisted_decoding.draft_sampling.fix import _has_no_new_token
from tests.harm.neighbours import replaced, tracers
from tests.support import (
    SCORED,
    assert_same_as_stock,
    assert_stands_aside,
    mends,
    needs,
    only_where_needed,
    since,
    within,
)

PATCH = "draft-sampling"
pytestmark = since("4.41.0")


def coin(chance_of_yes):
    """It tosses after each colon, and writes a colon after each toss."""
    tosses = {"yes": math.log(chance_of_yes), "no": math.log(1 - chance_of_yes)}
    return toys.scripted_model("yes :", "no :", choices={":": tosses})


@pytest.mark.skipif(within("5.15.0", "5.16.0"), reason="stock raises after it has rejected a long draft")
@pytest.mark.parametrize("options", [{}, {"do_sample": True, "top_k": 1}])
def test_near_miss_no_chance_is_involved(options):
    def run():  # A call changes its assistant's length of draft.
        model, assistant = (toys.random_model("llama", seed=seed, eos=None) for seed in (0, 1))
        inputs = toys.batch(model, [5, 6, 7])
        return model.generate(**inputs, assistant_model=assistant, max_new_tokens=8, **options, **SCORED)

    assert_same_as_stock(run, PATCH)


def test_near_miss_sampling_with_prompt_lookup():
    model = toys.random_model("llama")
    call = {"prompt_lookup_num_tokens": 2, "do_sample": True, "max_new_tokens": 8, **SCORED}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, [5, 6, 7, 5, 6]), **call), PATCH)


@mends(PATCH)
def test_the_share_of_a_token_is_its_chance():
    torch.manual_seed(0)
    assistant = coin(0.51)
    assistant.generation_config.update(num_assistant_tokens=5, num_assistant_tokens_schedule="constant")
    (text,) = toys.answers(coin(0.5), ":", assistant_model=assistant, do_sample=True, max_new_tokens=200)
    assert text.count("yes") / 100 == pytest.approx(0.5, abs=0.15)


@mends(PATCH)
def test_an_assistant_that_agrees_with_a_certain_model_has_all_its_drafts_accepted_and_others_not():
    model, passes = toys.scripted_model("one two three four five :", "yes :", "no :"), []
    model.get_input_embeddings().weight[toys.token(":"), toys.tokens("yes no")] = torch.tensor([10.0, 9.9])
    assistant = copy.deepcopy(model)
    assistant.generation_config.update(num_assistant_tokens=4, num_assistant_tokens_schedule="constant")
    model.register_forward_hook(lambda *_: passes.append(None))
    options = {"assistant_model": assistant, "do_sample": True}
    assert toys.answers(model, "one", max_new_tokens=5, **options) == ["two three four five :"]
    assert len(passes) == 1
    assert "no" in toys.answers(model, ":", max_new_tokens=40, **options)[0]


def test_near_miss_greedy_drafts_for_greedy_decoding():
    def run():
        return toys.answers(coin(0.4), ":", assistant_model=coin(0.4), max_new_tokens=4)

    assert_stands_aside(run, PATCH)


@mends(PATCH)
def test_a_draft_counts_as_certain():
    assistant, given = coin(0.6), []
    assistant.generation_config.update(num_assistant_tokens=3, num_assistant_tokens_schedule="constant")
    model, sample = coin(0.5), transformers.generation.utils._speculative_sampling
    if needs(PATCH):
        with replaced(transformers.generation.utils, "_speculative_sampling", lambda *a: given.append(a) or sample(*a)):
            toys.answers(model, ": yes :", assistant_model=assistant, do_sample=True, max_new_tokens=5)
        ids, logits = given[0][:2]
        assert logits.exp().tolist() == torch.nn.functional.one_hot(ids[:, 3:], logits.shape[2]).tolist()


@only_where_needed(PATCH)
def test_near_miss_a_drafter_that_has_turned_sampling_back_on():
    def sample_again(_, run, args, __):
        args[0].generation_config.do_sample = True
        return run()

    def run():
        with tracers("wraps", sample_again, [(AssistedCandidateGenerator, "get_candidates")]):
            return toys.answers(coin(0.5), ":", assistant_model=coin(0.6), do_sample=True, max_new_tokens=6)

    assert_stands_aside(run, PATCH)


@pytest.mark.parametrize(
    ("cached", "length", "is_whole"), [(2, 3, False), (3, 3, True), (4, 3, True), (1, 1, True), (2, 0, False)]
)
def test_a_cache_of_tuples_leaves_no_new_token_once_it_is_as_long_as_the_ids(cached, length, is_whole):
    states = torch.zeros(1, 2, cached, 8)
    call = {"model_kwargs": {"past_key_values": ((states, states),)}, "input_ids": torch.ones(1, length)}
    assert _has_no_new_token(call) is is_whole
