from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the text of a short recording", " the sky")
def plain_call() -> Any:
    return transcribe(recording(4, the=0, sky=2))["text"]
