"""The laws, for each pipeline that generates. The oracle is `model.generate()` on each input alone."""

import copy

import pytest
import torch

import genfix
from genfix.engine.report import broken
from genfix.toys import pipelines as pipeline_toys
from tests.faults import voices
from tests.faults.pipelines import ALL, DOCUMENTS, GREEDY, TWO_BEST, each
from tests.support import SCORED, close, forced, within

every_task = each(*ALL)
CONTAINERS = [list, lambda items: (item for item in items), lambda items: torch.utils.data.Subset(items, range(3))]


@pytest.fixture(autouse=True)
def _patched():
    genfix.apply()


@every_task
@pytest.mark.parametrize("options", [GREEDY, TWO_BEST])
def test_a_batch_equals_its_inputs_alone_from_a_list_a_generator_and_a_dataset(task, options):
    right, (pipe, options) = task.right(options), task.with_options(options)
    for container in CONTAINERS:
        results = task.call(pipe, container(task.items()), options, batch_size=2)
        assert [task.texts(records, index) for index, records in enumerate(results)] == right


@every_task
def test_an_option_holds_from_the_call_the_constructor_and_the_checkpoint_in_that_order(task):
    def answer(call=None, **sources):
        (records,) = task.call(task.build(**sources), task.items(1), call)
        return [task.texts(records, 0)]

    short, long = ({"max_new_tokens": count, "do_sample": False, "num_beams": 2} for count in (2, 5))
    right = task.right(short, 1)
    assert right != task.right(long, 1)
    if task.name != "visual-question-answering" or within("4.45.0"):  # Until then, BLIP's decoder alone was asked.
        assert answer(checkpoint_options=short) == right
    if task.passing:
        assert answer(checkpoint_options=long, **task.passing(dict(short))) == right
        assert answer(short, checkpoint_options=long, **task.passing(dict(long))) == right


@every_task
def test_a_second_call_gives_the_same_and_nothing_of_the_callers_changes(task):
    pipe, options = task.with_options(TWO_BEST)
    items, more = task.items(), task.passing(dict(options)) if options else {}

    def state():
        configs = [config.to_dict() for config in (pipe.model.config, pipe.model.generation_config)]
        return copy.deepcopy((configs, items, more, pipe.tokenizer.padding_side, pipe.tokenizer.special_tokens_map))

    before = state()
    assert task.call(pipe, items, batch_size=2, **more) == task.call(pipe, items, batch_size=2, **more)
    assert state() == before


@every_task
def test_each_candidates_fields_reach_its_record(task):
    options = {**TWO_BEST, **SCORED}
    for index, records in enumerate(task.records(options, batch_size=2, step_scores="tensor")):
        output, _ = task.generated(options, index)
        assert len(records) == (1 if task is DOCUMENTS else 2)
        for record, score, path in zip(records, output.sequences_scores, output.beam_indices, strict=False):
            close(record["sequences_scores"], score)
            close(record["scores"], torch.stack([step[row] for step, row in zip(output.scores, path, strict=False)]))


@every_task
def test_patches_change_nothing_where_upstream_has_the_fix(task):
    with forced() as report:
        assert not broken(report)
        assert task.answers(TWO_BEST, batch_size=2) == task.right(TWO_BEST)


@pytest.mark.parametrize("container", CONTAINERS)
def test_audio_equals_each_sentence_alone(container):
    sentences, voice = [*pipeline_toys.QUESTIONS, "yes"], pipeline_toys.voice()
    for sentence, result in zip(sentences, voice(container(sentences), batch_size=2), strict=True):
        close(result["audio"].flatten(), voice.model(**voice.tokenizer(sentence, return_tensors="pt")).waveform[0])
    for sentence, result in zip(sentences, voices.music()(container(sentences), batch_size=2), strict=True):
        close(result["audio"].flatten(), voices.music_alone(sentence))
