from typing import Any

from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import QUESTIONS, texts
from genfix.toys.vision import chat, picture


def _chat_answers(batch_size: int) -> Any:
    results = vision_toys.image_text(side="right")(
        text=list(map(chat, range(4))), max_new_tokens=5, batch_size=batch_size
    )
    return [texts(records)[0] for records in results[::2]]


def _blips_answers(batch_size: int) -> Any:
    pipe = vision_toys.visual_questions({"max_new_tokens": 6}, max_new_tokens=6)
    questions = [{"image": picture(0), "question": text} for text in ("yes", "no", "sky", " ".join(QUESTIONS * 2))]
    return texts(pipe(questions, batch_size=batch_size))


@demonstrates("the answers to two short chats that are padded on the right", lambda: _chat_answers(1), needs=("PIL",))
def image_text() -> Any:
    return _chat_answers(4)


@demonstrates("BLIP's answers to short questions beside a long one", lambda: _blips_answers(1), needs=("PIL",))
def visual_questions() -> Any:
    return _blips_answers(4)
