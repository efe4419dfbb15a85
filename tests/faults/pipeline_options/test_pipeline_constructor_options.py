import pickle

import pytest
import transformers

import genfix
from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys.pipelines import texts
from genfix.toys.vision import chat
from tests.faults import voices
from tests.faults.pipelines import ANY_TO_ANY, GREEDY, MULTIMODAL_CHATS, each
from tests.support import as_subclass, assert_same_as_stock, close, mends, since, within

PATCH = "pipeline-constructor-options"
SECOND = {"forward_params": {"speaker_id": 1}}


def spoken(speaker):
    pipe = pipeline_toys.voice()
    return pipe.model(**pipe.tokenizer(["yes"], return_tensors="pt"), speaker_id=speaker).waveform.flatten()


@pytest.mark.parametrize("constructor", [{}, {"forward_params": {"speaker_id": 0}}])
@voices.stock_speaks
def test_near_miss_the_call_gives_the_option(constructor):
    assert_same_as_stock(lambda: pipeline_toys.voice(**constructor)("yes", **SECOND)["audio"].tolist(), PATCH)


@mends(PATCH, helped_by=voices.SPEAKING)
def test_the_constructors_speaker():
    close(pipeline_toys.voice(**SECOND)("yes")["audio"].flatten(), spoken(1))


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_a_call_replaces_only_the_options_that_it_gives(task):
    unsaid = {"suppress_tokens": list(range(12))}
    pipe = task.build(generate_kwargs={**unsaid, "max_new_tokens": 9})
    right = task.right({**unsaid, **GREEDY}, 2)
    assert texts(pipe(text=task.items(2), max_new_tokens=4)) == right != task.right(GREEDY, 2)


@each(ANY_TO_ANY)
@mends(PATCH)
def test_the_constructors_return_full_text(task):
    (record,) = task.build(return_full_text=False)(text=chat(0), max_new_tokens=4)
    assert [[record["generated_text"].strip()]] == task.right(GREEDY, 1)


@each(*MULTIMODAL_CHATS)
@pytest.mark.parametrize(
    ("init_params", "call"),
    [
        ({"num_beams": 2, "num_return_sequences": 2}, {"streamer": transformers.TextStreamer(toys.tokenizer())}),
        ({"num_return_sequences": 2}, {"do_sample": False}),
        ({"temperature": 0.0}, {"do_sample": True}),
        ({"prompt_lookup_num_tokens": 2}, {"do_sample": True, "num_return_sequences": 2}),
        ({"prompt_lookup_num_tokens": 2}, {"num_beams": 2}),
        ({"no_such_option": 1}, {}),
        ({"suppress_tokens": list(range(20))}, {"generation_config": transformers.GenerationConfig(pad_token_id=0)}),
    ],
)
def test_an_option_that_does_not_go_with_the_call_is_left_out(task, init_params, call):
    def run():
        return task.build(generate_kwargs=dict(init_params))(
            text=chat(0), generate_kwargs={"max_new_tokens": 2, **call}
        )

    assert_same_as_stock(lambda: texts(run()), PATCH)


@pytest.mark.skipif(not within("4.47.0", "4.48.0"), reason="only there does LLaVA's pipeline raise on later drafts")
@each(*MULTIMODAL_CHATS)
def test_drafts_are_left_out_for_a_model_that_raises_on_them(task):
    def run():
        pipe = task.build(generate_kwargs={"prompt_lookup_num_tokens": 2})
        return texts(pipe(text=chat(0), generate_kwargs={"max_new_tokens": 10, "do_sample": False}))

    assert_same_as_stock(run, PATCH)


@since("4.54.0")
@each(*MULTIMODAL_CHATS)
@mends(PATCH, helped_by=["pipeline-max-length"])
def test_the_constructors_max_length_stays_beside_a_minimum_beyond_the_default_limit(task):
    pipe = task.build(generate_kwargs={"max_length": 280})
    pipe.model.config.get_text_config().max_position_embeddings = 512
    (record,) = pipe(text=chat(0), generate_kwargs={"min_length": 280}, return_tensors=True)
    assert len(record["generated_token_ids"]) == 280


@each(*MULTIMODAL_CHATS)
@pytest.mark.parametrize(
    ("init_params", "call"),
    [
        ({"max_new_tokens": 1}, {"max_length": 12}),
        ({"max_new_tokens": 1}, {"min_new_tokens": 3}),
        ({"max_length": 12}, {"min_new_tokens": 5}),
    ],
)
def test_the_constructors_limit_does_not_beat_the_calls_length(task, init_params, call):
    def run():
        pipe = task.build(checkpoint_options={"max_new_tokens": 5}, generate_kwargs=dict(init_params))
        return texts(pipe(text=chat(0), generate_kwargs=dict(call)))

    assert_same_as_stock(run, PATCH)


@pytest.mark.parametrize(
    "init_params", [{"generate_kwargs": {"max_new_tokens": 3}}, {"forward_params": {"do_sample": True}}]
)
@voices.stock_speaks
def test_a_model_that_does_not_generate_gets_only_what_it_takes(init_params):
    assert_same_as_stock(lambda: pipeline_toys.voice(**init_params)("yes")["audio"].tolist(), PATCH)


@each(ANY_TO_ANY)
@mends(PATCH)
def test_the_constructors_generation_mode(task):
    pipe = task.build(generation_mode="text")
    assert pipe._sanitize_parameters()[2]["generation_mode"] == "text"


@each(ANY_TO_ANY)
@mends(PATCH)
def test_a_call_replaces_only_the_processors_options_that_it_gives(task):
    pipe = task.build(processor_kwargs={"do_rescale": False})
    merged = pipe._sanitize_parameters(processor_kwargs={"do_normalize": False})[0]
    assert merged["processor_kwargs"] == {"do_rescale": False, "do_normalize": False}


@each(*MULTIMODAL_CHATS)
def test_near_miss_the_constructors_length_leaves_a_long_prompt_no_room(task):
    with genfix.patched(only=[PATCH]):
        assert len(task.call(task.build(generate_kwargs={"max_length": 4}), task.items(2), {"max_time": 0.01})) == 2


@each(*MULTIMODAL_CHATS)
@pytest.mark.parametrize("minimum", ["min_new_tokens", "min_length"])
@pytest.mark.parametrize("excess", [0, 1])
def test_the_constructors_max_length_yields_only_to_a_minimum_that_passes_it(task, minimum, excess):
    def length(**options):
        pipe = task.build(generate_kwargs={"max_length": width + 3})
        (record,) = pipe(text=chat(0), generate_kwargs=options, return_tensors=True)
        return len(record["generated_token_ids"])

    genfix.apply()
    width = task.encode(task.build(), 0)["input_ids"].shape[1]
    least = width + 3 + excess
    found = length(**{minimum: least - width * (minimum == "min_new_tokens")})
    assert found >= least if excess else found == least


@each(ANY_TO_ANY)
def test_near_miss_the_calls_own_generation_mode(task):
    genfix.apply(PATCH)
    pipe = task.build(generation_mode="text")
    pipe.model.output_modalities = ("text", "image")
    assert pipe._sanitize_parameters(generation_mode="image")[2]["generation_mode"] == "image"


@mends(PATCH)
def test_merged_options_pickle_as_a_plain_dict():
    stored = pickle.dumps(pipeline_toys.voice(**SECOND)._sanitize_parameters()[1]["forward_params"])
    assert b"genfix" not in stored
    assert pickle.loads(stored) == {"speaker_id": 1}


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_a_models_own_generate_gets_an_option_that_the_library_does_not_know(task):
    def generate(self, **options):
        seen.append(options.pop("tone", None))
        return super(type(self), self).generate(**options)

    seen, pipe = [], task.build(generate_kwargs={"tone": "calm"})
    as_subclass(pipe.model, generate=generate)
    pipe(text=chat(0), generate_kwargs={"max_new_tokens": 1})
    assert seen == ["calm"]


@mends(PATCH, helped_by=voices.SPEAKING)
def test_musicgen_gets_an_option_that_it_reads_among_its_keywords():
    pipe = voices.music(generate_kwargs={"decoder_use_cache": True})
    merged = pipe._sanitize_parameters(generate_kwargs={"max_length": 5})[1]
    assert merged["generate_kwargs"] == {"decoder_use_cache": True, "max_length": 5}
