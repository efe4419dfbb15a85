import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_max_length.fix import misses
from genfix.toys.pipelines import make
from tests.faults import voices
from tests.faults.pipelines import CAPTIONS, MULTIMODAL_CHATS, SUMMARY, each
from tests.support import assert_stands_aside, close, mends, only_where_needed, within
from tools.search.trial import Trial

PATCH = "pipeline-max-length"


def endless(**constructor):
    """Its default of 256 new tokens is scaled down to 12, as its 20 positions are."""
    pipe = make("text-generation", toys.scripted_model("yes no yes"), tokenizer=toys.tokenizer(), **constructor)
    pipe.model.config.max_position_embeddings = 20
    pipe._default_generation_config = transformers.GenerationConfig(max_new_tokens=12)
    vars(pipe.generation_config).update(max_new_tokens=12, do_sample=False)
    return pipe


def word_counts(pipe, prompts="yes", **call):
    results = pipe(prompts if isinstance(prompts, list) else [prompts], batch_size=3, **call)
    return [len(records[0]["generated_text"].replace("no", " no ").split()) for records in results]


def length(prompt="yes", checkpoint_options=(), of_task=None, call=(), **constructor):
    model = toys.scripted_model("yes no one two three four five </s>")
    model.generation_config.update(**dict(checkpoint_options))
    model.config.task_specific_params = of_task and {"text-generation": of_task}
    pipe = make("text-generation", model, tokenizer=toys.tokenizer(), **constructor)
    return len(pipe(prompt, do_sample=False, return_tensors=True, **dict(call))[0]["generated_token_ids"])


@pytest.mark.parametrize(
    "sources",
    [
        {},
        {"call": {"max_length": 3, "max_new_tokens": 5}},
        {"call": {"max_length": 3}, "max_new_tokens": 256},
        {"call": {"max_length": 3}, "max_new_tokens": 5},
        {"call": {"max_length": 3}, "of_task": {"max_new_tokens": 256}},
    ],
)
def test_near_miss_no_max_length_or_a_limit_that_somebody_gave(sources):
    assert_stands_aside(lambda: length(**sources), PATCH)


@only_where_needed(PATCH)
def test_near_miss_a_prompt_that_leaves_no_room():
    assert_stands_aside(lambda: length("the sky is yes", call={"max_length": 4}), PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    "call", [{"max_length": 5, "min_new_tokens": 5}, {"max_length": 5, "min_length": 6}, {"max_length": 21}]
)
def test_near_miss_a_minimum_above_it_or_a_length_past_the_models_positions(call):
    assert_stands_aside(lambda: word_counts(endless(), **call), PATCH)


@only_where_needed(PATCH)
def test_near_miss_the_calls_minimum_above_it_beside_a_lower_one_of_the_constructor():
    assert_stands_aside(lambda: word_counts(endless(max_length=5, min_new_tokens=2), min_length=8), PATCH)


@only_where_needed(PATCH)
def test_near_miss_the_tasks_max_length_in_text_generation():
    assert_stands_aside(lambda: length(of_task={"max_length": 4}), PATCH)


@mends(PATCH)
def test_from_the_call_which_leaves_the_next_call_alone():
    pipe = toys.pipeline(toys.scripted_model("yes no one two three </s>"))
    assert [word_counts(pipe, do_sample=False, **call) for call in ({"max_length": 3}, {})] == [[3], [5]]


@only_where_needed(PATCH)
@mends(PATCH)
def test_up_to_the_minimum_and_the_last_position():
    assert (
        word_counts(endless(), max_length=5, min_new_tokens=4)
        == word_counts(endless(), max_length=5, min_length=5)
        == [5]
    )
    assert word_counts(endless(), max_length=20) == [20]


@only_where_needed(PATCH)
@mends(PATCH)
def test_a_later_assignment_holds_unless_the_users_own_minimum_is_above_it():
    pipes = [endless(), endless(min_new_tokens=8), endless()]
    pipes[2].model.generation_config.min_new_tokens = pipes[2].generation_config.min_new_tokens = 8
    for pipe in pipes:
        pipe.generation_config.max_length = 5
    assert list(map(word_counts, pipes)) == [[5], [13], [5]]
    assert word_counts(pipes[1], max_length=4) == [4]


@only_where_needed(PATCH)
@mends(PATCH, helped_by=["explicit-config"])
def test_an_assigned_limit_is_no_default():
    pipes = endless(), endless()
    pipes[1].generation_config.max_new_tokens = 12
    assert [word_counts(pipe, max_length=5) for pipe in pipes] == [[5], [13]]


@only_where_needed(PATCH)
@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"eos_token_id": None}])
@mends(PATCH, helped_by=["beam-pad-fill"])
def test_each_prompt_of_a_batch_ends_where_it_does_alone(options):
    asked = []
    own = transformers.StoppingCriteriaList([lambda ids, *_, **__: asked.append(1) or torch.zeros(len(ids)).bool()])
    prompts = ["yes", "the sky is yes", "the sea is very deep yes"]  # The last leaves no room, and keeps the default.
    assert word_counts(endless(), prompts, max_length=6, stopping_criteria=own, **options) == [6, 6, 18]
    assert asked


@pytest.mark.parametrize("source", ["call", "constructor"])
@mends(PATCH, faulty=within("5.18.0"), helped_by=[*voices.SPEAKING, "pipeline-caller-arguments"])
def test_music_has_as_many_frames_as_from_generate(source):
    if source == "constructor" and not within("4.52.0"):
        pytest.skip("this constructor takes no such option")
    given = ({"max_length": 6}, {}) if source == "constructor" else ({}, {"generate_kwargs": {"max_length": 6}})
    audio = voices.music(**given[0])("the sky", **given[1])["audio"]
    assert audio.size == len(voices.music_alone("the sky", max_length=6))


@mends(PATCH)
def test_the_constructors_20_is_no_default():
    assert length("the " * 17 + "yes", max_length=20) == 20


def test_near_miss_a_minimum_that_is_longer_than_the_limit_though_not_than_the_limit_and_the_prefix():
    assert_stands_aside(lambda: length(" yes", call={"max_length": 3, "min_length": 4, "prefix": "the sky"}), PATCH)


@mends(PATCH)
def test_a_prefix_does_not_count():
    assert length(" yes", call={"max_length": 3, "prefix": "the sky"}) == 5


@each(SUMMARY, *MULTIMODAL_CHATS, CAPTIONS)
@mends(PATCH, faulty=within("4.54.0"))
def test_the_siblings(task):
    options = {"max_length": 14, "num_beams": 1}
    assert task.answers(options, 1) == task.right(options, 1)


@only_where_needed(PATCH)
@mends(PATCH, helped_by=["pipeline-option-order"])
def test_beside_a_checkpoints_option_that_the_call_overrides():
    model = toys.scripted_model("yes no yes")
    model.generation_config.do_sample = False
    model.generation_config.num_beams = 2
    model.config.max_position_embeddings = 400
    pipe = make("text-generation", model, tokenizer=toys.tokenizer(), num_return_sequences=2)
    records = pipe("yes", do_sample=True, top_k=1, num_beams=1, max_length=4, return_tensors=True)
    assert [len(record["generated_token_ids"]) for record in records] == [4, 4]


@pytest.mark.skipif(not within("4.54.0", "5.20.0"), reason="only these have a default limit and task parameters")
def test_near_miss_a_limit_in_the_constructors_generate_kwargs_that_equals_the_default():
    options = {"call": {"do_sample": False}, "constructor": {"max_new_tokens": 10}, "task": {"max_length": 9}}
    inputs = {"items": [0], "container": "list", "pictures": 1, "batch_size": 1, "padding_side": "left", "more": {}}
    program = {"kind": "pipeline", "model": "image-text-to-text", **inputs, "options": options, "override": None}
    assert Trial(program, [PATCH]).calls() == [{"ends": "as stock", "hits": []}]


@only_where_needed(PATCH)
def test_it_misses_only_a_pipeline_with_a_default_limit_that_was_made_before_it():
    earlier = [toys.pipeline(toys.random_model()) for _ in range(3)]
    earlier[1]._default_generation_config = transformers.GenerationConfig()
    earlier[2].generation_config = None
    genfix.apply(PATCH)
    assert list(map(misses, [*earlier, toys.pipeline(toys.random_model())])) == [True, False, False, False]


def test_near_miss_a_limit_that_was_deleted_from_a_config():
    def read():
        config = transformers.GenerationConfig(max_new_tokens=3)
        del config.max_new_tokens
        with pytest.raises(AttributeError, match="'GenerationConfig' object has no attribute 'max_new_tokens'"):
            config.max_new_tokens  # noqa: B018
        return sorted(name for name in vars(config) if name.startswith("max"))

    assert_stands_aside(read, PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("prompts", "limit", "counts"),
    [
        (["the sky is yes"], 5, [5]),
        (["yes", "the sky is yes"], 20, [17, 20]),
        (["the " * 9 + "yes"], 21, [21]),
        (["yes", "the sky is yes"], 4, [4, 16]),
    ],
    ids=["room for one token", "padding takes positions", "within the default's reach", "one prompt just fills it"],
)
@mends(PATCH)
def test_the_limit_at_the_ends_of_the_prompt_and_of_the_positions(prompts, limit, counts):
    assert word_counts(endless(), prompts, max_length=limit) == counts


@only_where_needed(PATCH)
@mends(PATCH)
def test_a_minimum_that_equals_the_limit_fits_behind_a_prefix():
    assert length(" yes", call={"max_length": 3, "min_length": 3, "prefix": "the sky"}) == 5


@only_where_needed(PATCH)
@voices.stock_speaks
def test_music_keeps_its_forward_params_beside_the_limit():
    genfix.apply([PATCH, "pipeline-caller-arguments"])
    options = {"suppress_tokens": list(range(1, 16))}
    audio = voices.music()("the sky", forward_params=dict(options), generate_kwargs={"max_length": 6})["audio"]
    close(audio.flatten(), voices.music_alone("the sky", max_length=6, **options))
