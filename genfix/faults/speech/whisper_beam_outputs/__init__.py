"""With beams, Whisper's `logits`, decoder attentions and hidden states are those of another beam, or of another file.
On 4.43 and 4.44 so are its `scores`, by which the thresholds judge, and `sequences_scores` is missing. Patched, each
row has those of the beams that it went through.

Before 4.50, that takes `output_scores=True`, without which stock keeps no record of the beams.

Symptom: With beams, Whisper's `logits` or `scores` do not belong to its tokens.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

PATCH = Patch(
    __name__,
    "With beams, Whisper's logits and scores are those of the returned tokens.",
    Releases("4.43.0"),
    (
        in_whisper("_postprocess_outputs", "seek_outputs", "return_token_timestamps"),
        in_whisper("_stack_split_outputs", "seek_outputs", "device", releases=Releases("4.43.0", "4.45.0")),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(32246, 32970),
    keywords=("num_beams, sequences_scores",),
    example=Example(
        "# How far are the logits from its tokens' own?\n"
        "whisper.generate(speech, num_beams=3, output_logits=True, ...)",
        release="4.57.6",
        stock=1.32,
        right=0.0,
    ),
)
