from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, timeline, transcribe


@demonstrates("the words of a file of 40 s, with their times", [["the", 1.0, 2.0], ["sky", 35.0, 36.0]])
def second_window() -> Any:
    return timeline(transcribe(recording(40, the=1, sky=35), return_timestamps=True))
