"""With `clean_up_tokenization_spaces`, T5's default, `TextStreamer` and its iterator and async forms lose characters:
"Hello ." streams without its full stop. Patched, a space is held back for as long as clean-up may yet remove it. The
streamer may have a tokenizer or a processor.

Symptom: A stream lacks a full stop or another character that `decode()` has.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import STREAMERS

PATCH = Patch(
    __name__,
    "A text streamer loses no character to clean_up_tokenization_spaces.",
    Releases("4.40.0"),
    (Target(STREAMERS, "TextStreamer.put", "put"),),
    effect="outputs",
    added_in="0.1.0",
    keywords=("TextIteratorStreamer, streaming, punctuation",),
    example=Example(
        '# The streamer gets the tokens of "yes , no !".\n'
        '"".join(TextIteratorStreamer(tokenizer, clean_up_tokenization_spaces=True))',
        release="4.57.6",
        stock="yes  no ",
        right="yes, no!",
    ),
)
