from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the text with a logprob_threshold and no temperature", " the sky")
def no_temperature() -> Any:
    return transcribe(recording(35, the=0, sky=32), {"logprob_threshold": -1.0}, return_timestamps=True)["text"]
