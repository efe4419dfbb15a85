import copy
import pickle

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import normalizers

import genfix
from genfix.faults.text.pipeline_stop_sequence.stop_matcher import StopMatcher
from genfix.verify import toys
from tests.support import assert_same_as_stock, examples, mends, needs, within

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


@pytest.mark.parametrize("options", [{}, {"eos_token_id": toys.token("green")}, {"stop_sequence": None}])
def test_near_miss_a_call_without_a_stop(options):
    assert_same_as_stock(lambda: toys.completion("yes", "yes : green sky </s>", **options), PATCH)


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


OLD_SCORER = pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
EOS_MODES = [
    {},
    {"num_beams": 2, "num_return_sequences": 2},
    {"num_beams": 2, "do_sample": True},
    {"do_sample": True, "num_return_sequences": 3},
    {"min_new_tokens": 4},
    {"min_length": 5},
    {"exponential_decay_length_penalty": (0, 3.0)},
    pytest.param({"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1.0}, marks=OLD_SCORER),
    pytest.param({"num_beams": 2, "force_words_ids": [toys.tokens("blue")]}, marks=OLD_SCORER),
]


def wandering_pipeline(eos=toys.EOS, pad=3, tokenizer=TOKENIZER):
    """It never writes EOS, and may write "sea" at any step."""
    words = {"sky": 0.3, "blue": 0.0, "sea": 0.5, "</s>": -100.0}
    model = toys.scripted_model(choices=dict.fromkeys(["yes", "sky", "blue", "sea"], words), eos=eos, pad=pad)
    return transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")


@where_needed
@pytest.mark.parametrize("mode", EOS_MODES, ids=str)
@pytest.mark.parametrize("eos", [toys.EOS, None])
def test_a_stop_of_one_token_does_all_that_stocks_eos_did(mode, eos):
    pipe = wandering_pipeline(eos, tokenizer=toys.tokenizer(unk_token="<unk>"))
    assert_same_as_stock(lambda: pipe("yes", stop_sequence="sea", **OPTIONS | mode), [PATCH])


@where_needed
@pytest.mark.parametrize("mode", EOS_MODES, ids=str)
@pytest.mark.parametrize(("eos", "pad"), [(toys.EOS, 0), (None, 0), (None, None)])
def test_a_stop_of_two_tokens_ends_the_text_in_every_mode(mode, eos, pad):
    genfix.apply(PATCH)
    pipe = wandering_pipeline(eos, pad, toys.tokenizer(**{"pad_token": None} if pad is None else {}))
    pipe.model.get_input_embeddings().weight[toys.token("sea"), toys.token("sky")] = 3.0
    shortest = 4 if mode.keys() & {"min_new_tokens", "min_length"} else 0
    options = OPTIONS | {"length_penalty": 0.0} | mode | {"exponential_decay_length_penalty": None}
    for record in pipe("yes", stop_sequence="sea sky", return_tensors=True, **options):
        words = TOKENIZER.decode(record["generated_token_ids"], skip_special_tokens=True).split()
        ends = [n for n in range(shortest + 2, len(words) + 1) if words[n - 2 : n] == ["sea", "sky"]]
        assert ends == [len(words)] or (not ends and len(words) == 12), words


@where_needed
@pytest.mark.parametrize("stop", ["sea", "sky, sea"])
@mends(PATCH, faulty=False, helped_by=["pipeline-text-join"])
def test_the_real_eos_waits_for_the_minimum(stop):
    model = toys.scripted_model("no ! </s>", choices={"yes": {"</s>": 1.0, "no": 0.0}})
    assert texts(toys.pipeline(model)(["yes"], stop_sequence=stop, min_new_tokens=1, **OPTIONS)) == ["yes no!"]


@where_needed
@pytest.mark.parametrize(("stop", "expected"), [("Sky", "yes: green sky"), ("GREEN SKY,", "yes: green sky,")])
@mends(PATCH, faulty=False)
def test_a_tokenizer_that_normalises(stop, expected):
    tokenizer = toys.tokenizer()
    tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    pipe = transformers.pipeline("text-generation", toys.scripted_model(SCRIPT), tokenizer=tokenizer, device="cpu")
    assert texts(pipe(["yes"], stop_sequence=stop, **OPTIONS)) == [expected]


@where_needed
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pipe: pickle.loads(pickle.dumps(pipe))])
@mends(PATCH)
def test_a_copy_of_the_pipeline_keeps_the_whole_stop(duplicate):
    assert texts(duplicate(make_pipeline(stop_sequence="sky, sea"))(["yes"], **OPTIONS)) == ["yes: green sky, sea"]


def test_the_matcher_learns_tokens_that_were_added_since():
    tokenizer, cpu = toys.tokenizer(), torch.device("cpu")
    StopMatcher(tokenizer, ("<end>",), cpu)
    tokenizer.add_tokens(["<end>"])
    ids = torch.tensor([[5, len(tokenizer) - 1], [5, len(tokenizer)], [5, -1]])
    assert StopMatcher(tokenizer, ("<end>",), cpu)(ids, None).tolist() == [True, False, False]


def test_a_stop_of_a_thousand_characters():
    stop = "the sky is deep é " * 56
    ids = torch.tensor([TOKENIZER.encode(f"yes {text}") for text in (stop, stop.replace("sky", "sea", 1))])
    assert StopMatcher(TOKENIZER, (stop,), torch.device("cpu"))(ids, None).tolist() == [True, False]
