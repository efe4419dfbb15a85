"""`TextStreamer` and its iterator and async forms lose a space after each newline, which breaks indented code. Patched,
the joined stream equals `decode()` of the same tokens. From 5.24, stock loses the space only where a skipped special
token comes between the newline and the next word.

Symptom: Streamed code loses a space after each newline.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import STREAMERS

PATCH = Patch(
    __name__,
    "A text streamer keeps the spaces at the start of a line.",
    Releases("4.40.0"),
    (Target(STREAMERS, "TextStreamer.put", "put"),),
    effect="outputs",
    added_in="0.1.0",
    keywords=("TextIteratorStreamer, streaming, indentation, whitespace",),
    example=Example(
        '# The streamer gets lines that are indented by four spaces.\n"".join(TextIteratorStreamer(tokenizer))',
        release="4.57.6",
        stock="one:\n   two\n   three",
        right="one:\n    two\n    three",
    ),
)
