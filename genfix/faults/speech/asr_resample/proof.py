from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the text of a recording at 8 kHz", " the sky", needs=("torchaudio",))
def telephone() -> Any:
    return transcribe({"raw": recording(4, 8000, the=0, sky=2), "sampling_rate": 8000}, chunk_length_s=30)["text"]
