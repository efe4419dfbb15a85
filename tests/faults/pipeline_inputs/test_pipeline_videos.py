import pytest
from transformers import BatchFeature

from genfix.toys import vision
from tests.support import (
    as_subclass,
    assert_stands_aside,
    mends,
    since,
)

PATCH = "pipeline-videos"
pytestmark = since("5.0.0")


def videos_seen(*args, **kwargs):
    pipeline = vision.image_text("any-to-any")
    seen = vision.with_a_record_of_videos(pipeline)
    pipeline(*args, **kwargs, max_new_tokens=1)
    return seen


def test_near_miss_no_videos():
    assert_stands_aside(lambda: videos_seen(text="the sky"), PATCH)


def test_near_miss_a_dict_with_the_right_key():
    assert_stands_aside(lambda: videos_seen({"text": "the sky", "videos": ["clip"]}), PATCH)


@mends(PATCH)
def test_the_processor_gets_the_videos():
    assert videos_seen(text="the sky", videos=["clip"]) == [["clip"]]


def test_near_miss_a_dict_with_both_keys():
    assert_stands_aside(lambda: videos_seen({"text": "the sky", "videos": ["clip"], "video": ["other"]}), PATCH)


@pytest.mark.parametrize(
    "process",
    [
        lambda _, video=None, videos=None, **__: BatchFeature({"seen": video}),
        lambda _, **inputs: BatchFeature({"seen": sorted(inputs)}),
    ],
)
def test_near_miss_a_processor_that_takes_the_singular_or_names_no_videos(process):
    pipeline = vision.image_text("any-to-any")
    as_subclass(pipeline.processor, __call__=process)
    assert_stands_aside(lambda: pipeline.preprocess({"text": "the sky", "video": ["clip"]})["seen"], PATCH)
