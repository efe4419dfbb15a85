from typing import Any

from genfix.verify.demonstration import demonstrates
from genfix.verify.speech_toys import recording, transcribe


@demonstrates("the texts of two files with two returned sequences", [" the", " sky"])
def two_files() -> Any:
    files, options = (
        [recording(2, the=0), recording(2, sky=0)],
        {"num_beams": 2, "num_return_sequences": 2, "language": "en"},
    )
    return [result["text"] for result in transcribe(files, options, batch_size=2, chunk_length_s=30)]
