from typing import Any

from genfix.toys import pipelines as pipeline_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the languages of two files in a batch", ["english", "french"])
def two_languages() -> list[Any]:
    pipeline_toys.require("4.41")  # Before it, a batch has one language.
    files = [recording(2, the=0), recording(2, mer=0)]
    results = transcribe(files, return_language=True, return_timestamps=True, batch_size=2, chunk_length_s=30)
    return [result["chunks"][0]["language"] for result in results]


@demonstrates("the language of a file of 35 s", "french")
def long_file() -> Any:
    result = transcribe(recording(35, mer=0, bleue=31), return_language=True, return_timestamps=True)
    return result["chunks"][0]["language"]
