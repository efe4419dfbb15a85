from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the text when generate() returns a dict", " the")
def text_of_a_dict() -> Any:
    return transcribe(recording(2, the=0), {"return_dict_in_generate": True}, chunk_length_s=30)["text"]
