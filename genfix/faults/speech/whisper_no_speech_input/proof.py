from typing import Any

from genfix.verify.demonstration import demonstrates
from genfix.verify.speech_toys import SKIPPING_SILENCE, recording, transcribe


@demonstrates("the text of a file of 35 s that ends in silence", " the")
def silent_window() -> Any:
    return transcribe(recording(35, the=0), SKIPPING_SILENCE, return_timestamps=True)["text"]
