from typing import Any

from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the texts of three chunked files, the second of them empty", [" the", "", " sky"])
def three_files() -> Any:
    files = [recording(2, the=0), recording(0), recording(2, sky=0)]
    return [result["text"] for result in transcribe(files, chunk_length_s=30)]
