"""`TextStreamer` and its iterator and async forms lose a space after each newline, which breaks indented code. Patched,
the joined stream equals `decode()` of the same tokens. From 5.24, stock loses the space only where a skipped special
token comes between the newline and the next word.

Symptom: Streamed code loses a space after each newline.
"""

from genfix.faults.modules import STREAMERS
from genfix.faults.record import Patch, Releases, Target
from genfix.faults.text import streamer_clean_up

PATCH = Patch(
    __name__,
    "A text streamer keeps the spaces at the start of a line.",
    Releases("4.40.0"),
    (Target(STREAMERS, "TextStreamer.put", "put"),),
    inside=(streamer_clean_up.PATCH,),
)
