from typing import Any

from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.pipeline_toys import QUESTIONS, chat, texts


def _unstopped(answer: Any) -> bool:
    whole = answer()
    return bool(answer(stop_sequence=f"{whole.split()[0]} ☃") == whole)


@demonstrates("a text-to-text answer passes the first word of a stop that never comes", True)
def text_to_text() -> bool:
    pipe = pipeline_toys.text_to_text()
    return _unstopped(lambda **stop: texts(pipe(QUESTIONS[0], max_new_tokens=5, num_beams=1, **stop))[0])


@demonstrates("an image-text answer passes the first word of a stop that never comes", True, needs=("PIL",))
def image_text() -> bool:
    pipeline_toys.require("4.50")
    pipe = pipeline_toys.image_text()
    return _unstopped(lambda **stop: texts(pipe(text=chat(0), max_new_tokens=5, **stop))[0])
