from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import SILENCE_THRESHOLDS, recording, transcribe


@demonstrates("the text of a file of 35 s that ends in silence", " the")
def silent_window() -> Any:
    return transcribe(recording(35, the=0), SILENCE_THRESHOLDS, return_timestamps=True)["text"]
