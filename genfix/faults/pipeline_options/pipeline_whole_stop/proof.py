from typing import Any

from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import QUESTIONS, texts
from genfix.toys.vision import chat


def _summary(**stop: str) -> Any:
    return texts(pipeline_toys.text_to_text()(QUESTIONS[0], max_new_tokens=5, num_beams=1, **stop))[0]


def _caption(**stop: str) -> Any:
    pipeline_toys.require("4.50")
    return texts(vision_toys.image_text()(text=chat(0), max_new_tokens=5, **stop))[0]


@demonstrates("a text-to-text answer, with a stop that begins with its first word and never comes", _summary)
def text_to_text() -> Any:
    return _summary(stop_sequence=f"{_summary().split()[0]} xyz")


@demonstrates("the same for an image-text answer", _caption, needs=("PIL",))
def image_text() -> Any:
    return _caption(stop_sequence=f"{_caption().split()[0]} xyz")
