from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, timeline, transcribe


def _word_times(batch_size: int) -> Any:
    files = [recording(8, the=0, sky=2), recording(8, the=0, sky=2, shines=4, mer=6)]
    return timeline(transcribe(files, return_timestamps="word", batch_size=batch_size, chunk_length_s=30)[0])


@demonstrates("the word times of a file beside a longer speech", lambda: _word_times(1))
def beside_a_longer_speech() -> Any:
    return _word_times(2)
