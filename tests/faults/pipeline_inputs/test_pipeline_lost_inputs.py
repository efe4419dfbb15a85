from itertools import islice

import pytest
import torch
import transformers
from torch.utils.data import DataLoader
from transformers.pipelines.pt_utils import PipelineIterator

import genfix
from genfix import toys
from tests.faults.pipelines import result_or_error, results_in_a_list
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, close, hits_of, mends

PATCH = "pipeline-lost-inputs"
WORDS = ["one", "two", "three", "four", "five"]
DATASET = torch.utils.data.Subset(WORDS, range(5))
SHORT = {"max_new_tokens": 2, "do_sample": False}


def classifier(task):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    labels = {"id2label": {0: "contradiction", 1: "entailment"}, "label2id": {"contradiction": 0, "entailment": 1}}
    config = transformers.BertConfig(vocab_size=len(toys.VOCABULARY), initializer_range=1.0, **sizes, **labels)
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config).eval()
    return transformers.pipeline(task, model, tokenizer=toys.tokenizer(padding_side="right"), device="cpu")


# For each kind of pipeline: its maker, its options, and a number that tells one input's result from another's.
KINDS = {
    "generation": (lambda: toys.pipeline(toys.random_model()), SHORT, lambda r: WORDS.index(first_word(r))),
    "classification": (lambda: classifier("text-classification"), {}, lambda r: r["score"]),
    "chunked": (
        lambda: classifier("zero-shot-classification"),
        {"candidate_labels": ["sky", "sea", "blue"]},
        lambda r: r["scores"][0],
    ),
}


def first_word(records):
    return next(word for word in WORDS if records[0]["generated_text"].startswith(word))


@pytest.mark.parametrize("kind", KINDS)
def test_near_miss_a_single_pass_is_as_stock(kind):
    make, options, _ = KINDS[kind]
    pipe = make()
    assert_same_as_stock(lambda: pipe(WORDS, batch_size=2, **options), [PATCH, "pipeline-unbatch", "pipeline-metadata"])


@pytest.mark.parametrize("kind", KINDS)
@mends(PATCH)
def test_every_pass_gives_every_result_in_order(kind):
    make, options, mark = KINDS[kind]
    pipe = make()
    alone = [mark(pipe([word], **options)[0]) for word in WORDS]
    results = pipe(DATASET, batch_size=4, **options)
    next(iter(results))
    for _ in range(2):
        close([mark(result) for result in results], alone)


@pytest.mark.parametrize("kind", KINDS)
def test_near_miss_a_generator_goes_on_where_it_was(kind):
    genfix.apply(PATCH)
    make, options, mark = KINDS[kind]
    pipe = make()
    results = iter(pipe((word for word in WORDS), batch_size=4, **options))  # a list, from 5.0 to 5.17
    taken = [*islice(results, 1), *islice(results, 2), *results]
    close([mark(result) for result in taken], [mark(pipe([word], **options)[0]) for word in WORDS])


@mends(PATCH)
def test_a_short_batch_does_not_shrink_the_later_ones():
    batches = [{"id": ids} for ids in ([0, 1, 2], [3], [4, 5, 6])]
    assert [item["id"] for item in PipelineIterator(batches, dict, {}, loader_batch_size=3)] == list(range(7))


@pytest.mark.parametrize("prompts", [["", "", "one", "two"], ["", "the one", "two", "", ""]])
@mends(PATCH)
def test_an_empty_prompt_gets_the_result_that_it_gets_alone(prompts):
    pipe = toys.pipeline(toys.scripted_model("<s> yes !", "one two three four"))
    assert pipe(prompts, batch_size=2, **SHORT) == [pipe(prompt, **SHORT) for prompt in prompts]


def test_an_empty_prompt_is_named_if_the_model_cannot_start_from_nothing():
    genfix.apply(PATCH)
    model = toys.scripted_model()
    model.config.bos_token_id = model.generation_config.bos_token_id = None
    with pytest.raises(ValueError, match="prompt '', number 2 in its batch, is empty"):
        toys.pipeline(model)(["one", ""], batch_size=2, **SHORT)


@pytest.mark.parametrize("way", ["constructor", "call"])
@mends(PATCH)
def test_an_empty_prompt_starts_from_the_bos_token_that_was_given(way):
    model, given = toys.scripted_model("<s> no", "</s> two three </s>"), {"bos_token_id": toys.EOS}
    parts = {"tokenizer": toys.tokenizer(), "device": "cpu"}
    pipe = transformers.pipeline("text-generation", model, **parts, **given if way == "constructor" else {})
    options = SHORT | (given if way == "call" else {})
    (record,) = pipe(["", "two"], batch_size=2, **options)[0]
    assert record["generated_text"].endswith("two three")
    assert [record] == pipe("", **options)


@mends(PATCH)
def test_a_worker_starts_a_generator_afresh_so_nothing_of_the_last_pass_stays():
    inputs = PipelineIterator(iter(range(4)), lambda number: {"id": number}, {})
    results = PipelineIterator(DataLoader(inputs, batch_size=2, num_workers=1), dict, {}, loader_batch_size=2)
    next(iter(results))
    assert [int(item["id"]) for item in results] == [0, 1, 2, 3]


def ids_in_threes(*batches):
    return PipelineIterator([{"id": ids} for ids in batches], dict, {}, loader_batch_size=3)


@pytest.mark.parametrize(
    ("batches", "taken", "hits"),
    [
        ([[0, 1, 2]], [3, 3], 0),
        ([[0, 1, 2], [3]], [9], 0),
        ([[0, 1, 2]], [2, 3], 1),
        ([[0, 1, 2], [3]], [4, 0], 1),
        ([[0], [1, 2, 3], [4, 5, 6]], [9], 2),
    ],
)
def test_a_hit_is_a_pass_or_a_batch_that_stock_would_get_wrong(batches, taken, hits):
    def passes():
        results = ids_in_threes(*batches)
        for count in taken:
            assert [item["id"] for item in islice(results, count)] == list(range(min(count, batches[-1][-1] + 1)))

    assert hits_of(PATCH, passes) == hits


@mends(PATCH)
def test_the_chunks_of_a_generators_input_go_on_where_they_were():
    chunks = transformers.pipelines.pt_utils.PipelineChunkIterator(iter(["ab", "cd"]), iter, {})
    assert [*islice(chunks, 1), *chunks] == list("abcd")


@mends(PATCH)
def test_an_empty_prompt_becomes_the_start_token_with_its_mask_and_a_token_type():
    names, seen = ["input_ids", "token_type_ids", "attention_mask"], []

    def preprocess(self, text):
        return {**self.tokenizer(text, return_tensors="pt"), "prompt_text": text}

    def forward(_, inputs):
        seen.append([inputs[name].tolist() for name in names])
        return {"id": inputs["prompt_text"]}

    pipe = toys.pipeline(toys.random_model(), model_input_names=names)
    as_subclass(pipe, preprocess=preprocess, _forward=forward, postprocess=lambda _, outputs: outputs)
    pipe._preprocess_params, pipe._sanitize_parameters = {}, lambda **_: ({}, {}, {})
    pipe._forward_params = {}
    pipe(["", "the sky"], batch_size=2)
    assert seen == [[[[0, toys.BOS], [5, 6]], [[0, 0], [0, 0]], [[0, 1], [1, 1]]]]


@pytest.mark.parametrize(("prompts", "size"), [(["one", "two", ""], 2), (["", "one"], 1)])
def test_near_miss_an_empty_prompt_with_no_batch_mate(prompts, size):
    pipe = toys.pipeline(toys.scripted_model("<s> yes !", "one two three four"))
    assert_stands_aside(lambda: pipe(prompts, batch_size=size, **SHORT), PATCH)


def test_near_miss_other_pipelines_and_lone_inputs_keep_stocks_collation():
    genfix.apply(PATCH)
    for pipe, size in ((classifier("text-classification"), 2), (toys.pipeline(toys.random_model()), 1)):
        loader = pipe.get_iterator(DATASET, 0, size, {}, {}, {}).loader.loader
        assert getattr(loader.collate_fn, "__module__", "").startswith("transformers.")


@pytest.mark.parametrize(
    "item", [{"input_ids": torch.ones(1, 0).long()}, {"input_ids": [], "prompt_text": ""}, ["prompt_text"]]
)
def test_near_miss_a_subclasses_items_that_hold_no_encoded_prompt(item):
    def collated():
        return pipe.get_iterator(DATASET, 0, 2, {}, {}, {}).loader.loader.collate_fn([item, item])

    pipe = toys.pipeline(toys.random_model())
    assert_stands_aside(result_or_error(collated), PATCH)


def test_near_miss_results_that_a_tracer_has_put_in_a_list():
    pipe = toys.pipeline(toys.random_model())
    with results_in_a_list(transformers.Pipeline):
        assert_stands_aside(lambda: pipe(WORDS[:2], batch_size=2, **SHORT), PATCH)
