from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the texts of two files with two returned sequences", [" the", " sky"])
def two_files() -> Any:
    files = [recording(2, the=0), recording(2, sky=0)]
    options = {"num_beams": 2, "num_return_sequences": 2, "language": "en"}
    return [result["text"] for result in transcribe(files, options, batch_size=2, chunk_length_s=30)]
