import copy

import pytest
import transformers

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_caller_arguments.fix import misses
from genfix.toys import pipelines as pipeline_toys
from genfix.toys.pipelines import texts
from genfix.toys.vision import chat, picture
from tests.faults import voices
from tests.faults.pipelines import GREEDY, IMAGE_TEXT, MULTIMODAL_CHATS, each, result_or_error
from tests.support import (
    assert_same_as_stock,
    assert_stands_aside,
    close,
    hits_of,
    mends,
    only_where_needed,
    within,
)

PATCH = "pipeline-caller-arguments"


@voices.stock_speaks
def test_near_miss_the_audio_itself():
    assert_same_as_stock(
        lambda: pipeline_toys.voice()("yes", forward_params={"speaker_id": 1})["audio"].tolist(), PATCH
    )


@each(IMAGE_TEXT)
def test_near_miss_the_answer_itself(task):
    assert_same_as_stock(lambda: task.answers(GREEDY, 1), PATCH)


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_one_dict_serves_two_calls(task):
    pipe, options = task.build(), {"do_sample": False}
    for _ in range(2):
        assert [texts(pipe(text=chat(0), generate_kwargs=options, max_new_tokens=4))] == task.right(GREEDY, 1)
    assert options == {"do_sample": False}


@pytest.mark.skipif(not within("4.47.0", "5.0.0"), reason="only 4.x takes pictures beside a chat")
@mends(PATCH, faulty=within("4.52.0"))
def test_one_chat_serves_two_pictures():
    pipe, messages = IMAGE_TEXT.build(), chat(0)
    del messages[0]["content"][0]["image"]
    before = copy.deepcopy(messages)
    pipe(images=[picture(1)], text=messages, max_new_tokens=1)
    assert [texts(pipe(images=[picture(0)], text=messages, max_new_tokens=4))] == IMAGE_TEXT.right(GREEDY, 1)
    assert messages == before


@mends(PATCH, faulty=not within("5.20.0"))
def test_a_music_model_is_as_it_was_after_a_pipeline_is_made():
    model = voices.music_model()
    before = model.config.to_dict()
    voices.music(model)
    assert model.config.to_dict() == before
    close(voices.music_alone("yes", model), voices.music_alone("yes"))


@only_where_needed(PATCH)
@voices.stock_speaks
def test_only_a_dict_with_options_counts():
    pipe = pipeline_toys.voice(forward_params={})
    assert hits_of(PATCH, lambda: pipe("yes")) == 0
    assert hits_of(PATCH, lambda: pipe("yes", forward_params={"speaker_id": 1})) > 0


@only_where_needed(PATCH)
@voices.stock_speaks
@pytest.mark.skipif(not within("4.45.0", "5.20.0"), reason="elsewhere the pipeline passes no config on")
def test_a_music_model_gets_a_copy_of_the_config_and_of_the_constructors_dict():
    genfix.apply(PATCH)
    model, seen = voices.music_model(), []
    config, generate = copy.deepcopy(model.generation_config), model.generate
    model.generate = lambda **call: seen.append(call["generation_config"]) or generate(**call)
    pipe = voices.music(model, forward_params={"generation_config": config})
    before = copy.deepcopy(pipe._forward_params)
    pipe("yes", generate_kwargs={"max_length": 5})
    assert seen[0] is not config
    assert pipe._forward_params == before


@pytest.mark.skipif(not within("4.52.0", "5.0.0"), reason="only these fill a chat in")
@pytest.mark.parametrize(
    "content", ["yes", [{"type": "text", "text": "yes"}], [{"type": "image", "url": "sky.png"}]], ids=str
)
def test_near_miss_a_chat_with_nothing_to_fill_in(content):
    from transformers.pipelines.image_text_to_text import Chat

    assert_stands_aside(lambda: Chat([{"role": "user", "content": content}]).messages, PATCH)


@mends(PATCH, faulty=not within("5.20.0"))
def test_a_music_model_that_is_passed_by_position_is_as_it_was():
    model = voices.music_model()
    before = model.config.to_dict()
    transformers.TextToAudioPipeline(model, toys.tokenizer(), device="cpu")
    assert model.config.to_dict() == before


@only_where_needed(PATCH)
@voices.stock_speaks
def test_what_a_music_model_writes_into_the_calls_config_does_not_reach_the_caller():
    def generate(**call):
        call["generation_config"].max_length = 5
        return stocks(**call)

    genfix.apply(PATCH)
    model = voices.music_model()
    config, stocks, model.generate = copy.deepcopy(model.generation_config), model.generate, generate
    voices.music(model)("yes", generate_kwargs={"generation_config": config})
    assert config.max_length == 9


@only_where_needed(PATCH)
def test_it_misses_only_an_audio_pipeline_that_was_made_before_it():
    earlier = [pipeline_toys.voice(), toys.pipeline(toys.random_model())]
    genfix.apply(PATCH)
    assert list(map(misses, [*earlier, pipeline_toys.voice()])) == [True, False, False]


@pytest.mark.skipif(not within("4.52.0", "5.0.0"), reason="only these fill a chat in")
@pytest.mark.parametrize("messages", [None, ["yes"], [{"role": "user", "content": ["yes"]}]], ids=str)
def test_near_miss_messages_and_parts_that_are_no_dicts(messages):
    from transformers.pipelines.image_text_to_text import Chat

    assert_stands_aside(result_or_error(lambda: Chat(messages).messages), PATCH)


@pytest.mark.skipif(not within("4.52.0", "5.0.0"), reason="only these fill a chat in")
@mends(PATCH)
def test_a_picture_is_filled_into_a_copy_beside_a_plain_message():
    from transformers.pipelines.image_text_to_text import Chat

    messages = [{"role": "system", "content": "yes"}, {"role": "user", "content": [{"type": "image"}]}]
    system, user = Chat(messages, ["sky.png"]).messages
    assert system is messages[0]
    assert (user["content"], messages[1]["content"]) == ([{"type": "image", "image": "sky.png"}], [{"type": "image"}])
