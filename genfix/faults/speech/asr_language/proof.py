from typing import Any

from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.speech_toys import recording, transcribe


@demonstrates("the languages of two files in a batch", ["english", "french"])
def two_languages() -> list[Any]:
    pipeline_toys.require("4.41")  # Before it, a batch has one language.
    files = [recording(2, the=0), recording(2, mer=0)]
    results = transcribe(files, return_language=True, return_timestamps=True, batch_size=2, chunk_length_s=30)
    return [result["chunks"][0]["language"] for result in results]


@demonstrates("the language of a file of 35 s", "french")
def long_file() -> Any:
    return transcribe(recording(35, mer=0, bleue=31), return_language=True, return_timestamps=True)["chunks"][0][
        "language"
    ]
