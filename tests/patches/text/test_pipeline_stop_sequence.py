import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import genfix
from genfix.doctor import toys
from genfix.patches.text.stop_matcher import StopMatcher
from tests.support import examples, mends, needs

PATCH = "pipeline-stop-sequence"
SCRIPT = "yes : green sky , sea <0xC3> <0xA9> ! </s> no no"
OPTIONS = {"do_sample": False, "max_new_tokens": 11}
TOKENIZER = toys.tokenizer()
where_needed = pytest.mark.skipif(not needs(PATCH), reason="upstream has the fix")


def make_pipeline(eos=toys.EOS, **options):
    model = toys.scripted_model(SCRIPT, eos=eos)
    return transformers.pipeline("text-generation", model, tokenizer=TOKENIZER, device="cpu", **options)


def texts(results):
    return [records[0]["generated_text"] for records in results]


@pytest.mark.parametrize("mode", [{}, {"num_beams": 2, "length_penalty": 0.0}])
@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ("green sea", ["yes: green sky, seaé!", "sky, seaé!"]),
        ("sky, sea", ["yes: green sky, sea", "sky, sea"]),
        ("aé", ["yes: green sky, seaé", "sky, seaé"]),
        (["STOP", "ee"], ["yes: green", "sky, seaé!"]),
    ],
)
@mends(PATCH)
def test_the_whole_string_or_eos_stops_each_row(stop, expected, mode):
    assert texts(make_pipeline()(["yes", "sky"], batch_size=2, stop_sequence=stop, **OPTIONS, **mode)) == expected


@where_needed
@mends(PATCH)
def test_it_joins_the_constructors_options_and_the_users_own():
    comma = toys.token(",")
    assert texts(make_pipeline(stop_sequence="ee")(["yes", "sky"], eos_token_id=comma, **OPTIONS)) == [
        "yes: green",
        "sky,",
    ]
    assert texts(make_pipeline(eos_token_id=comma)(["yes", "sky"], stop_sequence="ee", **OPTIONS)) == [
        "yes: green",
        "sky,",
    ]
    own = transformers.StoppingCriteriaList([lambda ids, *_, **__: ids[:, -1] == comma])
    assert texts(make_pipeline(stop_sequence="é")(["sky"], stopping_criteria=own, **OPTIONS)) == ["sky,"]
    assert len(own) == 1


@where_needed
@mends(PATCH)
def test_a_row_stays_stopped_on_a_model_without_eos():
    results = make_pipeline(eos=None)(["yes", "sky"], batch_size=2, stop_sequence=", s", **OPTIONS)
    assert texts(results) == ["yes: green sky, sea", "sky, sea"]


@where_needed
@mends(PATCH, faulty=False)
def test_prompt_lookup_stops_inside_a_block():
    options = {"stop_sequence": "sky", "prompt_lookup_num_tokens": 5, "return_full_text": False, **OPTIONS}
    assert texts(make_pipeline()(["yes: green sky, sea yes"], **options)) == [": green sky"]


@where_needed
def test_a_pipeline_works_on_after_revert_and_bad_values_are_refused():
    with genfix.patched(PATCH):
        pipe = make_pipeline(stop_sequence="green")
        with pytest.raises(TypeError, match="stop_sequence must be a string"):
            pipe("yes", stop_sequence=5)
    assert texts(pipe(["yes"], **OPTIONS)) == ["yes: green"]


@examples(25)
@given(
    stop=st.text("ab ", min_size=1, max_size=5),
    names=st.lists(st.sampled_from(["a", "b", "▁", "blue", "sea"]), min_size=12),
)
def test_the_matcher_agrees_with_a_search_of_the_text(stop, names):
    ids = toys.tokens(" ".join([":", *names]))
    matcher = StopMatcher(TOKENIZER, (stop,), torch.device("cpu"))
    for length in range(2, len(ids) + 1):
        before, text = TOKENIZER.decode(ids[: length - 1]), TOKENIZER.decode(ids[:length])
        assert bool(matcher(torch.tensor([ids[:length]]), None)) == (
            stop in text[max(len(before) - len(stop) + 1, 0) :]
        )
