from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the texts of files of 35 s and 40 s in one batch", [" the sky", " sky shines"])
def two_lengths() -> Any:
    files = [recording(35, the=0, sky=32), recording(40, sky=0, shines=38)]
    return [result["text"] for result in transcribe(files, return_timestamps=True, batch_size=2)]
