import pickle

import pytest
import torch

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_whole_stop.fix import misses
from genfix.support.pipelines.params import options_in
from genfix.toys.pipelines import texts
from tests.faults.pipelines import DOCUMENTS, GREEDY, IMAGE_TEXT, TEXT, TEXT_TO_TEXT, each, on_tensorflow
from tests.support import SCORED, as_subclass, assert_stands_aside, hits_of, mends, only_where_needed, within

PATCH = "pipeline-whole-stop"
WITH_STOPS = each(TEXT_TO_TEXT, IMAGE_TEXT._replace(exists=within("4.50.0")))
WORDS = {**GREEDY, "suppress_tokens": [*range(5), *range(23, toys.WORD_COUNT)], "no_repeat_ngram_size": 1}


def test_near_miss_the_text_pipeline():
    assert_stands_aside(lambda: toys.completion("yes", "yes : green sky , sea </s>", stop_sequence="green sea"), PATCH)


@WITH_STOPS
def test_near_miss_no_stop(task):
    assert_stands_aside(lambda: task.answers(GREEDY, 1), PATCH)


@WITH_STOPS
@mends(PATCH)
def test_each_row_stops_at_the_whole_string_alone(task):
    (first,), (second,) = task.right(WORDS, 2)
    stop = " ".join(first.split()[1:3])
    right = [[text.partition(stop)[0] + stop * (stop in text)] for text in (first, second)]
    assert task.answers(WORDS, 2, stop_sequence=stop, batch_size=2) == right


@WITH_STOPS
@mends(PATCH)
def test_a_stop_in_the_constructor_and_its_pickle(task):
    ((whole,),) = task.right(WORDS, 1)
    stop = " ".join(whole.split()[:2])
    pipe = task.build(stop_sequence=stop, **task.passing(dict(WORDS)))  # Stock writes its EOS into that dict.
    assert b"genfix" not in pickle.dumps((pipe._forward_params, vars(pipe).get("_stop_sequence")))
    assert texts(task.call(pipe, task.items(1))) == [[stop]]


@only_where_needed(PATCH)
@WITH_STOPS
def test_a_stop_counts_in_the_constructor_and_in_each_call_and_stock_sees_its_first_token(task):
    pipes = []
    assert hits_of(PATCH, lambda: pipes.append(task.build(stop_sequence="sky is", **task.passing(dict(GREEDY))))) == 1
    assert hits_of(PATCH, lambda: task.call(pipes[0], task.items(1))) == 1
    assert options_in(pipes[0], pipes[0]._forward_params)["eos_token_id"] == toys.tokens("sky")


@WITH_STOPS
@only_where_needed(PATCH)
@mends(PATCH)
def test_an_empty_list_is_no_stop(task):
    assert task.answers(GREEDY, 1, stop_sequence=[]) == task.right(GREEDY, 1)


@each(TEXT_TO_TEXT)
@mends(PATCH)
def test_a_stop_inside_an_accepted_draft(task):
    ((whole,),), assistant = task.right(WORDS, 1), task.build().model
    vars(assistant.generation_config).update(num_assistant_tokens=5, assistant_confidence_threshold=0.0)
    stop = " ".join(whole.split()[:2])
    assert task.answers({**WORDS, "assistant_model": assistant}, 1, stop_sequence=stop) == [[stop]]


@only_where_needed(PATCH)
@WITH_STOPS
def test_it_misses_only_its_own_kinds_of_pipeline_with_an_eos_that_were_made_before_it(task):
    def with_an_eos():
        return task.build(**task.passing({"eos_token_id": 5}))

    earlier = [
        task.build(stop_sequence="sky", **task.passing({"top_k": 1})),
        task.build(),
        TEXT.build(stop_sequence="sky"),
    ]
    genfix.apply(PATCH)
    assert list(map(misses, [*earlier, with_an_eos()])) == [True, False, False, False]


@each(TEXT_TO_TEXT)
def test_near_miss_a_pipeline_on_tensorflow(task):
    pipe = on_tensorflow(task.build())
    assert_stands_aside(lambda: pipe._sanitize_parameters(stop_sequence="sky is")[1], PATCH)


@WITH_STOPS
@mends(PATCH, helped_by=["pipeline-dict-output"])
def test_the_scores_end_with_the_stop(task):
    ((whole,),) = task.right(WORDS, 1)
    stop = " ".join(whole.split()[:2])
    ((record,),) = task.records(WORDS | SCORED, 1, stop_sequence=stop)
    assert (texts(record), len(record["scores"])) == (stop, 2)


@pytest.mark.skipif(not within("4.50.0", "5.13.0"), reason="only these pass generate()'s whole output on")
@mends(PATCH)
def test_a_subclass_that_reads_the_whole_output_gets_it_up_to_the_stop():
    ((whole,),) = IMAGE_TEXT.right(WORDS, 1)
    pipe = as_subclass(
        IMAGE_TEXT.build(), postprocess=lambda _, outputs, **__: len(outputs["generated_sequence"].scores)
    )
    stop = " ".join(whole.split()[:2])
    assert IMAGE_TEXT.call(pipe, IMAGE_TEXT.items(1), WORDS | SCORED, stop_sequence=stop) == [[2]]


@each(IMAGE_TEXT._replace(exists=within("4.50.0")))
@mends(PATCH)
def test_a_model_that_takes_its_prompt_in_the_decoder(task):
    pipe, donut = task.build(), DOCUMENTS.build()
    pipe.model, inputs = donut.model, {**DOCUMENTS.encode(donut, 0), "decoder_input_ids": torch.tensor([[toys.BOS]])}
    words = {**WORDS, "suppress_tokens": [*range(5), *range(23, len(donut.tokenizer))], "forced_eos_token_id": None}
    right = donut.model.generate(**inputs, **words)[:, :3]
    stop = pipe.tokenizer.decode(right[0, 1:])
    _, params, _ = pipe._sanitize_parameters(stop_sequence=stop, generate_kwargs=words)
    assert pipe._forward({**inputs, "text": ""}, **params)["generated_sequence"].tolist() == right.tolist()
