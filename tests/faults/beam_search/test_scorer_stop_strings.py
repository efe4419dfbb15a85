import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.harm.neighbours import tracers
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    mends,
    only_where_needed,
)

PATCH = "scorer-stop-strings"
pytestmark = only_where_needed(PATCH)
WORDS = ["sky", "sea", "deep", "maybe", "two", "three", "four", "five"]


def generate(model, **options):
    inputs = toys.batch(model, toys.tokens("the"), toys.tokens("very blue"))
    return model.generate(**inputs, num_beams=3, num_return_sequences=2, max_new_tokens=7, **options, **SCORED)


def test_near_miss_no_stop_string():
    assert_stands_aside(lambda: generate(toys.random_model()), PATCH)


def test_near_miss_a_stop_string_that_never_comes():
    assert_same_as_stock(lambda: generate(toys.random_model(), **toys.stop_string("no no no no no no no no")), PATCH)


@pytest.mark.parametrize("eos", [None, 2])
@pytest.mark.parametrize("seed", [0, 1])
@mends(PATCH)
def test_each_row_ends_at_its_first_stop_and_has_the_score_of_its_tokens(seed, eos):
    model = toys.random_model("llama", seed=seed, eos=eos)
    output = generate(model, stop_strings=WORDS, tokenizer=toys.tokenizer())
    ends = {*map(toys.token, WORDS), eos}
    for row, score in zip(output.sequences.tolist(), output.sequences_scores, strict=True):
        prompt, new = [token for token in row[:2] if token], row[2:]
        length = next((place + 1 for place, token in enumerate(new) if token in ends), len(new))
        assert not any(new[length:])
        scores = model(torch.tensor([prompt + new[: length - 1]])).logits[0, -length:].log_softmax(-1)
        close(score, scores[range(length), new[:length]].mean())


def test_where_every_candidate_stops_the_users_function_sees_only_texts_that_it_has_allowed():
    following = {"the": "yes no", "the yes": ".", "the no": "."}
    options = {"num_beams": 2, "max_new_tokens": 2, "stop_strings": ["yes", "no"], "tokenizer": toys.tokenizer()}
    options["prefix_allowed_tokens_fn"] = lambda _, ids: toys.tokens(following[toys.spell(ids)])
    with genfix.patched(only=[PATCH]):
        assert toys.answers(toys.random_model("llama"), "the", **options)[0] in ("yes", "no")


def test_near_miss_no_pad_token_to_fill_a_short_row_with():
    model = toys.random_model(eos=None)
    model.generation_config.pad_token_id = None
    options = {"num_beams": 2, "max_new_tokens": 3, **toys.stop_string("no no no no")}
    assert_stands_aside(lambda: model.generate(torch.tensor([[5]]), **options), PATCH)


def test_near_miss_a_scorer_of_the_users_own():
    def own_scorer(_, run, args, __):
        run()
        as_subclass(args[0])

    with tracers("wraps", own_scorer, [(transformers.BeamSearchScorer, "__init__")]):
        assert_stands_aside(lambda: generate(toys.random_model(), **toys.stop_string("sky")), PATCH)


@pytest.mark.parametrize("length_penalty", [0.0, 1.0, 2.0])
@mends(PATCH)
def test_rows_that_stop_at_the_same_step_each_get_their_own_last_token(length_penalty):
    words = {"sea": 1.0, "sky": 0.5, "deep": 0.0}
    model = toys.scripted_model("the blue", choices={"blue": words})
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": length_penalty, "max_new_tokens": 3}
    rows = toys.answers(model, "the", **options, stop_strings=list(words), tokenizer=toys.tokenizer())
    assert rows == [f"blue {word}" for word in words]


def test_a_search_that_the_users_criterion_cuts_off_gains_no_token():
    def rows(**options):
        return toys.answers(toys.random_model(eos=None), "the", num_beams=2, num_return_sequences=2, **options)

    enough = transformers.StoppingCriteriaList([lambda ids, *_: torch.full([len(ids)], ids.shape[1] >= 3)])
    with genfix.patched(only=[PATCH]):
        found = rows(max_new_tokens=7, stopping_criteria=enough, **toys.stop_string("no no no no"))
    assert found == rows(max_new_tokens=2)
