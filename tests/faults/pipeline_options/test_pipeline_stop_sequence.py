import copy
import math
import pickle
from functools import cache

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import normalizers

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_stop_sequence.fix import misses
from genfix.support.pipelines.stop_matcher import StopMatcher, Vocabulary
from genfix.support.pipelines.stop_rules import StopRules
from genfix.toys.pipelines import voice
from tests.faults.pipelines import on_tensorflow
from tests.support import (
    DEVICE,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    examples,
    hits_of,
    mends,
    needs,
    within,
)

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
@mends(PATCH)
def test_prompt_lookup_stops_inside_a_block():
    options = {"prompt_lookup_num_tokens": 5, "return_full_text": False, **OPTIONS}
    for stop in ("sky", "green sky"):
        assert texts(make_pipeline()(["yes: green sky, sea yes"], stop_sequence=stop, **options)) == [": green sky"]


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
    matcher = StopMatcher(TOKENIZER, (stop,), torch.device(DEVICE))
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
@mends(PATCH, helped_by=["pipeline-text-join"])
def test_the_real_eos_waits_for_the_minimum(stop):
    model = toys.scripted_model("no ! </s>", choices={"yes": {"</s>": 1.0, "no": 0.0}})
    assert texts(toys.pipeline(model)(["yes"], stop_sequence=stop, min_new_tokens=1, **OPTIONS)) == ["yes no!"]


@where_needed
@mends(PATCH)
def test_a_tokenizer_that_normalises():
    tokenizer = toys.tokenizer()
    tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    pipe = transformers.pipeline("text-generation", toys.scripted_model(SCRIPT), tokenizer=tokenizer, device="cpu")
    for stop, expected in (("Sky", "yes: green sky"), ("GREEN SKY,", "yes: green sky,")):
        assert texts(pipe(["yes"], stop_sequence=stop, **OPTIONS)) == [expected]


@where_needed
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pipe: pickle.loads(pickle.dumps(pipe))])
@mends(PATCH)
def test_a_copy_of_the_pipeline_keeps_the_whole_stop(duplicate):
    assert texts(duplicate(make_pipeline(stop_sequence="sky, sea"))(["yes"], **OPTIONS)) == ["yes: green sky, sea"]


def test_the_matcher_learns_tokens_that_were_added_since():
    tokenizer, device = toys.tokenizer(), torch.device(DEVICE)
    StopMatcher(tokenizer, ("<end>",), device)
    tokenizer.add_tokens(["<end>"])
    ids = torch.tensor([[5, len(tokenizer) - 1], [5, len(tokenizer)], [5, -1]])
    assert StopMatcher(tokenizer, ("<end>",), device)(ids, None).tolist() == [True, False, False]


def test_a_stop_of_a_thousand_characters():
    stop = "the sky is deep é " * 56
    ids = torch.tensor([TOKENIZER.encode(f"yes {text}") for text in (stop, stop.replace("sky", "sea", 1))])
    assert StopMatcher(TOKENIZER, (stop,), torch.device(DEVICE))(ids, None).tolist() == [True, False]


@cache
def plain_pipeline(kind="gpt2"):
    return transformers.TextGenerationPipeline(toys.random_model(kind), TOKENIZER, device="cpu")


def rules(stop="sky is", width=2, pipe=None, **options):
    pipe, strings = pipe or plain_pipeline(), [stop] if isinstance(stop, str) else stop
    encoded = {string: pipe.tokenizer.encode(string) for string in strings}
    return StopRules(pipe, encoded, options, torch.ones(1, width).long())


def cache_batch_size(*texts):
    return torch.tensor([toys.tokens(text) for text in texts])


@pytest.mark.parametrize(
    ("given", "first_length"),
    [
        ({}, 3),
        ({"width": 0}, 2),
        ({"width": 4, "pipe": "t5"}, 2),
        ({"min_new_tokens": 2, "min_length": 7}, 5),
        ({"min_length": 4}, 5),
        ({"min_length": 4, "prefix_length": 2}, 7),
        ({"min_length": 1, "width": 3}, 4),
        ({"prefix_length": 5, "width": 1}, 2),
    ],
    ids=str,
)
def test_a_stop_counts_only_after_the_prompt_and_the_minimum_and_eos_is_barred_until_then(given, first_length):
    stop = rules("sky", **given | {"pipe": plain_pipeline(given.get("pipe", "gpt2"))})
    for length in range(1, 9):
        ids, scores = torch.tensor([[5] * (length - 1) + [last] for last in (6, toys.EOS, 5)]), torch.zeros(3, 4)
        assert stop(ids, None).tolist() == [length >= first_length] * 2 + [False]
        barred = stop.bar_early_eos(ids, scores)
        assert barred.tolist() == [[0, 0, -math.inf if length + 1 < first_length else 0, 0]] * 3
        assert not scores.any()


@pytest.mark.parametrize(
    ("stop", "given", "eos_and_pad", "processors"),
    [
        ("sky", {}, (6, 0), 0),
        ("sky", {"min_new_tokens": 1, "pad_token_id": 3}, (6, 3), 1),
        ("sky", {"min_new_tokens": 1, "eos_token_id": 6, "pad_token_id": -1}, (6, 6), 0),
        ("sky", {"min_new_tokens": 1, "eos_token_id": None, "pad_token_id": None}, (6, 0), 0),
        ("sky is", {"min_new_tokens": 1}, (None, None), 0),
        ("sky is", {"eos_token_id": None}, (None, None), 0),
        (["sky", "is"], {}, (None, None), 0),
    ],
    ids=str,
)
def test_only_a_stop_of_one_token_takes_the_place_of_eos(stop, given, eos_and_pad, processors):
    own = {"logits_processor": [len], "stopping_criteria": [len]}
    made = rules(stop, **given)
    options = made.added_to(own)
    assert (options.get("eos_token_id"), options.get("pad_token_id")) == eos_and_pad
    assert list(options["logits_processor"]) == [len, *[made.bar_early_eos] * processors]
    assert list(options["stopping_criteria"]) == [len, made]
    assert own == {"logits_processor": [len], "stopping_criteria": [len]}


@pytest.mark.parametrize(("eos", "ender"), [([2, 3], 2), (None, 0)])
def test_under_the_old_beam_scorer_an_eos_is_certain_after_the_stop(eos, ender):
    options = rules(num_beams=2, num_beam_groups=2, eos_token_id=eos).added_to({})
    scores = options["logits_processor"](cache_batch_size("no sky is", "no sky no"), torch.ones(2, 4))
    assert scores.tolist() == [[0 if token == ender else -math.inf for token in range(4)], [1] * 4]
    assert (options.get("eos_token_id", ender), "stopping_criteria" in options) == (ender, False)


TAILS = ("sky is no sky is no no", "no sky is no sky is no")
PADDED = ["sky is no sky is <pad> <pad>", "no sky is <pad> <pad> <pad> <pad>"]


@pytest.mark.parametrize(
    ("stop", "given", "right"),
    [
        ("sky is", {}, TAILS),
        ("sky is", {"num_beams": 2}, TAILS),
        ("is", {}, TAILS),
        ("is", {"num_beams": 1}, TAILS),
        ("is", {"num_beams": 2}, PADDED),
        ("sky is", {"eos_token_id": None}, PADDED),
        ("sky is", {"prompt_lookup_num_tokens": 2}, ["sky is no sky is", "no sky is <pad> <pad>"]),
        ("sky is", {"eos_token_id": None, "pad_token_id": None, "pipe": True}, ["sky is no sky is", "no sky is is is"]),
    ],
    ids=str,
)
def test_what_follows_a_stop_is_removed_in_the_modes_that_cannot_end_a_row(stop, given, right):
    if "pipe" in given:
        bare = toys.tokenizer(pad_token=None, eos_token=None, bos_token=None)
        given = given | {"pipe": transformers.TextGenerationPipeline(toys.random_model(), bare, device="cpu")}
    (trimmed,) = rules(stop, **given).trimmed(cache_batch_size(*TAILS)[None])
    assert list(map(toys.spell, trimmed)) == list(right)


@pytest.mark.parametrize(("row", "right"), [("no sky is no", "no sky is"), ("no sky is",) * 2, ("no sky",) * 2])
def test_the_shortest_rows_that_can_have_a_tail(row, right):
    assert toys.spell(rules(prompt_lookup_num_tokens=2).trimmed(cache_batch_size(row)[None])[0, 0]) == right


@pytest.mark.parametrize(
    ("stop", "rows", "stopped"),
    [
        ("A B", ["no a ▁ b", "no ▁ a b"], [True, False]),
        (" A", ["no no ▁ a", "no no no a"], [True, False]),
        ("A ", ["no no a ▁", "no no no a"], [True, False]),
        ("\t", ["no no no ▁", "no no no <0x09>"], [False, True]),
        ("?", ["no no ▁ <unk>", "no no no <0x3F>"], [False, True]),
    ],
)
def test_a_normalised_stop_keeps_its_spaces_but_is_never_blank_or_unknown(stop, rows, stopped):
    tokenizer = toys.tokenizer(unk_token="<unk>")
    steps = [normalizers.Lowercase(), normalizers.Replace("\t", " ")]
    tokenizer.backend_tokenizer.normalizer = normalizers.Sequence(steps)
    pipe = transformers.TextGenerationPipeline(toys.random_model(), tokenizer, device="cpu")
    made = StopRules(
        pipe, {stop: toys.tokens("▁ <unk>") if stop == "?" else tokenizer.encode(stop)}, {}, torch.ones(1, 1)
    )
    assert made(cache_batch_size(*rows), None).tolist() == stopped


def test_the_vocabulary_has_each_ids_bytes_and_is_built_once():
    vocabulary = Vocabulary.of(TOKENIZER)
    assert vocabulary is Vocabulary.of(TOKENIZER)
    assert [vocabulary.bytes_of(index) for index in (0, 6, len(TOKENIZER) - 2)] == [b"<pad>", b" sky", b"\xfe"]
    assert len(vocabulary.lengths) == len(TOKENIZER) + 1


@pytest.mark.parametrize("stop", ["<pad>", "<", ">a", "a maybe", "a m", "aaaa", "b", ">>"])
def test_the_matcher_at_the_start_of_a_row_beside_unknown_ids_and_in_the_longest_token(stop):
    names = {0: "<pad>", toys.token("a"): "a", toys.token("maybe"): " maybe", -1: "?", -2: "?", len(TOKENIZER): "?"}
    matcher = StopMatcher(TOKENIZER, (stop,), torch.device(DEVICE))
    for length in (1, 2, 3, 4):
        rows = torch.cartesian_prod(*[torch.tensor(list(names))] * length).view(-1, length)
        texts = [("".join(map(names.get, row[:-1])), names[row[-1]]) for row in rows.tolist()]
        assert matcher(rows, None).tolist() == [
            stop in (old + new)[max(len(old) - len(stop) + 1, 0) :] for old, new in texts
        ]


@where_needed
def test_a_stop_counts_in_the_constructor_and_in_each_call():
    pipes = []
    assert hits_of(PATCH, lambda: pipes.append(make_pipeline(stop_sequence="sky is"))) == 1
    assert hits_of(PATCH, lambda: pipes[0]("yes", max_new_tokens=1)) == 1


@where_needed
@pytest.mark.parametrize(
    ("constructor", "call", "right"),
    [
        ({"stop_sequence": "ee", "eos_token_id": 25}, {"stop_sequence": "", "eos_token_id": 24}, "yes: green sky,"),
        ({"stop_sequence": "ee", "eos_token_id": 24}, {"stop_sequence": "!"}, "yes: green sky,"),
        ({"stop_sequence": "ee"}, {"stop_sequence": []}, "yes: green sky, seaé!"),
    ],
)
@mends(PATCH)
def test_the_calls_stop_and_eos_each_replace_the_constructors(constructor, call, right):
    assert texts(make_pipeline(**constructor)(["yes"], **call, **OPTIONS)) == [right]


@where_needed
def test_a_stop_ends_when_someone_replaces_it_and_its_ids_pickle_as_a_list():
    genfix.apply(PATCH)
    pipe = make_pipeline(stop_sequence="ee")
    pipe._forward_params["eos_token_id"] = toys.tokens(",")
    assert texts(pipe(["yes"], **OPTIONS)) == ["yes: green sky,"]
    pipe._forward_params |= pipe._sanitize_parameters(stop_sequence="sky, sea")[1]
    assert texts(pipe(["yes"], **OPTIONS)) == ["yes: green sky, sea"]
    assert pickle.loads(pickle.dumps(pipe._forward_params["eos_token_id"])) == TOKENIZER.encode("sky, sea")


def test_a_fast_tokenizers_vocabulary_is_not_copied_at_each_call():
    tokenizer = as_subclass(toys.tokenizer(), __len__=lambda _: pytest.fail("len() copies the vocabulary"))
    assert Vocabulary.of(tokenizer) is Vocabulary.of(tokenizer)


@pytest.mark.skipif(not within("4.49.0", "5.20.0"), reason="the stop is not passed as a list of EOS tokens")
def test_an_eos_that_a_subclass_adds_to_the_stop_holds():
    def forward(self, inputs, **params):
        params["eos_token_id"].append(toys.token("blue"))
        return type(self).__base__._forward(self, inputs, **params)

    def run():
        pipe = as_subclass(toys.pipeline(toys.scripted_model("sky is blue and STOP")), _forward=forward)
        return pipe("sky", stop_sequence="STOP", do_sample=False, max_new_tokens=6)

    assert_same_as_stock(run, "pipeline-stop-sequence")


@where_needed
def test_it_misses_only_a_text_pipeline_with_an_eos_that_was_made_before_it():
    earlier = [make_pipeline(stop_sequence="sky"), make_pipeline(), voice(forward_params={"eos_token_id": 5})]
    genfix.apply(PATCH)
    later = [make_pipeline(stop_sequence="sky"), make_pipeline(eos_token_id=5)]
    assert list(map(misses, earlier + later)) == [True, False, False, False, False]


@where_needed
def test_near_miss_a_pipeline_on_tensorflow():
    pipe = on_tensorflow(make_pipeline())
    assert_stands_aside(lambda: pipe._sanitize_parameters(stop_sequence="sky is")[1], PATCH)


def test_a_stop_is_never_spelled_with_an_unknown_token_that_the_tokenizer_does_not_declare():
    made = StopRules(plain_pipeline(), {"?": toys.tokens("▁ <unk>")}, {}, torch.ones(1, 1))
    assert made(cache_batch_size("no ▁ <unk>", "no no <0x3F>"), None).tolist() == [False, True]


def test_the_vocabulary_of_a_slow_tokenizer_is_built_again_for_an_added_token():
    tokenizer = transformers.ByT5Tokenizer(extra_ids=0)
    assert Vocabulary.of(tokenizer) is Vocabulary.of(tokenizer)
    tokenizer.add_tokens(["<end>"])
    assert Vocabulary.of(tokenizer).bytes_of(len(tokenizer) - 1) == b"<end>"


def test_under_the_old_beam_scorer_a_stop_with_no_token_to_end_on_is_a_criterion():
    bare = toys.tokenizer(pad_token=None, eos_token=None, bos_token=None)
    pipe = transformers.TextGenerationPipeline(toys.random_model(), bare, device="cpu")
    made = rules(pipe=pipe, num_beams=2, num_beam_groups=2, eos_token_id=None, pad_token_id=None)
    assert made.added_to({}) == {"stopping_criteria": [made]}
