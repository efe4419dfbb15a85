"""Where a phrase is said twice in the overlap of two chunks, the pipeline can take the one for the other, and then
repeats words. Patched, with word timestamps, two words are the same only if they start within a second of each
other.

Symptom: With `chunk_length_s` and word timestamps, words come twice and their times go back.
"""

from genfix.support.record import Example, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Overlapping chunks are merged by the times of their words.",
    Releases("4.40.0", "4.44.0"),
    (Target("transformers.models.whisper.tokenization_whisper", "_find_longest_common_sequence", "merge"),),
    effect="outputs",
    added_in="0.2.1",
    upstream=(31778,),
    example=Example(
        "# The starts of its words, where a phrase comes twice.\n"
        'asr(speech, chunk_length_s=30, return_timestamps="word")',
        release="4.40.2",
        stock=[10, 21, 22, 23, 26, 22, 23, 26, 27, 28, 40],
        right=[10, 21, 22, 23, 26, 27, 28, 40],
    ),
)
