import pytest
import torch
import transformers

import genfix
from genfix.toys.pipelines import texts
from tests.faults import voices
from tests.faults.pipelines import (
    CAPTIONS,
    DOCUMENTS,
    GREEDY,
    IMAGE_TEXT,
    MULTIMODAL_CHATS,
    TEXT_TO_TEXT,
    TWO_BEST,
    VISUAL_QUESTIONS,
    assert_fields_follow_reordered_candidates,
    each,
    layout_reader,
    on_tensorflow,
    result_or_error,
)
from tests.support import SCORED, as_subclass, assert_same_as_stock, assert_stands_aside, close, hits_of, mends, within

PATCH = "pipeline-dict-output"


@each(TEXT_TO_TEXT, IMAGE_TEXT, DOCUMENTS)
def test_near_miss_no_fields(task):
    assert_stands_aside(lambda: task.answers(GREEDY, 1), PATCH)


@each(TEXT_TO_TEXT, *MULTIMODAL_CHATS, CAPTIONS, VISUAL_QUESTIONS, DOCUMENTS)
@mends(PATCH)
def test_a_record_has_its_text_and_its_beam_score(task):
    options = {**GREEDY, **SCORED, "num_beams": 2}
    (((record,),), (output, right)) = task.records(options, 1), task.generated(options, 0)
    assert [texts(record)] == right
    close([record["sequences_scores"]], output.sequences_scores)


@each(TEXT_TO_TEXT, IMAGE_TEXT, CAPTIONS)
@mends(PATCH)
def test_step_scores(task):
    ((record,),), (output, _) = (
        task.records(GREEDY | SCORED, 1, step_scores="chosen"),
        task.generated(GREEDY | SCORED, 0),
    )
    close(record["scores"], [step.max() for step in output.scores])


@mends(PATCH, faulty=not within("5.0.0"), helped_by=["pipeline-caller-arguments", *voices.SPEAKING])
def test_music_comes_back_as_audio():
    audio = voices.music()("yes", generate_kwargs={"return_dict_in_generate": True})["audio"]
    close(audio.flatten(), voices.music_alone("yes"))


@each(IMAGE_TEXT._replace(exists=within("4.47.0", "5.13.0")), CAPTIONS)
def test_a_subclass_that_reads_the_output_itself_still_can(task):
    def postprocess(_, outputs, **__):
        return outputs.get("generated_sequence", outputs)["sequences_scores"].tolist()

    def scores():
        return task.call(as_subclass(task.build(), postprocess=postprocess), task.items(1), TWO_BEST | SCORED)

    assert_same_as_stock(scores)


@each(IMAGE_TEXT, CAPTIONS)
@mends(PATCH)
def test_every_batch_has_its_fields(task):
    assert [len(record["scores"]) for (record,) in task.records(GREEDY | SCORED, batch_size=2)] == [4] * 3


@each(TEXT_TO_TEXT, IMAGE_TEXT, CAPTIONS, DOCUMENTS)
@mends(
    PATCH,
    helped_by=["cross-attention-mask", "pipeline-candidate-rows", "pipeline-donut-batch", "pipeline-image-padding"],
)
def test_each_candidate_of_a_batch_has_its_own_path(task):
    options = TWO_BEST | SCORED
    for index, records in enumerate(task.records(options, 2, batch_size=2, step_scores="chosen")):
        output, _ = task.generated(options, index)
        assert len(records) == (1 if task is DOCUMENTS else 2)
        for record, row, path in zip(records, output.sequences[:, -4:], output.beam_indices, strict=False):
            close(record["scores"], [step[path[n], row[n]] for n, step in enumerate(output.scores)])


@each(TEXT_TO_TEXT, IMAGE_TEXT)
def test_step_scores_count_in_the_constructor(task):
    assert hits_of(PATCH, lambda: task.build(step_scores="chosen")) == 1


@voices.stock_speaks
def test_near_miss_music_without_the_option():
    assert_stands_aside(lambda: voices.music()("yes")["audio"].tolist(), PATCH)


@mends(PATCH)
def test_a_donut_with_the_option_in_its_constructor():
    ((record,),) = DOCUMENTS.call(
        DOCUMENTS.build(checkpoint_options=GREEDY | SCORED, **GREEDY, **SCORED), DOCUMENTS.items(1)
    )
    assert len(record["scores"]) == 4


@each(TEXT_TO_TEXT, IMAGE_TEXT)
def test_a_model_whose_generate_returns_a_tensor_all_the_same_gives_its_text(task):
    genfix.apply(PATCH)
    pipe = task.build()
    generate = pipe.model.generate
    pipe.model.generate = lambda *args, **call: generate(*args, **call).sequences
    assert texts(task.call(pipe, task.items(1), GREEDY | SCORED)) == task.right(GREEDY, 1)


@each(*MULTIMODAL_CHATS)
@mends(PATCH, helped_by=["pipeline-candidate-rows"])
def test_fields_follow_the_candidates_that_a_subclass_reorders(task):
    assert_fields_follow_reordered_candidates(task)


@each(IMAGE_TEXT._replace(exists=within("5.13.0", "5.23.0")))
def test_near_miss_a_batch_with_candidates_keeps_stocks_text_without_the_patch_of_its_rows(task):
    assert_same_as_stock(lambda: texts(task.records(TWO_BEST | SCORED, 2, batch_size=2)), PATCH)


def test_donut_returns_its_answer_beside_the_scores_that_were_asked_for():
    def answers(options):
        return [record["answer"] for records in DOCUMENTS.records(options, 1) for record in records]

    right = answers(GREEDY)
    with genfix.patched():
        assert answers(GREEDY | {"output_scores": True}) == right


@each(IMAGE_TEXT)
@mends(PATCH, helped_by=["pipeline-image-padding"])
def test_each_record_of_a_batch_has_its_own_beam_score(task):
    options = {**GREEDY, **SCORED, "num_beams": 2}
    for index, (record,) in enumerate(task.records(options, 2, batch_size=2)):
        close([record["sequences_scores"]], task.generated(options, index)[0].sequences_scores)


def test_near_miss_a_document_model_that_points_at_its_answer():
    pipe, question = layout_reader()
    pipe.model.generation_config = transformers.GenerationConfig(**SCORED)
    assert_same_as_stock(lambda: pipe(question), PATCH)


@each(TEXT_TO_TEXT)
def test_near_miss_a_pipeline_on_tensorflow(task):
    pipe = task.build()
    inputs = task.encode(pipe, 0)
    assert_stands_aside(result_or_error(lambda: on_tensorflow(pipe)._forward(inputs, **GREEDY, **SCORED)), PATCH)


@pytest.mark.skipif(within("5.0.0"), reason="the pipeline reads such an output itself")
def test_near_miss_an_output_with_its_audio_beside_its_tokens_stays_whole():
    genfix.apply(PATCH)
    pipe, output = voices.music(), transformers.utils.ModelOutput({"sequences": torch.ones(1), "audio": torch.ones(2)})
    pipe.model.generate = lambda **_: output
    assert pipe._forward({}, forward_params={}, generate_kwargs={"return_dict_in_generate": True}) is output
