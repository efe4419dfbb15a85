"""A row that has ended goes on with padding while its batch-mates speak, and that padding takes part in its alignment,
so its word times depend on the batch. On 4.50 to 4.52, word times with beams raise. Patched, each row is aligned with
its own tokens, as it is alone.

The pipeline merges overlapping chunks by their times, so with `chunk_length_s` the text can change too.

Symptom: Word timestamps change with the batch, or raise with beams.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

PATCH = Patch(
    __name__,
    "A file's word times do not depend on its batch-mates.",
    Releases("4.40.0"),
    (in_whisper("_extract_token_timestamps", "num_frames"),),
    effect="outputs",
    added_in="0.2.0",
    upstream=(38259,),
    keywords=("wrong word-level timestamps",),
    example=Example(
        'asr([short_speech, long_speech], return_timestamps="word", batch_size=2)[0]["chunks"]',
        release="4.57.6",
        stock=[["the", 0.0, 0.18], ["sky", 0.68, 4.38]],
        right=[["the", 0.0, 0.18], ["sky", 0.68, 3.0]],
    ),
)
