from typing import Any

from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.vision import asked


def _answers(batch_size: int) -> Any:
    pipe = vision_toys.documents({"max_new_tokens": 5}, max_new_tokens=5)
    return [records[0]["answer"] for records in pipe([asked(0), asked(1)], batch_size=batch_size)]


@demonstrates("Donut's answers to two questions in a batch", lambda: _answers(1), needs=("PIL",))
def two_lengths() -> Any:
    return _answers(2)
